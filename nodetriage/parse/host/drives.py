"""A drive's identity and health, from sysfs and from the text of nvme-cli and smartctl."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.facts.counters import Counter
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.hardware import Drive, Part, Reading
from nodetriage.facts.node import Node, fill
from nodetriage.facts.pci import pci_address
from nodetriage.parse.parser import Parser
from nodetriage.parse.pci.sysfs import devices
from nodetriage.parse.values import integer

_COMMAND = lazy(r"\b(?:nvme +(?:smart-log|id-ctrl)|smartctl)\b.*?/dev/(nvme\d+|[a-z]+)")
_START = lazy(r"^\s*(?:Smart Log for NVME device: ?(\S+)|NVME Identify Controller|smartctl \d+\.\d+ )")
_SECTION = lazy(r"^\s*=== START OF [A-Z /]+ SECTION ===")  # people often leave out the heading above it
_FIELD = lazy(r"^\s*([A-Za-z][\w /.-]{1,60}?)\s*:\s*(\S.*)")
_ATTRIBUTE = lazy(
    r"^\s*(\d{1,3}) (\w[\w/-]+) +(?:0x[0-9a-f]{4}|[A-Z-]{6})\s.*?\s(-|FAILING_NOW|NOW|In_the_past|Past) +(\d+)"
)
_LISTED = lazy(r"^/dev/(nvme\d+)n\d+ +(?:/dev/ng\S+ +)?(\S+) +(\S.*?) +(?:0x)?\d+ +[\d.]+ +\w?B /.* (\S+)$")
# smartctl's tables of attributes and self-tests have lines that begin like a prompt.
_PROMPT = lazy(r"^(?!ID# |# \d)(?:\S{0,80}[#$]|\[[^\]]{1,80}\][#$]) \S")
# Lines of smartctl's report that look like errors, but describe the drive's past or commands that it lacks.
_OWN_WORDING = lazy(
    r"^\s*(?:Error \d+ |(?:[0-9a-f-]{2} +){0,16}Error: [A-Z]{2,4}\b|Error (?:Information|[Cc]ounter|logging)"
    r"|# ?\d+ +\w+ |Read .{1,50} failed|Drive failure exp|(?:No f|F)ailed Attributes|- |0x[0-9a-f]{2,4} |.{0,60}SMART )"
)
_READINGS = {
    "critical warning": "critical_warning",
    "available spare": "spare",
    "available spare threshold": "spare_threshold",
    "percentage used": "used",
    "percentage used endurance indicator": "used",
    "media errors": "media_errors",
    "media and data integrity errors": "media_errors",
    "elements in grown defect list": "reallocated",
}
_IDENTITY = {
    "model": ("model number", "device model", "product", "mn"),
    "serial": ("serial number", "sn"),
    "firmware": ("firmware version", "revision", "fr"),
}
_RESULTS = ("smart overall-health self-assessment test result", "smart health status")
# Attributes are matched by name, because vendors use the same number for different things.
ATTRIBUTES = {
    "Reallocated_Sector_Ct": "reallocated",
    "Current_Pending_Sector": "pending",
    "Offline_Uncorrectable": "pending",
}


def controller(device: str | None) -> str | None:
    """Return a device's controller, such as nvme0 for /dev/nvme0n1."""
    name = (device or "").removeprefix("/dev/")
    return (found[0] if (found := re.match(r"nvme\d+", name)) else name) or None


def named_above(document: Document, index: int) -> str | None:
    return found[1] if (found := document.command_above(index, _COMMAND, 1)) else None


def add_drive(node: Node, found: Drive) -> None:
    """Merge outputs about one drive by its name. Behind a RAID controller, many drives share a name."""

    def is_same(known: Drive) -> bool:
        serials = {known.part.serial, found.part.serial} - {None}
        is_repeated = known.readings and found.readings and not (known.part.serial and found.part.serial)
        return bool(found.name) and known.name == found.name and len(serials) < 2 and not is_repeated

    if (drive := next(filter(is_same, node.hardware.drives), None)) is None:
        found.volumes = found.volumes or [f"{found.name}n1"] * found.label.startswith("nvme")
        node.hardware.drives.append(found)
        return
    fill(drive.part, model=found.part.model, serial=found.part.serial, firmware=found.part.firmware)
    drive.failed, drive.passed = drive.failed or found.failed, drive.passed or found.passed
    drive.readings |= found.readings


