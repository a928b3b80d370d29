"""The ranker: weighs each finding's possible causes against the other findings, and groups symptoms under causes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, get_args

from msgspec import Struct, structs

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import SEVERITIES, Candidate, Finding, Standing
from nodetriage.diagnose.probe import ProbeResult
from nodetriage.diagnose.support import Clock, on_one_device, shows_the_whole_job
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.knowledge import resources
from nodetriage.knowledge.dangers import with_dangers
from nodetriage.knowledge.reports import SHOWN, reports_of
from nodetriage.knowledge.signature import Cause

if TYPE_CHECKING:
    from nodetriage.diagnose.culprit import Culprit

_CANDIDATES = 3
_STANDINGS = get_args(Standing)
_CURES = ("gpu-reset", "reboot", "rma")  # from mildest to strongest


class _Weighed(Struct, frozen=True):
    cause: Cause
    standing: Standing
    because: str
    finding: Finding | None = None
    quotes: tuple[Quote, ...] = ()


class _Ranker:
    def __init__(
        self, findings: list[Finding], probes: Sequence[ProbeResult], nodes: Sequence[Node], culprit: Culprit | None
    ) -> None:
        self._nodes, self._clock, self._culprit = nodes, Clock(nodes), culprit
        self._outcomes = {result.id: result.outcome for result in probes} if shows_the_whole_job(nodes) else {}
        # A probe whose fault is silenced has passed, but must not rule out any cause.
        self._outcomes |= {each.probe: "fail" for each in findings if each.silenced and each.probe in self._outcomes}
        # A probe may group its own findings, and the head of a group may have been silenced since.
        heads = {finding.key for finding in findings if finding.is_fault}
        self.above = {each.key: each.caused_by if each.caused_by in heads else None for each in findings}
        self._by_name: dict[str, list[Finding]] = {}
        for finding in (each for each in findings if not each.silenced):
            for name in {finding.code, *finding.breaks, *map(resources.whole_of, finding.breaks)}:
                self._by_name.setdefault(name, []).append(finding)

    def _is_below(self, key: str | None, head: str) -> bool:
        return key is not None and (key == head or self._is_below(self.above[key], head))

    def _witnesses(self, names: Sequence[str], symptom: Finding) -> Iterator[Finding]:
        """Yield findings that could cause the symptom, faults first.

        A notice counts only if it explains a job's failure.
        """
        culprit = self._culprit if self._culprit and self._is_below(symptom.key, self._culprit.key) else None
        is_a_failure = symptom.probe == "run.errors" or bool(culprit and symptom.causes)
        for faults in (True, False) if symptom.is_fault and is_a_failure else (True,):
            for name in names:
                scope = resources.table().resource.get(name, resources.Resource()).scope
                for other in self._by_name.get(name, ()):
                    if other is symptom and name in symptom.breaks:
                        break  # among findings of one kind only an earlier one counts, and probes list them by time
                    is_open = other.is_fault == faults and not self._is_below(other.key, symptom.key)
                    is_open = is_open and not (culprit and culprit.is_elsewhere(other))
                    if is_open and on_one_device(other, symptom, scope):
                        yield other

    def weigh(self, cause: Cause, symptom: Finding) -> _Weighed:
        out_of_time = None
        for other in self._witnesses(cause.confirmed_by, symptom):
            if self._clock.fits(other, symptom):
                return _Weighed(cause, "supported", other.title, other)
            out_of_time = out_of_time or tr("This was logged later, or long before: {title}", title=other.title)
        own = [node for node in self._nodes if symptom.node in (None, node.name)]
        # One healthy node among several says nothing about the node on which the job failed.
        clues: tuple[tuple[Standing, tuple[str, ...], list[Node]], ...] = (
            ("supported", cause.confirmed_by, own),
            ("unlikely", cause.ruled_out_by, own if len(own) == 1 else []),
        )
        for standing, names, nodes in clues:
            for clue in (clue for name in names for node in nodes for clue in self._clock.clues(name, node, symptom)):
                return _Weighed(cause, standing, tr(clue.says), quotes=(clue.quote,))
        if objection := next((each for each in self._witnesses(cause.ruled_out_by, symptom) if each.is_fault), None):
            return _Weighed(cause, "unlikely", objection.title)
        if passed := self._passed(cause.confirmed_by):
            return _Weighed(cause, "unlikely", tr("These checks passed: {checks}", checks=", ".join(passed)))
        return _Weighed(cause, "unchecked", out_of_time or tr("Nothing that was given shows it or rules it out"))

    def _passed(self, names: Sequence[str]) -> list[str]:
        """Return the passed probes that rule out all of these resources. Skipped probes are ignored."""
        listed = [resources.clearing_probes(name) for name in names]
        outcomes = {probe: self._outcomes.get(probe) for probes in listed for probe in probes}
        is_clear = all(listed) and set(outcomes.values()) <= {"pass", "skipped"}
        return [probe for probe, outcome in outcomes.items() if outcome == "pass"] if is_clear else []

    def ranked(self, finding: Finding) -> Finding:
        """Add ranked candidates. A finding that is already a diagnosis lists a suspect only if evidence supports it."""
        own = [self.weigh(cause, finding) for cause in _by_frequency(finding.causes)]
        generic = [self.weigh(_cause_for(name), finding) for name in finding.suspects]
        is_bare_symptom = (
            not (own or any(map(_whole, finding.breaks))) and finding.is_fault and finding.probe.startswith("run.")
        )
        told = {each.finding.key for each in own if each.finding}
        for each in generic:
            if each.finding.key not in told if each.finding else is_bare_symptom and each.cause.check:
                own.append(each)
                told |= {each.finding.key} if each.finding else set()
        if not own:
            return finding
        own.sort(key=lambda each: (_STANDINGS.index(each.standing), not (each.finding and each.finding.is_fault)))
        first = own[0]
        if first.finding and not self.above[finding.key]:
            self.above[finding.key] = first.finding.key
        return structs.replace(
            finding,
            advice=tr(first.cause.cure) if first.standing == "supported" and first.cause.cure else finding.advice,
            causes=tuple(each.cause for each in own if each.cause in finding.causes),
            candidates=tuple(_candidate(each, finding) for each in own[:_CANDIDATES]),
            evidence=list(dict.fromkeys([*finding.evidence, *(quote for each in own for quote in each.quotes)])),
        )


def _by_frequency(causes: Sequence[Cause]) -> list[Cause]:
    """Sort causes by public reports. Each listed place counts as one report, so a single report changes nothing."""
    return sorted(causes, key=lambda cause: causes.index(cause) - len(reports_of(cause.text)))


def _cause_for(name: str) -> Cause:
    return Cause(resources.described(name, "cause") or name, (name,), check=resources.described(name, "check"))


def _candidate(weighed: _Weighed, finding: Finding) -> Candidate:
    cause = weighed.cause
    resource = next(iter(cause.confirmed_by), "")
    command = finding.command if f"`{finding.command}`" in finding.advice else ""  # the advice may have been replaced
    check = cause.check or resources.described(resource, "check") or command or "nodetriage check"
    witness = weighed.finding
    remedy = witness.advice if witness and not witness.needs_no_action else tr(resources.described(resource, "remedy"))
    remedy = tr(cause.cure) or remedy or finding.advice
    return Candidate(tr(cause.text), weighed.standing, weighed.because, check, remedy, reports_of(cause.text)[:SHOWN])


def _whole(name: str) -> str:
    """Return the top-level resource, or "" for a stage of a job's errors, which a reader cannot check."""
    return "" if name.startswith("job.") else resources.whole_of(name)


