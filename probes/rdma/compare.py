"""Shared by the RDMA probes: finding outliers among siblings, and recognising rails by any of their names."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import TypeVar

from nodetriage.base.language import tr
from nodetriage.base.text import natural_order
from nodetriage.capture.model import Status
from nodetriage.diagnose.probe import Skipped
from nodetriage.facts.network import Bond
from nodetriage.facts.node import Node
from nodetriage.facts.rails import SMALLEST_FABRIC, names_of, rails, sibling_sets

K = TypeVar("K")
V = TypeVar("V", bound=Hashable)


def odd_ones(values: Mapping[K, V]) -> tuple[V | None, list[K]]:
    """Return the majority's value and the outliers. The value is None if a difference may be by design."""
    if len(values) < SMALLEST_FABRIC:
        return None, []
    usual, times = Counter(values.values()).most_common(1)[0]
    # A whole set of rails, with other cards beside it.
    if 2 * times <= len(values) or (times.bit_count() == 1 and len(values).bit_count() > 1):
        return None, []
    return usual, [key for key, value in values.items() if value != usual]


def rail_names(node: Node) -> set[str]:
    return names_of(rails(node), node)


def unused_names(node: Node) -> set[str]:
    used = [*rails(node), *(port for ports in sibling_sets(node) for port in ports)]
    return names_of([port for port in node.rdma_ports if not port.active], node) - names_of(used, node)


def lost_ports(node: Node) -> list[str]:
    """Return ports that were active at an earlier check and are gone. A renamed port keeps the count, so is ignored."""
    present = {port.label for port in node.rdma_ports}
    for sample in node.earlier_samples:
        # Only the counters of active RDMA ports are in this group.
        before = {key.removesuffix("/resends") for key in sample.devices if key.endswith("/resends")}
        if before & present and len(before - present) > len(present - before - _uncounted(node)):
            return sorted(before - present, key=natural_order)
    return []


def _uncounted(node: Node) -> set[str]:
    """Ports whose counters are not read."""
    return {port.label for port in node.rdma_ports} - {counter.device for counter in node.counters}


def aliases(name: str, node: Node) -> list[str]:
    """Return every name of the port called `name`, so that findings from different tools can be grouped."""
    ports = [port for port in node.rdma_ports if name in names_of([port], node)]
    return list(dict.fromkeys([name, *(each for port in ports for each in (port.label, port.netdev) if each)]))


def without_extra(node: Node, source: str, command: str, part: str | None) -> Iterator[Skipped]:
    """Skip a reading that needs a tool or root, since its absence must not make a healthy node unknown."""
    summary = node.source(source)
    if not node.whole:
        yield Skipped(tr("no {command} was given", command=command))
    elif not node.rdma_ports:
        yield Skipped(tr("no RDMA port was found"))
    else:
        reason = summary.reason if summary and summary.status is not Status.OK else None
        yield Skipped(reason or tr("{command} gave no information", command=command), part)


def bonds_in_use(node: Node) -> list[Bond]:
    """Return the bonds, except empty ones: loading the bonding module creates an unused bond0."""
    return [bond for bond in node.bonds if bond.members or bond.rdma_device or not _known_empty(bond, node)]


def _known_empty(bond: Bond, node: Node) -> bool:
    interface = node.interfaces.get(bond.label)
    unused = interface is not None and interface.enabled is False and not interface.addresses
    return unused or (bond.members_known and (node.whole or (bond.up is False and not bond.is_lacp)))
