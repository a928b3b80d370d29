"""Judges RAS data that the rank graph cannot hold: processes with no known rank, and ranks that RAS only counts."""

from collections.abc import Iterable, Sequence

from msgspec import Struct, structs

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Unreadable
from nodetriage.facts.document import Quote
from nodetriage.facts.ras import RUNNING, Communicator, Reading, Seat, Stall
from nodetriage.facts.sections import RankTable
from nodetriage.probes.ranks.naming import component
from nodetriage.probes.ranks.places import saves_checkpoint

_SOURCE = "NCCL's guide to RAS, and its src/ras/client_support.cc"
_AS_JSON = translatable("`ncclras -f json` lists every rank, from NCCL 2.28.7 on.")
# A rank also reports these when its peer goes away.
_OF_A_BYSTANDER = ("System error", "Remote process error")

LOST = Code(
    name="ras-process-lost",
    summary="A process of the job does not answer NCCL's RAS",
    explanation="A thread in each process answers RAS even while the program is busy. So this process has ended, is "
    "stopped, or is cut off from the network, and its peers wait for it in their next collective.",
    advice="See with `ps` on its node whether the process still exists, read the end of its log, and run "
    "`nodetriage check` there.",
    source=_SOURCE,
    severity="warning",
    owner="application",
    breaks=("peer",),
    suspects=("gpu", "memory", "kernel"),
)
ERROR = Code(
    name="ras-communicator-error",
    summary="NCCL's RAS shows an error in a communicator",
    explanation="The communicator cannot be used after it. A rank that reports a system error or a remote one may only "
    "have lost its peer.",
    advice="Read the first NCCL WARN line in the logs of those ranks. NCCL_DEBUG=WARN makes NCCL print it.",
    source=_SOURCE,
    severity="warning",
    owner="application",
    breaks=("peer",),
    suspects=("gpu", "rdma"),
)
STALLED = Code(
    name="ras-ranks-stalled",
    summary="Ranks have launched different numbers of collectives, and two readings of NCCL's RAS agree",
    explanation="Those that are ahead wait for the others. RAS does not count sends, receives or CUDA graphs, and a "
    "long pause, as for a checkpoint, looks the same while it lasts.",
    advice="Take the stacks of the ranks with `py-spy dump --nonblocking --pid PID`, and look for code that only some "
    "of them run.",
    source=_SOURCE,
    severity="warning",
    owner="application",
    breaks=("peer",),
)
CODES = (LOST, ERROR, STALLED)


class _Who(Struct, frozen=True):
    name: str
    quote: Quote
    rank: int | None = None  # its rank in the job
    host: str | None = None
    seat: Seat | None = None


def _seated(table: RankTable, seat: Seat, quote: Quote) -> _Who:
    number = table.ras.numbers.get(seat)
    host = (table.ranks[number].host if number is not None else None) or seat.address
    name = tr("process {pid} (GPU {device} of {host})", pid=seat.pid, device=seat.device, host=host)
    if number is not None:
        name = tr(
            "rank {number} (process {pid}, GPU {device} of {host})",
            number=number,
            pid=seat.pid,
            device=seat.device,
            host=host,
        )
    return _Who(name, quote, number, host, seat)


def _who(table: RankTable, communicator: Communicator, rank: int) -> _Who:
    member = communicator.members[rank]
    if member.seat:
        return _seated(table, member.seat, member.quote)
    if (number := table.ras.number_of(communicator, rank)) is not None:
        return _Who(tr("rank {number}", number=number), member.quote, number)
    return _Who(
        tr("member {rank} of communicator {communicator}", rank=rank, communicator=communicator.name), member.quote
    )


def _names(those: Iterable[_Who]) -> str:
    return series(dict.fromkeys(each.name for each in those), 3)


