"""Judges runbooks against a node: which runbook suits it, and whether each step has passed."""

from msgspec import Struct

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.tui.runbooks import RUNBOOKS, Step
from nodetriage.tui.tasks import TASKS
from nodetriage.tui.tasks.desk import Desk
from nodetriage.tui.tasks.sheet import Outcome

_WORDS = {"ok": "ok", "info": translatable("done"), "unknown": "unknown", "warning": "warning", "critical": "critical"}


class Standing(Struct, frozen=True):
    word: str
    tone: str | None
    text: str = ""
    findings: list[Finding] = []


def likeliest(desk: Desk) -> int:
    """Return the index of the runbook that suits this kind of node."""
    node = desk.node
    is_split = any(table.vnpus for table in node.partitions) or node.kubernetes.plugins_here
    name = "vNPU" if is_split else "Cluster config" if node.npus or node.cluster_configs else "GPU node"
    return [each.name for each in RUNBOOKS].index(name)


def standing(desk: Desk, step: Step, done: Outcome | None) -> Standing:
    if step.of_job and not desk.job and all(job.kind == "shell" for job in desk.node.jobs):
        return Standing(tr("to do"), None, tr("Name the job first."))
    if not step.task:
        return _checked(desk.job if step.of_job and desk.job else desk.report, step.probes)
    if test := TASKS[step.task].given.get("test"):
        if any(load.record.test == test for load in desk.node.runs.loads):
            return _tested(desk.report, test)
    elif done:
        return Standing(tr(_WORDS[done.tone]), done.tone, done.text)
    if obstacle := TASKS[step.task].obstacle(desk):
        return Standing("-", "muted", obstacle)
    return Standing(tr("to do"), None)


def _judged(findings: list[Finding], doubts: list[str]) -> Standing | None:
    if fault := next((each for each in findings if each.is_fault), None):
        return Standing(tr(fault.severity), fault.severity, fault.title, findings)
    return Standing(tr("unknown"), "unknown", doubts[0], findings) if doubts else None


def _checked(report: Report, probes: tuple[str, ...]) -> Standing:
    results = [each for each in report.probes if each.id.startswith(probes)]
    findings = [each for each in report.findings if each.probe.startswith(probes)]
    if found := _judged(findings, [each.reason or each.id for each in results if each.outcome == "unknown"]):
        return found
    if any(each.silenced for each in findings):
        return Standing(tr("silenced"), "info", tr("The profile silences a fault here."), findings)
    if all(each.outcome == "skipped" for each in results):
        return Standing("-", "muted", tr("This was not checked: {reason}.", reason=results[0].reason))
    return Standing(tr("ok"), "ok", "", findings)


def _tested(report: Report, test: str) -> Standing:
    """Judge a load test by its findings. A finding that quotes no test's output counts for every test."""

    def is_about_it(finding: Finding) -> bool:
        outputs = [each.source for each in finding.evidence if each.source.startswith("load ")]
        return any(source.startswith(f"load {test}:") for source in outputs) or (
            not outputs and finding.probe == "run.load"
        )

    findings = list(filter(is_about_it, report.findings))
    doubts = [each.reason or each.id for each in report.with_outcome("unknown") if each.id.startswith("run.")]
    return _judged(findings, doubts) or Standing(tr("ok"), "ok", tr("The Load view has the results."), findings)
