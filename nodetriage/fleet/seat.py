"""What a fleet keeps of a node's place in an NVLink domain."""

from collections import Counter

from msgspec import Struct

from nodetriage.facts.imex import MISMATCHES, ImexDomain
from nodetriage.facts.node import Node
from nodetriage.probes.nvlink.imex import own_entry


class Seat(Struct, frozen=True):
    clique: str | None  # the clique of most of its GPUs
    gpus: int
    driver: str | None
    imex_address: str | None
    imex_nodes: tuple[str, ...]
    imex_down: tuple[str, ...]
    imex_split: bool


def seat_of(node: Node) -> Seat | None:
    cliques = Counter(str(gpu.rack_clique) for gpu in node.gpus if gpu.rack_clique)
    if not cliques and not node.imex:
        return None
    imex = node.imex or ImexDomain()
    own = own_entry(imex, node)
    return Seat(
        next((clique for clique, _ in cliques.most_common(1)), None),
        len(node.gpus),
        node.driver.version,
        own.address if own else None,
        tuple(each.address for each in imex.members if each.address),
        tuple(each.address for each in imex.members if each.address and not each.ready),
        bool(imex.pairs(*MISMATCHES, "never", "lost", "pending")),
    )