def _finding(code: Code, title: str, blamed: Sequence[_Who], evidence: Iterable[Quote], detail: str = "") -> Finding:
    ranks = sorted({each.rank for each in blamed if each.rank is not None})
    finding = code.finding(
        component(ranks, 4) if ranks else "job",
        title[0].upper() + title[1:],
        [*(each.quote for each in blamed[:6]), *evidence],
        detail=detail,
        devices=sorted({f"GPU{each.seat.device}" for each in blamed if each.seat}),
    )
    return structs.replace(
        finding, ranks=tuple(ranks), hosts=tuple(sorted({each.host for each in blamed if each.host}))
    )


def _lost(table: RankTable, latest: Reading) -> Finding | None:
    missing = [each for each in latest.communicators.values() if each.is_waiting_for_lost]
    if not missing:
        return None
    lost = [_seated(table, seat, quote) for seat, quote in sorted(latest.lost.items())]
    for each in missing:
        unseated = [rank for rank, member in each.members.items() if member.lost and not member.seat]
        lost += [_who(table, each, rank) for rank in unseated if each.spans_job or not latest.lost]
    evidence = [each.quote for each in missing]
    if not lost:
        title = tr("NCCL's RAS gets no answer from {ranks}", ranks=count(max(each.lost for each in missing), "rank"))
        return _finding(LOST, title, [], evidence, tr("Only `ncclras -v` names this many ranks."))
    return _finding(LOST, tr("NCCL's RAS gets no answer from {names}", names=_names(lost)), lost, evidence)


def _errors(table: RankTable, latest: Reading) -> Finding | None:
    failed = [each for each in latest.communicators.values() if each.errors]
    if not failed:
        return None
    error = min(
        (error for each in failed for error in each.errors), key=lambda error: (error in _OF_A_BYSTANDER, error)
    )
    those = [
        _who(table, each, rank) for each in failed for rank, member in each.members.items() if member.error == error
    ]
    who = _names(those) or count(max(each.errors[error] for each in failed), "rank")
    evidence = [*(each.quote for each in those[:6]), *(each.quote for each in failed)]
    return _finding(
        ERROR,
        tr('NCCL has "{error}" in {who}', error=error, who=who),
        [] if error in _OF_A_BYSTANDER else those,
        evidence,
    )


def _may_wait_in(stall: Stall, seat: Seat | None) -> bool:
    """Whether this GPU could be one of the ranks that the text only counts.

    The communicator's shape can rule that out.
    """
    communicator = stall.communicator
    listed = [member.seat for member in communicator.members.values() if member.seat]
    if not stall.unnamed_ahead or seat in listed:
        return False
    if seat is None or not listed:
        return True
    neighbours = sum(each.address == seat.address for each in listed)
    return neighbours != communicator.most_per_node and not (communicator.nodes == 1 and not neighbours)


def _stalled(table: RankTable, stalls: list[Stall]) -> Finding:
    evidence = [quote for stall in stalls for quote in (stall.communicator.quote, stall.earlier)]
    ahead = [_who(table, stall.communicator, rank) for stall in stalls for rank in stall.ahead]
    waiting = {each.name for each in ahead}
    late = [
        (who, stall)
        for stall in stalls
        if not stall.is_mostly_behind
        for rank in stall.behind
        if (who := _who(table, stall.communicator, rank)).name not in waiting
    ]
    unlisted = [stall for stall in stalls if stall.unnamed_ahead]
    if sure := [
        who for who, own in late if not any(each is not own and _may_wait_in(each, who.seat) for each in unlisted)
    ]:
        title = tr("The job hangs: other ranks wait in a collective that {names} did not launch", names=_names(sure))
        return _finding(STALLED, title, sure, evidence)
    if late:
        detail = tr(
            "These are behind, but each may itself wait for another: {names}. {hint}",
            names=_names((who for who, _ in late)),
            hint=tr(_AS_JSON),
        )
        return _finding(
            STALLED, tr("The job hangs, and NCCL's RAS does not tell which rank is first"), [], evidence, detail
        )
    return _without_a_laggard(table, stalls, ahead, evidence)


