"""Linux's software RAID, from /proc/mdstat and `mdadm --detail`."""

import re

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.hardware import RaidArray
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import decimal, integer

_ARRAY = lazy(r"^\s*(md\w+) *: (active|inactive|broken)\b(?: \([a-z-]+\))?(?: (raid\d+|linear|multipath))?(.*)")
_MEMBER = lazy(r"([\w/-]{1,64})\[\d+\]((?:\([A-Z]\))*)")
_SIZE = lazy(r"^\s*\d+ blocks(?:.*\[(\d{1,4})/(\d{1,4})\] \[[U_]+\])?")
_WORK = lazy(r"\b(recovery|resync|reshape|check|repair) *= *([\d.]+%|DELAYED|PENDING)")
_DETAIL = lazy(r"^\s*/dev/(md[\w/:.-]*):$")
_FIELD = lazy(r"^\s*([A-Z][\w ]{2,24}?) : (.*)")
_ROW = lazy(r"^\s*(?:\d+|-) +\d+ +\d+ +(?:\d+|-) +([A-Za-z][\w -]*?)? *(?:/dev/(\S+))?$")
_WORDS_FOR_WORK = {"Rebuild": "recovery", "Resync": "resync", "Reshape": "reshape", "Check": "check"}
_STATE = lazy(r"^(md\w+)/md/array_state = broken")
_GONE = lazy(r"^(\S+) is gone")


def _add(node: Node, arrays: list[RaidArray]) -> bool:
    """Add the arrays. In one file the later output counts, since people show an array before and after a repair."""
    node.judged_lines |= {(quote.source, quote.line) for array in arrays for quote in array.quotes}
    node.hardware.arrays = [*node.hardware.arrays, *{array.name: array for array in arrays}.values()]
    return bool(arrays)


def _parse_mdstat(document: Document, node: Node) -> bool:
    arrays: list[RaidArray] = []
    last = 0
    for index, line in enumerate(document.lines):
        if head := _ARRAY.match(line):
            members = _MEMBER.findall(head[4])
            array = RaidArray(head[1], [document.quote(index)], head[3] or "", members=[name for name, _ in members])
            array.state = "broken" if head[2] == "broken" else "inactive" if head[2] == "inactive" else "active"
            array.failed, last = [name for name, flags in members if "(F)" in flags], index
            arrays.append(array)
        elif not arrays or index - last > 6:
            continue
        elif size := _SIZE.match(line):
            array.wanted, array.in_use = integer(size[1]), integer(size[2])
            array.is_container = bool(re.search(r"external:(imsm|ddf)", line))
            array.quotes.append(document.quote(index))
        elif work := _WORK.search(line):
            array.work, array.progress = work[1], decimal(work[2])
            array.quotes.append(document.quote(index))
    return _add(node, arrays) or any("unused devices:" in line for line in document.lines)


def _parse_states(document: Document, node: Node) -> bool:
    for array in node.hardware.arrays:
        for _, quote in (each for each in document.matches(_STATE) if each[0][1] == array.name):
            array.state = "broken"
            array.quotes.append(quote)
        for line, quote in document.matches(_GONE):
            if line[1] in array.members and line[1] not in array.failed:
                array.failed.append(line[1])
                array.quotes.append(quote)
    return True


def _take(array: RaidArray, name: str, value: str) -> bool:
    """Record one field of the array, and return whether its line is worth quoting."""
    if name == "Raid Level":
        array.level, array.is_container = value, value == "container"
    elif name == "Raid Devices":
        array.wanted = integer(value)
    elif name == "Active Devices":
        array.in_use = integer(value)
    elif name == "State":
        if re.search(r"FAILED|broken", value):
            array.state = "broken"
        elif re.search(r"inactive|Not Started", value):
            array.state = "inactive"
    elif name.endswith(" Status") and name.split()[0] in _WORDS_FOR_WORK:
        array.work, array.progress = _WORDS_FOR_WORK[name.split()[0]], decimal(value)
    return name in ("State", "Active Devices") or name.endswith(" Status")


def _parse_detail(document: Document, node: Node) -> bool:
    arrays: list[RaidArray] = []
    array = None
    for index, line in enumerate(document.lines):
        quote = document.quote(index)
        if head := _DETAIL.match(line):
            arrays.append(array := RaidArray(head[1].replace("md/", "md"), [quote]))
        elif array is None:
            continue
        elif field := _FIELD.match(line):
            array.quotes += [quote] * _take(array, field[1], field[2].strip())
            node.judged_lines.add((quote.source, quote.line))
            if field[1] == "Magic":  # `mdadm --examine`, about one member
                array = None
                arrays.pop()
        elif row := _ROW.match(line):
            array.members += [row[2]] * bool(row[2])
            array.failed += [row[2]] * bool(row[2] and "faulty" in (row[1] or ""))
            array.quotes += [quote] * bool(re.search("faulty|removed", row[1] or ""))
        elif line.strip() and not re.match(r"\s*(Number +Major|\.\.\.)", line):
            array = None
    return _add(node, [array for array in arrays if array.level or len(array.quotes) > 1])


PARSERS = (
    Parser(
        "mdstat",
        _parse_mdstat,
        ("/proc/mdstat",),
        r"Personalities :|md\w+ *: (?:active|inactive|broken)",
        "/proc/mdstat",
        words=("Personalities :",),
    ),
    Parser("raid-states", _parse_states, ("RAID states",)),
    Parser("mdadm-detail", _parse_detail, marker=r"/dev/md\S*:$", title="mdadm --detail", words=("/dev/md",)),
)
