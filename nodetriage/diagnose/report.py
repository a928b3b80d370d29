"""The result of a check, and its verdict."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Literal

from msgspec import Struct, structs

from nodetriage.base.language import tr, tr_n
from nodetriage.base.retold import retold
from nodetriage.base.text import count, one_line
from nodetriage.capture.model import INPUT_PREFIX, Capture, Status
from nodetriage.diagnose.across_nodes import run_on_each
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.probe import Probe, ProbeResult
from nodetriage.diagnose.rank import rank
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.facts.vendors import NONE_FOUND, accelerators, on_the_bus

if TYPE_CHECKING:
    from nodetriage.diagnose.timeline import Moment

Verdict = Literal["ok", "warning", "critical", "unknown"]
EXIT_CODES: dict[Verdict, int] = {"ok": 0, "warning": 1, "critical": 2, "unknown": 3}


class Input(Struct, frozen=True):
    path: str
    kinds: list[str]
    problem: str | None = None


class Report(Struct, frozen=True):
    node: Node  # with several nodes, the one that has the most important finding
    inputs: list[Input]
    probes: list[ProbeResult]
    findings: list[Finding]
    nodes: list[Node]

    @property
    def timeline(self) -> list[Moment]:
        from nodetriage.diagnose.timeline import timeline

        return timeline(self.nodes, self.findings)

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_fault]

    @property
    def silenced(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.silenced]

    @property
    def unused_silences(self) -> list[str]:
        """A sentence for each silence that is meant for these nodes and matches no finding."""
        if self.node.capture.pending or not self.node.profile.silences:
            return []
        from nodetriage.diagnose.silence import unused

        return unused(self.findings, self.nodes, date.today())

    @property
    def understood(self) -> bool:
        return any(node.whole or node.kinds for node in self.nodes)

    @property
    def verdict(self) -> Verdict:
        if self.faults:
            return "critical" if any(fault.severity == "critical" for fault in self.faults) else "warning"
        return "unknown" if self.with_outcome("unknown") or not self.understood else "ok"

    @property
    def drain(self) -> bool:
        return any(finding.drain for finding in self.findings)

    @property
    def may_need_a_drain(self) -> bool:
        return any(each.may_need_a_drain for each in self.findings)

    @property
    def next_step(self) -> str | None:
        """The one thing to run or do now."""
        first = next(iter(self.faults or [each for each in self.findings if each.code.endswith("-unexplained")]), None)
        if first is None or self.verdict == "ok":
            return None
        if first.fix:
            return f"nodetriage fix --only {first.fix}"
        likeliest = next(iter(first.candidates), None)
        return likeliest.check if likeliest and likeliest.standing == "unchecked" else first.advice

    @property
    def has_accelerator(self) -> bool:
        return bool(accelerators(self.node) or on_the_bus(self.node))

    def with_outcome(self, *outcomes: str) -> list[ProbeResult]:
        return [result for result in self.probes if result.outcome in outcomes]

    def depth(self, finding: Finding) -> int:
        """Count the causes above this finding."""
        cause = next((other for other in self.findings if other.key == finding.caused_by), None)
        return 1 + self.depth(cause) if cause else 0

    @property
    def headline(self) -> str:
        if self.faults:
            title, others = self.faults[0].title, sum(fault.caused_by is None for fault in self.faults) - 1
            return (
                title
                if not others
                else tr_n(
                    "{title} (and {number} other fault)", "{title} (and {number} other faults)", others, title=title
                )
            )
        if not (self.understood or self.with_outcome("unknown")):
            return (
                tr("Cannot tell: nothing given shows a node or a job")
                if self.findings
                else tr("No input was understood")
            )
        if unknown := self.with_outcome("unknown"):
            return tr("Cannot tell: {reason}", reason=unknown[0].reason)
        if silenced := self.silenced:
            title, others = silenced[0].title, len(silenced) - 1
            if not others:
                return title
            return tr_n(
                "{title} (and {number} other silenced fault)",
                "{title} (and {number} other silenced faults)",
                others,
                title=title,
            )
        if not self.node.whole:
            ignored = sum(not given.kinds for given in self.inputs)
            if ignored:
                return tr("No fault in what was understood; {inputs} not understood", inputs=count(ignored, "input"))
            return (
                tr("No fault in what was given")
                if self.with_outcome("pass")
                else tr("No check applies to what was given")
            )
        if self.has_accelerator and not self.with_outcome("pass", "fail"):
            return tr("None of the chosen checks applies to this node")
        return tr("No fault found") if self.has_accelerator else tr(NONE_FOUND)


def diagnose(capture: Capture, nodes: list[Node], probes: Sequence[Probe], problems: Sequence[str] = ()) -> Report:
    """Run the probes and rank their findings. `problems` are our own failures, such as a plug-in that did not load."""
    first_runs = {probe.id: run_on_each(probe, nodes, ()) for probe in probes if not probe.afterwards}
    earlier = [finding for _, found in first_runs.values() for finding in found]
    runs = [first_runs.get(probe.id) or run_on_each(probe, nodes, earlier) for probe in probes]
    results = [result for result, _ in runs]
    unopened = [
        one_line(f"{seen.key.removeprefix(INPUT_PREFIX)} {retold(seen.reason or '')}")
        for seen in capture
        if seen.key.startswith(INPUT_PREFIX) and seen.status in (Status.DENIED, Status.FAILED)
    ]
    unreadable = [reason for node in nodes for reason in node.unreadable]
    for name, reasons in (("inputs", [*unopened, *unreadable]), ("plugins", problems)):
        if reasons:
            results.append(ProbeResult(name, "unknown", one_line("; ".join(dict.fromkeys(reasons)), 4000)))
    doubts = {quote: why for node in nodes for quote, why in node.doubts.items()}
    findings = rank([_with_doubt(finding, doubts) for _, found in runs for finding in found], results, nodes)
    first = next((finding.node for finding in findings if finding.node), None)
    node = next((node for node in nodes if first and node.name == first), nodes[0])
    # A fix is planned for one node.
    findings = [each if each.node in (None, node.name) else structs.replace(each, fix=None) for each in findings]
    return Report(node, _inputs(capture, nodes), results, findings, nodes)


def _with_doubt(finding: Finding, doubts: dict[Quote, str]) -> Finding:
    why = next(filter(None, map(doubts.get, finding.evidence)), None) if doubts and finding.is_fault else None
    return structs.replace(finding, explanation=f"{finding.explanation} {why}") if why else finding


def _inputs(capture: Capture, nodes: list[Node]) -> list[Input]:
    recordings = (capture, *capture.others)
    inputs = [Input(one_line(name, 4096), ["recording"]) for each in recordings for name in each.containers]
    for seen in (seen for each in recordings for seen in each if seen.key.startswith(INPUT_PREFIX)):
        kinds = list(dict.fromkeys(kind for node in nodes for kind in node.kinds.get(seen.key, [])))
        problem = retold(seen.reason or "") or (None if kinds else tr("holds no output that nodetriage knows"))
        inputs.append(Input(seen.key.removeprefix(INPUT_PREFIX), kinds, problem and one_line(problem)))
    return inputs