def _without_a_laggard(table: RankTable, stalls: list[Stall], ahead: list[_Who], evidence: list[Quote]) -> Finding:
    for stall in stalls:
        if stall.unlike:
            odd = [_who(table, stall.communicator, rank) for rank in stall.unlike]
            title = tr(
                "The job hangs: {names} launched another kind of collective than the other ranks", names=_names(odd)
            )
            return _finding(STALLED, title, odd, evidence, _counts(stall))
    stall = stalls[0]
    evidence = [*(each.quote for each in ahead[:6]), *evidence]
    if stall.is_mostly_behind and stall.ahead:
        few = _names(_who(table, stall.communicator, rank) for rank in stall.ahead)
        detail = tr(
            "These few ranks are ahead, not late. Either they make one call too many, or the other ranks are blocked."
        )
        title = tr("The job hangs: {few} launched a collective that most ranks did not", few=few)
        return _finding(STALLED, title, [], evidence, f"{_counts(stall)} {detail}")
    is_whole = not any(each.unnamed_ahead or each.unnamed_behind for each in stalls)
    detail = (
        tr("Each rank that others wait for is also waiting.")
        if is_whole
        else tr("The text output names ranks only when they are a small minority. {hint}", hint=tr(_AS_JSON))
    )
    title = tr("The job hangs, and NCCL's RAS shows no single rank that is late")
    return _finding(STALLED, title, [], evidence, f"{_counts(stall)} {detail}")


def _counts(stall: Stall) -> str:
    told = []
    for operation, tally in stall.communicator.tallies.items():
        classes = (
            tr("{launched} in {ranks}", launched=launched, ranks=count(ranks, "rank"))
            for launched, ranks in tally.most_common()
        )
        told.append(tr("The {operation} count is {classes}.", operation=operation, classes=series(classes, 3)))
    return " ".join(told)


def _doubt(latest: Reading, earlier: Reading | None) -> str | None:
    if latest.lacks_details:
        return tr("NCCL's RAS marks a communicator in its table, and the details below that were not given")
    everyone = latest.communicators.values()
    uneven = [each for each in everyone if each.tallies or len(each.states) > 1]
    before = earlier.communicators if earlier else {}
    if new := [each for each in uneven if each.name not in before]:
        return tr(
            "the ranks of communicator {name} are not at the same point in one reading of NCCL's RAS, which "
            "is normal in a busy job; run `ncclras` again after a minute, and give both readings",
            name=new[0].name,
        )
    for each in uneven:
        if each.states == before[each.name].states and each.states.keys() & {RUNNING, "INIT"} and len(each.states) > 1:
            states = series(f"{ranks} {state}" for state, ranks in each.states.most_common())
            return tr(
                "the ranks of communicator {name} stay in different states in NCCL's RAS ({states}), so it "
                "is slow or stuck in starting or in closing; take their stacks with `py-spy dump`",
                name=each.name,
                states=states,
            )
    if earlier and any(counts := _all_counts(latest)) and counts == _all_counts(earlier):
        return tr(
            "no rank launched a collective between two readings of NCCL's RAS, and none is behind. That can be a "
            "pause, CUDA graphs, or a hang inside a collective; take the ranks' stacks with `py-spy dump`"
        )
    return None


def _all_counts(reading: Reading) -> list[int]:
    members = (member for _, each in sorted(reading.communicators.items()) for member in each.members.values())
    return [sum(member.counts.values()) for member in members]


def judge(table: RankTable) -> Finding | Unreadable | None:
    ras = table.ras
    if ras.latest is None:
        return None
    if finding := _lost(table, ras.latest) or _errors(table, ras.latest):
        return finding
    if any(rank.stack_moved or saves_checkpoint(rank) for rank in table.ranks.values()):
        return None  # for a running job, the stacks say more
    if ras.stalls:
        return _stalled(table, ras.stalls)
    return Unreadable(doubt) if (doubt := _doubt(ras.latest, ras.earlier)) else None
