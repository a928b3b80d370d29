"""Says which job's ranks to read on a node. It is sent there as one word of a command line."""

import re

from msgspec import Struct

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr

DEFAULT_WATCH = 5.0
MAX_WATCH = 600.0
POD_DIGITS = 12  # the end of a pod's UID is unique enough, and thousands of them fit in one argument
_FORMS = {
    "slurm": r"\d{1,10}(\+\d{1,10})*",
    "step": r"\d{1,10}",
    "pods": rf"[0-9a-f]{{{POD_DIGITS}}}(\+[0-9a-f]{{{POD_DIGITS}}})*",
    "port": r"\d{1,5}",
    "seconds": r"\d{1,3}(\.\d{1,6})?",
}


class JobQuery(Struct, frozen=True):
    """Selects a job. With no field set, it selects the only job that runs on the node."""

    slurm: tuple[str, ...] = ()  # a heterogeneous job has several ids
    step: str | None = None
    pods: tuple[str, ...] = ()
    port: str | None = None  # MASTER_PORT
    seconds: float = DEFAULT_WATCH

    def __str__(self) -> str:
        values = "+".join(self.slurm), self.step, "+".join(self.pods), self.port, f"{self.seconds:.3f}"
        return ",".join(f"{name}={value}" for name, value in zip(_FORMS, values, strict=True) if value)

    @classmethod
    def of(cls, text: str) -> "JobQuery":
        given = {name: value for name, _, value in (part.partition("=") for part in text.split(",") if part != "any")}
        for name, value in given.items():
            if name not in _FORMS or not re.fullmatch(_FORMS[name], value, re.ASCII):
                raise UsageError(
                    tr("--ranks {text}: give `any`, or settings such as slurm=42,port=29500,seconds=5", text=text)
                )
        slurm, pods = (tuple(filter(None, given.get(name, "").split("+"))) for name in ("slurm", "pods"))
        return cls(slurm, given.get("step"), pods, given.get("port"), float(given.get("seconds", DEFAULT_WATCH)))
