"""Do the drives report any health problems?"""

import re
from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.base.text import count
from nodetriage.capture.model import Status
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.document import Quote
from nodetriage.facts.hardware import Drive
from nodetriage.facts.node import Node
from nodetriage.probes.absence import not_here
from nodetriage.probes.growth import growing
from nodetriage.probes.reported import code_called

# The bits of the critical warning. Source: NVM Express base specification, SMART / Health Information log page
_SPARE, _HEAT, _RELIABILITY, _READ_ONLY, _BACKUP = 1, 2, 4, 8, 16
_SOURCE = "NVM Express base specification, SMART / Health Information; smartctl(8)"

FAILING = Code(
    name="drive-failing",
    summary="A drive loses data, or is likely to fail",
    explanation="It still answers, but a read of a data set or a checkpoint on it can fail.",
    advice="Copy what you need from it, and have it replaced. The vendor will ask for the output of `smartctl -x`.",
    source=_SOURCE,
    severity="warning",
    owner="node-hardware",
    breaks=("storage.device",),
)
WORN = Code(
    name="drive-worn",
    summary="A drive has used up the writes that it is rated for",
    explanation="It may work for a long time yet, but its warranty ends here. It is failing "
    "when its spare blocks run low.",
    advice="Plan to replace it, and watch `available_spare` in `nvme smart-log`.",
    source=f"{_SOURCE}; facebookresearch/gcm",
    severity="warning",
    owner="node-hardware",
)
HOT = Code(
    name="drive-hot",
    summary="A drive is outside its range of temperature",
    explanation="A hot drive slows down, so loading data and writing checkpoints take longer.",
    advice="Check the fans, and that empty drive bays have their covers.",
    source=_SOURCE,
    severity="warning",
    owner="node-hardware",
    breaks=("speed.storage",),
    suspects=("cooling",),
)


def _subject(drive: Drive) -> str:
    return tr("The drive {name}", name=drive.name) if drive.name else tr("A drive")


def _finding(code: Code, drive: Drive, title: str, *names: str, notice: bool = False) -> Finding:
    quotes: list[Quote | None] = [drive.readings[name].quote for name in names if name in drive.readings]
    finding = code.finding(
        drive.name or drive.part.serial or "drive",
        title,
        [drive.dead, *quotes, drive.failed],
        detail=tr("The part: {part}.", part=drive.part) if str(drive.part) else "",
        devices=filter(None, (drive.name, *drive.volumes, drive.part.address)),
        explanation=tr("The drive works, and this count alone is not a reason to replace it.") if notice else None,
        advice=tr("No action is needed now. Watch the count with `smartctl -a`.") if notice else None,
        needs_no_action=notice,
        severity="info" if notice else None,
    )
    return structs.replace(finding, breaks=()) if notice else finding


def _failure(drive: Drive) -> str | None:
    bits, spare, threshold = map(drive.number, ("critical_warning", "spare", "spare_threshold"))
    subject = _subject(drive)
    if drive.dead:
        return tr("{drive} has stopped answering, and the kernel has disabled it", drive=subject)
    if bits & _READ_ONLY:
        return tr("{drive} has made itself read-only", drive=subject)
    # Virtual drives report 0 for both.
    if "spare" in drive.readings and spare < threshold <= 100:
        return tr(
            "{drive} is running out of spare blocks: {spare}% are left, and its threshold is {threshold}%",
            drive=subject,
            spare=spare,
            threshold=threshold,
        )
    if bits & _SPARE:
        return tr("{drive} is running out of spare blocks", drive=subject)
    # Many drives set this bit, and smartctl then says FAILED, only because the rated writes are used up.
    if bits & _RELIABILITY and drive.number("used") < 100:
        return tr("{drive} reports that it is no longer reliable", drive=subject)
    if drive.failed and not bits & (_HEAT | _RELIABILITY | _BACKUP):
        return tr("{drive} fails its own health check (SMART)", drive=subject)
    return None


