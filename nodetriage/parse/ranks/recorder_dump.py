"""PyTorch's Flight Recorder dump (FlightRecorderDetail.hpp, formats 2.x), and how it is reduced to a summary."""

from collections import defaultdict
from functools import lru_cache
from math import prod
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.facts.ranks import DEFAULT_GROUP
from nodetriage.parse.ranks.recorder_summary import MAX_RANKS, Call, Group, Summary, spans_of

_KEPT = 4  # how many of a group's last finished calls, and of its first pending calls, are kept
_KEPT_EXCHANGES = 32
_MAX_ENTRIES = 10**6  # a small pickle can hold one entry any number of times
_MAX_TENSORS = 1000
_EXCHANGE = lazy(r"(?:send|recv) \d+(?:->|<-)(\d{1,7})")
_Name = Annotated[str, Meta(max_length=200)]
_Number = Annotated[int, Meta(ge=-1, le=2**63 - 1)]


class _Entry(Struct, gc=False):
    process_group: tuple[_Name, _Name]
    collective_seq_id: _Number
    profiling_name: _Name
    record_id: _Number = 0
    pg_id: _Number | None = None
    p2p_seq_id: _Number = 0
    op_id: _Number = 0
    is_p2p: bool = False
    state: str = ""
    retired: bool = False
    time_created_ns: _Number = 0
    input_sizes: Any = None
    input_dtypes: Any = None

    @property
    def operation(self) -> str:
        return self.profiling_name.rpartition(":")[2].partition(" ")[0]


class _Config(Struct):
    desc: _Name = ""
    ranks: str | list[int] = ""


class _Status(Struct):
    last_enqueued_collective: _Number = -1
    last_completed_collective: _Number = -1


class Dump(Struct):
    version: _Name = ""
    nccl_version: _Name = ""
    entries: list[_Entry] = []
    pg_config: dict[_Name, _Config] = {}
    pg_status: dict[_Name, _Status] = {}  # keyed by the rank's own numbering of its groups


def decode(content: Any) -> Dump:
    """Decode a dump from JSON bytes or from a pickle's content. JSON gives some numbers as text."""
    try:
        if isinstance(content, bytes):
            return msgspec.json.decode(content, type=Dump, strict=False)
        entries = content.get("entries") if isinstance(content, dict) else None
        if isinstance(entries, list) and len(entries) > _MAX_ENTRIES:
            raise MalformedError(
                tr(
                    "is a Flight Recorder dump with more entries than the limit of {max_entries:,}",
                    max_entries=_MAX_ENTRIES,
                )
            )
        return msgspec.convert(content, Dump, strict=False)
    except RecursionError as error:
        raise MalformedError(tr("is nested deeper than the limit of 100 levels")) from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise MalformedError(
            tr("is a Flight Recorder dump that is damaged or of an unknown format: {error}", error=error)
        ) from error


def summarise(dump: Dump, rank: int | None, written: float | None = None) -> Summary:
    by_group: dict[str, list[_Entry]] = defaultdict(list)
    for entry in dump.entries:
        by_group[entry.process_group[0]].append(entry)
    # gloo leaves every state at `scheduled`. NCCL also retires a call that failed, so there the state counts.
    has_states = any(entry.state == "completed" for entry in dump.entries)
    groups = {name: Group(name, each.desc, _members(each.ranks)) for name, each in dump.pg_config.items() if name}
    calls, waiting = [], []
    for name, entries in by_group.items():
        group = groups.setdefault(name, Group(name, entries[0].process_group[1]))
        finished, pending, exchanges = _sorted_out(entries, has_states)
        # A send carries the number of the last collective.
        group.enqueued = (pending or finished or entries)[-1].collective_seq_id
        group.completed = pending[0].collective_seq_id - 1 if pending else group.enqueued
        last = entries[-1]
        group.backend = last.profiling_name.partition(":")[0]
        group.hides_sends = group.backend == "gloo" and last.op_id > last.collective_seq_id
        calls += [_call(entry, True) for entry in finished[-_KEPT:]]
        calls += [_call(entry, False) for entry in (*pending[:_KEPT], *exchanges[:_KEPT_EXCHANGES])]
        waiting += [entry.time_created_ns for entry in (*pending[:1], *exchanges[:1])]
    _add_counters(dump, groups, rank)
    latest = max((entry.time_created_ns for entry in dump.entries), default=0) / 1e9
    since = min(waiting) / 1e9 if waiting else latest
    idle = round(written - since, 1) if written and since else None
    calls.sort(key=lambda call: call.record)
    last_call = round(latest, 3) or None
    return Summary(dump.version, rank, [*groups.values()], calls, len(dump.entries), dump.nccl_version, last_call, idle)


