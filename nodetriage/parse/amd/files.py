"""amdgpu's sysfs files, for a node without amd-smi, and the kernel's NUMA balancing setting."""

from nodetriage.base.patterns import lazy
from nodetriage.facts.amd import AmdGpu
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node, fill
from nodetriage.facts.readings import Number
from nodetriage.parse.amd.fields import add_block, add_driver, add_field, add_number
from nodetriage.parse.parser import Parser
from nodetriage.parse.pci.sysfs import Attributes, devices
from nodetriage.parse.values import integer

FILES_KEY, VERSION_PATH = "amdgpu files", "/sys/module/amdgpu/version"
BALANCING_PATH = "/proc/sys/kernel/numa_balancing"
PAGES_FILE = "ras/gpu_vram_bad_pages"
# Each file's field, under amd-smi's name for it.
NAMED_FILES = {
    "serial_number": ("", "product_serial"),
    "vbios_version": ("vbios", "version"),
    "current_compute_partition": ("", "compute_partition"),
    "gpu_busy_percent": ("", "gfx_activity"),
}
MEMORY_FILES: dict[str, Number] = {"mem_info_vram_used": "memory_used", "mem_info_vram_total": "memory_total"}
POWER_FILES: dict[str, Number] = {
    "power1_input": "power_draw",
    "power1_average": "power_draw",
    "power1_cap": "power_limit",
}
_SENSORS: dict[str, tuple[Number, Number]] = {
    "edge": ("edge_temperature", "edge_temperature_limit"),
    "junction": ("temperature", "temperature_slowdown"),
    "mem": ("memory_temperature", "memory_temperature_limit"),
}
_ERRORS: dict[str, Number] = {"ue": "ecc_uncorrectable", "ce": "ecc_correctable", "de": "ecc_deferred"}
_COUNT = lazy(r"\b([ucd]e): (\d+)")
_PAGE = lazy(rf"^(\S+)/{PAGES_FILE} = \w+ : \w+ : ([RPF])")
_PAGE_STATES = {"R": "retired", "P": "pending", "F": "un_res"}
_BALANCING = lazy(r"\bkernel\.numa_balancing ?= ?(\d)$|^/proc/sys/kernel/numa_balancing:(\d)$")
_CAT = lazy(rf"\bcat {BALANCING_PATH}$")


def _add_files(gpu: AmdGpu, values: Attributes, node: Node) -> None:
    def add_scaled(metric: Number, name: str, unit: int) -> None:
        if (number := integer(values.get(name))) is not None:
            add_number(gpu, metric, str(number // unit), values.quote(name))

    for name, text in values.items():
        last = name.rpartition("/")[2]
        if name in NAMED_FILES:
            add_field(gpu, node, *NAMED_FILES[name], text, values.quote(name))
        elif name in MEMORY_FILES:
            add_scaled(MEMORY_FILES[name], name, 2**20)
        elif last in POWER_FILES:
            add_scaled(POWER_FILES[last], name, 10**6)
        elif name.endswith("_label") and text in _SENSORS:
            for metric, ending in zip(_SENSORS[text], ("_input", "_crit"), strict=True):
                add_scaled(metric, name.removesuffix("_label") + ending, 1000)
        elif name.endswith("_err_count"):
            for kind, number in _COUNT.findall(text):
                add_block(gpu, last.removesuffix("_err_count"), _ERRORS[kind], number, values.quote(name))


def _parse_files(document: Document, node: Node) -> bool:
    if document.observation.key == VERSION_PATH:
        add_driver(node, document.lines[0], document.quote(0))
    for address, values in devices(document).items():
        _add_files(node.amd.add(values.first, bus_id=address), values, node)
    for page, quote in document.matches(_PAGE):
        node.amd.add(quote, bus_id=page[1]).pages.setdefault(_PAGE_STATES[page[2]], []).append(quote)
    return True


def _parse_balancing(document: Document, node: Node) -> bool:
    """Read the NUMA balancing setting. A command that sets it is not a reading."""
    readings = [(found[1] or found[2], quote) for found, quote in document.matches(_BALANCING) if found.start() == 0]
    for at, line in enumerate(document.lines):
        if line.strip() in ("0", "1", "2", "3") and (not document.pasted or document.command_above(at, _CAT, reach=1)):
            readings.append((line.strip(), document.quote(at)))
    for value, quote in sorted(readings, key=lambda reading: reading[1].line)[-1:]:
        # 2 only moves pages between tiers of memory, and RCCL does not warn of it.
        fill(node.amd, numa_balancing=(value in ("1", "3"), quote))
    return bool(readings)


DRIVER_FILES = Parser("amdgpu-files", _parse_files, (FILES_KEY, VERSION_PATH))
NUMA_BALANCING = Parser(
    "numa-balancing",
    _parse_balancing,
    (BALANCING_PATH,),
    r"kernel[./]numa_balancing\b",
    words=("kernel.numa_balancing =",),
    keeps="line",
)
