"""The node as a tree: NUMA node, PCIe switch, accelerator, RDMA card, bond and members. An X is a broken edge."""

from collections.abc import Iterator
from itertools import zip_longest

from msgspec import Struct
from rich.cells import cell_len

from nodetriage.base.language import in_sense, tr, translatable
from nodetriage.facts.network import Bond, RdmaPort
from nodetriage.facts.node import Node
from nodetriage.facts.pci import PciDevice
from nodetriage.facts.rails import is_up
from nodetriage.facts.topology import placement, switch_above
from nodetriage.facts.vendors import accelerators
from nodetriage.tui.pictures.accelerators import accelerator_spot
from nodetriage.tui.pictures.model import Cell, Line, Picture, Scene, Spot, View, width_of
from nodetriage.tui.pictures.rdma import Path, member_state, member_trouble, path_spot, paths

_HEADINGS = (
    "NUMA",
    translatable("device"),
    translatable("PCIe switch"),
    "RDMA",
    translatable("interface"),
    translatable("members"),
)
_BUS_PROBES = ("pcie.links", "pcie.errors")
_OFF_THE_BUS = ("gpu-fallen-off-bus", "gpu-unreachable", "gpu-missing")


class _Group(Struct):
    """The devices that share a PCIe switch, or have none above them."""

    numa_node: int | None
    switch: str | None
    nics: tuple[str, ...] = ()  # for a switch that `topo -m` shows without its address
    accelerators: list[tuple[str, Spot]] = []
    paths: list[Path] = []


def _groups(scene: Scene) -> list[_Group]:
    node, groups = scene.node, dict[object, _Group]()

    def group(numa_node: int | None, switch: str | None, nics: tuple[str, ...] = ()) -> _Group:
        return groups.setdefault((numa_node, switch, nics), _Group(numa_node, switch, nics))

    def group_of(device: PciDevice | None) -> _Group:
        return group(device.numa_node, switch_above(device, node)) if device else group(None, None)

    devices = accelerators(node)
    for device in devices:
        place = placement(device, node)
        own = group(place.numa_node, place.switch, () if place.switch else tuple(place.nics or ()))
        own.accelerators.append((device.short_label or device.label, accelerator_spot(device, scene)))
    named = {port.device for port in node.rdma_ports}
    for each in groups.values():
        quote = devices[0].quote if each.nics else None
        each.paths += [(RdmaPort(name, 1, quote), None) for name in each.nics if quote and name not in named]
    for port, bond in paths(node):
        near = next((each for each in groups.values() if port and port.device in each.nics), None)
        (near or group_of(node.pci.get((port and port.bus_id) or ""))).paths.append((port, bond))
    return sorted(groups.values(), key=lambda each: (each.numa_node is None, each.numa_node or 0))


def _named(name: str, spot: Spot) -> Cell:
    return Cell(name + "!" * bool(spot.tone), spot.tone, spot)


def _edge(is_broken: object, before: str = "", after: str = "") -> Line:
    middle = Cell("X", "critical") if is_broken else Cell("─", "muted")
    return [Cell(f"{before}─", "muted"), middle, Cell(f"─{after}", "muted")]


def _has_bus_fault(spot: Spot) -> bool:
    return any(each.is_fault and (each.probe in _BUS_PROBES or each.code in _OFF_THE_BUS) for each in spot.findings)


def _joint(row: int, ends: list[int], corner: str, tee: str) -> str:
    """Return this row's piece of a line that runs down from the first row and branches on each row in `ends`."""
    if not ends or row > ends[-1]:
        return " "
    if row == 0:
        return "┬" if ends[-1] else "─"
    return corner if row == ends[-1] else tee if row in ends else "│"


def _members(bond: Bond | None, scene: Scene) -> Iterator[Line]:
    for row, member in enumerate(bond.members) if bond else ():
        assert bond
        trouble = member_trouble(member, bond)
        findings = scene.about(member.name, bond.label if trouble else None)
        quotes = [member.status_quote, member.quote]
        spot = Spot(
            member.name,
            tr("{name} of {bond}", name=member.name, bond=bond.label),
            [(tr("State"), member_state(member, bond))],
            findings,
            quotes,
        )
        joint = _joint(row, list(range(len(bond.members))), "└", "├")
        name = Cell(f"{member.name} {trouble}", "critical", spot) if trouble else _named(member.name, spot)
        yield [*_edge(trouble, ("─" if row == 0 else " ") + joint, " "), name]


