"""Finds ranks whose call differs from their peers' at the same place in a group's sequence."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from nodetriage.base.language import ENGLISH, speaking, tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.facts.ranks import Collective
from nodetriage.facts.sections import RankTable
from nodetriage.probes.ranks.naming import blaming, component, in_group, ranks_text, subject

DIFFERENT_CALL = Code(
    name="rank-call-differs",
    summary="A rank called another operation, or passed another size or type, than its peers",
    explanation="Every member of a group must make the same calls in the same order, with the same count and type. "
    "Otherwise the call hangs or corrupts data. The usual cause is a branch or a shape that depends on its data.",
    advice="Find where the program lets this rank differ; TORCH_DISTRIBUTED_DEBUG=DETAIL stops it at that call. No "
    "node needs to be drained.",
    source="NCCL's user guide, Collective Operations; PyTorch, torch/distributed/flight_recorder",
    severity="warning",
    owner="application",
    breaks=("peer",),
)
CODES = (DIFFERENT_CALL,)
# In all_to_all, gather, scatter and the forms that take a list, each rank may pass its own size.
_SAME_SIZE = lazy(r"(?i)all_?reduce|broadcast|reduce|_(all_?gather|reduce_?scatter)_base")
_ASPECTS: dict[str, Callable[[Collective], str | None]] = {
    translatable("operation"): lambda call: call.operation,
    translatable("type"): lambda call: call.types if _SAME_SIZE.fullmatch(call.operation or "") else None,
    translatable("size"): lambda call: call.sizes if _SAME_SIZE.fullmatch(call.operation or "") else None,
}


def judge(table: RankTable) -> Finding | None:
    for group, calls in _comparable(table):
        for aspect, read in _ASPECTS.items():
            sides: dict[str, list[int]] = defaultdict(list)
            for number, call in calls.items():
                if value := read(call):
                    sides[value].append(number)
            if len(sides) > 1:
                return _finding(table, group, aspect, calls, sides)
    return None


def _comparable(table: RankTable) -> Iterator[tuple[str, dict[int, Collective]]]:
    """Yield, by rank, each call at which some rank has stopped.

    Dumps and logs word calls differently, so never mix them.
    """
    calls: dict[tuple[str, int, bool], dict[int, Collective]] = defaultdict(dict)
    stops = set()
    for number, rank in sorted(table.ranks.items()):
        for group, position in rank.positions.items():
            pending = [call for call in position.pending if not call.is_p2p]
            for call in (*position.finished, *pending):
                calls[group, call.sequence, call.order is None][number] = call
            # gloo also counts a call that failed as finished.
            stops |= {(group, call.sequence, call.order is None) for call in pending[:1] or position.finished[-1:]}
    return ((stop[0], calls[stop]) for stop in sorted(stops))


def _where(group: str, aspect: str, call: Collective) -> str:
    return in_group(
        tr("call {sequence}", sequence=call.sequence) if aspect == "operation" else f"{call.operation} {call.sequence}",
        group,
    )


def _finding(
    table: RankTable, group: str, aspect: str, calls: dict[int, Collective], sides: dict[str, list[int]]
) -> Finding:
    (usual, most), *others = sorted(sides.items(), key=lambda side: -len(side[1]))
    call = calls[most[0]]
    where, name = _where(group, aspect, call), tr(aspect)
    shown = [*others[:3], (usual, most)]
    detail = " ".join(
        tr("The {aspect} is {value} on {ranks}.", aspect=name, value=value, ranks=ranks_text(numbers))
        for value, numbers in shown
    )
    evidence = [calls[numbers[0]].quote for _, numbers in shown]
    if len(most) == len(others[0][1]):
        detail += tr(" The two groups have the same size, so it is not clear which one is wrong.")
        with speaking(ENGLISH):  # it is part of the key
            english = _where(group, aspect, call)
        return DIFFERENT_CALL.finding(
            english,
            tr("The ranks disagree on the {aspect} of {where}", aspect=name, where=where),
            evidence,
            detail=detail,
        )
    blamed = [number for _, numbers in others for number in numbers]
    odd = others[0][0] if len(others) == 1 else tr("another {aspect}", aspect=name)
    who = subject(table, blamed)
    if aspect == "operation":
        title = tr(
            "{who} called {odd} where the others called {usual}, in {where}", who=who, odd=odd, usual=usual, where=where
        )
    else:
        title = tr(
            "{who} passed {odd} where the others passed {usual}, in {where}", who=who, odd=odd, usual=usual, where=where
        )
    return blaming(DIFFERENT_CALL.finding(component(blamed), title, evidence, detail=detail), table, blamed)
