"""Does the PCIe link of each Instinct run at its full width and speed, and does it stay up?"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.amd import AmdGpu
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.facts.vendors.amd import SOURCE, view
from nodetriage.probes.amd.absence import nothing_to_judge
from nodetriage.probes.growth import growing

_ON_A_BASEBOARD = (5, 16)  # Source: AMD Instinct Customer Acceptance Guide
_RESEAT = "Power-cycle the node so that the link trains again. If the fault stays, have the GPU reseated."

DEGRADED = Code(
    name="amd-pcie-link-degraded",
    summary="The PCIe link of an AMD GPU runs below its width or speed",
    explanation="The link trained to a lower width or speed, usually because of a poor contact or signal. Copies to "
    "and from the host, and RDMA, slow down in proportion.",
    advice=_RESEAT,
    source="AMD Instinct Customer Acceptance Guide, health checks; for cards, the other cards of the node",
    severity="warning",
    owner="node-hardware",
    drain=True,
    fix="reseat",
    breaks=("pcie.link",),
)
RETRAINING = Code(
    name="amd-pcie-link-retraining",
    summary="The PCIe link of an AMD GPU keeps retraining",
    explanation="The link leaves its working state to recover from errors, and carries nothing meanwhile. A few "
    "recoveries at boot or at a reset are normal.",
    advice=_RESEAT,
    source="amd/node-scraper, its check of l0_to_recovery_count",
    severity="warning",
    owner="node-hardware",
    fix="reseat",
    breaks=("pcie.link",),
)


class _Link(Struct, frozen=True):
    generation: int
    width: int
    evidence: list[Quote]


def _link(gpu: AmdGpu, node: Node) -> _Link | None:
    """Prefer amd-smi's link: sysfs shows only the link to a bridge inside the GPU, and a guest's link is emulated."""
    generation, width = gpu.readings.number("pcie_generation"), gpu.readings.number("pcie_width")
    if generation and width:
        return _Link(int(generation), int(width), gpu.readings.evidence("pcie_width", "pcie_generation"))
    device = node.pci.get(gpu.bus_id or "")
    if device and device.link and device.link.generation and device.link.width and not node.host.in_vm:
        return _Link(device.link.generation, device.link.width, [device.quote, *device.link.quotes])
    return None


def _links(node: Node) -> dict[AmdGpu, _Link]:
    gpus = [gpu for gpu in node.amd.gpus if not (gpu.lost or gpu.is_desktop or (gpu.model and gpu.model.in_socket))]
    return {gpu: link for gpu in gpus if (link := _link(gpu, node))}


def _degraded(node: Node, earlier: Sequence[Finding]) -> Iterator[Finding]:
    """Compare each card only with its siblings, since a slot may be slower or narrower than the card."""
    if not (links := _links(node)):
        return
    behind_a_switch = {name for each in earlier if each.code == "pcie-link-degraded" for name in each.devices}
    for gpu, link in links.items():
        alike = [own for other, own in links.items() if other.model == gpu.model]
        generation, width = max(own.generation for own in alike), max(own.width for own in alike)
        is_mounted = bool(gpu.baseboard) or (len(alike) == 8 and generation >= _ON_A_BASEBOARD[0])
        generation, width = _ON_A_BASEBOARD if gpu.baseboard else (generation, width)
        # An idle card lowers its link's speed, and sometimes its width with it.
        is_slow = link.generation < generation
        is_resting = is_slow and not (is_mounted or view(gpu, node).busy)
        is_odd = is_mounted or (gpu.is_instinct and 2 * sum(own.width == width for own in alike) > len(alike))
        if (is_slow or link.width < width) and is_odd and not is_resting and gpu.label not in behind_a_switch:
            state = tr(
                "{actual} instead of {full}",
                actual=f"Gen{link.generation} x{link.width}",
                full=f"Gen{generation} x{width}",
            )
            yield DEGRADED.finding(
                gpu.label, tr("The PCIe link of {device} runs at {state}", device=gpu.label, state=state), link.evidence
            )


def check(node: Node) -> Iterator[Result]:
    if not _links(node):
        yield nothing_to_judge(node, tr("PCIe links"), "amd-smi metric --pcie")
    labels = {gpu.bus_id or gpu.label: gpu.label for gpu in node.amd.gpus if not gpu.is_desktop}
    counters = [
        each for each in (node.counters if labels else ()) if each.name == "recoveries" and each.device in labels
    ]
    for each in growing(node, counters, lambda _: node.profile.threshold("pcie_recoveries_per_minute")):
        label = labels[each.counter.device]
        yield RETRAINING.finding(
            label, tr("The count of PCIe link recoveries of {gpu} {how}", gpu=label, how=each.how), [each.counter.quote]
        )


PROBE = Probe("amd.pcie", "PCIe links of AMD GPUs", check, (DEGRADED, RETRAINING), (SOURCE,), afterwards=_degraded)