def _tagged(findings: list[Finding]) -> Iterator[Finding]:
    """Give the findings unique keys, and the resources that resources.toml lists for their codes."""
    seen: Counter[str] = Counter()
    for finding in findings:
        seen[finding.key] += 1
        breaks = (*resources.broken_by(finding.code), *finding.breaks)
        suspects = tuple(dict.fromkeys((*finding.suspects, *resources.suspected_by(finding.code, breaks))))
        is_the_nodes = finding.node and finding.is_fault and finding.owner.startswith("node-")
        yield structs.replace(
            finding,
            key=finding.key if seen[finding.key] == 1 else f"{finding.key}#{seen[finding.key]}",
            breaks=breaks,
            suspects=suspects,
            resource=next(filter(None, map(_whole, (*breaks, finding.resource or "", *suspects))), None),
            hosts=finding.hosts or ((finding.node,) if finding.node and is_the_nodes else ()),
        )


def _with_dangers(finding: Finding) -> Finding:
    candidates = tuple(structs.replace(each, remedy=with_dangers(each.remedy)) for each in finding.candidates)
    return structs.replace(finding, advice=with_dangers(finding.advice), candidates=candidates)


def _as_a_fault(notice: Finding, symptoms: list[Finding]) -> Finding:
    """Turn a notice into a warning. Its texts assumed that nothing had failed, so they are adjusted."""
    supported = (each for symptom in symptoms for each in symptom.candidates if each.because == notice.title)
    remedy = next((each.remedy for each in supported), None) or symptoms[0].advice
    return structs.replace(
        notice,
        severity="warning",
        explanation=notice.explanation + " " + tr("Here it counts as a fault, because it explains the error below it."),
        advice=remedy if notice.needs_no_action else notice.advice,
        needs_no_action=False,
    )


