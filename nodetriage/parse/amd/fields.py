"""Maps amd-smi's field names to facts. Its text and JSON use the same names, which changed between releases."""

import re

from nodetriage.facts.amd import AmdGpu
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node, fill
from nodetriage.facts.pci import Link
from nodetriage.facts.readings import Flag, Number
from nodetriage.parse.values import decimal, integer

PARTITION_MODES = ("SPX", "DPX", "TPX", "QPX", "CPX")
_PAGE_STATES = ("retired", "pending", "un_res")
# Keyed by name, or by heading.name if other headings have that name too.
_NAMES: dict[Number, str] = {
    "utilization": "gfx_activity gfx_usage",
    "memory_used": "used_vram vram_used",
    "memory_total": "total_vram vram_total vram.size vram_size_mb",
    "temperature": "hotspot hotspot_temperature",
    "temperature_slowdown": "slowdown_hotspot_temperature",
    "edge_temperature": "temperature.edge",
    "edge_temperature_limit": "slowdown_edge_temperature",
    "memory_temperature": "temperature.mem memory_temperature",
    "memory_temperature_limit": "slowdown_vram_temperature",
    "power_draw": "power.socket_power power.current_power power_usage",
    "power_limit": "limit.socket_power limit.current_power ppt0.socket_power_limit power.power_limit",
    "sm_clock": "gfx_0.clk gfx_0.cur_clk gfx_clk",
    "ecc_correctable": "total_correctable_count total_correctable single_bit_ecc",
    "ecc_uncorrectable": "total_uncorrectable_count total_uncorrectable double_bit_ecc",
    "ecc_deferred": "total_deferred_count",
    "pages_retired_limit": "bad_page_threshold",
    "pcie_generation": "pcie.speed pcie.current_speed",
    "pcie_generation_max": "max_pcie_speed",
    "pcie_width": "pcie.width pcie.current_lanes",
    "pcie_width_max": "max_pcie_width max_pcie_lanes",
    "pcie_replays": "replay_count pcie_replay",
    "pcie_recoveries": "l0_to_recovery_count",
}
_NUMBERS = {name: metric for metric, names in _NAMES.items() for name in names.split()}
_FLAGS: dict[str, Flag] = {
    "bad_page_threshold_exceeded": "memory_unrepairable",
    "prochot_violation_status": "hw_slowdown",
    "socket_thermal_violation_status": "hw_thermal_slowdown",
    "hbm_thermal_violation_status": "hw_thermal_slowdown",
    "vr_thermal_violation_status": "hw_thermal_slowdown",
}
_TRUTH = {"true": True, "active": True, "false": False, "not active": False}
# Output may repeat a GPU, and the worst reading counts.
_HIGHEST = ("temperature", "edge_temperature", "memory_temperature", "ecc_", "pcie_re")
# The values that the firmware returns for a missing sensor or counter.
_ALL_ONES = (0xFFFF, 0xFFFFFFFF, float(0xFFFFFFFFFFFFFFFF))
_HOTTER_THAN_ANY_CHIP = 200


def add_number(gpu: AmdGpu, metric: Number, text: str | None, quote: Quote) -> None:
    value, readings = decimal(text), gpu.readings
    if value is None or value < 0 or value in _ALL_ONES or ("temperature" in metric and value > _HOTTER_THAN_ANY_CHIP):
        return
    if metric.startswith("pcie_generation"):
        value = Link(value, None, ()).generation or 0
    elif metric.startswith("memory_") and (text or "").endswith("GB"):
        value *= 1024
    if not value and not metric.startswith(("ecc_", "pcie_re", "utilization", "memory_used", "sm_clock")):
        return
    if metric.startswith(_HIGHEST) and value > (readings.number(metric) or 0):
        readings.values.pop(metric, None)
    readings.add(metric, int(value) if value == int(value) else value, quote)


