"""An observation as clean lines, and quotes from it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.base.text import printable
from nodetriage.capture.model import INPUT_PREFIX, Observation

_MAX_QUOTE = 400
MAX_LINE = 2**20
_SKIP_MARK = lazy(r"\[nodetriage: line (\d{1,12})(?:, for (\d{1,12}) like it)?\]")
_PLACE_MARK = lazy(r"\[nodetriage: line (\d{1,12}) was (\d{1,12}), step (-?\d{1,12})\]")
_CURLY_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")  # forums and chat programs put them in
_ODD_SPACE = lazy("[\u00a0\u2000-\u200a\u202f\u3000]")
_MAIL_QUOTING = lazy(r"^ {0,3}(?:> ?)+", re.MULTILINE)
# Colour codes that lost their escape byte on the way through a browser or a pager.
_STRIPPED_COLOUR = lazy(r"(?:\^\[|\ufffd|\u241b|\\x1b|\\033|\\e)?\[\d{1,2}(?:;\d{1,3})*m", signs=("[",))


def skip_mark(number: int, times: int = 1) -> str:
    """Return the mark for skipped lines in a reduced log: the next line's number, and how many lines it represents."""
    return f"[nodetriage: line {number}{f', for {times} like it' * (times > 1)}]"


Places = list[tuple[int, int, int]]  # runs of lines: first line number, its line in the file, step per line


def place_marks(lines: Iterable[tuple[int, int]]) -> list[str]:
    """Return the marks that end an unwrapped text and map its lines back to the file.

    `lines` holds pairs of a line's number in the text and its number in the file.
    """
    runs: Places = [(0, 0, 1)]
    for number, place in lines:
        start, first, step = runs[-1]
        if first + (number - start) * step != place:
            if start and number == start + 1:
                runs[-1] = start, first, place - first
            else:
                runs.append((number, place, 1))
    return [f"[nodetriage: line {number} was {place}, step {step}]" for number, place, step in runs[1:]]


class Quote(Struct, frozen=True, omit_defaults=True):
    """Evidence: a line of a source, counted from 1."""

    source: str
    line: int
    text: str
    file_line: int = 0  # the line in the user's file, if unwrapping changed the number

    @property
    def shown_line(self) -> int:
        return self.file_line or self.line


class Document(Struct, frozen=True):
    observation: Observation
    source: str
    lines: list[str]
    numbers: list[int] | None = None  # each line's number in the file, if some lines were left out
    repeats: dict[int, int] = {}  # line number -> how many lines it represents
    whole: "Document | None" = None  # for a part: the whole file, with its prefixes
    places: Places = []
    hosts: list[str | None] = []  # each line's host, if a part holds lines from several hosts

    @classmethod
    def of(cls, observation: Observation) -> "Document":
        text = re.sub(r"\r+\n", "\n", observation.text).replace("\r", "\n")
        text = printable(text if text.isascii() else _ODD_SPACE.sub(" ", text))
        if observation.key.startswith(INPUT_PREFIX):
            text = _MAIL_QUOTING.sub("", _STRIPPED_COLOUR.sub("", text))
            text = text if text.isascii() else text.translate(_CURLY_QUOTES)
        source = printable(observation.key.removeprefix(INPUT_PREFIX))
        lines = [line[:MAX_LINE].rstrip() for line in text.split("\n")]
        if "[nodetriage: line " not in text:
            return cls(observation, source, lines)
        places = []
        while len(lines) > 1 and (mark := _PLACE_MARK.fullmatch(lines[-1])):
            places.append((int(mark[1]), int(mark[2]), int(mark[3])))
            lines.pop()
        return cls(observation, source, *_numbered(lines), places=sorted(places))

    def part(self, lines: dict[int, str], hosts: dict[int, str | None] | None = None) -> "Document":
        """Return a document of some of these lines, given by index and perhaps without their prefixes."""
        indices = sorted(lines)
        numbers = [self.line_number(index) for index in indices]
        own = [lines[at] for at in indices]
        named = [hosts[at] for at in indices] if hosts and len(set(hosts.values())) > 1 else []
        whole = self.whole or self
        return Document(self.observation, self.source, own, numbers, self.repeats, whole, self.places, named)

    def host(self, index: int) -> str | None:
        return self.hosts[index] if self.hosts else None

    def line_number(self, index: int) -> int:
        return index + 1 if self.numbers is None else self.numbers[index]

    def file_line(self, number: int) -> int:
        """Return this line's number before the file was unwrapped, or 0 if it is the same."""
        if not self.places or not (after := bisect_right(self.places, number, key=lambda run: run[0])):
            return 0
        start, first, step = self.places[after - 1]
        return place if (place := first + (number - start) * step) != number and place > 0 else 0

    def index_of(self, quote: Quote) -> int:
        return quote.line - 1 if self.numbers is None else max(0, bisect_right(self.numbers, quote.line) - 1)

    def times(self, index: int) -> int:
        return self.repeats.get(self.line_number(index), 1)

    def original(self, quote: Quote) -> str:
        whole = self.whole or self
        return whole.lines[whole.index_of(quote)]

    @property
    def pasted(self) -> bool:
        """Whether the user gave this text, which may then be cut short, filtered or mixed with other output."""
        return self.observation.key.startswith(INPUT_PREFIX)

    def quote(self, index: int) -> Quote:
        index = min(index, len(self.lines) - 1)  # a string inside JSON can hold more lines than its file
        number = self.line_number(index)
        return Quote(self.source, number, self.lines[index].strip()[:_MAX_QUOTE], self.file_line(number))

    def quote_at(self, index: int, position: int) -> Quote:
        """Quote the whole line if it fits, or else the part from `position` on."""
        line = self.lines[index]
        start = position if len(line.strip()) > _MAX_QUOTE else 0
        return Quote(self.source, self.line_number(index), line[start : start + 2 * _MAX_QUOTE].strip()[:_MAX_QUOTE])

    def matches(self, pattern: re.Pattern[str]) -> Iterator[tuple[re.Match[str], Quote]]:
        for index, line in enumerate(self.lines):
            if found := pattern.search(line):
                yield found, self.quote(index)

    def blocks(self, start: re.Pattern[str], body: re.Pattern[str]) -> list[tuple[re.Match[str], Quote, list[str]]]:
        """Return each heading with its body lines. Any other line that is not blank ends a block."""
        blocks: list[tuple[re.Match[str], Quote, list[str]]] = []
        open_block = False
        for index, line in enumerate(self.lines):
            if heading := start.match(line):
                blocks.append((heading, self.quote(index), [line]))
                open_block = True
            elif open_block and body.match(line):
                blocks[-1][2].append(line)
            elif line.strip():
                open_block = False
        return blocks

    def command_above(self, index: int, pattern: re.Pattern[str], reach: int = 4) -> re.Match[str] | None:
        """Find the command that printed line `index`, in a prompt just above it or in a live source's name."""
        if not self.pasted:
            return pattern.search(self.source)
        above = [line for line in self.lines[max(0, index - 4 * reach) : index] if line.strip()][-reach:]
        return next((found for line in reversed(above) if (found := pattern.search(line))), None)


def _numbered(marked: list[str]) -> tuple[list[str], list[int], dict[int, int]]:
    lines, numbers, repeats, number = [], [], {}, 1
    for line in marked:
        if mark := _SKIP_MARK.fullmatch(line):
            number = int(mark[1])
            repeats[number] = int(mark[2] or 1)
        else:
            lines.append(line)
            numbers.append(number)
            number += 1
    return lines or [""], numbers or [1], repeats
