"""Has a software RAID array lost a drive?"""

import re
from collections.abc import Iterator

from nodetriage.base.language import in_sense, tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.hardware import RaidArray
from nodetriage.facts.node import Node
from nodetriage.probes.absence import not_here
from nodetriage.probes.reported import code_called

_WORK = {
    "recovery": translatable("recovery"),
    "resync": translatable("resync"),
    "reshape": translatable("reshape"),
    "check": in_sense("RAID", "check"),
}

INACTIVE = Code(
    name="raid-inactive",
    summary="A RAID array was not started",
    explanation="Usually one of its drives was missing at boot. Its file system is not mounted, so jobs may fill the "
    "system disk instead. Drives with the marks of an old array look the same.",
    advice="Run `mdadm --detail` on it, and `lsblk` to see which drive is missing. If the array is a leftover, stop it "
    "with `mdadm --stop`.",
    source="md(4) and mdadm(8)",
    severity="warning",
    owner="node-hardware",
    breaks=("storage.mount",),
    suspects=("storage.device",),
)
BUSY = Code(
    name="raid-busy",
    summary="A RAID array is being checked, synchronised or reshaped",
    explanation="It has all of its drives. Until that work ends, reading and writing are slower.",
    advice="Wait; /proc/mdstat shows how long. The sysctl dev.raid.speed_limit_max limits how much it slows other "
    "work.",
    source="md(4)",
    severity="info",
    owner="node-software",
)


def _has_failed(array: RaidArray) -> bool:
    """Whether the array has failed. RAID 10's tolerance depends on its layout, so only losing over half is certain."""
    if array.level in ("raid0", "linear"):
        return bool(array.failed) or array.state == "broken"
    if array.wanted is None or array.in_use is None:
        return array.state == "broken"
    spare = {"raid4": 1, "raid5": 1, "raid6": 2, "raid10": array.wanted // 2}.get(array.level, array.wanted - 1)
    return array.wanted - array.in_use > spare or array.state == "broken"


def _judged(array: RaidArray, node: Node) -> Finding | None:
    volumes = [re.sub(r"(?<=\d)p\d+$|(?<=d[a-z])\d+$", "", member) for member in array.failed]
    drives = [drive for drive in node.hardware.drives if {drive.name, *drive.volumes} & set(volumes)]
    details = [tr("Failed: {drives}.", drives=series(array.failed))] * bool(array.failed)
    details += [
        tr("The part {drive}: {part}.", drive=drive.label, part=drive.part) for drive in drives if str(drive.part)
    ]
    work = tr(_WORK[array.work]) if array.work in _WORK else array.work
    if work and array.progress is None:
        details.append(tr("Its {work} is waiting.", work=work))
    elif work:
        details.append(tr("Its {work} is {percent:g}% done.", work=work, percent=array.progress))
    advice = None
    if array.state == "inactive":
        code, title = INACTIVE, tr("The RAID array {name} is not active", name=array.name)
    elif _has_failed(array):
        code, title = code_called("storage-raid-failed"), tr("The RAID array {name} has failed", name=array.name)
    elif (array.in_use or 0) < (array.wanted or 0) and array.in_use is not None:
        code = code_called("storage-raid-degraded")
        title = tr(
            "The RAID array {name} is degraded: {in_use} of its {wanted} drives are in use",
            name=array.name,
            in_use=array.in_use,
            wanted=array.wanted,
        )
        if array.work in ("recovery", "reshape"):
            advice = tr(
                "It is being rebuilt; /proc/mdstat shows how long that takes. Replace any drive that has failed."
            )
    elif array.failed:
        code, title = (
            code_called("storage-raid-degraded"),
            tr("The RAID array {name} has lost a drive, and a spare has taken its place", name=array.name),
        )
    elif array.progress is not None:
        code, title = BUSY, tr("The RAID array {name} is busy with a {work}", name=array.name, work=work)
    else:
        return None
    return code.finding(
        array.name,
        title,
        array.quotes,
        detail=" ".join(details),
        advice=advice,
        devices=[array.name, *volumes, *(drive.label for drive in drives)],
    )


def check(node: Node) -> Iterator[Result]:
    if not node.hardware.arrays:
        yield not_here(node, tr("software RAID array"), "/proc/mdstat")
    judged = filter(None, (_judged(array, node) for array in node.hardware.arrays if not array.is_container))
    yield from {finding.key: finding for finding in judged}.values()  # mdstat and mdadm may show the same array


PROBE = Probe("host.raid", "Software RAID", check, (INACTIVE, BUSY), ("raid",))
