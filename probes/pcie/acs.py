"""Do bridges above the GPUs and RDMA cards send peer traffic through the CPU?"""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.node import Node
from nodetriage.facts.pci import MELLANOX, PciDevice
from nodetriage.facts.topology import bridges_above_ends, ends_below, rdma_cards
from nodetriage.facts.vendors import accelerators
from nodetriage.probes.absence import gaps, not_here

_REDIRECTS = 0b1100  # P2P Request Redirect and P2P Completion Redirect. Source: linux/pci_regs.h
_IN_THE_FIRMWARE = translatable("Disable ACS, or the IOMMU that turns it on, in the firmware settings.")

REDIRECTING = Code(
    name="acs-redirects-p2p",
    summary="ACS sends peer traffic through the CPU",
    explanation="Access Control Services on these bridges redirect traffic between GPUs and RDMA cards to the root "
    "complex and its IOMMU. That slows it, and can hang the first collective.",
    advice=f"{_IN_THE_FIRMWARE} The guided fix clears it with setpci until the next reboot.",
    source="NCCL's GPU troubleshooting guide",
    severity="warning",
    owner="node-software",
    fix="acs-disable",
)

_WHAT_IT_DOES = translatable(
    "Access Control Services (ACS) send traffic between the devices below a bridge through the CPU."
)


def redirecting_bridges(node: Node) -> list[PciDevice]:
    """Return only the bridges above GPUs and RDMA cards: a healthy HGX board has ACS on above its NVSwitches."""
    return [bridge for bridge in bridges_above_ends(node) if (bridge.acs_control or 0) & _REDIRECTS]


def isolating_devices(node: Node) -> list[PciDevice]:
    """Return the devices that may be given to guests, which rely on ACS for isolation."""
    return [
        device
        for device in node.pci.values()
        if device.passed_through or device.virtual_function or device.has_virtual_functions
    ]


def _why_harmless(bridges: list[PciDevice], node: Node) -> str | None:
    gpus, cards = [device for device in node.pci.values() if device.is_gpu or device.is_instinct], rdma_cards(node)
    models = [gpu.model for gpu in node.gpus]
    if len(gpus) + len(cards) < 2 or not gpus:
        return tr("With one device, there is no peer traffic.")
    if models and all(model and model.consumer for model in models):
        return tr("Consumer cards have no PCIe peer access.")
    if any(model and model.form == "superchip" for model in models):
        return tr("Grace systems are meant to run with it.")
    if not cards and node.whole and all(gpu.on_baseboard for gpu in accelerators(node, "GPU")):
        return tr("These GPUs reach each other over links of their own, and there is no RDMA card.")
    if isolating_devices(node):
        return tr("It is needed here, to isolate the devices that are passed to guests or containers.")
    if node.host.iommu_translates is False and not any(bridge.parent for bridge in bridges):
        return tr("It is only on root ports, where traffic passes the CPU anyway, and the IOMMU lets it through.")
    return None


def _switch_is_in_the_card(node: Node) -> bool:
    """Whether a GPU is attached to the switch inside a ConnectX-8, as on HGX B300.

    Source: NVIDIA's guide to GPUDirect RDMA with ConnectX-8, whose Data Direct path has ACS settings of its own.
    """
    above = (node.pci.get(device.parent or "") for device in node.pci.values() if device.is_gpu)
    return any(bridge and bridge.vendor == MELLANOX for bridge in above)


def check(node: Node) -> Iterator[Result]:
    bridges = bridges_above_ends(node)
    if node.host.in_vm:
        yield Skipped(tr("a virtual machine needs ACS"))
    elif not (node.gpus or node.amd.instincts):
        yield not_here(node, "GPU", tr("`lspci -vvv` with a GPU"))
    elif found := redirecting_bridges(node):
        below = list(dict.fromkeys(name for bridge in found for name in ends_below(bridge.address, node)))
        title = tr(
            "ACS redirects peer traffic on {bridges} above {devices}",
            bridges=count(len(found), "bridge"),
            devices=series(below, 4),
        )
        evidence = [bridge.acs_quote for bridge in found]
        if reason := _why_harmless(found, node):
            yield REDIRECTING.finding(
                "bridges",
                tr("{title}, which is harmless here", title=title),
                evidence[:3],
                detail=reason,
                explanation=tr(_WHAT_IT_DOES),
                advice=tr("No action is needed."),
                needs_no_action=True,
                severity="info",
                fix=False,
            )
        elif _switch_is_in_the_card(node):
            yield REDIRECTING.finding(
                "bridges",
                tr("{title}, which this platform may need", title=title),
                evidence[:3],
                detail=tr(
                    "Here the network cards hold the PCIe switches, and their direct path to the GPUs can need ACS."
                ),
                explanation=tr(_WHAT_IT_DOES),
                advice=tr("Do not clear it. If RDMA is slow, compare it with the ACS settings of the server's vendor."),
                severity="info",
                fix=False,
            )
        else:
            # The guided fix supports only NVIDIA's boards.
            advice = None if node.gpus else tr(_IN_THE_FIRMWARE)
            yield REDIRECTING.finding("bridges", title, evidence, advice=advice, fix=None if node.gpus else False)
    elif not any(bridge.acs_control is not None for bridge in bridges):
        yield from gaps(node, "pcie")
        if node.whole and node.capture.origin.privileged:
            yield Skipped(tr("no bridge above a GPU has ACS"))
        else:
            yield (
                Skipped(tr("reading ACS needs root"), "ACS")
                if node.whole
                else Skipped(tr("no `sudo lspci -vvv` with the bridges was given"))
            )


PROBE = Probe("pcie.acs", "ACS", check, (REDIRECTING,))
