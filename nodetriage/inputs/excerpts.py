"""What the parsers need of a large log: commands' output, rows of a table, and samples of a library's chatter."""

import re
from collections import Counter, deque
from collections.abc import Sequence
from itertools import chain

from nodetriage.base.alike import VOLATILE
from nodetriage.inputs import step_sample
from nodetriage.parse.parser import Parser

BEFORE_A_WORD, AFTER_A_WORD = 2**11, 2**16
# Limits on one parser's output: keep all up to the first size, then only new wordings up to the second, and always the
# last.
_ALL_BYTES, _NEW_BYTES = 2**21, 2**22
_AT_EACH_END = {"rows": 5000, "line": 4}
_PER_SHAPE, _PER_MESSAGE, _MAX_MESSAGES, _MAX_SHAPES = 32, 256, 2000, 100_000
_TIMED = rb"[^\n]{0,24}?(?:\d\d:\d\d:\d\d|\d\.\d{6}\])"
_IS_TIMED, _LOG_GOES_ON = re.compile(_TIMED), re.compile(rb"(?:\n" + _TIMED + rb"[^\n]*){8}")


class Excerpts:
    def __init__(self, parsers: Sequence[Parser], kept: dict[int, bytes]) -> None:
        self._kept = kept
        self._steps = step_sample.StepSample(parsers, kept)
        self._searched = [each for each in parsers if each.words and each.keeps not in ("samples", *step_sample.KEEPS)]
        self._sampled = [word.encode() for parser in parsers if parser.keeps == "samples" for word in parser.words]
        self.words = [word for parser in self._searched for word in parser.words]
        self._rows: dict[str, deque[tuple[int, bytes]]] = {}
        # The output that is being gathered: its parser, its first line's number, and where it ends in the chunk.
        self._kind, self._number, self._output, self._end, self._is_whole = "", 0, bytearray(), -1, True
        self._spent: Counter[str] = Counter()
        self._seen: set[int] = set()
        self._last: dict[str, tuple[int, bytes]] = {}
        self._shapes: Counter[bytes] = Counter()
        self._messages: Counter[bytes] = Counter()
        self._known_well = {b""}

    def wanting(self, line: str, words: set[str]) -> Sequence[Parser]:
        """Return the parsers that want this line. A word alone is not enough: the line must match the marker too."""
        listed = (parser for parser in self._searched if not words.isdisjoint(parser.words))
        # The second line is the first without the prefix of pdsh or a launcher.
        both = f"{line}\n{line.partition(': ')[2]}"
        return [parser for parser in listed if re.search(parser.marker or "", both, re.MULTILINE)]

    def see(self, parser: Parser, number: int, text: bytes, start: int, end: int) -> None:
        if most := _AT_EACH_END.get(parser.keeps):
            latest = self._rows.setdefault(parser.kind, deque(maxlen=most))
            # Another rank may have torn the row in two.
            for row in enumerate(text[start : end + BEFORE_A_WORD].split(b"\n", 2)[:2], number):
                if len(latest) < most:
                    self._kept.setdefault(*row)
                latest.append(row)
            return
        if start > self._end or len(self._output) > _ALL_BYTES // 2:
            self._close_output()
            first = text.find(b"\n", max(0, start - BEFORE_A_WORD), start) + 1 if start > BEFORE_A_WORD else 0
            self._end = max(self._end, first or start * (start > BEFORE_A_WORD))
            self._kind, self._number = parser.kind, number - text.count(b"\n", self._end, start)
            self._number += text.count(b"\n", start, self._end)
        elif self._is_whole:
            return
        stop = text.rfind(b"\n", start, start + AFTER_A_WORD) + 1 or end
        log = None if _IS_TIMED.match(text, start) else _LOG_GOES_ON.search(text, max(start, self._end - 1), stop)
        stop, self._is_whole = log.start() + 1 if log else stop, bool(log)
        self._output += text[self._end : stop]
        self._end = max(self._end, stop)

    def shift(self, dropped: int) -> None:
        """Note that the next chunk begins this many bytes into the last one."""
        self._end -= dropped

    def _close_output(self) -> None:
        output, spent = bytes(self._output), self._spent[self._kind]
        self._output.clear()
        marks = hash(output), hash(output.translate(None, VOLATILE))
        if marks[0] not in self._seen and (spent < _ALL_BYTES or (marks[1] not in self._seen and spent < _NEW_BYTES)):
            self._seen.update(marks)
            self._spent[self._kind] += len(output)
            self._kept.update(enumerate(output.splitlines(), self._number))
        else:
            self._last[self._kind] = self._number, output

    def sample(self, text: bytes, start: int, stop: int, number: int) -> None:
        """Sample a library's chatter. It can be most of a log, so it is thinned a whole chunk at a time."""
        self._steps.feed(text, start, stop, number)
        if not any(word in text for word in self._sampled):
            return
        shapes = text[start:stop].translate(None, VOLATILE).split(b"\n")
        if len(self._known_well) + len(self._shapes) > _MAX_SHAPES:
            self._shapes, self._known_well = Counter(), {b""}
        if self._known_well.issuperset(shapes):
            return
        for at, (shape, line) in enumerate(zip(shapes, text[start:stop].split(b"\n"), strict=True)):
            if shape in self._known_well:
                continue
            word = next((word for word in self._sampled if word in line), None)
            message = line.partition(word)[2].translate(None, VOLATILE)[:60] if word else b""
            is_listed = message in self._messages or len(self._messages) < _MAX_MESSAGES
            has_room = word and is_listed and self._messages[message] < _PER_MESSAGE
            self._shapes[shape] += 1
            if has_room:
                self._messages[message] += 1
                self._kept.setdefault(number + at, line[:BEFORE_A_WORD])
            if not has_room or self._shapes[shape] >= _PER_SHAPE:
                self._known_well.add(shape)

    def finish(self) -> None:
        self._steps.finish()
        self._close_output()
        for number, output in self._last.values():
            self._kept.update(enumerate(output.splitlines(), number))
        for row in chain.from_iterable(self._rows.values()):
            self._kept.setdefault(*row)