def keep_highest(drive: Drive, name: str, value: int | None, quote: Quote) -> None:
    if value is not None and (name not in drive.readings or value > drive.number(name)):
        drive.readings[name] = Reading(value, quote)


def _number(text: str) -> int | None:
    """Parse a number whose digits may be grouped in the user's locale."""
    return integer(text, 16) if text.startswith("0x") else integer(re.sub(r"(?<=\d)[,.' ](?=\d{3})", "", text))


def _take(drive: Drive, name: str, value: str, quote: Quote) -> None:
    if name in _READINGS:
        keep_highest(drive, _READINGS[name], _number(value), quote)
    elif name in _RESULTS:
        drive.passed = value.startswith(("PASSED", "OK"))
        drive.failed = None if drive.passed or value.startswith("UNKNOWN") else quote
    elif key := next((key for key, names in _IDENTITY.items() if name in names), None):
        fill(drive.part, **{key: value})


def _parse_text(document: Document, node: Node) -> bool:
    found: list[Drive] = []
    drive, is_report = None, False  # a report has the tool's heading
    for index, line in enumerate(document.lines):
        field, attribute = _FIELD.match(line), _ATTRIBUTE.match(line)
        name = " ".join(field[1].lower().replace("_", " ").split()) if field else ""
        is_health = name in _READINGS or name in _RESULTS or bool(attribute)
        start, quote = _START.match(line), document.quote(index)
        if _PROMPT.match(line):
            drive, is_report = None, False
            continue
        opens_report = bool(start or (not is_report and _SECTION.match(line)))
        if opens_report or (is_health and (drive is None or _repeats(drive, name))):
            named = named_above(document, index)
            device = (start and start[1] if document.pasted else None) or named
            found.append(drive := Drive(controller(device), quote, Part("drive")))
            is_report = opens_report
        if drive is None:
            continue
        if attribute and attribute[2] in ATTRIBUTES:
            keep_highest(drive, ATTRIBUTES[attribute[2]], integer(attribute[4]), quote)
        elif field and (is_report or is_health):
            _take(drive, name, field[2], quote)
        if is_health or (is_report and _OWN_WORDING.match(line)):
            node.judged_lines.add((quote.source, quote.line))
    found = [each for each in found if each.readings or each.failed or each.passed or each.part.serial]
    for each in found:
        add_drive(node, each)
        if not document.pasted and (errors := each.readings.get("media_errors")):
            node.counters.append(Counter(each.label, "drive.media_errors", errors.value, errors.quote))
    return bool(found)


def _repeats(drive: Drive, name: str) -> bool:
    """Whether the drive already has this field. After grep, only a repeat shows where the next drive begins."""
    is_second_result = name in _RESULTS and (drive.passed or drive.failed is not None)
    return is_second_result or (_READINGS.get(name) in drive.readings and name != "elements in grown defect list")


def _parse_list(document: Document, node: Node) -> bool:
    rows = list(document.matches(_LISTED))
    for row, quote in rows:
        add_drive(node, Drive(row[1], quote, Part("drive", model=row[3], serial=row[2], firmware=row[4])))
    return bool(rows)


def _parse_sysfs(document: Document, node: Node) -> bool:
    for name, values in devices(document).items():
        address = pci_address(values.get("address", ""))
        slot = node.pci[address].slot if address and address in node.pci else None
        part = Part("drive", slot, values.get("model"), values.get("serial"), values.get("firmware_rev"), None, address)
        if (drive := next((each for each in node.hardware.drives if each.name == name), None)) is None:
            node.hardware.drives.append(drive := Drive(name, values.first, part))
        drive.part, drive.volumes = part, values.get("volumes", "").split()
        drive.dead = values.quote("state") if values.get("state") == "dead" else None
    return True


SYSFS = Parser("nvme-controllers", _parse_sysfs, ("/sys/class/nvme",))
TEXT = Parser(
    "drive-health",
    _parse_text,
    ("nvme smart-log *", "smartctl *"),
    r"Smart Log for NVME|NVME Identify Con|smartctl \d|SMART (?:overall|Health St)"
    r"|[Cc]ritical[_ ][Ww]arning\s*: *\d|media_errors\s*:|_Sector(?:_Ct)? ",
    "nvme smart-log, smartctl",
    words=("Smart Log for NVME", "NVME Identify Con", "smartctl 6", "smartctl 7", "smartctl 8"),
)
LIST = Parser("nvme-list", _parse_list, marker=r"Node +(?:Generic +)?SN +Model", title="nvme list", words=("FW Rev",))
