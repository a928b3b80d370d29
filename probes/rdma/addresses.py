"""Does each RDMA bond have an IP address, and each rail one of its own?"""

from collections.abc import Iterator
from ipaddress import ip_address

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.document import Quote
from nodetriage.facts.network import Bond, Interface
from nodetriage.facts.node import Node
from nodetriage.facts.rails import rails
from nodetriage.probes.absence import not_here
from nodetriage.probes.rdma.compare import bonds_in_use

NO_ADDRESS = Code(
    name="bond-no-address",
    summary="A bond has no IP address",
    explanation="RoCE derives its GIDs from the interface's address. Without one the usual GID index is empty, "
    "and connections over this bond fail.",
    advice="Run the bond's network configuration again, and check that `ip addr` shows the address.",
    source="Linux, roce_gid_mgmt.c; Tencent Cloud's H800 test guide",
    severity="warning",
    owner="node-software",
)
DUPLICATE = Code(
    name="rail-address-duplicate",
    summary="Two rails have the same IP address",
    explanation="Both get the same GID, so packets for one of them reach the other, and its connections time out.",
    advice="Correct the address in the network configuration of one of them, and restart that interface.",
    source="Linux, roce_gid_mgmt.c; Tencent Cloud's H800 test guide",
    severity="warning",
    owner="node-software",
    drain=True,
)


def check(node: Node) -> Iterator[Result]:
    bonds = bonds_in_use(node)
    holders = _holders(bonds, node)
    if not holders and not any(bond.label in node.interfaces for bond in bonds):
        yield not_here(
            node, tr("bond or RoCE rail with an address"), tr("`ip addr`, `ifconfig` or `show_gids` with a rail")
        )
    for bond in bonds:
        if bond.up is not False:
            yield from _address(bond, bonds, node)
    for address, names in holders.items():
        if len(names) > 1:
            yield DUPLICATE.finding(
                address,
                tr("{interfaces} have the same address, {address}", interfaces=series(names), address=address),
                names.values(),
                devices=names,
            )


def _is_whole(address: str) -> bool:
    """Whether the address is unmasked and not link-local. Masked addresses would look like duplicates."""
    try:
        return not ip_address(address).is_link_local
    except ValueError:
        return False


def _holders(bonds: list[Bond], node: Node) -> dict[str, dict[str, Quote]]:
    """Map each address to its interfaces. Host addresses are repeated on purpose, as with unnumbered routing."""
    ports = [port for port in rails(node) if port.link_layer != "InfiniBand"]
    holders: dict[str, dict[str, Quote]] = {}
    for gid in (gid for port in ports for gid in port.gids.values()):
        if gid.address and gid.netdev:
            holders.setdefault(gid.address, {}).setdefault(gid.netdev, gid.quote)
    for name in dict.fromkeys([*(port.netdev for port in ports if not port.gids), *(bond.label for bond in bonds)]):
        own = node.interfaces.get(name or "")
        from_gids = any(port.netdev == name and port.gids for port in ports)
        if own and not from_gids and not own.is_member:
            for address in filter(_is_whole, own.addresses or []):
                holders.setdefault(address, {}).setdefault(own.name, own.quote)
    subnets = {subnet for interface in node.interfaces.values() for subnet in interface.subnets}
    return {address: names for address, names in holders.items() if f"{address}/32" not in subnets}


def _reachable(interface: Interface, node: Node) -> bool:
    """Whether the interface has an address, or passes its traffic to a VLAN, a bridge or virtual functions."""
    others = [other for other in node.interfaces.values() if other is not interface]
    stacked = (o for o in others if o.name.startswith(interface.name + ".") or (o.mac and o.mac == interface.mac))
    return bool(
        interface.addresses
        or interface.master
        or interface.uppers
        or any(not other.is_member for other in stacked)
        or any(other.master == interface.name and other.has_virtual_functions for other in others)
    )


def _address(bond: Bond, bonds: list[Bond], node: Node) -> Iterator[Finding]:
    interface = node.interfaces.get(bond.label)
    if interface is None or interface.addresses is None or _reachable(interface, node):
        return
    addressed = [other for other in bonds if (own := node.interfaces.get(other.label)) and own.addresses]
    # If the bond is not known to carry RDMA, it needs an address only if its siblings have one.
    if bond.rdma_device or (not node.rdma_ports and not node.whole and addressed):
        detail = tr("{bonds} have one.", bonds=series(other.label for other in addressed)) if len(addressed) > 1 else ""
        title = tr("{bond} has no IP address", bond=bond.full_label)
        yield NO_ADDRESS.finding(bond.label, title, [interface.quote], detail=detail, drain=len(addressed) > 1)


PROBE = Probe("rdma.addresses", "Rail addresses", check, (NO_ADDRESS, DUPLICATE), ("network", "rdma"))
