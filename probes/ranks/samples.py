"""Finds the rank that the others keep waiting for, from repeated samples of their stacks."""

from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from nodetriage.base.language import tr, tr_n
from nodetriage.base.patterns import lazy
from nodetriage.base.text import count, series, size
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Unreadable
from nodetriage.facts.live_ranks import Frame, Sampled, Watch
from nodetriage.facts.sections import RankTable
from nodetriage.probes.ranks.naming import blaming, component, ranks_text, subject
from nodetriage.probes.ranks.places import is_saving
from nodetriage.probes.ranks.processes import mixture
from nodetriage.probes.ranks.stacks import SAVING

_SOURCE = "ByteRobust (arXiv 2509.16293), which groups the ranks' stacks, and PyTorch's source"
_COLLECTIVES = ("distributed_c10d.py", "_functional_collectives.py")
_OF_TWO_RANKS = {"send", "recv", "isend", "irecv", "batch_isend_irecv", "send_object_list", "recv_object_list"}
# Where a rank waits for collectives that it launched earlier: DDP's backward pass, and a wait for its device.
_WAITS_IN = lazy(r"torch/autograd/\S+ (_engine_run_backward|backward)$|torch(_npu)?/\S+ (synchronize|wait)$")

WAITED_FOR = Code(
    name="rank-keeps-others-waiting",
    summary="In repeated samples of their stacks, the other ranks wait while this one is elsewhere",
    explanation="A collective ends only when its last rank arrives, so the job runs at this rank's pace. Work that one "
    "rank does alone, such as an evaluation, looks the same while it lasts.",
    advice="Read the rank's stack for what it waits on: its data, a lock or a file system. If it is computing, compare "
    "its share of the work and its GPU with the others'.",
    source=_SOURCE,
    severity="warning",
    owner="application",
    suspects=("gpu", "storage", "speed"),
)
APART = Code(
    name="ranks-stand-in-different-calls",
    summary="No rank makes progress, and the ranks are in different calls",
    explanation="The members of a group must make the same collective calls in the same order.",
    advice="Look for a branch that only some ranks take. Flight Recorder's dumps show the group and the number of "
    "each call; `nodetriage env --for-hangs` prints the settings.",
    source=_SOURCE,
    severity="critical",
    owner="application",
)
CODES = (WAITED_FOR, APART)


def _call(frames: Sequence[Frame]) -> str | None:
    """Return the outermost collective in the stack, since some collectives call others."""
    return next((each.function for each in reversed(frames) if each.file.endswith(_COLLECTIVES)), None)


def _is_busy(watch: Watch) -> bool:
    return watch.seconds > 0 and 100 * watch.cpu_seconds / watch.seconds >= watch.limits.rank_busy_percent


def _waits(watch: Watch, stack: Sampled) -> bool:
    """Whether the stack is waiting. NCCL's calls return at once, so a rank spins on whichever line needs a result."""
    inner = stack.frames[0]
    spins = watch.on_accelerator and watch.is_still and _is_busy(watch)
    return bool(spins or _call(stack.frames) or _WAITS_IN.search(f"{inner.file} {inner.function}"))


def _waiting(watch: Watch) -> int:
    return sum(each.times for each in watch.stacks if _waits(watch, each))


def _mostly(times: int, watch: Watch) -> bool:
    return 100 * times >= watch.limits.rank_waiting_percent * watch.samples


def _place(frames: Sequence[Frame]) -> str:
    return f"{frames[0].function} ({frames[0].file}:{frames[0].line})"


def _sampled(table: RankTable) -> dict[int, Watch]:
    watches = {} if mixture(table) else table.live.watches
    return {
        number: each
        for number, each in watches.items()
        if each.samples >= each.limits.rank_stack_samples and not each.is_gone
    }


def _saves(watch: Watch) -> list[Sampled]:
    """Return the rank's stacks that are saving a checkpoint, except those inside a collective."""
    return [each for each in watch.stacks if is_saving(each.frames) and not _call(each.frames)]


def _savers(watches: dict[int, Watch]) -> list[int]:
    """Return the ranks that were seen saving, unless another rank holds up the job anyway."""
    saving = {number: sum(stack.times for stack in _saves(each)) for number, each in watches.items()}
    late = _late(watches)
    if late and any(2 * saving[number] < watches[number].samples for number in late):
        return []
    return [number for number, times in saving.items() if 2 * times >= watches[number].samples]


def checkpoint(table: RankTable) -> Finding | None:
    """Recognise a pause for a checkpoint. This runs before the judges that would mistake it for a hang."""
    watches = _sampled(table)
    savers = _savers(watches)
    working = [number for number in savers if watches[number].io_bytes or _is_busy(watches[number])]
    if not savers or working != savers:
        return None
    moved = size(sum(watches[number].io_bytes for number in savers))
    detail = tr("In {seconds:.0f} s, {moved} were read or written.", seconds=watches[savers[0]].seconds, moved=moved)
    title = tr_n(
        "{who} is saving a checkpoint", "{who} are saving a checkpoint", len(savers), who=subject(table, savers)
    )
    evidence = (_saves(watches[number])[0].quote for number in savers)
    return SAVING.finding(component(savers), title, evidence, detail=detail)


def _late(watches: dict[int, Watch]) -> list[int]:
    """Return the ranks that mostly work while every other rank mostly waits."""
    waiting = [number for number, each in watches.items() if _mostly(_waiting(each), each)]
    late = [number for number, each in watches.items() if _mostly(each.samples - _waiting(each), each)]
    return late if waiting and len(waiting) + len(late) == len(watches) else []


