"""Draws a picture with one spot selected, and moves the selection."""

from bisect import bisect_left
from typing import ClassVar

from msgspec import Struct
from rich.cells import cell_len
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message

from nodetriage.tui.pictures.model import Picture, Spot
from nodetriage.tui.widgets.canvas import Canvas

_LEFT_FOR_DETAILS = 3
_NEARBY = 300  # how many places are searched: several rows of the widest matrix


class _Place(Struct):
    row: int
    start: int
    end: int
    spot: Spot


class Board(Canvas, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "rows(1)", show=False),
        Binding("up,k", "rows(-1)", show=False),
        Binding("right,l", "across(1)", show=False),
        Binding("left,h", "across(-1)", show=False),
        Binding("ctrl+d,ctrl+f", "page(1)", show=False),
        Binding("ctrl+u,ctrl+b", "page(-1)", show=False),
        Binding("home,g", "rows(-1000000)", show=False),
        Binding("end,G", "rows(1000000)", show=False),
    ]

    class Moved(Message):
        """The selection or the visible lines have changed."""

    class Opened(Message):
        """The selected spot was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self._picture = Picture([])
        self._share: float | None = 1.0
        self._places: list[_Place] = []
        self._cursor: _Place | None = None
        self._top = self._left = self._widest = self._last_room = 0

    @property
    def spot(self) -> Spot | None:
        return self._cursor.spot if self._cursor else None

    @property
    def _room(self) -> int:
        return max(1, self.size.height - bool(self._picture.heading))

    @property
    def out_of_sight(self) -> list[str]:
        below = len(self._picture.lines) - self._top - self._room
        beyond = self._widest > self._left + self.size.width
        notes = {f"↑ {self._top}": self._top, f"↓ {below}": below > 0, "←": self._left, "→": beyond}
        return [note for note, applies in notes.items() if applies]

    def show(self, picture: Picture, share: float | None, key: str | None) -> None:
        """Selects the spot with this key, or else the first that is at fault."""
        is_resized = (self._height(picture), share) != (self._height(self._picture), self._share)
        self._picture, self._share = picture, share
        self._places, self._widest = _places(picture)
        named = (place for place in self._places if place.spot.key == key)
        # Of a GPU's row, the cell that is at fault says more than the GPU's name.
        marked = (place for place in self._places if place.spot.tone and place.start)
        faulty = (place for place in self._places if place.spot.tone)
        if is_resized:
            self.refresh(layout=True)
        self._select(next(named, None) or next(marked, None) or next(faulty, None) or next(iter(self._places), None))

    @staticmethod
    def _height(picture: Picture) -> int:
        return len(picture.lines) + bool(picture.heading)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        """Limit the board's height. A picture with no details under it may take all the room."""
        room = container.height
        most = room if self._share is None else min(round(room * self._share), room - _LEFT_FOR_DETAILS)
        return min(self._height(self._picture), max(2, most))

    def on_resize(self) -> None:
        """Scroll back when the board grows, since the first selection may have scrolled it while it was small."""
        self._top, self._last_room = max(0, self._top - max(0, self._room - self._last_room)), self._room
        self._select(self._cursor)

    def _select(self, place: _Place | None) -> None:
        self._cursor, width = place, self.size.width
        if place:
            self._top = min(place.row, max(self._top, place.row - self._room + 1))
            # Keep the lines above the first spot in sight.
            self._top = 0 if place.row == self._places[0].row < self._room else self._top
            self._left = 0 if place.end <= width else min(place.start, max(self._left, place.end - width))
        self._top = max(0, min(self._top, len(self._picture.lines) - self._room))
        visible = self._picture.lines[self._top : self._top + self._room]
        self.paint([*filter(None, [self._picture.heading]), *visible], self.spot, self._left)
        self.post_message(self.Moved())

    def action_rows(self, step: int) -> None:
        if (now := self._cursor) is None:
            return
        # The nearest rows are enough, however long the list is.
        rows, goal = self._places, min(max(now.row + step, self._places[0].row), self._places[-1].row)
        at = bisect_left(rows, goal, key=lambda place: place.row)
        ahead = [place for place in rows[max(0, at - _NEARBY) : at + _NEARBY] if (place.row - now.row) * step > 0]

        def cost(place: _Place) -> tuple[int, int]:
            aside = max(0, place.start - now.end, now.start - place.end)
            # In a tree, the next spot in the same column may be a few rows further on.
            return abs(place.row - now.row - step) + aside * (abs(step) == 1), abs(place.start - now.start)

        self._select(min(ahead, key=cost, default=now))

    def action_across(self, step: int) -> None:
        if (now := self._cursor) is None:
            return
        ahead = [place for place in self._places if (place.start >= now.end if step > 0 else place.end <= now.start)]
        near = [place for place in ahead if place.row == now.row] or [place for place in ahead if place.row < now.row]
        self._select(min(near, key=lambda place: (now.row - place.row, abs(place.start - now.start)), default=now))

    def action_page(self, step: int) -> None:
        self.action_rows(step * self._room)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or offset.y < bool(self._picture.heading):
            return
        row, column = offset.y - bool(self._picture.heading) + self._top, offset.x + self._left
        place = next((each for each in self._places if each.row == row and each.start <= column <= each.end), None)
        if place and place is self._cursor:
            self.post_message(self.Opened())
        elif place:
            self._select(place)

    def on_mouse_scroll_down(self) -> None:
        self.action_rows(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_rows(-1)


def _places(picture: Picture) -> tuple[list[_Place], int]:
    """Merge adjacent cells of one spot into places. Also return the width of the widest line."""
    places: list[_Place] = []
    widest = 0
    for row, line in enumerate(picture.lines):
        end = 0
        for cell in (cell for cell in line if cell.text):
            start, end = end, end + cell_len(cell.text)
            if places and places[-1].spot is cell.spot and places[-1].row == row:
                places[-1].end = end
            elif cell.spot:
                places.append(_Place(row, start, end, cell.spot))
        widest = max(widest, end)
    return places, widest
