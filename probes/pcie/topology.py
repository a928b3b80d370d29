"""Does each GPU have an RDMA card under its own PCIe switch, as its siblings do?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.node import Node
from nodetriage.facts.topology import placement
from nodetriage.facts.vendors import accelerators

FAR_FROM_NIC = Code(
    name="gpu-far-from-nic",
    summary="Some GPUs share no PCIe switch with an RDMA card",
    explanation="Their traffic to other nodes crosses the CPU, or goes through a neighbour over NVLink. Many nodes "
    "are built with fewer cards than GPUs.",
    advice="No action is needed if the node was built that way. Otherwise a card is missing: compare with a sibling "
    "node, using --baseline.",
    needs_no_action=True,
    source="NCCL's documentation of NCCL_NET_GDR_LEVEL",
    severity="info",
    owner="node-hardware",
)


def check(node: Node) -> Iterator[Result]:
    nics = {gpu: near for gpu in accelerators(node, "GPU") if (near := placement(gpu, node).nics) is not None}
    if not any(nics.values()):
        yield Skipped(tr("no GPU is known to share a PCIe switch with an RDMA card"))
    elif far := [gpu for gpu, near in nics.items() if not near]:
        labels = [gpu.label for gpu in far]
        yield FAR_FROM_NIC.finding(
            "GPUs",
            tr("No RDMA card shares a PCIe switch with {gpus}", gpus=series(labels)),
            [gpu.quote for gpu in far][:4],
            devices=labels,
        )


PROBE = Probe("pcie.topology", "GPU and NIC topology", check, (FAR_FROM_NIC,))
