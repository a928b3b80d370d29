"""The tables of nccl-tests, with any columns, a launcher's prefix, and log lines in the middle of a row."""

from nodetriage.base.patterns import lazy
from nodetriage.facts.benchmarks import CollectiveRow, CollectiveRun, Rank
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.parse.logs.messages import messages
from nodetriage.parse.parser import Parser

_MAX_RUNS = 1000
_MAX_ROWS = 4096
MAX_RANKS = 16384
_LONGEST_ROW = 1000
_ALL_REDUCE_RATIO = 1.2
_TYPE = r"(?:u?int\d{1,2}|half|float|double|bfloat16|f8e\dm\d|fp8\w{0,6})"
_ROW_START = rf"(?<![\w.])(\d{{1,15}})\s+\d{{1,15}}\s+{_TYPE}\b"
_ROW = lazy(_ROW_START + r"(?:\s+(?:sum|prod|max|min|avg|mulsum|none))?")
_MPICH_TAG = lazy(r"(?<=\w)\[\d{1,7}\](?= )")  # before each of the pieces in which a row is written
_VALUE = lazy(r"-?\d{1,15}(?:\.\d{1,9})?(?:e[+-]\d{1,3})?|N/A")
COLLECTIVE = lazy(
    r"\b(all_reduce|all_gather|reduce_scatter|broadcast|reduce|alltoallv?|sendrecv|gather|scatter|hypercube)_perf"
)
_RANK = lazy(
    r"Rank\s+(\d{1,7})\s+(?:Group\s+(\d{1,7})\s+)?Pid\s+\d+\s+on\s+(\S+)\s+device\s+(\d+\s+\[[\w:]+\])\s+([\w .()-]*)"
)
_HEADER = lazy(r"\bsize\s+count\s+type\s.*?\b(?:cpu)?(time\s+algbw\s+busbw.*)")
_OUT_OF_BOUNDS = lazy(r"Out of bounds values\s*:\s*(\d+)")
_OWN_MINIMUM = lazy(r"Avg bus bandwidth\s*:\s*\S+\s+FAILED")
_PLAIN_COLUMNS = ("time", "algbw", "busbw", "error")


def _adds_up(size: int, values: list[str]) -> bool:
    """Reject numbers from another row or program.

    Check only the upper bandwidth bound, because `-C` reports CPU time.
    """
    microseconds, bandwidth = float(values[0]), float(values[1])
    return microseconds > 0 and bandwidth <= 2 * size / microseconds / 1000 + 0.01


def add_row(run: CollectiveRun, row: CollectiveRow, unchecked: list[bool]) -> None:
    """Add a row. `unchecked` says whether its out-of-place and in-place results were left unverified."""
    known = run.rows.get(row.size)
    if row.bus_bandwidth > known.bus_bandwidth if known else len(run.rows) < _MAX_ROWS:
        run.rows[row.size] = row
    # Older tables do not name their collective. Only all_reduce has a bus bandwidth above the algorithm's.
    if row.bus_bandwidth > _ALL_REDUCE_RATIO * row.algorithm_bandwidth >= _ALL_REDUCE_RATIO:
        run.collective = "all_reduce"
    elif unchecked == [False, True]:  # these two cannot be checked in place
        run.collective = run.collective or "alltoall or sendrecv"


class _Tables:
    def __init__(self) -> None:
        self.runs: list[CollectiveRun] = []
        self._run: CollectiveRun | None = None
        self._named: str | None = None  # the collective that a command or a title above the table names
        self._columns: tuple[str, ...] = _PLAIN_COLUMNS
        self._row: int | None = None  # the size of a row whose values are still to come
        self._has_header = False

    def _current(self, quote: Quote, *, starts: bool = False) -> CollectiveRun:
        if self._run is None or self._run.finished or starts:
            self._run, self._has_header, self._row = CollectiveRun(quote, self._named), False, None
            self._named, self._columns = None, _PLAIN_COLUMNS
            if len(self.runs) < _MAX_RUNS:
                self.runs.append(self._run)
        return self._run

    def read(self, text: str, quote: Quote) -> None:
        if found := _ROW.search(text):
            self._row = int(found[1])
            self._values(_MPICH_TAG.sub("", text[found.end() :]).split(), quote)
        elif found := _RANK.search(text):
            run = self._current(quote, starts=self._has_header)
            if len(run.ranks) < MAX_RANKS:
                device = " ".join(found[4].split())
                run.ranks[int(found[1])] = Rank(found[3], device, found[5].strip(), int(found[2] or 0), quote)
        elif found := _HEADER.search(text):
            self._current(quote, starts=bool(self._run and self._run.rows))
            names = found[1].split()
            self._columns = tuple(names[: next((at for at, name in enumerate(names) if at and "time" in name), None)])
            self._has_header = True
        elif "minBytes" in text and "maxBytes" in text:
            # Processes that were built without MPI each print this line.
            self._current(quote, starts=bool(self._run and (self._has_header or self._run.ranks or self._run.rows)))
        elif found := _OUT_OF_BOUNDS.search(text):
            run = self._run or self._current(quote)
            run.finished_before = run.finished
            run.finished, run.wrong, self._row = quote, run.wrong or (quote if found[1].strip("0") else None), None
        elif self._run and _OWN_MINIMUM.search(text):
            self._run.below_own_minimum = quote
        elif found := COLLECTIVE.search(text):
            self._named = None if "concluded" in text else found[1]
        elif self._row is not None:
            words = text.split()
            self._values(words[next((at for at, word in enumerate(words) if _VALUE.fullmatch(word)), 0) :], quote)

    def _values(self, words: list[str], quote: Quote) -> None:
        if self._row is None:
            return
        size = self._row
        values = words[: next((at for at, word in enumerate(words) if not _VALUE.fullmatch(word)), None)]
        width = len(self._columns)
        # Most tables have a root column. Without the header, only the number of values reveals it.
        if values and (values[0] == "-1" or (len(values) % width == 1 and values[0].isdigit())):
            values = values[1:]
        halves = [values[at : at + width] for at in (0, width) if len(values) >= at + width]
        if not halves or any("N/A" in half[:3] for half in halves) or not _adds_up(size, halves[0]):
            return
        run, self._row = self._current(quote), None
        if self._columns[3:4] == ("#wrong",) and any(half[3] != "N/A" and float(half[3]) >= 1 for half in halves):
            run.wrong = run.wrong or quote
        best = max(halves, key=lambda half: float(half[2]))
        row = CollectiveRow(size, float(best[1]), float(best[2]), quote)
        add_row(run, row, [half[3:4] == ["N/A"] for half in halves])


def parse(document: Document, node: Node) -> bool:
    tables = _Tables()
    for index, line in enumerate(document.lines):
        first = next(messages(line))
        if not first.pid and line:
            # What a rank wrote into a row starts with its host name, or is the version line.
            text = first.text.partition("NCCL version")[0][:_LONGEST_ROW]
            tables.read(text.rpartition(" ")[0] if first.torn else text, document.quote(index))
    runs = [run for run in tables.runs if run.rows or run.ranks or run.wrong or "#" in run.quote.text]
    node.runs.collectives += runs
    return bool(runs)


NCCL_TESTS = Parser(
    "nccl-tests",
    parse,
    marker=rf"algbw[ \t]+busbw|minBytes \d|Out of bounds values|Pid +\d+ on |\d[ \t]+{_TYPE}[ \t]+(sum|none)[ \t]+-?\d",
    title="nccl-tests",
    words=("algbw", "minBytes", "Out of bounds values", " Pid ", " sum ", " none "),
    keeps="rows",
)
