"""The catalogs of GPU errors (Xid) and NVSwitch errors (SXid)."""

from functools import cache
from typing import Literal

from msgspec import Struct

from nodetriage.base.language import translatable
from nodetriage.knowledge import load

Action = Literal[
    "none", "report", "restart-app", "reset-later", "reset", "reboot", "replace", "check-hardware", "update", "follow"
]
SERIOUS: tuple[Action, ...] = ("reset", "reboot", "replace", "check-hardware", "update")
# Each text also says what to do if the first step does not help, up to a final remedy.
ADVICE: dict[Action, str] = {
    "none": translatable("No action is needed."),
    "report": translatable(
        "Restart the job. If it happens again, report it to the vendor with `nvidia-bug-report.sh`."
    ),
    "restart-app": translatable(
        "Restart the program. If it keeps happening on this GPU, reset the GPU and run `dcgmi diag -r 3`. If that "
        "test fails, ask the vendor for a replacement (RMA), with the output of `nvidia-bug-report.sh`."
    ),
    "reset-later": translatable(
        "Jobs can safely run for now. Reset the GPU when it is next free, so that the repair takes effect. If the "
        "repair is still pending after that, ask the vendor for a replacement (RMA), with the output of "
        "`nvidia-bug-report.sh`."
    ),
    "reset": translatable(
        "Drain the node and reset the GPU. If it happens again, power-cycle the node. If it happens a third time, ask "
        "the vendor for a replacement (RMA), with the output of `nvidia-bug-report.sh`."
    ),
    "reboot": translatable(
        "Drain the node and reboot it. If it happens again, have the GPU reseated. If it still happens, ask the "
        "vendor for a replacement (RMA), with the output of `nvidia-bug-report.sh`."
    ),
    "replace": translatable(
        "Keep the node drained: the GPU cannot repair its memory, and a reset will not fix that. Run NVIDIA's field "
        "diagnostic, and ask the vendor for a replacement (RMA), with the output of `nvidia-bug-report.sh`."
    ),
    "check-hardware": translatable(
        "Power the node off, and check the GPU's power cables. If they are fine, ask the vendor for a replacement "
        "(RMA), with the output of `nvidia-bug-report.sh`."
    ),
    "update": translatable(
        "Bring the driver and firmware to versions that belong together. If it stays, report it to the vendor."
    ),
    "follow": translatable("The rest of its line, or the Xid just before it, says what to do."),
}


class Xid(Struct, frozen=True, forbid_unknown_fields=True):
    code: int
    kind: Literal[
        "application",
        "driver",
        "firmware",
        "memory",
        "link",
        "bus",
        "power",
        "gpu",
        "secondary",
        "summary",
        "display",
        "unused",
    ]
    action: Action
    meaning: str


class Sxid(Struct, frozen=True, forbid_unknown_fields=True):
    code: int
    fatality: Literal["never", "possible", "always"]
    meaning: str


class XidCatalog(Struct):
    source: str
    xid: list[Xid]


class SxidCatalog(Struct):
    source: str
    sxid: list[Sxid]


@cache
def xid_catalog() -> XidCatalog:
    return load("xids.toml", XidCatalog)


@cache
def sxid_catalog() -> SxidCatalog:
    return load("sxids.toml", SxidCatalog)


@cache
def xid(code: int) -> Xid | None:
    return next((entry for entry in xid_catalog().xid if entry.code == code), None)


def sxid(code: int) -> Sxid | None:
    return next((entry for entry in sxid_catalog().sxid if entry.code == code), None)


def serious_xids() -> list[int]:
    """Return the Xids after which the GPU cannot continue, whichever program reports them."""
    return [entry.code for entry in xid_catalog().xid if entry.action in SERIOUS]
