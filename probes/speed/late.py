"""Finds late ranks in NCCL Inspector's times.

A collective ends for all at once, so the last to arrive has the shortest.
"""

from collections import Counter

from nodetriage.base.language import tr
from nodetriage.facts.sections import RankTable, Speed
from nodetriage.facts.speed import Timed, duration
from nodetriage.probes.speed.slowdown import quantile
from nodetriage.probes.speed.stragglers import MOSTLY, Stragglers

_Process = tuple[str, int]
_NEEDS_ALL = ("AllReduce", "AllGather", "ReduceScatter")  # the root of a broadcast waits for nobody
# Our own margins.
_FEWEST_CALLS = 8
_WAIT = 0.01  # seconds
_SHORTER = 0.5


def _late_and_waiting(calls: list[dict[_Process, Timed]]) -> tuple[set[_Process], set[_Process]]:
    """Return the late and the waiting processes of one communicator. Small calls show no wait, and are ignored."""
    late: Counter[_Process] = Counter()
    uneven = 0
    for call in calls:
        usual = sorted(each.seconds for each in call.values())[len(call) // 2]
        short = [process for process, each in call.items() if each.seconds < min(usual * _SHORTER, usual - _WAIT)]
        late.update(short)
        uneven += bool(short)
    if uneven < max(_FEWEST_CALLS, len(calls) / 4):
        return set(), set()
    always = {process for process, count in late.items() if count >= MOSTLY * uneven}
    return always, {process for call in calls for process in call} - always if always else set()


def _rank_of(process: _Process, speed: Speed, table: RankTable) -> int | None:
    """Return a process's rank in the job. A record's rank equals it only in a communicator that has all ranks."""
    for rank in table.ranks.values():
        if rank.pid == process[1] and (rank.host or "").partition(".")[0] == process[0].partition(".")[0]:
            return rank.number
    size = max(len(speed.collectives), table.size or 0)
    return next((each.rank for each in speed.collectives[process] if each.size == size), None)


def latecomers(speed: Speed, table: RankTable) -> Stragglers | None:
    """Find the ranks that arrive late. A rank that is late because it waited in another communicator is not blamed."""
    communicators: dict[str, dict[tuple[str, int], dict[_Process, Timed]]] = {}
    for process, records in speed.collectives.items():
        for each in (each for each in records if each.call[0] in _NEEDS_ALL):
            communicators.setdefault(each.communicator, {}).setdefault(each.call, {})[process] = each
    shown: dict[_Process, list[dict[_Process, Timed]]] = {}
    waiting: set[_Process] = set()
    for by_call in communicators.values():
        calls = [call for call in by_call.values() if len(call) > 1]
        late, waited = _late_and_waiting(calls)
        shown |= dict.fromkeys(late, calls)
        waiting |= waited
    if not (blamed := sorted(shown.keys() - waiting)):
        return None
    first = blamed[0]
    calls = [call for call in shown[first] if first in call]
    calls.sort(key=lambda call: max(each.seconds for each in call.values()) - call[first].seconds)
    call = calls[len(calls) * 7 // 8]  # quote a call with a wait, but not the longest
    others = [each for process, each in call.items() if process not in shown] or list(call.values())
    theirs = quantile([each.seconds for each in others])
    says = tr(
        "Process {pid} on {host} is the last to reach its collectives: {call} takes {duration} there, and {theirs} in "
        "the processes that wait for it.",
        pid=first[1],
        host=first[0],
        call=call[first].call[0],
        duration=duration(call[first].seconds),
        theirs=duration(theirs),
    )
    ranks = [rank for process in blamed if (rank := _rank_of(process, speed, table)) is not None]
    return Stragglers(sorted(ranks), says, [call[first].quote, others[0].quote], [host for host, _ in blamed])
