"""Groups the ranks by their Python stacks, and suspects those outside the call in which the rest wait."""

from collections import defaultdict

from nodetriage.base.language import tr, tr_n, translatable
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Unreadable
from nodetriage.facts.ranks import Frame, Rank
from nodetriage.facts.sections import RankTable
from nodetriage.probes.ranks.graph import NEVER_ARRIVED
from nodetriage.probes.ranks.mismatch import DIFFERENT_CALL
from nodetriage.probes.ranks.naming import blaming, component, ranks_text, subject
from nodetriage.probes.ranks.places import is_collective, place_of, saves_checkpoint, stack_advice, waiting_in

SAVING = Code(
    name="rank-saving-checkpoint",
    summary="The other ranks wait while one saves a checkpoint",
    explanation="A job stands still while it saves, which can take minutes for a large model.",
    advice="No action is needed, unless it lasts longer than earlier saves did. Then check the file system that it "
    "writes to, with `nodetriage check` on that rank's host.",
    needs_no_action=True,
    source="PyTorch, torch/serialization.py and torch/distributed/checkpoint",
    severity="info",
    owner="application",
)
CODES = (SAVING,)
_AGAIN = translatable("take the stacks again after a minute, and give both sets")


def judge(table: RankTable) -> Finding | Unreadable | None:
    ranks = [rank for _, rank in sorted(table.ranks.items()) if rank.stack]
    if not ranks or table.live.watches:  # repeated samples say more, and have their own judge
        return None
    if len(ranks) == 1:
        return Unreadable(
            tr(
                "only the stack of rank {number} was given, but the stacks of all ranks are needed",
                number=ranks[0].number,
            )
        )
    waiting = [rank for rank in ranks if waiting_in(rank)]
    if not waiting and len(most := _alike(ranks)[0]) > 1 and all(rank.stack_moved is False for rank in most):
        waiting = most  # with NCCL a rank waits wherever it next needs a result, as in .item() or backward()
    outside = sorted(set(ranks).difference(waiting), key=lambda rank: rank.number)
    if any(rank.stack_moved for rank in waiting) or (not waiting and any(rank.stack_moved for rank in ranks)):
        return None
    if not waiting:
        return Unreadable(
            tr("no stack shows a wait for another rank, so the job may be hung or just busy; {again}", again=tr(_AGAIN))
        )
    if not outside:
        return _all_waiting(table, ranks)
    if all(map(saves_checkpoint, outside)):
        return _saving(table, outside)
    outside = [rank for rank in outside if not (rank.stack_moved or saves_checkpoint(rank))]
    if not outside:
        return None
    numbers = [rank.number for rank in outside]
    # Ranks with the same stack outside any known call may be waiting too, for a result from their GPUs.
    if len(outside) > 1 and len(outside) >= len(waiting):
        return Unreadable(
            tr(
                "the stacks of {ranks} show no wait, and they are too many to blame; {again}",
                ranks=ranks_text(numbers),
                again=tr(_AGAIN),
            )
        )
    first, usual = outside[0], _alike(waiting)[0]
    place = tr("in {place}", place=place_of(first)) if len(_alike(outside)) == 1 else tr("elsewhere")
    title = tr_n(
        "{who} is {place}, while the others wait in {call}",
        "{who} are {place}, while the others wait in {call}",
        len(outside),
        who=subject(table, numbers),
        place=place,
        call=usual[0].stack[0].function,
    )
    detail = f"{_groups(ranks)} {_limits(table, ranks)}"
    evidence = [rank.stack_quote for rank in (*outside[:6], usual[0])]
    finding = NEVER_ARRIVED.finding(component(numbers), title, evidence, detail=detail, advice=stack_advice(first))
    return blaming(finding, table, numbers)


def _alike(ranks: list[Rank]) -> list[list[Rank]]:
    """Group the ranks by stack, largest group first."""
    groups: dict[tuple[Frame, ...], list[Rank]] = defaultdict(list)
    for rank in ranks:
        groups[tuple(rank.stack)].append(rank)
    return sorted(groups.values(), key=len, reverse=True)


def _groups(ranks: list[Rank]) -> str:
    return " ".join(
        tr("{name}: {value}.", name=ranks_text(rank.number for rank in group).capitalize(), value=place_of(group[0], 3))
        for group in reversed(_alike(ranks)[:4])
    )


def _without_stack(table: RankTable) -> list[int]:
    known = {*table.ranks, *range(min(table.size or max(table.ranks), 2**20))}
    return [number for number in known if number not in table.ranks or not table.ranks[number].stack]


def _limits(table: RankTable, ranks: list[Rank]) -> str:
    missing = _without_stack(table)
    limits = [tr("No stack of {ranks} was given, so more ranks may be at fault.", ranks=ranks_text(missing))] * bool(
        missing
    )
    if any(rank.stack_moved is None for rank in ranks):
        limits.append(tr("A stack shows one moment: if the job has moved on since, this was only a delay."))
    return " ".join(limits)


def _saving(table: RankTable, savers: list[Rank]) -> Finding | Unreadable:
    numbers = [rank.number for rank in savers]
    if any(rank.first_error or rank.unresponsive for rank in table.ranks.values()):
        return Unreadable(
            tr(
                "a checkpoint is being saved by {ranks}, which may not explain the errors",
                ranks=ranks_text(numbers),
            )
        )
    title = tr_n(
        "{who} is saving a checkpoint, and the others wait",
        "{who} are saving a checkpoint, and the others wait",
        len(savers),
        who=subject(table, numbers),
    )
    return SAVING.finding(component(numbers), title, [rank.stack_quote for rank in savers])


def _all_waiting(table: RankTable, ranks: list[Rank]) -> Finding | Unreadable:
    if missing := _without_stack(table):
        return Unreadable(tr("every stack shows a wait, and none of {ranks} was given", ranks=ranks_text(missing)))
    if all(map(saves_checkpoint, ranks)):
        return Unreadable(tr("every rank is in a call that belongs to saving a checkpoint; {again}", again=tr(_AGAIN)))
    usual = _alike(ranks)[0]
    call = waiting_in(usual[0]) or ""
    odd = [rank for rank in ranks if waiting_in(rank) != call]
    # A running job also has ranks in two calls at once, as they leave one for the next.
    stands = all(rank.stack_moved is False for rank in ranks)
    if stands and 0 < len(odd) < len(usual) and all(is_collective(waiting_in(rank) or "") for rank in (*odd, usual[0])):
        numbers = [rank.number for rank in odd]
        title = tr(
            "{subject} called {waiting_in} where the others called {call}",
            subject=subject(table, numbers),
            waiting_in=waiting_in(odd[0]),
            call=call,
        )
        evidence = [rank.stack_quote for rank in (*odd[:6], usual[0])]
        finding = DIFFERENT_CALL.finding(component(numbers), title, evidence, detail=_groups(ranks))
        return blaming(finding, table, numbers)
    calls = tr(" ({ranks} in another call than the rest)", ranks=ranks_text(rank.number for rank in odd)) if odd else ""
    advice = tr("Flight Recorder dumps would show whether they are in the same call") if stands else tr(_AGAIN)
    return Unreadable(tr("every rank waits{calls}, so the stacks blame none; {advice}", calls=calls, advice=advice))
