"""`lspci` at any verbosity, with or without -n, -nn, -D and -k."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.hardware import Part
from nodetriage.facts.node import Node, fill
from nodetriage.facts.pci import AMD, HUAWEI, MELLANOX, NVIDIA, Link, PciDevice, pci_address
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import decimal, integer

_HEADING = lazy(r"\s*((?:[0-9a-f]{4,5}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) ([A-Z0-9][^:]{2,60}|[0-9a-f]{4}): (\S.*)")
_IDS = lazy(r"(?:^|\[)([0-9a-f]{4}):([0-9a-f]{4})\b")
_CLASSES = {
    "VGA compatible controller": 0x0300,
    "3D controller": 0x0302,
    "Display controller": 0x0380,
    "Processing accelerators": 0x1200,
    "Bridge": 0x0680,
    "PCI bridge": 0x0604,
    "Ethernet controller": 0x0200,
    "Infiniband controller": 0x0207,
}
_VENDORS = {"NVIDIA": NVIDIA, "Mellanox": MELLANOX, "Huawei": HUAWEI}
# Devices that only a hypervisor emulates. Amazon's also appear on its bare-metal machines.
_GUEST_DEVICES = lazy(r"Red Hat, Inc\.|VMware|Hyper-V|XenSource|440FX|440BX|82G33/G31|Virtio|\[(1af4|1b36|15ad|1414):")
_BUSES = lazy(r"Bus: primary=\w+, secondary=([0-9a-f]{2}), subordinate=([0-9a-f]{2})")
_LINK = lazy(r"Lnk(Cap|Sta):.*?Speed (\S+?)[ ,].*?Width x(\d+)")
_LABELS = {"Product Name": "model", "[PN] Part number": "part_number", "[SN] Serial number": "serial"}
_LABEL = lazy(r"\s*(Product Name|\[PN\] Part number|\[SN\] Serial number): (\S(?:.*\S)?)")
_PORT = lazy(r"Express (?:\(v\d\) )?(Root|Upstream|Downstream) Port")
# In the order of their bits. Source: linux/pci_regs.h
_ACS_FLAGS = ("SrcValid", "TransBlk", "ReqRedir", "CmpltRedir", "UpstreamFwd", "EgressCtrl", "DirectTrans")
# Bits that no enumeration or reset sets, unlike UnsupReq, CmpltTO and SDES.
_LINK_ERRORS = lazy(r"UESta:.*\b(DLP|FCP|RxOF|MalfTLP|ECRC)\+")


def add_device(address: str, description: str, quote: Quote, node: Node) -> PciDevice:
    """Add a device from the vendor and name that lspci prints, with or without their numbers."""
    device = node.pci.setdefault(address, PciDevice(address, quote))
    ids, unnamed = _IDS.search(description), re.search(r"\bDevice ([0-9a-f]{4})\b", description)
    vendor = next((number for name, number in _VENDORS.items() if description.upper().startswith(name.upper())), None)
    vendor = AMD if "[AMD/ATI]" in description else vendor
    model = re.search(r"\[(?![0-9a-f]{4}:|AMD(?:/ATI)?\])([^\]]+)\]", description.partition("(prog-if")[0])
    fill(
        device,
        vendor=int(ids[1], 16) if ids else vendor,
        device=int(ids[2], 16) if ids else int(unnamed[1], 16) if unnamed else None,
        model=model[1] if model else None,
        gone=quote if "(rev ff)" in description else None,
    )
    device.virtual_function |= "Virtual Function" in description
    if _GUEST_DEVICES.search(description):
        node.host.in_vm = True
    return device


def _parse(document: Document, node: Node) -> bool:
    devices: list[PciDevice] = []
    buses: dict[str, str] = {}
    cards: dict[str, Part] = {}
    for index, line in enumerate(document.lines):
        if (heading := _HEADING.match(line)) and (address := pci_address(heading[1])):
            devices.append(device := add_device(address, heading[3], document.quote(index), node))
            number = re.search(r"(?:^|\[|Class )([0-9a-f]{4})\]?$", heading[2])
            fill(device, device_class=int(number[1], 16) if number else _CLASSES.get(heading[2]))
        elif devices and (bridged := _BUSES.search(line)):
            buses[f"{devices[-1].address.partition(':')[0]}:{bridged[1]}"] = devices[-1].address
        elif devices and (label := _LABEL.match(line)):
            card = cards.setdefault(devices[-1].address, Part("card", address=devices[-1].address))
            fill(card, **{_LABELS[label[1]]: label[2]})
        elif devices and ":" in line:
            _read_detail(devices[-1], line, document.quote(index))
    for device in devices:
        parent = buses.get(device.address.rpartition(":")[0])
        fill(device, parent=parent if parent != device.address else None)
    node.hardware.parts += cards.values()
    return bool(devices)


def _read_detail(device: PciDevice, line: str, quote: Quote) -> None:
    name, _, value = (part.strip() for part in line.partition(":"))
    if link := _LINK.search(line):
        fill(device, **{"capability" if link[1] == "Cap" else "link": Link(decimal(link[2]), int(link[3]), (quote,))})
    elif name == "ACSCtl":
        control = sum(1 << bit for bit, flag in enumerate(_ACS_FLAGS) if f"{flag}+" in value)
        fill(device, acs_control=control, acs_quote=quote)
    elif port := _PORT.search(line):
        fill(device, port_type=port[1].lower())
    elif _LINK_ERRORS.search(line):
        fill(device, logged_error=quote)
    elif name == "Kernel driver in use":
        fill(device, driver=value, driver_quote=quote)
    elif name == "NUMA node":
        fill(device, numa_node=integer(value))
    elif name == "Physical Slot":
        fill(device, slot=value)
    elif numbers := re.search(r"Number of VFs: (\d+)", line):
        device.has_virtual_functions = int(numbers[1]) > 0
    if numa := re.search(r"Flags:.*NUMA node (\d+)", line):
        fill(device, numa_node=int(numa[1]))


LSPCI = Parser(
    "lspci",
    _parse,
    marker=r"^[ \t]*(?:[0-9a-f]{4,5}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7] ",
    title="lspci",
    words=("bridge: ", "bridge [0", "controller: ", "controller [0", "Bridge: ", "accelerators"),
)
