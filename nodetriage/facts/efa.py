"""AWS's Elastic Fabric Adapter. NCCL reaches it through libfabric and a plug-in, never through its own verbs code."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nodetriage.facts.network import RdmaPort
from nodetriage.facts.node import Node

if TYPE_CHECKING:
    from nodetriage.facts.job import Job

PLUGIN, NAMED_PLUGIN = "libnccl-net.so", "libnccl-net-ofi.so"  # NCCL loads the second only if told to
LIBFABRIC, PROVIDER = "libfabric.so.1", "libefa.so.1"


def efa_ports(node: Node) -> list[RdmaPort]:
    return [port for port in node.rdma_ports if port.is_efa]


def allows_efa(providers: str) -> bool:
    """Whether FI_PROVIDER allows EFA.

    It lists providers to use or, after ^, to exclude. Source: fabric(7) of libfabric.
    """
    named = "efa" in providers.lower().removeprefix("^").replace(";", ",").split(",")
    return named != providers.startswith("^")


def is_on_efa(job: Job, node: Node) -> bool:
    """Whether the job uses EFA, judged by the node's ports or, if those are unknown, by the job's settings."""
    if node.rdma_ports or node.has_read("rdma"):
        return bool(efa_ports(node))
    return (job.value("FI_PROVIDER") or "").lower() == "efa" or bool(job.container and job.container.efa)


def is_verbs_setting(name: str) -> bool:
    return name.startswith("NCCL_IB_")
