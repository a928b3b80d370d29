"""Tells the operator, before a fix, how earlier fixes for the same fault on the same part ended."""

from contextlib import suppress

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.facts.node import Node
from nodetriage.facts.vendors import accelerator
from nodetriage.fixes.engine.attempts import faults_in
from nodetriage.fixes.engine.journal import Journal
from nodetriage.fixes.engine.ladder import failed_attempts
from nodetriage.fixes.engine.plan import Proposal
from nodetriage.fixes.engine.unfinished import FINISH_CLEANUP


def escalation(proposal: Proposal, node: Node, journal: Journal) -> str | None:
    if proposal.fix.id == FINISH_CLEANUP:
        return None
    return _failed_before(proposal, node) or _fixed_before(proposal, node, journal)


def _failed_before(proposal: Proposal, node: Node) -> str | None:
    failed = [each for finding in proposal.findings for each in failed_attempts(finding, node)]
    last = max((each for each in failed if each.fix == proposal.fix.id), key=lambda each: each.at, default=None)
    return (
        tr("This fix failed at {at}. {reason} {next_step}", at=last.at, reason=last.reason, next_step=last.next_step)
        if last
        else None
    )


def _fixed_before(proposal: Proposal, node: Node, journal: Journal) -> str | None:
    faults, earlier = set(faults_in(proposal.findings, node)), []
    with suppress(OSError):  # only root can read the journal
        earlier = [
            run
            for run in journal.runs()
            if run.ended and run.ended.outcome == "fixed" and not run.undone and faults & set(run.began.faults)
        ]
    if not earlier:
        return None
    again = {fault for run in earlier for fault in run.began.faults}
    devices = {
        device
        for finding in proposal.findings
        for device, fault in zip(finding.devices, faults_in([finding], node), strict=False)
        if fault in again
    }
    physical = any(accelerator(node, device) or device in node.interfaces for device in devices) and any(
        finding.drain or finding.owner != "node-software" for finding in proposal.findings
    )
    advice = (
        tr("Have the part examined: `nodetriage ticket -o ticket.zip` writes the ticket.")
        if physical
        else tr("Find what keeps undoing it.")
    )
    return tr(
        "This fault was fixed {times} before on {devices}, last at {at}. Escalate, as fixing it again is "
        "unlikely to last. {advice}",
        times=count(len(earlier), "time"),
        devices=series(sorted(devices)),
        at=earlier[-1].began.at,
        advice=advice,
    )
