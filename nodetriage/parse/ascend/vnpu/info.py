"""`npu-smi info -t info-vnpu`: one chip's free and total resources, then its vNPUs."""

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node
from nodetriage.facts.vnpu import Partition, Share, Vnpu
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import integer

_COLUMNS = lazy(r"[\s|]*AICORE\s+Memory\b")
_SHARE = lazy(r"(\d{1,6}|NA)/(\d{1,6}|NA)")
_TOTAL = lazy(r"Total\s+number\s+of\s+vnpu:\s*(\d{1,3})")
_ROW = lazy(r"\s*\|?\s*(\d{3,4})[\s|]+(?:(\d+|NA)[\s|]+)?(?:[0-9a-fA-F]{12}|NA)[\s|]+(\d|NA)[\s|]+(vir\w+|NA)\b")
_COMMAND = lazy(r"info-vnpu\s+-i\s*(\d{1,6})(?:\s+-c\s*(\d{1,3}))?")
# npu-smi exits with 0 after most of these. Source: hicann/driver, npu_chip_info.c.
_REFUSAL = lazy(r"cannot be executed on|does not support (querying|vnpu)|only by the root user|Failed to get")


def _parse(document: Document, node: Node) -> bool:
    tables: list[Partition] = []
    columns: list[str] = []

    def start_table(index: int) -> None:
        tables.append(table := Partition(document.quote(index)))
        if command := document.command_above(index, _COMMAND, reach=8):
            table.card, table.chip = int(command[1]), int(command[2] or 0)

    for index, line in enumerate(document.lines):
        if _COLUMNS.match(line):
            columns = line.replace("|", " ").upper().split()
        elif columns and len(shares := _SHARE.findall(line)) >= 2:
            start_table(index)
            tables[-1].resources = {
                name: Share(int(free), int(total))
                for name, (free, total) in zip(columns, shares, strict=False)
                if "NA" not in (free, total)
            }
            columns = []
        elif total := _TOTAL.search(line):
            if not tables or tables[-1].declared is not None:
                start_table(index)
            tables[-1].declared = int(total[1])
        elif row := _ROW.match(line):
            if not tables:
                start_table(index)
            in_use = None if row[3] == "NA" else row[3] != "0"
            tables[-1].vnpus.append(Vnpu(int(row[1]), row[4], in_use, integer(row[2]), document.quote(index)))
    for table in tables:
        node.partitions[:] = [earlier for earlier in node.partitions if not _same_chip(earlier, table)] + [table]
    if not tables and not document.pasted:
        refusals = [quote for _, quote in document.matches(_REFUSAL)]
        node.vnpu_refusals += refusals
        return bool(refusals)
    return bool(tables)


def _same_chip(first: Partition, second: Partition) -> bool:
    """Whether two tables show the same chip, as before and after a change. The later table then counts."""
    if None not in (first.card, second.card):
        return (first.card, first.chip) == (second.card, second.chip)
    return not {vnpu.id for vnpu in first.vnpus}.isdisjoint(vnpu.id for vnpu in second.vnpus)


INFO_VNPU = Parser(
    "npu-smi-info-vnpu",
    _parse,
    ("npu-smi info -t info-vnpu *",),
    r"Free/Total|number\s+of\s+vnpu|Vnpu\s+ID",
    "npu-smi info -t info-vnpu",
    words=("Free/Total", "Vnpu ID"),
)
