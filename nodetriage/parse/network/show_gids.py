"""`show_gids`. It leaves out empty slots, and with them any port that has no GID."""

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.network import Gid, RdmaPort
from nodetriage.facts.node import Node, fill
from nodetriage.parse.parser import Parser

_ROW = lazy(
    r"\s*(?P<device>[\w.-]+)\s+(?P<port>\d{1,3})\s+(?P<index>\d{1,4})\s+(?P<gid>(?:[\w*]{4}:){7}[\w*]{4})"
    r"(?:\s+[\w*]+(?:\.[\w*]+){3})?(?:\s+(?P<version>v[12]))?(?:\s+(?P<netdev>\S+))?$"
)
_TOTAL = lazy(r"\s*n_gids_found=(\d{1,6})")


def _parse(document: Document, node: Node) -> bool:
    table: list[RdmaPort] = []
    found = False
    for index, line in enumerate(document.lines):
        if row := _ROW.match(line):
            quote, slot, found = document.quote(index), int(row["index"]), True
            table.append(port := node.add_port(row["device"], int(row["port"]), quote))
            port.gids.setdefault(slot, Gid(slot, row["gid"], quote, row["version"], row["netdev"]))
            # An InfiniBand row reads v1, and names no interface.
            is_roce = row["version"] == "v2" or (row["netdev"] and not row["netdev"].startswith("ib"))
            fill(port, netdev=row["netdev"], link_layer="Ethernet" if is_roce else None)
        elif total := _TOTAL.match(line):
            # A table with fewer rows than its total has been filtered by grep.
            for port in table if len(table) == int(total[1]) else ():
                port.gids_listed = True
            if not int(total[1]):
                node.no_gids, found = document.quote(index), True
            table = []
    return found


SHOW_GIDS = Parser(
    "show-gids",
    _parse,
    marker=r"n_gids_found=|\s\d+\s+(?:[\w*]{4}:){7}",
    title="show_gids",
    words=("n_gids_found=", "fe80:0000:", ":0000:ffff:"),
)
