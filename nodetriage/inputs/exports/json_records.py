"""Logs in JSON: a record on each line, or documents that hold many. Other text between them stays as it is."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from nodetriage.base.patterns import lazy
from nodetriage.inputs.exports import ansible
from nodetriage.inputs.exports.entry import Entry, oldest_first
from nodetriage.inputs.exports.fields import read_record

# Before the brace stand the marks of the journal's json-sse and json-seq, or the name that pdsh adds.
_START = lazy(r'[ \t]*(?:data: |\x1e|(?P<host>[\w.-]+): (?=\{"))?(?=\{\s*(?:"|$)|\[\s*(?:\[?\s*\{|\[?$))')
_INNER = lazy(r'\{\s*"')
_PUNCTUATION = " \t\n,[]{}"
# Where Elasticsearch, Loki, CloudWatch and others keep their lists of records.
_LISTS = ("hits", "data", "result", "results", "streams", "events", "logEvents", "entries", "logs", "rawResponse")
_ENDING = lazy(r"[A-Za-z0-9 .,:=()_-]{3,}")  # characters that no encoder escapes
_RECORD_LINES = 300
_MAX_DEPTH = 8
_MAX_FAILURES = 200  # each takes time in proportion to the whole text
_DECODER = json.JSONDecoder(strict=False)


def read(lines: list[str]) -> list[Entry]:
    return oldest_first(_Scanner(lines).entries())


def has_records(lines: list[str]) -> bool:
    return any(each.text != lines[each.at] for each in _Scanner(lines).entries())


class _Scanner:
    def __init__(self, lines: list[str]) -> None:
        self._lines, self._text = lines, "\n".join(lines)
        self._failures = 0

    def entries(self) -> Iterator[Entry]:
        at = offset = 0
        follows_a_record = False
        while at < len(self._lines):
            line, found, taken = self._lines[at], None, 1
            if start := _START.match(line):
                found, taken = self._value(at, offset, start.end(), start["host"] or "", of_ansible=False)
            elif (start := ansible.RESULT.match(line)) and line.startswith("{", start.end()):
                found, taken = self._value(at, offset, start.end(), start["host"] or start["alone"], of_ansible=True)
            if found:
                yield from found
            elif line or not follows_a_record:
                yield from (Entry(index, self._lines[index]) for index in range(at, at + taken))
            follows_a_record = bool(found) or (follows_a_record and not line)
            offset += len(line) + 1 if taken == 1 else sum(map(len, self._lines[at : at + taken])) + taken
            at += taken

    def _value(self, at: int, offset: int, column: int, host: str, of_ansible: bool) -> tuple[list[Entry], int]:
        """Return the records of the JSON value that begins here, and how many lines it takes."""
        line = self._lines[at]
        if line[-1:] in "}]" and not of_ansible:
            with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
                return list(_records(msgspec.json.decode(line[column:]), at, host)), 1
        if not (decoded := self._decode(offset + column)):
            return ([], 1) if of_ansible else self._salvage(at)
        value, end = decoded
        taken = self._text.count("\n", offset, end) + 1
        found = list(ansible.output(value, at, host, line) if of_ansible else _records(value, at, host))
        if found and taken > 1 and not of_ansible:
            self._place(found, at, at + taken)
        stop = self._text.find("\n", end)
        rest = self._text[end : stop if stop >= 0 else None]
        if found and rest.strip(_PUNCTUATION):
            found += self._records_within(rest, at + taken - 1)
        return found, taken

    def _decode(self, offset: int) -> tuple[Any, int] | None:
        if self._failures < _MAX_FAILURES:
            with suppress(ValueError, RecursionError):
                return _DECODER.raw_decode(self._text, offset)
        self._failures += 1
        return None

    def _salvage(self, at: int) -> tuple[list[Entry], int]:
        """Recover records from a document that is cut short. Those on their own lines are found as the scan goes on."""
        line = self._lines[at]
        found = self._records_within(line, at) if line.count('{"') > 1 else []
        return found if any(each.time for each in found) else [], 1

    @staticmethod
    def _records_within(line: str, at: int) -> list[Entry]:
        found, done, position, failures = [], 0, 0, 0
        while (inner := _INNER.search(line, position)) and failures < _MAX_FAILURES:
            try:
                value, position = _DECODER.raw_decode(line, inner.start())
            except (ValueError, RecursionError):
                position, failures = inner.end(), failures + 1
                continue
            if records := list(_records(value, at, "")):
                between = line[done : inner.start()].strip(_PUNCTUATION)
                found += [Entry(at, between)] * bool(between) + records
                done = position
        rest = line[done:].strip(_PUNCTUATION)
        return found + [Entry(at, rest)] * bool(rest)

    def _place(self, found: list[Entry], start: int, stop: int) -> None:
        """Find each record's line by searching for the end of its message, since the decoder gives no positions."""
        for each in found:
            words = _ENDING.search(each.text.partition("\n")[0][-40:][::-1])
            ending = words[0][::-1] if words else "\n"
            near = range(start, min(stop, start + _RECORD_LINES))
            each.at = next((at for at in near if ending in self._lines[at]), min(start, stop - 1))
            start = each.at + (ending in self._lines[each.at] and each.at + 1 < stop)


def _records(value: Any, at: int, host: str, depth: int = 0) -> Iterator[Entry]:
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, list):
        if value and all(isinstance(each, dict) and each.keys() == {"field", "value"} for each in value):
            value = [{str(each["field"]): each["value"] for each in value}]  # a row of CloudWatch Logs Insights
        for each in value:
            yield from _records(each, at, host, depth + 1)
    elif not isinstance(value, dict) or "apiVersion" in value:
        return
    elif isinstance(value.get("values"), list) and isinstance(value.get("stream"), dict):  # Loki's API
        rows = (row for row in value["values"] if isinstance(row, list) and len(row) > 1)
        records = ({"labels": value["stream"], "tsNs": row[0], "line": row[1]} for row in rows)
        yield from filter(None, (read_record(at, record) for record in records))
    elif isinstance(value.get("dmesg"), list):  # dmesg --json
        for each in (each for each in value["dmesg"] if isinstance(each, dict)):
            uptime = each.get("time")
            head = f"[{uptime:12.6f}] " if isinstance(uptime, float) else "kernel: "
            yield Entry(at, f"{head}{each.get('msg', '')}")
    elif "plays" in value:
        yield from ansible.plays(value, at)
    elif lists := [value[key] for key in _LISTS if key in value and _holds_records(value[key])]:
        own = value.get("logStream")
        yield from _records(lists, at, own if isinstance(own, str) else host, depth)
    elif record := read_record(at, value, host=host):
        yield record


def _holds_records(value: object) -> bool:
    if isinstance(value, dict):
        return any(isinstance(value.get(inner), list | dict) for inner in _LISTS)
    return isinstance(value, list) and bool(value) and isinstance(value[0], list | dict)
