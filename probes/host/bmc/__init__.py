"""Does the BMC know of a failed power supply, fan or other part, or of an error that crashed the node?"""

import re
from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.capture.model import Status
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.hardware import BMC_SENSORS, NO_BMC
from nodetriage.facts.node import Node
from nodetriage.probes.absence import gaps, not_here
from nodetriage.probes.host.bmc.codes import COOLING, HISTORY, LOG_FULL, NOTICE, PART, POWER
from nodetriage.probes.host.bmc.signs import Sign, signs
from nodetriage.probes.host.cpu import THROTTLED
from nodetriage.probes.host.crash import CRASH
from nodetriage.probes.host.memory import CORRECTED
from nodetriage.probes.host.parts import identity
from nodetriage.probes.reported import code_called

_FAULTS = {"power supply": POWER, "voltage": POWER, "fan": COOLING, "temperature": COOLING}
_BREAKS = {
    "drive": ("storage.device",),
    "memory": ("kernel",),
    "processor": ("kernel",),
    "bus": ("pcie.link", "kernel"),
}


def _code(sign: Sign, node: Node) -> Code:
    if sign.means in ("fault", "danger"):
        return _FAULTS.get(sign.part, PART)
    if sign.means == "error":
        return code_called("host-hardware-error-logged")
    last_day = [time for time in sign.times if time >= sign.times[-1] - 86400]
    is_many = sign.means == "corrected" and len(last_day) >= node.profile.threshold("dimm_corrected_per_day")
    if is_many or sign.means == "corrected-many":
        return CORRECTED
    return {"crash": CRASH, "throttled": THROTTLED}.get(sign.means, NOTICE)


def _told(found: list[Sign]) -> str:
    return series(dict.fromkeys(f"{sign.sensor}: {sign.text}" for sign in found), 3)


def _finding(code: Code, found: list[Sign], node: Node) -> Finding:
    first, is_danger = found[0], any(sign.means == "danger" for sign in found)
    times = max(len(sign.times) for sign in found)
    age = node.hardware.bmc.ages.get(BMC_SENSORS, 0)
    details = [
        tr("It was logged {number} times.", number=times) * (times > 1),
        identity(node, first.part, f"{first.sensor} {first.text}"),
        tr("The sensors were read {minutes} ago.", minutes=count(round(age / 60), "minute")) * (age >= 60),
    ]
    finding = code.finding(
        first.sensor,
        tr(
            "The BMC reports for {sensor}: {events}",
            sensor=first.sensor,
            events=series(dict.fromkeys(sign.text for sign in found), 3),
        ),
        [quote for sign in found for quote in sign.quotes],
        detail=" ".join(details),
        advice=_advice(code, first),
        severity="critical" if is_danger else None,
        drain=is_danger or None,
    )
    breaks = (*finding.breaks, *_BREAKS.get(first.part, ())) if code not in (CORRECTED, THROTTLED) else finding.breaks
    return structs.replace(finding, breaks=tuple(dict.fromkeys(breaks)))


def _advice(code: Code, sign: Sign) -> str | None:
    if sign.means == "error" and sign.part == "memory":
        return tr("Drain the node, and replace the memory module (DIMM) that the entry or the BMC's web page names.")
    if code is CRASH and re.search("(?i)thermal", sign.text):
        return tr(COOLING.advice)
    return None


def check(node: Node) -> Iterator[Result]:
    bmc, source = node.hardware.bmc, node.source("bmc")
    if unread := list(gaps(node, "bmc")):
        # A virtual machine's BMC only controls its power, and knows nothing about the hardware.
        yield from (Skipped(each.reason) if node.host.in_vm else each for each in unread)
    elif source and source.status is Status.UNSUPPORTED:
        is_absent = node.host.in_vm or source.reason == NO_BMC
        yield Skipped(source.reason or tr("the BMC could not be asked"), None if is_absent else tr("the BMC"))
    elif not (bmc.sensors or bmc.has_log):
        yield not_here(node, tr("BMC with sensors or a log"), tr("`ipmitool sel elist` or `ipmitool sdr elist`"))
    if not (bmc.sensors or bmc.entries or bmc.log_full):
        return
    found = signs(node)
    groups: dict[tuple[Code, str], list[Sign]] = {}
    for sign in (sign for sign in found if not sign.is_past):
        code = _code(sign, node)
        groups.setdefault((code, "" if code is NOTICE else sign.sensor), []).append(sign)
    for (code, _), alike in groups.items():
        if code is NOTICE:
            yield NOTICE.finding(
                "BMC", tr("The BMC notes {events}", events=_told(alike)), [sign.quotes[-1] for sign in alike]
            )
        else:
            yield _finding(code, alike, node)
    past = [sign for sign in found if sign.is_past and sign.means not in ("notice", "corrected")]
    if past := sorted(past, key=lambda sign: -sign.quotes[-1].line):
        evidence = [quote for sign in past for quote in sign.quotes[-2:]]
        yield HISTORY.finding("BMC", tr("Earlier in the BMC's log: {events}", events=_told(past)), evidence)
    if bmc.log_full:
        yield LOG_FULL.finding("BMC", tr("The BMC's event log is full, so new events may be lost"), [bmc.log_full])


PROBE = Probe("host.bmc", "BMC sensors and event log", check, (POWER, COOLING, PART, NOTICE, HISTORY, LOG_FULL))
