"""Decides whether a pair of GPUs should have peer access. Each function returns the reason, if there is one."""

from itertools import combinations

from nodetriage.base.language import tr
from nodetriage.facts.gpu import Cell, Matrix
from nodetriage.facts.node import Node
from nodetriage.knowledge.gpu_models import at_least
from nodetriage.probes.gpu.mesh import Pair, cut_off, groups, holes


def under_mig(node: Node, pair: Pair) -> bool:
    return any((gpu := node.gpu(label)) and gpu.mig for label in pair)


def against_the_wiring(matrix: Matrix, node: Node, pair: Pair, cells: list[Cell]) -> str | None:
    if matrix.capability == "pcie":
        return None
    first, second = (node.gpu(label) for label in pair)
    if any(cell.value.startswith("NV") for topology in node.topologies for cell in topology.between(*pair)):
        return tr("The topology shows NVLink between them.")
    if not first or not second:
        return None
    far_ends = [{link.peer for link in gpu.nvlink.active} if gpu.nvlink else set() for gpu in (first, second)]
    if second.bus_id and second.bus_id in far_ends[0]:
        return tr("They are joined by NVLink.")
    if all(gpu.nvlink and any(link.to_switch for link in gpu.nvlink.active) for gpu in (first, second)):
        return tr("Both have active links to the NVSwitches.")
    # Before Ampere, an SXM board without switches links each GPU to only some others.
    meshed = all(gpu.is_sxm and at_least(gpu.generation, "Ampere") for gpu in (first, second))
    if meshed and any(cell.value == "NS" for cell in cells):
        return tr("On a board of {model}, NVLink joins every pair.", model=first.name)
    return None


def against_the_pattern(
    node: Node, gpus: list[str], working: set[Pair], bad: dict[Pair, list[Cell]]
) -> dict[Pair, str]:
    """Find pairs that break the matrix's pattern, on hardware that is not known to connect every pair."""
    named = [gpu for label in gpus if (gpu := node.gpu(label))]
    wired_in_part = any(gpu.is_sxm and gpu.generation and not at_least(gpu.generation, "Ampere") for gpu in named)
    if not gpus or (wired_in_part and (node.topologies or node.whole)):
        return {}
    found = groups(gpus, working)
    reasons = {pair: tr("All other pairs of GPUs have peer access.") for group in found for pair in holes(group, bad)}
    for lone in cut_off(found):
        own = [pair for pair in bad if lone in pair]
        vague = all(cell.value in ("NS", "U") for pair in own for cell in bad[pair])
        if vague and not _stands_apart(node, lone, found[0]):
            reasons |= dict.fromkeys(own, tr("The other GPUs reach each other, but not this one."))
    return reasons


def _stands_apart(node: Node, lone: str, others: list[str]) -> bool:
    """Whether the lone GPU is another model, or a PCIe card further from the rest than they are from each other."""
    gpu, neighbour = node.gpu(lone), node.gpu(others[0])
    if gpu and neighbour and gpu.name and neighbour.name and gpu.name != neighbour.name:
        return True
    if gpu and gpu.bus_id in node.pci and not gpu.is_sxm:
        sockets = {node.pci[o.bus_id].numa_node for label in others if (o := node.gpu(label)) and o.bus_id in node.pci}
        if node.pci[gpu.bus_id].numa_node not in sockets:
            return True
    for topology in node.topologies:
        among = {cell.value for pair in combinations(others, 2) for cell in topology.between(*pair)}
        towards = {cell.value for other in others for cell in topology.between(lone, other)}
        if towards and among.isdisjoint(towards) and not any(value.startswith("NV") for value in among):
            return True
    return False
