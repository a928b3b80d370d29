"""`ncclras -f json`, as NCCL's src/ras/client_support.cc writes it. A file may hold several readings."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from itertools import accumulate
from typing import Annotated

import msgspec
from msgspec import Struct, field

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.facts.ras import RUNNING, Communicator, Member, Reading, Seat
from nodetriage.parse.parser import Parser
from nodetriage.parse.ranks.listing import RAS

# `jq -S` sorts the keys.
_START = lazy(r'\{\s*"(?:nccl_version"\s*:\s*"[^"\n]*",\s*"cuda_runtime_version|communicators)"\s*:')
_COMMA_MISSING = lazy(r'("nvml_dev": -?\d+)(?=\s+"status")')  # in 2.28
_RANK, _HASH, _LOST = lazy(r'"rank"\s*:'), lazy(r'"hash"\s*:'), lazy(r'"unresponsive"\s*:')
# ncclResult_t, in the words of the text format. 0 is success, and 7 is "in progress".
_ERRORS = {
    1: "Unhandled CUDA error",
    2: "System error",
    3: "Internal error",
    4: "Invalid argument",
    5: "Invalid usage",
    6: "Remote process error",
}
_Number = Annotated[int, msgspec.Meta(ge=0, le=2**24)]


class _Status(Struct):
    init_state: int = 0
    async_error: int = 0
    finalize_called: bool = False
    destroy_flag: bool = False
    abort_flag: bool = False
    unresponsive: bool = False
    considered_dead: bool = False


class _Rank(Struct):
    rank: _Number
    host: str
    pid: int
    nvml_dev: int
    status: _Status = field(default_factory=_Status)
    collective_counts: dict[str, int] = {}


class _Communicator(Struct):
    hash: str
    size: _Number
    ranks: list[_Rank]
    missing_ranks: list[_Rank] = []
    secondary_hash: str = ""


class _Report(Struct):
    communicators: list[_Communicator]
    timestamp: str = ""


def _member(rank: _Rank, quote: Quote) -> Member:
    status = rank.status
    closing = status.finalize_called or status.destroy_flag
    state = "ABORT" if status.abort_flag else "FINALIZE" if closing else "INIT" if status.init_state else RUNNING
    codes = (code for code in (status.init_state, status.async_error) if code not in (0, 7))
    error = next((_ERRORS.get(code, "Unexpected error") for code in codes), None)
    seat = Seat(rank.host, rank.pid, rank.nvml_dev) if rank.pid > 0 else None
    return Member(quote, seat, rank.collective_counts, state, error)


def _communicator(given: _Communicator, missing_first: bool, quote: Callable[[str], Quote]) -> Communicator:
    communicator = Communicator(given.hash.removeprefix("0x").zfill(16), quote("hash"), given.size)
    lists = [(given.ranks, False), (given.missing_ranks, True)]
    for ranks, are_missing in reversed(lists) if missing_first else lists:
        for rank in ranks:
            member = communicator.members[rank.rank] = _member(rank, quote("rank"))
            if are_missing:
                # A process that answers may not have joined this communicator yet, or may have left it.
                is_lost, line = rank.status.unresponsive or rank.status.considered_dead, quote("lost")
                member.state, member.lost = (None, line) if is_lost else ("NOCOMM", None)
    members = communicator.members.values()
    tallies: dict[str, Counter[int]] = {}
    for member in members:
        for operation, launched in member.counts.items():
            tallies.setdefault(operation, Counter())[launched] += 1
    communicator.tallies = {operation: tally for operation, tally in tallies.items() if len(tally) > 1}
    communicator.states.update(member.state for member in members if member.state)
    communicator.errors.update(member.error for member in members if member.error)
    communicator.lost = sum(bool(member.lost) for member in members)
    return communicator


def _time(stamp: str) -> float | None:
    try:
        return datetime.fromisoformat(stamp).replace(tzinfo=timezone.utc).timestamp()
    except ValueError:
        return None


def _reading(report: _Report, text: str, quote_at: Callable[[int], Quote]) -> Reading:
    """Convert a report. The decoder keeps no positions, so the nth rank is quoted from the nth key of that name."""
    places = {"hash": _HASH.finditer(text), "rank": _RANK.finditer(text), "lost": _LOST.finditer(text)}

    def quote(key: str) -> Quote:
        return quote_at(found.start() if (found := next(places[key], None)) else 0)

    reading = Reading(quote_at(max(0, text.find('"timestamp"'))), _time(report.timestamp))
    missing_first = 0 <= text.find('"missing_ranks"') < text.find('"ranks"')
    for given in report.communicators:
        each = _communicator(given, missing_first, quote)
        if each.name in reading.communicators:  # a hash alone need not be unique
            each.name += f" {given.secondary_hash}"
        reading.communicators[each.name] = each
        reading.lost |= {member.seat: member.lost for member in each.members.values() if member.seat and member.lost}
    everyone = reading.communicators.values()
    seats = {member.seat for each in everyone for member in each.members.values() if member.seat}
    reading.size = max([len(seats), *(each.size or 0 for each in everyone)])
    for each in everyone:
        each.spans_job = each.size == reading.size
    return reading


def _readings(document: Document) -> Iterator[Reading]:
    text = _COMMA_MISSING.sub(r"\1,", "\n".join(document.lines))
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    end = 0
    while found := _START.search(text, end):
        start = found.start()
        try:
            value, end = json.JSONDecoder().raw_decode(text, start)
            report = msgspec.convert(value, _Report)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            line = document.line_number(bisect_right(starts, start) - 1)
            problem = (
                tr("it is nested too deeply") if isinstance(error, RecursionError) else getattr(error, "msg", error)
            )
            raise MalformedError(
                tr("the reading from line {line} is cut short or damaged: {problem}", line=line, problem=problem)
            ) from error

        def quote_at(offset: int, start: int = start) -> Quote:
            return document.quote(bisect_right(starts, start + offset) - 1)

        yield _reading(report, text[start:end], quote_at)


def parse(document: Document, node: Node) -> bool:
    readings = node.runs.ranks.ras.readings
    found = False
    for reading in _readings(document):  # the readings before a damaged one still count
        readings[reading.quote], found = reading, True
    return found


RAS_JSON = Parser(
    "nccl-ras-json",
    parse,
    keys=(f"{RAS} *",),
    marker=r'"communicators_count"\s*:',
    title=translatable("NCCL's RAS, `ncclras -f json`"),
    words=('"communicators_count"',),
)
