"""amd-smi's list, static, metric, bad-pages and process, as text and as JSON."""

from collections.abc import Iterator

from nodetriage.base.patterns import lazy
from nodetriage.facts.amd import LinkRow
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node, fill
from nodetriage.facts.pci import pci_address
from nodetriage.parse.amd.fields import add_field, add_process_memory
from nodetriage.parse.amd.links import add_status
from nodetriage.parse.parser import Parser
from nodetriage.parse.structured import Tree, trees
from nodetriage.parse.values import integer

Field = tuple[str, str, str, Quote]  # heading, name, value and line

_LINE = lazy(r"\s*(?:- )?([A-Z][A-Z0-9_ ]{0,60}):(?:\s+(.*))?$")
_PROMPT = lazy(r"\s*(?:\S{0,100}[@:]\S{0,200}|\[[^\]]{0,200}\])?[#$] ")
_OTHER_DEVICES = ("cpu", "core", "nic", "ai_nic", "brcm_nic", "brcm_switch")
_ONE_GPU = lazy(r"amd-smi\b.* (?:-g|--gpu)[ =](\d{1,3})(?! *\d)")
# These names are unambiguous, so they count even if grep has dropped the GPU's heading.
_SELF_EVIDENT = ("total_uncorrectable_count", "xgmi_err")
_TELLING = (
    *("MARKET_NAME:", "KFD_ID:", "GFX_ACTIVITY:", "HOTSPOT:", "UNCORRECTABLE_COUNT:", "L0_TO_RECOVERY_COUNT:"),
    *("RETIRED:", "UN_RES:", "XGMI_ERR:", "VIOLATION_STATUS:"),
)
_TELLING_IN_JSON = ('"subvendor_id"', '"gfx_activity"', '"total_uncorrectable_count"', '"un_res"')
_SECTIONS = (
    "bdf|asic|bus|vbios|ifwi|limit|driver|board|ras|vram|numa|usage|power|clock|temperature|pcie|ecc|ecc_blocks|"
    "xgmi_err|mem_usage|throttle|retired|pending|un_res|process_list|power_usage|hotspot_temperature"
)


def _add_gpu(node: Node, index: int | None, quote: Quote, fields: list[Field]) -> None:
    addresses = (text for heading, name, text, _ in fields if name == "bdf" and heading in ("", "bus"))
    gpu = node.amd.add(quote, index, pci_address(next(addresses, "")))
    program, pid = "?", None
    for heading, name, text, line in fields:
        add_field(gpu, node, heading, name, text, line)
        if "process_info" in (heading, name):
            gpu.processes = gpu.processes or {}
            if name == "name":
                program = text.rpartition("/")[2] if text != "N/A" else "?"
            elif name == "pid" and (pid := integer(text)):
                gpu.processes[pid] = program
        elif name == "vram_mem" and pid:
            add_process_memory(gpu, pid, text)


def _blocks(document: Document) -> Iterator[tuple[int | None, Quote, list[Field]]]:
    """Yield each device's fields.

    A value belongs to the last heading above it, since a paste may lose its indentation.
    """
    block: tuple[int | None, Quote, list[Field]] | None = None
    heading = ""
    for at, line in enumerate(document.lines):
        found = _LINE.match(line)
        name, text = (found[1].lower(), found[2] or "") if found else ("", "")
        if (name in ("gpu", *_OTHER_DEVICES) and text.isdecimal()) or _PROMPT.match(line):
            yield from [block] if block else []
            block, heading = (integer(text), document.quote(at), []) if name == "gpu" else None, ""
        elif found and not text:
            heading = name
        elif found and block:
            block[2].append((heading, name, text, document.quote(at)))
        elif name in _SELF_EVIDENT:
            named = document.command_above(at, _ONE_GPU)
            yield int(named[1]) if named else None, document.quote(at), [(heading, name, text, document.quote(at))]
    yield from [block] if block else []


def _parse_text(document: Document, node: Node) -> bool:
    blocks = [block for block in _blocks(document) if block[2]]
    for block in blocks:
        _add_gpu(node, *block)
    return bool(blocks)


def _fields(tree: Tree, heading: str = "") -> Iterator[Field]:
    for name, value in tree.fields.items():
        if value["value"]:
            yield heading, name, f"{value['value'].text} {value['unit'].text}".strip(), value["value"].quote
        elif value.text:
            yield heading, name, value.text, value.quote
        else:
            for inner in (value, *value):
                yield from _fields(inner, name.lower())


def _gpus(tree: Tree) -> Iterator[Tree]:
    """Yield the GPU objects. They are in a list, which later releases put under a key."""
    if tree["gpu"].text.isdecimal():
        yield tree
    else:
        for inner in (*tree, *tree.fields.values()):
            yield from _gpus(inner)


def _parse_json(document: Document, node: Node) -> bool:
    found = False
    for gpu in (gpu for tree in trees(document, past_elisions=True) for gpu in _gpus(tree)):
        index, quote, found = integer(gpu["gpu"].text), gpu["gpu"].quote, True
        _add_gpu(node, index, quote, list(_fields(gpu)))
        if states := list(gpu["link_status"]):
            shown = next((state for state in states if "D" in state.text), gpu["link_status"])
            own = node.amd.add(quote, index, pci_address(gpu["bdf"].text))
            add_status(own, [state.text for state in states], shown.quote)
        routes = [link["link_type"] for link in gpu["links"] if link["link_type"]]
        if routes := routes or list(gpu["link_type"].fields.values()):  # older releases have a key for each peer
            shown = next((route for route in routes if route.text == "PCIE"), routes[0])
            fill(node.amd.add(quote, index), routes=LinkRow(tuple(route.text for route in routes), shown.quote))
    return found


TEXT = Parser(
    "amd-smi",
    _parse_text,
    ("amd-smi list", "amd-smi static*", "amd-smi metric*", "amd-smi bad-pages", "amd-smi process"),
    rf"{'|'.join(_TELLING)}|GPU: \d{{1,3}}\n[ \t]*(?:{_SECTIONS.upper()}|PARTITION|PROCESS_INFO|FW_LIST|\w+_COUNT):",
    "amd-smi",
    words=_TELLING,
)
JSON = Parser(
    "amd-smi-json",
    _parse_json,
    marker="|".join(_TELLING_IN_JSON)
    + rf'|"gpu": ?\d{{1,3}},\s*"(?:(?:{_SECTIONS})": ?["{{\[]|xcp"|single_bit_ecc"|link_)',
    words=_TELLING_IN_JSON,
)
