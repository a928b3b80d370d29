"""Blames the ranks that others wait for but that wait for nobody, or ranks that wait for each other."""

from nodetriage.base.language import tr, tr_n
from nodetriage.base.text import count
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Unreadable
from nodetriage.facts.document import Quote
from nodetriage.facts.ranks import Rank
from nodetriage.facts.sections import RankTable
from nodetriage.probes.ranks.habits import has_skipped
from nodetriage.probes.ranks.naming import blaming, call_text, component, ranks_text, subject
from nodetriage.probes.ranks.places import place_of, saves_checkpoint, stack_advice
from nodetriage.probes.ranks.waits import Wait, find_cycle, overtaken, waiting_ranks, waits_of

_SOURCE = "PyTorch, FlightRecorder.hpp and ProcessGroupNCCL.cpp; NVIDIA/nvidia-resiliency-ext's fr_traces"
NEVER_ARRIVED = Code(
    name="rank-never-arrived",
    summary="The other ranks wait in a call that one rank has not made",
    explanation="That rank waits for nobody, so it is blocked outside communication: in loading data, on a lock or a "
    "file system, or in a branch that the others did not take. The ranks that report a timeout only waited for it.",
    advice="Take its stack with `py-spy dump --pid PID --nonblocking`, and read the end of its log. If the stack "
    "shows a read or a call of the driver, run `nodetriage check` on its host.",
    source=_SOURCE,
    severity="warning",
    owner="application",
    breaks=("peer",),
    suspects=("storage", "gpu", "npu", "memory"),
)
STUCK_INSIDE = Code(
    name="rank-stuck-in-call",
    summary="A rank is still inside a call that its peers have left",
    explanation="It made the call and its peers finished it, but its own device never reported that it finished. That "
    "points at its GPU: a fault, or a kernel that failed or does not end.",
    advice="Run `nodetriage check` on its host, and look for a CUDA error in its log. If the same GPU does it again, "
    "test it with `dcgmi diag -r 3`.",
    source=_SOURCE,
    severity="warning",
    owner="node-hardware",
    breaks=("peer",),
    suspects=("gpu", "npu", "nvlink", "pcie"),
)
CYCLE = Code(
    name="ranks-wait-in-cycle",
    summary="Ranks wait for each other",
    explanation="Each is in a call that another will make only after its own has ended, so none can go on. The "
    "program makes its calls in a different order on these ranks.",
    advice="Compare the stacks of these ranks, and make every rank call its groups, sends and receives in the same "
    "order. No node needs to be drained.",
    source="NCCL's user guide, Using multiple NCCL communicators concurrently; Ascend/mind-cluster, ascend-faultdiag",
    severity="warning",
    owner="application",
    breaks=("peer",),
)
CODES = (NEVER_ARRIVED, STUCK_INSIDE, CYCLE)


def judge(table: RankTable) -> Finding | Unreadable | None:
    waits = waits_of(table)
    sampled = _is_sampled(table)
    if sampled and any(rank.in_flight or rank.stack_moved for rank in map(table.ranks.__getitem__, _inside(waits))):
        return None
    if late := overtaken(table):
        if sampled and any(rank.in_flight for rank in table.ranks.values()):
            return None
        return Unreadable(
            tr(
                "the dumps were not taken at the same moment: peers have finished a call that is not in the dump of "
                "{ranks}. Either the job went on between the dumps, or gloo abandoned that call at its timeout",
                ranks=ranks_text(late),
            )
        )
    if not waits:
        return None
    waiting = waiting_ranks(table, waits)
    culprits = _culprits(table, waits, waiting)
    if not culprits:
        return _cycle(table, cycle) if (cycle := find_cycle(waits)) else _doubt(waits)
    rows = [table.ranks[number] for number in culprits]
    if sampled and not any(rank.unresponsive for rank in rows):
        if all(rank.stack_moved or saves_checkpoint(rank) for rank in rows):
            return None
        if _may_be_running(table, waits, waiting):
            return Unreadable(
                tr(
                    "some ranks wait for {ranks}, as in any job that is running; give the job's logs too, "
                    "where a timeout would show a hang",
                    ranks=ranks_text(culprits),
                )
            )
    unseen = [rank for rank in rows if not rank.stack and any(at.hides_sends for at in rank.positions.values())]
    if len(rows) > 1 and unseen:
        return Unreadable(
            tr(
                "the others wait for {ranks}, but some of these may wait in a send or a receive, which gloo "
                "does not record; their stacks from `py-spy dump` would tell",
                ranks=ranks_text(culprits),
            )
        )
    return _blame(table, waits, culprits, waiting, sampled)


