"""NCCL Inspector's records: how long each collective took in each process."""

import msgspec
from msgspec import Struct

from nodetriage.base.language import translatable
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node
from nodetriage.facts.speed import Timed
from nodetriage.parse.parser import Parser

_WORD = "coll_exec_time_us"
_LATEST = 200  # how many records are kept per process


class _Header(Struct):
    id: str
    rank: int
    n_ranks: int


class _Metadata(Struct):
    hostname: str
    pid: int


class _Performance(Struct):
    coll: str
    coll_sn: int
    coll_exec_time_us: float


class _Record(Struct):
    header: _Header
    metadata: _Metadata
    coll_perf: _Performance


def parse(document: Document, node: Node) -> bool:
    processes, has_records = node.runs.speed.collectives, False
    for index, line in enumerate(document.lines):
        if _WORD not in line:
            continue
        try:
            record = msgspec.json.decode(line, type=_Record)
        except (msgspec.DecodeError, RecursionError):  # the last line of a running job is often cut short
            continue
        header, call, has_records = record.header, record.coll_perf, True
        own = processes.setdefault((record.metadata.hostname, record.metadata.pid), [])
        seconds, quote = call.coll_exec_time_us / 1e6, document.quote(index)
        own.append(Timed(header.id, header.n_ranks, header.rank, (call.coll, call.coll_sn), seconds, quote))
        del own[:-_LATEST]
    return has_records


INSPECTOR = Parser(
    "nccl-inspector",
    parse,
    marker=_WORD,
    title=translatable("NCCL Inspector's records"),
    words=(_WORD,),
    keeps="records",
)
