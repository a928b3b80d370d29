"""Arranges the board, the details and the panels. A wide terminal has the details on the right."""

from typing import Literal

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widget import Widget

from nodetriage.tui.widgets.board import Board
from nodetriage.tui.widgets.panels import Panels

WIDE = 140  # 80 columns for a picture, as on a small terminal, and 60 for the details
_DETAILS_SHARE, _WIDEST_DETAILS = 0.44, 110
PADDING = 2

# stacked: the board over the details. beside: the board and the panels, with the details on their right.
# across: the board, and under it the panels with the details on their right.
Arrangement = Literal["stacked", "beside", "across"]


def left_width(width: int) -> int:
    """Return the board's width when the details are beside it."""
    return max(80, width - min(round(width * _DETAILS_SHARE), _WIDEST_DETAILS))


class Panes(Vertical):
    def __init__(self, board: Board, *details: Widget) -> None:
        super().__init__(classes="-stacked -narrow")
        self.panels, self.corner = Panels(), Panels(at_the_bottom=True)  # under the board, and under the details
        self._board, self._about = board, Vertical(*details, self.corner, id="about-pane")
        self.details_width = 0

    def compose(self) -> ComposeResult:
        yield self._board
        yield self._about
        yield self.panels

    def arrange_as(self, arrangement: Arrangement, width: int) -> None:
        own = width if arrangement == "stacked" else width - left_width(width)
        classes = {f"-{arrangement}", "-wide" if width >= WIDE else "-narrow"}
        if classes != self.classes or own != self.details_width:
            self.details_width = own
            self.set_classes(classes)
            self._about.styles.width = own