def _cards(group: _Group, scene: Scene) -> Iterator[tuple[Line, Line, Line]]:
    """A row for each member: the card, its interface and the member."""
    for port, bond in group.paths:
        spot = path_spot((port, bond), scene)
        has_no_link = bool((port and is_up(port, scene.node) is False) or (bond and bond.up is False))
        is_down = has_no_link and spot.tone
        card = [*_edge(_has_bus_fault(spot), after=" "), _named(port.label if port else "-", spot)]
        netdev = bond.label if bond else port and port.netdev
        own = Spot(f"{spot.key} interface", spot.title, spot.rows, spot.findings, spot.quotes[::-1])
        name = (netdev or tr("link")) + (" " + (tr("DOWN") if is_down else tr("down"))) * has_no_link
        interface = [*_edge(is_down, after=" "), Cell(name, spot.tone if is_down else None, own)]
        members = list(_members(bond, scene)) or [[]]
        yield card, interface * bool(netdev or has_no_link), members[0]
        yield from (([], [], member) for member in members[1:])


def _switch(group: _Group, scene: Scene) -> Cell:
    node = scene.node
    names = [name for name, _ in group.accelerators] + [port.label for port, _ in group.paths if port]
    device, key = node.pci.get(group.switch or ""), f"switch {names}"
    bridges = [address for address, each in node.pci.items() if device and device.address in (address, each.parent)]
    found = scene.about(*bridges, device.parent) if device else []
    if device:
        spot = Spot(
            key,
            tr("PCIe switch {address}", address=device.address),
            [(tr("Serves"), ", ".join(names))],
            found,
            [device.quote],
        )
        return _named(device.address.removeprefix("0000:"), spot)
    is_known = any(each.parent for each in node.pci.values()) and not node.host.in_vm
    word, title = (
        (tr(in_sense("PCIe", "switch")), tr("One PCIe switch")) if group.nics else (tr("none"), tr("No PCIe switch"))
    )
    word, title = (word, title) if group.nics or is_known else ("?", tr("The place on the bus is not known"))
    return Cell(word, "muted", Spot(key, title, [(tr("For"), ", ".join(names))]))


def _rows(group: _Group, scene: Scene) -> Iterator[list[Line]]:
    cards = list(_cards(group, scene))
    starts = [row for row, (card, _, _) in enumerate(cards) if card]
    # If there are as many accelerators as cards, each accelerator is drawn beside its card.
    ends = starts if len(starts) == len(group.accelerators) else list(range(len(group.accelerators)))
    accelerators = dict(zip(ends, group.accelerators, strict=True))
    switch = _switch(group, scene)
    for row, card in zip_longest(range(max(len(cards), len(ends))), cards):
        near, left, right = accelerators.get(row), _joint(row, ends, "┘", "┤"), _joint(row, starts, "└", "├")
        device = [_named(*near), *_edge(_has_bus_fault(near[1]), " ")] if near else []
        middle = [Cell(f"{left} ", "muted"), *([switch] if row == 0 else []), Cell(f" {right}", "muted")]
        yield [[], device, middle, *(card or ([], [], []))]


def _draw(scene: Scene) -> Picture:
    rows, numa_node = [], -1
    for group in _groups(scene):
        own = list(_rows(group, scene))
        if group.numa_node is not None and group.numa_node != numa_node:
            title = tr("NUMA node {number}", number=(numa_node := group.numa_node))
            held = [each for each in _groups(scene) if each.numa_node == numa_node]
            names = [name for each in held for name, _ in each.accelerators]
            names += [port.label for each in held for port, _ in each.paths if port]
            own[0][0] = [Cell(str(numa_node), None, Spot(title, title, [(tr("Holds"), ", ".join(names))]))]
        rows += own
    return _laid_out(rows)


def _laid_out(rows: list[list[Line]]) -> Picture:
    widths = [max(width_of(row[at]) for row in rows) for at in range(len(_HEADINGS))]
    widths = [
        width and max(width, cell_len(name)) + (at in (0, 3, 4))
        for at, (width, name) in enumerate(zip(widths, map(tr, _HEADINGS), strict=True))
    ]

    def padded(entry: Line, at: int) -> Line:
        room = widths[at] - width_of(entry)
        if at == 1 and entry:  # the edge reaches to the switch
            return [*entry, Cell("─" * room, "muted")]
        return [*entry[:-1], Cell(" " * room), *entry[-1:]] if at == 2 else [*entry, Cell(" " * room)]

    indents = (0, 0, 0, 4, 4, 6)
    heading: Line = []
    for at, (indent, name) in enumerate(zip(indents, map(tr, _HEADINGS), strict=True)):
        if widths[at]:  # a name may reach into the edge that follows its column
            heading.append(
                Cell(" " * max(sum(widths[:at]) + indent - width_of(heading), bool(heading)) + name, "heading")
            )
    return Picture([[cell for at, entry in enumerate(row) for cell in padded(entry, at)] for row in rows], heading)


def _applies(scene: Scene) -> bool:
    node: Node = scene.node
    on_bus = any(device.parent for device in node.pci.values()) and (accelerators(node) or node.rdma_ports)
    return bool(on_bus or (node.topologies and node.gpus) or any(bond.members for bond in node.bonds))


VIEW = View(
    translatable("Map"), _applies, _draw, (*_BUS_PROBES, "rdma.bonds", "rdma.ports", "gpu.inventory", "ascend.chips")
)
