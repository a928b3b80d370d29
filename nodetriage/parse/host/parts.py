"""The serial numbers and slots of a server's parts, from `ipmitool fru`, dmidecode and the parts themselves."""

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.hardware import BMC_PARTS, LABELS, MEMORY_MODULES, Part
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser

_FRU = lazy(r"\s*FRU Device Description *: *(.*?)(?: *\(ID (\d+)\))?$")
_MODULE = lazy(r"\s*Memory Device$")
_LABEL = lazy(r"^(chassis|card|cable) ([^/]+)/([\w ]+?) = (.*)")
_FIELD = lazy(r"\s+\S")
_POWER_SUPPLY = lazy(r"(?i)^(?:psu?|pws|power ?supply)(?![a-z])")
_PLACEHOLDER = lazy(r"(?i)not specified|not provided|unknown|none|n/?a|no ?dimm|to be filled.*|default string|0*")


def _first(lines: list[str], *names: str) -> str | None:
    fields = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in reversed(lines))}
    return next((fields[name] for name in names if not _PLACEHOLDER.fullmatch(fields.get(name, ""))), None)


def _parse_fru(document: Document, node: Node) -> bool:
    blocks = document.blocks(_FRU, _FIELD)
    for heading, _, lines in blocks:
        part = Part(
            "other",
            heading[1],
            _first(lines, "Product Name", "Board Product"),
            _first(lines, "Product Serial", "Chassis Serial", "Board Serial", "Serial Number"),
            part_number=_first(lines, "Product Part Number", "Board Part Number", "Part Number"),
        )
        if _POWER_SUPPLY.match(heading[1]):
            part.kind = "power supply"
        elif "dimm" in heading[1].lower():
            part.kind = "memory"
        elif heading[2] == "0":
            part.kind, part.slot = "board", None
        node.hardware.parts += [part] * bool(part.model or part.serial)
    return bool(blocks)


def _parse_modules(document: Document, node: Node) -> bool:
    blocks = document.blocks(_MODULE, _FIELD)
    node.hardware.parts += [
        Part(
            "memory",
            _first(lines, "Locator"),
            " ".join(filter(None, (_first(lines, "Manufacturer"), size))),
            _first(lines, "Serial Number"),
            part_number=_first(lines, "Part Number"),
        )
        for _, _, lines in blocks
        if (size := _first(lines, "Size")) and size[0].isdigit()
    ]
    return bool(blocks)


def cable(port: str, maker: str | None, part_number: str | None, serial: str | None) -> list[Part]:
    """Return a cable or transceiver, or nothing if the tool printed only placeholders."""
    maker, part_number, serial = (
        None if _PLACEHOLDER.fullmatch(each or "") else each for each in (maker, part_number, serial)
    )
    return [Part("cable", port, maker, serial, part_number=part_number)] if part_number or serial else []


def _parse_labels(document: Document, node: Node) -> bool:
    labels: dict[tuple[str, str], dict[str, str]] = {}
    for found, _ in document.matches(_LABEL):
        if not _PLACEHOLDER.fullmatch(found[4]):
            labels.setdefault((found[1], found[2]), {})[found[3]] = found[4]
    for (kind, name), fields in labels.items():
        if kind == "cable":
            node.hardware.parts += cable(name, *map(fields.get, ("Vendor name", "Vendor PN", "Vendor SN")))
        elif kind == "card":
            card = Part("card", None, fields.get("name"), fields.get("SN"), None, fields.get("PN"), name)
            node.hardware.parts.append(card)
        else:
            model = " ".join(filter(None, map(fields.get, ("sys_vendor", "product_name"))))
            serial = fields.get("product_serial")
            node.hardware.parts.append(Part("chassis", None, model or None, serial, fields.get("bios_version")))
    return True


PARSERS = (
    Parser("part-labels", _parse_labels, (LABELS,)),
    Parser("bmc-parts", _parse_fru, (BMC_PARTS,), "FRU Device Description", "ipmitool fru", words=("FRU Device Desc",)),
    Parser(
        "memory-modules", _parse_modules, (MEMORY_MODULES,), "Memory Device$", "dmidecode", words=("Memory Device",)
    ),
)
