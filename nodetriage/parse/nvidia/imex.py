"""`nvidia-imex-ctl -N`, as text or with `-j`, and what a live node shows of IMEX's set-up."""

import json
from typing import Any

import msgspec
from msgspec import Struct

from nodetriage.base.errors import MalformedError
from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import one_line
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.imex import SETUP_KEY, STATUS_KEY, ImexDomain, ImexLink, ImexNode, ImexSetup, LinkState
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser

# The queried node has stars around its address. With `-n`, so has each value that changed.
_NODE = lazy(r"\s*Node\s+#(\d{1,4})\s+([-*])\s+(\S{1,253})\s+(?:\*\s+)?-\s+[*!]*([A-Z][A-Z_]*(?: [A-Z_]{2,})*)\b(.*)")
_VERSION = lazy(r"Version:\s*\*?(\w[\w.]*)")
_HOST = lazy(r"Hostname:\s*(\w[\w.-]*)(?![\w./-])")
_HEADING = lazy(r"\s*Nodes\s+From\\{0,2}To\b(.*)")
_ROW = lazy(r"\s*(\d{1,4})\s+([*!A-Z][*!A-Z\s]*)$")
_STATE = lazy(r"\s*Domain\s+State:\s*\*?([A-Z]+)")
_JSON_START = lazy(r'\{[^{}]{0,200}"nodes"\s*:\s*\{')
_CELLS: dict[str, LinkState] = {
    "C": "connected",
    "I": "no status",
    "N": "never",
    "D": "lost",
    "R": "lost",
    "A": "pending",
    "!V!": "version",
    "!M!": "node map",
    "!A!": "authentication",
}


def _parse_text(document: Document, node: Node) -> bool:
    """Read the text form. With several answers, the last counts."""
    domain, columns = ImexDomain(), list[int]()
    for index, line in enumerate(document.lines):
        if found := _NODE.match(line):
            if int(found[1]) in domain.nodes or domain.state:
                domain, columns = ImexDomain(), []
            version, host = _VERSION.search(found[5]), _HOST.search(found[5])
            domain.nodes[int(found[1])] = ImexNode(
                int(found[1]),
                found[3],
                found[4],
                document.quote(index),
                version[1] if version else None,
                host[1] if host else None,
                found[2] == "*",
            )
        elif found := _HEADING.match(line):
            columns = [int(word) for word in found[1].split() if word.isdecimal() and len(word) < 5]
        elif found := _STATE.match(line):
            domain.state, domain.state_quote = found[1], document.quote(index)
            domain.cut_short, columns = _lacks_cells(domain, columns), []
        elif columns and (found := _ROW.match(line)):
            _add_row(domain, int(found[1]), dict(zip(columns, found[2].split(), strict=False)), document.quote(index))
    domain.cut_short |= _lacks_cells(domain, columns)
    # Other tools list numbered nodes too.
    is_imex = domain.links or any("Version:" in each.quote.text for each in domain.nodes.values())
    if is_imex or ((domain.nodes or domain.state) and any("imex" in line.lower() for line in document.lines)):
        node.imex = domain
        return True
    return False


def _add_row(domain: ImexDomain, row: int, cells: dict[int, str], quote: Quote) -> None:
    for number in {row, *cells} - domain.nodes.keys():  # the list above the matrix was cut off
        domain.nodes[number] = ImexNode(number, "", "READY", quote)
    for column, cell in cells.items():
        if state := _CELLS.get(cell.strip("*")):
            domain.links[row, column] = ImexLink(state, quote)
    if not domain.nodes[row].address and set(cells.values()) == {"I"}:
        domain.nodes[row] = ImexNode(row, "", "UNAVAILABLE", quote)


def _lacks_cells(domain: ImexDomain, columns: list[int]) -> bool:
    return len(domain.links) < len(columns) ** 2


class _Connection(Struct):
    status: str


class _JsonNode(Struct, rename="camel"):
    status: str
    host: str = ""
    version: str = ""
    host_name: str = ""
    connections: dict[int, _Connection] = {}


class _Answer(Struct):
    nodes: dict[int, _JsonNode]
    status: str


def _link_state(word: str) -> LinkState:
    """Classify a link. Samples show only CONNECTED, but any other word still means that the link is not up."""
    return "connected" if word == "CONNECTED" else "pending"


def _parse_json(document: Document, node: Node) -> bool:
    text = "\n".join(document.lines)
    start = next(reversed(list(_JSON_START.finditer(text))), None)
    if start is None:
        return False
    try:
        value: Any = json.JSONDecoder().raw_decode(text, start.start())[0]
    except (ValueError, RecursionError) as error:
        raise MalformedError(tr("its JSON is damaged or cut short: {error}", error=error)) from error
    if "timestamp" not in value or "status" not in value:  # some other list of nodes
        return False
    answer = msgspec.convert(value, _Answer, str_keys=True)

    def quote_of(words: str) -> Quote:
        return document.quote(text.count("\n", 0, max(text.find(words, start.start()), start.start())))

    node.imex = domain = ImexDomain(state=one_line(answer.status), state_quote=quote_of(f'"{answer.status}"'))
    for number, each in sorted(answer.nodes.items()):
        quote, host = quote_of(f'"{each.host}"'), one_line(each.host_name).replace("N/A", "") or None
        domain.nodes[number] = ImexNode(
            number, one_line(each.host), one_line(each.status), quote, one_line(each.version) or None, host
        )
        domain.links |= {(number, to): ImexLink(_link_state(own.status), quote) for to, own in each.connections.items()}
    return True


def _parse_setup(document: Document, node: Node) -> bool:
    quotes = {line.partition(": ")[0]: document.quote(index) for index, line in enumerate(document.lines) if line}
    values = {name: quote.text.partition(": ")[2] for name, quote in quotes.items()}
    fields = {"daemon": values["daemon"], "listed_nodes": values["nodes in its list"], "channels": values["channels"]}
    node.imex_setup = msgspec.convert(fields | {"quotes": quotes}, ImexSetup, strict=False)
    return True


STATUS = Parser(
    "nvidia-imex-ctl",
    _parse_text,
    (STATUS_KEY,),
    r"Node\s+#\d+\s+[-*] |Nodes\s+From|Domain\s+State:",
    STATUS_KEY,
    words=("Node #", "Nodes From", "Domain State:"),
)
JSON = Parser(
    "nvidia-imex-ctl-json",
    _parse_json,
    marker=r'"nodes"\s*:\s*\{\s*"\d+"\s*:\s*\{\s*"(?:status|host|hostName|connections|changed|version)"',
    words=('"hostName"', '"connections"'),
)
SETUP = Parser("imex-setup", _parse_setup, (SETUP_KEY,))
