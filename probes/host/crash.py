"""Did the firmware keep a record of an error that brought the node down (ACPI's BERT)?"""

from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.document import Quote
from nodetriage.facts.events import Event
from nodetriage.facts.node import Node
from nodetriage.probes.host.parts import identity
from nodetriage.probes.logged import without_kernel_log

_RECORD_LINES = 60
_TELLING = ("event severity", "section_type", "section type", "fru_text", "DIMM location", "device_id", "error_type")
_ERRORS = {
    "hardware": translatable("hardware error"),
    "memory": translatable("memory error"),
    "processor": translatable("processor error"),
}

CRASH = Code(
    name="host-crash-recorded",
    summary="The firmware or the BMC recorded that the node crashed",
    explanation="The node went down or was reset, and its jobs ended with no error message. The kernel's own log "
    "seldom shows why.",
    advice="Read `ipmitool sel elist` around that time for the part, and `journalctl -k -b -1` for the last lines. "
    "Update the BIOS and the microcode. If the node crashes again, have the part replaced.",
    source="Linux, acpi/apei/bert.c and firmware/efi/cper.c; IPMI 2.0, sensor types 07h, 20h and 23h",
    severity="warning",
    owner="node-hardware",
    breaks=("kernel",),
)
RECORD = Code(
    name="firmware-error-record",
    summary="The firmware kept an error record from an earlier boot, which shows no present fault",
    explanation="The record is old, was not fatal, or is in a form that only the vendor can read. Some firmware "
    "leaves one at every boot.",
    advice="If the node did restart by itself, send the vendor /sys/firmware/acpi/tables/data/BERT and the BMC's log.",
    source="Linux, acpi/apei/bert.c; the linux-acpi list of 2020-11-24, on a record at every boot",
    severity="info",
    owner="node-hardware",
)


def _lines(event: Event, node: Node) -> list[Quote]:
    document = node.documents[event.quote.source]
    start = document.index_of(event.quote) + 1
    below = enumerate(document.lines[start : start + _RECORD_LINES], start)
    own = (
        at for at, line in below if "[Hardware Error]" in line and "}[" not in line and any(map(line.count, _TELLING))
    )
    return [event.quote, *map(document.quote, own)]


def _judged(event: Event, node: Node) -> Finding:
    fields = event.fields
    is_old = not event.current or (event.age or 0) > 3600 * node.profile.threshold("bmc_event_hours")
    # Intel's client firmware leaves a fatal record that only points to its own data, after every clean shutdown too.
    is_opaque = "reference" in fields and "section" not in fields
    if is_old or is_opaque or "fatal" not in fields:
        return RECORD.finding(
            "firmware", tr("The firmware kept an error record from an earlier boot"), _lines(event, node)
        )
    section, place = fields.get("section", "hardware"), fields.get("dimm") or fields.get("address") or fields.get("fru")
    kind = "processor" if "processor" in section else section
    error = tr(_ERRORS[kind]) if kind in _ERRORS else tr("{kind} error", kind=kind)
    if place:
        title = tr("A fatal {error} at {place} brought the node down before this boot", error=error, place=place)
    else:
        title = tr("A fatal {error} brought the node down before this boot", error=error)
    finding = CRASH.finding(
        place or "firmware",
        title,
        _lines(event, node),
        detail=identity(node, kind, place or ""),
    )
    return structs.replace(finding, breaks=(*finding.breaks, *["pcie.link"] * (kind == "PCIe")))


def check(node: Node) -> Iterator[Result]:
    judged = [_judged(event, node) for event in node.events_of("boot-error-record")]
    if not judged and (skipped := node.events_of("boot-error-skipped")):
        title = tr("The firmware kept an error record that the kernel did not print")
        yield RECORD.finding("firmware", title, [skipped[-1].quote])
    yield from {finding.key: finding for finding in judged}.values()
    yield from without_kernel_log(node)


PROBE = Probe("host.crash", "The firmware's record of the last crash", check, (CRASH, RECORD))
