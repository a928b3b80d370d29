"""One view of a GPU or an NPU, whoever made it. Reports, fleet, redaction and the TUI see only this."""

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
Trait = tuple[str, str, str | float | bool | None]  # its name, the device that shows it, and its value


class Process(Struct, frozen=True):
    pid: int
    name: str
    holder: Holder | None = None  # what the host knows of it; a vendor's tool gives only the pid and the name
    memory: float | None = None  # MiB on this device

    @property
    def description(self) -> str:
        return str(self.holder or f"pid {self.pid}: {self.name}")

    @property
    def is_service(self) -> bool:
        """Such as a monitor, which holds every device and is no job."""
        return bool(self.holder and self.holder.unit and not (self.holder.slurm_job or self.holder.container))


class Traffic(Struct, frozen=True):
    """Over all the links from one accelerator to the others."""

    links: str  # the vendor's name for them
    totals: Mapping[str, int]  # bytes "sent" and "received" since the counters were cleared
    capacity: float | None  # bytes a second, each way


class Accelerator(Struct, frozen=True, eq=False, kw_only=True):
    """None means not known."""

    vendor: Vendor
    label: str  # as findings name it
    quote: Quote
    part: str  # what its vendor needs to find it, from `Node.identify`
    readings: Readings  # load, memory, heat, power, ECC and the PCIe link
    index: int | None = None
    short_label: str | None = None  # where the label is too long for a picture
    aliases: Sequence[str] = ()  # other names under which a finding may concern it
    name: str | None = None  # as the vendor's tool prints it
    model: str | None = None  # as people say it
    bus_id: str | None = None
    numa_node: int | None = None
    uuid: str | None = None
    serial: str | None = None
    module: str | None = None  # its place on the baseboard
    other_serials: Sequence[str] = ()  # of its parts, for redaction
    driver: str | None = None
    firmware: tuple[str, Quote] | None = None
    health: str | None = None  # the vendor's own word, where its tool has one
    listed: bool = True  # by its driver, and not only on the bus
    lost: Quote | None = None  # it does not answer
    usable: bool = True  # as far as is known, a job can be given it
    busy: bool = False
    consumer: bool = False
    on_baseboard: bool = False  # so the PCIe links on the way to it do not rest at idle
    processes: Sequence[Process] = ()
    all_processes_seen: bool = False
    traffic: Traffic | None = None
    columns: Mapping[str, str] = {}  # what only this vendor has: short, for a table
    details: Mapping[str, str] = {}  # and at length
    report_fields: Mapping[str, Any] = {}  # and for the JSON report

    @property
    def kind(self) -> Kind:
        return self.vendor.kind


class Vendor(Struct, frozen=True, eq=False, kw_only=True):
    name: str
    kind: Kind
    source: str  # the collector's source that lists its devices
    firmware_name: str
    for_a_ticket: str | None = None  # the step that collects what its support asks for
    serial_from: str = ""  # the command that prints a serial number
    docker_flags: str = ""  # that give a container its devices
    kubernetes_resource: str = ""
    probes: tuple[str, ...]  # those that judge its devices
    owns: Callable[[PciDevice], bool]
    devices: Callable[[Node], Iterable[Accelerator]]
    driver: Callable[[Node], tuple[str, Quote | None] | None]
    traits: Callable[[Node], Iterable[Trait]]  # what else should be the same on like nodes
