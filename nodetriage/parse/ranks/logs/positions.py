"""Finds how far each rank got in each process group, from the watchdog's lines."""

from collections.abc import Iterator, Sequence

from nodetriage.facts.document import Quote
from nodetriage.facts.ranks import DEFAULT_GROUP, Collective, Position
from nodetriage.facts.sections import RankTable
from nodetriage.parse.ranks.logs.identity import Identities
from nodetriage.parse.ranks.logs.scan import Log
from nodetriage.parse.ranks.logs.silence import mark_silence
from nodetriage.parse.ranks.logs.watchdog import Progress, Timeout

# Batched sends and receives are logged as COALESCED. They have a count of their own.
_P2P = ("SEND", "RECV", "RECVANYSOURCE", "COALESCED")
# In other collectives, such as all-to-all, ranks may legitimately differ in size.
_OF_ONE_SIZE = ("ALLREDUCE", "BROADCAST", "REDUCE", "_ALLGATHER_BASE", "_REDUCE_SCATTER_BASE")

_Timeouts = dict[int, list[tuple[Timeout, Quote]]]
_Groups = dict[str, dict[int, tuple[Progress, Quote]]]


def fill_positions(table: RankTable, logs: Sequence[Log], who: Identities) -> None:
    timeouts, groups = _gathered(table, logs, who)
    if any(rank.positions for rank in table.ranks.values()):
        _confirm_dumps(table, timeouts)
        return  # dumps say more, and count and name the calls differently
    if _shows_two_runs(timeouts):
        return
    for name, reports in groups.items():
        members = _members(name, reports, table, who)
        places = [progress.group_rank for progress, _ in reports.values()]
        is_named = any(progress.is_named for progress, _ in reports.values())
        is_one_group = len(set(places)) == len(places) and (is_named or members or name == DEFAULT_GROUP)
        if members:
            table.groups.setdefault(name, members)
        for number, (progress, quote) in reports.items():
            position = _position(progress, quote, timeouts.get(number, []))
            table.add(number, quote).positions[name if is_one_group else _unknown_group(number)] = position
    left = {number: calls[0] for number, calls in timeouts.items() if calls}
    is_default = _are_of_all_ranks(left, len(groups.get(DEFAULT_GROUP, ())), table.size or len(table.ranks))
    for number, (timeout, quote) in left.items():
        name = DEFAULT_GROUP if is_default and timeout.sequence is not None else _unknown_group(number)
        call = _call(timeout, quote)
        table.add(number, quote).positions.setdefault(name, Position(quote, pending=[call]))
    if is_default and table.size:
        table.groups.setdefault(DEFAULT_GROUP, list(range(table.size)))
    mark_silence(table, logs, who)


def _confirm_dumps(table: RankTable, timeouts: _Timeouts) -> None:
    for number in timeouts.keys() & table.ranks.keys():
        rank = table.ranks[number]
        pending = {call.sequence for position in rank.positions.values() for call in position.pending}
        rank.timed_out = any(timeout.sequence in pending for timeout, _ in timeouts[number])


def _unknown_group(number: int) -> str:
    """Name a group for a rank that waits, when the log does not say with whom."""
    return f"unknown to rank {number}"


def _gathered(table: RankTable, logs: Sequence[Log], who: Identities) -> tuple[_Timeouts, _Groups]:
    timeouts: _Timeouts = {}
    nameless: _Timeouts = {}
    groups: _Groups = {}
    for log in logs:
        for said in log.said:
            index, writer, what = said.index, said.writer, said.what
            number = who.rank_of(log, writer)
            if isinstance(what, Progress) and number is not None:
                reports = groups.setdefault(what.group, {})
                if number not in reports or (what.failed and not reports[number][0].failed):
                    reports[number] = what, log.document.quote(index)
            elif isinstance(what, Timeout):
                calls = nameless.setdefault(what.group_rank, []) if number is None else timeouts.setdefault(number, [])
                # The exception that ends the process repeats the line.
                if all(what != known for known, _ in calls[:8]):
                    calls.append((what, log.document.quote(index)))
    # Before version 2.2 a line has no prefix. A group of more than half the job is taken for the whole.
    if table.size and table.size > max(nameless, default=0) and 2 * len(nameless) > table.size:
        timeouts = nameless | timeouts
    return timeouts, groups


def _shows_two_runs(timeouts: _Timeouts) -> bool:
    return any(len({quote.source for _, quote in calls}) > 1 for calls in timeouts.values())


def _are_of_all_ranks(left: dict[int, tuple[Timeout, Quote]], others: int, size: int) -> bool:
    """Whether these timeouts belong to the group of all ranks. A timeout's own line does not name its group."""
    return 2 * (len(left) + others) >= size and all(call.group_rank == number for number, (call, _) in left.items())


def _call(timeout: Timeout, quote: Quote) -> Collective:
    sizes = timeout.sizes if timeout.operation in _OF_ONE_SIZE else None
    return Collective(timeout.sequence or 0, quote, timeout.operation, sizes, is_p2p=timeout.operation in _P2P)


def _position(progress: Progress, quote: Quote, timeouts: list[tuple[Timeout, Quote]]) -> Position:
    """Build a rank's position in one group, and remove that group's timeouts from `timeouts`."""
    position = Position(quote, progress.enqueued, progress.completed)
    own = [each for each in timeouts if each[0].group_rank == progress.group_rank]
    own = [each for each in own if progress.completed < (each[0].sequence or 0) <= progress.enqueued] or [
        each for each in own if each[0].sequence == progress.failed
    ]
    timeouts[:] = [each for each in timeouts if each not in own]
    position.pending = sorted((_call(*each) for each in own), key=lambda call: call.sequence)
    if not own and progress.enqueued > progress.completed:
        position.pending = [Collective(progress.failed or progress.completed + 1, quote)]
    return position


def _members(name: str, reports: dict[int, tuple[Progress, Quote]], table: RankTable, who: Identities) -> list[int]:
    """Return a group's members: those of the only communicator in which every reporting rank has its group rank."""
    if name == DEFAULT_GROUP:
        return list(range(table.size or 0))
    places = [(number, progress.group_rank) for number, (progress, _) in reports.items()]
    fitting = {tuple(each) for each in _with_all(places, who.communicators)}
    return list(fitting.pop()) if len(fitting) == 1 else []


def _with_all(places: list[tuple[int, int]], communicators: dict[int, list[list[int]]]) -> Iterator[list[int]]:
    for members in communicators.get(places[0][0], ()):
        if all(place < len(members) and members[place] == number for number, place in places):
            yield members
