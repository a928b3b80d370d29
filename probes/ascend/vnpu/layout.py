"""How each Ascend chip is split into vNPUs, and what still fits."""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.capture.model import Status
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.node import Node
from nodetriage.facts.vnpu import Partition
from nodetriage.probes.absence import gaps, not_here
from nodetriage.probes.ascend.wording import partition_name

LAYOUT = Code(
    name="vnpu-layout",
    summary="A chip is split into vNPUs",
    explanation="A pod asks for one vNPU by its resource name. A chip that is split cannot also be mounted as a whole "
    "chip.",
    advice="No action is needed. After creating or destroying a vNPU, restart the Ascend device plugin.",
    needs_no_action=True,
    source="Ascend/mind-cluster, static vNPU guide",
    severity="info",
    owner="node-software",
)


def check(node: Node) -> Iterator[Result]:
    if node.npus:
        yield from gaps(node, "npu")
    for partition in node.partitions:
        if not partition.is_complete:
            yield Unreadable(tr("the vNPU table of {chip} is cut short", chip=partition_name(partition)))
        if partition.vnpus:
            yield _layout(partition)
    asked = node.capture.starting_with("npu-smi info -t info-vnpu")
    unanswered = [seen for seen in asked if seen.key not in node.kinds]
    files = node.capture.get("/dev/vdavinci*")
    if (unanswered or node.vnpu_refusals) and not node.capture.origin.privileged:
        yield Skipped(tr("npu-smi did not list the vNPUs for this user; root may add them"), tr("the vNPUs"))
    elif unanswered and (unanswered[0].status is Status.OK or (files and files.text)):
        yield Unreadable(unanswered[0].reason or tr("`{key}` printed no vNPU table", key=unanswered[0].key))
    elif not node.partitions and (node.vnpu_refusals or unanswered):
        yield Skipped(
            tr(
                "npu-smi lists no vNPUs here: {text}",
                text=node.vnpu_refusals[0].text if node.vnpu_refusals else unanswered[0].reason,
            )
        )
    elif not (node.partitions or node.vnpu_settings.template_lists):
        yield not_here(node, tr("chip that can be split"), "`npu-smi info -t info-vnpu`")


def _layout(partition: Partition) -> Result:
    in_use = sum(bool(vnpu.in_use) for vnpu in partition.vnpus)
    resources = set(filter(None, map(partition.resource_of, partition.vnpus)))
    details = [tr("Kubernetes knows them as {resources}.", resources=series(sorted(resources)))] if resources else []
    if cores := partition.resources.get("AICORE"):
        fitting = series(template.name for template in partition.still_fits())
        room = tr("room for {fitting}", fitting=fitting) if fitting else tr("no further vNPU fits")
        if partition.templates:
            details.append(
                tr("{free} of {total} AI cores are free: {room}.", free=cores.free, total=cores.total, room=room)
            )
        else:
            details.append(tr("{free} of {total} AI cores are free.", free=cores.free, total=cores.total))
    title = tr(
        "{vnpus} on {chip}, {in_use} in use",
        vnpus=count(len(partition.vnpus), "vNPU"),
        chip=partition_name(partition),
        in_use=in_use,
    )
    return LAYOUT.finding(partition.label, title, [vnpu.quote for vnpu in partition.vnpus], detail=" ".join(details))


PROBE = Probe("ascend.vnpu", "vNPUs", check, (LAYOUT,))
