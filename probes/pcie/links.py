"""Does every PCIe link on the way to a GPU or an RDMA card run at its full width and speed?"""

from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.accelerator import Accelerator
from nodetriage.facts.document import Quote
from nodetriage.facts.gpu import Gpu
from nodetriage.facts.node import Node
from nodetriage.facts.pci import PciDevice
from nodetriage.facts.topology import path_to, rdma_cards
from nodetriage.facts.vendors import accelerators
from nodetriage.probes.absence import gaps, not_here

DEGRADED = Code(
    name="pcie-link-degraded",
    summary="A PCIe link runs below its width or speed",
    explanation="The link trained to a lower width or speed, usually because of a poor contact or signal. Copies to "
    "and from the host, and RDMA, slow down in proportion.",
    advice="Power-cycle the node so that the link trains again. If it stays degraded, have the card and its riser "
    "reseated.",
    source="the capabilities of both ends of the link; NVIDIA/NVSentinel issue 890",
    severity="warning",
    owner="node-hardware",
    drain=True,
    fix="reseat",
)
RESTING = Code(
    name="pcie-link-resting",
    summary="A GPU's PCIe link is below its maximum, which is normal here",
    explanation="An idle GPU lowers its link's speed, and sometimes its width, to save power, and some slots are "
    "narrower than the card. Only a reading under load can show a fault.",
    advice="No action is needed. To be sure, check again while a job runs.",
    needs_no_action=True,
    source="nvidia-smi manual; public lspci output of idle cards",
    severity="info",
    owner="node-hardware",
)


class _State(Struct, frozen=True):
    generation: int | None
    width: int | None
    full_generation: int | None
    full_width: int | None
    both_ends_known: bool
    evidence: list[Quote]

    @property
    def slow(self) -> bool:
        return bool(self.generation and self.full_generation and self.generation < self.full_generation)

    @property
    def narrow(self) -> bool:
        return bool(self.width and self.full_width and self.width < self.full_width)

    def __str__(self) -> str:
        def words(generation: int | None, width: int | None) -> str:
            return " ".join(filter(None, [f"Gen{generation}" if generation else "", f"x{width}" if width else ""]))

        actual, full = words(self.generation, self.width), words(self.full_generation, self.full_width)
        return tr("{actual} instead of {full}", actual=actual, full=full)


def _on_the_bus(device: PciDevice, node: Node) -> _State | None:
    """Read a link's state from the bus. Its maximum is that of its weaker end. A guest's links are emulated."""
    if not (device.link and device.capability) or node.host.in_vm or device.gone:
        return None
    parent = node.pci.get(device.parent or "")
    ends = [end for end in (device.capability, parent.capability if parent else None) if end]
    generation = min((end.generation for end in ends if end.generation), default=None)
    width = min((end.width for end in ends if end.width), default=None)
    evidence = [*device.link.quotes, *(quote for end in ends for quote in end.quotes)]
    return _State(
        device.link.generation, device.link.width, generation, width, len(ends) == 2, [device.quote, *evidence]
    )


def _of_gpu(gpu: Gpu, node: Node) -> _State | None:
    """Read a GPU's link state, preferring the driver's reading, which was taken together with the load."""
    device = node.pci.get(gpu.bus_id or "")
    on_bus, readings = _on_the_bus(device, node) if device else None, gpu.readings
    if not readings.has("pcie_generation", "pcie_width"):
        return on_bus
    generation, width, full_generation, full_width = (
        int(readings.number(name) or 0) or None
        for name in ("pcie_generation", "pcie_width", "pcie_generation_max", "pcie_width_max")
    )
    if on_bus and on_bus.both_ends_known:
        full_generation, full_width = (
            min(filter(None, (full_generation, on_bus.full_generation)), default=None),
            on_bus.full_width,
        )
    evidence = readings.evidence(
        "pcie_generation", "pcie_generation_max", "pcie_width", "pcie_width_max", "utilization"
    )
    return _State(generation, width, full_generation, full_width, bool(on_bus and on_bus.both_ends_known), evidence)


