"""A vendor-neutral view of a GPU or an NPU. Reports, fleet, redaction and the TUI use only this view."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from nodetriage.facts.document import Quote
from nodetriage.facts.host import Holder
from nodetriage.facts.node import Node

if TYPE_CHECKING:
    from nodetriage.facts.pci import PciDevice
    from nodetriage.facts.readings import Readings

Kind = Literal["GPU", "NPU"]
Trait = tuple[str, str, str | float | bool | None]  # name, device and value


class Process(Struct, frozen=True):
    pid: int
    name: str
    holder: Holder | None = None  # details from the host; a vendor's tool gives only pid and name
    memory: float | None = None  # MiB on this device

    @property
    def description(self) -> str:
        return str(self.holder or f"pid {self.pid}: {self.name}")

    @property
    def is_service(self) -> bool:
        """Whether this is a system service, such as a monitor, rather than a job."""
        return bool(self.holder and self.holder.unit and not (self.holder.slurm_job or self.holder.container))


class Traffic(Struct, frozen=True):
    """The total traffic on the links from one accelerator to the others."""

    links: str  # the vendor's name for the links
    totals: Mapping[str, int]  # bytes "sent" and "received" since the counters were cleared
    capacity: float | None  # bytes per second, each way


class Accelerator(Struct, frozen=True, eq=False, kw_only=True):
    """A GPU or an NPU. None in a field means unknown."""

    vendor: Vendor
    label: str  # as findings name it
    quote: Quote
    part: str  # identifying details for the vendor, from `Node.identify`
    readings: Readings  # load, memory, heat, power, ECC and the PCIe link
    index: int | None = None
    short_label: str | None = None  # for pictures, where the label is too long
    aliases: Sequence[str] = ()  # other names that findings may use for it
    name: str | None = None  # as the vendor's tool prints it
    model: str | None = None  # the common name
    bus_id: str | None = None
    numa_node: int | None = None
    uuid: str | None = None
    serial: str | None = None
    module: str | None = None  # its place on the baseboard
    other_serials: Sequence[str] = ()  # serials of its parts, for redaction
    driver: str | None = None
    firmware: tuple[str, Quote] | None = None
    health: str | None = None  # the vendor's health status, if its tool gives one
    listed: bool = True  # the driver lists it; false if it is only on the bus
    lost: Quote | None = None  # evidence that it does not answer
    usable: bool = True  # a job can use it, as far as is known
    busy: bool = False
    consumer: bool = False
    on_baseboard: bool = False  # if so, its PCIe links do not slow down at idle
    processes: Sequence[Process] = ()
    all_processes_seen: bool = False
    traffic: Traffic | None = None
    columns: Mapping[str, str] = {}  # vendor-specific values, short enough for a table
    details: Mapping[str, str] = {}  # vendor-specific values in full
    report_fields: Mapping[str, Any] = {}  # vendor-specific fields of the JSON report

    @property
    def kind(self) -> Kind:
        return self.vendor.kind


class Vendor(Struct, frozen=True, eq=False, kw_only=True):
    name: str
    kind: Kind
    source: str  # the collector's source that lists its devices
    firmware_name: str
    for_a_ticket: str | None = None  # the step that collects the logs that its support asks for
    serial_from: str = ""  # the command that prints a serial number
    docker_flags: str = ""  # flags that give a container its devices
    kubernetes_resource: str = ""
    probes: tuple[str, ...]  # the probes that check its devices
    owns: Callable[[PciDevice], bool]
    devices: Callable[[Node], Iterable[Accelerator]]
    driver: Callable[[Node], tuple[str, Quote | None] | None]
    traits: Callable[[Node], Iterable[Trait]]  # further values that should match on similar nodes
