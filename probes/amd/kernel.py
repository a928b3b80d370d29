"""Does the kernel have the settings that RCCL needs for jobs on several Instincts?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.node import Node
from nodetriage.probes.amd.absence import nothing_to_judge

_SOURCE = "RCCL, init.cc; AMD Instinct Customer Acceptance Guide, kernel parameters"

IOMMU = Code(
    name="amd-iommu-not-passthrough",
    summary="A node with several AMD GPUs was booted without iommu=pt",
    explanation="The IOMMU then translates the traffic between GPUs and RDMA cards, and RCCL can hang or run slowly.",
    advice="Add iommu=pt to the kernel's command line, as GRUB_CMDLINE_LINUX in /etc/default/grub or with grubby. Then "
    "reboot the node when it is free.",
    source=_SOURCE,
    severity="warning",
    owner="node-software",
    breaks=("pcie.p2p",),
)
BALANCING = Code(
    name="amd-numa-balancing",
    summary="Automatic NUMA balancing is on, on a node with several AMD GPUs",
    explanation="The kernel keeps moving pages of host memory, and the GPUs' queues stop for each move. That makes the "
    "speed of RCCL uneven.",
    advice="Run `sudo sysctl kernel.numa_balancing=0`, and add numa_balancing=disable to the kernel's command line so "
    "that it stays off after a reboot.",
    source=_SOURCE,
    severity="warning",
    owner="node-software",
    breaks=("speed.gpu",),
)


def check(node: Node) -> Iterator[Result]:
    host, gpus, balancing = node.host, node.amd.instincts, node.amd.numa_balancing
    if len(gpus) == 1:
        yield Skipped(tr("a single AMD GPU does not need RCCL"))
        return
    if not gpus or (host.iommu_translates is None and not host.command_line and not balancing):
        yield nothing_to_judge(node, tr("kernel settings"), "cat /proc/cmdline")
        return
    # A guest's IOMMU is up to its host. If only the command line is known, we rely on it, as RCCL does.
    translates = bool(host.command_line) if host.iommu_translates is None else host.iommu_translates
    # An MI300A is meant to run with its IOMMU off in the firmware, which the command line does not show.
    is_off = host.iommu_translates is None and any(gpu.model and gpu.model.in_socket for gpu in gpus)
    if translates and not host.in_vm and not is_off:
        title = tr("The kernel was booted without iommu=pt, which RCCL needs")
        yield IOMMU.finding("IOMMU", title, [host.iommu_quote or host.command_line])
    if balancing and balancing[0]:
        yield BALANCING.finding(
            "kernel.numa_balancing", tr("Automatic NUMA balancing is on, which slows RCCL"), [balancing[1]]
        )


PROBE = Probe("amd.kernel", "Kernel settings for RCCL", check, (IOMMU, BALANCING))
