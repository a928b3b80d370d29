"""Detects what this terminal can show, and has a driver that survives a bad link."""

import codecs
import os
import re
import select
import signal
import unicodedata
from contextlib import suppress
from pathlib import Path

from rich.cells import cell_len
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver
from textual.events import Key, Paste

from nodetriage.tui.typeahead import wait_until_handled

_WITHOUT_GLYPHS = re.compile(r"linux|vt\d+|ansi")
_LOOK_ALIKES = {
    "─━╴╶╸╺▔–—": "-",  # noqa: RUF001
    "│┃▏▎▍▌▋▊▉▕▐": "|",
    "…·": ".",
    "■": "#",
    "→▶❯⏎": ">",  # noqa: RUF001
    "←◀": "<",
    "↑▲": "^",
    "↓▼": "v",
    "🔎": " ",
    **dict(zip("▁▂▃▄▅▆▇█", "_.-:=+*#", strict=True)),
}


def shows_unicode() -> bool:
    """Whether the terminal shows Unicode.

    Python turns the C locale into UTF-8 at start, so read the original locale.
    """
    environment = dict(os.environ)
    with suppress(OSError):
        entries = (entry.partition("=") for entry in os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0"))
        environment = {name: value for name, _, value in entries}
    locale = next(filter(None, map(environment.get, ("LC_ALL", "LC_CTYPE", "LANG"))), "")
    return "utf8" in locale.lower().replace("-", "") and not _WITHOUT_GLYPHS.fullmatch(os.environ.get("TERM", ""))


def shows_many_colours() -> bool:
    """Whether to use many colours. GNU screen garbles RGB, and a multiplexer's COLORTERM may be another terminal's."""
    term = os.environ.get("TERM", "")
    if term.startswith(("screen", "tmux")) or _WITHOUT_GLYPHS.fullmatch(term):
        os.environ.pop("COLORTERM", None)
    is_rich = term.endswith(("256color", "kitty")) or os.environ.get("COLORTERM") in ("truecolor", "24bit")
    return is_rich and "NO_COLOR" not in os.environ


class _AsciiTable(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        alike = next((plain for glyphs, plain in _LOOK_ALIKES.items() if character in glyphs), None)
        alike = alike or ("+" if "BOX DRAWINGS" in unicodedata.name(character, "") else "?")
        self[code] = character if character.isascii() else alike * cell_len(character)
        return self[code]


class TolerantDriver(LinuxDriver):
    """An input driver for bad links. Textual's own crashes on invalid UTF-8, and spins once its input has ended."""

    def run_input_thread(self) -> None:
        parser, decoder = XTermParser(self._debug), codecs.getincrementaldecoder("utf-8")("ignore")
        while not self.exit_event.is_set():
            if select.select([self.fileno], [], [], 0.1)[0]:
                if not (chunk := self._read()):
                    os.kill(os.getpid(), signal.SIGHUP)
                    return
                for event in parser.feed(text) if (text := decoder.decode(chunk)) else ():
                    self.process_message(event)
                    if isinstance(event, Key | Paste) and not self.exit_event.is_set():
                        wait_until_handled(self._app, self._loop, self.exit_event)
            for event in parser.tick():
                self.process_message(event)

    def _read(self) -> bytes:
        try:
            return os.read(self.fileno, 4096)
        except OSError:
            return b""


class AsciiDriver(TolerantDriver):
    _table = _AsciiTable()

    def write(self, data: str) -> None:
        super().write(data.translate(self._table))
