"""drain: stops Slurm and Kubernetes from sending new work here. It ends no job and keeps any existing reason."""

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.report import Report
from nodetriage.fixes import drain_mark, scheduling
from nodetriage.fixes.engine.plan import DRAIN, RESUME, SCHEDULER_SOURCES, Fix, Plan, Target

_WHY = translatable("A drained node gets no new work, so that it can be repaired without harming a job.")


def plan(report: Report) -> Plan:
    known, obstacles = scheduling.schedulers(report.node)
    causes = [fault for fault in report.faults if fault.drain] or report.faults[:1]
    steps = tuple(each.step(drain_mark.reason_for(causes)) for each in known if not each.closed)
    if not (steps or obstacles):
        return Plan(why=tr(_WHY), achieves=tr("The node is drained already, and its reason was left as it is."))
    return Plan(
        why=tr(_WHY),
        steps=steps,
        waits=(scheduling.shown(closed=True),),
        conditions=tuple(obstacles),
        interrupts=tr("No new job or pod starts here. Running ones are not ended or evicted."),
        undone_by=(RESUME, Target()),
        undo_note=tr("`nodetriage fix --only resume` lifts the drain once the node passes its check."),
        after_reboot=tr("The drain stays, because the scheduler stores it."),
        achieves=tr("The node is drained. Jobs that were running go on until they end."),
    )


FIX = Fix.on_request(DRAIN, translatable("Drain the node in Slurm or Kubernetes"), plan, SCHEDULER_SOURCES)
