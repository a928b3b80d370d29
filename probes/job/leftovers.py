"""Finds settings left over from debugging or from a workaround, which now cost speed."""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Code, Finding, Severity
from nodetriage.diagnose.probe import Result, Skipped
from nodetriage.facts.efa import is_on_efa
from nodetriage.facts.job import Job, Variable
from nodetriage.facts.nccl_choice import is_usable, level_of
from nodetriage.facts.node import Node
from nodetriage.knowledge.gpu_models import gpu_model
from nodetriage.probes.job.scope import job_probe, node_count, seems_one_gpu, seems_one_node, spans_nodes

_FEW_CHANNELS = 4  # our own margin: NCCL uses 16 or more on NVSwitch nodes

P2P_OFF = Code(
    name="nccl-p2p-disabled",
    summary="A setting keeps NCCL from using NVLink and peer-to-peer",
    explanation="With peer-to-peer turned off, the GPUs exchange data through shared memory on the host. On an NVLink "
    "node that is many times slower.",
    advice="Unset it. If the setting works around a hang, find the cause of that hang: it is usually ACS or the IOMMU.",
    source="NCCL's manual; NVIDIA/nccl-tests issue 228",
    severity="warning",
    owner="job-config",
)
RDMA_OFF = Code(
    name="nccl-rdma-disabled",
    summary="A setting keeps NCCL from using RDMA",
    explanation="Traffic between nodes falls back to TCP, which is many times slower.",
    advice="Unset it. If the setting works around an error, find the cause of that error: it is usually the GID index "
    "or memlock.",
    source="NCCL's manual",
    severity="warning",
    owner="job-config",
)
SLOWING = Code(
    name="job-setting-costs-speed",
    summary="A setting for debugging or tuning costs speed",
    explanation="NCCL's manual asks that such settings not stay in production scripts.",
    advice="Unset it, unless it is there for a reason that still holds.",
    source="NCCL's manual; CUDA programming guide",
    severity="warning",
    owner="job-config",
)


def check(job: Job, node: Node) -> Iterator[Result]:
    if not any(name.startswith("NCCL_") or name.endswith("_LAUNCH_BLOCKING") for name in job.variables):
        yield Skipped(tr("no NCCL variable is set"))
    yield from _peer_to_peer(job, node)
    yield from _rdma(job, node)
    for variable, effect, is_fault in _slowing(job, node):
        severity: Severity | None = None if is_fault and not variable.is_optional else "info"
        yield SLOWING.finding(variable.name, f"{variable} {effect}", [variable.quote], severity=severity)


def _has_nvlink(node: Node) -> bool | None:
    in_matrix = [cell.value.startswith("NV") for matrix in node.topologies for cell in matrix.cells.values()]
    tested = [model for run in node.runs.collectives for rank in run.ranks.values() if (model := gpu_model(rank.gpu))]
    if any(in_matrix) or any(gpu.is_sxm or (gpu.nvlink and gpu.nvlink.active) for gpu in node.gpus):
        return True
    if any(model.form == "sxm" for model in tested):
        return True
    return False if in_matrix or tested or any(gpu.name for gpu in node.gpus) else None


def _peer_to_peer(job: Job, node: Node) -> Iterator[Finding]:
    if job.number("NCCL_P2P_DISABLE") == 1:
        variable = job.variables["NCCL_P2P_DISABLE"]
    elif level_of(job.value("NCCL_P2P_LEVEL") or "") == "LOC":
        variable = job.variables["NCCL_P2P_LEVEL"]
    else:
        return
    nvlink = _has_nvlink(node)
    # PCIe cards often need this setting, and a log alone does not show the hardware. Many scripts for a single
    # workstation need it too.
    may_be_needed = job.kind == "log" or seems_one_gpu(job, node) or (job.is_recipe and seems_one_node(job))
    matters = nvlink or (nvlink is None and not may_be_needed)
    yield P2P_OFF.finding(
        variable.name,
        tr("{variable} turns peer-to-peer off", variable=variable) + (tr(", so NVLink is unused") if nvlink else ""),
        [variable.quote],
        detail="" if nvlink else tr("That costs little on PCIe cards without NVLink, where it can be needed."),
        advice=tr(
            "Unset NCCL_P2P_DISABLE and NCCL_P2P_LEVEL. If the setting works around a hang, find the cause of that "
            "hang: it is usually ACS or the IOMMU."
        ),
        severity=None if matters and not variable.is_optional else "info",
    )


