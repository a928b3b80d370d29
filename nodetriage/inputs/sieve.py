"""Reduces a log of any size to the lines that matter, in constant memory. It always reads to the end.

One search finds the words of the catalogue and of the parsers. Among similar messages, the first few and the last few
are kept, and the rest are counted.
"""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from nodetriage.base.alike import VOLATILE, traits
from nodetriage.base.word_search import WordSearch
from nodetriage.facts.document import MAX_LINE, place_marks, skip_mark
from nodetriage.inputs.excerpts import AFTER_A_WORD, BEFORE_A_WORD, Excerpts
from nodetriage.inputs.rank_lines import RankLines
from nodetriage.knowledge import catalogue
from nodetriage.knowledge.signature import LEFTOVER, Signature
from nodetriage.parse.logs.hit import RESTARTS
from nodetriage.parse.logs.reader import FOLLOWING_LINES, KERNEL_LINE
from nodetriage.parse.parser import Parser
from nodetriage.parse.split.passages import HEADING_WORDS, heading_host

_FIRST_OF_A_KIND, _LAST_OF_A_KIND = 3, 5
# Limits per signature: beyond the first, different wordings count as alike, and beyond the second, different devices
# too.
_WORDINGS, _IDENTITIES = 200, 4000
_ENDS = 2**16  # bytes kept whole at the start and at the end, where people put their commands
_AROUND_A_WORD = 2**11
_MAX_REMEMBERED = 50_000
_STAMP = re.compile(rb"\[[\w :.-]{8,30}\] |\w{3} [ \d]\d [\d:.]{8,15} |\d{4}-[\d-]{5}[T ][\d:.,+Z-]{8,24} ")
_UPTIME = re.compile(rb"\[ *\d+\.\d{6}\] ")
_HOST = re.compile(rb"\[from [\w.-]+|[\w.-]+(?= kernel:|: (?:\[|\w{3} [ \d]\d \d))|")
_MAX_HEADINGS = 20_000
_MAY_BE_A_HEADING = re.compile(rb"-{15,16}$|[\w.-]+ \| [A-Z]+ \| rc=|\S*? ?\[?[\w.-]+@[^#$]{1,200}[#$] |uname: ")
_PROCESS = re.compile(rb"[\w.-]{1,64}:\d+:(?=\d+ \[)")

_Lines = tuple[tuple[int, bytes], ...]


@lru_cache(maxsize=1)
def _search_for(words: tuple[str, ...]) -> WordSearch:
    return WordSearch(words, for_large_text=True)


class _Kind:
    """Similar messages. Each is kept with the restarts before it, which show whether it came back after one."""

    def __init__(self, signature: Signature, has_context: bool) -> None:
        self.signature, self.has_context = signature, has_context
        self.seen = 0
        self.last: deque[tuple[int, bytes, _Lines]] = deque(maxlen=_LAST_OF_A_KIND)
        self.restarts: _Lines = ()
        self.returned: tuple[int, bytes, _Lines] | None = None  # the first message since the latest restart


