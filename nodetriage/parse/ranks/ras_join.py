"""Compares the readings of NCCL's RAS, and enters what they show into the table of ranks."""

from collections import Counter

from nodetriage.facts.ranks import Collective, Position
from nodetriage.facts.ras import Communicator, Member, Reading, Seat, Stall
from nodetriage.facts.sections import RankTable

# Our own margin: readings this far apart are preferred to the two latest, which may be of two hosts asked at once.
_APART_SECONDS = 10


def join_ras(table: RankTable) -> None:
    ras = table.ras
    if not (readings := list(ras.readings.values())):
        return
    if all(reading.time is not None for reading in readings):
        readings.sort(key=lambda reading: reading.time or 0)
    latest = ras.latest = readings[-1]
    ras.earlier = _earlier(readings[:-1], latest)
    _enter_ranks(table, latest)
    if ras.earlier:
        ras.stalls = _stalls(ras.earlier, latest)
    _enter_losses(table, latest)
    # If some waits were left out, a waiting rank would seem to wait for nobody. A dump lists all of them, in order.
    has_failed = any(each.lost or each.errors for each in latest.communicators.values())
    if has_failed or any(rank.dump for rank in table.ranks.values()):
        return
    has_stacks = any(rank.stack for rank in table.ranks.values())
    if all(_is_plain(table, stall) for stall in ras.stalls):
        for stall in ras.stalls:
            # Stacks can show that the job only pauses, as for a checkpoint.
            _enter_stall(table, stall, sampled=has_stacks)


def _earlier(readings: list[Reading], latest: Reading) -> Reading | None:
    """Choose the reading to compare the latest with. Two readings from the same second show the same moment."""
    ages = {each: latest.time - each.time if latest.time and each.time else _APART_SECONDS for each in readings}
    apart = [each for each, age in ages.items() if abs(age) >= _APART_SECONDS]
    return apart[-1] if apart else next((each for each, age in ages.items() if age), None)


def _enter_ranks(table: RankTable, latest: Reading) -> None:
    numbers = table.ras.numbers
    hosts = {rank.address: rank.host for rank in table.ranks.values() if rank.address and rank.host}
    logged = {(name, rank.pid): rank.number for rank in table.ranks.values() for name in (rank.address, rank.host)}
    everyone = [each for reading in (latest, table.ras.earlier or latest) for each in reading.communicators.values()]
    members = [
        (each, number, member, member.seat)
        for each in sorted(everyone, key=lambda each: not each.spans_job)
        for number, member in each.members.items()
        if member.seat
    ]
    gpus_of = Counter((seat.address, seat.pid) for seat in {seat for *_, seat in members})
    taken = set()
    for communicator, number, member, seat in members:
        # The launcher's numbers come first: a communicator of all ranks may have put them in another order.
        own = logged.get((seat.address, seat.pid), logged.get((hosts.get(seat.address, ""), seat.pid)))
        if own is None or gpus_of[seat.address, seat.pid] > 1:
            own = number if communicator.spans_job else None
        if own is None or own in taken or seat in numbers:
            continue
        numbers[seat] = own
        taken.add(own)
        rank = table.add(own, member.quote)
        rank.address, rank.pid = rank.address or seat.address, rank.pid or seat.pid
        rank.host = rank.host or hosts.get(seat.address, seat.address)
        rank.device = seat.device
    table.size = table.size or (latest.size if table.ranks else None)


def _enter_losses(table: RankTable, latest: Reading) -> None:
    for communicator in latest.communicators.values():
        for number, member in communicator.members.items():
            if (
                member.lost
                and communicator.is_waiting_for_lost
                and (own := table.ras.number_of(communicator, number)) is not None
            ):
                rank = table.add(own, member.quote)
                rank.unresponsive = rank.unresponsive or member.lost


