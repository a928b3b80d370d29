"""Is each GPU near enough to a NIC for the GPUDirect RDMA level that the job sets?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.document import Quote
from nodetriage.facts.gpu import Gpu
from nodetriage.facts.job import Job
from nodetriage.facts.nccl_choice import LEVELS, chosen_ports, level_of
from nodetriage.facts.node import Node
from nodetriage.facts.topology import distance
from nodetriage.probes.job.scope import job_probe, node_count, rdma_is_off

GDR_LEVEL = "NCCL_NET_GDR_LEVEL"
_DEFAULT = "PXB"
_AS_NCCL_SAYS = {"NODE": "PHB", "SOC": "SYS"}

TOO_FAR = Code(
    name="nccl-gdr-level-too-low",
    summary="NCCL_NET_GDR_LEVEL is too low for GPUDirect RDMA between this node's GPUs and NICs",
    explanation="Between a GPU and a NIC that are further apart than the level, traffic is copied through host memory.",
    advice="Raise the level to the distance, or unset it.",
    source="NCCL, graph/paths.cc",
    severity="warning",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    variable, level = job.known(GDR_LEVEL), level_of(job.value(GDR_LEVEL) or "")
    if not variable or level in (None, "LOC") or rdma_is_off(job, node) or node_count(job) == 1:
        yield Skipped(tr("the job sets no {gdr_level} that applies", gdr_level=GDR_LEVEL))
        return
    if job.get("NCCL_TOPO_FILE"):
        yield Skipped(tr("NCCL takes its distances from NCCL_TOPO_FILE"))
        return
    nearest = {
        gpu: min(found, key=lambda each: LEVELS.index(each[0]))
        for gpu in node.gpus
        if (found := _distances(gpu, job, node))
    }
    if not nearest:
        yield Skipped(tr("the distances between GPUs and NICs are not known; `nvidia-smi topo -m` shows them"))
    far = {gpu: each for gpu, each in nearest.items() if LEVELS.index(each[0]) > LEVELS.index(level or _DEFAULT)}
    # Where only some GPUs lack a NIC of their own, they send through a neighbour.
    lost = {
        gpu: each
        for gpu, each in far.items()
        if len(far) == len(nearest) or LEVELS.index(each[0]) <= LEVELS.index(_DEFAULT)
    }
    if lost:
        needed = max((each for each, _ in lost.values()), key=LEVELS.index)
        title = tr(
            "{variable} is below the {needed} between {gpu} and the nearest NIC",
            variable=variable,
            needed=needed,
            gpu=series((gpu.label for gpu in lost), 4),
        )
        caution = tr(" Beyond PXB it helps only on some processors, so measure it.") * (needed != _DEFAULT)
        evidence = [variable.quote, *(quote for _, quote in list(lost.values())[:3])]
        yield TOO_FAR.finding(
            GDR_LEVEL,
            title,
            evidence,
            advice=tr("Set {gdr_level}={needed}.{caution}", gdr_level=GDR_LEVEL, needed=needed, caution=caution),
        )


def _distances(gpu: Gpu, job: Job, node: Node) -> list[tuple[str, Quote]]:
    ports = chosen_ports(job, node) or []
    device = node.pci.get(gpu.bus_id or "")
    if gpu.model and gpu.model.form == "superchip":  # its NICs are reached through the CPU by design
        return []
    if device and device.parent and not node.host.in_vm:  # a guest's PCI tree is emulated
        return [
            (distance(device, node.pci[port.bus_id], node), device.quote) for port in ports if port.bus_id in node.pci
        ]
    names = {port.device for port in ports}
    unused = {port.device for port in node.rdma_ports} - names
    return [
        (level, cell.quote)
        for matrix in node.topologies
        for (row, column), cell in matrix.cells.items()
        if row == gpu.label and column not in matrix.gpus and column not in unused
        if (level := _AS_NCCL_SAYS.get(cell.value, cell.value)) in LEVELS
    ]


PROBE = job_probe("gpudirect", "NCCL's GPUDirect level", check, (TOO_FAR,))
