"""Finds the cleanup that a killed or timed-out fix left undone, reports it, and offers a fix that finishes it."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from nodetriage.base import state
from nodetriage.base.errors import UnsafeStateError
from nodetriage.base.language import current, tr, translatable
from nodetriage.base.process import boot_id
from nodetriage.base.text import series
from nodetriage.capture.model import Status
from nodetriage.collect.reader import Reader, Source, SourceError
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.host import FABRIC_MANAGER_UNIT
from nodetriage.facts.node import Node
from nodetriage.fixes.engine import attempts
from nodetriage.fixes.engine.journal import Journal, Run
from nodetriage.fixes.engine.plan import Condition, Fix, Plan, Step
from nodetriage.fixes.engine.restored import is_restored
from nodetriage.fixes.engine.wording import as_told
from nodetriage.parse.parser import Parser

FINISH_CLEANUP = "finish-cleanup"
_KEY = "unfinished fixes"

UNFINISHED = Code(
    name="fix-unfinished",
    summary="An earlier fix was left half done",
    explanation="It was killed, lost power, or could not restore what it had stopped.",
    advice="Finish its cleanup with `sudo nodetriage fix`. `sudo nodetriage fix --history` shows each step.",
    source="nodetriage's journal",
    severity="warning",
    owner="node-software",
    fix=FINISH_CLEANUP,
)


BARE_RESTART = Code(
    name="fabricmanager-restarted-bare",
    summary="A fix stopped fabric manager, and no reset followed",
    explanation="From Hopper on, starting fabric manager again without a reset of all GPUs can leave NVLink "
    "multicast broken, so NCCL fails while every check looks healthy.",
    advice="Keep the node drained. Reset the board with the guided fix, or reboot: either clears this finding.",
    source="Fabric Manager user guide; NVIDIA/nccl issue 1488",
    severity="warning",
    owner="node-software",
    drain=True,
    fix="fabricmanager-restart",
)


class Leftover(Struct, omit_defaults=True):
    fix: str
    began: str
    cut_short: bool = False
    last_step: str | None = None
    still_running: str | None = None
    reset_missed: bool = False
    owed: list[Step] = []
    failed_again: list[Step] = []  # cleanup steps that failed on their retry too

    @property
    def holds_up_fixes(self) -> bool:
        return bool(self.owed or self.still_running)


def _reset_missed(runs: list[Run]) -> bool:
    """Whether the first of `runs` took a step that requires a reset, and no reset has succeeded since."""
    records = [record for run in runs for record in run.steps]
    steps = [record.started.step for record in runs[0].steps]
    committed = [at for at, step in enumerate(steps) if step.commits and FABRIC_MANAGER_UNIT in step.argv]
    whole_board = ("nvidia-smi", "-r")
    return bool(committed) and not any(
        r.succeeded and r.started.step.argv == whole_board for r in records[committed[-1] :]
    )


def leftovers(journal: Journal) -> list[Leftover]:
    runs, found = journal.runs(), []
    for position, run in enumerate(runs):
        if run.in_progress:
            continue
        alive = journal.still_running(run)
        pid = f" (pid {alive.process.pid})" if alive and alive.process else ""
        this_boot = run.began.executor is not None and run.began.executor.boot == boot_id()
        leftover = Leftover(
            run.began.fix,
            run.began.at,
            cut_short=run is runs[-1] and run.ended is None,
            last_step=run.steps[-1].started.step.title if run.steps else None,
            still_running=f"`{alive.started.step.command}`{pid}" if alive else None,
            reset_missed=this_boot and _reset_missed(runs[position:]),
            owed=[] if run.retried else run.owed,
            failed_again=run.owed if run.retried and this_boot else [],
        )
        if leftover.cut_short or leftover.holds_up_fixes or leftover.reset_missed or leftover.failed_again:
            found.append(leftover)
    return found


def _read(reader: Reader) -> None:
    folder = state.node_state_dir()
    if not Journal(folder).may_exist:
        return
    try:
        state.check_protected(folder)
    except UnsafeStateError as error:
        raise SourceError(f"the journal cannot be trusted: {error}", Status.UNSUPPORTED) from error
    reader.append(_KEY, (msgspec.json.encode(leftover).decode() for leftover in leftovers(Journal(folder))))
    for observation in attempts.observed(Journal(folder).runs()):
        reader.record(observation)


def _parse(document: Document, node: Node) -> bool:
    lines = [(line, document.quote(index)) for index, line in enumerate(document.lines) if line]
    node.extra[_KEY] = [(msgspec.json.decode(line, type=Leftover), quote) for line, quote in lines]
    return True


def _found(node: Node) -> list[tuple[Leftover, Quote]]:
    return list(node.extra.get(_KEY, []))


def _as_told(text: str, node: Node) -> str:
    """Translate a leftover's text. Programs read it as evidence, so its translations are stored with the attempts."""
    translations = (
        each.translations for each in attempts.attempts(node) if text in each.translations.get(current(), ())
    )
    return as_told(text, next(translations, {}))