def _sorted_out(entries: list[_Entry], has_states: bool) -> tuple[list[_Entry], list[_Entry], list[_Entry]]:
    """The finished collectives, the pending ones, and the pending sends and receives.

    The parts of a batch never change their state: the entry that closes the batch does so for them.
    """
    collectives: dict[int, tuple[_Entry, bool]] = {}
    exchanges: list[_Entry] = []
    follows_exchange = False
    for entry in entries:
        trusts_retired = not has_states or entry.profiling_name.startswith("gloo:")
        done = entry.state == "completed" or (entry.retired and trusts_retired)
        if entry.profiling_name.endswith(":coalesced") and (entry.is_p2p or follows_exchange):
            exchanges, follows_exchange = [] if done else exchanges, False
        elif follows_exchange := entry.is_p2p:
            exchanges += [] if done else [entry]
        else:
            collectives[entry.collective_seq_id] = entry, done
    finished = [entry for entry, done in collectives.values() if done]
    pending = [entry for entry, done in collectives.values() if not done]
    if finished and not finished[-1].profiling_name.startswith("gloo:"):  # a stream runs its calls in order
        pending = [entry for entry in pending if entry.collective_seq_id > finished[-1].collective_seq_id]
    elif pending:
        finished = [entry for entry in finished if entry.collective_seq_id < pending[0].collective_seq_id]
    return finished, pending, exchanges


def _call(entry: _Entry, finished: bool) -> Call:
    sequence = entry.p2p_seq_id if entry.is_p2p else entry.collective_seq_id
    call = Call(entry.operation, sequence, entry.process_group[0], finished, entry.record_id, is_p2p=entry.is_p2p)
    if found := _EXCHANGE.search(entry.profiling_name):
        call.peer = int(found[1])
    shapes, types = entry.input_sizes, entry.input_dtypes
    if _is_list(shapes, list) and all(
        _is_list(shape, int, 16) and max(map(abs, [0, *shape])) < 2**63 for shape in shapes
    ):
        call.elements = min(sum(map(prod, shapes)), 2**63 - 1)
    if _is_list(types, str):
        call.types = " ".join(sorted({name[:40] for name in types})[:8])
    return call


def _is_list(value: Any, kind: type, limit: int = _MAX_TENSORS) -> bool:
    return isinstance(value, list) and 0 <= len(value) <= limit and all(isinstance(item, kind) for item in value)


def _members(ranks: str | list[int]) -> str:
    return _spans_in(ranks if isinstance(ranks, str) else str(ranks))


@lru_cache(maxsize=256)
def _spans_in(text: str) -> str:
    try:
        return spans_of(msgspec.json.decode(text or "[]", type=list[Annotated[int, Meta(ge=0, lt=MAX_RANKS)]]))
    except (msgspec.DecodeError, UnicodeError) as error:
        raise MalformedError(
            tr("is a Flight Recorder dump whose list of ranks is damaged: {error}", error=error)
        ) from error


def _add_counters(dump: Dump, groups: dict[str, Group], rank: int | None) -> None:
    """Add counters for groups without entries: a dump may hold only unfinished entries, and its buffer wraps."""
    known = {str(entry.pg_id): entry.process_group[0] for entry in dump.entries}
    # The rank's own numbers and the job's names both count up as groups are made.
    own, names = (
        sorted(filter(None, keys), key=lambda key: (len(key), key)) for keys in (dump.pg_status, dump.pg_config)
    )
    paired = dict(zip(own, names, strict=False))
    if len(own) != len(names) or not all(map(str.isdigit, names)) or not known.items() <= paired.items():
        paired = {} if DEFAULT_GROUP in known.values() else {"0": DEFAULT_GROUP}
    for key, status in dump.pg_status.items():
        enqueued, completed = max(status.last_enqueued_collective, 0), max(status.last_completed_collective, 0)
        if key not in known and (key in paired or (enqueued > completed and "None" not in known)):
            name = paired.get(key, f"{key} of rank {rank}")
            group = groups.setdefault(name, Group(name))
            if group.enqueued is None:
                group.enqueued, group.completed = enqueued, completed
