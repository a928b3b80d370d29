"""`nvidia-smi --query-gpu` and similar queries, as CSV with a header or with the command above it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import decimal

if TYPE_CHECKING:
    from nodetriage.parse.nvidia.smi_fields import Fields

_COMMAND = lazy(r"--query-(?:gpu|remapped-rows)[= ][\"']?([\w.,]+).*noheader", signs=("--query-",))
_TRACED = lazy(r"\++ \S")  # a command, as `set -x` prints it
_COLUMN = lazy(r"[a-z][\w.]*")
_ANY_TABLE_HAS = {"index", "name", "uuid", "serial"}
_JUDGED_AT_THEIR_PEAK = ("temperature", "memory_temperature", "ecc_uncorrectable")
_PER_PROCESS_OR_PAGE = {"pid", "process_name", "used_gpu_memory", "retired_pages.address"}


def _cells(line: str) -> list[str]:
    """Split a row. A spreadsheet may have saved the table with another separator."""
    return line.split(max(",;\t", key=line.count))


def _columns(text: str) -> list[str] | None:
    names = [
        re.sub(r"^clocks_(event|throttle)_", "", cell.partition("[")[0].strip(' "').lower())
        for cell in _cells(text.rstrip(",; "))
    ]
    if not all(map(_COLUMN.fullmatch, names)):
        return None
    from nodetriage.parse.nvidia.smi_fields import field_at

    known = {name for name in names if field_at("csv", name)}
    telling = known - _ANY_TABLE_HAS or {"index", "name", "uuid"} <= known
    return names if telling and not _PER_PROCESS_OR_PAGE & set(names) else None


def _is_row(cells: list[str], columns: list[str]) -> bool:
    filled = [position for position, cell in enumerate(cells) if cell.strip()]
    return bool(filled) and filled[-1] < len(columns) <= len(cells)


def _identity(fields: Fields) -> tuple[str | None, ...]:
    return tuple(fields.text(name) for name in ("index", "bus_id", "uuid"))


def _load(fields: Fields) -> float:
    return decimal(fields.text("utilization")) or 0


def _keep_peaks(rows: list[Fields]) -> None:
    """Gives each GPU's first row the highest temperatures and error counts of all its rows."""
    firsts: dict[tuple[str | None, ...], Fields] = {}
    for row in rows:
        first = firsts.setdefault(_identity(row), row)
        for name in _JUDGED_AT_THEIR_PEAK:
            if (decimal(row.text(name)) or 0) > (decimal(first.text(name)) or 0):
                first.entries[name] = row.entries[name]


def _header(line: str) -> list[str] | None:
    command = _COMMAND.search(line)
    return _columns(command[1] if command else line)


def _parse(document: Document, node: Node) -> bool:
    if not any(map(_header, document.lines)):
        return False
    from nodetriage.parse.nvidia.smi_fields import Fields, add_gpus, field_at

    tables: list[list[Fields]] = []
    columns: list[str] | None = None
    for index, line in enumerate(document.lines):
        if header := _header(line):
            columns = None if line.startswith("++ ") else header
            tables.append([])
        elif _TRACED.match(line):
            # The output of `$(...)` goes into a variable, and that of a pipeline is no longer the table.
            columns = columns if line.startswith("+ tee ") and tables and not tables[-1] else None
        elif columns and _is_row(cells := _cells(line), columns):
            tables[-1].append(fields := Fields(document.quote(index)))
            for column, cell in zip(columns, cells, strict=False):
                if name := field_at("csv", column):
                    fields.add(name, column, cell.strip(' "'), fields.quote)
        elif line.strip() and len(columns or ()) < 2:
            columns = None
    for rows in tables:
        # With -l, each GPU comes many times. Its busiest row is read first, as links slow down at idle.
        if len({_identity(row) for row in rows}) < len(rows) and all(
            row.text("index") or row.text("bus_id") for row in rows
        ):
            rows.sort(key=_load, reverse=True)
            _keep_peaks(rows)
        add_gpus(rows, node, numbered=False)
    return any(tables)


_FIELD_FAMILIES = (
    *("pci.", "pcie.", "memory.", "utilization.", "temperature.", "ecc.", "remapped_rows.", "retired_pages.", "clocks"),
    *("fan.", "fabric.", "power.", "inforom.", "reset_status.", "gpu_recovery_action", "persistence_mode", "mig.mode"),
)
QUERY = Parser(
    "nvidia-smi-query-csv",
    _parse,
    (),
    r"\w[._]\w|index, ?name|pstate",
    "nvidia-smi --query-gpu",
    words=("--query-", "index, name", "index, uuid", *(f", {field}" for field in _FIELD_FAMILIES)),
)
