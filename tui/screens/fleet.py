"""The fleet screen: its nodes, worst first, and its outliers. Enter opens a node, or lists an outlier's nodes."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from nodetriage.base.language import tr, translatable
from nodetriage.fleet.member import Member
from nodetriage.fleet.survey import Survey
from nodetriage.fleet.traits import trait_in_words
from nodetriage.render.fleet import headline, origins
from nodetriage.tui.look import badge, labelled, plain
from nodetriage.tui.pictures.fleet import NODE_COLUMNS, OUTLIER_COLUMNS, node_rows, outlier_rows, sketches
from nodetriage.tui.pictures.table import table
from nodetriage.tui.widgets.board import Board
from nodetriage.tui.widgets.keys import Keys
from nodetriage.tui.widgets.panes import PADDING, WIDE, Panes, left_width
from nodetriage.tui.widgets.prompt import Prompt

_SHARE = 0.6  # the list's share of the height; the details or the panels are under it


class FleetScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", translatable("Open")),
        Binding("tab,shift+tab,left_square_bracket,right_square_bracket", "switch", translatable("Nodes/outliers")),
        Binding("slash", "filter", translatable("Filter")),
        Binding("H", "hostfile", translatable("Host file")),
        Binding("escape,backspace", "back", show=False),
        Binding("pagedown", "page(1)", show=False, priority=True),
        Binding("pageup", "page(-1)", show=False, priority=True),
    ]

    class Chosen(Message):
        def __init__(self, member: Member) -> None:
            super().__init__()
            self.member = member

    def __init__(self, survey: Survey) -> None:
        super().__init__()
        self._survey, self._members = survey, {member.name: member for member in survey.members}
        self._node_rows, self._outlier_rows = node_rows(survey), outlier_rows(survey)
        self._shows_outliers = False
        self._outlier: int | None = None  # the outlier whose nodes are listed
        self._word = ""
        self._board, self._prompt = Board(), Prompt()
        self._panes = Panes(self._board, VerticalScroll(Static(id="about"), can_focus=False))

    def compose(self) -> ComposeResult:
        verdict = self._survey.verdict
        banner = badge(tr(verdict).upper(), verdict) + plain(f" {headline(self._survey)}\n")
        yield Static(banner + plain(origins(self._survey), "muted"), classes="heading")
        yield Static(id="rule")
        yield self._panes
        yield self._prompt
        yield Keys()

    def on_resize(self) -> None:
        self._draw(self._board.spot.key if self._board.spot else None)

    def _draw(self, key: str | None = None) -> None:
        rows = self._outlier_rows if self._shows_outliers else self._node_rows
        if self._outlier is not None:
            odd = {name for share in self._survey.differences[self._outlier].others for name in share.nodes}
            rows = [row for row in rows if row[0].key in odd]
        if word := self._word.lower():
            rows = [row for row in rows if any(word in text.lower() for _, text in row[0].rows)]
        names, width = OUTLIER_COLUMNS if self._shows_outliers else NODE_COLUMNS, self.size.width
        room = left_width(width) if width >= WIDE else width
        self._panes.arrange_as("beside" if width >= WIDE else "stacked", width)
        self._board.show(table(names, rows, room - PADDING), _SHARE, key)
        outliers = [] if self._shows_outliers else self._outlier_rows
        self._panes.panels.show(partial(sketches, self._survey, outliers))

    def on_panels_picked(self) -> None:
        self.action_switch()

    def on_board_moved(self) -> None:
        nodes = tr("Nodes {number}", number=len(self._node_rows))
        outliers = tr("Outliers {number}", number=len(self._outlier_rows))
        parts = [f" {nodes}  [{outliers}]" if self._shows_outliers else f"[{nodes}]  {outliers} "]
        if self._outlier is not None:
            parts.append(
                tr("that differ in {trait}", trait=trait_in_words(self._survey.differences[self._outlier].trait))
            )
        parts += [f"/{self._word}"] * bool(self._word) + self._board.out_of_sight
        self.query_one("#rule", Static).update(plain("  ".join(parts), "heading"))
        nothing = tr("Nothing matches the filter.") if self._word else tr("No outlier was found.")
        rows = spot.rows if (spot := self._board.spot) else [("", nothing)]
        self.query_one("#about", Static).update(labelled([("", plain("")), *((a, plain(b)) for a, b in rows)]))

    def on_board_opened(self) -> None:
        self.action_open()

    def on_key(self) -> None:
        self._prompt.clear()

    def tell(self, text: str) -> None:
        self._prompt.tell(text, "critical")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "switch" or not self._prompt.is_asking

    def action_open(self) -> None:
        if (spot := self._board.spot) is None:
            return
        if self._shows_outliers:
            self._shows_outliers, self._outlier, self._word = False, int(spot.key), ""
            self._draw()
        elif (member := self._members[spot.key]).label is None:
            self.tell(tr("There is no recording of {name} to open.", name=member.name))
        else:
            self.post_message(self.Chosen(member))

    def action_hostfile(self) -> None:
        from nodetriage.tui.screens.sheet import SheetScreen
        from nodetriage.tui.tasks.cluster import hostfile_of

        self.app.push_screen(SheetScreen(hostfile_of(self._survey), {}))

    def action_switch(self) -> None:
        came_from = self._outlier
        self._shows_outliers, self._outlier, self._word = not self._shows_outliers, None, ""
        self._draw(None if came_from is None else str(came_from))

    def action_back(self) -> None:
        if self._word:
            self._keep_only("")
        elif self._shows_outliers or self._outlier is not None:
            self.action_switch()

    def action_filter(self) -> None:
        self._prompt.ask("/", self._keep_only, self._word, self._keep_only)

    def _keep_only(self, word: str) -> None:
        self._word = word
        self.on_resize()

    def action_page(self, step: int) -> None:
        self._board.action_page(step)
