"""Our own listing of a running job's ranks. Each line is a kind and its fields; only the last may hold spaces."""

from nodetriage.base.errors import MalformedError
from nodetriage.base.patterns import lazy
from nodetriage.base.text import one_line
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.live_ranks import Frame, Limits, Listed, Sampled, Watch
from nodetriage.facts.node import Node, fill
from nodetriage.facts.sections import RankTable
from nodetriage.parse.parser import Parser

SOURCE = "ranks"
LISTING = "ranks/processes"
JOB = "ranks/job"  # what the command knew of the job as a whole
RAS = "ranks/ras"
DUMP = "ranks/trace_"
FRAME_SEPARATOR = " <- "
_FIELD = lazy(r" (?:(job|reason|frames)=(.*)|(\w+)=(\S*))")
_FRAME = lazy(r"(.*?) \((.*):(-?\d{1,9})\)")
_MAX_RANKS = 2**20


def line(kind: str, **fields: object) -> str:
    return one_line(" ".join([kind, *(f"{name}={each}" for name, each in fields.items() if each is not None)]), 20_000)


def _parse(document: Document, node: Node) -> bool:
    host = (node.host.name or node.name or "this node").partition(".")[0]
    for index, text in enumerate(document.lines):
        fields = {each[1] or each[3]: each[2] or each[4] or "" for each in _FIELD.finditer(text)}
        try:
            _enter(node, host, text.partition(" ")[0], fields, document.quote(index))
        except (KeyError, ValueError) as error:
            raise MalformedError(f"line {index + 1} is damaged") from error
    return True


def _enter(node: Node, host: str, kind: str, fields: dict[str, str], quote: Quote) -> None:
    table, live = node.runs.ranks, node.runs.ranks.live
    if kind == "found":
        live.hosts.setdefault(host, Listed(quote))
    elif kind == "unread":
        live.unread[fields.get("hostname", host)] = fields["reason"]
    elif kind == "scheduled":
        live.whole, live.ended = quote, fields.get("ended")
    elif kind == "rank":
        _enter_rank(table, host, fields, quote, Limits(*map(node.profile.threshold, Limits.__struct_fields__)))
    elif kind == "watched":
        watch = live.watches[int(fields["rank"])]
        watch.quote, watch.states, watch.io_bytes = quote, fields["states"], int(fields.get("io_bytes", 0))
        watch.seconds, watch.cpu_seconds = float(fields.get("seconds", 0)), float(fields.get("cpu_seconds", 0))
        watch.in_default_group = fields.get("group") == "default"
    elif kind == "no-stack":
        live.watches[int(fields["rank"])].no_stack = fields["reason"]
    elif kind == "stack":
        number, found = int(fields["rank"]), map(_FRAME.fullmatch, fields["frames"].split(FRAME_SEPARATOR))
        if frames := tuple(Frame(each[1], each[2], int(each[3])) for each in found if each):
            stacks = live.watches[number].stacks
            stacks.append(Sampled(frames, max(1, int(fields["times"])), quote))
            stacks.sort(key=lambda each: -each.times)
            rank = table.ranks[number]
            rank.stack, rank.stack_quote = list(stacks[0].frames), stacks[0].quote
            rank.stack_moved = not live.watches[number].is_still if live.watches[number].samples > 1 else None


def _enter_rank(table: RankTable, host: str, fields: dict[str, str], quote: Quote, limits: Limits) -> None:
    number, size = int(fields["rank"]), int(fields["size"])
    local_rank, local_size = (int(fields[name]) if name in fields else None for name in ("local_rank", "local_size"))
    if not 0 <= number < size <= _MAX_RANKS or (local_size or 0) > size:
        raise ValueError(size)
    fill(table.add(number, quote), host=host, pid=int(fields["pid"]), local_rank=local_rank)
    table.size = size
    table.live.watches[number] = Watch(quote, limits, local_size, fields.get("accelerator") == "yes")
    listed = table.live.hosts[host]
    listed.job = fields.get("job")
    listed.ranks.append(number)


RANK_LISTING = Parser("rank-processes", _parse, keys=(LISTING, JOB))
