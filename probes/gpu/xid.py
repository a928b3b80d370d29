"""Classifies the Xids in the kernel log as GPU faults, application bugs or history."""

from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.language import tr, translatable
from nodetriage.base.patterns import lazy
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Finding, Owner, command_in
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.events import Event
from nodetriage.facts.node import Node
from nodetriage.knowledge import nvlink5
from nodetriage.knowledge.xids import ADVICE, xid
from nodetriage.probes.absence import not_here
from nodetriage.probes.gpu.xid_codes import (
    APPLICATION,
    APPLICATION_RECURRING,
    FAULT,
    HISTORY,
    NOTICE,
    OFF_THE_BUS,
    RECURRING,
)
from nodetriage.probes.gpu.xid_weight import (
    CAUSED_BY,
    action_for,
    family,
    is_off_the_bus,
    link_error,
    own_faults,
    recovery_asked,
    weight,
    why_over,
)
from nodetriage.probes.logged import ends, gpu_label, grouped, in_words, occurrences, without_kernel_log

_FOLLOW_ON_SECONDS = 60  # our own margin: one fault's lines come within seconds
_FORGOTTEN_SECONDS = 30 * 86400  # our own margin: a fault that has not returned for this long was fixed
_PYTHON = lazy(r"python[\d.]*|pt_\w+")  # PyTorch renames its threads
_FIXES = {
    "reset": "gpu-reset",
    "reset-later": "gpu-reset",
    "reboot": "reboot",
    "check-hardware": "reseat",
    "replace": "rma",
}
_LINK_OWNERS: dict[nvlink5.Suspect, Owner] = {
    "signal": "node-hardware",
    "peer": "network",
    "software": "node-software",
    "elsewhere": "network",
}
_GSP_CODES = (119, 120)
_GSP_ADVICE = translatable(
    "GSP is the GPU's system processor. Its firmware ships with the driver, so if this happens again, upgrade the "
    "driver."
)


def check(node: Node) -> Iterator[Result]:
    found = node.events_of("xid", "off-the-bus")
    found = [*_named_causes(found), *found]
    if node.whole and not (found or node.gpus or node.driver.version):
        yield not_here(node, "NVIDIA GPU", tr("kernel log"))
        return
    yield from without_kernel_log(node)
    by_gpu = grouped(found, lambda event: event.device)
    findings = [
        finding
        for device, own in by_gpu.items()
        for finding in _one_gpu(own, [event for event in found if event.device != device], node)
    ]
    first_fault = next((finding.key for finding in findings if finding.severity == "critical"), None)
    victims = {event.quote for event in found if (error := link_error(event)) and error.suspect == "elsewhere"}
    for finding in findings:
        # Xid 45 only tears down a job's work on its other GPUs, and their failed NVLink accesses are a consequence too.
        is_teardown = finding.code == NOTICE.name and finding.key.endswith(":45")
        is_victim = finding.code == FAULT.name and finding.evidence[0] in victims
        follows = (is_teardown or is_victim) and finding.caused_by is None
        # One fault leaves such lines on every node of a rack. NVIDIA's Xid catalog lets the driver say whether they
        # matter.
        gpu = node.gpu(finding.component)
        if is_victim and node.whole and gpu and gpu.readings.word("recovery_action") == "None":
            advice = tr(
                "No action is needed on this GPU: its driver asks for none. Look for the GPU that failed first."
            )
            finding = structs.replace(finding, severity="info", advice=advice, needs_no_action=True)
        yield structs.replace(finding, caused_by=first_fault) if follows else finding


def _named_causes(found: list[Event]) -> Iterator[Event]:
    """Yield the Xids that an Xid 45 names as its cause, if their own lines were cut off."""
    logged = set(map(_name, found))
    for event in found:
        if (cause := CAUSED_BY.search(event.fields.get("text", ""))) and cause[1] not in logged:
            yield structs.replace(event, fields=event.fields | {"code": cause[1]})


def _name(event: Event) -> str:
    return "79" if is_off_the_bus(event) else event.fields["code"]


def _meaning(event: Event) -> str:
    entry = xid(int(_name(event)))
    if asked := recovery_asked(event):
        return tr("the driver asks for: {asked}", asked=asked)
    if error := link_error(event):
        return error.meaning
    return tr(entry.meaning) if entry else tr("a code that is not in the public catalog")


