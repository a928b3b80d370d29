"""Does Kubernetes advertise the NPUs and vNPUs that exist?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.kubernetes import ClusterNode
from nodetriage.facts.node import Node
from nodetriage.facts.vnpu_supply import existing, is_comparable, knows_every_vnpu, supplies
from nodetriage.knowledge import vnpu_resources as resources
from nodetriage.probes.absence import gaps
from nodetriage.probes.ascend.vnpu.scope import GUIDE, nothing_to_judge, unread

STALE = Code(
    name="device-plugin-stale",
    summary="Kubernetes advertises other vNPUs than the chips have",
    explanation="The device plugin lists the vNPUs only when it starts, and was not restarted after one was created or "
    "destroyed. Pods stay Pending for a vNPU that exists, or fail on one that does not.",
    advice="Delete this node's device plugin pod. Its DaemonSet starts a new one, and running pods keep their devices.",
    source=GUIDE,
    severity="warning",
    owner="node-software",
    fix="device-plugin-restart",
)
NOT_ADVERTISED = Code(
    name="npu-not-advertised",
    summary="Kubernetes has no NPU to allocate on an Ascend node",
    explanation="The device plugin is down or has lost the kubelet, or it considers every chip unhealthy.",
    advice="Check the plugin's pod on that node and its log, /var/log/mindx-dl/devicePlugin/devicePlugin.log.",
    source="Ascend/mind-cluster, confirming the components' status",
    severity="warning",
    owner="node-software",
)
WITHHELD = Code(
    name="npu-withheld",
    summary="The device plugin withholds some NPUs as unhealthy",
    explanation="Capacity counts every device that the plugin lists, and allocatable only the healthy ones. Devices "
    "that pods are using count in both.",
    advice="Read `npu-smi info` on the node, and the ConfigMap kube-system/mindx-dl-deviceinfo-NODE for the "
    "fault codes.",
    source="Ascend/mind-cluster, the device plugin's health reports to the kubelet",
    severity="warning",
    owner="node-hardware",
)
MANAGED = Code(
    name="vnpu-on-demand",
    summary="vNPUs are made on demand, by dynamic virtualization or by HAMi",
    explanation="The node then advertises AI cores or shares of a chip, so its resources do not mirror the vNPUs that "
    "exist at the moment.",
    advice="No action is needed. Do not create vNPUs by hand on such a node.",
    needs_no_action=True,
    source="Ascend/mind-cluster, dynamic vNPU guide; Project-HAMi/ascend-device-plugin",
    severity="info",
    owner="node-software",
)


def check(node: Node) -> Iterator[Result]:
    cluster = node.kubernetes
    yield from unread(node)
    if not cluster.nodes:
        yield nothing_to_judge(node, tr("Kubernetes node with NPUs"))
    # If a node is shown twice, the later output counts.
    for shown in {each.name or id(each): each for each in cluster.nodes}.values():
        if not shown.reporting:
            yield Unreadable(
                tr("the kubelet of {shown} has stopped reporting, so its resources are out of date", shown=shown.label)
            )
        elif shown.offered:
            yield from _offered(node, shown)
        elif shown.lists_all or shown.allocatable:
            yield from _nothing_offered(node, shown)
        else:
            yield Skipped(tr("the allocatable resources of {shown} were not given", shown=shown.label))


def _offered(node: Node, shown: ClusterNode) -> Iterator[Result]:
    is_here = shown is node.kubernetes.here
    if manager := node.kubernetes.manager(shown):
        title = tr(
            "vNPUs on {shown} are made on demand, by {manager}",
            shown=shown.label,
            manager="HAMi" if manager == "HAMi" else "Volcano",
        )
        yield MANAGED.finding(shown.label, title, [shown.allocatable[name].quote for name in shown.offered])
    elif is_here and is_comparable(node, shown):
        yield from _against_the_chips(node, shown)
    counts = existing(node) if is_here and knows_every_vnpu(node) and not manager else {}
    for name, listed in shown.capacity.items():
        capacity, allocatable = listed.number or 0, shown.amount(shown.allocatable, name)
        # A resource that no plugin serves any more keeps its capacity for a while, with nothing allocatable.
        if allocatable is not None and allocatable < capacity and (allocatable or counts.get(name) == capacity):
            title = tr(
                "{allocatable} of {capacity} {resource} are allocatable on {shown}",
                allocatable=allocatable,
                capacity=capacity,
                resource=resources.short(name),
                shown=shown.label,
            )
            evidence = [listed.quote, shown.allocatable.get(name, listed).quote]
            yield WITHHELD.finding(shown.label, title, evidence, variant=name)


def _against_the_chips(node: Node, here: ClusterNode) -> Iterator[Result]:
    if stale := [supply for supply in supplies(node) if supply.is_stale]:
        names = {supply.resource for supply in stale}
        listed = [here.allocatable[name].quote for name in sorted(names) if name in here.allocatable]
        made = [vnpu.quote for table in node.partitions for vnpu in table.vnpus if table.resource_of(vnpu) in names]
        yield STALE.finding(
            here.label,
            tr("The device plugin is out of date: {stale}", stale=series(stale, 3)),
            [*(listed or [here.allocatable[name].quote for name in here.offered]), *made],
            devices=[here.label, *sorted(names)],
        )
    elif here.live and not knows_every_vnpu(node) and any(map(resources.is_static_vnpu, here.offered)):
        yield from gaps(node, "npu")
        yield Skipped(tr("not every chip's vNPUs are known, so they were not compared in full"))


def _nothing_offered(node: Node, shown: ClusterNode) -> Iterator[Finding | Skipped]:
    cluster, is_here = node.kubernetes, shown is node.kubernetes.here
    plugins = [each for each in cluster.plugins_here if each.kind == "Pod"] if is_here else []
    if (shown.live and not node.npus) or any(each.is_starting for each in plugins):
        yield Skipped(tr("{shown} advertises no NPU, and may have none ready", shown=shown.label))
    elif not shown.lists_all and not shown.capacity:
        yield Skipped(tr("only some resources of {shown} were given", shown=shown.label))
    else:
        isolated = any(info.unhealthy for info in cluster.device_info)
        yield NOT_ADVERTISED.finding(
            shown.label,
            tr("Kubernetes has no NPU to allocate on {shown}", shown=shown.label),
            [each.quote for each in shown.allocatable.values()] or [shown.quote],
            fix=STALE.fix if plugins and all(each.ready for each in plugins) and not isolated else None,
        )


PROBE = Probe("ascend.allocatable", "NPUs in Kubernetes", check, (STALE, NOT_ADVERTISED, WITHHELD, MANAGED))
