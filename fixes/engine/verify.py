"""Judges a fix by a fresh report, never by its exit codes."""

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.fixes.engine.plan import Proposal


def _same_fault(first: Finding, second: Finding) -> bool:
    return first.code == second.code and not set(first.devices).isdisjoint(second.devices)


def remaining(proposal: Proposal, before: Report, after: Report) -> list[Finding]:
    """Return the fix's findings and symptoms that remain, and any new ones on its devices or from its probes."""
    keys = {finding.key for finding in proposal.findings}
    targeted = list(proposal.findings)
    for finding in before.findings:  # a cause comes before its symptoms
        if finding.caused_by in keys and proposal.plan.cures_symptoms:
            keys.add(finding.key)
            targeted += [finding] * finding.is_fault  # a notice on another GPU stays in the log
    return [
        finding
        for finding in after.findings
        if any(_same_fault(finding, old) and (finding.is_fault or not old.is_fault) for old in targeted)
        or (
            finding.is_fault
            and not any(_same_fault(finding, old) for old in before.faults)
            and finding.probe in proposal.plan.verify
        )
    ]


def unconfirmed(proposal: Proposal, before: Report, after: Report) -> str | None:
    """Return why the probes cannot confirm the result: a probe could not read, or no longer finds its hardware."""
    earlier = {result.id: result.outcome for result in before.probes}
    wanted = {*proposal.plan.verify, *(finding.probe for finding in proposal.findings)}
    for result in after.probes:
        vanished = result.outcome == "skipped" and earlier.get(result.id) == "fail"
        if result.id in wanted and (result.outcome == "unknown" or vanished):
            return tr("{result} cannot confirm it: {reason}", result=result.id, reason=result.reason)
    return None