def _as_head(head: Finding, symptoms: list[Finding]) -> Finding:
    """Update a group's head: a notice that explains a fault becomes a fault, and takes the group's strongest fix."""
    if not head.is_fault and any(each.is_fault for each in symptoms):
        head = _as_a_fault(head, symptoms)
    for each in symptoms if head.fix in _CURES else ():
        if each.fix in _CURES and _CURES.index(each.fix) > _CURES.index(head.fix) and each.devices == head.devices:
            head = structs.replace(head, advice=each.advice, fix=each.fix, drain=head.drain or each.drain)
    return head


def _culprit(findings: list[Finding], nodes: Sequence[Node]) -> Culprit | None:
    if not any(each.ranks or each.hosts for each in findings):
        return None
    from nodetriage.diagnose.culprit import Culprit, culprit_in

    return Culprit(named, nodes) if (named := culprit_in(findings)) else None


def rank(findings: list[Finding], probes: Sequence[ProbeResult], nodes: Sequence[Node]) -> list[Finding]:
    """Order the findings by importance, with each cause before its symptoms."""
    findings = list(_tagged(findings))
    culprit = _culprit(findings, nodes)
    findings = culprit.with_symptoms(findings) if culprit else findings
    ranker = _Ranker(findings, probes, nodes, culprit)
    symptoms: dict[str | None, list[Finding]] = {}
    for finding in [_with_dangers(ranker.ranked(finding)) for finding in findings]:
        above = ranker.above[finding.key]
        symptoms.setdefault(above, []).append(structs.replace(finding, caused_by=above))

    def under(key: str | None) -> list[Finding]:
        below = [(finding, under(finding.key)) for finding in symptoms.get(key, [])]
        groups = [[_as_head(finding, others), *others] for finding, others in below]
        # A cause ranks as high as its most severe symptom.
        groups.sort(key=lambda group: min((SEVERITIES.index(each.severity), not each.drain) for each in group))
        if culprit and culprit.stops_the_job:
            groups.sort(key=lambda group: all(each.key != culprit.key for each in group))
        return [finding for group in groups for finding in group]

    return culprit.passed_up(under(None)) if culprit else under(None)
