"""Undoes a fix recorded in the journal. The undo is itself a fix, with preconditions and a check afterwards."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.base.process import boot_id
from nodetriage.base.text import series
from nodetriage.diagnose.report import Report
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.conditions import drained, on_the_host
from nodetriage.fixes.engine.journal import Journal, Run
from nodetriage.fixes.engine.machine import RefusedError
from nodetriage.fixes.engine.plan import Earlier, Fix, Plan, Reversal, Step, Wait
from nodetriage.fixes.engine.restored import is_restored
from nodetriage.fixes.engine.wording import Translations, as_told

UNDO = "undo"
_SHOWN_WITHIN_SECONDS = 10


def _why_not(run: Run) -> str | None:
    name, at, reversal = run.began.fix, run.began.at, run.began.reversal
    if run.undone:
        return tr("The fix {name} of {at} has been undone already.", name=name, at=at)
    if reversal is None:
        return tr("The fix {name} of {at} has no undo in the journal.", name=name, at=at)
    if not any(record.succeeded for record in run.steps):
        return tr("No step of the fix {name} of {at} succeeded, so there is nothing to undo.", name=name, at=at)
    if not reversal.lasts and (run.began.executor is None or run.began.executor.boot != boot_id()):
        return tr("The node has rebooted since the fix {name} of {at}, which has undone it.", name=name, at=at)
    return None


def _chosen(journal: Journal, name: str | None) -> Run:
    """Choose the run to undo. Without a name it is the last fix only, so repeating the command undoes nothing more."""
    runs = [run for run in journal.runs() if not run.began.undoes]
    wanted = [run for run in runs if name in (None, run.began.fix)]
    if not wanted:
        raise RefusedError(
            tr("The fix {name} has not run on this node.", name=name) if name else tr("No fix has run on this node.")
        )
    candidates = [run for run in wanted if not run.undone] if name else wanted
    last = (candidates or wanted)[-1]
    if (reason := _why_not(last)) is None:
        return last
    latest = {run.began.fix: run for run in runs if not run.undone}
    if others := [fix for fix, run in latest.items() if _why_not(run) is None]:
        reason += " " + tr(
            "These earlier fixes can be undone with `nodetriage fix --undo --only FIX`: {others}.",
            others=series(others),
        )
    raise RefusedError(reason)


def undo_of(journal: Journal, name: str | None, fix_called: Callable[[str], Fix | None]) -> Fix:
    """Return the fix that undoes a run. Raises RefusedError with the reason if there is nothing to undo."""
    try:
        run = _chosen(journal, name)
    except OSError as error:
        raise RefusedError(
            tr("The journal cannot be read: {strerror}. An undo needs root.", strerror=error.strerror)
        ) from error
    began, reversal = run.began, run.began.reversal
    assert reversal is not None
    title, earlier = tr("Undo the fix {fix} of {at}", fix=began.fix, at=began.at), Earlier(began.run, began.fix)
    if opposite := fix_called(reversal.fix):
        return structs.replace(opposite.aimed_at(reversal.target), title=title, undoes=earlier)
    original = fix_called(began.fix)
    plan = partial(_plan, reversal, run.translations, original.guard_undo if original else None)
    undo = Fix.on_request(UNDO, title, plan, (*(original.needs if original else ()), "schedulers"))
    return structs.replace(undo, undoes=earlier)


def _plan(
    reversal: Reversal, translations: Translations, guard: Callable[[Node, Sequence[Step]], Plan] | None, report: Report
) -> Plan:
    node, steps = report.node, tuple(step.reworded(lambda text: as_told(text, translations)) for step in reversal.steps)
    if guard:
        base = guard(node, steps)
    elif reversal.disruptive:
        base = Plan(
            why="", disruptive=True, interrupts=tr("The same as the original fix."), conditions=tuple(drained(node))
        )
    else:
        base = Plan(why="")
    return structs.replace(
        base,
        why=tr("This reverses what the fix changed. The original fault may return."),
        steps=steps,
        conditions=(*on_the_host(node), *base.conditions),
        waits=(Wait(tr("the node shows the change"), partial(_not_shown, steps), _SHOWN_WITHIN_SECONDS),),
        undo_note=tr("To reverse this undo, run the fix again."),
        if_still_broken=tr("Run `nodetriage check` to see the node's state now."),
        achieves=tr("The fix is undone."),
    )


def _not_shown(steps: Sequence[Step], node: Node) -> str | None:
    missing = [step.title for step in steps if is_restored(step, node) is False]
    return tr("these steps had no effect: {missing}", missing=series(missing)) if missing else None
