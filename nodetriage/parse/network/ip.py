"""`ip addr` and `ip link`, in full, with -o and with -br."""

import re
from contextlib import suppress
from ipaddress import IPv4Network

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.network import Interface
from nodetriage.facts.node import Node, fill
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import routable_address

_NAME = r"(?P<name>[\w.-]{1,32})(?:@(?P<lower>[\w.-]+))?"
_HEADING = lazy(rf"\s*\d+:\s+{_NAME}:\s+<(?P<flags>[A-Z_,0-9-]*)>\s+mtu\s+(?P<mtu>\d{{1,6}})")
_ONE_LINE = lazy(rf"^\s*\d+:\s+{_NAME}\s+inet6?\s+(?P<address>\S+)")
_BRIEF = lazy(
    rf"^\s*{_NAME}\s+(?P<state>UP|DOWN|UNKNOWN|LOWERLAYERDOWN|DORMANT)"
    r"(?:(?:\s+(?P<mac>[0-9a-f:.]+))?\s+<(?P<flags>[A-Z_,0-9-]*)>|(?P<addresses>(?:\s+(?:\S+/\d+|metric \d+))*))$"
)
_BODY = lazy(r"\s*(link/|inet6?\s|valid_lft|altname|alias|vf\s|RX:|TX:|bond|vlan|addrgenmode|\d+\s)")
_ADDRESS = lazy(r"^\s*inet6?\s+(\S+)", re.MULTILINE)


def _read_flags(interface: Interface, text: str, quote: Quote) -> None:
    flags = text.split(",")
    up = "LOWER_UP" in flags and "NO-CARRIER" not in flags
    if interface.up is None or (interface.up and not up):
        interface.up, interface.quote = up, quote
    fill(interface, enabled="UP" in flags)
    interface.is_bond |= "MASTER" in flags
    interface.is_member |= "SLAVE" in flags


def _read_addresses(interface: Interface, entries: list[str], complete: bool) -> None:
    # An address that its owner masked, such as 10.x.x.x, is still an address.
    own = [entry.partition("/")[0] for entry in entries if not entry.lower().startswith("fe80")]
    if own or complete:
        addresses = [routable_address(address) or address for address in own]
        interface.addresses = list(dict.fromkeys([*(interface.addresses or []), *addresses]))
    for entry in entries:
        with suppress(ValueError):
            interface.subnets.append(str(IPv4Network(entry, strict=False)))


def _add(line: re.Match[str], quote: Quote, node: Node) -> Interface:
    if lower := node.interfaces.get(line["lower"] or ""):
        lower.uppers.append(line["name"])
    return node.add_interface(line["name"], quote)


def _parse_full(document: Document, node: Node) -> bool:
    blocks = document.blocks(_HEADING, _BODY)
    for heading, quote, lines in blocks:
        interface, text = _add(heading, quote, node), "\n".join(lines)
        _read_flags(interface, heading["flags"], quote)
        master, mac = re.search(r"\smaster\s+(\S+)", lines[0]), re.search(r"link/ether\s+([0-9a-f:]{17})", text)
        fill(interface, mtu=int(heading["mtu"]), master=master and master[1], mac=mac and mac[1])
        fill(interface, mtu_quote=quote)
        interface.has_virtual_functions |= bool(re.search(r"^\s*vf\s+\d", text, re.MULTILINE))
        # `ip link` prints a mode and no address, `ip -6 addr` no link line, and the last block may be cut.
        entries = _ADDRESS.findall(text)
        all_families = "link/" in text and not re.search(r"\smode\s", lines[0])
        _read_addresses(interface, entries, all_families and (bool(entries) or heading is not blocks[-1][0]))
    return bool(blocks)


def _parse_brief(document: Document, node: Node) -> bool:
    rows = list(document.matches(_BRIEF))
    if not any(row["flags"] or row["addresses"] for row, _ in rows):
        return False
    shows_ipv4 = any("." in (row["addresses"] or "") for row, _ in rows)
    bonds = [row["name"] for row, _ in rows if re.fullmatch(r"bond\d+", row["name"])]
    for row, quote in rows:
        interface = _add(row, quote, node)
        if row["flags"] is not None:
            _read_flags(interface, row["flags"], quote)
            fill(interface, mac=row["mac"] if (row["mac"] or "").strip("0:.") else None)
            continue
        fill(interface, up=None if row["state"] == "UNKNOWN" else row["state"] == "UP")
        _read_addresses(interface, re.findall(r"\S+/\d+", row["addresses"]), shows_ipv4)
        # Here only the name shows that it is a bond, and loading the module creates an unused bond0.
        unused = row["name"] == "bond0" and len(bonds) == 1 and not (interface.up or interface.addresses)
        interface.is_bond |= row["name"] in bonds and not unused
    return True


def _parse(document: Document, node: Node) -> bool:
    lines = list(document.matches(_ONE_LINE))
    for line, quote in lines:
        _read_addresses(_add(line, quote, node), [line["address"]], complete=False)
    return _parse_full(document, node) | _parse_brief(document, node) | bool(lines)


IP = Parser(
    "ip-addr",
    _parse,
    marker=r">\s+mtu\s+\d|\s(?:UP|DOWN|UNKNOWN)\s|\d:\s+\S+\s+inet",
    title="ip addr, ip link",
    words=("> mtu ", "  UP  ", "  DOWN  ", " inet "),
)
