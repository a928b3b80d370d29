"""What is known about the selected spot."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from nodetriage.base.language import tr
from nodetriage.base.text import joined_sentences, one_line
from nodetriage.diagnose.finding import Finding
from nodetriage.engine.workbench import Triage
from nodetriage.facts.document import Quote
from nodetriage.parse.evidence import commands, quoted
from nodetriage.render import wording
from nodetriage.render.blame import blamed
from nodetriage.tui.look import labelled, plain
from nodetriage.tui.pictures.model import Spot
from nodetriage.tui.widgets.candidates import candidate_rows

_Row = tuple[str, str, str | None]  # a label, its text and its tone
_MOST_LISTED = 12  # how many of a spot's findings are listed


class Details(VerticalScroll, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self._key: str | None = None
        self._rows: list[_Row] = []
        self._text = Static()

    def compose(self) -> ComposeResult:
        yield self._text

    def show(self, spot: Spot | None, result: Triage | None, otherwise: str) -> None:
        rows: list[_Row] = list(_rows(spot, result)) if spot and result else [("", otherwise, "muted")]
        if rows != self._rows:
            self._rows = rows
            content = labelled([(label, plain(joined_sentences([text]), tone)) for label, text, tone in rows])
            self._text.update(content if spot else plain(otherwise, "muted"))
        if (key := spot.key if spot else None) != self._key:
            self._key = key
            self.scroll_home(animate=False)

    def page(self, step: int) -> None:
        self.scroll_relative(y=step * max(1, self.size.height - 1), animate=False)

    def page_round(self) -> None:
        if self.scroll_y >= self.max_scroll_y:
            self.scroll_home(animate=False)
        else:
            self.page(1)


def _rows(spot: Spot, result: Triage) -> Iterator[_Row]:
    if not spot.is_finding:
        yield from ((tr(finding.severity), finding.title, finding.severity) for finding in spot.findings[:_MOST_LISTED])
        if (others := len(spot.findings) - _MOST_LISTED) > 0:
            yield "", tr("The Findings view has {number:,} more.", number=others), "muted"
    yield from ((label, text, None) for label, text in spot.rows)
    if spot.is_finding:
        yield from _finding(spot.findings[0], result)
    elif spot.evidence:
        yield from _evidence(spot.evidence[:4])


def _finding(finding: Finding, result: Triage) -> Iterator[_Row]:
    if cause := next((other for other in result.report.findings if other.key == finding.caused_by), None):
        yield tr("Cause"), tr("Likely a symptom of: {title}", title=cause.title), "warning"
    yield from ((label, text, None) for label, text in blamed(finding).items())
    yield tr("Why"), finding.explanation, None
    yield tr("Do"), finding.advice, None
    yield from candidate_rows(finding)
    yield from _evidence(finding.evidence)
    if proposal := result.proposal(finding.fix):
        steps = [f"$ {command}" for command in proposal.plan.commands] or list(proposal.plan.by_hand)
        yield tr("Fix"), f"{proposal.fix.id}: {tr(proposal.fix.title)}", "info"
        if danger := wording.danger(proposal.plan):
            yield tr("Danger"), danger, "warning"
        yield "", "\n".join(steps), "info"
    if finding.seen_in:
        yield tr("Seen in"), "\n".join(finding.seen_in), "muted"
    yield tr("Finding"), finding.title, None
    yield tr("Code"), tr("{code}; owner: {owner}", code=finding.code, owner=wording.owner(finding)), None


def _evidence(quotes: list[Quote]) -> Iterator[_Row]:
    """Yield the evidence rows, without a table's padding, which would only make lines wrap."""
    if quotes:
        yield tr("Evidence"), "\n".join(one_line(quoted(quote), 600) for quote in quotes), "muted"
    if shown_by := commands(quotes):
        yield tr("See with"), "\n".join(shown_by), "info"
