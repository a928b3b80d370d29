"""Keeps what shows a job's speed in a large log: an even sample of steps, where they slowed, and the latest reports."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec import Struct

from nodetriage.base.text import printable
from nodetriage.base.word_search import WordSearch
from nodetriage.parse.parser import Parser
from nodetriage.parse.speed.step_lines import LONGEST_LINE, RANK, StepLine, step_in

KEEPS = ("steps", "reports", "records")
_SAMPLES = 400  # up to twice as many are kept
_LOOK_AHEAD = 6  # lines to search for a trainer's other formats
_RISE, _AROUND, _MAX_SEARCHES, _MAX_EDGES = 1.12, 5, 300, 8
_LAST_OF_A_RANK, _MAX_LAST = 12, 200_000
_FIRST_REPORTS, _LATEST = 2, {"reports": 12, "records": 200}
_STRANGERS = 20  # how many lines of other ranks may come between a report's rows

_Line = tuple[int, bytes]


class _Chunk:
    def __init__(self, text: bytes, start: int, number: int, hits: list[int]) -> None:
        self.text, self.hits = text, hits
        self._counted, self._number = start, number

    def raw(self, at: int) -> bytes:
        start = self.text.rfind(b"\n", max(0, at - LONGEST_LINE), at) + 1 or max(0, at - LONGEST_LINE)
        return self.text[start : start + LONGEST_LINE].partition(b"\n")[0]

    def line(self, at: int) -> _Line:
        self._number += self.text.count(b"\n", self._counted, at) - self.text.count(b"\n", at, self._counted)
        self._counted = at
        return self._number, self.raw(at)

    def with_rows(self, at: int) -> list[_Line]:
        """The line, and the rows of ranks that follow it."""
        lines = [self.line(at)]
        number, end = lines[0][0], self.text.find(b"\n", at)
        while end >= 0 and number - lines[-1][0] < _STRANGERS:
            start, end, number = end + 1, self.text.find(b"\n", end + 1), number + 1
            row = self.text[start:end] if end >= 0 else b""
            if row.endswith(b":"):
                break
            if b" rank " in row or b"Rank=" in row:
                lines.append((number, row[:LONGEST_LINE]))
        return lines


class _Sample(Struct):
    cost: float
    lines: list[_Line]


def _read(line: bytes) -> tuple[StepLine | None, bytes]:
    """Return the step in a line, and the tag of the rank that printed it."""
    text = printable(line.decode(errors="replace"))
    return step_in(text), tag[0].encode() if (tag := RANK.search(text, 0, 200)) else b""


def _median(values: Sequence[float]) -> float:
    return sorted(values)[len(values) // 2]


class StepSample:
    """Samples the steps. It has its own search with few words, which is ten times as fast as the sieve's."""

    def __init__(self, parsers: Sequence[Parser], kept: dict[int, bytes]) -> None:
        self._kept = kept
        self._keeps = {word: parser.keeps for parser in parsers if parser.keeps in KEEPS for word in parser.words}
        self._search = WordSearch(self._keeps, are_few=True)
        self._first: dict[str, list[list[_Line]]] = {}
        self._latest: dict[str, deque[list[_Line]]] = {}
        self._samples: list[_Sample] = []
        self._stride, self._seen = 1, 0
        self._lead: bytes | None = None  # the rank that is followed, if every rank prints its steps
        self._recent: deque[float] = deque(maxlen=_AROUND)
        self._end: list[_Line] = []  # the last step of the chunk before
        self._edges: list[list[_Line]] = []
        self._last_chunks: deque[_Chunk] = deque(maxlen=3)

    def feed(self, text: bytes, start: int, stop: int, number: int) -> None:
        if not self._keeps:
            return
        chunk = _Chunk(text, start, number, [])
        for word, everywhere in self._search.ends_by_word(text).items():
            ends = [end - 1 for end in everywhere if start < end <= stop]
            if self._keeps[word] == "steps":
                chunk.hits += ends
            else:
                self._keep_reports(word, chunk, ends)
        if chunk.hits:
            chunk.hits.sort()
            self._sample(chunk)
            self._last_chunks.append(chunk)

    def _keep_reports(self, word: str, chunk: _Chunk, ends: list[int]) -> None:
        first = self._first.setdefault(word, [])
        latest = self._latest.setdefault(word, deque(maxlen=_LATEST[self._keeps[word]]))
        has_rows = self._keeps[word] == "reports"
        first += map(chunk.with_rows, ends[: (_FIRST_REPORTS - len(first)) * has_rows])
        latest += (chunk.with_rows(at) if has_rows else [chunk.line(at)] for at in ends[-(latest.maxlen or 0) :])

    def _steps_from(self, chunk: _Chunk, index: int) -> Iterator[tuple[int, StepLine]]:
        """Yield the steps of the followed rank, each with its position."""
        places = {chunk.raw(at): at for at in chunk.hits[index : index + _LOOK_AHEAD]}  # a line may hold two words
        for line, at in places.items():
            step, tag = _read(line)
            if step and tag:
                self._lead = self._lead or tag
                if tag != self._lead and (own := self._of_the_lead(chunk, at)):
                    yield own
                    return
            if step:
                yield at, step

    def _of_the_lead(self, chunk: _Chunk, at: int) -> tuple[int, StepLine] | None:
        for _ in range(_LOOK_AHEAD):
            if (at := chunk.text.find(self._lead or b"", at + 1, at + 2**20)) < 0:
                self._lead = None
                break
            if step := _read(chunk.raw(at))[0]:
                return at, step
        return None

    def _probe(self, chunk: _Chunk, index: int) -> _Sample | None:
        """Sample a line of each format, and a cost in the best format that one checkpoint cannot change."""
        found = list(self._steps_from(chunk, index))
        if not found:
            return None
        best = min((step for _, step in found), key=lambda step: (step.bar is not None, bool(step.rate), step.form))
        places = {step.form: at for at, step in reversed(found)}
        costs = [step.cost for _, step in found if step.form == best.form][:3]
        return _Sample(min(costs), [chunk.line(at) for at in sorted(places.values())])

    def _sample(self, chunk: _Chunk) -> None:
        size = len(chunk.hits)
        while (self._seen + size) // self._stride > 2 * _SAMPLES:
            self._stride *= 2
            del self._samples[1::2]
        even = range(-self._seen % self._stride, size, self._stride)
        self._seen += size
        before = None
        for index in sorted({0, *even, size - 1}):
            if not (sample := self._probe(chunk, index)):
                continue
            if index in even:
                self._samples.append(sample)
            if self._recent and self._recent[-1] < (level := _median(self._recent) * _RISE) <= sample.cost:
                self._keep_edge(chunk, before or 0, index, (level + sample.cost) / 2)
            self._recent.append(sample.cost)
            before, last = index, sample
        if before is not None:
            self._end = last.lines

    def _keep_edge(self, chunk: _Chunk, fast: int, slow: int, level: float) -> None:
        """Keep the lines on both sides of a slowdown, so that the sample names the same step as the whole log."""
        if len(self._edges) >= _MAX_SEARCHES:
            return
        while slow - fast > 1:
            middle = (fast + slow) // 2
            sample = self._probe(chunk, middle)
            fast, slow = (fast, middle) if sample and sample.cost >= level else (middle, slow)
        near = [self._probe(chunk, index) for index in range(max(0, slow - 3), min(len(chunk.hits), slow + 3))]
        self._edges.append([line for sample in near if sample for line in sample.lines] + self._end * (not slow))

    def _lasting_edges(self) -> Iterator[list[_Line]]:
        for edge in filter(None, self._edges):
            before = [each.cost for each in self._samples if each.lines[0][0] < edge[0][0]][-_AROUND:]
            after = [each.cost for each in self._samples if each.lines[0][0] > edge[0][0]][:_AROUND]
            if before and (not after or _median(after) >= _median(before) * _RISE):
                yield edge

    def _last_steps(self) -> Iterator[_Line]:
        """Yield each rank's last steps, however much text follows them."""
        kept: Counter[bytes] = Counter()
        needless, previous = 0, b""
        places = ((chunk, at) for chunk in reversed(self._last_chunks) for at in reversed(chunk.hits))
        for _, (chunk, at) in zip(range(_MAX_LAST), places, strict=False):
            if (line := chunk.raw(at)) == previous:
                continue
            (step, tag), previous = _read(line), line
            if step and kept[tag] < _LAST_OF_A_RANK:
                kept[tag], needless = kept[tag] + 1, 0
                yield chunk.line(at)
            elif (needless := needless + 1) > 2 * len(kept) + _SAMPLES:
                return

    def finish(self) -> None:
        edges = list(self._lasting_edges())
        reports = (each for by_word in (self._first, self._latest) for own in by_word.values() for each in own)
        groups = chain((each.lines for each in self._samples), edges[:_MAX_EDGES], edges[-_MAX_EDGES:], reports)
        for number, line in chain(chain.from_iterable(groups), self._last_steps()):
            self._kept.setdefault(number, line)
