"""Puts the results of several nodes into one report."""

from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from nodetriage.base.text import one_line
from nodetriage.diagnose.finding import SEVERITIES, Finding
from nodetriage.diagnose.probe import Probe, ProbeResult, run_probe
from nodetriage.facts.node import Node

_WORST_FIRST = ("fail", "unknown", "pass", "skipped")


def run_on_each(probe: Probe, nodes: Sequence[Node], earlier: Sequence[Finding]) -> tuple[ProbeResult, list[Finding]]:
    if len(nodes) == 1 or probe.compares_nodes:
        return run_probe(probe, nodes[0], earlier)
    runs = {
        node.name: run_probe(probe, node, [each for each in earlier if each.node in (None, node.name)])
        for node in nodes
    }
    worst = min((result.outcome for result, _ in runs.values()), key=_WORST_FIRST.index)
    # If the probe failed on one node, still report what it could not read on another.
    reasons = {name: result.reason for name, (result, _) in runs.items() if result.outcome in (worst, "unknown")}
    if len(set(reasons.values())) > 1 or len(reasons) < len(runs):
        reasons = {name: reason and ": ".join(filter(None, (name, reason))) for name, reason in reasons.items()}
    reason = one_line("; ".join(dict.fromkeys(filter(None, reasons.values()))), 600)
    missed = next((result.missed for result, _ in runs.values() if result.missed), None)
    findings = _labelled({name: found for name, (_, found) in runs.items()})
    return ProbeResult(probe.id, worst, reason or None, missed), findings


def _labelled(by_node: dict[str | None, list[Finding]]) -> list[Finding]:
    """Label findings with their node. One that comes from the job's own files is the same on all, so report it once."""

    def sameness(finding: Finding) -> object:
        return finding.key, finding.title, *finding.evidence

    times = Counter(same for found in by_node.values() for same in set(map(sameness, found)))
    merged: dict[object, Finding] = {}
    for name, found in by_node.items():
        owners = {each.key: None if times[sameness(each)] == len(by_node) else name for each in found}
        keys = {key: f"{owner}:{key}" if owner else key for key, owner in owners.items()}
        for finding in found:
            owner = owners[finding.key]
            own = structs.replace(
                finding,
                key=keys[finding.key],
                caused_by=keys.get(finding.caused_by or "", finding.caused_by),
                title=f"{owner}: {finding.title}" if owner else finding.title,
                node=owner,
            )
            known = merged.get(place := (owner, sameness(finding)), own)
            merged[place] = min(known, own, key=lambda each: SEVERITIES.index(each.severity))
    return list(merged.values())
