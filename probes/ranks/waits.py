"""Works out who waits for whom, across process groups, sends and receives, in time linear in the number of ranks."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Quote
from nodetriage.facts.ranks import DEFAULT_GROUP, Collective, Position, Rank
from nodetriage.facts.sections import RankTable
from nodetriage.probes.ranks.places import waiting_in

# No member can finish one of these before every member has entered it. The root of a broadcast can.
_NEEDS_ALL = lazy(r"(?i)all_?(reduce|gather)|reduce_?scatter|barrier")
_MAX_SIZE = 2**20  # a number in a file's name can be anything


class Wait(Struct, eq=False):
    """The ranks inside one call, and the ranks that keep it from finishing."""

    group: str
    call: Collective | None  # None where a source only names the peer
    quote: Quote
    inside: list[int]
    behind: list[int] = []  # ranks known not to have entered the call
    unsure: list[int] = []  # ranks with data, but none about this call
    unheard: list[int] = []
    left: list[int] = []  # some of the ranks that have finished the call

    @property
    def is_abandoned(self) -> bool:
        """Whether the peers have done their part, so that the delay lies with the ranks still inside."""
        return bool(self.left) and (not self.behind or needs_all(self.call))


def needs_all(call: Collective | None) -> bool:
    return bool(call and _NEEDS_ALL.search(call.operation or ""))


def members_of(table: RankTable) -> dict[str, list[int]]:
    """Return each group's members. If no source lists them, they are the ranks that were seen to use the group."""
    members: dict[str, set[int]] = defaultdict(set)
    for rank in table.ranks.values():
        for group in rank.positions:
            members[group].add(rank.number)
    if DEFAULT_GROUP in members and not table.groups.get(DEFAULT_GROUP):
        members[DEFAULT_GROUP].update(range(min(table.size or max(table.ranks) + 1, _MAX_SIZE)))
    return {group: sorted(seen.union(table.groups.get(group, ()))) for group, seen in members.items()}


def oldest_pending(position: Position) -> Collective | None:
    if position.pending:
        return position.pending[0]
    if position.enqueued is not None and position.completed is not None:
        done = max(position.completed, 0)  # PyTorch says -1 before the first
        return Collective(done + 1, position.quote) if position.enqueued > done else None
    return None


def _current(rank: Rank) -> list[tuple[str, Collective]]:
    """Return the calls that a rank is in. Calls queued behind its oldest have not begun."""
    calls = [(group, call) for group, position in rank.positions.items() if (call := oldest_pending(position))]
    if calls and all(call.order is not None for _, call in calls):
        return [min(calls, key=lambda each: each[1].order or 0)]
    return calls


def _completed(position: Position | None) -> int | None:
    if position is None or position.completed is not None:
        return position.completed if position else None
    return next((call.sequence - 1 for call in position.pending if not call.is_p2p), None)


def waits_of(table: RankTable) -> list[Wait]:
    calls: dict[str, dict[int, Wait]] = defaultdict(dict)
    waits = []
    for number, rank in sorted(table.ranks.items()):
        for group, call in _current(rank):
            if call.is_p2p:
                waits.append(_exchange(table, number, group, call))
            else:
                calls[group].setdefault(call.sequence, Wait(group, call, call.quote, [])).inside.append(number)
        for peer, quote in rank.waits_for.items():
            if peer != number:
                behind, unheard = ([peer], []) if peer in table.ranks else ([], [peer])
                waits.append(Wait(DEFAULT_GROUP, None, quote, [number], behind, unheard=unheard))
    members = members_of(table)
    for group, by_sequence in calls.items():
        _compare(table, group, members[group], by_sequence)
        waits += by_sequence.values()
    return waits


def _compare(table: RankTable, group: str, members: list[int], calls: dict[int, Wait]) -> None:
    """Fill in who is behind. Only the group's latest call lists them all, since earlier calls would repeat them."""
    entered = {number: sequence for sequence, wait in calls.items() for number in wait.inside}
    latest = calls[max(calls)]
    reached: dict[int, int] = {}
    completed: dict[int, int] = {}
    ceiling = max(table.ranks[number].positions[group].enqueued or sequence for number, sequence in entered.items())
    for number in members:
        rank = table.ranks.get(number)
        position = rank.positions.get(group) if rank else None
        done = _completed(position)
        if position and position.sampled and not position.finished and (done or 0) > ceiling:
            done = None  # a dump's bare counter may be that of the group's sends
        if done is not None:
            completed[number] = reached[number] = done
        if number in entered:
            reached[number] = entered[number]
        elif done is None:
            is_heard = rank and (rank.dump or rank.unresponsive or rank.silent or rank.waits_for or _current(rank))
            (latest.unsure if is_heard else latest.unheard).append(number)
    first = max(completed, key=completed.__getitem__, default=None)
    last = min(reached, key=reached.__getitem__)
    for sequence, wait in calls.items():
        candidates = reached if wait is latest else [last]
        wait.behind = [number for number in candidates if reached[number] < sequence]
        if first is not None and completed[first] >= sequence and first not in wait.inside:
            wait.left = [first]


def _exchange(table: RankTable, number: int, group: str, call: Collective) -> Wait:
    wait = Wait(group, call, call.quote, [number])
    if call.peer is None or call.peer == number:
        return wait
    peer = table.ranks.get(call.peer)
    if peer is None or not (peer.dump or peer.positions or peer.unresponsive):
        wait.unheard.append(call.peer)
        return wait
    pending = peer.positions[group].pending if group in peer.positions else []
    # Sends and receives of one batch run side by side, so one that is posted at all may have begun.
    is_posted = any(each.peer == number and each.operation != call.operation for each in pending)
    (wait.unsure if is_posted or not peer.dump else wait.behind).append(call.peer)
    return wait


def waiting_ranks(table: RankTable, waits: list[Wait]) -> set[int]:
    """Return the ranks that wait for another, known or not. gloo lists no sends or receives, but a stack shows them."""
    waiting = {number for wait in waits if not wait.is_abandoned for number in wait.inside}
    inside = {number for wait in waits for number in wait.inside}
    for number, rank in table.ranks.items():
        if rank.unresponsive:
            waiting.discard(number)
        elif number not in inside and waiting_in(rank) not in (None, "synchronize"):
            waiting.add(number)
    return waiting


def find_cycle(waits: list[Wait]) -> list[Wait]:
    """Return a cycle of calls, each of which waits for a rank that is inside the next."""
    held_in: dict[int, list[Wait]] = defaultdict(list)
    for wait in waits:
        for number in () if wait.is_abandoned else wait.inside:
            held_in[number].append(wait)

    def following(wait: Wait) -> Iterator[Wait]:
        return (other for number in wait.behind for other in held_in.get(number, ()))

    done: set[Wait] = set()
    for start in waits:
        path = {} if start in done else {start: following(start)}
        while path:
            step = next(path[next(reversed(path))], None)
            if step is None:
                done.add(path.popitem()[0])
            elif step in path:
                return list(path)[list(path).index(step) :]
            elif step not in done:
                path[step] = following(step)
    return []


def overtaken(table: RankTable) -> list[int]:
    """Return ranks whose dumps lack a call that a peer has finished, and could not have finished without them."""
    met: dict[str, int] = defaultdict(int)
    dumped = [
        (rank.number, group, position)
        for rank in table.ranks.values()
        for group, position in rank.positions.items()
        if position.sampled
    ]
    for _, group, position in dumped:
        met[group] = max([met[group], *(call.sequence for call in position.finished if needs_all(call))])
    return sorted({number for number, group, at in dumped if at.enqueued is not None and at.enqueued < met[group]})
