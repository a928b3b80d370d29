"""The report in CommonMark, for a ticket or a CI summary. Text from a node never becomes markup or a link."""

from collections.abc import Iterable, Iterator

from nodetriage.base.language import HAN, tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import count, one_line, printable
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.engine.workbench import Triage
from nodetriage.fixes.engine.plan import Proposal
from nodetriage.parse.evidence import commands, quoted
from nodetriage.render import coverage, outline, wording
from nodetriage.render.blame import blamed
from nodetriage.render.outline import Detail
from nodetriage.render.text import outline_of

_MAX_LISTED = 50
# An underscore inside a word is not emphasis, and NCCL_IB_HCA should stay readable unrendered.
_MARKUP = lazy(r"[\\`*\[\]<>&~|#$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
# Trackers make links, mentions and emoji of these even after a backslash, but not in code.
_LINKED = lazy(r"(?i)://|www\.|@|[#!]\d|:[a-z_+-][\w+-]*:")
_BACKTICKS = lazy(r"`+")
_COMMAND = lazy(rf"(?:(?<=[ ({HAN}])|^)`([^` ](?:[^`]*[^` ])?)`(?=[ .,;:){HAN}]|$)")


def literal(text: str) -> str:
    """Escape text for Markdown. The result is safe anywhere except at the start of a line."""
    words = one_line(text, 8000).split(" ")
    return " ".join(_code(word) if _LINKED.search(word) else _MARKUP.sub(r"\\\g<0>", word) for word in words)


def fenced(lines: Iterable[str]) -> str:
    text = "\n".join(map(printable, lines))
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in _BACKTICKS.findall(text))])


def _code(text: str) -> str:
    fence, space = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{space}{text}{space}{fence}"


def _advice(text: str) -> str:
    """Escape advice, keeping its commands in backticks as code."""
    parts = _COMMAND.split(one_line(text, 8000))
    plain = parts[::2]
    if any("`" in part or _LINKED.search(part) for part in plain):
        return literal(text)
    return "".join(_code(part) if at % 2 else _MARKUP.sub(r"\\\g<0>", part) for at, part in enumerate(parts))


def _row(label: str, text: str) -> str:
    return f"**{tr('{label}:', label=label)}** {text}"


def render_markdown(triage: Triage, verbose: bool = False) -> str:
    """Write the Markdown report, with as much detail on each finding as the text report has."""
    report = triage.report
    summary = {
        tr("Drain"): wording.drain(report),
        tr("Next"): report.next_step,
        tr("Source"): wording.origin(report),
        tr("Hardware"): wording.hardware(report),
        tr("Checks"): coverage.counts(report) if verbose else coverage.summary(report),
    }
    blocks = [f"# {tr(report.verdict).upper()}: {literal(report.headline)}"]
    rows = {label: (_advice if label == tr("Next") else literal)(text) for label, text in summary.items() if text}
    blocks.append("\n".join("- " + _row(label, text) for label, text in rows.items()))
    shown_fixes: set[str] = set()
    chosen = outline_of(triage, verbose)
    for finding, detail in chosen.shown:
        blocks += _finding(finding, detail, triage, shown_fixes)
    if chosen.rest:
        blocks.append(chosen.rest)
    for title, lines in _listings(report, verbose).items():
        if lines:
            more = [tr("and {rest}", rest=count(len(lines) - _MAX_LISTED, "more line"))] * (len(lines) > _MAX_LISTED)
            blocks += [f"## {title}", fenced([*lines[:_MAX_LISTED], *more])]
    if verbose and (note := wording.what_root_adds(report)):
        blocks.append(note)
    return "\n\n".join(blocks) + "\n"


def _finding(finding: Finding, detail: Detail, triage: Triage, shown_fixes: set[str]) -> Iterator[str]:
    severity = tr(finding.severity)
    opening = (
        "### " + tr("Likely a symptom, {severity}", severity=severity)
        if finding.caused_by
        else f"## {severity.title()}"
    )
    yield f"{opening}: {literal(f'{finding.title} ({finding.code})')}"
    if detail is Detail.TITLE:
        return
    yield from (_row(label, literal(text)) for label, text in blamed(finding).items())
    if not finding.caused_by and detail >= Detail.ANSWER:
        yield _row(tr("Why"), literal(finding.explanation))
    if quotes := outline.evidence(finding, detail):
        yield fenced(map(quoted, quotes))
    if shown_by := commands(quotes):
        yield _row(tr("See with"), ", ".join(map(_code, shown_by)))
    if finding.caused_by:
        return
    if causes := outline.candidates(finding, detail):
        yield "\n".join([_row(tr("Causes"), "").rstrip() + "\n", *(f"- {_advice(paragraph)}" for paragraph in causes)])
    if outline.needs_advice(finding, detail, triage.report):
        yield _row(tr("Do"), _advice(finding.advice))
    if finding.seen_in and detail is Detail.WHOLE:
        yield _row(tr("Seen in"), ", ".join(map(_code, finding.seen_in)))
    if not finding.is_fault or detail is Detail.SHORT:
        return
    yield _row(tr("Owner"), wording.owner(finding))
    if (proposal := triage.proposal(finding.fix)) and proposal.fix.id not in shown_fixes:
        shown_fixes.add(proposal.fix.id)
        yield from _fix(proposal, detail)


def _fix(proposal: Proposal, detail: Detail) -> Iterator[str]:
    plan = proposal.plan
    yield _row(tr("Fix"), f"{literal(tr(proposal.fix.title))}: {_code(f'nodetriage fix --only {proposal.fix.id}')}")
    if detail is not Detail.WHOLE:
        if plan.disruptive:
            yield _row(tr("Stops"), literal(plan.interrupts))
        return
    if danger := wording.danger(plan):
        yield _row(tr("Danger"), literal(danger))
    if plan.commands:
        yield fenced(f"$ {command}" for command in plan.commands)


def _listings(report: Report, verbose: bool) -> dict[str, list[str]]:
    gaps = {tr("Not understood"): wording.not_understood(report), **outline.gaps(report, verbose)}
    if not verbose:
        return gaps
    moments = report.timeline
    first = next((at for at, each in enumerate(moments) if each.first_fault), None)
    since_fault = moments[max(0, first - 2) :] if first is not None and len(moments) > 1 else []
    return {
        tr("Timeline"): [f"{each.time or ''}  {wording.moment(each)}".strip() for each in since_fault],
        tr("Topology"): wording.topology(report),
        tr("Recognised"): wording.recognised(report),
        **gaps,
    }
