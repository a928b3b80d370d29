"""Tones and themes. Node text is only ever passed as `Text`, so nothing in it is read as markup."""

import re

from rich import _wrap
from rich.cells import cell_len
from rich.console import RenderableType
from rich.table import Table
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from nodetriage.base.cells import CLOSES, OPENS
from nodetriage.base.language import ENGLISH, HAN, current, in_sense, translatable
from nodetriage.base.text import printable

# The terminal's own eight colours. A richer terminal takes them from the palettes below.
STYLES = {
    "critical": "red",
    "warning": "yellow",
    "unknown": "magenta",
    "ok": "green",
    "info": "cyan",
    "muted": "dim",
    "heading": "bold",
}
STANDING_TONES = {"supported": "warning", "unchecked": "unknown", "unlikely": "muted"}  # for possible causes
STANDINGS = {
    "supported": in_sense("by evidence", "supported"),
    "unchecked": translatable("unchecked"),
    "unlikely": translatable("unlikely"),
}


def _palette(background: str, foreground: str, colours: str) -> TerminalTheme:
    def rgb(colour: str) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(colour)
        return red, green, blue

    return TerminalTheme(rgb(background), rgb(foreground), [rgb(colour) for colour in colours.split()])


DARK = _palette("121212", "e0e0e0", "121212 ff6b6b 6fcf97 f2c94c 6ea8fe c9a0ff 7fb8e6 e0e0e0")
LIGHT = _palette("e0e0e0", "1f1f1f", "1f1f1f b3001b 0b6b33 7a5200 1747a6 6b2fb3 075985 e0e0e0")


def break_lines_in_chinese() -> None:
    """Let lines break between Chinese characters, as Rich and Textual break only at spaces.

    Other text is unaffected.
    """
    if current() != ENGLISH:
        _wrap.re_word = re.compile(rf"\s*[{OPENS}]*(?:[^\s{HAN}]+|\S)[{CLOSES}]*\s*")


def plain(text: object, tone: str | None = None) -> Text:
    return Text.assemble((printable(str(text)), STYLES[tone] if tone else ""))


def badge(word: str, tone: str) -> Text:
    return Text.assemble((f" {word} ", f"bold reverse {STYLES[tone]}"))


def labelled(rows: list[tuple[str, RenderableType]]) -> Table:
    table = Table.grid(padding=(0, 1), expand=True)
    table.add_column(style="bold", width=max([8, *(cell_len(label) for label, _ in rows)]), no_wrap=True)
    table.add_column(ratio=1, overflow="fold")
    for label, content in rows:
        table.add_row(Text(label), content)
    return table
