"""Shared by the Kubernetes probes: what was read, and how this node uses vNPUs."""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.capture.model import Status
from nodetriage.diagnose.probe import Skipped, Unreadable
from nodetriage.facts.node import Node
from nodetriage.knowledge import vnpu_resources as resources
from nodetriage.probes.absence import gaps

GUIDE = "Ascend/mind-cluster, static vNPU guide"


def was_listed(node: Node, key: str) -> bool:
    """Whether this listing was read live and in full, so that anything missing is really absent."""
    return (listing := node.capture.get(key)) is not None and listing.status is Status.OK


def unread(node: Node, *keys: str) -> Iterator[Skipped | Unreadable]:
    """Report listings that were not read. Denied access is only skipped: a kubelet may read just its own node."""
    yield from gaps(node, "kubernetes")
    for listing in filter(None, map(node.capture.get, keys)):
        if listing.reason:
            yield (Skipped if listing.status is Status.DENIED else Unreadable)(listing.reason)


def nothing_to_judge(node: Node, given: str) -> Skipped:
    summary = node.source("kubernetes")
    lacking = tr("no {what} was found", what=given) if node.whole else tr("no {what} was given", what=given)
    return Skipped((summary and summary.reason) or lacking)


def has_vnpus(node: Node) -> bool:
    return any(table.vnpus for table in node.partitions)


def has_static_vnpus(node: Node) -> bool:
    return has_vnpus(node) and node.kubernetes.manager(node.kubernetes.here) is None


def serves_vnpus_to_pods(node: Node) -> bool:
    cluster, here = node.kubernetes, node.kubernetes.here
    names = [*(here.offered if here else ()), *(name for w in cluster.workloads if not w.live for name in w.asks)]
    wanted = any(resources.is_static_vnpu(name) or name == resources.DYNAMIC for name in names)
    return wanted or (has_vnpus(node) and bool(cluster.plugins_here))
