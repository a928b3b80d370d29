"""The lists that tie a chip's ids together: `npu-smi info -m` and `-l`, and the device files."""

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node, fill
from nodetriage.facts.npu import Npu
from nodetriage.parse.ascend.details import note_serial
from nodetriage.parse.ascend.pages import pages
from nodetriage.parse.parser import Parser

DEVICE_FILES_KEY = "/dev/davinci*"
_COLUMN = lazy(r"NPU\s+ID|Slot\s+ID|Chip\s+(?:Logic\s+ID|Phy-ID|ID)")
_HEADER = lazy(r"NPU\s+ID\s+(?:Slot\s+ID\s+)?Chip\s+ID\s.*Chip\s+Name")
_ROW = lazy(r"\s*((?:(?:-?\d{1,6}|-)\s+){3,4})(\S.{0,30})$")
_COUNT = lazy(r"^\s*(?:Card|Total)\s+Count\s*:\s*\d")
# One or more names on a line, or a line of `ls -l`. A path in a command or a manifest does not show that the file
# exists.
_NAME = r"(?:/dev/)?(?:v?davinci\w*|devmm_svm|hisi_hdc|dvpp_cmdlist)"
_LISTING = lazy(rf"\s*(?:c[rw-]{{9}}[.+]?\s.*\s)?{_NAME}(?:\s+{_NAME})*$")
_DEVICE = lazy(r"\bdavinci(\d{1,4})\b")


def _parse_mapping(document: Document, node: Node) -> bool:
    columns: list[str] = []
    found = False
    for index, line in enumerate(document.lines):
        if _HEADER.search(line):
            columns = [name.split()[-2 if name.endswith(("\tID", " ID")) else -1] for name in _COLUMN.findall(line)]
        elif columns and (row := _ROW.match(line)):
            cells = row[1].split()
            if len(cells) < len(columns) or "-" in cells:  # a card's controller
                continue
            ids = dict(zip(columns, map(int, cells), strict=False))
            npu = next((npu for npu in node.npus if (npu.card, npu.chip) == (ids["NPU"], ids["Chip"])), None)
            if npu is None:
                node.npus.append(npu := Npu(ids["NPU"], ids["Chip"], row[2], "", document.quote(index)))
            fill(npu, logic_id=ids.get("Logic"), physical_id=ids.get("Phy-ID"))
            found = True
        elif line.strip():
            columns = []
    return found


def _parse_list(document: Document, node: Node) -> bool:
    for page in pages(document):
        note_serial(page, node)
    return any(document.matches(_COUNT)) and any("NPU ID" in line for line in document.lines)


def _parse_device_files(document: Document, node: Node) -> bool:
    listed = [
        (int(number), index)
        for index, line in enumerate(document.lines)
        if "davinci" in line and _LISTING.match(line)
        for number in _DEVICE.findall(line)
    ]
    if not listed and document.pasted:
        return False
    if node.ascend.device_files is None:
        node.ascend.device_files = sorted({number for number, _ in listed})
        node.ascend.device_files_quote = document.quote(listed[0][1]) if listed else None
    return bool(listed)


MAPPING = Parser(
    "npu-smi-mapping",
    _parse_mapping,
    ("npu-smi info -m",),
    r"Chip\s+Name",
    translatable("npu-smi info -m and -l"),
    words=("Chip Name",),
)
LIST = Parser("npu-smi-list", _parse_list, marker=_COUNT.pattern, words=("Card Count", "Total Count"))
DEVICE_FILES = Parser(
    "davinci-files",
    _parse_device_files,
    ("/dev/davinci[*]",),
    r"davinci\d",
    "ls /dev/davinci*",
    words=("/dev/davinci",),
)
