"""What a job or a benchmark printed while it ran."""

from msgspec import Struct

from nodetriage.facts.document import Quote
from nodetriage.knowledge.signature import LEFTOVER, Signature


class HostChannels(Struct):
    """One host's receiving RDMA channels. Senders tell nothing: NCCL may stage them by choice."""

    direct: int = 0
    staged: int = 0
    first_staged: Quote | None = None


class Call(Struct, frozen=True):
    """A collective that a process started, as NCCL_DEBUG_SUBSYS=COLL logs it."""

    operation: str
    number: str
    ranks: int
    quote: Quote


class NcclLog(Struct, eq=False):
    """One file's NCCL lines, of all ranks."""

    quote: Quote
    version: tuple[int, ...] | None = None
    settings: dict[str, tuple[str, Quote]] = {}  # those that NCCL says it has read
    devices: dict[str, Quote] = {}  # the RDMA devices that it chose
    rdma_connection: Quote | None = None  # a channel that really goes over one of them
    nodes: int | None = None
    nodes_quote: Quote | None = None
    ranks: int | None = None  # of the largest communicator
    hosts: list[str] = []  # those whose lines are in the file
    verbose: bool = False  # has INFO lines
    networks: dict[str, Quote] = {}  # IB, Socket, or a plugin's name
    plugin: tuple[str, Quote] | None = None
    interfaces: dict[str, Quote] = {}  # IP interfaces, for bootstrap or for data
    paths: dict[str, Quote] = {}  # the first channel of each kind: P2P, MNNVL, SHM, Socket or RDMA
    gpudirect: Quote | None = None  # a channel with GDRDMA
    receivers: dict[str, HostChannels] = {}
    last_calls: dict[tuple[str, str], dict[str, Call]] = {}  # by host and pid, then by communicator
    notes: dict[str, Quote] = {}  # see _NOTES in parse/runs/nccl_log.py


class Sighting(Struct, eq=False):
    """All the lines of one file that fit one signature, and that the job did or did not survive."""

    signature: Signature
    quotes: list[Quote] = []  # the first few
    fields: dict[str, list[str]] = {}  # the first few values of each named group, and of "host"
    time: str | None = None  # the earliest, where lines carry one
    count: int = 0
    survived: bool = False
    emitter: Signature | None = None
    variant: str = ""  # keeps apart the devices of a kernel's message, and the wordings of a leftover
    of_the_system: bool = False  # from the kernel's log or a whole machine's, and not from a job's
    outlived: bool = False  # the job got further after it, though it may have failed later
    past: bool = False  # before a restart or, on a live node, before the window

    @property
    def is_leftover(self) -> bool:
        return self.signature.role in LEFTOVER

    @property
    def code(self) -> str:
        return self.emitter.codes.get(self.signature.code, self.signature.code) if self.emitter else self.signature.code

    @property
    def tells(self) -> bool:
        """Whether its file counts as understood for it. A stranger's error that was survived says nothing."""
        if self.signature.role == "suspect":
            return self.signature.application_bug or not self.outlived
        return not (self.is_leftover and self.survived and not self.emitter)


class Clue(Struct, frozen=True):
    """Something that is no fault, but speaks for or against a cause."""

    name: str
    says: str
    quote: Quote


class LoggedWarning(Struct, frozen=True):
    """A warning that the catalogue does not know, in a text without errors."""

    quote: Quote
    emitter: Signature | None
    is_notice: bool  # of a kind that tells of no fault


class DcgmResult(Struct, eq=False):
    """A check of `dcgmi diag` or `dcgmi health` that did not pass."""

    check: str
    failed: bool  # or else it only warned
    quotes: list[Quote]
    message: str = ""  # without white space, since DCGM breaks its lines within words
