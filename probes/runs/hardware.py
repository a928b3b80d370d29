"""What the other inputs say about the hardware that a job or a benchmark ran on."""

import re

from nodetriage.facts.network import Bond
from nodetriage.facts.node import Node
from nodetriage.knowledge.gpu_models import GpuModel, gpu_model


def gpu_names(node: Node, source: str) -> list[str]:
    """Return the GPU names that nccl-tests lists in the same file, or else the node's."""
    listed = [rank.gpu for run in node.runs.collectives if run.quote.source == source for rank in run.ranks.values()]
    return list(dict.fromkeys(filter(None, listed or (gpu.name or "" for gpu in node.gpus))))


def gpu_models(node: Node, source: str) -> list[GpuModel]:
    """Return the GPU models, or an empty list unless all are known."""
    models = [gpu_model(name) for name in gpu_names(node, source)]
    return [model for model in models if model] if all(models) else []


def nvlinks_between_all(node: Node) -> int | None:
    """The fewest links between two GPUs in `topo -m`: 0 if some pair has none, None without that table."""
    for matrix in node.topologies:
        gpus = set(matrix.gpus)
        cells = [cell.value for (a, b), cell in matrix.cells.items() if a != b and {a, b} <= gpus]
        if cells:
            return min(int(found[1]) if (found := re.fullmatch(r"NV(\d{1,3})", cell)) else 0 for cell in cells)
    return None


def bond_of(node: Node, device: str) -> Bond | None:
    netdev = next((port.netdev for port in node.rdma_ports if port.device == device), None)
    named = next((bond for bond in node.bonds if bond.rdma_device == device), None) or node.bond(netdev)
    # A saved bonding file names neither itself nor its RDMA device.
    if named is None and "bond" in device and len(node.bonds) == 1 and not node.bonds[0].rdma_device:
        return None if node.whole else node.bonds[0]
    return named


def link_rates(node: Node, device: str) -> list[float]:
    """Return the Gb/s of each link that can carry this RDMA device's traffic. Empty if unknown."""
    bond = bond_of(node, device)
    members = [member for member in bond.members if member.up] if bond else []
    if bond and "backup" in (bond.mode or ""):
        members = members[:1]
    ports = [port for port in node.rdma_ports if port.device == device and port.state in ("ACTIVE", None)]
    rate = node.profile.expect.rdma_rate or min((port.rate for port in ports if port.rate), default=None)
    if rate:
        return [rate] * max(1, len(members))
    return [member.speed / 1000 for member in members if member.speed]
