"""What was seen of a running job's processes on its nodes, over some seconds."""

from msgspec import Struct

from nodetriage.facts.document import Quote

GONE = "-"  # in place of a state


class Frame(Struct, frozen=True):
    function: str
    file: str
    line: int


class Sampled(Struct, frozen=True):
    """One stack, and how many samples showed it."""

    frames: tuple[Frame, ...]  # the innermost first
    times: int
    quote: Quote


class Limits(Struct, frozen=True):
    """The profile's thresholds, since a judge sees only the table."""

    rank_waiting_percent: float
    rank_stack_samples: float
    rank_busy_percent: float


class Watch(Struct, eq=False):
    """One rank's process."""

    quote: Quote
    limits: Limits
    local_size: int | None = None
    on_accelerator: bool = False
    states: str = ""  # a letter of /proc/PID/stat for each sample
    seconds: float = 0
    cpu_seconds: float = 0
    io_bytes: int = 0
    stacks: list[Sampled] = []  # of its main thread, the commonest first
    no_stack: str | None = None  # why
    in_default_group: bool = False  # it stands in a collective for which it named no group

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
