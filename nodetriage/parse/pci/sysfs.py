"""Recorded sysfs attributes: one `device/name = value` per line."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.facts.counters import Counter
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.facts.pci import Link, PciDevice
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import decimal, integer

_ATTRIBUTE = lazy(r"^([^/]+)/(\S+) =(?: (.*))?$")


class Attributes(dict[str, str]):
    """One device's values by name."""

    def __init__(self, first: Quote) -> None:
        self.first = first
        self.quotes: dict[str, Quote] = {}

    def quote(self, name: str) -> Quote:
        return self.quotes.get(name, self.first)


def devices(document: Document, pattern: re.Pattern[str] = _ATTRIBUTE) -> dict[str, Attributes]:
    found: dict[str, Attributes] = {}
    for line, quote in document.matches(pattern):
        attributes = found.setdefault(line[1], Attributes(quote))
        attributes[line[2]], attributes.quotes[line[2]] = line[3] or "", quote
    return found


def _parse_pci(document: Document, node: Node) -> bool:
    for address, values in devices(document).items():
        device_class, numa_node = integer(values.get("class"), 16), integer(values.get("numa_node"))
        node.pci[address] = PciDevice(
            address,
            values.quote("device"),
            integer(values.get("vendor"), 16),
            integer(values.get("device"), 16),
            None if device_class is None else device_class >> 8,
            values.get("driver"),
            None if numa_node == -1 else numa_node,
            "physfn" in values,
            bool(integer(values.get("sriov_numvfs"))),
            slot=values.get("slot"),
            driver_quote=values.quotes.get("driver"),
            parent=values.get("parent"),
        )
        if (node.pci[address].is_gpu or node.pci[address].is_instinct) and "iommu_group/type" in values:
            node.host.iommu_translates = values["iommu_group/type"].startswith("DMA")
            node.host.iommu_quote = values.quote("iommu_group/type")
    return True


def _link(values: Attributes, which: str) -> Link | None:
    names = (f"{which}_link_speed", f"{which}_link_width")
    if not all(name in values for name in names):
        return None
    return Link(decimal(values[names[0]]), integer(values[names[1]]), tuple(map(values.quote, names)))


def _parse_links(document: Document, node: Node) -> bool:
    for address, values in devices(document).items():
        if device := node.pci.get(address):
            device.link, device.capability = _link(values, "current"), _link(values, "max")
            device.acs_control, device.acs_quote = (
                integer(values.get("acs_control"), 16),
                values.quotes.get("acs_control"),
            )
            device.gone = values.quotes.get("config_id")
        for name in (name for name in values if name.startswith("aer_dev_")):
            total = integer(values[name].rpartition(" ")[2]) or 0
            node.counters.append(Counter(address, f"aer.{name.removeprefix('aer_dev_')}", total, values.quote(name)))
    return True


def _parse_udev(document: Document, node: Node) -> bool:
    for address, values in devices(document).items():
        if address in node.pci:
            node.pci[address].model = values.get("model")
    return True


PCI = Parser("sysfs-pci", _parse_pci, ("/sys/bus/pci/devices",))
LINKS = Parser("sysfs-pcie", _parse_links, ("PCIe links",))
UDEV = Parser("udev", _parse_udev, ("udev",))
