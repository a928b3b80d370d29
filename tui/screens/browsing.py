"""Navigation within a result: its views, the filter and the evidence. Nothing here reads or changes a node."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen

from nodetriage.diagnose.finding import Finding
from nodetriage.engine.workbench import Triage
from nodetriage.facts.document import Quote
from nodetriage.tui.screens.evidence import EvidenceScreen
from nodetriage.tui.screens.rank import RankScreen
from nodetriage.tui.settings import Settings
from nodetriage.tui.widgets.banner import Banner
from nodetriage.tui.widgets.details import Details
from nodetriage.tui.widgets.keys import Keys
from nodetriage.tui.widgets.panels import Panels
from nodetriage.tui.widgets.prompt import Prompt
from nodetriage.tui.widgets.view_bar import ViewBar
from nodetriage.tui.widgets.views import FIRST, Views


class BrowsingScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("shift+tab,left_square_bracket", "step_view(-1)", show=False),
        *(Binding(str(number + 1), f"view({number})", show=False) for number in range(9)),
        Binding("E", "evidence(True)", show=False),
        Binding("enter", "follow", show=False),
        Binding("escape,backspace", "back", show=False),
        Binding("space", "more", show=False),
        Binding("pagedown", "page(1)", show=False, priority=True),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("n", "next_node", show=False),
    ]

    class DropPastes(Message):
        """Esc was pressed with nothing else to go back from."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._came_from = FIRST
        self._banner, self._views, self._prompt = Banner(classes="heading"), Views(), Prompt()
        self.result: Triage | None = None

    def compose(self) -> ComposeResult:
        yield self._banner
        yield self._views
        yield self._prompt
        yield Keys()

    def on_board_opened(self) -> None:
        self.action_follow()

    def on_view_bar_picked(self, event: ViewBar.Picked) -> None:
        self.action_view([view.name for view in self._views.available].index(event.name))

    def on_panels_picked(self, event: Panels.Picked) -> None:
        if event.name in (names := [view.name for view in self._views.available]):
            self.action_view(names.index(event.name))

    def on_key(self) -> None:
        self._prompt.clear()

    def _finding(self) -> Finding | None:
        spot = self._views.spot if self._views.is_mounted else None
        return spot.findings[0] if spot and spot.findings else None

    def action_view(self, at: int) -> None:
        if at < len(self._views.available):
            self._came_from = FIRST
            self._views.open(self._views.available[at])

    def action_step_view(self, step: int) -> None:
        views = self._views
        self.action_view((views.available.index(views.active) + step) % len(views.available))

    def action_follow(self) -> None:
        if self.result and (spot := self._views.spot) and spot.ranks:
            self.app.push_screen(RankScreen(self.result.report, spot.ranks, self._open_evidence))
        elif self._views.active is not FIRST and (finding := self._finding()):
            self._came_from = self._views.active
            self._views.open(FIRST, finding.key)
        else:
            self.action_evidence()

    def action_back(self) -> None:
        if self._views.word:
            self._views.keep_only("")
        elif self._views.active is not self._came_from:
            view, self._came_from = self._came_from, FIRST
            self._views.open(view)
        else:
            self.post_message(self.DropPastes())

    def action_evidence(self, raw: bool = False) -> None:
        if self.result and (spot := self._views.spot) and spot.evidence:
            self._open_evidence(spot.evidence, raw)

    def _open_evidence(self, quotes: list[Quote], raw: bool = False) -> None:
        self.app.push_screen(EvidenceScreen(quotes, self._views.nodes, self._settings.inputs, raw))

    def action_filter(self) -> None:
        self._prompt.ask("/", self._views.keep_only, self._views.word, self._views.keep_only)

    def action_more(self) -> None:
        self.query_one(Details).page_round()

    def action_page(self, step: int) -> None:
        self._views.page(step)

    def action_next_node(self) -> None:
        self._views.next_node()
