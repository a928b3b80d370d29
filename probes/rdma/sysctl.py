"""Do reverse-path filtering and ARP suit rails that share a subnet or a route?"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from ipaddress import ip_address, ip_network

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.network import Interface
from nodetriage.facts.node import Node
from nodetriage.probes.absence import gaps

_STRICT = 1
_SOURCE_RULE = lazy(r"from (\d[\d./]+) .*\blookup (?!main\b)")

RP_FILTER = Code(
    name="rp-filter-strict",
    summary="Strict reverse-path filtering drops traffic on rails with overlapping routes",
    explanation="With rp_filter=1, Linux drops packets and ARP requests that arrive on any interface but the one it "
    "would answer by. Where several rails lead to one network, this affects all rails but one, and connections time "
    "out.",
    advice="Set rp_filter to 2 (loose) on the rails, or give each rail a source routing rule.",
    source="Linux, ip-sysctl.rst; Tencent Cloud's H800 test guide",
    severity="warning",
    owner="node-software",
    fix="sysctl-set",
)
ARP_FLUX = Code(
    name="arp-flux",
    summary="Rails in one subnet answer ARP for each other",
    explanation="By default any interface answers for any local address. A peer can then learn the wrong card's MAC "
    "address, and its RoCE packets reach a card that drops them.",
    advice="Set arp_ignore to 1 and arp_announce to 2 on the rails.",
    source="Linux, ip-sysctl.rst",
    severity="warning",
    owner="node-software",
    fix="sysctl-set",
)


def rails(node: Node) -> list[Interface]:
    """Return the RoCE interfaces that have an address, except those in a VRF, which has its own routes."""
    names = {
        name
        for port in node.rdma_ports
        if port.link_layer != "InfiniBand"
        for name in (port.netdev, *(gid.netdev for gid in port.gids.values()))
    }
    if not node.rdma_ports and not node.whole:
        names = {bond.name for bond in node.bonds}
    return [i for i in node.interfaces.values() if i.name in names and i.subnets and i.up is not False and not i.master]


def _overlapping(interfaces: list[Interface], networks: Callable[[Interface], list[str]]) -> list[Interface]:
    seen = Counter(network for interface in interfaces for network in set(networks(interface)))
    # Default, link-local and multicast routes are on many interfaces without carrying a job's traffic.
    shared = {network for network, times in seen.items() if times > 1 and not re.match(r"0\.|169\.254|224\.", network)}
    return [interface for interface in interfaces if shared & set(networks(interface))]


def _has_source_rule(interface: Interface, node: Node) -> bool:
    sources = [found[1] for rule in node.routing_rules or [] if (found := _SOURCE_RULE.search(rule.text))]
    own = [ip_address(address) for address in interface.addresses or []]
    return any(address in ip_network(source, strict=False) for source in sources for address in own)


def _value(interface: Interface, name: str) -> int | None:
    return interface.sysctls[name].value if name in interface.sysctls else None


def _without_rails(node: Node) -> Iterator[Result]:
    if strict := [
        each.quote for (_, name), each in node.sysctls.items() if (name, each.value) == ("rp_filter", _STRICT)
    ]:
        yield RP_FILTER.finding(
            "rails",
            tr("Strict rp_filter is a common default, and harmless unless rails share a subnet or a route"),
            strict,
            advice=tr("To be sure, add `ip addr`, `ip route`, `ip rule` and `ibdev2netdev`, or check the node itself."),
            severity="info",
            fix=False,
        )
    else:
        yield Skipped(tr("no `sysctl -a` with the addresses of two rails was given"))


def check(node: Node) -> Iterator[Result]:
    found = rails(node)
    if len(found) < 2:
        yield from gaps(node, "routing") if len(node.rdma_ports) > 1 else ()
        yield from (
            [Skipped(tr("fewer than two RoCE rails have an IPv4 address"))] if node.whole else _without_rails(node)
        )
        return
    yield from gaps(node, "routing")
    if not node.whole and not node.sysctls:
        yield Skipped(tr("no `sysctl -a` was given"))
    if not (node.has_read("routing") if node.whole else node.sysctls):
        return
    overlapping = _overlapping(found, lambda interface: interface.subnets + interface.routed)
    if any(_value(interface, "rp_filter") is None for interface in overlapping):
        yield Unreadable(
            tr("the rails' sysctls are in another network namespace; run on the host")
            if node.whole
            else tr("rp_filter is not shown for `all` and for each rail, whose routes overlap")
        )
    strict = [i for i in overlapping if _value(i, "rp_filter") == _STRICT and not _has_source_rule(i, node)]
    if strict and node.routing_rules is None:
        yield Unreadable(tr("rp_filter is strict, and `ip rule` could not tell whether source rules make that safe"))
    elif strict:
        names = [interface.name for interface in strict]
        title = tr("Strict rp_filter on {interfaces}, whose routes overlap", interfaces=series(names, 4))
        yield RP_FILTER.finding("rails", title, [i.sysctls["rp_filter"].quote for i in strict], devices=names)
    # arp_filter answers by the routing table, which is right once each rail has its own.
    flux = [
        interface
        for interface in _overlapping(found, lambda interface: interface.subnets)
        if _value(interface, "arp_ignore") == 0
        and not (
            (node.routing_rules is None or _has_source_rule(interface, node))
            and (_value(interface, "arp_filter") or _value(interface, "rp_filter") == _STRICT)
        )
    ]
    if flux:
        names = [interface.name for interface in flux]
        title = tr("{interfaces} share a subnet with other rails and answer ARP for them", interfaces=series(names, 4))
        yield ARP_FLUX.finding("rails", title, [i.sysctls["arp_ignore"].quote for i in flux], devices=names)


PROBE = Probe("rdma.sysctl", "rp_filter and ARP", check, (RP_FILTER, ARP_FLUX))
