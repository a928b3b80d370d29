"""Enters a Flight Recorder dump into the table of ranks. A file was already reduced to its summary as it was opened."""

from collections import defaultdict

import msgspec

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr, translatable
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.facts.ranks import DEFAULT_GROUP, Collective, Position
from nodetriage.facts.sections import RankTable
from nodetriage.parse.parser import Parser
from nodetriage.parse.ranks.file_names import rank_in
from nodetriage.parse.ranks.listing import DUMP
from nodetriage.parse.ranks.recorder_summary import Call, Summary, ranks_of


def parse(document: Document, node: Node) -> bool:
    summary, quotes = _read(document)
    if summary.rank is None:
        raise MalformedError(tr("a dump does not say whose it is; end its file's name in the rank, as PyTorch does"))
    table = node.runs.ranks
    rank = table.add(summary.rank, quotes[0])
    if rank.dump:  # of two dumps of one rank, the later counts
        if (summary.last_call_at or float("inf")) < (rank.last_call_at or 0):
            return True
        rank.positions = {name: position for name, position in rank.positions.items() if not position.sampled}
    rank.dump, rank.last_call_at = quotes[0], summary.last_call_at
    idle = summary.idle_seconds
    rank.in_flight = idle is not None and abs(idle) < node.profile.threshold("call_in_flight_seconds")
    calls = defaultdict(list)
    for call, quote in zip(summary.calls, quotes[1 + len(summary.groups) :], strict=True):
        calls[call.group].append((call, quote))
    for group, quote in zip(summary.groups, quotes[1:], strict=False):
        members = ranks_of(group.members)
        if members and rank.number not in members:
            raise MalformedError(
                tr(
                    "its name says rank {number}, which is not a member of its group {group}",
                    number=rank.number,
                    group=group.group,
                )
            )
        name = _enter_group(table, group.group, members)
        if group.enqueued is None:
            continue
        position = Position(quote, group.enqueued, group.completed, hides_sends=group.hides_sends)
        position.sampled, position.on_host = True, group.backend == "gloo"
        for call, line in calls[group.group]:
            (position.finished if call.finished else position.pending).append(_collective(call, line, members))
        rank.positions[name] = position
    return True


def _read(document: Document) -> tuple[Summary, list[Quote]]:
    """Return the summary, with a quote for the whole dump, for each group and for each call."""
    text = "\n".join(document.lines)
    if '"flight_recorder"' in text:
        try:
            summary = msgspec.json.decode(text, type=Summary)
        except msgspec.DecodeError as error:
            raise MalformedError(f"it is damaged: {error}") from error
        lines = [index for index, line in enumerate(document.lines) if line.startswith("{")]
    else:
        from nodetriage.parse.ranks.recorder_dump import decode, summarise

        summary, lines = summarise(decode(text[text.index("{") :].encode()), rank_in(document.source)), []
    rows = 1 + len(summary.groups) + len(summary.calls)
    return summary, [document.quote(index) for index in (lines if len(lines) == rows else [0] * rows)]


def _enter_group(table: RankTable, name: str, members: list[int]) -> str:
    """Add a group under a unique name. All groups made by one split have the same name."""
    if members and table.groups.setdefault(name, members) != members:
        if name == DEFAULT_GROUP:
            raise MalformedError(tr("it is from a job of another size than the other files"))
        name = f"{name} with rank {members[0]}"
        table.groups[name] = members
    if members and name == DEFAULT_GROUP:
        table.size = table.size or len(members)
    return name


def _collective(call: Call, quote: Quote, members: list[int]) -> Collective:
    peer = members[call.peer] if call.peer is not None and 0 <= call.peer < len(members) else None
    sizes = None if call.elements is None else f"{call.elements} elements"
    return Collective(call.sequence, quote, call.operation, sizes, call.types, peer, call.is_p2p, call.record)


RECORDER = Parser(
    "flight-recorder",
    parse,
    keys=(f"{DUMP}*",),
    marker=r'\A\{\s*"flight_recorder":|"pg_status"\s*:\s*\{',
    title=translatable("PyTorch Flight Recorder dumps, as JSON or pickle, each named for its rank"),
    words=('"pg_status"',),
)
