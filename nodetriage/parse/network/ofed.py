"""The version of the vendor's RDMA stack: `ofed_info`, or its kernel module's own."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node, fill
from nodetriage.parse.parser import Parser

_VERSION = r"(\d{1,2}\.\d{1,2}-\d+(?:\.\d+){1,4})"
# The colon distinguishes this line from an installer's file name.
_INFO = lazy(rf"^\s*(?:MLNX_OFED_LINUX|MLNX_EN|OFED-internal|OFED)-{_VERSION}(?: \(OFED-[\w.-]+\))?(?::|$)")


def _parse(document: Document, node: Node) -> bool:
    for line, quote in document.matches(_INFO if document.pasted else re.compile(_VERSION)):
        fill(node.host, ofed=line[1], ofed_quote=quote)
        return True
    return False


OFED = Parser(
    "ofed-info",
    _parse,
    ("OFED version",),
    r"OFED\S*-\d|MLNX_EN-\d",
    "ofed_info",
    words=("OFED_LINUX-", "OFED-internal", "MLNX_EN-"),
)
