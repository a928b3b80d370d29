"""Words the header's next step when a key can start it."""

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.report import Report
from nodetriage.fixes.engine.ladder import setback
from nodetriage.fixes.engine.plan import DRAIN, Proposal

_STRONGER = {
    "reboot": translatable("{tried} did not fix it. Reboot the node: press f for the steps."),
    "power-cycle": translatable("{tried} did not fix it. Power-cycle the node: press f for the steps."),
    "reseat": translatable("{tried} did not fix it. Have the cable reseated: press f for the steps."),
    "rma": translatable("{tried} did not fix it. Have the part replaced: press T for its ticket, or f for the steps."),
}


def next_by_key(report: Report, proposal: Proposal, can_run: bool) -> str | None:
    """Word the next step for the first fault. Return None to show its advice instead."""
    fault, fix, plan = report.faults[0], proposal.fix, proposal.plan
    if fix.id in fault.tried:
        return None
    if fault.tried and fix.id in _STRONGER:
        return tr(_STRONGER[fix.id], tried=fault.tried[-1])
    if (stopped := setback(fault, report.node)) and stopped.fix == fix.id:
        return tr(
            '{fix} stopped at the step "{step}". Press f to see what to do, and to try again.',
            fix=fix.id,
            step=stopped.stopped_at,
        )
    if plan.by_hand:
        return tr("press f for the steps: {title}", title=tr(fix.title))
    if any(each.met is False and each.met_by != DRAIN for each in plan.conditions):
        return None  # the advice says what must come before it
    return (
        tr("press f to fix it: {title}", title=tr(fix.title))
        if can_run
        else tr("press f for the steps: {title}", title=tr(fix.title))
    )
