"""Chooses how much a report says of each finding: the first cause in full, and the rest as far as there is room."""

from collections.abc import Callable
from enum import IntEnum

from msgspec import Struct

from nodetriage.base.language import tr, tr_n
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.facts.document import Quote
from nodetriage.render import wording

# The limits are in lines of the text report.
_ROOM = 30
_ROOM_WHEN_HEALTHY = 12
_ALWAYS_NAMED = 3  # further faults, however long the first one is
_MAX_SYMPTOMS = 3
_QUOTES = 4
_FEW_QUOTES = 2
MAX_GAPS = 3  # for each kind of gap
_PROBES_OF_A_GAP = 3


class Detail(IntEnum):
    TITLE = 0
    SHORT = 1  # some evidence, and what to do
    ANSWER = 2  # also why, the likely causes, the owner and the fix
    WHOLE = 3  # also unlikely causes, public reports and the fix's commands


class Outline(Struct, frozen=True):
    shown: list[tuple[Finding, Detail]]
    left_out: list[Finding]

    @property
    def rest(self) -> str | None:
        faults = sum(finding.is_fault or finding.silenced for finding in self.left_out)
        if faults:
            return tr(
                "Findings that are not shown: {number}. Faults among them: {faults}.",
                number=len(self.left_out),
                faults=faults,
            )
        notes = len(self.left_out)
        return tr_n("{number} more note is not shown.", "{number} more notes are not shown.", notes) if notes else None


def whole(report: Report) -> Outline:
    return Outline([(finding, Detail.WHOLE) for finding in report.findings], [])


def brief(report: Report, taken: int, height: Callable[[Finding, Detail], int]) -> Outline:
    """Choose each finding's detail. `taken` lines are already used, and `height` says how many a finding needs."""
    is_healthy = report.verdict == "ok" and report.node.whole
    room = (_ROOM_WHEN_HEALTHY if is_healthy else _ROOM) - taken
    heads = sorted((each for each in report.findings if not each.caused_by), key=_urgency)
    details: dict[int, Detail] = {}  # by id, since a plug-in's findings may share a key

    def give(finding: Finding, detail: Detail, anyway: bool = False) -> bool:
        nonlocal room
        more = height(finding, detail) - (height(finding, details[id(finding)]) if id(finding) in details else 0)
        if not (fits := anyway or more <= room):
            return False
        room, details[id(finding)] = room - more, detail
        return fits

    # A node's notices are not explained, but a notice on a pasted line is, since it says why the line is harmless.
    explained = [each for each in heads if _urgency(each) < 2] or ([] if report.node.whole else heads)
    explained = [each for each in explained if not each.silenced]
    for first in explained[:1]:
        give(first, Detail.ANSWER, anyway=True)
    faults = [each for each in heads if id(each) not in details and (each.is_fault or each.silenced)]
    for number, fault in enumerate(faults):
        if not give(fault, Detail.TITLE, anyway=number < _ALWAYS_NAMED):
            break
    for first in explained[:1]:
        for symptom in [each for each in report.findings if each.caused_by == first.key][:_MAX_SYMPTOMS]:
            give(symptom, Detail.TITLE)
    for detail in (Detail.SHORT, Detail.ANSWER):
        for other in explained[1:]:
            if details.get(id(other), Detail.TITLE) != detail - 1 or not give(other, detail):
                break
    for note in (each for each in heads if id(each) not in details and not each.is_fault):
        if not give(note, Detail.TITLE):
            break
    symptoms = [each for each in report.findings if each.caused_by and id(each) in details]
    shown = [
        each
        for head in heads
        if id(head) in details
        for each in (head, *(symptom for symptom in symptoms if symptom.caused_by == head.key))
    ]
    return Outline(
        [(each, details[id(each)]) for each in shown], [each for each in report.findings if id(each) not in details]
    )


def _urgency(finding: Finding) -> int:
    """Sort key: faults, unexplained errors, silenced faults, notices on the user's job, then other notices."""
    if finding.is_fault:
        return 0
    if finding.silenced:
        return 2
    if finding.code.endswith("-unexplained"):
        return 1
    return 3 if finding.probe.startswith(("run.", "job.")) else 4


def evidence(finding: Finding, detail: Detail) -> list[Quote]:
    if detail is Detail.WHOLE:
        return finding.evidence
    return finding.evidence[: {Detail.TITLE: 0, Detail.SHORT: _FEW_QUOTES, Detail.ANSWER: _QUOTES}[detail]]


def candidates(finding: Finding, detail: Detail) -> list[str]:
    return wording.candidates(finding, with_unlikely=detail is Detail.WHOLE) if detail >= Detail.ANSWER else []


def needs_advice(finding: Finding, detail: Detail, report: Report) -> bool:
    """Whether to show the advice. It is left out if it already appears above as the next step."""
    return detail is Detail.WHOLE or finding.advice != report.next_step


def gaps(report: Report, verbose: bool) -> dict[str, list[str]]:
    """Return the lines that follow the findings, by heading."""
    unread = [each for each in report.with_outcome("unknown", "fail") if each.reason]
    if verbose:
        return {
            tr("Could not be read"): wording.by_reason(unread),
            tr("Unused silences"): report.unused_silences,
            tr("Not checked"): wording.by_reason(report.with_outcome("skipped") if report.understood else []),
        }
    # The verdict may have said it all.
    news = [each for each in unread if not report.headline.endswith((f": {each.reason}", f"\uff1a{each.reason}"))]
    return {
        tr("Could not be read"): _few(wording.by_reason(news, _PROBES_OF_A_GAP)),
        tr("Unused silences"): _few(report.unused_silences),
    }


def _few(lines: list[str]) -> list[str]:
    return (
        lines if len(lines) <= MAX_GAPS else [*lines[:MAX_GAPS], tr("and {number} more", number=len(lines) - MAX_GAPS)]
    )
