"""Devices on the PCI bus."""

import re

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Quote

NVIDIA = 0x10DE
AMD = 0x1002
HUAWEI = 0x19E5
MELLANOX = 0x15B3
AMAZON = 0x1D0F
_GENERATIONS = {2.5: 1, 5.0: 2, 8.0: 3, 16.0: 4, 32.0: 5, 64.0: 6}  # by GT/s
# 310, 310P, 910, 910B, A3 and 950. Source: Huawei's open driver (hicann/driver).
_ASCEND_DEVICES = {0xD100, 0xD500, 0xD801, 0xD802, 0xD803, 0xD806}
_ADDRESS = lazy(r"(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}):([0-9a-f]{2})(?:\.([0-7]))?", re.IGNORECASE)


def pci_address(text: str) -> str | None:
    """Normalise a PCI address from any tool to the kernel's form, `0000:3b:00.0`."""
    if not (found := _ADDRESS.fullmatch(text.strip())):
        return None
    domain, bus, slot, function = found.groups()
    return f"{int(domain or '0', 16):04x}:{bus}:{slot}.{function or 0}".lower()


class Link(Struct, frozen=True):
    speed: float | None  # GT/s
    width: int | None
    quotes: tuple[Quote, ...]

    @property
    def generation(self) -> int | None:
        return _GENERATIONS.get(self.speed or 0)


class PciDevice(Struct, eq=False):
    address: str
    quote: Quote
    vendor: int | None = None
    device: int | None = None
    device_class: int | None = None  # class and subclass, such as 0x0302
    driver: str | None = None
    numa_node: int | None = None
    virtual_function: bool = False
    has_virtual_functions: bool = False
    model: str | None = None
    slot: str | None = None
    driver_quote: Quote | None = None
    parent: str | None = None  # the bridge above it
    port_type: str | None = None  # for a bridge: root, upstream or downstream
    link: Link | None = None
    capability: Link | None = None
    acs_control: int | None = None
    acs_quote: Quote | None = None
    logged_error: Quote | None = None
    gone: Quote | None = None  # it answers every read with all ones

    @property
    def is_rdma_card(self) -> bool:
        return self.vendor == MELLANOX and self.device_class in (0x0200, 0x0207) and not self.virtual_function

    @property
    def is_efa(self) -> bool:
        """Source: amzn/amzn-drivers, efa_main.c; aws/eks-node-monitoring-agent."""
        return self.vendor == AMAZON and (self.device or 0) >> 4 == 0xEFA

    @property
    def is_gpu(self) -> bool:
        return self.vendor == NVIDIA and self.device_class in (0x0300, 0x0302) and not self.virtual_function

    @property
    def is_nvswitch(self) -> bool:
        return self.vendor == NVIDIA and self.device_class == 0x0680

    @property
    def is_npu(self) -> bool:
        return self.vendor == HUAWEI and self.device in _ASCEND_DEVICES

    @property
    def is_instinct(self) -> bool:
        """Whether this is an AMD Instinct. From MI300 on they have the accelerator class, so new models count too."""
        if self.vendor != AMD or self.virtual_function:
            return False
        from nodetriage.knowledge.amd_models import amd_model

        return self.device_class == 0x1200 or amd_model(self.device, self.model) is not None

    @property
    def passed_through(self) -> bool:
        """Whether the device is passed to a virtual machine, so that this host does not drive it."""
        return self.driver is not None and ("vfio" in self.driver or self.driver in ("pci-stub", "pciback", "gim"))
