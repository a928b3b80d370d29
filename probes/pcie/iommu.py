"""Does the IOMMU interfere with the GPUs' DMA?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.events import Event
from nodetriage.facts.node import Node
from nodetriage.facts.topology import ends_below, rdma_cards
from nodetriage.probes.logged import ends, gpu_label, recent, without_kernel_log

_PASS_THROUGH = "On bare metal, boot with iommu=pt, or disable the IOMMU in the firmware settings."

PAGE_FAULT = Code(
    name="iommu-page-fault",
    summary="The IOMMU is blocking the DMA of a GPU or an RDMA card",
    explanation="With translation on, peer-to-peer writes between GPUs go to addresses that the IOMMU has not "
    "mapped. They are dropped, so jobs hang or get wrong data.",
    advice=f"{_PASS_THROUGH} Until then NCCL_P2P_DISABLE=1 works around it, at a cost in speed.",
    source="CUDA Programming Guide, IOMMU on Linux; NCCL's GPU troubleshooting guide",
    severity="critical",
    owner="node-software",
    drain=True,
)
TRANSLATING = Code(
    name="iommu-translating",
    summary="The IOMMU translates the GPUs' DMA",
    explanation="Many distributions default to this, and many nodes run well with it. On some it slows or breaks "
    "peer traffic over PCIe.",
    advice=f"No action is needed unless peer traffic is slow or hangs. {_PASS_THROUGH}",
    needs_no_action=True,
    source="CUDA Programming Guide, IOMMU on Linux",
    severity="info",
    owner="node-software",
)


def _victims(event: Event, node: Node) -> list[str]:
    driver = event.fields.get("driver")
    known = ends_below(event.device, node) if event.device and event.device.endswith(".0") else []
    return known or (
        [gpu_label(event.device, node)] if driver == "nvidia" else [str(event.device)] * (driver == "mlx5_core")
    )


def check(node: Node) -> Iterator[Result]:
    faults = [event for event in recent(node, "iommu-fault") if _victims(event, node)]
    if faults:
        names = list(dict.fromkeys(name for event in faults for name in _victims(event, node)))
        title = tr(
            "The IOMMU blocked DMA of {devices} ({faults})",
            devices=series(names, 4),
            faults=count(len(faults), "page fault"),
        )
        # A single fault can come from a program that was killed in the middle of a copy.
        yield PAGE_FAULT.finding(
            "IOMMU",
            title,
            ends(faults),
            devices=names,
            severity=None if len(faults) > 2 else "warning",
            drain=len(faults) > 2,
        )
    elif (
        node.host.iommu_translates and not node.host.in_vm and node.gpus and len(node.gpus) + len(rdma_cards(node)) > 1
    ):
        if not any(gpu.model and gpu.model.form == "superchip" for gpu in node.gpus):
            yield TRANSLATING.finding(
                "IOMMU", tr("The IOMMU is translating, not passing through"), [node.host.iommu_quote]
            )
    elif node.host.iommu_translates is None:
        yield from without_kernel_log(node)


PROBE = Probe("pcie.iommu", "IOMMU", check, (PAGE_FAULT, TRANSLATING))
