"""Which GPUs and RDMA cards share a PCIe switch or a NUMA node."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from nodetriage.facts.accelerator import Accelerator
from nodetriage.facts.node import Node
from nodetriage.facts.pci import PciDevice
from nodetriage.facts.vendors import accelerator, accelerators

if TYPE_CHECKING:
    from nodetriage.facts.gpu import Gpu

_UNDER_ONE_SWITCH = ("PIX", "PXB")
_BROADCOM = 0x1000  # NCCL sees a stack of these switches as one. Source: NCCL, graph/topo.cc


class Placement(Struct, frozen=True):
    numa_node: int | None
    switch: str | None  # the upstream port of the outermost PCIe switch above it
    nics: list[str] | None  # the NICs under the same switch; None if unknown


def path_to(device: PciDevice, node: Node) -> list[PciDevice]:
    """Return the devices from the root port down to `device`, as far as the bridges are known."""
    path = [device]
    while (parent := node.pci.get(path[0].parent or "")) and parent not in path:
        path.insert(0, parent)
    return path


def switch_above(device: PciDevice, node: Node) -> str | None:
    """Return the outermost switch above the device.

    A switch appears as two bridges: an upstream and a downstream port.
    """
    path = path_to(device, node)
    return path[1].address if len(path) >= 4 else None


def distance(one: PciDevice, other: PciDevice, node: Node) -> str:
    """Return the PCIe distance between two devices in NCCL's terms, such as PIX."""
    switch = switch_above(one, node)
    if switch is None or switch != switch_above(other, node):
        return "PHB" if one.numa_node == other.numa_node else "SYS"
    first, second = path_to(one, node), path_to(other, node)
    bridges = (*first[1:-1], *second[1:-1])
    return "PIX" if first[-3] is second[-3] or all(bridge.vendor == _BROADCOM for bridge in bridges) else "PXB"


def rdma_cards(node: Node) -> dict[str, PciDevice]:
    """Return the RDMA cards by device name or, if names are unknown, by the address of each card's first function."""
    if not node.pci:
        return {}
    named = {
        port.device: node.pci[port.bus_id]
        for port in node.rdma_ports
        if port.bus_id in node.pci and not port.virtual_function
    }
    return named or {
        device.address: device for device in node.pci.values() if device.is_rdma_card and device.address.endswith(".0")
    }


def placement(gpu: Gpu | Accelerator, node: Node) -> Placement:
    device = node.pci.get(gpu.bus_id or "")
    if device and device.parent and not node.host.in_vm:  # a guest's PCI tree is made up
        switch = switch_above(device, node)
        nics = [name for name, card in rdma_cards(node).items() if switch and switch_above(card, node) == switch]
        return Placement(device.numa_node, switch, nics)
    numa_node = device.numa_node if device else gpu.numa_node
    for matrix in node.topologies:
        cells = {column: cell.value for (row, column), cell in matrix.cells.items() if row == gpu.label}
        if cells:
            near = [name for name, value in cells.items() if value in _UNDER_ONE_SWITCH and name not in matrix.gpus]
            return Placement(numa_node, None, near)
    return Placement(numa_node, None, None)


def _ends(node: Node) -> dict[str, PciDevice]:
    """The accelerators and RDMA cards whose place on the bus is known, by name."""
    if not node.pci:
        return {}
    on_the_bus = {each.label: node.pci[each.bus_id] for each in accelerators(node) if each.bus_id in node.pci}
    return on_the_bus | rdma_cards(node)


def bridges_above_ends(node: Node) -> list[PciDevice]:
    """Return the PCI bridges that have an accelerator or an RDMA card behind them."""
    on_the_way = {step.address for device in _ends(node).values() for step in path_to(device, node)}
    return [device for device in node.pci.values() if device.device_class == 0x0604 and device.address in on_the_way]


def ends_below(address: str | None, node: Node) -> list[str]:
    """The accelerators and RDMA cards at this address, or behind it."""
    if found := accelerator(node, address):
        return [found.label]
    ends = _ends(node)
    return [name for name, device in ends.items() if any(step.address == address for step in path_to(device, node))]
