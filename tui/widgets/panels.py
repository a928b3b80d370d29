"""Small pictures, one under another, in the room that the board leaves. A click opens a panel's view."""

from collections.abc import Callable, Iterable

from rich.cells import cell_len
from textual import events
from textual.message import Message

from nodetriage.base.language import tr
from nodetriage.tui.pictures.model import Cell, Line, Picture, Sketch, width_of
from nodetriage.tui.pictures.table import cut
from nodetriage.tui.widgets.canvas import Canvas

_FEWEST_ROWS = 4  # a title, a heading and two lines
_ALARMING = ("critical", "warning")


class Panels(Canvas):
    class Picked(Message):
        def __init__(self, name: str) -> None:
            super().__init__()
            self.name = name

    def __init__(self, at_the_bottom: bool = False) -> None:
        """With `at_the_bottom`, the panels stay in place while the content above them grows and shrinks."""
        super().__init__()
        self._at_the_bottom = at_the_bottom
        self._sketches: Callable[[int], Iterable[Sketch]] = lambda _: ()
        self._views: list[str | None] = []  # by row

    def show(self, sketches: Callable[[int], Iterable[Sketch]]) -> None:
        """`sketches` gets the width, and is read only as far as there is room."""
        self._sketches = sketches
        self._draw()

    def on_resize(self) -> None:
        self._draw()

    def _draw(self) -> None:
        width, height = self.size
        lines: list[Line] = []
        self._views = []
        for sketch in self._sketches(width) if self.display and height >= _FEWEST_ROWS else ():
            own = [*framed(sketch.title, sketch.picture, width, height - len(lines)), []]
            lines += own
            self._views += [sketch.view] * len(own)
            if height - len(lines) < _FEWEST_ROWS:
                break
        if self._at_the_bottom and (spare := height - len(lines)) > 0:
            lines, self._views = [*([] for _ in range(spare)), *lines], [*[None] * spare, *self._views]
        self.paint(lines[:height])

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and offset.y < len(self._views) and (name := self._views[offset.y]):
            self.post_message(self.Picked(name))


def framed(title: str, picture: Picture, width: int, height: int) -> list[Line]:
    """Put a picture under a titled rule.

    If lines must be dropped, those with a fault stay, and the rule gives a count.
    """
    heading = [picture.heading] if picture.heading else []
    lines, room = picture.lines, height - 1 - len(heading)
    tail = "──"
    if len(lines) > room:
        by_need = sorted(range(len(lines)), key=lambda at: not any(cell.tone in _ALARMING for cell in lines[at]))
        tail, lines = (
            tr(" {shown} of {number} lines ──", shown=room, number=len(lines)),
            [lines[at] for at in sorted(by_need[:room])],
        )
    head = [Cell("──", "muted"), Cell(f" {title} ", "heading")]
    rule = [*head, Cell("─" * (width - width_of(head) - cell_len(tail)) + tail, "muted")]
    return [cut(line, width) for line in (rule, *heading, *lines)]