class Sieve:
    """Takes a text chunk by chunk. Lines are counted from 1."""

    def __init__(self, parsers: Sequence[Parser]) -> None:
        self._kept: dict[int, bytes] = {}
        self._excerpts = Excerpts(parsers, self._kept)
        self._ranks = RankLines(self._kept)
        own, self._step_words = catalogue.words_of_large_logs()
        self._own_words = set(own)
        self._search = _search_for((*own, *self._excerpts.words, *HEADING_WORDS))
        self._carried, self._start, self._number = b"", 0, 1  # the text not yet searched begins at `_start`
        self._by_text: dict[bytes, tuple[_Kind | None, Sequence[Parser], bytes]] = {}
        self._by_traits: dict[tuple[bytes, ...], _Kind | None] = {}
        self._ordinary: set[bytes] = set()  # shapes that only hold a parser's word by chance
        self._kinds: dict[tuple[object, ...], _Kind] = {}
        self._kinds_of: Counter[Signature] = Counter()
        self._restarts: dict[bytes, _Lines] = {}  # the latest restart of each kind, by host
        self._latest_restart: dict[bytes, dict[str, tuple[int, bytes]]] = {}
        self._progress: dict[bytes, tuple[int, bytes]] = {}  # each process's latest line of progress
        self._wants_a_step = False
        self._section, self._headings = b"", 0  # the host that the latest prompt or heading names

    def feed(self, chunk: bytes, is_last: bool) -> None:
        """Take one chunk. Its end is held for the next chunk, so that every line is seen with what follows it."""
        text, start = self._carried + chunk, self._start
        stop = len(text) if is_last else max(start, text.rfind(b"\n", 0, max(0, len(text) - AFTER_A_WORD)) + 1)
        stop = len(text) - _AROUND_A_WORD if len(text) - stop > MAX_LINE else stop
        if self._number == 1:
            self._keep_lines(text[: text.rfind(b"\n", 0, _ENDS) + 1], 1)
        if is_last:
            tail = max(start, text.find(b"\n", max(0, len(text) - _ENDS)) + 1)
            self._keep_lines(text[tail:], self._number + text.count(b"\n", start, tail))
        self._ranks.search(text, start, stop, self._number)
        number = self._search_lines(text, start, stop)
        self._excerpts.sample(text, start, stop, self._number)
        if self._wants_a_step:
            self._keep_last_step(text, start, stop)
        cut = text.find(b"\n", max(0, stop - BEFORE_A_WORD), stop) + 1 or stop
        self._carried, self._start, self._number = text[cut:], stop - cut, number
        self._excerpts.shift(cut)

    def _keep_lines(self, text: bytes, number: int) -> None:
        self._kept.update(enumerate(text.splitlines(), number))

    def _search_lines(self, text: bytes, start: int, stop: int) -> int:
        number, counted, line_end = self._number, start, start
        for end in self._search.ends(text):
            if end <= line_end:
                continue
            if end > stop:
                break
            line_start = text.rfind(b"\n", counted, end) + 1 or counted
            number, counted = number + text.count(b"\n", counted, line_start), line_start
            line_end = text.find(b"\n", end, end + _AROUND_A_WORD)
            if line_end < 0:  # of a very long line, each stretch around a word is looked at
                line_end = min(len(text), end + _AROUND_A_WORD)
            self._see(number, text, max(line_start, end - _AROUND_A_WORD), line_end)
        return number + text.count(b"\n", counted, stop)

    def _see(self, number: int, text: bytes, start: int, end: int) -> None:
        # A flood of one message differs only in its time, so the work on the rest of it is done once.
        line, stamp = text[start:end], _STAMP.match(text, start)
        message = text[stamp.end() : end] if stamp else line
        if stamp and b"kernel: [" in message:
            message = _UPTIME.sub(b"", message, 1)
        kind, parsers, host = self._by_text.get(message) or self._learn(number, message, text, start, end)
        for parser in parsers:
            self._excerpts.see(parser, number, text, start, end)
        if kind is None:
            return
        if kind.signature.kind in RESTARTS:
            latest = self._latest_restart.setdefault(host, {})
            latest[kind.signature.kind] = number, line
            self._restarts[host] = tuple(latest.values())
        if kind.signature.role == "progress":
            if (process := _PROCESS.search(line, 0, 300)) and len(self._progress) < _MAX_REMEMBERED:
                self._progress[process[0]] = number, line
        elif self._kept.get(number, b"").find(line) >= 0:
            return
        elif kind.seen >= _FIRST_OF_A_KIND and self._ranks.wants_error(line, kind.signature):
            self._keep(number, line, ())
            return
        beside = restarts = self._restarts.get(host, ())
        if kind.has_context:
            beside += tuple(enumerate(_following(text, end), number + 1))
        kind.seen += 1
        if kind.seen <= _FIRST_OF_A_KIND:
            self._keep(number, line, beside)
        else:
            kind.last.append((number, line, beside))
            kind.returned = kind.returned if restarts is kind.restarts else kind.last[-1]
        kind.restarts = restarts

    def _keep(self, number: int, line: bytes, beside: _Lines) -> None:
        known = self._kept.get(number, b"")
        self._kept[number] = known if line in known else (known + b" " * bool(known) + line)[:MAX_LINE]
        for other, text in beside:
            self._kept.setdefault(other, text)

    def _learn(
        self, number: int, message: bytes, text: bytes, start: int, end: int
    ) -> tuple[_Kind | None, Sequence[Parser], bytes]:
        for remembered in (self._by_text, self._by_traits, self._ordinary):
            if len(remembered) > _MAX_REMEMBERED:
                remembered.clear()
        if _MAY_BE_A_HEADING.match(message) and self._is_heading(number, text, start):
            return None, (), b""
        if (shape := message.translate(None, VOLATILE)) in self._ordinary:
            return None, (), b""
        line = text[start:end].decode(errors="replace")
        own = (*traits(message), self._section)
        looked_below: list[bool] = []

        def following() -> list[str]:
            looked_below.append(True)
            return [each.decode(errors="replace").rpartition("NVRM:")[2].strip() for each in _following(text, end)]

        if own not in self._by_traits:
            meaning = catalogue.identify(line, catalogue.search().all_in(line), following)
            match = next(iter(meaning.events), meaning.match)
            is_told = match and match.signature.role not in ("ignored", "step")
            self._by_traits[own] = self._kind(match.signature, own, bool(looked_below)) if match and is_told else None
            if match and match.signature.role in LEFTOVER and not KERNEL_LINE.search(line):
                self._wants_a_step = True
        host, words = _HOST.match(message), self._search.all_in(line)
        learnt = self._by_traits[own], self._excerpts.wanting(line, words), self._section + (host[0] if host else b"")
        if _MAY_BE_A_HEADING.match(message):
            return learnt  # the next similar line may be a heading
        if not learnt[1] and words.isdisjoint(self._own_words):
            self._ordinary.add(shape)
        if looked_below and not learnt[0]:
            del self._by_traits[own]
        elif len(message) < 500:
            self._by_text[message] = learnt
        return learnt

    def _is_heading(self, number: int, text: bytes, start: int) -> bool:
        """Keep a heading that names a host. Without it, one host's boot would end another host's fault."""
        lines = text[start : start + _AROUND_A_WORD].split(b"\n", 3)[:3]
        host, length = heading_host([line.decode(errors="replace").rstrip() for line in lines])
        if not host or (host.encode() == self._section and length == 1) or self._headings >= _MAX_HEADINGS:
            return False
        self._section, self._headings = host.encode(), self._headings + 1
        self._kept.update(enumerate(lines[:length], number))
        self._by_text.clear()
        return True

    def _kind(self, signature: Signature, own: tuple[bytes, ...], has_context: bool) -> _Kind:
        if (kind := self._kinds.get(own)) is None:
            count = self._kinds_of[signature]
            key = own if count < _WORDINGS else (signature, *own[1:]) if count < _IDENTITIES else (signature,)
            self._kinds_of[signature] += key not in self._kinds
            kind = self._kinds.setdefault(key, _Kind(signature, has_context))
        return kind

    def _keep_last_step(self, text: bytes, start: int, stop: int) -> None:
        """Keep the last training step, since a later step excuses an unknown program's error."""
        if (at := max(text.rfind(word.encode(), start, stop) for word in self._step_words)) >= 0:
            line_start = max(text.rfind(b"\n", 0, at) + 1, at - _AROUND_A_WORD)
            line = text[line_start : at + _AROUND_A_WORD].partition(b"\n")[0]
            self._kept.setdefault(self._number + text.count(b"\n", start, at), line)

    def result(self, renumbered: Callable[[Iterable[int]], dict[int, tuple[int, int]]] | None = None) -> bytes:
        """Return the kept lines.

        `renumbered` gives an export's lines their new numbers, and their lines in the file.
        """
        self._excerpts.finish()
        stands_for = {}
        for kind in (kind for kind in self._kinds.values() if kind.last):
            late = {*kind.last, kind.returned or kind.last[0]}
            stands_for[kind.last[0][0]] = kind.seen - _FIRST_OF_A_KIND - len(late) + 1
            for each in late:
                self._keep(*each)
        for process in {each for line in self._kept.values() for each in _PROCESS.findall(line, 0, 300)}:
            if process in self._progress:
                self._keep(*self._progress[process], ())
        parts, expected, marks = [], 1, []
        if renumbered:
            moved = renumbered(self._kept)
            self._kept = {moved[number][0]: line for number, line in self._kept.items()}
            stands_for = {moved[number][0]: times for number, times in stands_for.items()}
            marks = place_marks(sorted(moved.values()))
        for number in sorted(self._kept):
            if number != expected or stands_for.get(number, 1) > 1:
                parts.append(skip_mark(number, stands_for.get(number, 1)).encode())
            parts.append(self._kept[number])
            expected = number + 1
        return b"\n".join([*parts, "\n".join(marks).encode()])


def _following(text: bytes, end: int) -> list[bytes]:
    return text[end : end + _AROUND_A_WORD].split(b"\n")[1:-1][:FOLLOWING_LINES]
