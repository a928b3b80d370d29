"""The accelerator vendors. Each has a file here that presents its facts as `Accelerator` objects."""

from nodetriage.base.language import translatable
from nodetriage.facts.accelerator import Accelerator, Kind
from nodetriage.facts.node import Node
from nodetriage.facts.pci import PciDevice
from nodetriage.facts.vendors import amd, ascend, nvidia

VENDORS = (nvidia.VENDOR, ascend.VENDOR, amd.VENDOR)
NONE_FOUND = translatable("No NVIDIA GPU, AMD Instinct or Ascend NPU was found")


def accelerators(node: Node, kind: Kind | None = None) -> list[Accelerator]:
    return [each for vendor in VENDORS if kind in (None, vendor.kind) for each in vendor.devices(node)]


def accelerator(node: Node, name: str | None) -> Accelerator | None:
    """Find an accelerator by its label or PCI address."""
    return next((each for each in accelerators(node) if name and name in (each.label, each.bus_id)), None)


def on_the_bus(node: Node) -> list[PciDevice]:
    """Return the accelerators on the bus that are not passed through, whether or not a driver is bound."""
    own = (device for device in node.pci.values() if not device.passed_through)
    return [device for device in own if any(vendor.owns(device) for vendor in VENDORS)]


def sources(kind: Kind | None = None) -> tuple[str, ...]:
    """The collector's sources that must have been read to count the accelerators."""
    return tuple(vendor.source for vendor in VENDORS if kind in (None, vendor.kind))
