"""The parsers for logs. They share one reading of each document."""

from collections.abc import Callable

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node
from nodetriage.knowledge.signature import Log
from nodetriage.parse.logs.reader import EARLIER_BOOT, FABRIC_MANAGER_LOG, LIVE_LOG, LogReader
from nodetriage.parse.parser import Parser

_FABRIC_MANAGER_LINE = lazy(r"\] \[(INFO|WARNING|ERROR)\] \[tid \d+\]", signs=("[tid ",))


def read(document: Document, node: Node) -> set[str]:
    """Read a document once, whichever parser asks first, and return the kinds of log that it holds."""
    key = document.observation.key
    if key in node.logs_read:
        return node.logs_read[key]
    reader = LogReader(document)
    kinds = node.logs_read[key] = {"kernel-log"} if document.pasted and reader.has_kernel_lines else set()
    if records := list(reader.records()):
        from nodetriage.parse.logs.placing import place

        kinds |= place(records, document, node, reader)
    return kinds


def _parser_for(kind: Log) -> Callable[[Document, Node], bool]:
    def parse(document: Document, node: Node) -> bool:
        is_own = kind == "fabric-manager-log" and any(map(_FABRIC_MANAGER_LINE.search, document.lines))
        return kind in read(document, node) or not document.pasted or is_own

    return parse


# The catalogue's own words are the filter, so every file is offered.
PARSERS = (
    Parser("kernel-log", _parser_for("kernel-log"), (LIVE_LOG, EARLIER_BOOT), "", translatable("kernel logs")),
    Parser(
        "fabric-manager-log",
        _parser_for("fabric-manager-log"),
        (FABRIC_MANAGER_LOG,),
        "",
        translatable("fabric manager's log"),
    ),
    Parser("cuda-error", _parser_for("cuda-error"), (), ""),
    Parser("job-messages", _parser_for("job-messages"), (), "", translatable("any log with an error in it")),
)
