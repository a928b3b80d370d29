"""The views of one node: their names, the picture of the active one, and the details of its selected spot."""

from collections.abc import Iterator
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from nodetriage.base.language import tr, with_labels
from nodetriage.engine.workbench import Triage
from nodetriage.facts.node import Node
from nodetriage.tui.changes import Changes
from nodetriage.tui.look import plain
from nodetriage.tui.pictures import VIEWS, drawing, panels
from nodetriage.tui.pictures.model import Panel, Picture, Scene, Sketch, Spot, View, width_of
from nodetriage.tui.trends import Trends
from nodetriage.tui.widgets.board import Board
from nodetriage.tui.widgets.details import Details
from nodetriage.tui.widgets.panes import PADDING, WIDE, Arrangement, Panes, left_width
from nodetriage.tui.widgets.steady import Steady, fitted
from nodetriage.tui.widgets.view_bar import ViewBar

FIRST = VIEWS[0]


class Views(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.changes, self.trends = Changes(), Trends()
        self.active, self.available = FIRST, [FIRST]
        self.word = ""  # the filter
        self._node_name: str | None = None
        self._result: Triage | None = None
        self._selected: dict[str, str] = {}  # by view, the key of the spot that the user moved to
        self._placed: str | None = None  # the key of the spot that the board chose by itself
        # Held, not looked up: messages still arrive while a paste takes this screen down.
        self._bar, self._board, self._rule, self._details = ViewBar(), Board(), Steady(id="rule"), Details()
        self._panes = Panes(self._board, self._rule, self._details)
        self._scene: Scene | None = None
        self._picture = Picture([])  # the active view's picture, before filtering
        self._texts: list[str] = []  # the text of its lines, filled in when the filter needs it
        self._arrangement: Arrangement = "stacked"

    def compose(self) -> ComposeResult:
        yield self._bar
        yield self._panes

    @property
    def spot(self) -> Spot | None:
        return self._board.spot

    @property
    def nodes(self) -> list[Node]:
        """All nodes, starting with the one that is shown."""
        assert self._result
        report = self._result.report
        shown = next((node for node in report.nodes if node.name and node.name == self._node_name), report.node)
        at = report.nodes.index(shown)
        return report.nodes[at:] + report.nodes[:at]

    def next_node(self) -> None:
        self._node_name = next((node.name for node in self.nodes[1:] if node.name), None)
        self.redraw()

    def show(self, result: Triage) -> None:
        self._result = result
        self.redraw()

    def open(self, view: View, key: str | None = None) -> None:
        self._remember()
        self.active, self.word, self._placed = view, "", self.spot.key if self.spot else None
        self._selected |= {view.name: key} if key else {}
        self.redraw()

    def keep_only(self, word: str) -> None:
        self.word = word
        self._remember()
        self._show_picture()

    def _remember(self) -> None:
        """Remember the user's selection. Until the user moves, the selection follows the most important spot."""
        if self.spot and self.spot.key != self._placed:
            self._selected[self.active.name] = self.spot.key

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        self._remember()
        width = self.size.width
        if self._result and width:
            report, is_wide = self._result.report, width >= WIDE
            self._scene = scene = Scene(report, self.nodes[0], width - PADDING, self.changes, self.trends, is_wide)
            self.available = [view for view in VIEWS if drawing.applies(view, scene)]
            self.active = self.active if self.active in self.available else FIRST
            faulty = {view.name: bool(drawing.faults_of(view, scene)) for view in self.available}
            self._bar.tell(faulty, self.active.name, scene.width)
            self._picture, self._arrangement = _arranged(self.active, scene)
            self._texts = []
        self._panes.arrange_as(self._arrangement, width)
        self._show_picture()

    def _show_picture(self) -> None:
        lines, word = self._picture.lines, self.word.lower()
        if word:
            self._texts = self._texts or ["".join(cell.text for cell in line).lower() for line in lines]
            lines = [line for line, text in zip(lines, self._texts, strict=True) if word in text]
        share = None if self._arrangement == "beside" else self.active.share
        self._board.show(Picture(lines, self._picture.heading), share, self._selected.get(self.active.name))
        self._placed = self.spot.key if self.spot else None

    def _show_panels(self) -> None:
        if scene := self._scene:
            selected = self.spot

            def sketches(own: list[Panel], width: int) -> Iterator[Sketch]:
                return drawing.sketches(own * scene.is_wide, scene.sized(width, selected))

            self._panes.panels.show(partial(sketches, panels.under_the_picture(self.active)))
            self._panes.corner.show(partial(sketches, panels.under_the_details(self.active)))

    def on_board_moved(self) -> None:
        is_reading = self._result is None or self._result.report.node.capture.pending
        empty = (
            tr("Findings appear here as results arrive.") if is_reading else tr("No check applies to what was given.")
        )
        empty = tr("No line contains {word}. Esc shows all again.", word=self.word) if self.word else empty
        self._details.show(self.spot, self._result, empty)
        self._show_panels()
        self._draw_rule()
        self.call_after_refresh(self._draw_rule)  # by then it is known whether the details fit

    def _draw_rule(self) -> None:
        name = self.nodes[0].name if self._result and self.active is not FIRST else None
        notes = [tr("{name} (n: next)", name=name)] * bool(name)
        notes += [f"/{self.word}"] * bool(self.word) + self._board.out_of_sight
        notes += [tr("Space: more")] * (self._details.max_scroll_y > 0)
        tail, width = plain(f" {'  '.join(notes)} " * bool(notes) + "──", "muted"), self._panes.details_width - PADDING
        spot = self.spot
        title = spot and (spot.findings[0].code if spot.is_finding else with_labels(spot.title))
        head = fitted(plain("──", "muted") + plain(f" {title} " if title else "", "heading"), width - tail.cell_len)
        self._rule.show(Text.assemble(head, ("─" * (width - head.cell_len - tail.cell_len), "dim"), tail))

    def page(self, step: int) -> None:
        board = self._board
        if any(note[0] in "↑↓" for note in board.out_of_sight):
            board.action_page(step)
        else:
            self._details.page(step)


def _arranged(view: View, scene: Scene) -> tuple[Picture, Arrangement]:
    """Draw a view and choose its arrangement.

    A picture that does not fit beside the details goes across. Without a panel, the details then take the whole width.
    """
    if scene.is_wide and not view.across:
        room = left_width(scene.width + PADDING) - PADDING
        picture = drawing.drawn(view, scene.sized(room))
        if view is FIRST or all(width_of(line) <= room for line in picture.lines):
            return picture, "beside"
    picture = drawing.drawn(view, scene)
    first = scene.sized(scene.width, next((cell.spot for line in picture.lines for cell in line if cell.spot), None))
    has_panels = scene.is_wide and any(drawing.applies(panel, first) for panel in panels.under_the_picture(view))
    return picture, "across" if has_panels else "stacked"
