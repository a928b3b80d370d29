"""Finds the layers around a log and removes them one by one. A reader is imported only when its sign is seen."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import place_marks
from nodetriage.facts.log_time import MONTHS, STAMPED
from nodetriage.inputs.exports import newest_first, wrapped
from nodetriage.inputs.exports.entry import Entry, Reader
from nodetriage.inputs.streams import MAX_READ_BYTES

_JSON_KEYS = ('"MESSAGE"', 'essage"', '"line"', '"Line"', '"log"', '"msg"', '"stream"', '"textPayload"', '"_raw"')
_OF_A_DOCUMENT = lazy(r'"resultType"\s*:\s*"streams"|"plays"\s*:\s*\[|"dmesg"\s*:\s*\[|"field"\s*:\s*"@|"_source"\s*:')
_OF_ANSIBLE = lazy(r"(?m)^\s*(?:(?:ok|changed|fatal|failed): \[|[\w.-]+ \| [A-Z]+)[^\n]{0,400}?=> ?(\{|$)")
_OF_KUBERNETES = lazy(r'(?m)^(?: {0,4}|\{)"apiVersion"\s*:')
_OF_THE_JOURNAL = lazy(r"(?m)^(?:__REALTIME_TIMESTAMP=\d|\S+ \d{4}-[\d :.-]+ \S+ \[s=\w+;)")
_OF_A_TABLE = lazy(
    r"(?im)(?:^|[,;\t]) *\"? *[@_]?(?:message|line|log|source|raw|textpayload|body|content) *\"? *(?:[,;\t]|$)"
)
_OF_LABELS = lazy(
    r"(?m):\d\d[\dZ.:+-]*(?:\t| \{| i-| \S+/)|\t\ufeff?\d{4}-"
    r"|^(?:\x1b\S+|(?:[a-z\d.-]+ )?[a-z\d.]+-[a-z\d.-]+) \S+ ",
    signs=(":", "\t", "\x1b", "-"),
)
_OF_A_HEADER = lazy(
    r"(?m)^(?:\[\d{4}-\S+ )?(?:\[from \S+ )?(?:[\w./-]+: ?)?"
    r"(?:(?:\d+ )?<\d{1,3}>[\dA-Z]|\w{3} \d{4}-\d\d-|1\d{9}\.\d{6} "
    rf"|\[ *\d+\.\d{{6}} [ <]|(?:\[\S+ +| ?)(?!(?:{'|'.join(MONTHS)}) )[^\s\[\]]{{2,10}} +\d\d? \d\d:\d\d:\d\d)",
    signs=("<", "-", ".", ":"),
)
_OF_A_MAIL = lazy(r"(?m)^.{70,75}=$|=3D\S")
# Mail encodes only the equals sign, white space, a line's first letter and characters that are not printable ASCII.
_BARE_EQUALS = lazy(r"=(?!3D|20|2E|46|1B|[089A-F][0-9A-F]|$)")
_OF_A_MAILS_HEAD = lazy(r"Content-|--|Subject:|\t[\w-]+=(?!3D)")
_BEGINS_JSON = lazy(r"data: |\x1e|\{|[\w.-]+: [\[{]|[\w.-]+ \| ")
_BEGINS_A_RECORD = lazy(r"__CURSOR=|\S+ \d{4}-")
_HEAD = 2**12  # characters in which a table's header or the labels of lines must show


class Layers:
    """The layers that were found around one text. It reads that text whole, or piece by piece."""

    def __init__(self, sample: str, is_whole: bool) -> None:
        self._readers: list[Reader] = []
        self._is_whole, self._is_table = is_whole, False
        self._starts = STAMPED  # fits a line with which a record begins
        self._lines, self._text = sample.split("\n"), sample
        self._places: Iterable[int] = range(1, len(self._lines) + 1)
        self._is_changed = False
        for find in (self._mail, self._wrapping, self._export, self._headers, self._order):
            for reader in find():
                self._readers.append(reader)
                lines, self._places = _through(reader, self._lines, self._places)
                self._is_changed |= lines != self._lines
                self._lines, self._text = lines, "\n".join(lines)
        self._in_file = array("I")
        self._pieces: list[int] = []  # how many lines each has
        self._turned = 0

    def __bool__(self) -> bool:
        return self._is_changed or (bool(self._readers) and not self._is_whole and self._starts is _BEGINS_JSON)

    def whole(self) -> str:
        return "\n".join([self._text, *place_marks(enumerate(self._places, 1))])

    def _mail(self) -> Iterator[Reader]:
        text = self._text
        if ("=\n" in text or "=3D" in text) and _OF_A_MAIL.search(text) and _is_quoted_printable(self._lines):
            yield _quoted_printable

    def _wrapping(self) -> Iterator[Reader]:
        if len(self._text.strip()) > len(self._lines[0]) and (
            reader := wrapped.reader_for(self._lines, self._is_whole)
        ):
            yield reader

    def _export(self) -> Iterator[Reader]:
        text = self._text
        of_ansible = {found[1] for found in _OF_ANSIBLE.finditer(text)} if " =>" in text else set()
        if "" in of_ansible or "| (stdout)" in text:
            from nodetriage.inputs.exports import ansible

            self._starts = _BEGINS_JSON
            yield ansible.read
        if ("MESSAGE=" in text or "\nMESSAGE\n" in text) and _OF_THE_JOURNAL.search(text):
            from nodetriage.inputs.exports import journal

            self._starts = _BEGINS_A_RECORD
            yield journal.read
        elif table := self._table():
            self._is_table = True
            yield table
        elif "{" in of_ansible or self._holds_json():
            from nodetriage.inputs.exports import json_records

            self._starts = _BEGINS_JSON
            yield json_records.read
        elif _OF_LABELS.search(text, 0, _HEAD):
            from nodetriage.inputs.exports import labelled

            yield from filter(None, [labelled.reader_for(self._lines)])

    def _table(self) -> Reader | None:
        if not _OF_A_TABLE.search(self._text, 0, _HEAD):
            return None
        from nodetriage.inputs.exports.tables import table_in

        return table_in(self._lines)

    def _holds_json(self) -> bool:
        text = self._text
        if "{" not in text or not (any(key in text for key in _JSON_KEYS) or '"plays"' in text):
            return False
        if '"apiVersion"' in text and _OF_KUBERNETES.search(text):
            return False
        from nodetriage.inputs.exports.json_records import has_records

        # A large log with a few such lines would pay for the reader on all the others.
        is_mostly_json = self._is_whole or text.count('"') > 2 * len(self._lines) or len(text) > 2000 * len(self._lines)
        return is_mostly_json and (bool(_OF_A_DOCUMENT.search(text)) or has_records(self._lines))

    def _headers(self) -> Iterator[Reader]:
        if _OF_A_HEADER.search(self._text):
            from nodetriage.inputs.exports.headers import Headers

            yield Headers()

    def _order(self) -> Iterator[Reader]:
        if len(self._lines) > 2 and newest_first.is_turned(self._lines):
            yield newest_first.read

    def pieces(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Unwrap a large text in pieces. Each piece is in order, and `renumbered` orders the pieces afterwards."""
        held, first = bytearray(), 1
        for chunk in chunks:
            held += chunk
            if cut := self._cut(held, len(chunk)) or len(held) * (len(held) > MAX_READ_BYTES):
                lines = held[:cut].decode(errors="replace").removeprefix("\ufeff").removesuffix("\n").split("\n")
                del held[:cut]
                yield self._piece(lines, first)
                first += len(lines)
        yield self._piece(held.decode(errors="replace").removeprefix("\ufeff").split("\n"), first)

    def _cut(self, held: bytearray, fresh: int) -> int:
        """Return where the last record begins. A JSON document is held back until it ends."""
        end = last = held.rfind(b"\n", len(held) - fresh)
        quotes = held.count(b'"', 0, end) if self._is_table else 0
        while end > 0 and last - end < 2**17:
            start = held.rfind(b"\n", max(0, end - 2**17), end)
            quotes -= held.count(b'"', max(start, 0), end) if self._is_table else 0
            line = held[start + 1 : start + 200].decode(errors="replace")
            if start > 0 and (quotes % 2 == 0 if self._is_table else self._starts.match(line)):
                return start + 1
            end = start
        return 0 if self._starts is _BEGINS_JSON else last + 1

    def _piece(self, lines: list[str], first: int) -> bytes:
        places: Iterable[int] = range(first, first + len(lines))
        for reader in self._readers:
            lines, places = _through(reader, lines, places)
        own = array("I", places)
        self._in_file += own
        self._pieces.append(len(own))
        self._turned += len(own) * (1 if own and own[len(own) // 4] > own[len(own) * 3 // 4] else -1)
        return "".join(("\n".join(lines), "\n" * bool(lines))).encode(errors="replace")

    def renumbered(self, numbers: Iterable[int]) -> dict[int, tuple[int, int]]:
        """For each of these lines of the pieces: its number with the oldest piece first, and its line in the file."""
        starts, total = list(accumulate(self._pieces, initial=0)), len(self._in_file)
        moved = {}
        for number in numbers:
            piece = min(bisect_right(starts, number - 1), len(starts) - 1)
            new = total - starts[piece] + number - starts[piece - 1] if self._turned > 0 else number
            moved[number] = new, self._in_file[min(number, total) - 1]
        return moved


def _through(reader: Reader, lines: list[str], places: Iterable[int]) -> tuple[list[str], list[int]]:
    """The lines that a reader gives, each with its line in the file."""
    before, entries = list(places), list(reader(lines))
    after = "\n".join([each.text for each in entries]).split("\n") if entries else []
    if len(after) == len(entries):
        return after, [before[each.at] for each in entries]
    return after, [before[each.at] for each in entries for _ in range(each.text.count("\n") + 1)]


def _is_quoted_printable(lines: list[str]) -> bool:
    """Whether this is quoted-printable, in which `=` only ends a broken line or precedes a byte's code."""
    encoded = [line for line in lines if "=" in line and not _OF_A_MAILS_HEAD.match(line)]
    return bool(encoded) and sum(len(line) <= 77 and not _BARE_EQUALS.search(line) for line in encoded) >= 0.9 * len(
        encoded
    )


def _quoted_printable(lines: list[str]) -> Iterator[Entry]:
    import quopri

    start = 0
    for at, line in enumerate(lines):
        if not (line.endswith("=") and len(line) > 70 and not line.endswith("==")) or at == len(lines) - 1:
            encoded = "\n".join(lines[start : at + 1]).encode(errors="replace")
            yield Entry(start, quopri.decodestring(encoded).decode(errors="replace"))
            start = at + 1
