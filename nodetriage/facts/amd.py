"""AMD's GPUs, their XGMI links and their driver."""

from msgspec import Struct, field

from nodetriage.facts.document import Quote
from nodetriage.facts.readings import Readings
from nodetriage.knowledge.amd_models import AmdModel, amd_model

# No Radeon has this power limit or this much memory of its own. The margins are ours.
_MORE_WATTS_THAN_A_RADEON, _MORE_MIB_THAN_A_RADEON = 500, 120_000


class LinkRow(Struct, frozen=True):
    """One GPU's row in a table of links."""

    cells: tuple[str, ...]
    quote: Quote

    def count(self, word: str) -> int:
        """Count the links in this state. Several links to one peer share a cell, as in U/D."""
        return sum(cell.split("/").count(word) for cell in self.cells)


class AmdGpu(Struct, eq=False):
    quote: Quote
    index: int | None = None
    bus_id: str | None = None
    uuid: str | None = None
    name: str | None = None
    device_id: int | None = None
    serial: str | None = None  # of the board
    chip_serial: str | None = None
    module: int | None = None  # the place on the baseboard, which amd-smi calls OAM_ID
    numa_node: int | None = None
    partition: int | None = None  # which part of a split GPU this is; 0 also for a whole one
    partition_mode: str | None = None  # SPX is whole
    has_edge_sensor: bool | None = None
    listed: bool = True  # a tool or the driver lists it; false if it is only on the bus
    driverless: Quote | None = None
    lost: Quote | None = None
    beside_nvidia: bool = False  # the node also has NVIDIA GPUs, which take the plain labels
    readings: Readings = field(default_factory=Readings)
    failed_blocks: dict[str, Quote] = {}  # blocks with uncorrectable errors
    pages: dict[str, list[Quote]] = {}  # bad pages, by state: retired, pending or un_res
    ports: LinkRow | None = None  # U, D or X for each XGMI port
    peers: LinkRow | None = None  # U, D, X or SELF for each GPU
    routes: LinkRow | None = None  # XGMI or PCIE to each GPU, and SELF
    processes: dict[int, str] | None = None  # by pid
    process_memory: dict[int, float] = {}  # MiB, by pid
    link_traffic: dict[str, int] = {}  # bytes "sent" and "received" over all its XGMI links

    @property
    def is_identified(self) -> bool:
        """False for values that grep has separated from their GPU's heading."""
        return self.index is not None or self.bus_id is not None

    @property
    def label(self) -> str:
        if not self.is_identified:
            return f"The AMD GPU at {self.quote.source}:{self.quote.line}"
        return "AMD " * self.beside_nvidia + (f"GPU {self.bus_id}" if self.index is None else f"GPU{self.index}")

    @property
    def model(self) -> AmdModel | None:
        return amd_model(self.device_id, self.name)

    @property
    def baseboard(self) -> int | None:
        return self.model.baseboard if self.model else None

    @property
    def is_virtual(self) -> bool:
        return bool(self.model and self.device_id in self.model.guest_ids) or (self.name or "").endswith(" VF")

    @property
    def is_instinct(self) -> bool:
        """Whether this is an Instinct. Much output names no model, so typical readings count too."""
        watts = self.readings.number("power_limit") or self.readings.number("power_draw") or 0
        is_unnamed = self.name is None and self.device_id is None
        is_large = (
            watts >= _MORE_WATTS_THAN_A_RADEON or (self.readings.number("memory_total") or 0) >= _MORE_MIB_THAN_A_RADEON
        )
        has_only_a_hotspot = self.has_edge_sensor is False and self.readings.has("temperature")
        return bool(self.model or self.partition_mode or (is_unnamed and (is_large or has_only_a_hotspot)))

    @property
    def is_desktop(self) -> bool:
        """Whether this is a desktop or integrated GPU. A GPU with no known model is not counted."""
        return not self.is_instinct and (self.name is not None or self.device_id is not None)
