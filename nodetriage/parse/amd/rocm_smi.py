"""rocm-smi: its table in the forms of ROCm 3 to 7, its `GPU[0] : name: value` lines, and its table of RAS errors."""

from nodetriage.base.patterns import lazy
from nodetriage.facts.amd import AmdGpu
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node, fill
from nodetriage.facts.pci import pci_address
from nodetriage.knowledge.amd_models import amd_model
from nodetriage.parse.amd.fields import PARTITION_MODES, add_block, add_driver, add_field, add_number
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import integer

_HEADER = lazy(r"\s*(?:GPU|Device) .*\bTemp\b.*\bSCLK\b")
_ROW = lazy(r"\s*(\d{1,3}) +(\S.* (?:\d+%|N/A|[Uu]nsupported))$")
_DEVICE_ID = lazy(r"0x([0-9a-f]{4})(,| :)")
_DEGREES = lazy(r"(?<![\d.])(\d+\.\d)(?:[^\s\w]{0,4}C|c)\b")
_WATTS = lazy(r"(?<![\d.])([\d.]+)W\b")
_CLOCK = lazy(r"(?<!\d)(\d+)M[Hh]z")
_PARTITION = lazy(r"(?:NPS\d|N/A), (\w+|N/A)(?:, (\d+))?")
_LOAD = lazy(r"(?<![\d.])(\d+)%$")
_NAME_BELOW = lazy(r" {4,}([A-Za-z].*)")
_LABELLED = lazy(r"\s*GPU\[(\d{1,3})\]\s*:\s*([^:]*)(?::\s*(.*))?$")
_RAS_ROW = lazy(r"\s*([A-Z][A-Z0-9_]+) +[A-Z][A-Z ]*? +(\d+) +(\d+)$")
_VERSION = lazy(r"^\s*Driver version: (\S+)")
# Each field, under amd-smi's name for it.
_NAMES = {
    "card series": ("", "market_name"),
    "device name": ("", "market_name"),
    "device id": ("", "device_id"),
    "serial number": ("", "product_serial"),
    "unique id": ("", "asic_serial"),
    "vbios version": ("vbios", "version"),
    "compute partition": ("", "compute_partition"),
    "temperature (sensor edge) (c)": ("temperature", "edge"),
    "temperature (sensor junction) (c)": ("temperature", "hotspot"),
    "temperature (sensor memory) (c)": ("temperature", "mem"),
    "gpu use (%)": ("", "gfx_activity"),
    "average graphics package power (w)": ("", "power_usage"),
    "current socket graphics package power (w)": ("", "power_usage"),
    "max graphics package power (w)": ("limit", "socket_power"),
    "pcie replay count": ("", "replay_count"),
}


def _add_row(gpu: AmdGpu, row: str, is_junction: bool, quote: Quote) -> None:
    # In brackets, ROCm 6.0 printed the subsystem's id for some cards, so there the name below decides.
    if (found := _DEVICE_ID.search(row)) and (found[2] == "," or amd_model(int(found[1], 16), None)):
        fill(gpu, device_id=int(found[1], 16))
    if found := _PARTITION.search(row):
        fill(gpu, partition_mode=found[1] if found[1] in PARTITION_MODES else None, partition=integer(found[2]))
    if found := _DEGREES.search(row):
        add_number(gpu, "temperature" if is_junction else "edge_temperature", found[1], quote)
    if clock := _CLOCK.search(row):
        add_number(gpu, "sm_clock", clock[1], quote)
        for watts in _WATTS.finditer(row):
            add_number(gpu, "power_draw" if watts.start() < clock.start() else "power_limit", watts[1], quote)
    if found := _LOAD.search(row):
        add_number(gpu, "utilization", found[1], quote)


def _parse_table(document: Document, node: Node) -> bool:
    header, gpu, found = "", None, False
    for at, line in enumerate(document.lines):
        if _HEADER.match(line):
            header, gpu = " ".join(document.lines[at : at + 2]), None
        elif header and (row := _ROW.match(line)):
            gpu, found = node.amd.add(document.quote(at), int(row[1])), True
            _add_row(gpu, row[2], "Junction" in header, document.quote(at))
        elif gpu and "Name (20" in header and (name := _NAME_BELOW.match(line)):
            fill(gpu, name=name[1])
        elif gpu and line.strip():
            header, gpu = "", None
    return found


def _parse_labelled(document: Document, node: Node) -> bool:
    in_ras_table, found = None, False
    for at, line in enumerate(document.lines):
        quote = document.quote(at)
        if labelled := _LABELLED.match(line):
            index, label, text = int(labelled[1]), labelled[2].strip().lower(), labelled[3] or ""
            in_ras_table = node.amd.add(quote, index) if label == "ras info" else None
            if label == "pci bus":
                node.amd.add(quote, index, pci_address(text))
            elif label in _NAMES:
                add_field(node.amd.add(quote, index), node, *_NAMES[label], text, quote)
            found |= label in (*_NAMES, "pci bus", "ras info")
        elif in_ras_table and (row := _RAS_ROW.match(line)):
            add_block(in_ras_table, row[1], "ecc_correctable", row[2], quote)
            add_block(in_ras_table, row[1], "ecc_uncorrectable", row[3], quote)
    return found


def _parse(document: Document, node: Node) -> bool:
    if found := _parse_labelled(document, node) | _parse_table(document, node):
        for version, quote in document.matches(_VERSION) if not node.gpus else ():
            add_driver(node, version[1], quote)
    return found


ROCM_SMI = Parser(
    "rocm-smi",
    _parse,
    marker=r"\bSCLK +MCLK\b|^[ \t]*GPU\[\d+\][ \t]*:",
    title="rocm-smi",
    words=("SCLK ", "RAS INFO", "(Sensor junction)", "Card Series"),
)
