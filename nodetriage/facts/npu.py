"""Ascend chips, their driver and their network."""

import re
from typing import Literal

from msgspec import Struct, field

from nodetriage.facts.document import Quote
from nodetriage.facts.readings import Readings

Family = Literal["310", "310B", "310P", "910", "A2", "A3", "950"]
# The first match wins. 910B is a first-generation chip; 910B1 to 910B4 are A2.
_FAMILIES: tuple[tuple[str, Family], ...] = (
    (r"310B", "310B"),
    (r"310P|710", "310P"),
    (r"310|Mini", "310"),
    (r"950", "950"),
    (r"910_?93|910C", "A3"),
    (r"910B\d", "A2"),
    (r"910", "910"),
)
HCCS_LINKS = ("HCCS", "HCCS_SW", "SIO")
HCCS_LANES = 4
_LAST_HCCS_PORT = 7


def label_of(card: int | None, chip: int | None) -> str:
    return "An NPU" if card is None else f"NPU {card}" if chip is None else f"NPU {card} chip {chip}"


class Npu(Struct, eq=False):
    """One chip. `card` and `chip` are npu-smi's -i and -c; the other ids are numbered differently."""

    card: int
    chip: int
    name: str
    health: str  # empty if only a list of ids names the chip
    quote: Quote
    logic_id: int | None = None  # from 0, over the chips that the reader could see
    physical_id: int | None = None  # the N of /dev/davinciN
    bus_id: str | None = None
    serial: str | None = None  # the serial of its card
    readings: Readings = field(default_factory=Readings)  # load, heat, power and ECC
    memory_used: int | None = None  # MB
    memory_total: int | None = None
    device_ip: str | None = None
    # Other containers' processes are hidden, so an empty list does not prove that the chip is idle.
    processes: list[tuple[int, str]] | None = None
    process_memory: dict[int, float] = {}  # MB, by pid
    hccs_peers: "list[Npu] | None" = None  # None if no topology was given

    @property
    def label(self) -> str:
        return label_of(self.card, self.chip)

    @property
    def family(self) -> Family | None:
        name = self.name.removeprefix("Ascend").strip()
        # An A3 is called plain Ascend910. The oldest 910s are too, but have half its memory and one chip a card.
        if name == "910" and (self.chip or self.name == "Ascend910") and self.memory_total != 32768:
            return "A3"
        return next((family for pattern, family in _FAMILIES if re.match(pattern, name)), None)

    @property
    def has_hccs_lanes(self) -> bool:
        """Whether `npu-smi info -t hccs` reports lanes for this family."""
        return self.family in ("A2", "A3")


def chip_of(npus: list[Npu], card: int | None, chip: int | None) -> Npu | None:
    """Find a chip by card and chip id. Without a chip id, only a card with a single chip matches."""
    fitting = [npu for npu in npus if npu.card == card and chip in (None, npu.chip)]
    return fitting[0] if len(fitting) == 1 else None


class Usage(Struct):
    """A chip's usage, from one of npu-smi's outputs."""

    card: int | None
    chip: int | None
    readings: Readings = field(default_factory=Readings)
    processes: list[tuple[int, str]] | None = None


class HealthReport(Struct):
    """`npu-smi info -t health`. Saved output often does not say which chip it is about."""

    card: int | None
    chip: int | None
    health: str
    quotes: list[Quote]
    codes: list[str] = []
    descriptions: list[str] = []


class EccReport(Struct):
    card: int | None
    chip: int | None
    counts: dict[str, tuple[int, Quote]] = {}  # by npu-smi's label, in lower case


class Board(Struct):
    card: int | None
    firmware: tuple[str, Quote] | None = None
    driver: tuple[str, Quote] | None = None
    compatibility: tuple[str, Quote] | None = None
    chip: int | None = None
    bus_id: str | None = None


class HccsLinks(Struct):
    """`npu-smi info -t hccs`. The lists have a value for each link. A 310P prints only its counts."""

    card: int | None
    chip: int | None
    place: str  # a label for output whose command is not shown
    health: tuple[str, Quote] | None
    lanes: tuple[list[int], Quote] | None
    errors: tuple[list[int], Quote] | None
    first_faulty: int | None  # a port number

    @property
    def label(self) -> str:
        return f"NPU ({self.place})" if self.card is None else label_of(self.card, self.chip)

    @property
    def is_faulty(self) -> bool:
        return bool(self.health and self.health[0].upper() == "NOK")

    @property
    def is_sound(self) -> bool:
        """Whether the links are healthy, by the driver's status or else by the lanes."""
        if self.health:
            return self.health[0].upper() in ("OK", "HEALTHY")
        return not self.lanes or all(self.lanes[0])

    def by_port(self, listed: tuple[list[int], Quote] | None) -> dict[int, int]:
        """Key a list by port. npu-smi's lists end at port 7, and start at 1 or 2 depending on the board."""
        values = listed[0] if listed else []
        is_whole = _LAST_HCCS_PORT - 1 <= len(values) <= _LAST_HCCS_PORT + 1
        first = _LAST_HCCS_PORT + 1 - len(values) if is_whole else (len(values) == 1 and self.first_faulty) or 0
        return dict(enumerate(values, first))


class HccsTopology(Struct):
    by_physical_id: bool  # else by card
    columns: list[int]
    rows: dict[int, tuple[dict[int, str], Quote]] = {}

    def label(self, number: int) -> str:
        return f"Phy-ID{number}" if self.by_physical_id else f"NPU{number}"

    def peers(self, number: int) -> set[int]:
        return {other for other, link in self.rows[number][0].items() if link in HCCS_LINKS}


class NpuPort(Struct, eq=False):
    """What one source says of a chip's RoCE port, through hccn_tool."""

    source: str
    physical_id: int | None
    position: int  # its place among the source's answers to the same query, from 1
    link: tuple[bool, Quote] | None = None
    address: tuple[str | None, Quote] | None = None  # the address is None if the tool reported that there is none
    reachability: tuple[str, Quote] | None = None
    tls: tuple[bool, Quote] | None = None
    optic: dict[str, tuple[str, Quote]] = {}  # by the tool's label, in lower case and without spaces
    statistics: dict[str, tuple[int, Quote]] = {}
    drops: list[Quote] | None = None  # link drops in the day before the reading

    @property
    def label(self) -> str:
        if self.physical_id is not None:
            return f"NPU port {self.physical_id}"
        return f"NPU port (answer {self.position} in {self.source})"