def _rdma(job: Job, node: Node) -> Iterator[Finding]:
    if job.number("NCCL_IB_DISABLE") and not is_on_efa(job, node):
        variable = job.variables["NCCL_IB_DISABLE"]
    elif (job.value("NCCL_NET") or "").lower() == "socket":
        variable = job.variables["NCCL_NET"]
    else:
        return
    has_rdma = any(is_usable(port, node) for port in node.rdma_ports)
    if job.rdma_in_use:
        harmless = tr("The job uses RDMA anyway: a plugin does not read this variable.")
    elif node_count(job) == 1:
        harmless = tr("This job stays on one node, where it makes no difference.")
    elif variable.is_optional:
        harmless = tr("The script does so only in one of its branches.")
    elif seems_one_node(job) and not has_rdma:
        harmless = tr("It matters only across nodes that have RDMA ports, and the script shows no second node.")
    elif node.has_read("rdma") and not has_rdma:
        harmless = tr("This node has no active RDMA port, so it makes no difference.")
    elif job.kind == "log" and not (has_rdma and spans_nodes(job)):
        harmless = tr("It matters only across nodes that have RDMA ports.")
    else:
        harmless = ""
    title = tr("{variable} turns RDMA off", variable=variable)
    yield RDMA_OFF.finding(
        variable.name, title, [variable.quote], detail=harmless, severity="info" if harmless else None
    )


def _slowing(job: Job, node: Node) -> Iterator[tuple[Variable, str, bool]]:
    """Yield settings that slow the job, each with its effect and whether that counts as a fault."""

    def word(name: str) -> str:
        return (job.value(name) or "").upper()

    crosses_nodes = node_count(job) != 1 and not (node.has_read("rdma") and not node.rdma_ports)
    lacks_p2p = _has_nvlink(node) is False or job.number("NCCL_P2P_DISABLE") == 1
    few = 0 < (job.number("NCCL_MAX_NCHANNELS") or 0) < _FEW_CHANNELS
    for name, applies, effect, is_fault in (
        ("CUDA_LAUNCH_BLOCKING", word("CUDA_LAUNCH_BLOCKING") == "1", tr("makes the job wait for every kernel"), True),
        (
            "ASCEND_LAUNCH_BLOCKING",
            word("ASCEND_LAUNCH_BLOCKING") == "1",
            tr("makes the job wait for every operator"),
            True,
        ),
        ("NCCL_CHECK_POINTERS", job.number("NCCL_CHECK_POINTERS"), tr("adds a check to every call"), True),
        ("NCCL_PROTO", word("NCCL_PROTO") == "LL", tr("allows only the protocol with half the bandwidth"), True),
        (
            "NCCL_NET_GDR_LEVEL",
            level_of(job.value("NCCL_NET_GDR_LEVEL") or "") == "LOC",
            tr("turns GPUDirect RDMA off"),
            crosses_nodes and (job.kind != "log" or job.rdma_in_use is not None),
        ),
        (
            "NCCL_SHM_DISABLE",
            job.number("NCCL_SHM_DISABLE"),
            tr("sends GPUs without peer-to-peer over the network"),
            job.kind != "log" and lacks_p2p and not seems_one_gpu(job, node),
        ),
        ("NCCL_MAX_NCHANNELS", few, tr("leaves too few channels to fill NVLink or several NICs"), False),
        ("NCCL_DEBUG", word("NCCL_DEBUG") == "TRACE", tr("logs every call"), False),
    ):
        if applies:
            yield job.variables[name], effect, is_fault


PROBE = job_probe("leftovers", "Settings that cost speed", check, (P2P_OFF, RDMA_OFF, SLOWING))
