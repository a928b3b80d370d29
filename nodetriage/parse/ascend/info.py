"""The overview table of `npu-smi info`, which has two lines for each chip, and npu-smi's errors."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node, fill
from nodetriage.facts.npu import Npu
from nodetriage.facts.pci import pci_address
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import decimal, integer

# On the 950 a bar separates the id from the name.
_FIRST_LINE = lazy(r"\s*\|\s*(\d{1,6})[\s|]+(\w[\w -]{0,30}?)\s*\|\s*([A-Za-z]+)\s*(?:\|([^|]*).*)?$")
_SECOND_LINE = lazy(r"\s*\|([\d\s|]*?)\|\s*([0-9A-Fa-f]{4}:[0-9A-Fa-f:.]+|NA)\s*\|([^|]*)")
_HEADER = lazy(r"\|\s*Chip\s+(Device|Phy-ID)?\s*\|\s*Bus-Id")
_USAGE = lazy(r"(\d{1,9})\s*/\s*(\d{1,9})")
_LOAD = lazy(r"\s*(\d{1,3})\s+\d+\s*/")
_VERSION = lazy(r"\|\s*npu-smi\s+\S+\s+Version:\s*(\d[\w.-]{0,40})")
_HEALTH_WORDS = {"OK", "WARNING", "ALARM", "CRITICAL", "UNKNOWN", "NA"}
_PROCESS = lazy(r"\s*\|\s*(\d{1,6})(?:\s+(\d{1,3}))?\s*\|\s*(\d{1,10})\s*\|\s*([^|]*?)\s*\|(?:\s*(\d{1,9})\s*\|)?")
_NO_PROCESS = lazy(r"No running processes found in NPU\s+(\d{1,6})")
_ERROR = lazy(
    r"(?i)dcmi mod\w+ initialized? failed|npu get board type failed|Failed to execute npu-smi"
    r"|There is no NPU card on this server|npu-smi: error while loading shared libraries"
)
_INCOMPLETE = lazy(r"driver package may not be completely installed")


def read_chips(document: Document) -> list[Npu]:
    second_id = next((header[1] for header, _ in document.matches(_HEADER)), None)
    lines = [(index, line) for index, line in enumerate(document.lines) if line.strip()]
    chips: list[Npu] = []
    for (index, line), (below, following) in zip(lines, [*lines[1:], (0, "")], strict=False):
        first, second = _FIRST_LINE.match(line), _SECOND_LINE.match(following)
        if not first or not (second or first[3].upper() in _HEALTH_WORDS) or _SECOND_LINE.match(line):
            continue
        card, readings = int(first[1]), (first[4] or "").split()
        ids = [int(number) for number in re.findall(r"\d{1,6}", second[1])] if second else []
        chip = Npu(
            card,
            ids[0] if ids else sum(other.card == card for other in chips),
            first[2],
            first[3],
            document.quote(index),
        )
        if second:
            chip.bus_id = pci_address(second[2])
            if sizes := [(int(used), int(total)) for used, total in _USAGE.findall(second[3]) if int(total)]:
                chip.memory_used, chip.memory_total = sizes[-1]  # HBM where the chip has it
            if load := _LOAD.match(second[3]):
                chip.readings.add("utilization", int(load[1]), document.quote(below))
        _add_power_and_heat(chip, readings)
        if len(ids) > 1 and second_id:
            setattr(chip, "logic_id" if second_id == "Device" else "physical_id", ids[1])
        chips.append(chip)
    _add_processes(document, chips)
    return chips


def _add_power_and_heat(chip: Npu, cells: list[str]) -> None:
    """Record power and temperature. A 310 or 310B prints its rated power; an A3, the module's beside its first chip."""
    if len(cells) < 2:
        return
    if (power := decimal(cells[0])) and chip.family not in ("310", "310B"):
        chip.readings.add("power_draw", power, chip.quote)
    if (temperature := integer(cells[1])) is not None:
        chip.readings.add("temperature", temperature, chip.quote)


def _add_processes(document: Document, chips: list[Npu]) -> None:
    """Record processes only for the cards that the process table names, since it may be cut short."""
    rows = [row for row, _ in document.matches(_PROCESS) if row.start() == 0]
    named = {int(row[1]) for row in rows} | {int(idle[1]) for idle, _ in document.matches(_NO_PROCESS)}
    for chip in chips:
        if chip.card in named:
            own = [row for row in rows if (int(row[1]), int(row[2] or 0)) == (chip.card, chip.chip)]
            chip.processes = [(int(row[3]), row[4]) for row in own]
            chip.process_memory = {int(row[3]): int(row[5]) for row in own if row[5]}


def _gravity(chip: Npu) -> int:
    """Rank a chip's health. A chip with no state ranks between a healthy one and one with an alarm."""
    return {"OK": 0, "WARNING": 2, "ALARM": 3, "CRITICAL": 4}.get(chip.health.upper(), 1)


def _parse(document: Document, node: Node) -> bool:
    chips = read_chips(document)
    for chip in chips:
        known = next((npu for npu in node.npus if (npu.card, npu.chip) == (chip.card, chip.chip)), None)
        if known is None:
            node.npus.append(chip)
        elif _gravity(chip) >= _gravity(known):  # a healthier paste must not hide another paste's fault
            known.health, known.quote = chip.health, chip.quote
    if chips:
        versions = ((found[1], quote) for found, quote in document.matches(_VERSION))
        fill(node.ascend, driver_in_overview=next(versions, None))
        node.ascend.incomplete_install = next((quote for _, quote in document.matches(_INCOMPLETE)), None)
    return bool(chips)


def _parse_errors(document: Document, node: Node) -> bool:
    errors = [quote for _, quote in document.matches(_ERROR)]
    node.npu_errors += errors
    return bool(errors)


INFO = Parser(
    "npu-smi-info",
    _parse,
    ("npu-smi info",),
    r"npu-smi|Bus-Id|\|\s*(OK|Warning|Alarm|Critical)\s*\|",
    "npu-smi info",
    words=("npu-smi", "Bus-Id"),
)
ERRORS = Parser(
    "npu-smi-error",
    _parse_errors,
    ("npu-smi info",),
    _ERROR.pattern,
    words=("dcmi mod", "DCMI mod", "get board type failed", "execute npu-smi", "no NPU card", "npu-smi: error"),
)
