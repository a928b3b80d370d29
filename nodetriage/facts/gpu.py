"""NVIDIA GPUs, their links and their driver."""

from typing import Literal

from msgspec import Struct, field

from nodetriage.facts.document import Quote
from nodetriage.facts.readings import Readings
from nodetriage.knowledge.gpu_models import GpuModel, gpu_model, model_of_device, virtual_model

DriverErrorKind = Literal["not-loaded", "mismatch", "no-library", "no-devices", "gpu-failed", "denied", "other"]


class NvLink(Struct):
    number: int
    active: bool
    quote: Quote
    speed: float | None = None  # GB/s
    to_switch: bool = False
    peer: str | None = None  # PCI address of the far end
    traffic_disabled: Quote | None = None  # the link has trained, but must not be used
    speed_quote: Quote | None = None  # where the speed has a line of its own


class LinkReport(Struct):
    """What one source said about the NVLinks of one GPU."""

    quote: Quote
    links: dict[int, NvLink] = {}
    all_inactive: Quote | None = None
    unsupported: bool = False
    complete: bool = True  # False if lines may have been cut or filtered out
    error: str | None = None

    @property
    def active(self) -> list[NvLink]:
        return [link for link in self.links.values() if link.active]

    @property
    def inactive(self) -> list[NvLink]:
        return [link for link in self.links.values() if not link.active]


class Fabric(Struct):
    """A GPU's registration with the NVSwitch fabric, from Hopper on."""

    state: Literal["Not Started", "In Progress", "Completed"]
    failure: str | None
    quote: Quote


class Clique(Struct, frozen=True):
    """GPUs reach each other over NVLink if both values agree: racks reuse the same id."""

    cluster: str  # a UUID
    number: int

    def __str__(self) -> str:
        return f"{self.cluster}.{self.number}"


class Gpu(Struct, eq=False):
    quote: Quote
    index: int | None = None
    bus_id: str | None = None
    uuid: str | None = None
    name: str | None = None
    serial: str | None = None
    minor: int | None = None  # the N of /dev/nvidiaN, which is not the index
    generation: str | None = None
    persistence: bool | None = None
    persistence_quote: Quote | None = None
    mig: bool | None = None
    in_guest: bool | None = None
    is_vgpu: bool | None = None
    pci_device: int | None = None
    known_to_driver: bool = True
    unreachable: Quote | None = None
    needs_reset: Quote | None = None
    unread: str | None = None  # why the driver gave no details, if that is not the GPU's fault
    nvlink: LinkReport | None = None
    fabric: Fabric | None = None
    fabric_error: str | None = None
    clique: Clique | None = None
    clique_quote: Quote | None = None
    numa_node: int | None = None
    never_initialised: bool = False
    readings: Readings = field(default_factory=Readings)
    link_errors: dict[tuple[int, str], tuple[int, Quote]] = {}  # by link and kind
    link_traffic: dict[str, int] = {}  # bytes "sent" and "received" over all its NVLinks
    process_memory: dict[int, float] = {}  # MiB, by pid

    @property
    def label(self) -> str:
        return f"GPU{self.index}" if self.index is not None else f"GPU {self.bus_id or self.uuid}"

    @property
    def model(self) -> GpuModel | None:
        if self.is_vgpu:
            return virtual_model()
        return (gpu_model(self.name) if self.name else None) or model_of_device(self.pci_device or 0)

    @property
    def rack_clique(self) -> Clique | None:
        """The clique of an NVLink rack.

        An SXM board has none: its switches reach no other node, whatever it reports.
        """
        return None if self.is_sxm else self.clique

    @property
    def is_sxm(self) -> bool:
        return self.model is not None and self.model.form == "sxm"


class Cell(Struct, frozen=True):
    value: str
    quote: Quote


class Matrix(Struct):
    """A table over devices, by their labels: `topo -m`, or one capability of `topo -p2p`."""

    source: str
    labels: list[str]
    cells: dict[tuple[str, str], Cell] = {}
    numa_nodes: dict[str, int | None] = {}
    capability: str | None = None  # read, write, nvlink, atomics or pcie; None if a paste does not say

    @property
    def gpus(self) -> list[str]:
        return [label for label in self.labels if label.startswith("GPU")]

    def between(self, first: str, second: str) -> list[Cell]:
        """Return the known cells for both directions."""
        return [self.cells[pair] for pair in ((first, second), (second, first)) if pair in self.cells]


class DriverError(Struct, frozen=True):
    kind: DriverErrorKind
    quote: Quote
