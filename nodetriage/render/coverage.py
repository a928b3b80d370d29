"""One line on what a verdict is based on, and on what was not checked."""

from collections import Counter

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import joined_sentences, one_line, series
from nodetriage.diagnose.probe import Outcome
from nodetriage.diagnose.report import Report
from nodetriage.facts.node import Node
from nodetriage.facts.vendors import accelerators

_MAX_NAMED = 5
_HEALTH: dict[str, str] = {"GPU": translatable("the GPUs' health"), "NPU": translatable("the NPUs' health")}
_COUNTS = {
    "pass": translatable("{number} passed"),
    "fail": translatable("{number} failed"),
    "silenced": translatable("{number} silenced"),
    "unknown": translatable("{number} could not be read"),
    "skipped": translatable("{number} skipped"),
}


def counts(report: Report, with_skipped: bool = True) -> str:
    """Count the probes by outcome. One whose only faults are silenced has passed, but is counted as silenced."""
    hushed = {finding.probe for finding in report.silenced}
    found = Counter(
        "silenced" if each.outcome == "pass" and each.id in hushed else each.outcome for each in report.probes
    )
    shown = [outcome for outcome in _COUNTS if found[outcome] and (with_skipped or outcome != "skipped")]
    return tr(", ").join(tr(_COUNTS[outcome], number=found[outcome]) for outcome in shown)


def summary(report: Report) -> str:
    """Summarise the coverage, without probes for hardware that the node lacks or for a job that was not named."""
    judged, parts = counts(report, with_skipped=False), one_line(series(missed(report), _MAX_NAMED))
    sentences = [tr("{sentence}.", sentence=judged) if judged else tr("No check applied.")]
    if parts:
        sentences.append(tr("Not checked: {parts}.", parts=parts))
    if parts and report.node.capture.origin.label == "live" and not report.node.capture.origin.privileged:
        sentences.append(tr("Root would see more."))
    return joined_sentences([*sentences, tr("--verbose shows more.")])


def missed(report: Report) -> list[str]:
    """Return the unchecked parts of the node, in which a fault could hide."""
    if not report.understood:
        return []
    outcomes = {result.id: result.outcome for result in report.probes}
    named = [result.missed for result in report.probes if result.missed]
    # With --only or --skip, these probes may not have run. The user then knows what is left out.
    has_log = all(node.has_kind("kernel-log") for node in report.nodes)
    parts = [tr("the kernel log")] * (outcomes.get("host.log") == "skipped" and not has_log)
    if not report.node.whole:
        parts += _not_given(report.node, outcomes)
    return list(dict.fromkeys([*parts, *named]))


def _not_given(node: Node, outcomes: dict[str, Outcome]) -> list[str]:
    def is_skipped(*probes: str) -> bool:
        return all(outcomes.get(probe) == "skipped" for probe in probes)

    kinds = {each.kind for each in accelerators(node)}
    parts = []
    if not any(each.readings.values for each in accelerators(node)) and is_skipped("gpu.memory", "ascend.chips"):
        parts.append(
            tr(_HEALTH[kinds.pop()]) if len(kinds) == 1 and kinds <= _HEALTH.keys() else tr("the accelerators' health")
        )
    if is_skipped("rdma.ports", "rdma.bonds", "rdma.efa", "ascend.ports"):
        parts.append(tr("the network ports"))
    return parts
