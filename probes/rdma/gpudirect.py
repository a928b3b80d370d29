"""Can the RDMA cards reach GPU memory, through a peer-memory module or through DMA-BUF?"""

import re
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.document import Quote
from nodetriage.facts.efa import efa_ports
from nodetriage.facts.node import Node
from nodetriage.probes.absence import gaps
from nodetriage.probes.logged import ends

_DMA_BUF_KERNEL = (5, 12)  # Source: NVIDIA GPU Operator, GPUDirect RDMA
# In public lsmod output the proprietary module has had 34 MB or more since 460, and the open one under 20.
_PROPRIETARY_BYTES = 30_000_000
# Slower cards are management or storage NICs. Our own threshold: training fabrics start at 100 Gb/s.
_FABRIC_RATE = 100

NOT_LOADED = Code(
    name="peermem-not-loaded",
    summary="GPUDirect RDMA is off: nvidia_peermem is not loaded",
    explanation="Without nvidia_peermem or DMA-BUF, traffic between nodes is copied through host memory. Jobs "
    "still run, often at a third to a half of the speed. Jobs on one node are not affected.",
    advice="Load it with `sudo modprobe nvidia_peermem`, and list it in /etc/modules-load.d so that it loads at every "
    "boot. Running jobs must be restarted to use it.",
    source="NCCL's GPU troubleshooting guide; NVIDIA/nccl issue 1412",
    severity="warning",
    owner="node-software",
    fix="peermem-load",
)
NOT_AT_BOOT = Code(
    name="peermem-not-at-boot",
    summary="nvidia_peermem will not be loaded after a reboot",
    explanation="It is loaded now, but no modules-load file, modprobe rule, boot script or enabled unit names "
    "it. After a reboot, GPUDirect RDMA would be off with no error.",
    advice="List it in /etc/modules-load.d, unless your provisioning loads it in another way.",
    source="modules-load.d(5); Tencent Cloud's H800 test guide",
    severity="warning",
    owner="node-software",
    fix="peermem-load",
)
SYMBOLS = Code(
    name="peermem-symbol-mismatch",
    summary="nvidia_peermem was built against another RDMA stack",
    explanation="The kernel refuses it, so modprobe fails with Invalid argument and GPUDirect RDMA stays off. Trying "
    "again cannot help.",
    advice="Install MLNX_OFED or DOCA-OFED first, then rebuild the NVIDIA driver, and only then load the module. Or "
    "use the open kernel module on Linux 5.12 or later, where DMA-BUF replaces it.",
    source="NVIDIA/gpu-operator issue 2868",
    severity="warning",
    owner="node-software",
    fix="peermem-load",  # the log line stays after a rebuild, so only loading the module shows if it works
)
DMA_BUF = Code(
    name="gpudirect-by-dma-buf",
    summary="nvidia_peermem is not loaded, and is not needed",
    explanation="The open kernel module offers GPUDirect RDMA through DMA-BUF, on Linux 5.12 or later with Turing "
    "or newer GPUs, and NVIDIA prefers that path.",
    advice="No action is needed. To be sure, look for GDRDMA in a job's NCCL_DEBUG=INFO log.",
    needs_no_action=True,
    source="NVIDIA GPU Operator, GPUDirect RDMA; NVIDIA/nccl issue 1474",
    severity="info",
    owner="node-software",
)


def peer_memory(node: Node) -> Quote | None:
    modules = node.host.modules
    return (modules and (modules.find("nvidia_peermem") or modules.find("nv_peer_mem"))) or node.host.peer_memory


def loads_at_boot(node: Node) -> bool:
    settings = (quote.text.partition(": ")[2] for quote in node.host.peermem_at_boot or [])
    inert = re.compile(r"[#;]|(blacklist|options|alias|remove|Description)\b|install \S+ \S*/(true|false)")
    return any(not inert.match(setting) for setting in settings)


