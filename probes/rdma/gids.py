"""Does each RoCE rail have a GID that peers can reach, at the same index as the others?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Unreadable
from nodetriage.facts.document import Quote
from nodetriage.facts.network import RdmaPort
from nodetriage.facts.node import Node
from nodetriage.facts.rails import interfaces_of, is_up, rails
from nodetriage.probes.absence import not_here
from nodetriage.probes.rdma.compare import aliases, odd_ones

EMPTY = Code(
    name="gid-table-empty",
    summary="An RDMA port shows no GID",
    explanation="Without a GID no RoCE connection can be made. A container sees only the GIDs of interfaces in its "
    "own network namespace.",
    advice="In a container, use the host's network or give it an interface of the card. On the host, bring the "
    "interface up and give it an address.",
    source="Mellanox/k8s-rdma-sriov-dev-plugin issue 30",
    severity="warning",
    owner="job-config",
)
NO_ADDRESS = Code(
    name="gid-no-address",
    summary="A RoCE rail has only link-local GIDs",
    explanation="RoCE derives its GIDs from the interface's addresses. Link-local ones work within one Ethernet "
    "segment, but cross no router and do not pair with a peer's IPv4 GID.",
    advice="Run the interface's network configuration again, and check that `ip addr` shows its address.",
    source="Linux, roce_gid_mgmt.c; the node's other rails",
    severity="warning",
    owner="node-software",
)
NO_V2 = Code(
    name="gid-no-roce-v2",
    summary="A rail has no RoCE v2 GID, unlike the others",
    explanation="RoCE v1 is not routed, and does not talk to a peer that uses v2.",
    advice="Compare the card's RoCE settings with a sibling's, with `mlxconfig -d DEVICE query`.",
    source="the node's other rails",
    severity="warning",
    owner="node-software",
)
INDEXES = Code(
    name="gid-index-differs",
    summary="The rails have their RoCE v2 IPv4 GID at different indexes",
    explanation="A second address, or one that was set again, shifts the table. That is harmless where NCCL 2.21 or "
    "later picks each GID itself, but no single value of NCCL_IB_GID_INDEX fits all rails.",
    advice="Leave NCCL_IB_GID_INDEX unset, or remove the extra addresses and restart the interface.",
    source="NCCL, net_ib/connect.cc",
    severity="info",
    owner="node-software",
)


def check(node: Node) -> Iterator[Result]:
    ports = [p for p in rails(node) if p.gids_listed and p.link_layer == "Ethernet" and is_up(p, node) is not False]
    if node.no_gids:
        yield EMPTY.finding("RDMA ports", tr("No RDMA port has a GID here"), [node.no_gids])
    elif not ports:
        yield not_here(node, tr("active RoCE port"), tr("whole `show_gids` or `ibv_devinfo -v` of a RoCE port"))
    for port in (port for port in ports if not port.gids):
        if node.whole and not (interfaces_of(port, node) and any(each.gids for each in ports)):
            yield Unreadable(tr("the rails' GIDs are in another network namespace; run on the host"))
        elif not _judged_as_a_bond(port, node):
            yield EMPTY.finding(
                port.label, tr("{port} has no GID", port=port.label), [port.quote], devices=aliases(port.label, node)
            )
    ports = [port for port in ports if port.gids]
    yield from _addresses(ports, node)
    yield from _indexes(ports)


def _judged_as_a_bond(port: RdmaPort, node: Node) -> bool:
    return port.netdev in node.interfaces and any(bond.rdma_device == port.device for bond in node.bonds)


def _quotes(port: RdmaPort) -> list[Quote]:
    return [gid.quote for gid in port.gids.values()][:4]


def _addresses(ports: list[RdmaPort], node: Node) -> Iterator[Finding]:
    usual, odd = odd_ones({port: bool(port.addresses) for port in ports})
    for port in odd if usual else ():
        handed_on = any(each.has_virtual_functions or each.master for each in interfaces_of(port, node))
        if not handed_on and not _judged_as_a_bond(port, node):
            title = tr(
                "{port} has no IP address, unlike the other rails, so its GIDs are all link-local", port=port.label
            )
            quotes = _quotes(port)
            # A port without a cable has link-local GIDs too, and show_gids does not show the difference.
            in_use = is_up(port, node) or len(ports) in (8, 16)
            yield NO_ADDRESS.finding(
                port.label,
                title,
                quotes,
                devices=aliases(port.label, node),
                severity=None if in_use else "info",
                drain=port.active,
            )
    if ports and not any(port.addresses or _judged_as_a_bond(port, node) for port in ports):
        title = tr(
            "{ports}: only link-local GIDs, which serve one Ethernet segment",
            ports=series((port.label for port in ports), 4),
        )
        yield NO_ADDRESS.finding("rails", title, _quotes(ports[0]), severity="info")
    typed = [port for port in ports if all(gid.version for gid in port.gids.values())]
    usual, odd = odd_ones({port: any(gid.version == 2 for gid in port.gids.values()) for port in typed})
    for port in odd if usual else ():
        advice = tr(NO_V2.advice).replace("DEVICE", port.device)
        yield NO_V2.finding(port.label, tr("{port} has only RoCE v1", port=port.label), _quotes(port), advice=advice)


def _indexes(ports: list[RdmaPort]) -> Iterator[Finding]:
    usable = {
        port: gids
        for port in ports
        if (gids := [gid for gid in port.gids.values() if gid.version == 2 and "." in (gid.address or "")])
    }
    if len(usable) > 1 and not set.intersection(*({gid.index for gid in gids} for gids in usable.values())):
        at: dict[int, list[str]] = {}
        for port, gids in usable.items():
            at.setdefault(gids[0].index, []).append(port.label)
        places = tr("; ").join(
            tr("{value} on {places}", value=index, places=series(labels, 3)) for index, labels in sorted(at.items())
        )
        yield INDEXES.finding(
            "rails",
            tr("The RoCE v2 IPv4 GID is at index {places}", places=places),
            [g[0].quote for g in usable.values()],
        )


PROBE = Probe("rdma.gids", "GID tables", check, (EMPTY, NO_ADDRESS, NO_V2, INDEXES), ("rdma",))