def add_process_memory(gpu: AmdGpu, pid: int, text: str | None) -> None:
    """amd-smi scales by 1024. Source: ROCm/amdsmi, convert_bytes_to_readable."""
    if found := re.fullmatch(r"(\d{1,20}(?:\.\d+)?) ([KMGT]?B)", text or ""):
        gpu.process_memory[pid] = float(found[1]) * 1024 ** "BKMGT".index(found[2][0]) / 2**20


def add_driver(node: Node, text: str, quote: Quote) -> None:
    """Record the driver version. The in-kernel module has none, so amd-smi prints /proc/version without spaces."""
    if built_in := re.match(r"Linux ?(?:version|ver)? ?(\d[^(\s]*)", text):
        fill(node.amd, driver=(f"of kernel {built_in[1]}", quote))
    elif text[:1].isdigit():
        fill(node.amd, driver=(text, quote))


def add_block(gpu: AmdGpu, block: str, metric: Number, text: str, quote: Quote) -> None:
    """Record one block's error count. It also serves as the total, which some output lacks."""
    add_number(gpu, metric, text, quote)
    if metric == "ecc_uncorrectable" and (integer(text) or 0) > 0 and integer(text) not in _ALL_ONES:
        gpu.failed_blocks.setdefault(block.upper(), quote)


def serial_number(text: str) -> str | None:
    return text if re.fullmatch(r"[\w.-]+", text) and re.search("[1-9]", text) else None


def add_field(gpu: AmdGpu, node: Node, heading: str, name: str, text: str, quote: Quote) -> None:
    """Record one field. `heading` and `name` must be in lower case."""
    path = f"{heading}.{name}"
    if path == "temperature.edge":
        fill(gpu, has_edge_sensor=decimal(text) is not None)
    if text in ("", "N/A"):
        return
    if metric := _NUMBERS.get(path) or _NUMBERS.get(name):
        add_number(gpu, metric, text, quote)
    elif name in _FLAGS and text.lower() in _TRUTH:
        gpu.readings.add(_FLAGS[name], _TRUTH[text.lower()], quote)
    elif block := re.fullmatch(r"((?:un)?correctable|deferred)(?:_count)?", name):
        kinds: dict[str, Number] = {"correctable": "ecc_correctable", "uncorrectable": "ecc_uncorrectable"}
        add_block(gpu, heading, kinds.get(block[1], "ecc_deferred"), text, quote)
    elif name in _PAGE_STATES:
        gpu.pages.setdefault(name, [])
    elif heading in _PAGE_STATES and name == "page_address":
        known = gpu.pages.setdefault(heading, [])
        if not known or (known[0].source == quote.source and quote.text != known[0].text):
            known.append(quote)
    elif name == "xgmi_err":
        gpu.readings.add("xgmi_error", "ERROR" in text and "NO_ERROR" not in text, quote)
    elif path in ("vbios.version", "ifwi.version"):
        gpu.readings.add("vbios", text, quote)
    elif path == "driver.version" or name == "driver_version":
        add_driver(node, text, quote)
    else:
        _add_identity(gpu, path if path == "numa.node" else name, text)


def _add_identity(gpu: AmdGpu, name: str, text: str) -> None:
    match name:
        case "market_name" if not text.startswith("0x"):
            fill(gpu, name=text)
        case "device_id":
            fill(gpu, device_id=integer(text, 16))
        case "uuid" if re.fullmatch(r"[0-9a-f-]{36}", text) and text[:2] + text[-12:] != "0" * 14:
            fill(gpu, uuid=text)
        case "product_serial":
            fill(gpu, serial=serial_number(text))
        case "asic_serial":
            fill(gpu, chip_serial=serial_number(text))
        case "oam_id":
            fill(gpu, module=integer(text))
        case "numa.node" if not text.startswith("-"):
            fill(gpu, numa_node=integer(text))
        case "partition_id" | "xcp":
            fill(gpu, partition=integer(text))
        case "compute_partition" | "accelerator_partition" if text in PARTITION_MODES:
            fill(gpu, partition_mode=text)
