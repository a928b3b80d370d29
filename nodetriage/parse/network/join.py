"""Merges what separate sources say about the same port, interface or bond."""

import re

from nodetriage.base.text import natural_order
from nodetriage.facts.counters import Counter
from nodetriage.facts.network import EFA, Bond, BondMember, Interface, RdmaPort
from nodetriage.facts.node import Node, fill


def join_network(node: Node) -> None:
    _name_bonds(node)
    _add_bonds_without_a_file(node)
    _trust_the_members_own_link(node)
    for port in node.rdma_ports:
        _join_port(port, node)
    node.rdma_ports.sort(key=lambda port: natural_order(port.label))
    node.bonds.sort(key=lambda bond: natural_order(bond.label))
    node.counters += [
        Counter(member.name, "drops.link_failures", member.link_failures, member.failures_quote or member.quote)
        for bond in node.bonds
        for member in bond.members
        if member.link_failures is not None
    ]


def _name_bonds(node: Node) -> None:
    """Name bonds by MAC address, since a bond takes that of one of its members."""
    for bond in node.bonds:
        macs = {member.mac for member in bond.members} - {None}
        macs |= {node.interfaces[m.name].mac for m in bond.members if m.name in node.interfaces} - {None}
        fitting = [i.name for i in node.interfaces.values() if _is_bond(i) and i.mac in macs]
        if bond.name is None and len(fitting) == 1:
            bond.name = fitting[0]


def _is_bond(interface: Interface) -> bool:
    # VRFs also carry the MASTER flag, and so does a VLAN on a bond in old kernels.
    return interface.is_bond and "." not in interface.name and "vrf" not in interface.name.lower()


def _add_bonds_without_a_file(node: Node) -> None:
    members = {member.name for bond in node.bonds for member in bond.members}
    named_so = {
        port.netdev
        for port in node.rdma_ports
        if re.fullmatch(r"bond\d+", port.netdev or "") or ("_bond_" in port.device and not node.whole)
    }
    # A paste may show a member without its bond.
    for member in [each for each in node.interfaces.values() if each.is_member and each.name not in members]:
        if member.master and member.master not in node.interfaces and not node.whole:
            node.add_interface(member.master, member.quote).is_bond = True
    for interface in node.interfaces.values():
        if not (_is_bond(interface) or (interface.name in named_so - members and not interface.is_member)):
            continue
        if (bond := node.bond(interface.name)) is None:
            node.bonds.append(bond := Bond(interface.quote, interface.name))
            bond.members = [
                BondMember(other.name, other.quote, other.up, other.quote)
                for other in node.interfaces.values()
                if other.is_member
                and (other.master == bond.name if other.master else other.mac and other.mac == interface.mac)
            ]
        if bond.up is None or (bond.up and interface.up is False):
            bond.up, bond.status_quote = interface.up, interface.quote


def _trust_the_members_own_link(node: Node) -> None:
    """Prefer a member's own link state. A bond that does not monitor links (miimon=0) shows every member as up."""
    for member in (member for bond in node.bonds for member in bond.members):
        if member.up and (interface := node.interfaces.get(member.name)) and interface.up is False:
            member.up, member.status_quote = False, interface.quote


def _is_efa(port: RdmaPort, node: Node) -> bool:
    """Whether this is an EFA port.

    udev names a device rdmapXsY only if it is not InfiniBand, RoCE, iWARP or Omni-Path.
    """
    if device := node.pci.get(port.bus_id or ""):
        return device.is_efa
    is_bare = not (port.hca_type or port.netdev or port.lid or port.gids)
    return bool(re.fullmatch(r"efa_\d+", port.device) or (is_bare and re.fullmatch(r"rdmap\d+s\d+", port.device)))


def _join_port(port: RdmaPort, node: Node) -> None:
    if _is_efa(port, node):
        port.link_layer = EFA
    on_same_function = [i.name for i in node.interfaces.values() if port.bus_id and i.bus_id == port.bus_id]
    if port.netdev is None and len(on_same_function) >= port.port:
        port.netdev = on_same_function[port.port - 1]
    # Predictable names end in the number of a virtual function.
    port.virtual_function |= bool(re.fullmatch(r"(?:en|ib)[Ppso]\d\w*v\d+", port.netdev or ""))
    # Some tools name a member of an mlx5 bond, and the GID table is empty while the bond is down.
    holder = next((bond for bond in node.bonds if port.netdev in [m.name for m in bond.members]), None)
    bond = node.bond(port.netdev) or (holder if "bond" in port.device else None)
    if bond is not None:
        port.netdev = bond.name or port.netdev
        fill(bond, rdma_device=port.device)
    # RoCE derives its GIDs from the addresses, so the table shows them even from another namespace.
    interface = node.interfaces.get(port.netdev or "")
    if interface and port.link_layer == "Ethernet" and (port.addresses or (port.gids and port.gids_listed)):
        interface.addresses = list(dict.fromkeys([*(interface.addresses or []), *port.addresses]))