def check(node: Node) -> Iterator[Result]:
    modules = node.host.modules
    if efa_ports(node) or (modules and modules.find("efa") and not node.rdma_ports):
        yield Skipped(tr("EFA's driver reaches GPU memory without nvidia_peermem"))
        return
    has_gpu = bool(node.gpus or node.driver.version or (modules and modules.find("nvidia")))
    has_rdma = bool(node.rdma_ports) or bool(not node.whole and modules and modules.find("mlx5_ib"))
    refused = [event for event in node.events_of("peermem-symbols") if event.current]
    if refused and not peer_memory(node) and not (node.host.kernel and dma_buf_serves(node)):
        yield SYMBOLS.finding(
            "nvidia_peermem", tr("nvidia_peermem cannot load: it was built against another RDMA stack"), ends(refused)
        )
    if not node.whole and modules is None:
        yield Skipped(tr("no `lsmod` was given"))
    elif node.whole and not (has_gpu and has_rdma):
        yield from gaps(node, "rdma") if has_gpu else ()
        yield Skipped(tr("no RDMA device was found") if has_gpu else tr("no NVIDIA GPU was found"))
    elif loaded := peer_memory(node):
        yield from _at_boot(node, loaded)
    elif node.gpus and all(gpu.model and (gpu.model.consumer or gpu.model.form == "virtual") for gpu in node.gpus):
        yield Skipped(tr("these GPUs do not offer GPUDirect RDMA"))
    elif node.rdma_ports and all(
        port.bus_id and (port.rate or _FABRIC_RATE) < _FABRIC_RATE for port in node.rdma_ports
    ):
        yield Skipped(tr("no RDMA port reaches {rate} Gb/s, so none counts as a training fabric", rate=_FABRIC_RATE))
    elif node.whole and not node.capture.pending and not node.driver.version:
        yield Skipped(tr("the NVIDIA driver is not loaded"))
    elif node.whole and not (node.has_read("modules") and node.has_read("host") and node.has_read("driver")):
        yield from gaps(node, "modules", "host", "driver")
    elif modules and not modules.would_show("nvidia_peermem") and modules.would_show("nv_peer_mem"):
        yield Unreadable(
            tr("nv_peer_mem is not loaded, and this part of lsmod would not show its successor nvidia_peermem")
        )
    elif modules and not modules.would_show("nvidia_peermem"):
        yield Skipped(tr("this part of lsmod would not show nvidia_peermem"))
    else:
        yield from _not_loaded(node, certain=has_gpu and has_rdma)


def dma_buf_serves(node: Node) -> bool | None:
    """Whether DMA-BUF can provide GPUDirect RDMA. None if the kind of kernel module is unknown."""
    from nodetriage.knowledge.gpu_models import at_least

    kernel = tuple(int(part) for part in re.findall(r"\d+", node.host.kernel or "")[:2])
    # Only some releases of Red Hat's 4.18 backport DMA-BUF for RDMA, so we go by the kernel version alone.
    old_gpu = any(gpu.generation and not at_least(gpu.generation, "Turing") for gpu in node.gpus)
    if old_gpu or (kernel and kernel < _DMA_BUF_KERNEL):
        return False
    if node.driver.open_module is not None:
        return node.driver.open_module
    modules = node.host.modules
    return False if modules and modules.sizes.get("nvidia", 0) > _PROPRIETARY_BYTES else None


def _not_loaded(node: Node, certain: bool) -> Iterator[Result]:
    modules, serves = node.host.modules, dma_buf_serves(node)
    evidence = [modules.find("nvidia") if modules else None, node.driver.quote]
    if serves:
        detail = "" if node.host.kernel else tr("The kernel's version was not given.")
        yield DMA_BUF.finding(
            "nvidia_peermem",
            tr("nvidia_peermem is not loaded, but DMA-BUF is available instead"),
            evidence,
            detail=detail,
        )
    elif serves is None and certain:
        yield Unreadable(
            tr(
                "nvidia_peermem is not loaded; add /proc/driver/nvidia/version to tell whether DMA-BUF is available "
                "instead"
            )
        )
    elif certain:
        if node.driver.open_module:
            detail = tr("There is no DMA-BUF path with this kernel or GPU.")
        else:
            detail = tr("There is no DMA-BUF path with the proprietary kernel module.")
        title = tr("GPUDirect RDMA is off: nvidia_peermem is not loaded")
        yield NOT_LOADED.finding("nvidia_peermem", title, evidence, detail=detail)
    else:
        title = tr("nvidia_peermem is not loaded, which matters only on a GPU node with RDMA cards")
        advice = tr("Add the whole `lsmod`, or `ibdev2netdev` and /proc/driver/nvidia/version, to be sure.")
        yield NOT_LOADED.finding("nvidia_peermem", title, evidence, advice=advice, severity="info", fix=False)


def _at_boot(node: Node, loaded: Quote) -> Iterator[Result]:
    host = node.host
    if host.peermem_at_boot is None or host.driver_in_container or loads_at_boot(node):
        return
    if host.in_container:
        yield Skipped(tr("nvidia_peermem is loaded; a container cannot see whether the host loads it at boot"))
    elif not node.capture.pending and not dma_buf_serves(node):
        title = tr("nvidia_peermem is loaded, but not set to load at boot")
        yield NOT_AT_BOOT.finding("nvidia_peermem", title, [loaded, *host.peermem_at_boot])


PROBE = Probe("rdma.gpudirect", "GPUDirect RDMA", check, (NOT_LOADED, NOT_AT_BOOT, SYMBOLS, DMA_BUF))
