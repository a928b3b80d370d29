"""The ranks of one job, from whatever was given: logs, dumps, stacks and NCCL's RAS."""

from msgspec import Struct

from nodetriage.facts.document import Quote
from nodetriage.facts.live_ranks import Frame as Frame

DEFAULT_GROUP = "0"  # PyTorch's name for the group of all ranks


class Collective(Struct, frozen=True):
    """One call made by a rank. Fields that the source does not give are None."""

    sequence: int
    quote: Quote
    operation: str | None = None
    sizes: str | None = None
    types: str | None = None
    peer: int | None = None  # for a send or a receive: the peer's rank in the job
    is_p2p: bool = False
    order: int | None = None  # its place among the rank's calls in all groups; only dumps give it


class Position(Struct):
    """How far a rank has come in one process group."""

    quote: Quote
    enqueued: int | None = None
    completed: int | None = None
    pending: list[Collective] = []  # oldest first
    finished: list[Collective] = []  # the last few, oldest first
    sampled: bool = False  # read from a dump, so pending calls may just be in flight
    on_host: bool = False  # the group's calls run on the CPU, as gloo's do
    hides_sends: bool = False  # the rank has made sends or receives that its dump does not list, as with gloo


class Failure(Struct, eq=False):
    """A rank's first significant error."""

    quote: Quote
    is_own: bool  # false for a timeout or a lost peer, which any rank may have caused
    is_hardware: bool = False
    code: str = ""  # the code from the catalogue
    signal: str | None = None
    time: float | None = None


class Unreached(Struct, frozen=True):
    """An error that names a peer which did not answer."""

    host: str
    peer: str | None  # a host, or else an address; None if several hosts have that address
    at_start: bool  # it failed while connecting, rather than during a transfer
    quote: Quote


class Stack(Struct, frozen=True):
    pid: int
    frames: list[Frame]
    quote: Quote


class Rank(Struct, eq=False):
    number: int
    quote: Quote
    host: str | None = None
    address: str | None = None
    pid: int | None = None
    local_rank: int | None = None
    device: int | None = None  # the index of its GPU or NPU on its host
    bus_id: str | None = None
    versions: dict[str, str] = {}  # by library
    transport: str | None = None
    positions: dict[str, Position] = {}  # by the group's name
    waits_for: dict[int, Quote] = {}  # peers that a source names explicitly
    failure: Failure | None = None
    exit_code: int | None = None  # negative for a signal
    silent: Quote | None = None  # its last line, if its log is complete but lacks the timeout that its peers logged
    last_seen: float | None = None  # on the clock of the job's logs
    last_lines: list[Quote] = []
    first_error: Quote | None = None
    stack: list[Frame] = []  # innermost first
    stack_quote: Quote | None = None
    stack_moved: bool | None = None  # whether the stack changed between two dumps; None with only one dump
    dump: Quote | None = None  # its Flight Recorder dump, which lists the pending calls of all its groups
    last_call_at: float | None = None  # the time of the last call in that dump
    timed_out: bool = False  # its log shows a timeout of a call that is pending in that dump
    in_flight: bool = False  # the dump was written moments after the rank's oldest pending call
    unresponsive: Quote | None = None