def _waited_for(table: RankTable, watches: dict[int, Watch], late: list[int]) -> Finding:
    others = [each for number, each in watches.items() if number not in late]
    own = watches[late[0]]
    stack = next(each for each in own.stacks if not _waits(own, each))
    nothing_moves = all(each.is_still for each in watches.values()) and not any(each.io_bytes for each in others)
    waited, samples = sum(map(_waiting, others)), sum(each.samples for each in others)
    detail = tr(
        "The other ranks were waiting in {waited} of {samples} samples over {seconds:.0f} s, and rank {rank} in "
        "{own_waited} of {own_samples}. ",
        waited=waited,
        samples=samples,
        seconds=own.seconds,
        rank=late[0],
        own_waited=_waiting(own),
        own_samples=own.samples,
    )
    detail += tr("No stack changed. ") * nothing_moves
    detail += tr("It was in state D, so a driver or a file system is blocking it.") * (set(own.states) == {"D"})
    title = tr_n(
        "{who} keeps the other ranks waiting, and is in {place}",
        "{who} keep the other ranks waiting, and the first is in {place}",
        len(late),
        who=subject(table, late),
        place=_place(stack.frames),
    )
    finding = WAITED_FOR.finding(
        component(late),
        title,
        [stack.quote, own.quote, *(watches[each].stacks[0].quote for each in late[1:4]), others[0].stacks[0].quote],
        detail=detail,
        severity="critical" if nothing_moves and not own.io_bytes and not _is_busy(own) else None,
    )
    suspects = finding.suspects if own.on_accelerator else ("storage",)
    # If the job makes no progress, the stack explains why, so the next step is to read it.
    return blaming(structs.replace(finding, suspects=suspects, breaks=("peer",) * nothing_moves), table, late)


def _apart(table: RankTable, watches: dict[int, Watch]) -> Finding | None:
    """Find the ranks that are in a different place, when no rank moves and some are waiting."""
    calls = {number: _call(each.stacks[0].frames) for number, each in watches.items()}
    places = {number: calls[number] or _place(each.stacks[0].frames) for number, each in watches.items()}
    tally = Counter(places.values())
    if len(tally) == 1 or not any(calls.values()):
        return None
    (usual, most), *_ = tally.most_common()
    odd = [number for number, place in places.items() if place != usual]
    evidence = [watches[number].stacks[0].quote for number in (*odd[:4], min(set(watches) - set(odd)))]
    where = tr(
        "{places}, and {ranks} in {usual}",
        places=series(dict.fromkeys(places[number] for number in odd), 3),
        ranks=count(most, "rank"),
        usual=usual,
    )
    # In a subgroup, the odd one out may be the victim of a member that skipped the call.
    in_one_group = all(each.in_default_group for each in watches.values()) and _OF_TWO_RANKS.isdisjoint(tally)
    if in_one_group and 2 * most > len(watches) == table.size:
        title = tr_n(
            "{who} is stuck in {where}", "{who} are stuck in {where}", len(odd), who=subject(table, odd), where=where
        )
        return blaming(APART.finding(component(odd), title, evidence), table, odd)
    detail = tr("The stacks do not tell who waits for whom, so no rank is blamed.")
    return APART.finding(
        "job",
        tr("The job hangs with {ranks} in {where}", ranks=ranks_text(odd), where=where),
        evidence,
        detail=detail,
    )


def judge(table: RankTable) -> Finding | Unreadable | None:
    live, watches = table.live, _sampled(table)
    doubt = None
    if lacking := [number for number, each in live.watches.items() if number not in watches and not each.is_gone]:
        why = live.watches[lacking[0]].no_stack or tr("too few samples were taken before the deadline")
        doubt = Unreadable(tr("the stacks of {ranks} are not known: {why}", ranks=ranks_text(lacking), why=why))
        if 2 * len(lacking) > len(watches):
            return None if mixture(table) else doubt
    if not watches:
        return None
    if (savers := _savers(watches)) and not any(set(watches[number].states) == {"D"} for number in savers):
        return Unreadable(
            tr(
                "the job is saving a checkpoint in {ranks}, but made no progress with it in {seconds:.0f} "
                "s; ask again with a longer --sample",
                ranks=ranks_text(savers),
                seconds=watches[savers[0]].seconds,
            )
        )
    if (late := _late(watches)) and 2 * len(late) <= len(watches):
        return _waited_for(table, watches, late)
    if not all(each.is_still for each in watches.values()):
        return doubt or _partly_still(watches)
    first = next(iter(watches.values()))
    return (
        doubt
        or _apart(table, watches)
        or Unreadable(
            tr(
                "no rank's stack changed in {seconds:.0f} s, and none stands out: the first is in {place}. A "
                "long step looks the same; ask again with a longer --sample",
                seconds=first.seconds,
                place=_place(first.stacks[0].frames),
            )
        )
    )


def _partly_still(watches: dict[int, Watch]) -> Unreadable | None:
    """Report an unknown result if most ranks never leave their collective, since the job may not be advancing."""
    waiting = [number for number, each in watches.items() if each.is_still and _waiting(each) and not each.io_bytes]
    if 2 * len(waiting) <= len(watches):
        return None
    return Unreadable(
        tr(
            "every sample shows {ranks} waiting, but no rank stands out; ask again with a longer --sample",
            ranks=ranks_text(waiting),
        )
    )
