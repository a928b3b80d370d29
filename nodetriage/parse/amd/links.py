"""XGMI: the state of each link from `amd-smi xgmi`, and the route between two GPUs from either tool's topology."""

from nodetriage.base.patterns import lazy
from nodetriage.facts.amd import AmdGpu, LinkRow
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node, fill
from nodetriage.facts.pci import pci_address
from nodetriage.parse.parser import Parser

_ADDRESS = r"(?:[0-9a-f]{4}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
_STATUS = lazy(rf"^\s*GPU(\d{{1,3}})\s+({_ADDRESS})((?:\s+(?:SELF|N/A|[UDX](?:/[UDX])*))+)$")
_TRAFFIC = lazy(rf"^\s*GPU(\d{{1,3}})\s+({_ADDRESS})\s+\d+ Gb/s")
_ROUTES = lazy(rf"^\s*(?:GPU(\d{{1,3}})|({_ADDRESS}))((?:\s+(?:SELF|0|N/A|XGMI|PCIE))+)$")


def add_status(gpu: AmdGpu, cells: list[str], quote: Quote) -> None:
    """Record a row of link states. Its columns are GPUs if it has a SELF cell, and otherwise ports."""
    fill(gpu, **{"peers" if "SELF" in cells else "ports": LinkRow(tuple(cells), quote)})


def _parse(document: Document, node: Node) -> bool:
    states = list(document.matches(_STATUS))
    for row, quote in states:
        add_status(node.amd.add(quote, int(row[1]), pci_address(row[2])), row[3].split(), quote)
    routes = [(row, quote) for row, quote in document.matches(_ROUTES) if "XGMI" in row[3] or "PCIE" in row[3]]
    for row, quote in routes:
        cells = tuple("SELF" if cell == "0" else cell for cell in row[3].split())
        index = int(row[1]) if row[1] else cells.index("SELF") if "SELF" in cells else None
        fill(node.amd.add(quote, index, pci_address(row[2] or "")), routes=LinkRow(cells, quote))
    # Older releases print only this table. It names the GPUs, and says nothing of their links' state.
    traffic = list(document.matches(_TRAFFIC))
    for row, quote in traffic:
        node.amd.add(quote, int(row[1]), pci_address(row[2]))
    return bool(states or routes or traffic)


_TITLES = ("XGMI LINK STATUS", "LINK PORT STATUS", "LINK TYPE TABLE", "LINK METRIC TABLE", "Link Type between two GPUs")
LINKS = Parser(
    "amd-xgmi",
    _parse,
    ("amd-smi xgmi*", "amd-smi topology*"),
    "|".join((*_TITLES, r"^[ \t]*GPU\d+ +\S+\.\d +(?:SELF|[UDX]) +[UDX] ")),
    words=_TITLES,
)
