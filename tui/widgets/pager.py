"""Shows the visible lines of a source of any size, wrapped, and marks the quoted lines and search matches."""

from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import Widget

from nodetriage.base.language import tr
from nodetriage.tui.lines import LONGEST_SHOWN, Lines
from nodetriage.tui.look import plain

_ABOVE_THE_CURRENT = 0.3  # the share of the height above the current line


class Pager(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "lines(1)", show=False),
        Binding("up,k", "lines(-1)", show=False),
        Binding("pagedown,space,ctrl+d,ctrl+f", "page(1)", show=False),
        Binding("pageup,ctrl+u,ctrl+b", "page(-1)", show=False),
        Binding("home,g", "end(-1)", show=False),
        Binding("end,G", "end(1)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.lines: Lines | None = None
        self.current = self._top = 0
        self._skipped = 0  # rows scrolled off the top line, if it is taller than the screen
        self.searched = ""
        self._quoted: set[int] = set()  # by line number
        self._follows = True  # the current line stays in place until the user scrolls

    def open(self, lines: Lines, quoted: set[int], current: int) -> None:
        self.lines, self._quoted = lines, quoted
        self.go_to(current)

    def go_to(self, index: int) -> None:
        self.current, self._follows = index, True
        self._set_top(self._before(index, int(self.size.height * _ABOVE_THE_CURRENT)))

    def on_resize(self) -> None:
        if self._follows:
            self.go_to(self.current)

    def _rows(self, index: int) -> list[Text]:
        assert self.lines
        number, content = self.lines.line(index)
        digits = len(str(self.lines.line(len(self.lines) - 1)[0]))
        text = plain(content.expandtabs(8), "warning" if number in self._quoted else None)
        if self.searched:
            text.highlight_words([self.searched], "reverse", case_sensitive=False)
        room = max(10, self.size.width - digits - 2)
        parts = text.wrap(self.app.console, room, overflow="fold") or [Text()]
        mark = ">" if index == self.current else "*" if number in self._quoted else " "
        margin = plain(f"{number:>{digits}}{mark} ", "heading" if mark == ">" else "muted")
        rows = [(margin if at == 0 else Text(" " * (digits + 2))) + part for at, part in enumerate(parts)]
        skipped = number - (self.lines.line(index - 1)[0] if index else 0) - 1
        return [plain(" " * (digits + 2) + tr("({number:,} lines not kept)", number=skipped), "muted")] * (
            skipped > 0
        ) + rows

    def _before(self, index: int, rows: int) -> int:
        """Return the earliest line such that the lines from it up to `index` fit into `rows` rows."""
        while self.lines and index > 0 and (rows := rows - len(self._rows(index - 1))) >= 0:
            index -= 1
        return index

    def _set_top(self, top: int) -> None:
        count = len(self.lines) if self.lines else 1
        self._top = max(0, min(top, self._before(count, self.size.height), count - 1))
        self._skipped = 0
        self.refresh()

    def _in_sight(self) -> list[list[Text]]:
        shown, left = [], self.size.height + self._skipped
        for index in range(self._top, len(self.lines) if self.lines else 0):
            shown.append(self._rows(index))
            if (left := left - len(shown[-1])) <= 0:
                break
        return shown

    def render(self) -> Text:
        return Text("\n").join([row for rows in self._in_sight() for row in rows][self._skipped :][: self.size.height])

    def _move(self, top: int) -> None:
        self._follows = False
        self._set_top(top)

    def _move_within(self, rows: int) -> bool:
        """Scroll within a tall top line, and return whether it had more to show in that direction."""
        hidden = len(self._rows(self._top)) - self.size.height if self.lines else 0
        before, self._skipped = self._skipped, max(0, min(self._skipped + rows, hidden))
        self.refresh()
        is_at_the_end = rows > 0 and self._skipped > 0 and self._top + 1 == len(self.lines or ())
        return self._skipped != before or is_at_the_end

    def action_lines(self, step: int) -> None:
        if not self._move_within(step):
            self._move(self._top + step)

    def action_page(self, step: int) -> None:
        if self._move_within(step * (self.size.height - 1)):
            return
        earlier = min(self._top - 1, self._before(self._top, self.size.height - 1))
        self._move(self._top + max(1, len(self._in_sight()) - 1) if step > 0 else earlier)

    def action_end(self, step: int) -> None:
        self._move(len(self.lines) if self.lines and step > 0 else 0)
        self._move_within(step * LONGEST_SHOWN)

    def search_start(self, step: int) -> int:
        """Return where a search starts: next to the current line if it is visible, or else at the top of the screen."""
        return self.current + step if 0 <= self.current - self._top < len(self._in_sight()) else self._top

    def on_mouse_scroll_down(self) -> None:
        self.action_lines(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_lines(-3)
