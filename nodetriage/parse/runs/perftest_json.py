"""What perftest writes with --out_json. Until 2024 that was not valid JSON: most words had no quotes."""

import re

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.facts.benchmarks import PerftestRow, PerftestRun
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser
from nodetriage.parse.runs.perftest import GIGABITS, MAX_RUNS
from nodetriage.parse.values import integer

_FIELD = lazy(r'(?:^|[{,])\s*"?(\w{1,40})"?\s*:\s*"?([^",{}]{0,200})')
_WORD_BREAK = lazy(r"_(?=FETCH|CMP|Bidirectional|Post|List|BW|Latency)")
_NUMBER = lazy(r"\d{1,15}(?:\.\d{1,9})?|-?nan|inf")

Fields = dict[str, tuple[str, Quote]]


def _gigabits(average: float, messages: float, size: int) -> float:
    """Convert to Gb/s. The file names no unit, so choose the one that fits the message rate, in millions per second."""
    implied = messages * size * 8 / 1000
    return min((average * factor for factor in GIGABITS.values()), key=lambda each: abs(each - implied))


def _row(fields: Fields) -> PerftestRow | None:
    numbers = {name: float(text) for name, (text, _) in fields.items() if _NUMBER.fullmatch(text)}
    size, iterations = (integer(fields[name][0]) if name in numbers else None for name in ("MsgSize", "n_iterations"))
    if size is None or iterations is None:
        return None
    if {"BW_average", "MsgRate"} <= numbers.keys():
        bandwidth = _gigabits(numbers["BW_average"], numbers["MsgRate"], size)
        return PerftestRow(size, iterations, fields["BW_average"][1], bandwidth=bandwidth)
    name = next((name for name in ("t_typical", "t_avg") if name in numbers), None)
    return PerftestRow(size, iterations, fields[name][1], latency=numbers[name]) if name else None


def _run(fields: Fields) -> PerftestRun:
    texts = {name: text for name, (text, _) in fields.items()}
    if "MsgSize" not in fields and fields.keys() & {"bw_avg", "msgRate_avg", "avg_lat", "t_avg"}:
        raise MalformedError(tr("with --output, perftest writes neither the size of its messages nor a unit"))
    test = _WORD_BREAK.sub(" ", re.sub(r"(?:_Multicast)?_Test$", "", texts.get("test", "")))
    row = _row(fields)
    return PerftestRun(
        fields.get("test", fields["test_info"])[1],
        test or None,
        texts.get("Device"),
        integer(texts.get("Number_of_qps")),
        integer(texts.get("Mtu")),
        integer(texts.get("GID_index")),
        texts.get("Link_type"),
        {row.size: row} if row else {},
    )


def parse(document: Document, node: Node) -> bool:
    files: list[Fields] = []
    for index, line in enumerate(document.lines):
        for field in _FIELD.finditer(line):
            if field[1] == "test_info":
                files.append({})
            if files:
                files[-1].setdefault(field[1], (field[2].strip(), document.quote_at(index, field.start(1))))
    runs = [_run(fields) for fields in files[:MAX_RUNS] if "Dual_port" in fields]
    node.runs.perftests += runs
    return bool(runs)


PERFTEST_JSON = Parser(
    "perftest-json", parse, marker=r'\bDual_port"?\s*:', title="perftest --out_json", words=("Dual_port",)
)
