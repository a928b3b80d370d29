"""PCIe errors on the way to GPUs and RDMA cards: AER in the log and in sysfs, and the GPUs' replays."""

import math
from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.counters import Counter
from nodetriage.facts.events import Event
from nodetriage.facts.node import Node
from nodetriage.facts.topology import ends_below
from nodetriage.facts.vendors import accelerator
from nodetriage.probes.growth import growing, unjudged
from nodetriage.probes.logged import ends, gpu_label, grouped, recent, without_kernel_log

_OUR_DRIVERS = ("nvidia", "nvswitch", "mlx5_core", "pcieport", "pci")
_RESEAT = translatable(
    "Have the card and its riser or cable reseated. If the errors stay, move it to another slot to see whether the "
    "card or the slot is faulty."
)
_NOT_FATAL = translatable(
    "A packet was lost or refused. The link went on working, but the transfer that the packet belonged to may have "
    "failed."
)
_CORRECTED_COUNTS = {
    "replays": translatable("The PCIe replay count of {place} {how}"),
    "aer.correctable": translatable("The PCIe corrected error count of {place} {how}"),
}
_UNCORRECTED_COUNT = translatable("The PCIe uncorrected error count of {place} {how}")

UNCORRECTED = Code(
    name="pcie-uncorrected-error",
    summary="A PCIe link had an error that could not be corrected",
    explanation="After a fatal error the kernel resets the link, and the NVIDIA driver cannot recover from that, so "
    "the GPU is lost.",
    advice=f"Drain the node and power-cycle it. {_RESEAT}",
    source="Linux, PCIe AER documentation",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="reboot",
)
CORRECTED = Code(
    name="pcie-corrected-errors",
    summary="A PCIe link keeps correcting errors",
    explanation="No data is lost, but each error repeats a packet. At this rate the link is marginal, and can drop "
    "its GPU.",
    advice=_RESEAT,
    source="NVIDIA/DCGM, DcgmHealthWatch.cpp; Linux, PCIe AER documentation",
    severity="warning",
    owner="node-hardware",
    fix="reseat",
)


def _severity(event: Event) -> str:
    said = event.fields["severity"].lower()
    return "corrected" if said.startswith("correct") else "non-fatal" if "non-fatal" in said else "fatal"


def _concerned(address: str | None, found: list[Event], node: Node) -> list[str] | None:
    """Return the GPUs and RDMA cards at or below a device, or None if it is known to be unrelated to them."""
    if below := ends_below(address, node):
        return below
    if node.has_read("pci") or (address in node.pci and node.pci[address].device_class != 0x0604):
        return None
    if any(event.fields.get("driver", "pci") not in _OUR_DRIVERS for event in found):
        return None
    victims = [
        event
        for event in node.events_of("aer-victim")
        if event.current and any(abs(event.quote.line - own.quote.line) < 20 for own in found)
    ]
    own = [event for event in (*found, *victims) if event.fields.get("driver") == "nvidia"]
    return list(dict.fromkeys(gpu_label(event.device, node) for event in own))


def _place(address: str | None, below: list[str], node: Node) -> str:
    return (
        gpu_label(address, node)
        if accelerator(node, address)
        else f"{address}" + f" ({series(below, 4)})" * bool(below)
    )


def _from_the_log(node: Node) -> Iterator[Finding]:
    lately = set(recent(node, "aer"))
    horizon = 3600 * node.profile.threshold("xid_hours")
    current = [event for event in node.events_of("aer") if event.current and (event.age or 0) <= horizon]
    for address, own in grouped(current, lambda event: event.device).items():
        if (below := _concerned(address, own, node)) is None:
            continue
        kinds, place = grouped(own, _severity), _place(address, below, node)
        corrected = [event for event in kinds.get("corrected", []) if event in lately]
        if found := kinds.get("fatal"):
            yield UNCORRECTED.finding(
                str(address), tr("Fatal PCIe error at {place}", place=place), ends(found), devices=below
            )
        elif found := [event for event in kinds.get("non-fatal", []) if event in lately]:
            title = tr(
                "{errors} at {place}, not fatal", errors=count(len(found), "uncorrected PCIe error"), place=place
            )
            yield UNCORRECTED.finding(
                str(address),
                title,
                ends(found),
                devices=below,
                explanation=tr(_NOT_FATAL),
                advice=tr(_RESEAT),
                severity="warning",
                drain=False,
                fix="reseat",
            )
        elif corrected:
            total = sum(event.times for event in corrected)
            few = total < node.profile.threshold("corrected_log_lines")
            title = tr("{errors} logged at {place}", errors=count(total, "corrected PCIe error"), place=place)
            yield CORRECTED.finding(
                str(address),
                title,
                ends(corrected),
                devices=below,
                explanation=tr("No data was lost, and so few corrected errors are harmless.") if few else None,
                advice=tr("No action is needed, unless the count keeps growing.") if few else None,
                needs_no_action=few,
                severity="info" if few else None,
                fix=False if few else None,
            )


def _limit(counter: Counter, node: Node) -> float:
    if counter.name != "replays":
        return node.profile.threshold("pcie_corrected_per_minute") if counter.name.endswith("correctable") else 0
    gpu = accelerator(node, counter.device)
    generation = (gpu and gpu.readings.number("pcie_generation_max")) or 5
    width = (gpu and gpu.readings.number("pcie_width_max")) or 16
    return math.ceil(node.profile.threshold("pcie_replays_per_lane") * 2 ** (max(generation, 3) - 3) * width)


def check(node: Node) -> Iterator[Result]:
    logged = list(_from_the_log(node))
    yield from logged
    reported = {finding.component for finding in logged if finding.is_fault}
    counters = [
        each
        for each in node.counters
        if each.name == "replays" or (each.name.startswith("aer.") and ends_below(each.device, node))
    ]
    faulty = list(growing(node, counters, lambda counter: _limit(counter, node)))
    for each in faulty:
        address, name = each.counter.device, each.counter.name
        below = ends_below(address, node) or [address]
        if address in reported:
            continue
        reported.add(address)
        place = _place(address, below, node) if address in node.pci else series(below)
        title = tr(_CORRECTED_COUNTS.get(name, _UNCORRECTED_COUNT), place=place, how=each.how)
        if name not in _CORRECTED_COUNTS:
            yield UNCORRECTED.finding(
                address,
                title,
                [each.counter.quote],
                devices=below,
                explanation=tr(_NOT_FATAL),
                advice=tr(_RESEAT),
                severity="warning",
                drain=False,
                fix="reseat",
            )
        else:
            yield CORRECTED.finding(address, title, [each.counter.quote], devices=below)
    yield from unjudged(node, counters, translatable("PCIe errors"), faulty)
    for device in node.pci.values():
        if device.logged_error and (below := ends_below(device.address, node)) and device.address not in reported:
            title = tr(
                "{place} has flagged an uncorrected PCIe error since boot", place=_place(device.address, below, node)
            )
            yield UNCORRECTED.finding(
                device.address,
                title,
                [device.quote, device.logged_error],
                devices=below,
                explanation=tr(_NOT_FATAL),
                advice=tr(_RESEAT),
                severity="warning",
                drain=False,
                fix="reseat",
            )
    if not counters and not any(device.link for device in node.pci.values()):
        yield from without_kernel_log(node)


PROBE = Probe("pcie.errors", "PCIe errors", check, (UNCORRECTED, CORRECTED))
