"""Logs as CSV, from Kibana, Grafana or CloudWatch, also after a spreadsheet has saved them."""

import csv
from collections.abc import Iterator
from contextlib import suppress

from nodetriage.facts.document import MAX_LINE
from nodetriage.inputs.exports.entry import Entry, oldest_first
from nodetriage.inputs.exports.fields import is_header, read_record

_LINES_ABOVE = 12  # a title, a prompt or a few sentences
_LONGEST_NAME = 80


class Table:
    """Reads a CSV file piece by piece. Only the first piece has the header."""

    def __init__(self, header: str, separator: str, columns: list[str]) -> None:
        self._header, self._separator, self._columns = header, separator, columns

    def __call__(self, lines: list[str]) -> list[Entry]:
        return oldest_first(self._entries(lines))

    def _entries(self, lines: list[str]) -> Iterator[Entry]:
        start = lines.index(self._header, 0) + 1 if self._header in lines[:_LINES_ABOVE] else 0
        yield from (Entry(at, lines[at]) for at in range(start - 1))
        csv.field_size_limit(64 * MAX_LINE)
        rows = csv.reader((f"{line}\n" for line in lines[start:]), delimiter=self._separator)
        at = start
        with suppress(csv.Error):
            for row in rows:
                end = start + rows.line_num
                fits = len(row) >= len(self._columns) and not any(row[len(self._columns) :])
                if fits and row != self._columns and any(row):
                    yield read_record(at, dict(zip(self._columns, row, strict=False))) or Entry(at, lines[at])
                elif any(row) and row != self._columns:
                    yield from (Entry(index, lines[index]) for index in range(at, end))
                at = end
        yield from (Entry(index, lines[index]) for index in range(at, len(lines)))


def table_in(lines: list[str]) -> Table | None:
    for line in lines[:_LINES_ABOVE]:
        separator = max(",;\t", key=line.count)
        with suppress(csv.Error):
            columns = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            while columns and not columns[-1]:
                columns.pop()
            is_alone = len(columns) == 1 and (line is not lines[0] or "message" not in line.lower())
            if columns and max(map(len, columns)) <= _LONGEST_NAME and not is_alone and is_header(columns):
                return Table(line, separator, columns)
    return None
