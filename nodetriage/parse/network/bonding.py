"""/proc/net/bonding/*. Without CAP_NET_ADMIN the kernel leaves out the LACP partner and port states."""

import re
from pathlib import PurePosixPath

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.network import Bond, BondMember
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import integer

_FIELD = lazy(r"\s*([A-Za-z][\w ()]{2,60}):\s*(.*)")
_PATH = lazy(r"/proc/net/bonding/([\w.-]+)(?![\w.-]*[*?{\[$])")
_OWN_NAME = lazy(r"\s*bond (\S+) has no active aggregator")
_NO_MAC = "00:00:00:00:00:00"


def _parse(document: Document, node: Node) -> bool:
    bonds: list[Bond] = []
    section = ""
    for index, line in enumerate(document.lines):
        if bonds and (own := _OWN_NAME.match(line)):
            bonds[-1].name = bonds[-1].name or own[1]
        if not (field := _FIELD.match(line)):
            continue
        name, value, quote = " ".join(field[1].lower().split()), field[2], document.quote(index)
        if name == "bonding mode" or (name == "slave interface" and not bonds):
            path = document.command_above(index, _PATH, reach=3)
            bonds.append(Bond(quote, path[1] if path else None, members_known=True))
        if not bonds:
            continue
        bond = bonds[-1]
        if name == "slave interface":
            bond.members.append(BondMember(value or "?", quote))
            section = ""
        elif name.startswith("details"):
            section = name.split()[1]
        elif bond.members:
            _read_member_field(bond.members[-1], section, name, value, quote)
        else:
            _read_bond_field(bond, name, value, quote)
    bonds = [bond for bond in bonds if bond.up is not None or any(m.up is not None for m in bond.members)]
    # The content does not name its bond, so use the file's name if it kept the one from /proc.
    file_name = re.search(r"(?<![a-z])(?<!mlx5_)bond\d+", PurePosixPath(document.source).name)
    if len(bonds) == 1 and bonds[0].name is None and file_name:
        bonds[0].name = file_name[0]
    node.bonds += bonds
    return bool(bonds)


def _is_up(status: str) -> bool | None:
    # "going back" is a link that has returned and is waiting out its up delay.
    return {"up": True, "down": False, "going": False}.get(status.partition(" ")[0].lower())


def _read_bond_field(bond: Bond, name: str, value: str, quote: Quote) -> None:
    if name == "bonding mode":
        bond.mode = value
    elif name == "transmit hash policy":
        bond.hash_policy, bond.hash_policy_quote = value.partition(" ")[0], quote
    elif name == "mii status":
        bond.up, bond.status_quote = _is_up(value), quote
    elif name == "aggregator id":
        bond.active_aggregator = integer(value)
    elif name == "number of ports":
        bond.active_ports, bond.active_ports_quote = integer(value), quote
    elif name == "partner mac address" and value == _NO_MAC:
        bond.no_partner = quote


def _read_member_field(member: BondMember, section: str, name: str, value: str, quote: Quote) -> None:
    if name == "mii status" and member.up is None:
        member.up, member.status_quote = _is_up(value), quote
    elif name == "speed" and member.speed_quote is None:
        member.speed, member.speed_quote = integer(value) if value.endswith("Mbps") else None, quote
    elif name == "link failure count":
        member.link_failures, member.failures_quote = integer(value), quote
    elif name == "permanent hw addr":
        member.mac = value.lower() or None
    elif name == "aggregator id":
        member.aggregator, member.aggregator_quote = integer(value), quote
    elif name.endswith("churn state") and value == "churned":
        member.churned = quote
    elif (section, name, value) == ("partner", "system mac address", _NO_MAC):
        member.no_partner = quote
    elif (section, name) == ("actor", "port state"):
        member.port_state, member.port_state_quote = integer(value), quote
    elif (section, name) == ("partner", "port state"):
        member.partner_state, member.partner_state_quote = integer(value), quote


BONDING = Parser(
    "bonding",
    _parse,
    ("/proc/net/bonding/*",),
    r"Bonding\s+Mode:|Slave\s+Interface:",
    "/proc/net/bonding/*",
    words=("Bonding Mode:", "Slave Interface:"),
)
