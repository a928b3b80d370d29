"""amd-smi's tables: the overview that it prints without a command, and `monitor`."""

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node, fill
from nodetriage.facts.pci import pci_address
from nodetriage.facts.readings import Number
from nodetriage.parse.amd.fields import PARTITION_MODES, add_driver, add_number, add_process_memory
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import integer

_VERSION = lazy(r"amdgpu [Vv]ersion: *(\S+)")
_FIRST_LINE = lazy(r"\s*\| ([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) ([^|]*)\|([^|]*)\|")
_SECOND_LINE = lazy(r"\s*\| +(\d{1,3}) +\S+ +(\S+) +(\S+) *\|([^|]*)\|")
_PROCESS = lazy(r"^\s*\| +(\d{1,3}) +(\d{1,10}) +(\S+) +[\d.]+ [KMGT]?B (?: *([\d.]+ [KMGT]?B) )?")  # GTT, then VRAM
# A value, perhaps as used/total, and its unit. Lists of a value for each partition count as one.
_CELL = lazy(r"(\[[^\]]*\]|(?:N/A|[^\s/]+)(?:/ ?(?:N/A|[\d.]+))?)(?: (%|[^\s\w]{0,4}C|W|MHz|[KMG]?B|Mb/s)(?!\S))?")
_HEADER = lazy(r"\s*(?:TIMESTAMP +)?GPU(?: +[A-Z][A-Z_%]*)+$")
_UPPER_CELLS: tuple[Number, ...] = ("temperature", "ecc_uncorrectable", "power_draw", "power_limit")
_LOWER_CELLS: tuple[Number, ...] = ("utilization", "memory_used", "memory_total")
_COLUMNS: dict[str, Number] = {
    "POWER": "power_draw",
    "PWR_CAP": "power_limit",
    "GPU_T": "temperature",
    "GPU_TEMP": "temperature",
    "MEM_T": "memory_temperature",
    "MEM_TEMP": "memory_temperature",
    "GFX%": "utilization",
    "GFX_UTIL": "utilization",
    "GFX_CLK": "sm_clock",
    "GFX_CLOCK": "sm_clock",
    "SINGLE_ECC": "ecc_correctable",
    "DOUBLE_ECC": "ecc_uncorrectable",
    "PCIE_REPLAY": "pcie_replays",
    "VRAM_USED": "memory_used",
    "VRAM_TOTAL": "memory_total",
}


def _cells(text: str) -> list[str]:
    return [cell[0] for cell in _CELL.finditer(text)]


def _both(cell: str) -> tuple[str, str]:
    """Split `used/total unit` into its two values."""
    used, _, total = cell.replace("N/A", "?").partition("/")
    return used + " GB" * total.endswith("GB"), total


def _parse_overview(document: Document, node: Node) -> bool:
    listed = {}
    for at, line in enumerate(document.lines[:-1]):
        if not ((first := _FIRST_LINE.match(line)) and (second := _SECOND_LINE.match(document.lines[at + 1]))):
            continue
        quote, below = document.quote(at), document.quote(at + 1)
        gpu = listed[second[1]] = node.amd.add(quote, int(second[1]), pci_address(first[1]))
        name, mode = first[2].strip().removeprefix("..."), second[3][:3]
        fill(gpu, name=name if name != "N/A" else None, module=integer(second[2]))
        fill(gpu, partition_mode=mode if mode in PARTITION_MODES else None)
        if len(upper := _cells(first[3])) == 4:
            for metric, text in zip(_UPPER_CELLS, (upper[1], upper[2], *_both(upper[3])), strict=True):
                add_number(gpu, metric, text, quote)
        if len(lower := _cells(second[4])) == 3:
            for metric, text in zip(_LOWER_CELLS, (lower[0], *_both(lower[2])), strict=True):
                add_number(gpu, metric, text, below)
    for found, quote in document.matches(_VERSION):
        add_driver(node, found[1], quote)
    for found, _ in document.matches(_PROCESS):
        if owner := listed.get(found[1]):
            owner.processes = (owner.processes or {}) | {int(found[2]): found[3]}
            add_process_memory(owner, int(found[2]), found[4])
    return bool(listed)


def _parse_monitor(document: Document, node: Node) -> bool:
    names: list[str] = []
    found = False
    for at, line in enumerate(document.lines):
        if _HEADER.match(line):
            names = line.split() if _COLUMNS.keys() & line.split() else []
        elif names and len(cells := _cells(line)) == len(names):
            row, quote = dict(zip(names, cells, strict=True)), document.quote(at)
            if not row["GPU"].isdecimal():
                continue
            gpu, found = node.amd.add(quote, integer(row["GPU"])), True
            fill(gpu, partition=integer(row.get("XCP")))
            for name in filter(_COLUMNS.__contains__, names):
                add_number(gpu, _COLUMNS[name], row[name], quote)
            used, total = _both(row.get("VRAM_USAGE", ""))
            add_number(gpu, "memory_used", used, quote)
            add_number(gpu, "memory_total", total, quote)
        elif line.strip():
            names = []
    return found


OVERVIEW = Parser("amd-smi-table", _parse_overview, marker=r"HIP-ID +OAM-ID|\| AMD-SMI ", words=("AMD-SMI ", "OAM-ID"))
MONITOR = Parser(
    "amd-smi-monitor",
    _parse_monitor,
    marker=r"\bGPU +(?:XCP +)?(?:POWER +(?:PWR_CAP|GPU_T|GFX)|GPU_T|GFX_|SINGLE_ECC|VRAM_US)",
    words=("GPU_TEMP", "GPU_T ", "DOUBLE_ECC"),
)
