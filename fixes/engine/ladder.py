"""Escalates a finding to a stronger remedy after a failed fix: reset, reboot, power cycle, replacement."""

from contextlib import suppress
from datetime import datetime

from msgspec import structs

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import one_line
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.facts.node import Node
from nodetriage.facts.vendors import accelerator
from nodetriage.fixes.engine.attempts import Attempt, attempts, faults_in

_REMEMBERED_SECONDS = 7 * 86400  # as far back as the ranker looks for a cause
_RESETS = ("gpu-reset", "npu-reset", "fabricmanager-restart")
_NEXT = {
    "reboot": translatable("Reboot the node: `nodetriage fix --only reboot` gives the steps."),
    "power-cycle": translatable("Power-cycle the node: `nodetriage fix --only power-cycle` gives the steps."),
    "reseat": translatable("Have the cable reseated: `nodetriage fix --only reseat` gives the steps."),
    "rma": translatable("Have the part replaced: `nodetriage ticket -o ticket.zip` writes the ticket for its vendor."),
}
_AT_THE_END = translatable("Ask the vendor or your administrator: `nodetriage ticket -o ticket.zip` writes the ticket.")


def _rungs(finding: Finding, node: Node) -> tuple[str, ...]:
    """Return the remedies from mildest to strongest. After a hardware failure, a reboot means a power cycle."""
    first, is_hardware = finding.fix or "", finding.owner == "node-hardware"
    has_part = is_hardware or any(accelerator(node, device) for device in finding.devices)
    if first == "bond-member-up":
        return first, "reseat", "rma"
    if first == "reseat" or (first == "reboot" and is_hardware):
        return first, "rma"
    if first in _RESETS and is_hardware:
        return first, "power-cycle", "rma"
    if first in (*_RESETS, "reboot"):
        return tuple(dict.fromkeys((first, "reboot", *("power-cycle", "rma") * has_part)))
    return (first,)


def _is_recent(attempt: Attempt, node: Node) -> bool:
    with suppress(ValueError):
        return node.now is None or node.now - datetime.fromisoformat(attempt.at).timestamp() <= _REMEMBERED_SECONDS
    return False


def failed_attempts(finding: Finding, node: Node) -> list[Attempt]:
    """Return the attempts that covered this fault on all of its parts, since it was last fixed."""
    faults, found = set(faults_in([finding], node)), list[Attempt]()
    for attempt in attempts(node):
        if faults and faults <= {*attempt.faults, *attempt.uncured} and _is_recent(attempt, node):
            found = [] if attempt.outcome == "fixed" else [*found, attempt]
    return found


def setback(finding: Finding, node: Node) -> Attempt | None:
    """Return the last attempt if it stopped at a step before its remedy was tried."""
    last = next(reversed(failed_attempts(finding, node)), None) if attempts(node) else None
    return last if last and last.this_boot and last.stopped_at and not last.uncured else None


def _moved_on(finding: Finding, node: Node) -> Finding:
    rungs, faults = _rungs(finding, node), set(faults_in([finding], node))
    failed = [each for each in failed_attempts(finding, node) if each.fix in rungs and faults <= set(each.uncured)]
    if not failed or (len(rungs) == 1 and not failed[-1].this_boot):
        return finding
    tried = dict.fromkeys(each.fix for each in failed)
    if "reboot" in rungs and not failed[0].this_boot:
        tried["reboot"] = None
    ordered = tuple(rung for rung in rungs if rung in tried)
    following = next(iter(rungs[rungs.index(ordered[-1]) + 1 :]), None)
    own_advice = failed[-1].next_step if len(rungs) == 1 else ""
    action = tr(_NEXT[following]) if following else own_advice or tr(_AT_THE_END)
    history = tr("These were tried and did not fix it: {ordered}.", ordered=", ".join(ordered))
    return structs.replace(finding, fix=following, tried=ordered, advice=one_line(f"{action} {history}", 2000))


def _with_history(finding: Finding, node: Node) -> Finding:
    if not (finding.fix and finding.is_fault):
        return finding
    moved = _moved_on(finding, node)
    if (stopped := setback(finding, node)) and stopped.fix == moved.fix:
        told = tr(
            'The fix {fix} stopped at the step "{stopped_at}". {next_step}',
            fix=stopped.fix,
            stopped_at=stopped.stopped_at,
            next_step=stopped.next_step,
        )
        return structs.replace(moved, advice=one_line(f"{told} {moved.advice}", 2000))
    return moved


def escalated(report: Report) -> Report:
    return structs.replace(report, findings=[_with_history(finding, report.node) for finding in report.findings])