def _one_gpu(own: list[Event], others: list[Event], node: Node) -> Iterator[Finding]:
    label = gpu_label(own[0].device, node)
    asked = any(recovery_asked(event) for event in own if event.current)
    over = {event: why_over(event, node, asked) for event in own}
    requests = [event for event in own if _name(event) == "154"]
    if requests and requests[-1].fields.get("text", "").endswith("(None)"):
        over |= dict.fromkeys(requests[:-1], tr("The driver has since withdrawn its request for a recovery."))
    present = [event for event in own if not over[event]]
    families = grouped(own_faults(own), family).values()
    returned = filter(None, (_recurring(faults, over, label, node) for faults in families))
    recurring = min(returned, key=lambda finding: finding.severity != "critical", default=None)
    if recurring:
        yield recurring
    findings = _folded([event for event in present if weight(event) != "application"], label)
    roots = [finding for finding in findings if finding.is_fault and finding.caused_by is None]
    for finding in findings:
        yield structs.replace(finding, caused_by=recurring.key) if recurring and finding in roots else finding
    if crashes := [event for event in present if weight(event) == "application"]:
        yield _application(crashes, others, label, node, fault=next(iter(roots), None))
    past = [event for event in own if over[event] and weight(event) in ("critical", "warning")]
    if past and not recurring:
        title = tr("{gpu} had Xid {codes} earlier", gpu=label, codes=series(dict.fromkeys(map(_name, past))))
        finding = HISTORY.finding(label, title, [*ends(past), past[-1].ended_by], detail=over[past[-1]] or "")
        days = {(event.age or 0) // 86400 for event in past if event.current and weight(event) == "critical"}
        advice = tr("It happened on {number} different days of this boot. Have the GPU examined.", number=len(days))
        yield structs.replace(finding, severity="warning", advice=advice) if len(days) > 2 else finding


def _folded(present: list[Event], label: str) -> list[Finding]:
    """Group the Xids of one fault under the earliest most severe Xid."""
    order = ("critical", "warning", "notice")
    groups = {min(same, key=lambda e: order.index(weight(e))): same for same in grouped(present, _name).values()}
    findings = {event: _present(event, same, label) for event, same in groups.items()}
    roots: list[Event] = []
    for event in sorted(groups, key=lambda event: order.index(weight(event))):
        root = next((root for root in roots if _follows(event, root)), None)
        if root is None:
            roots += [event] * findings[event].is_fault
            continue
        findings[event] = structs.replace(findings[event], caused_by=findings[root].key)
    return list(findings.values())


def _follows(event: Event, root: Event) -> bool:
    if is_off_the_bus(event):  # a lost GPU needs its own fix, whatever came before
        return False
    close = abs((event.seconds or 0) - (root.seconds or 0)) <= _FOLLOW_ON_SECONDS
    return close or (weight(root) == "critical" and (weight(event) != "critical" or family(event) == "summary"))


def _present(event: Event, found: list[Event], label: str) -> Finding:
    code, action, times = _name(event), action_for(event), occurrences(found)
    evidence = [event.quote, *ends(found)]
    if is_off_the_bus(event):
        if any(each.kind == "xid" for each in found):
            return OFF_THE_BUS.finding(
                label, tr("{gpu} has fallen off the bus (Xid 79)", gpu=in_words(label)), evidence
            )
        return OFF_THE_BUS.finding(label, tr("{gpu} has fallen off the bus", gpu=in_words(label)), evidence)
    title = tr("Xid {code} on {gpu}: {meaning}", code=code, gpu=in_words(label), meaning=_meaning(event))
    title += tr(" ({number} lines)", number=times) * (times > 1)
    if weight(event) == "notice":
        return NOTICE.finding(label, title, evidence, variant=code)
    critical, entry = weight(event) == "critical", xid(int(code))
    finding = FAULT.finding(
        label,
        title,
        evidence,
        advice=tr(ADVICE[action]) + f" {tr(_GSP_ADVICE)}" * (int(code) in _GSP_CODES),
        severity="critical" if critical else "warning",
        drain=critical,
        fix=_FIXES.get(action, False),
        variant=code,
    )
    if (error := link_error(event)) and error.suspect != "gpu":
        advice = (tr("Drain the node and reset the GPU.") + " ") * critical + tr(nvlink5.ADVICE[error.suspect])
        return structs.replace(finding, advice=advice, owner=_LINK_OWNERS[error.suspect])
    finding = structs.replace(finding, command=command_in(ADVICE[action]))
    return (
        structs.replace(finding, owner="node-software") if entry and entry.kind in ("driver", "firmware") else finding
    )


def _quiet_seconds(faults: list[Event], node: Node) -> float:
    """Return the seconds from the last of these faults to the last event of its log."""
    last = max(faults, key=lambda event: event.seconds or 0)
    dated = [event.seconds or 0 for event in node.events if event.log == last.log and event.period > last.period]
    return max(dated, default=0) - (last.seconds or 0)


def _recurring(faults: list[Event], over: dict[Event, str | None], label: str, node: Node) -> Finding | None:
    logs = grouped(faults, lambda event: event.log).values()
    periods = max((grouped(log, lambda event: event.period) for log in logs), key=len, default={})
    ages = [event.age for event in faults if event.age is not None]
    still_there = any(over[event] is None for event in faults)
    if len(periods) < 2 or (not still_there and _quiet_seconds(faults, node) > _FORGOTTEN_SECONDS):
        return None
    if not still_there and min(ages, default=0) > 3600 * node.profile.threshold("xid_hours"):
        return None
    firsts = [periods[period][0] for period in sorted(periods)]
    title = tr(
        "{gpu} has failed again after a restart: Xid {codes}, {number} times",
        gpu=label,
        codes=series(dict.fromkeys(map(_name, firsts))),
        number=len(periods),
    )
    detail = tr("The latest: {meaning}.", meaning=_meaning(firsts[-1]))
    if not still_there:
        detail += " " + tr("Nothing has been logged since the last restart.")
    return RECURRING.finding(
        label, title, [event.quote for event in firsts], detail=detail, severity=None if still_there else "warning"
    )


def _programs(crashes: list[Event]) -> list[str]:
    names = [event.fields.get("program") for event in crashes if event.fields.get("pid", "").isdecimal()]
    return list({_PYTHON.sub("python", name): name for name in names if name and name != "<unknown>"}.values())


def _application(crashes: list[Event], others: list[Event], label: str, node: Node, fault: Finding | None) -> Finding:
    named = [event for event in crashes if event.fields.get("pid", "").isdecimal()]
    programs = _programs(crashes)
    elsewhere = len(_programs([event for event in others if weight(event) == "application"]))
    codes = series(dict.fromkeys(map(_name, crashes)))
    evidence = [crashes[0].quote, *ends(named)]
    if len(programs) >= node.profile.threshold("application_xid_programs") * (1 + elsewhere):
        title = tr(
            "{programs} crashed on {gpu} (Xid {codes}): {names}",
            programs=count(len(programs), "different program"),
            gpu=label,
            codes=codes,
            names=series(programs, 4),
        )
        return APPLICATION_RECURRING.finding(label, title, evidence)
    who = series(programs, 3) or tr("A program")
    pids = dict.fromkeys(event.fields["pid"] for event in named)
    who = tr("{program} (pid {pids})", program=who, pids=series(pids, 3)) if pids else who
    title = tr("{who} crashed on {gpu}: Xid {codes}", who=who, gpu=label, codes=codes)
    if fault:
        finding = APPLICATION.finding(
            label, title, evidence, advice=tr("Fix the GPU's fault first, and see whether the crashes stop.")
        )
        return structs.replace(
            finding,
            caused_by=fault.key,
            explanation=tr("This looks like a program's bug, but the same GPU has a fault."),
        )
    return APPLICATION.finding(
        label,
        title,
        evidence,
        detail=tr("Xid {code}: {meaning}.", code=_name(crashes[0]), meaning=_meaning(crashes[0])),
    )


PROBE = Probe(
    "gpu.xid", "Xid errors", check, (FAULT, OFF_THE_BUS, RECURRING, APPLICATION, APPLICATION_RECURRING, NOTICE, HISTORY)
)