def _check(node: Node) -> Iterator[Result]:
    summary = node.source(SOURCE.name)
    if summary and summary.status is Status.DENIED:
        yield Skipped(tr("reading the journal of fixes needs root"))
    elif _KEY not in node.extra:
        yield from map(Unreadable, node.gaps(SOURCE.name))
        yield Skipped(
            (summary and summary.reason)
            or (tr("no fix has run here") if node.whole else tr("needs a live node or a recording"))
        )
    for leftover, quote in _found(node):
        yield from _half_done(leftover, quote, node)
    if missed := [quote for leftover, quote in _found(node) if leftover.reset_missed]:
        title = tr("Fabric manager was stopped, and no reset of the GPUs followed")
        yield BARE_RESTART.finding("fabric manager", title, missed)


def _half_done(leftover: Leftover, quote: Quote, node: Node) -> Iterator[Finding]:
    failed = [step for step in leftover.failed_again if is_restored(step, node) is False]
    if not (leftover.holds_up_fixes or failed or leftover.cut_short):
        return
    last_step, owed = _as_told(leftover.last_step or "", node), [_as_told(step.title, node) for step in leftover.owed]
    details = [tr("Its last step was: {last_step}.", last_step=last_step)] * bool(last_step)
    details += [tr("{still_running} is still running.", still_running=leftover.still_running)] * bool(
        leftover.still_running
    )
    details += [tr("Still to do: {owed}.", owed=series(owed))] * bool(owed)
    advice = tr("It had stopped nothing. Run the fix again if its fault is still there.")
    if failed:
        commands = series(f"`{step.command}`" for step in failed)
        advice = tr("Restoring failed twice. Run {commands} and read the error.", commands=commands)
    yield UNFINISHED.finding(
        leftover.fix,
        tr("The fix {fix} of {began} was left half done", fix=leftover.fix, began=leftover.began),
        [quote],
        detail=" ".join(details),
        advice=None if leftover.holds_up_fixes else advice,
        devices=["fabric manager"] * any(FABRIC_MANAGER_UNIT in step.argv for step in leftover.owed),
        severity=None if leftover.holds_up_fixes or failed else "info",
        drain=bool(leftover.still_running),
        fix=None if leftover.holds_up_fixes else False,
    )


def _plan(node: Node, findings: Sequence[Finding]) -> Plan:
    found = [leftover for leftover, _ in reversed(_found(node))]
    running = [leftover.still_running for leftover in found if leftover.still_running]
    remedy = tr("{running} is still running. Wait for it; if it never ends, reboot the node.", running=series(running))
    owed = {step.argv: step for leftover in found for step in leftover.owed}
    return Plan(
        why=tr("This restores what the earlier fix had stopped."),
        steps=tuple(step.reworded(lambda text: _as_told(text, node)) for step in owed.values()),
        conditions=(Condition(tr("No step of the earlier fix still runs"), not running, remedy if running else ""),),
        undo_note=tr("There is nothing to undo."),
        verify=(PROBE.id,),
        cures_symptoms=False,
        if_still_broken=tr("Run the commands that failed by hand, and read their errors."),
    )


SOURCE = Source("fix-journal", _read)
PARSER = Parser("unfinished-fixes", _parse, (_KEY,))
PROBE = Probe("host.fixes", "Earlier fixes", _check, (UNFINISHED, BARE_RESTART))
FIX = Fix(FINISH_CLEANUP, translatable("Finish the cleanup of an earlier fix"), _plan)
