"""The tables of perftest's programs, such as ib_write_bw and ib_send_lat."""

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.benchmarks import PerftestRow, PerftestRun
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser

MAX_RUNS = 1000
_MAX_ROWS = 4096
_LONGEST_LINE = 1000
_TITLE = lazy(r"\b((?:RDMA_Write|RDMA_Read|Send|Atomic)[\w ]{0,50}? (?:BW|Latency)) (?:Multicast )?Test\b")
_DEVICE = lazy(r"Dual-port\s*:\s*\w+\s+Device\s*:\s*(\S+)")
_NUMBER = lazy(r"\b(Number of qps|Mtu|GID index)\s*:\s*(\d{1,6})")
_NUMBER_FIELDS = {"Number of qps": "queue_pairs", "Mtu": "mtu", "GID index": "gid_index"}
_LINK_TYPE = lazy(r"Link type\s*:\s*(\w+)")
_COLUMN = lazy(r"#\w+|tps average|(?:BW |MsgRate |[\d.]{2,4}% )?\w+\[[\w/%]+\]")
_ROW = lazy(r"(?:^|[\s:>\]])(\d{1,12}(?:\s+\d{1,15}){1,2}(?:\s+(?:\d{1,15}\.\d{1,9}|-?nan|inf)){2,12})$")
# Until 2024 the label said MB for MiB.
GIGABITS = {"Gb/sec": 1.0, "MB/sec": 8 * 2**20 / 1e9, "MiB/sec": 8 * 2**20 / 1e9}


def _row(columns: list[str], quote: Quote) -> PerftestRow | None:
    values = found[1].split() if (found := _ROW.search(quote.text)) else []
    cells = dict(zip(columns, values, strict=False))
    if not cells.get("#iterations", "").isdigit():
        return None
    size, iterations = int(values[0]), int(cells["#iterations"])
    for unit, factor in GIGABITS.items():
        if average := cells.get(f"BW average[{unit}]"):
            return PerftestRow(size, iterations, quote, bandwidth=float(average) * factor)
    if latency := cells.get("t_typical[usec]") or cells.get("t_avg[usec]"):
        return PerftestRow(size, iterations, quote, latency=float(latency))
    return None


def parse(document: Document, node: Node) -> bool:
    runs: list[PerftestRun] = []
    columns: list[str] = []
    for index, line in enumerate(document.lines):
        if len(line) > _LONGEST_LINE or len(runs) > MAX_RUNS:
            continue
        title, device, is_header = _TITLE.search(line), _DEVICE.search(line), "#bytes" in line and "#iter" in line
        if title or ((device or is_header) and (not runs or runs[-1].rows)):
            runs.append(PerftestRun(document.quote(index), title[1] if title else None))
        if not runs:
            continue
        run = runs[-1]
        if device:
            run.device = device[1]
        elif is_header:
            columns = _COLUMN.findall(" ".join(line[line.index("#bytes") :].split()))
        elif found := _NUMBER.search(line):
            setattr(run, _NUMBER_FIELDS[found[1]], int(found[2]))
        elif found := _LINK_TYPE.search(line):
            run.link_type = found[1]
        elif (row := _row(columns, document.quote(index))) and len(run.rows) < _MAX_ROWS:
            run.rows[row.size] = row
    node.runs.perftests += runs
    return bool(runs)


PERFTEST = Parser(
    "perftest",
    parse,
    marker=r"#bytes[ \t]+#|Dual-port[ \t]*:",
    title=translatable("perftest (ib_write_bw and similar tests)"),
    words=("#bytes", "Dual-port"),
)
