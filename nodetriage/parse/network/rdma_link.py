"""`rdma link`, as text of any version and as JSON. On an mlx5 bond it names a member as the interface."""

import json
from collections.abc import Iterator
from contextlib import suppress

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node, fill
from nodetriage.parse.network import ports
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import integer

_LINE = lazy(r"^\s*(?:link\s+|\d+/\d+:\s+)([\w.-]+)/(\d{1,3}):?\s+((?:\S+\s+\S+\s+){0,6}state\s+\w.*)")
_OBJECT = lazy(r'\{[^{}]{0,200}"ifname"[^{}]{0,2000}\}')


def _links(document: Document) -> Iterator[tuple[dict[str, str], Quote]]:
    for line, quote in document.matches(_LINE):
        words = line[3].split()
        yield dict(zip(words[::2], words[1::2], strict=False)) | {"ifname": line[1], "port": line[2]}, quote
    text = "\n".join(document.lines)
    for found in _OBJECT.finditer(text):
        with suppress(ValueError):
            link = {name: str(value) for name, value in json.loads(found[0]).items()}
            if "physical_state" in link:
                yield link, document.quote(text.count("\n", 0, found.start() + found[0].index('"ifname"')))


def _parse(document: Document, node: Node) -> bool:
    links = list(_links(document))
    for link, quote in links:
        device, _, number = link["ifname"].partition("/")
        port = node.add_port(device, integer(link.get("port", number)) or 1, quote)
        ports.note_state(port, link.get("state"), quote)
        ports.note_physical_state(port, link.get("physical_state"))
        ports.note_lid(port, link.get("lid"))
        ports.note_link_layer(port, "InfiniBand" if "lid" in link or "subnet_prefix" in link else "Ethernet")
        fill(port, netdev=link.get("netdev"))
        port.state_expected = True
    return bool(links)


RDMA_LINK = Parser("rdma-link", _parse, marker=r"physical_state", title="rdma link", words=("physical_state",))
