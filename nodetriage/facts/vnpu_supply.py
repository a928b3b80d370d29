"""Compares the vNPUs that exist with those that Kubernetes advertises."""

from collections import Counter

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.facts.kubernetes import ClusterNode
from nodetriage.facts.node import Node
from nodetriage.knowledge import vnpu_resources as resources
from nodetriage.knowledge.vnpu import can_split


class Supply(Struct, frozen=True):
    """The supply of one resource. A chip that is split is not advertised whole."""

    resource: str
    existing: int
    exact: bool  # false if more may exist on chips that were not shown
    capacity: int | None
    allocatable: int | None

    @property
    def is_stale(self) -> bool:
        """Whether the advertised count is out of date.

        A capacity that is too high proves nothing: the kubelet keeps it for a while after a plugin has gone.
        """
        if not resources.is_static_vnpu(self.resource):
            return False
        listed = self.allocatable if self.capacity is None else self.capacity
        too_few = listed is not None and listed < self.existing
        return too_few or (self.exact and (self.allocatable or 0) > self.existing)

    def __str__(self) -> str:
        return tr(
            "{resource}: {existing} on the chips, {allocatable} allocatable",
            resource=resources.short(self.resource),
            existing=self.existing,
            allocatable=self.allocatable or 0,
        )


def knows_every_vnpu(node: Node) -> bool:
    chips = [npu for npu in node.npus if can_split(npu.name)]
    if not chips or node.host.in_container:  # a container is given only some chips
        return False
    if not all(table.is_complete and all(map(table.resource_of, table.vnpus)) for table in node.partitions):
        return False
    # If there is no vNPU device file, the collector does not query every chip.
    files = node.capture.get("/dev/vdavinci*")
    if files and not files.text.strip() and not any(table.vnpus for table in node.partitions):
        return True
    named = {(table.card, table.chip) for table in node.partitions if table.card is not None}
    shown = len(named) if named else len(node.partitions)
    return shown == len(chips) and named <= {(npu.card, npu.chip) for npu in chips}


def existing(node: Node) -> Counter[str]:
    found = Counter(name for table in node.partitions for vnpu in table.vnpus if (name := table.resource_of(vnpu)))
    series = {resources.series_of(npu.name) for npu in node.npus}
    if knows_every_vnpu(node) and len(series) == 1:
        found[f"huawei.com/{series.pop()}"] = len(node.npus) - sum(bool(table.vnpus) for table in node.partitions)
    return found


def is_comparable(node: Node, here: ClusterNode) -> bool:
    """Whether Ascend's plugin would advertise each vNPU under its usual name."""
    usual = all(resources.is_whole_chip(name) or resources.is_static_vnpu(name) for name in here.offered)
    return usual and node.kubernetes.manager(here) is None and not _counts_shares(node, here)


def _counts_shares(node: Node, here: ClusterNode) -> bool:
    """Whether the count is HAMi's, which advertises 7 per 310P under the plugin's name.

    Source: Project-HAMi/website.
    """
    number = here.offered.get("huawei.com/Ascend310P", 0)
    if len(here.offered) > 1 or not number or node.kubernetes.plugins_here:
        return False
    return number > len(node.npus) and number % 7 == 0


def supplies(node: Node) -> list[Supply]:
    here = node.kubernetes.here
    if here is None or not is_comparable(node, here):
        return []
    counts, exact = existing(node), knows_every_vnpu(node)
    return [
        Supply(name, counts[name], exact, here.amount(here.capacity, name) if here.capacity else None, allocatable)
        for name in sorted({*+counts, *here.offered})
        for allocatable in [here.amount(here.allocatable, name)]
    ]
