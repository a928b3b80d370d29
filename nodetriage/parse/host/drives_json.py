"""A drive's health as `smartctl --json` and `nvme smart-log -o json` print it."""

from nodetriage.facts.document import Document, Quote
from nodetriage.facts.hardware import Drive, Part
from nodetriage.facts.node import Node
from nodetriage.parse.host.drives import ATTRIBUTES, add_drive, controller, keep_highest, named_above
from nodetriage.parse.parser import Parser
from nodetriage.parse.structured import Tree, trees
from nodetriage.parse.values import integer

# smartctl's name, and then nvme-cli's.
_NVME_FIELDS = {
    "critical_warning": ("critical_warning",),
    "spare": ("available_spare", "avail_spare"),
    "spare_threshold": ("available_spare_threshold", "spare_thresh"),
    "used": ("percentage_used", "percent_used"),
    "media_errors": ("media_errors",),
}


def _quote(tree: Tree, key: str) -> Quote:
    """Quote a key. If the JSON is all on one line, quote only the part from that key on."""
    quote, line = tree.quote, tree.document.lines[min(tree.index, len(tree.document.lines) - 1)]
    start = line.find(f'"{key}"')
    return quote if len(line) < 200 or start < 0 else Quote(quote.source, quote.line, line[start : start + 120])


def _keep(drive: Drive, name: str, parent: Tree, key: str) -> None:
    tree = parent[key]["value"] or parent[key]  # with -H, nvme-cli spells out the bits beside the value
    keep_highest(drive, name, integer(tree.text.replace(",", "")), _quote(tree, key))


def _drive(tree: Tree, document: Document) -> Drive:
    def text(*keys: str) -> str | None:
        return next((tree[key].text.strip() for key in keys if tree[key].text), None)

    part = Part("drive", model=text("model_name", "scsi_model_name"), serial=text("serial_number"))
    part.firmware = text("firmware_version", "scsi_revision", "revision")
    drive = Drive(controller(tree["device"]["name"].text or named_above(document, tree.index)), tree.quote, part)
    if passed := tree["smart_status"]["passed"]:
        drive.passed, drive.failed = passed.is_true, None if passed.is_true else _quote(passed, "passed")
    for name, keys in _NVME_FIELDS.items():
        for key in keys:
            _keep(drive, name, tree["nvme_smart_health_information_log"] or tree, key)
    _keep(drive, "reallocated", tree, "scsi_grown_defect_list")
    _keep(drive, "used", tree, "scsi_percentage_used_endurance_indicator")
    for row in tree["ata_smart_attributes"]["table"]:
        if row["name"].text in ATTRIBUTES:
            # The raw value can hold several numbers, and the string begins with the count.
            keep_highest(drive, ATTRIBUTES[row["name"].text], integer(row["raw"]["string"].text), row["name"].quote)
    return drive


def _parse(document: Document, node: Node) -> bool:
    found = False
    for whole in trees(document):
        for tree in (
            tree for tree in whole.walk() if tree["smartctl"]["version"] or tree["smart_status"] or tree["avail_spare"]
        ):
            drive, last = _drive(tree, document), max(each.index for each in tree.walk())
            if drive.readings or drive.passed or drive.failed or drive.part.serial:
                found = True
                add_drive(node, drive)
                node.judged_lines |= {(document.source, document.quote(at).line) for at in range(tree.index, last + 1)}
    return found


JSON = Parser(
    "drive-health-json", _parse, marker='"(?:smartctl|smart_status|avail_spare)"', words=('"smartctl"', '"avail_spare"')
)
