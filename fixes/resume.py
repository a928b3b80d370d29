"""resume: lifts a drain of our own, after a check that passes."""

from collections.abc import Iterator, Sequence

from nodetriage.base.language import FULL_STOPS, tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.report import Report
from nodetriage.fixes import drain_mark, scheduling
from nodetriage.fixes.engine.plan import DRAIN, RESUME, SCHEDULER_SOURCES, Condition, Fix, Plan, Target
from nodetriage.fixes.scheduling import Scheduler

_WHY = translatable("This returns the node to service.")


def _is_ours(scheduler: Scheduler) -> Condition:
    text = tr("The drain in {scheduler} was set by nodetriage", scheduler=scheduler.name)
    if scheduler.held:
        return Condition(
            text, False, tr("The node is {held}. Only its administrator should change that state.", held=scheduler.held)
        )
    if drain_mark.probes_owed(scheduler.reason) is not None:
        return Condition(text, True)
    if scheduler.reason:
        return Condition(
            text, False, tr('Someone else set it, with the reason "{reason}". Ask them.', reason=scheduler.reason)
        )
    return Condition(text, False, tr("It does not carry nodetriage's mark. Ask whoever set it."))


def _passes(report: Report, owed: Sequence[str]) -> Iterator[Condition]:
    """Require a passing check. A warning may remain if it asks for no drain and the node was not drained for it."""
    text = tr("The node passes its check")
    faults = [each for each in report.faults if each.drain or each.severity == "critical" or each.probe in owed]
    unread = [each.reason for each in report.with_outcome("unknown", "fail") if each.reason]
    if faults:
        yield Condition(
            text,
            False,
            tr("This fault is still there: {title}. Fix it, or silence it in a profile.", title=faults[0].title),
        )
    elif unread or report.verdict == "unknown" or report.may_need_a_drain:
        yield Condition(
            text,
            None,
            tr("The check cannot tell: {unread}.", unread=next(iter(unread), report.headline).rstrip(FULL_STOPS)),
        )
    else:
        left = series((fault.code for fault in report.faults), 3)
        yield Condition(
            text, True, tr("These warnings remain, and ask for no drain: {left}.", left=left) if left else ""
        )
    # A node whose GPUs have all vanished has no fault either, but its probes are skipped.
    judged = {each.id for each in report.with_outcome("pass", "fail", "unknown")}
    if skipped := [probe for probe in owed if probe not in judged]:
        remedy = tr("These did not run, so their devices may have vanished: {skipped}.", skipped=series(skipped))
        yield Condition(tr("The probes that found the fault have run again"), False, remedy)


def plan(report: Report) -> Plan:
    known, obstacles = scheduling.schedulers(report.node)
    closed = [each for each in known if each.closed]
    if not (closed or obstacles):
        return Plan(why=tr(_WHY), achieves=tr("The node is not drained."))
    owed = [probe for each in closed for probe in drain_mark.probes_owed(each.reason) or ()]
    ownership = [_is_ours(each) for each in closed]
    return Plan(
        why=tr(_WHY),
        steps=tuple(each.step(None) for each, own in zip(closed, ownership, strict=True) if own.met),
        waits=(scheduling.shown(closed=False),),
        conditions=(*obstacles, *ownership, *_passes(report, list(dict.fromkeys(owed)))),
        interrupts=tr("Nothing. Jobs can start here at once."),
        undone_by=(DRAIN, Target()),
        undo_note=tr("`nodetriage fix --only drain` drains it again."),
        after_reboot=tr("The drain stays, because the scheduler stores it."),
        achieves=tr("The node is back in service."),
    )


FIX = Fix.on_request(RESUME, translatable("Return the node to service"), plan, SCHEDULER_SOURCES)
