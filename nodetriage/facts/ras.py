"""What NCCL's RAS reported about a job. RAS numbers ranks per communicator, so we identify a rank by its GPU."""

from collections import Counter

from msgspec import Struct, field

from nodetriage.facts.document import Quote

RUNNING = "RUNNING"


class Seat(Struct, frozen=True, order=True):
    """A GPU as used by one process."""

    address: str
    pid: int
    device: int  # nvidia-smi's index, regardless of CUDA_VISIBLE_DEVICES


class Member(Struct, eq=False):
    quote: Quote
    seat: Seat | None = None
    counts: dict[str, int] = {}  # the collectives that it has launched, by operation
    state: str | None = None
    error: str | None = None
    lost: Quote | None = None  # it did not answer


class Communicator(Struct, eq=False):
    """A communicator. RAS's JSON lists every member; its text lists only small minorities and counts the rest."""

    name: str
    quote: Quote
    size: int | None = None
    spans_job: bool = False  # if true, its rank numbers are the job's
    members: dict[int, Member] = {}
    tallies: dict[str, Counter[int]] = {}  # for each operation whose counts differ: how many ranks have each count
    states: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    lost: int = 0
    nodes: int | None = None
    most_per_node: int | None = None

    @property
    def is_waiting_for_lost(self) -> bool:
        """Whether it waits for lost ranks.

        Ranks that finished at the end of a job are also missing, and do not count.
        """
        return bool(self.lost) and set(self.states) - {"NOCOMM"} != {"FINALIZE"}


class Reading(Struct, eq=False):
    """One answer of RAS."""

    quote: Quote
    time: float | None = None  # only the JSON form has a time
    size: int | None = None  # the number of GPUs in the job
    communicators: dict[str, Communicator] = {}
    lost: dict[Seat, Quote] = {}
    lacks_details: bool = False  # the table shows a problem, but the text ends before the details


class Stall(Struct, eq=False):
    """A communicator whose ranks stay at different collective counts. Rank numbers are local to the communicator."""

    communicator: Communicator
    earlier: Quote  # the same counts in the previous reading
    behind: list[int] = []  # ranks known not to be ahead of another in any operation
    ahead: list[int] = []
    unnamed_behind: int = 0
    unnamed_ahead: int = 0
    unlike: list[int] = []  # a minority that is ahead in one operation and behind in another

    @property
    def is_mostly_behind(self) -> bool:
        return len(self.behind) + self.unnamed_behind > len(self.ahead) + self.unnamed_ahead
