"""What NCCL's RAS said about a job. It numbers ranks within each communicator, so a rank is known by its GPU."""

from collections import Counter

from msgspec import Struct, field

from nodetriage.facts.document import Quote

RUNNING = "RUNNING"


class Seat(Struct, frozen=True, order=True):
    """A GPU in the hands of one process."""

    address: str
    pid: int
    device: int  # as nvidia-smi counts, whatever CUDA_VISIBLE_DEVICES says


class Member(Struct, eq=False):
    quote: Quote
    seat: Seat | None = None
    counts: dict[str, int] = {}  # the collectives that it has launched, by operation
    state: str | None = None
    error: str | None = None
    lost: Quote | None = None  # it did not answer


class Communicator(Struct, eq=False):
    """JSON lists every member. The text lists only small minorities, and counts the rest."""

    name: str
    quote: Quote
    size: int | None = None
    spans_job: bool = False  # then its ranks are the job's
    members: dict[int, Member] = {}
    tallies: dict[str, Counter[int]] = {}  # for each operation whose counts differ: how many ranks have each count
    states: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    lost: int = 0
    nodes: int | None = None
    most_per_node: int | None = None

    @property
    def is_waiting_for_lost(self) -> bool:
        """At the end of a job, processes that have finished are missing too."""
        return bool(self.lost) and set(self.states) - {"NOCOMM"} != {"FINALIZE"}


class Reading(Struct, eq=False):
    """One answer of RAS."""

    quote: Quote
    time: float | None = None  # the text has none
    size: int | None = None  # the GPUs of the job
    communicators: dict[str, Communicator] = {}
    lost: dict[Seat, Quote] = {}
    lacks_details: bool = False  # its table shows trouble, and the text ends before saying what


class Stall(Struct, eq=False):
    """A communicator whose ranks have launched different numbers of collectives, and stay so. Ranks are its own."""

    communicator: Communicator
    earlier: Quote  # the same in the reading before
    behind: list[int] = []  # those known to have launched nothing that another has not
    ahead: list[int] = []
    unnamed_behind: int = 0
    unnamed_ahead: int = 0
    unlike: list[int] = []  # a minority that is ahead in one operation and behind in another

    @property
    def is_mostly_behind(self) -> bool:
        return len(self.behind) + self.unnamed_behind > len(self.ahead) + self.unnamed_ahead
