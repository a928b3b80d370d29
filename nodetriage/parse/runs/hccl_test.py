"""The tables of hccl_test. They name neither the collective nor the ranks, so those come from the command above."""

from nodetriage.base.patterns import lazy
from nodetriage.facts.benchmarks import CollectiveRow, HcclRun
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser

_MAX_RUNS, _MAX_ROWS = 1000, 4096
_PROGRAM = lazy(r"\b(all_reduce|all_gatherv?|reduce_scatterv?|alltoall(?:vc?)?|broadcast|reduce|scatter)_test\b(.*)")
_RANKS = lazy(r"\b(?:mpirun|mpiexec)\b.*?\s--?np?\s+(\d{1,6})\s")
_PER_HOST = lazy(r"\s(?:-p|--npus)[\s=]+(\d{1,3})\b")
_SLOW_KINDS = lazy(r"\s(?:-d|--datatype)[\s=]+(?!fp32|fp16|bfp?16)|\s(?:-o|--op)[\s=]+(?!sum)")
_START = lazy(r"the minbytes is \d+, maxbytes is (\d{1,15})")
_HEADER = lazy(r"data_size\(Bytes\):?\s*\|")
_NUMBER = r"\d{1,15}(?:\.\d{1,9})?"
_ROW = lazy(rf"(?<![\w.])(\d{{1,15}})\s*\|\s*({_NUMBER})\s*\|\s*({_NUMBER}|inf)\s*\|\s*(success|failed|NULL)\b")
_WRONG_RANK = lazy(r"local rank_id (\d{1,7}), check result failed")
_STOPPED = lazy(r"\b(?:hccl|acl) interface return err|^This is an error in \w+")


class _Tables:
    def __init__(self, command: str, ranks: int | None) -> None:
        self.runs: list[HcclRun] = []
        self._command, self._ranks = command, ranks
        self._run: HcclRun | None = None

    def _start(self, quote: Quote) -> HcclRun:
        program, ranks = _PROGRAM.search(self._command), _RANKS.search(self._command)
        options = program[2] if program else ""
        per_host = _PER_HOST.search(options)
        self._run = run = HcclRun(quote, program[1] if program else None)
        run.rank_count = self._ranks or (int(ranks[1]) if ranks else None)
        run.per_host = int(per_host[1]) if per_host else None
        run.is_usual = not _SLOW_KINDS.search(options)
        self.runs += [run] * (len(self.runs) < _MAX_RUNS)
        return run

    def read(self, line: str, quote: Quote) -> None:
        if start := _START.search(line):
            self._start(quote).largest = int(start[1])
        elif _HEADER.search(line):
            if self._run is None or self._run.rows:
                self._start(quote)
        elif wrong := _WRONG_RANK.search(line):
            run = self._run or self._start(quote)
            run.wrong = run.wrong or quote
            run.wrong_ranks.add(int(wrong[1]))
        elif row := _ROW.search(line):
            if self._run or _adds_up(int(row[1]), float(row[2]), float(row[3])):
                _add_row(self._run or self._start(quote), int(row[1]), row[3], row[4], quote)
        elif self._run and _STOPPED.search(line):
            self._run.stopped = self._run.stopped or quote
        elif _PROGRAM.search(line) and not self._ranks and ("mpi" in line or " -b " in line):
            self._command, self._run = line, None


def _adds_up(size: int, microseconds: float, bandwidth: float) -> bool:
    """Whether the numbers fit an hccl_test row, for rows without a header. Older releases use GiB, which is 7% more."""
    return size > 0 and 0.9 * size <= 1000 * microseconds * bandwidth <= 1.02 * size


def _add_row(run: HcclRun, size: int, bandwidth: str, result: str, quote: Quote) -> None:
    if result == "failed":
        run.wrong = run.wrong or quote
    run.is_checked &= result != "NULL"
    factor = max(2, size // (next(reversed(run.rows), size) or 1))
    if run.largest is None or factor * size > run.largest:
        run.finished = quote
    if bandwidth == "inf":
        return
    row = CollectiveRow(size, float(bandwidth), round(float(bandwidth) * (run.bus_factor or 1), 2), quote)
    known = run.rows.get(size)
    if row.bus_bandwidth > known.bus_bandwidth if known else len(run.rows) < _MAX_ROWS:
        run.rows[size] = row


def read_runs(document: Document, command: str = "", ranks: int | None = None) -> list[HcclRun]:
    """Read the tables. A load test passes in its own command and ranks."""
    tables, held = _Tables(command, ranks), ""
    for index, line in enumerate(document.lines):
        if line.endswith("\\"):
            held = f"{held}{line[:-1]} "[-4000:]
        else:
            tables.read(held + line[:4000], document.quote(index))
            held = ""
    return tables.runs


def _parse(document: Document, node: Node) -> bool:
    runs = read_runs(document)
    node.runs.hccl_tests += runs
    return bool(runs)


HCCL_TEST = Parser(
    "hccl-test",
    _parse,
    marker=r"the minbytes is \d|alg_bandwidth\(GB/s\)|\d\.\d{5}\s*\|\s*(success|failed|NULL)\b|mpi(run|exec) .*_test -",
    title="hccl_test",
    words=("the minbytes is", "alg_bandwidth", "| success", "| failed", "| NULL", "_test -"),
    keeps="rows",
)