def _stalls(earlier: Reading, latest: Reading) -> list[Stall]:
    """Find communicators whose counts differ and have not moved. In a busy job, counts differ all the time."""
    stalls, moving = [], set[Seat | None]()
    for name, now in latest.communicators.items():
        if (before := earlier.communicators.get(name)) is None:
            continue
        moved = {each.seat for number, each in now.members.items() if _has_moved(before.members.get(number), each)}
        moving |= moved
        if now.tallies and now.tallies == before.tallies and not moved:
            stalls.append(_stall(now, before))
    # A rank that still launches collectives elsewhere is busy, and may yet come.
    moving.discard(None)
    return [each for each in stalls if moving.isdisjoint(each.communicator.members[at].seat for at in each.behind)]


def _has_moved(before: Member | None, now: Member) -> bool:
    return before is not None and any(before.counts.get(name, count) != count for name, count in now.counts.items())


def _majority(tally: Counter[int]) -> list[int]:
    return [launched for launched, ranks in tally.items() if 2 * ranks > tally.total()]


def _stall(now: Communicator, before: Communicator) -> Stall:
    stall = Stall(now, before.quote)
    # The text does not list the ranks of a large set with equal counts. Their count is known if there is only one such
    # set.
    unlisted = {
        operation: tally - Counter(each.counts[operation] for each in now.members.values() if operation in each.counts)
        for operation, tally in now.tallies.items()
    }
    usual = {operation: min(tally) for operation, tally in unlisted.items() if len(tally) == 1}
    least = {operation: min(tally) for operation, tally in now.tallies.items()}
    commonest = {operation: launched for operation, tally in now.tallies.items() for launched in _majority(tally)}
    for number, member in now.members.items():
        if member.counts:
            counts = {operation: member.counts.get(operation, usual.get(operation)) for operation in least}
            leads = [own - launched for name, launched in commonest.items() if (own := counts[name]) is not None]
            if leads and min(leads) < 0 < max(leads):
                stall.unlike.append(number)
            if counts == least:
                stall.behind.append(number)
            elif any(count not in (None, least[operation]) for operation, count in counts.items()):
                stall.ahead.append(number)
    rest = max(tally.total() for tally in now.tallies.values()) - len(stall.behind) - len(stall.ahead)
    at_least = min(tally[least[operation]] for operation, tally in unlisted.items())
    stall.unnamed_behind = min(rest, at_least)
    stall.unnamed_ahead = rest - stall.unnamed_behind
    return stall


def _is_plain(table: RankTable, stall: Stall) -> bool:
    """Whether the role of every rank of the job in this stall is known."""
    communicator = stall.communicator
    if stall.unnamed_behind or not stall.behind or stall.is_mostly_behind:
        return False
    if stall.unnamed_ahead and not (communicator.spans_job and _others(stall)):
        return False
    return all(table.ras.number_of(communicator, number) is not None for number in (*stall.behind, *stall.ahead))


def _others(stall: Stall) -> list[int]:
    """Return the ranks that the text only counts, if it is clear which they are."""
    communicator = stall.communicator
    lost = {number for number, member in communicator.members.items() if member.lost}
    others = set(range(communicator.size or 0)) - {*stall.behind, *stall.ahead, *lost}
    return sorted(others) if len(others) == stall.unnamed_ahead else []


def _enter_stall(table: RankTable, stall: Stall, sampled: bool) -> None:
    communicator, behind = stall.communicator, set(stall.behind)
    operation = min(communicator.tallies)
    least = min(communicator.tallies[operation])
    group = table.groups[f"{communicator.name} (NCCL)"] = []
    for number in sorted((*stall.behind, *stall.ahead, *(_others(stall) if stall.unnamed_ahead else ()))):
        quote = (communicator.members.get(number) or communicator).quote
        if (own := table.ras.number_of(communicator, number)) is not None:
            group.append(own)
            pending = [] if number in behind else [Collective(least + 1, quote, operation)]
            position = Position(quote, least + len(pending), least, pending, sampled=sampled)
            table.add(own, quote).positions[f"{communicator.name} (NCCL)"] = position
