"""/proc/net/route, `ip route`, `ip rule` and the per-interface IPv4 sysctls."""

import re
from contextlib import suppress
from ipaddress import IPv4Network

from nodetriage.base.patterns import lazy
from nodetriage.capture.model import Status
from nodetriage.facts.document import Document
from nodetriage.facts.host import SYSCTL_FILE
from nodetriage.facts.network import Setting
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser
from nodetriage.parse.pci.sysfs import Attributes, devices
from nodetriage.parse.values import integer

_HEX = r"\s+([0-9A-F]{8})"
_ROUTE = lazy(rf"^(\S+){_HEX}{_HEX}\s+\w+\s+\d+\s+\d+\s+\d+{_HEX}")
_IP_ROUTE = lazy(r"^\s*(\d+(?:\.\d+){3}/\d+)\s+(via\s+\S+\s+)?dev\s+(\S+)(?!.*\btable\s)(?:\s|$)")
_RULE = lazy(r"^\s*\d+:\s+(?:not\s+)?from\s+\S+\s.*\blookup\s")
_SYSCTL = lazy(
    r"^\s*(?:/proc/sys/)?net[./]ipv4[./]conf[./](\S+)[./](rp_filter|arp_ignore|arp_announce|arp_filter)\s*[=:]\s*(\d)$"
)


def _parse_routes(document: Document, node: Node) -> bool:
    for route, _ in document.matches(_ROUTE):
        # The kernel prints addresses in host order, which is little-endian on x86-64 and arm64.
        destination, gateway, mask = (int.from_bytes(bytes.fromhex(part), "little") for part in route.groups()[1:])
        if interface := node.interfaces.get(route[1]):
            network = str(IPv4Network((destination, mask.bit_count()), strict=False))
            (interface.routed if gateway else interface.subnets).append(network)
    return True


def _parse_ip_route(document: Document, node: Node) -> bool:
    routes = list(document.matches(_IP_ROUTE))
    for route, quote in routes:
        interface = node.add_interface(route[3], quote)
        with suppress(ValueError):
            (interface.routed if route[2] else interface.subnets).append(str(IPv4Network(route[1], strict=False)))
    return bool(routes)


def _parse_rules(document: Document, node: Node) -> bool:
    rules = [quote for _, quote in document.matches(_RULE)]
    # A paste shows that a rule is missing only if it goes on to the main table.
    complete = any(re.search(r"all\s+lookup\s+main", rule.text) for rule in rules)
    if complete if document.pasted else document.observation.status is Status.OK:
        node.routing_rules = rules
    return complete or not document.pasted


def _read_sysctls(found: dict[str, Attributes], node: Node) -> None:
    """Record sysctls. The kernel uses the larger of `all` and the interface's own value, so both must be known."""
    for scope, values in found.items():
        for key, text in values.items():
            if (value := integer(text)) is not None:
                # sysctl writes the dot of a VLAN's name as a slash.
                node.sysctls.setdefault((scope.replace("/", "."), key), Setting(value, value, values.quote(key)))
    for (scope, key), own in node.sysctls.items():
        if (interface := node.interfaces.get(scope)) and (shared := node.sysctls.get(("all", key))):
            larger = shared if shared.value > own.value else own
            interface.sysctls[key] = Setting(larger.value, own.value, larger.quote)


def _parse_sysctls(document: Document, node: Node) -> bool:
    found = devices(document, _SYSCTL) if document.pasted else devices(document)
    _read_sysctls(found, node)
    return bool(found) or not document.pasted


def _parse_stored(document: Document, node: Node) -> bool:
    node.host.stored_sysctls = list(filter(None, document.lines))
    return True


STORED = Parser("stored-sysctls", _parse_stored, (SYSCTL_FILE,))
ROUTES = Parser("routes", _parse_routes, ("/proc/net/route",))
RULES = Parser("routing-rules", _parse_rules, ("ip -4 rule show",), r"lookup\s+main", "ip rule", words=("lookup main",))
IP_ROUTE = Parser(
    "ip-route", _parse_ip_route, marker=r"/\d+\s+(?:via\s+\S+\s+)?dev\s", title="ip route", words=(" scope link",)
)
SYSCTLS = Parser(
    "ipv4-sysctls",
    _parse_sysctls,
    ("/proc/sys/net/ipv4/conf",),
    r"ipv4[./]conf",
    "sysctl",
    words=("ipv4.conf", "ipv4/conf"),
)
