"""IMEX, the daemons through which the nodes of an NVLink rack share GPU memory."""

from typing import Literal

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Quote

STATUS_KEY = "nvidia-imex-ctl -N"
SETUP_KEY = "IMEX set-up"

LinkState = Literal["connected", "no status", "never", "lost", "pending", "version", "node map", "authentication"]
MISMATCHES: tuple[LinkState, ...] = ("version", "node map", "authentication")
# Addresses that stand for no node. Kubernetes' DRA driver names all 18 places of a rack, and ParallelCluster pads its
# list with 0.0.0.0.
PLACEHOLDER = lazy(r"0\.0\.0\.0|compute-domain-daemon-\d+")


class ImexNode(Struct):
    number: int
    address: str
    state: str  # READY, UNAVAILABLE, WAITING_FOR_PEERS ...
    quote: Quote
    version: str | None = None
    host: str | None = None
    is_local: bool = False

    @property
    def label(self) -> str:
        return self.host or self.address or f"node {self.number}"

    @property
    def ready(self) -> bool:
        return self.state == "READY"


class ImexLink(Struct, frozen=True):
    state: LinkState
    quote: Quote


class ImexDomain(Struct):
    """One answer of nvidia-imex-ctl."""

    nodes: dict[int, ImexNode] = {}
    links: dict[tuple[int, int], ImexLink] = {}  # from, to
    state: str | None = None  # UP, DEGRADED or DOWN
    state_quote: Quote | None = None
    cut_short: bool = False

    @property
    def members(self) -> list[ImexNode]:
        """The nodes, without placeholders that no node has ever taken."""
        lost = {to for (_, to), link in self.links.items() if link.state == "lost"}
        return [
            each
            for each in self.nodes.values()
            if each.ready or each.is_local or each.number in lost or not PLACEHOLDER.match(each.address)
        ]

    def pairs(self, *states: LinkState) -> dict[tuple[int, int], ImexLink]:
        """Return pairs of ready nodes with one of these states in either direction, lower number first."""
        ready = {each.number for each in self.nodes.values() if each.ready}
        return {
            (min(pair), max(pair)): link
            for pair, link in self.links.items()
            if link.state in states and pair[0] != pair[1] and ready.issuperset(pair)
        }


class ImexSetup(Struct):
    """What a live node shows without asking the daemon."""

    daemon: Literal["on the host", "in a pod", "not running"]
    listed_nodes: int
    channels: int
    quotes: dict[str, Quote]
