"""The health codes of Ascend chips, and the return codes of their management library, DCMI."""

from functools import cache
from typing import Literal

from msgspec import Struct

from nodetriage.base.language import translatable
from nodetriage.knowledge import load

Action = Literal["isolate", "reset", "reset-when-idle", "restart-job", "retry", "degraded", "link", "none"]
# Most severe first.
ADVICE: dict[Action, str] = {
    "isolate": translatable("Take the chip out of service, and give the code to the vendor."),
    "reset": translatable("Stop its jobs and reset the chip. If the code returns, give it to the vendor."),
    "reset-when-idle": translatable(
        "Reset the chip once its jobs have ended. If the code returns, give it to the vendor."
    ),
    "restart-job": translatable("Restart the job. If the code comes twice in a day, take the chip out of service."),
    "retry": translatable("Run the request or the job again. If the code stays or returns, reset the chip."),
    "degraded": translatable(
        "The chip works, but may be slow. Check its cooling or its cable, whichever the code names."
    ),
    "link": translatable("If the port is meant to be cabled, check its cable, its optics and the switch."),
    "none": translatable("Jobs can go on. Watch whether the code stays."),
}


class HealthCode(Struct, frozen=True, array_like=True):
    action: Action
    meaning: str


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    health: dict[str, HealthCode]
    dcmi: dict[str, str]


@cache
def npu_errors() -> _Table:
    return load("npu_errors.toml", _Table)


def gravest_action(codes: list[str]) -> Action | None:
    actions = {known.action for code in codes if (known := npu_errors().health.get(code))}
    return next((action for action in ADVICE if action in actions), None)
