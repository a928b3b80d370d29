"""The ranks of one job, from whatever was given: logs, dumps, stacks and NCCL's RAS."""

from msgspec import Struct

from nodetriage.facts.document import Quote
from nodetriage.facts.live_ranks import Frame as Frame

DEFAULT_GROUP = "0"  # PyTorch's name for the group of all ranks


class Collective(Struct, frozen=True):
    """One call of a rank. What a source does not tell is None."""

    sequence: int
    quote: Quote
    operation: str | None = None
    sizes: str | None = None
    types: str | None = None
    peer: int | None = None  # of a send or a receive, as a rank of the job
    is_p2p: bool = False
    order: int | None = None  # among the rank's calls in all groups, which only a dump tells


class Position(Struct):
    """How far a rank has come in one process group."""

    quote: Quote
    enqueued: int | None = None
    completed: int | None = None
    pending: list[Collective] = []  # the oldest first
    finished: list[Collective] = []  # the last few, the oldest first
    sampled: bool = False  # read from a dump: what is pending may only be in flight
    on_host: bool = False  # the group's calls run on the CPU, as gloo's do
    hides_sends: bool = False  # the rank has made sends or receives that its dump does not list, as with gloo


class Failure(Struct, eq=False):
    """A rank's first error that counts."""

    quote: Quote
    is_own: bool  # or else it timed out or lost a peer, which may be anybody's fault
    is_hardware: bool = False
    code: str = ""  # the catalogue's
    signal: str | None = None
    time: float | None = None


class Unreached(Struct, frozen=True):
    """An error that names a peer which did not answer."""

    host: str
    peer: str | None  # a host, or else an address; None if several hosts have that address
    at_start: bool  # in connecting, and not in a transfer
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
    waits_for: dict[int, Quote] = {}  # where a source names the peer outright
    failure: Failure | None = None
    exit_code: int | None = None  # negative for a signal
    silent: Quote | None = None  # its last line, where its log is whole and lacks the timeout that its peers' have
    last_seen: float | None = None  # on the clock of the job's logs
    last_lines: list[Quote] = []
    first_error: Quote | None = None
    stack: list[Frame] = []  # the innermost first
    stack_quote: Quote | None = None
    stack_moved: bool | None = None  # between two dumps of its stack; None if there is only one
    dump: Quote | None = None  # its Flight Recorder dump, which lists the pending calls of all its groups
    last_call_at: float | None = None  # in that dump
    timed_out: bool = False  # its log shows a timeout of a call that is pending in that dump
    in_flight: bool = False  # the dump was written moments after the rank's oldest pending call
    unresponsive: Quote | None = None
