"""The text report, made to be pasted into a ticket: the answer on one screen, or everything with --verbose."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from nodetriage.base.cells import cells, has_chinese, padded, wrap_chinese
from nodetriage.base.language import tr
from nodetriage.base.text import count, one_line
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.engine.workbench import Triage
from nodetriage.facts.document import Quote
from nodetriage.knowledge.dangers import with_dangers
from nodetriage.parse.evidence import commands, quoted
from nodetriage.render import coverage, outline, wording
from nodetriage.render.blame import blamed
from nodetriage.render.outline import Detail, Outline

if TYPE_CHECKING:
    from nodetriage.explain.entry import Entry
    from nodetriage.fixes.engine.plan import Proposal

WIDTH = 100
_LEAST_WIDTH = 60
_width = ContextVar("width", default=WIDTH)
_LABEL_WIDTH = 10
_SYMPTOM_EVIDENCE = 2
_MAX_LISTED = 15


@contextmanager
def narrowed(columns: int) -> Iterator[None]:
    """Wrap for a terminal, if it is narrower than the usual width. Files always have the usual width."""
    token = _width.set(min(max(columns, _LEAST_WIDTH), WIDTH))
    try:
        yield
    finally:
        _width.reset(token)


def field(label: str, text: str, indent: int = 0) -> str:
    room = _width.get() - cells(_label(label, indent))
    if has_chinese(text):
        return listing(label, list(wrap_chinese(text, room)), indent)
    return listing(label, textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False), indent)


def _label(label: str, indent: int) -> str:
    return " " * indent + padded(label and tr("{label}:", label=label), _LABEL_WIDTH) + " "


def _paragraph(text: str, first: str = "", later: str = "", at_hyphens: bool = True) -> str:
    if has_chinese(text):
        return "\n".join(wrap_chinese(text, _width.get(), first, later))
    return textwrap.fill(text, _width.get(), initial_indent=first, subsequent_indent=later, break_on_hyphens=at_hyphens)


def listing(label: str, lines: list[str], indent: int = 0) -> str:
    """Lines that must not be wrapped, such as commands and evidence."""
    head = _label(label, indent)
    return head + ("\n" + " " * cells(head)).join(lines)


def heading(title: str) -> str:
    return "\n" + tr("{label}:", label=title)


def render_text(triage: Triage, verbose: bool = False) -> str:
    report = triage.report
    lines = [*_head(report, verbose), *_findings(triage, outline_of(triage, verbose))]
    if verbose:
        lines += [*_timeline(triage), *_recognised(triage)]
    return "\n".join([*lines, *_gaps(report, verbose)]) + "\n"


def outline_of(triage: Triage, verbose: bool) -> Outline:
    report = triage.report
    if verbose:
        return outline.whole(report)

    def height(finding: Finding, detail: Detail) -> int:
        return _height(_finding(finding, detail, triage, set())) + (detail is not Detail.TITLE)

    # Two lines are kept for the blank one before the titles, and for the count of what is left out.
    return outline.brief(report, _height([*_head(report, False), *_gaps(report, False)]) + 2, height)


def _height(texts: Iterable[str]) -> int:
    return sum(text.count("\n") + 1 for text in texts)


def _head(report: Report, verbose: bool) -> Iterator[str]:
    yield field(tr("Verdict"), f"{tr(report.verdict).upper()} - {report.headline}")
    yield field(tr("Drain"), wording.drain(report))
    if report.next_step:
        yield field(tr("Next"), report.next_step)
    yield field(tr("Source"), wording.origin(report))
    if hardware := wording.hardware(report):
        yield field(tr("Hardware"), hardware)
    if verbose and (topology := wording.topology(report)):
        yield listing(tr("Topology"), topology)
    yield listing(tr("Checks"), [coverage.counts(report) if verbose else coverage.summary(report)])


def findings(triage: Triage) -> Iterator[str]:
    return _findings(triage, outline.whole(triage.report))


def _findings(triage: Triage, chosen: Outline) -> Iterator[str]:
    """Yield the findings, with a blank line before each, except in a list of titles or before a symptom's title."""
    shown_fixes: set[str] = set()
    is_in_a_list = False
    for finding, detail in chosen.shown:
        is_title = detail is Detail.TITLE
        if not (is_title and (is_in_a_list or finding.caused_by)):
            yield ""
        is_in_a_list = is_title and not finding.caused_by
        yield from _finding(finding, detail, triage, shown_fixes)
    if chosen.rest:
        yield chosen.rest