def _inside(waits: list[Wait]) -> set[int]:
    return {number for wait in waits for number in wait.inside}


def _is_sampled(table: RankTable) -> bool:
    """Whether the table is only a snapshot, with no sign that any rank has waited for long."""
    ranks = table.ranks.values()
    return not any(
        rank.timed_out or rank.waits_for or not all(at.sampled for at in rank.positions.values()) for rank in ranks
    )


def _may_be_running(table: RankTable, waits: list[Wait], waiting: set[int]) -> bool:
    """Whether the job may still be running.

    A hang soon stops most ranks. With gloo, no device can keep a rank in a call that its peers have left.
    """
    free = sum(bool(rank.dump) and number not in waiting for number, rank in table.ranks.items())
    left_in = (
        table.ranks[number].positions[wait.group] for wait in waits if wait.is_abandoned for number in wait.inside
    )
    return free >= max(len(waiting), 2) or any(position.on_host for position in left_in)


def _culprits(table: RankTable, waits: list[Wait], waiting: set[int]) -> dict[int, Wait]:
    """Return each culprit with the call in which most ranks wait for it."""
    culprits: dict[int, Wait] = {}
    for wait in sorted(waits, key=lambda wait: -len(wait.inside)):
        if not wait.is_abandoned and not waiting.isdisjoint(wait.inside):
            silent = [number for number in wait.inside if table.ranks[number].unresponsive]
            for number in (*wait.behind, *wait.unsure, *silent):
                if number not in waiting:
                    culprits.setdefault(number, wait)
    # A log that was cut looks silent too, so silence counts only where nothing else explains the wait.
    shown = {number: wait for number, wait in culprits.items() if not _is_only_silent(table.ranks[number])}
    return dict(sorted((shown or culprits).items()))


def _is_only_silent(rank: Rank) -> bool:
    return bool(rank.silent) and not (rank.positions or rank.dump or rank.stack or rank.unresponsive)


def _blame(table: RankTable, waits: list[Wait], culprits: dict[int, Wait], waiting: set[int], sampled: bool) -> Finding:
    abandoned = {number: wait for wait in waits if wait.is_abandoned for number in wait.inside}
    stuck = [number for number in culprits if number in abandoned and not table.ranks[number].unresponsive]
    named = stuck or list(culprits)
    first, wait = table.ranks[named[0]], culprits[named[0]]
    who, held = subject(table, named), ranks_text(set(wait.inside) - {first.number})
    awaited = call_text(wait.group, wait.call) if wait.call else None
    details = [
        tr("Blocked in {call}: {ranks}.", call=awaited, ranks=held) if awaited else tr("Blocked: {ranks}.", ranks=held)
    ]
    details += [tr("In all, {ranks} wait.", ranks=count(len(waiting), "rank"))] * (len(waiting) > len(wait.inside))
    evidence: list[Quote | None] = [wait.quote]
    if stuck:
        own = abandoned[first.number]
        call = call_text(own.group, own.call) if own.call and set(stuck) <= set(own.inside) else tr("calls")
        title = tr_n(
            "{who} is stuck inside {call}, which the peers have left",
            "{who} are stuck inside {call}, which the peers have left",
            len(named),
            who=who,
            call=call,
        )
        evidence.append(table.ranks[own.left[0]].positions[own.group].quote)
        if absent := [number for number in culprits if number not in stuck]:
            details.append(
                tr("Other ranks also wait for these, which are in no call: {ranks}.", ranks=ranks_text(absent))
            )
    elif all(table.ranks[number].unresponsive for number in named):
        silent = tr_n("{who} is not answering", "{who} are not answering", len(named), who=who)
        title = (
            tr("{silent}, and the others wait in {call}", silent=silent, call=awaited)
            if awaited
            else tr("{silent}, and the others wait", silent=silent)
        )
    elif wait.call is None:
        title = tr_n(
            "{who} blocks other ranks, and is not waiting for any rank",
            "{who} block other ranks, and are not waiting for any rank",
            len(named),
            who=who,
        )
    elif all(other is wait for other in culprits.values()) and not wait.call.is_p2p:
        title = tr("{who} never arrived at {call}", who=who, call=awaited)
    else:
        title = tr("{who} never made the call in which other ranks wait", who=who)
    if first.stack:
        title += tr(", and is in {place}", place=place_of(first)) * (len(named) == 1 and not stuck)
        details.append(tr("Rank {first} is in {place}.", first=first.number, place=place_of(first, 3)))
    quiet = {number for each in waits for number in each.unsure if _is_only_silent(table.ranks[number])}
    if unheard := {number for each in waits for number in each.unheard} | (quiet - culprits.keys()):
        details.append(
            tr("Nothing shows how far {ranks} got, so more ranks may be at fault.", ranks=ranks_text(unheard))
        )
    if sampled:
        details.append(tr("A dump shows one moment: if the job has moved on since, this was only a delay."))
    own_lines = [quote for number in list(culprits)[:4] for quote in _lines_of(table, number, abandoned, culprits)]
    code = STUCK_INSIDE if stuck else NEVER_ARRIVED
    advice = None if stuck else _advice(first)
    finding = code.finding(component(culprits), title, [*own_lines, *evidence], detail=" ".join(details), advice=advice)
    return blaming(finding, table, culprits)