def _gpu_is_degraded(gpu: Gpu, state: _State, states: dict[Gpu, _State], node: Node) -> bool:
    siblings = [own for other, own in states.items() if other is not gpu and other.name == gpu.name]
    # Board-mounted GPUs keep their link up at idle, as their siblings then show.
    awake = node.is_busy(gpu) or (bool(gpu.is_sxm or node.nvswitches) and any(not own.slow for own in siblings))
    if state.slow and awake:
        return True
    if not state.narrow or (state.slow and not awake):
        return False
    if state.both_ends_known:
        # A slot can be wired with fewer lanes than its port has. Poor contacts would not narrow three cards equally.
        all_alike = len(siblings) >= 2 and all(own.width == state.width for own in siblings)
        return gpu.is_sxm or bool(node.nvswitches) or not all_alike
    # The slot may be narrower than the card. That is common on desktops and in clouds, and shows on every sibling.
    if gpu.model and gpu.model.consumer:
        return False
    return gpu.is_sxm or any(not own.narrow for own in siblings) or not (siblings or node.host.in_vm)


def _upstream_ports(path: list[PciDevice]) -> Iterator[PciDevice]:
    """Yield the switches' upstream ports. Only every other step of a path is a link; the rest are inside a switch."""
    for position, (parent, child) in enumerate(pairwise(path[:-1])):
        if child.port_type == "upstream" or (
            child.port_type is None and parent.port_type is None and position % 2 == 0
        ):
            yield child


def check(node: Node) -> Iterator[Result]:
    # A superchip's GPU talks to its CPU over C2C, and has only a minimal PCIe link.
    gpus = [
        gpu
        for gpu in node.gpus
        if not gpu.unreachable and not (gpu.model and gpu.model.form in ("superchip", "virtual"))
    ]
    states = {gpu: state for gpu in gpus if (state := _of_gpu(gpu, node))}
    resting = []
    for gpu, state in states.items():
        if _gpu_is_degraded(gpu, state, states, node):
            if node.is_busy(gpu):
                title = tr("The PCIe link of {device} runs at {state} under load", device=gpu.label, state=state)
            else:
                title = tr("The PCIe link of {device} runs at {state}", device=gpu.label, state=state)
            yield DEGRADED.finding(gpu.label, title, state.evidence)
        elif state.slow or state.narrow:
            resting.append(gpu)
    if resting:
        title = tr(
            "The PCIe link of {gpus} is at {state}, which is normal at idle or in such a slot",
            gpus=series(gpu.label for gpu in resting),
            state=states[resting[0]],
        )
        yield RESTING.finding("GPUs", title, [quote for gpu in resting for quote in states[gpu].evidence][:4])
    cards = {name: card for name, card in rdma_cards(node).items() if accelerators(node) or not node.whole}
    mounted = [each for each in accelerators(node) if each.on_baseboard and not each.lost]
    served: list[Gpu | Accelerator] = [*gpus, *mounted]
    ends = {each.label: node.pci[each.bus_id] for each in served if each.bus_id in node.pci} | cards
    links: dict[str, list[str]] = {card.address: [name] for name, card in cards.items()}
    for name, device in ends.items():
        for port in _upstream_ports(path_to(device, node)):
            links.setdefault(port.address, []).append(name)
    judged = {address: state for address in links if (state := _on_the_bus(node.pci[address], node))}
    for address, state in judged.items():
        if (state.slow or state.narrow) and state.both_ends_known:
            own_link = address in (card.address for card in cards.values())
            names = series(links[address])
            if own_link:
                title = tr("The PCIe link of {device} runs at {state}", device=names, state=state)
            else:
                title = tr("The PCIe link of the switch above {devices} runs at {state}", devices=names, state=state)
            yield DEGRADED.finding(address, title, state.evidence, devices=links[address], drain=not own_link or None)
    if ends:
        yield from gaps(node, "pcie")
    if not states and not judged:
        yield (
            Skipped(tr("a virtual machine's PCIe links are emulated"))
            if node.host.in_vm
            else not_here(node, tr("PCIe link"), tr("`lspci -vv` or `nvidia-smi -q`"))
        )


PROBE = Probe("pcie.links", "PCIe links", check, (DEGRADED, RESTING))
