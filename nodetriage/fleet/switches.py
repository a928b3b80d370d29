"""Finds the switch of each node, and orders a host file by switch."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import is_address, natural_order
from nodetriage.fleet.judge import file_name
from nodetriage.fleet.member import Member
from nodetriage.inputs.hosts import expand, lines_of

Route = tuple[str, ...]  # the switches from the top of the tree down to a node
Routes = dict[str, Route]  # by node


def from_map(path: Path) -> Routes:
    """Read a switch map. Each line has a node set, its switch, and optionally the switches above that."""
    routes: Routes = {}
    for where, line in lines_of(path):
        nodes, *switches = line.split() if len(line.split()) > 1 else line.rsplit(",", 1)
        if not switches or "=" in nodes:
            raise UsageError(
                tr("{where}: expected a node set and its switch, such as `node[01-08] leaf1`", where=where)
            )
        routes |= dict.fromkeys(expand(nodes.rstrip(",:"), where), tuple(reversed(switches)))
    if not routes:
        raise UsageError(tr("{path} names no node", path=path))
    return routes


def from_slurm(path: Path) -> Routes:
    """Read topology.conf(5) for the tree or the block plugin. If a switch has several parents, the first counts."""
    leaves: dict[str, str] = {}
    parents: dict[str, str] = {}
    begun = ""
    for where, line in lines_of(path):
        line, begun = begun + line, ""
        if line.endswith("\\"):
            begun = line[:-1]
            continue
        fields = {key.lower(): value for key, value in re.findall(r'(\w+)\s*=\s*"?([^\s"]+)', line)}
        if name := fields.get("switchname") or fields.get("blockname"):
            for key, above in (("nodes", leaves), ("switches", parents)):
                for child in expand(fields[key], where, groups=False) if key in fields else ():
                    above.setdefault(child, name)
    if not leaves:
        raise UsageError(
            tr("{path} is not Slurm's topology.conf: no line has SwitchName= or BlockName= with Nodes=", path=path)
        )

    def route(switch: str) -> Route:
        upwards = [switch]
        while (parent := parents.get(upwards[-1])) and parent not in upwards:
            upwards.append(parent)
        return tuple(reversed(upwards))

    return {node: route(leaf) for node, leaf in leaves.items()}


def slurm_topology_here() -> Path | None:
    """Find topology.conf, which is in the same folder as slurm.conf."""
    path = Path(os.environ.get("SLURM_CONF") or "/etc/slurm/slurm.conf").with_name("topology.conf")
    return path if os.path.isfile(path) else None


def from_lldp(members: Sequence[Member]) -> Routes:
    """Group nodes that share any switch: each rail may have its own, and one port may have heard nothing."""
    joined: dict[str, str] = {}

    def first_of(chassis: str) -> str:
        while joined.setdefault(chassis, chassis) != chassis:
            chassis = joined[chassis]
        return chassis

    for member in members:
        for each in member.switches:
            joined[first_of(each.chassis)] = first_of(member.switches[0].chassis)
    labels: dict[str, str] = {}
    for each in (each for member in members for each in member.switches):
        label = f"{each.name} ({each.chassis})" if each.name else each.chassis
        labels[first_of(each.chassis)] = min(labels.get(first_of(each.chassis), label), label, key=natural_order)
    return {each.name: (labels[first_of(each.switches[0].chassis)],) for each in members if each.switches}


def names_for(member: Member) -> list[str]:
    """Return the names that a map may use for a node: its ssh name or host name, with or without the domain."""
    names = [name for name in (member.name, member.host, file_name(member.source)) if name]
    return [*names, *(name.partition(".")[0] for name in names if not is_address(name))]


def route_of(member: Member, routes: Routes) -> Route:
    return next((routes[name] for name in names_for(member) if name in routes), ())


def in_order(members: Sequence[Member], master: Member, routes: Routes) -> list[Member]:
    """Order hosts: the master, its switch, then ever farther switches. Nodes without a switch come last, as given."""
    home = route_of(master, routes)

    def place(member: Member) -> tuple[bool, bool, int, list[list[tuple[int, str]]]]:
        route = route_of(member, routes)
        shared = sum(own == other for own, other in zip(route, home, strict=False))
        return member is not master, not route, -shared, [natural_order(switch) for switch in route]

    return sorted(members, key=place)
