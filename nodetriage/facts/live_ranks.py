"""Samples of a running job's processes, taken on its nodes over a few seconds."""

from msgspec import Struct

from nodetriage.facts.document import Quote

GONE = "-"  # the state of a process that has exited


class Frame(Struct, frozen=True):
    function: str
    file: str
    line: int


class Sampled(Struct, frozen=True):
    """One stack, and how many samples showed it."""

    frames: tuple[Frame, ...]  # innermost first
    times: int
    quote: Quote


class Limits(Struct, frozen=True):
    """The profile's thresholds, copied here because the rank checks see only the table."""

    rank_waiting_percent: float
    rank_stack_samples: float
    rank_busy_percent: float


class Watch(Struct, eq=False):
    """One rank's process."""

    quote: Quote
    limits: Limits
    local_size: int | None = None
    on_accelerator: bool = False
    states: str = ""  # the state letter from /proc/PID/stat, one per sample
    seconds: float = 0
    cpu_seconds: float = 0
    io_bytes: int = 0
    stacks: list[Sampled] = []  # stacks of the main thread, most common first
    no_stack: str | None = None  # why no stack was read
    in_default_group: bool = False  # it waits in a collective that names no group

    @property
    def samples(self) -> int:
        return sum(each.times for each in self.stacks)

    @property
    def is_still(self) -> bool:
        return len(self.stacks) == 1 and self.samples > 1

    @property
    def is_gone(self) -> bool:
        return self.states.endswith(GONE)


class Listed(Struct, eq=False):
    """One host's part of the job."""

    quote: Quote
    job: str | None = None
    ranks: list[int] = []
