"""Accelerators, NVSwitches and RDMA cards on the PCI bus, and the bridges above them."""

import os
import struct

from nodetriage.base.language import tr
from nodetriage.capture.model import Status
from nodetriage.collect.reader import Reader, Source, SourceError
from nodetriage.facts.pci import pci_address

_DEVICES = "/sys/bus/pci/devices"
_AMAZON = "0x1d0f"  # its disks and Ethernet cards are of no interest
_VENDORS = {"0x10de", "0x1002", "0x19e5", "0x15b3"}  # NVIDIA, AMD, Huawei, Mellanox
_IDENTITY = ("vendor", "device", "class", "driver", "numa_node", "physfn", "sriov_numvfs", "iommu_group/type")
# These are read from the device itself, so a faulty device can make them block.
_LINK = ("current_link_speed", "current_link_width", "max_link_speed", "max_link_width")
_AER_FILES = ("aer_dev_correctable", "aer_dev_nonfatal", "aer_dev_fatal")
_EXTENDED_CAPABILITIES, _ACS_ID, _ACS_CONTROL_OFFSET = 0x100, 0x000D, 6  # Source: linux/pci_regs.h


def _paths(reader: Reader) -> dict[str, str | None]:
    """Each device of interest and each bridge above one, with its parent."""
    parents: dict[str, str | None] = {}
    for address in reader.names(_DEVICES):
        folder = f"{_DEVICES}/{address}"
        lent = "vfio" in reader.link(f"{folder}/driver") or reader.exists(f"{folder}/physfn")
        vendor = reader.peek(f"{folder}/vendor")
        is_efa = vendor == _AMAZON and (reader.peek(f"{folder}/device") or "").startswith("0xefa")
        if lent or is_efa or vendor in _VENDORS or reader.exists(f"{folder}/infiniband"):
            chain = [part for part in reader.link(folder).split("/")[:-1] if pci_address(part) == part]
            parents |= dict(zip([*chain, address], [None, *chain], strict=True))
    return parents


def _read_devices(reader: Reader) -> None:
    if not reader.exists(_DEVICES):
        raise SourceError(tr("{devices} does not exist", devices=_DEVICES), Status.ABSENT)
    reader.append(_DEVICES, [])
    for address, parent in _paths(reader).items():
        reader.attributes(_DEVICES, address, _IDENTITY)
        reader.append(_DEVICES, [f"{address}/parent = {parent}"] * bool(parent))
    slots = {name: reader.peek(f"/sys/bus/pci/slots/{name}/address") for name in reader.names("/sys/bus/pci/slots")}
    reader.append(
        _DEVICES,
        (
            f"{address}.0/slot = {name}"
            for name, address in slots.items()
            if reader.peek(f"{_DEVICES}/{address}.0/vendor") in _VENDORS
        ),
    )


def _read_links(reader: Reader) -> None:
    for address in _paths(reader):
        folder = f"{_DEVICES}/{address}"
        if reader.exists(f"{folder}/physfn"):
            continue
        reader.attributes(_DEVICES, address, _LINK, key="PCIe links")
        with reader.step(f"reading the configuration of {address}"):
            totals = {name: (reader.peek(f"{folder}/{name}") or "").rpartition("\n")[2] for name in _AER_FILES}
            lines = [f"{address}/{name} = {total}" for name, total in totals.items() if total]
            reader.append("PCIe links", lines + [f"{address}/{line}" for line in _configuration(reader, folder)])


def _configuration(reader: Reader, folder: str) -> list[str]:
    """Read only the needed words of the config space, since some devices misbehave if all of it is read."""
    try:
        with reader.path(f"{folder}/config").open("rb", buffering=0) as file:

            def word(offset: int) -> int | None:
                data = os.pread(file.fileno(), 4, offset)
                return struct.unpack("<I", data)[0] if len(data) == 4 else None

            if word(0) == 0xFFFFFFFF:
                return ["config_id = 0xffffffff"]
            offset, visited = _EXTENDED_CAPABILITIES, set()
            while (reader.peek(f"{folder}/class") or "").startswith("0x0604") and offset and offset not in visited:
                visited.add(offset)
                if (header := word(offset)) is None:  # without root, the kernel gives the first 64 bytes
                    return ["acs_control ! needs root"] if word(0x40) is None else []
                if header & 0xFFFF == _ACS_ID:
                    return [f"acs_control = {(word(offset + _ACS_CONTROL_OFFSET - 2) or 0) >> 16:#06x}"]
                offset = header >> 20 & 0xFFC
    except OSError:
        pass
    return []


def _read_udev(reader: Reader) -> None:
    """udev's hardware database names a card even when its driver is missing."""
    if str(reader.root) != "/":
        raise SourceError(tr("libudev cannot read under --root"), Status.UNSUPPORTED)
    try:
        import pyudev

        context = pyudev.Context()
    except ImportError as error:
        raise SourceError(tr("udev is not available: {error}", error=error), Status.ABSENT) from error
    with reader.step("listing PCI devices through udev"):
        lines = [
            f"{device.sys_name}/model = {model}"
            for device in context.list_devices(subsystem="pci")
            if f"0x{device.properties.get('PCI_ID', '')[:4].lower()}" in _VENDORS
            and (model := device.properties.get("ID_MODEL_FROM_DATABASE"))
        ]
    reader.append("udev", lines)


PCI = Source("pci", _read_devices)
LINKS = Source("pcie", _read_links)
UDEV = Source("udev", _read_udev)