def _timeline(triage: Triage) -> Iterator[str]:
    """Yield the timeline from just before the first fault. The JSON report has the rest."""
    moments = triage.report.timeline
    first = next((at for at, each in enumerate(moments) if each.first_fault), None)
    if first is None or len(moments) < 2:
        return
    shown = moments[max(0, first - 2) :][:_MAX_LISTED]
    width = max(len(each.time or "") for each in shown)
    yield heading(tr("Timeline"))
    for each in shown:
        yield f"  {each.time or '':<{width}}  {one_line(wording.moment(each), _width.get() - width - 4)}"
    if len(moments) > len(shown):
        yield "  " + tr("and {rest}", rest=count(len(moments) - len(shown), "other event"))


def _recognised(triage: Triage) -> Iterator[str]:
    if given := wording.recognised(triage.report):
        yield heading(tr("Recognised"))
        yield from _some(given)


def _some(lines: list[str], most: int = _MAX_LISTED) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:most])
    if len(lines) > most:
        yield "  " + tr("and {number} more", number=len(lines) - most)


def _evidence(quotes: list[Quote], indent: int) -> Iterator[str]:
    if quotes:
        yield listing(tr("Evidence"), [*map(quoted, quotes)], indent)
    if shown_by := commands(quotes):
        yield listing(tr("See with"), shown_by, indent)


def _title(finding: Finding) -> str:
    return f"[{tr(finding.severity)}] {finding.title} ({finding.code})"


def _finding(finding: Finding, detail: Detail, triage: Triage, shown_fixes: set[str]) -> Iterator[str]:
    if finding.caused_by:
        indent = 2 * triage.report.depth(finding)
        yield " " * indent + tr("likely a symptom: {finding}", finding=_title(finding))
        if detail is not Detail.TITLE:
            yield from (field(label, text, indent + 2) for label, text in blamed(finding).items())
            yield from _evidence(finding.evidence[:_SYMPTOM_EVIDENCE], indent + 2)
        return
    yield _title(finding)
    if detail is Detail.TITLE:
        return
    yield from (field(label, text, 2) for label, text in blamed(finding).items())
    if detail >= Detail.ANSWER:
        yield field(tr("Why"), finding.explanation, 2)
    yield from _evidence(outline.evidence(finding, detail), 2)
    for number, paragraph in enumerate(outline.candidates(finding, detail)):
        yield field("" if number else tr("Causes"), paragraph, 2)
    if outline.needs_advice(finding, detail, triage.report):
        yield field(tr("Do"), finding.advice, 2)
    if finding.seen_in and detail is Detail.WHOLE:
        yield listing(tr("Seen in"), list(finding.seen_in), 2)
    if not finding.is_fault or detail is Detail.SHORT:
        return
    yield field(tr("Owner"), wording.owner(finding), 2)
    if (proposal := triage.proposal(finding.fix)) and proposal.fix.id not in shown_fixes:
        shown_fixes.add(proposal.fix.id)
        yield from _fix(proposal, detail)


def _fix(proposal: Proposal, detail: Detail) -> Iterator[str]:
    plan = proposal.plan
    yield listing(tr("Fix"), [f"{tr(proposal.fix.title)}: nodetriage fix --only {proposal.fix.id}"], 2)
    if detail is not Detail.WHOLE:
        if plan.disruptive:
            yield field(tr("Stops"), one_line(plan.interrupts, 2000), 2)
        return
    if danger := wording.danger(plan):
        yield field(tr("Danger"), danger, 2)
    if plan.commands:
        yield listing("", [f"$ {command}" for command in plan.commands], 2)


def _gaps(report: Report, verbose: bool) -> Iterator[str]:
    if ignored := wording.not_understood(report):
        yield heading(tr("Not understood"))
        yield from _some(ignored, _MAX_LISTED if verbose else outline.MAX_GAPS)
        supported = wording.supported_inputs() if verbose else tr("--verbose lists the supported kinds of output.")
        yield _paragraph(supported, "  ", "  ")
    for title, lines in outline.gaps(report, verbose).items():
        if lines:
            yield heading(title)
        for text in lines:
            yield _paragraph(text, "  ", "    ", at_hyphens=False)
    if verbose and (note := wording.what_root_adds(report)):
        yield "\n" + _paragraph(note)


def render_entry(entry: Entry) -> str:
    rows = (
        field(label, with_dangers(text)) if isinstance(text, str) else listing(label, text)
        for label, text in entry.rows
    )
    return "\n".join([entry.title, "", *rows]) + "\n"
