"""Lines of cells on the screen. Only those that change are sent to the terminal again."""

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from nodetriage.base.text import printable
from nodetriage.tui.look import STYLES
from nodetriage.tui.pictures.model import Cell, Line, Spot

_SELECTED = Style(reverse=True)


class Canvas(Widget):
    def __init__(self) -> None:
        super().__init__()
        self._drawn: list[list[Segment]] = []

    def paint(self, lines: list[Line], selected: Spot | None = None, left: int = 0) -> None:
        width = self.size.width
        before, self._drawn = self._drawn, [_segments(line, selected, left, width) for line in lines]
        for row in range(max(len(before), len(self._drawn))):
            if before[row : row + 1] != self._drawn[row : row + 1]:
                self.refresh(Region(0, row, width, 1))

    def render_line(self, y: int) -> Strip:
        strip = Strip(self._drawn[y] if y < len(self._drawn) else [])
        return strip.adjust_cell_length(self.size.width, Style.null()).apply_style(self.rich_style)


def _segments(line: Line, selected: Spot | None, left: int, width: int) -> list[Segment]:
    # A selected row is one bar, not a stripe for each tone.
    is_bar = sum(cell.spot is selected for cell in line) > 2
    # The highlight ends at the first graphic, which would show the opposite value in reverse video.
    end = next((at for at, cell in enumerate(line) if cell.graphic and cell.text), len(line))

    def style(at: int, cell: Cell) -> Style:
        own = Style.parse(STYLES[cell.tone]) if cell.tone else Style.null()
        if cell.spot is None or cell.spot is not selected or at >= end:
            return own
        return _SELECTED if is_bar or cell.tone == "muted" else own + _SELECTED

    strip = Strip(Segment(printable(cell.text).replace("\t", " "), style(at, cell)) for at, cell in enumerate(line))
    return list(strip.crop(left, left + width).simplify())