def _advice(rank: Rank) -> str:
    if rank.stack:
        return stack_advice(rank)
    return tr(
        "Take its stack with `py-spy dump --pid {pid} --nonblocking`, and read the end of its log. If the stack "
        "shows a read or a call of the driver, run `nodetriage check` on {host}.",
        pid=rank.pid or "PID",
        host=rank.host or tr("its host"),
    )


def _lines_of(
    table: RankTable, number: int, abandoned: dict[int, Wait], culprits: dict[int, Wait]
) -> list[Quote | None]:
    rank = table.ranks[number]
    position = rank.positions.get(abandoned.get(number, culprits[number]).group)
    return [rank.unresponsive, rank.stack_quote, position.quote if position else rank.dump or rank.silent or rank.quote]


def _cycle(table: RankTable, cycle: list[Wait]) -> Finding:
    """Report a cycle of waits. If most ranks agree on one call, blame those that made another."""
    most, *rest = sorted(cycle, key=lambda wait: -len(wait.inside))
    strays = rest if rest and len(most.inside) > len(rest[0].inside) else cycle
    links, blamed, skipping = [], set(), set()
    for wait, following in zip(cycle, [*cycle[1:], cycle[0]], strict=True):
        awaited = set(wait.behind).intersection(following.inside)
        skipping |= {each for each in awaited if has_skipped(table.ranks[each], wait.group, following.group)}
        blamed |= awaited if following is not most or strays is cycle else set()
        links.append(_link(wait, awaited))
    who = subject(table, blamed)
    title = (
        tr("{who} wait for each other", who=who)
        if strays is cycle
        else tr("{who} and the other ranks wait for each other", who=who)
    )
    if skipping:  # then the rank that is alone in its call just kept the usual order
        blamed, title = (
            skipping,
            tr("{subject} skipped a call, so the ranks wait for each other", subject=subject(table, skipping)),
        )
    finding = CYCLE.finding(component(blamed), title, [wait.quote for wait in cycle], detail=" ".join(links[:6]))
    return blaming(finding, table, blamed)


def _link(wait: Wait, awaited: set[int]) -> str:
    number, who, others = len(wait.inside), ranks_text(wait.inside).capitalize(), ranks_text(awaited)
    if wait.call is None:
        return tr_n("{who} waits for {others}.", "{who} wait for {others}.", number, who=who, others=others)
    call = call_text(wait.group, wait.call)
    return tr_n(
        "{who} waits in {call} for {others}.",
        "{who} wait in {call} for {others}.",
        number,
        who=who,
        call=call,
        others=others,
    )


def _doubt(waits: list[Wait]) -> Unreadable:
    if unheard := {number for wait in waits for number in wait.unheard}:
        return Unreadable(
            tr(
                "the job waits, but nothing shows how far {ranks} got, and a missing dump or log does not prove that "
                "a rank stopped. Give their dumps and logs too; with TORCH_NCCL_DUMP_ON_TIMEOUT=1, every rank that "
                "still runs writes a dump at a timeout",
                ranks=ranks_text(unheard),
            )
        )
    return Unreadable(
        tr(
            "a call has not finished on {ranks}, and no rank is known to be missing from it. It may still be running. "
            "If it never finishes, check the network between these ranks, and any rank that was not given",
            ranks=ranks_text(_inside(waits)),
        )
    )