def _decay(drive: Drive, node: Node) -> Iterator[Finding]:
    """Yield signs of a failing drive, most severe first."""
    errors, pending, moved = map(drive.number, ("media_errors", "pending", "reallocated"))
    subject = _subject(drive)
    counters = [each for each in node.counters if (each.device, each.name) == (drive.name, "drive.media_errors")]
    if drive.number("critical_warning") & _BACKUP:
        yield _finding(
            FAILING, drive, tr("{drive} has lost its protection against power cuts", drive=subject), "critical_warning"
        )
    for grown in growing(node, counters, lambda _: 0):
        yield _finding(
            FAILING,
            drive,
            tr("{drive} has new media errors: their count {how}", drive=subject, how=grown.how),
            "media_errors",
        )
    if pending:
        yield _finding(
            FAILING,
            drive,
            tr("{drive} has {sectors} that it cannot read", drive=subject, sectors=count(pending, "sector")),
            "pending",
        )
    if moved >= node.profile.threshold("drive_reallocated_sectors"):
        yield _finding(
            FAILING, drive, tr("{drive} has replaced {number} bad sectors", drive=subject, number=moved), "reallocated"
        )
    if errors:
        is_few = errors < node.profile.threshold("drive_media_errors")
        yield _finding(
            FAILING,
            drive,
            tr("{drive} has had {errors} in its life", drive=subject, errors=count(errors, "media error")),
            "media_errors",
            notice=is_few,
        )


def _judge(drive: Drive, node: Node) -> Iterator[Finding]:
    if failure := _failure(drive):
        names = ("critical_warning", "spare", "spare_threshold", "media_errors", "reallocated", "pending")
        code = code_called("storage-device-failed")
        if not drive.dead:
            explanation = tr("It may still answer, but jobs can lose their data and checkpoints on it at any time.")
            advice = tr("Drain the node. {advice}", advice=tr(FAILING.advice))
            code = structs.replace(code, explanation=explanation, advice=advice)
        yield _finding(code, drive, failure, *names)
        return
    yield from list(_decay(drive, node))[:1]
    if (used := drive.number("used")) >= node.profile.threshold("drive_used_percent"):
        yield _finding(
            WORN,
            drive,
            tr("{drive} has used {used}% of its rated writes", drive=_subject(drive), used=used),
            "used",
            notice=used < 100,
        )
    if drive.number("critical_warning") & _HEAT:
        yield _finding(HOT, drive, tr("{drive} warns of its temperature", drive=_subject(drive)), "critical_warning")


def _unread(node: Node) -> Iterator[Skipped | Unreadable]:
    """Report drives that were not read. Many virtual drives refuse the command, and a container may lack permission."""
    if (source := node.source("drives")) and source.status is Status.UNSUPPORTED:
        yield Skipped(source.reason or tr("the drives could not be asked"), tr("the health of the drives"))
    for seen in node.capture.starting_with("nvme smart-log ", "smartctl "):
        if seen.key not in node.kinds:
            is_broken = re.search("Input/output error|Interrupted system call", seen.text) and not node.host.in_vm
            yield (Unreadable if is_broken else Skipped)(
                seen.reason or tr("`{command}` gave no health data", command=seen.key)
            )


def check(node: Node) -> Iterator[Result]:
    drives = node.hardware.drives
    for drive in drives:
        yield from _judge(drive, node)
    unread = list(_unread(node))
    is_any_read = any(drive.readings or drive.passed or drive.failed for drive in drives)
    yield from (each for each in unread if isinstance(each, Unreadable) or not is_any_read)
    if not (unread or is_any_read):
        yield not_here(node, tr("NVMe drive"), tr("`nvme smart-log` or `smartctl -a`"))


PROBE = Probe("host.drives", "Health of drives", check, (FAILING, WORN, HOT), ("drives",))
