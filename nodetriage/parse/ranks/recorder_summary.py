"""What is kept of a Flight Recorder dump: how far the rank came in each group, and the calls around that point."""

from functools import lru_cache

import msgspec
from msgspec import Struct

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr

MAX_RANKS = 2**20


class Group(Struct, omit_defaults=True):
    group: str
    description: str = ""
    members: str = ""  # in the format of `spans_of`
    enqueued: int | None = None
    completed: int | None = None
    backend: str = ""
    hides_sends: bool = False


class Call(Struct, omit_defaults=True):
    operation: str
    sequence: int
    group: str
    finished: bool
    record: int
    elements: int | None = None
    types: str | None = None
    is_p2p: bool = False
    peer: int | None = None  # as a rank of the group


class Summary(Struct):
    flight_recorder: str  # the version of the dump's format
    rank: int | None
    groups: list[Group]
    calls: list[Call]
    entries: int = 0
    nccl_version: str = ""
    last_call_at: float | None = None
    idle_seconds: float | None = None  # from the oldest pending call, or else the last call, to the file's time

    def as_json(self) -> str:
        """Write one line for the summary, then one per group and per call, so that each can be quoted."""
        head = {name: value for name, value in msgspec.structs.asdict(self).items() if not isinstance(value, list)}
        groups, calls = (",".join(f"\n{_line(row)}" for row in rows) for rows in (self.groups, self.calls))
        return f'{_line(head)[:-1]}, "groups": [{groups}], "calls": [{calls}]}}\n'


def _line(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def spans_of(ranks: list[int]) -> str:
    """Compress ranks, as in `0-1016/8,1023`. Every dump lists all ranks, so full lists would grow quadratically."""
    spans, at = [], 0
    while at < len(ranks):
        end, step = at, ranks[at + 1] - ranks[at] if at + 1 < len(ranks) else 0
        while step > 0 and end + 1 < len(ranks) and ranks[end + 1] - ranks[end] == step:
            end += 1
        spans.append(str(ranks[at]) + f"-{ranks[end]}" * (end > at) + f"/{step}" * (end > at and step > 1))
        at = end + 1
    return ",".join(spans)


@lru_cache(maxsize=256)
def ranks_of(spans: str) -> list[int]:
    ranks: list[int] = []
    for span in filter(None, spans.split(",")):
        ends, _, step = span.partition("/")
        first, _, last = ends.partition("-")
        more = range(int(first), int(last or first) + 1, int(step or 1))
        if more.stop > MAX_RANKS or len(ranks) + len(more) > MAX_RANKS:
            raise MalformedError(tr("has more ranks than the limit of {max_ranks:,}", max_ranks=MAX_RANKS))
        ranks += more
    return ranks
