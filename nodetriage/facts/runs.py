"""What a job or a benchmark printed while it ran."""

from msgspec import Struct

from nodetriage.facts.document import Quote
from nodetriage.knowledge.signature import LEFTOVER, Signature


class HostChannels(Struct):
    """One host's receiving RDMA channels. Senders are ignored, since NCCL may choose to stage them in host memory."""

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
    """The NCCL lines of all ranks in one file."""

    quote: Quote
    version: tuple[int, ...] | None = None
    settings: dict[str, tuple[str, Quote]] = {}  # the settings that NCCL says it has read
    devices: dict[str, Quote] = {}  # the RDMA devices that it chose
    rdma_connection: Quote | None = None  # a channel that really uses one of those devices
    nodes: int | None = None
    nodes_quote: Quote | None = None
    ranks: int | None = None  # the size of the largest communicator
    hosts: list[str] = []  # the hosts that have lines in the file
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
    """The lines of one file that match one signature. Survived and fatal lines make separate sightings."""

    signature: Signature
    quotes: list[Quote] = []  # the first few
    fields: dict[str, list[str]] = {}  # the first few values of each named group, and of "host"
    time: str | None = None  # the earliest, where lines carry one
    count: int = 0
    survived: bool = False
    emitter: Signature | None = None
    variant: str = ""  # separates the devices of a kernel message, or the wordings of an unknown error
    of_the_system: bool = False  # from a kernel or system log, rather than a job's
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
        """Whether this sighting makes its file count as recognised.

        A survived error from an unknown program does not.
        """
        if self.signature.role == "suspect":
            return self.signature.application_bug or not self.outlived
        return not (self.is_leftover and self.survived and not self.emitter)


class Clue(Struct, frozen=True):
    """Something that is not a fault, but is evidence for or against a cause."""

    name: str
    says: str
    quote: Quote


class LoggedWarning(Struct, frozen=True):
    """A warning that the catalogue does not know, in a text without errors."""

    quote: Quote
    emitter: Signature | None
    is_notice: bool  # its kind of warning indicates no fault


class DcgmResult(Struct, eq=False):
    """A check of `dcgmi diag` or `dcgmi health` that did not pass."""

    check: str
    failed: bool  # false if it only warned
    quotes: list[Quote]
    message: str = ""  # without white space, since DCGM breaks its lines within words
