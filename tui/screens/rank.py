"""One rank of a job: its stack and its last lines."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.report import Report
from nodetriage.facts.document import Quote
from nodetriage.facts.ranks import Rank
from nodetriage.tui.look import labelled, plain
from nodetriage.tui.pictures.rank_states import facts_of, frames, last_lines, paces_of, quotes_of, table_of, title_of
from nodetriage.tui.widgets.keys import Keys
from nodetriage.tui.widgets.prompt import Prompt
from nodetriage.tui.widgets.steady import Steady

_NO_STACK = translatable("None was given. `py-spy dump --nonblocking --pid {pid}` takes it while the process lives.")


class RankScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,backspace", "dismiss", translatable("Back")),
        Binding("n,right,l", "step(1)", translatable("Next rank"), key_display="n"),
        Binding("N,left,h", "step(-1)", show=False),
        Binding("slash", "search", translatable("Rank or host")),
        Binding("e,enter", "evidence", translatable("Evidence"), key_display="e"),
        Binding("j", "scroll(1)", show=False),
        Binding("k", "scroll(-1)", show=False),
        Binding("space", "page", show=False),
    ]

    def __init__(self, report: Report, numbers: Sequence[int], quote: Callable[[list[Quote]], object]) -> None:
        """Start at the first of `numbers` that is to blame. `quote` opens evidence."""
        super().__init__()
        self._table, self._findings, self._paces = table_of(report), report.findings, paces_of(report)
        self._numbers, self._quote = numbers, quote
        blamed = {number for finding in report.findings for number in finding.ranks}
        self._at = next((at for at, number in enumerate(numbers) if number in blamed), 0)
        self._heading, self._text, self._prompt = Steady(classes="heading"), Static(), Prompt()
        self._page = VerticalScroll(self._text)

    @property
    def _rank(self) -> Rank:
        return self._table.ranks[self._numbers[self._at]]

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._page, self._prompt)
        yield Keys()

    def on_mount(self) -> None:
        self.action_step(0)

    def on_key(self) -> None:
        self._prompt.clear()

    def action_step(self, step: int) -> None:
        self._at = (self._at + step) % len(self._numbers)
        rank = self._rank
        place = tr("  {at} of {total}", at=self._at + 1, total=len(self._numbers)) * (len(self._numbers) > 1)
        self._heading.show(plain(title_of(rank), "heading") + plain(place, "muted"))
        rows = [
            (tr("To blame"), plain(each.title, each.severity)) for each in self._findings if rank.number in each.ranks
        ]
        of_host = (each for each in self._findings if rank.host in each.hosts and not each.ranks)
        rows += [(tr("Its host"), plain(each.title, each.severity)) for each in of_host]
        rows += [(label, plain(text)) for label, text in facts_of(rank, self._table, self._paces)]
        stack, lines = "\n".join(frames(rank.stack)), "\n".join(last_lines(rank))
        pid = "PID" if rank.pid is None else rank.pid
        rows.append((tr("Stack"), plain(stack) if stack else plain(tr(_NO_STACK, pid=pid), "muted")))
        rows.append((tr("Last lines"), plain(lines) if lines else plain(tr("No log of this rank was given."), "muted")))
        self._text.update(labelled([*rows]))
        self._page.scroll_home(animate=False)

    def action_scroll(self, step: int) -> None:
        self._page.scroll_relative(y=step, animate=False)

    def action_page(self) -> None:
        self._page.scroll_page_down(animate=False)

    def action_evidence(self) -> None:
        self._quote(list(dict.fromkeys(filter(None, quotes_of(self._rank)))))

    def action_search(self) -> None:
        self._prompt.ask(tr("Rank or host:"), self._search)

    def _search(self, text: str) -> None:
        """Search all ranks of the job, since a folded row hides most names."""
        wanted, ranks = text.strip(), sorted(self._table.ranks.items())
        found = [number for number, rank in ranks if wanted in (str(number), rank.host)]
        found = found or [number for number, rank in ranks if not wanted.isdigit() and wanted in (rank.host or "")]
        if not found:
            self._prompt.tell(tr("No rank or host {wanted} is in what was given", wanted=wanted), "warning")
            return
        self._numbers = [number for number, _ in ranks] if wanted.isdigit() else found
        self._at = self._numbers.index(found[0])
        self.action_step(0)
