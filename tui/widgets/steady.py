"""Text that is sent to the terminal only when it changes."""

from rich.text import Text
from textual.widgets import Static


class Steady(Static):
    _lines: list[Text] | None = None

    def show(self, *lines: Text) -> None:
        if list(lines) != self._lines:
            is_resized = self._lines is None or len(lines) != len(self._lines)
            self._lines = list(lines)
            self.update(Text("\n").join(lines), layout=is_resized)


def fitted(line: Text, width: int) -> Text:
    line = line.copy()
    line.truncate(max(width, 1), overflow="ellipsis")
    return line
