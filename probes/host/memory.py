"""The host's memory: processes killed for lack of it, machine checks and ECC errors."""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.events import Event
from nodetriage.facts.node import Node
from nodetriage.probes.growth import growing
from nodetriage.probes.host.parts import identity
from nodetriage.probes.logged import ends, grouped, recent, without_kernel_log

_DAY = 24 * 3600
_HOUR = 3600
_LINES_OF_A_REPORT = 10  # lines that the kernel prints for one error
_UNLABELLED = ("unknown memory", "any memory")  # what EDAC prints where the firmware names no DIMM

OOM = Code(
    name="host-out-of-memory",
    summary="The kernel killed a process because the host ran out of memory",
    explanation="A rank that dies this way leaves only exit code 137, and its peers time out. The node's hardware is "
    "healthy.",
    advice="Lower the job's memory use, such as its data loader workers, and give jobs a memory limit so that one "
    "cannot starve the host.",
    source="Linux, oom_kill.c",
    severity="warning",
    owner="application",
)
JOB_OOM = Code(
    name="job-out-of-memory",
    summary="The kernel killed a process at its job's memory limit",
    explanation="The limit of its container or Slurm job was reached. The node itself is healthy.",
    advice="Raise the job's memory limit, or lower its use.",
    source="Linux, oom_kill.c",
    severity="info",
    owner="job-config",
)
MACHINE_CHECK = Code(
    name="host-machine-check",
    summary="A CPU, a memory module or a PCIe device had an error that could not be corrected",
    explanation="The process that held the data was killed, and the next error can bring the node down.",
    advice="Drain the node. The BMC's event log or `ras-mc-ctl --errors` names the part to replace.",
    source="Linux, EDAC and machine check documentation",
    severity="critical",
    owner="node-hardware",
    drain=True,
    fix="rma",
)
CORRECTED = Code(
    name="host-memory-errors",
    summary="The host keeps correcting memory or CPU errors",
    explanation="No data is lost, and occasional errors are normal. Frequent errors slow the node, and often come "
    "before an uncorrected error.",
    advice="If they keep happening, reseat or replace the memory module (DIMM) at the next maintenance. `ras-mc-ctl "
    "--error-count` and the BMC's event log show its slot.",
    source="Linux, EDAC documentation",
    severity="warning",
    owner="node-hardware",
)


def check(node: Node) -> Iterator[Result]:
    for in_job, kills in grouped(recent(node, "oom"), lambda event: event.fields["scope"] != "O").items():
        names = series(
            dict.fromkeys(f"{event.fields.get('program', '?')} (pid {event.fields['pid']})" for event in kills), 3
        )
        if in_job:
            title = tr("The kernel killed {processes} at a memory limit", processes=names)
        else:
            title = tr("The kernel killed {processes} because the host ran out of memory", processes=names)
        yield (JOB_OOM if in_job else OOM).finding("memory", title, ends(kills))
    # A report whose line with the reason is missing.
    if not node.events_of("oom") and (parts := recent(node, "oom-report")):
        yield OOM.finding("memory", tr("The OOM killer ran, for lack of host memory or at a job's limit"), ends(parts))
    yield from _uncorrected(node)
    yield from list(_failing_dimms(node)) or _corrected(node)
    yield from without_kernel_log(node)


def _uncorrected(node: Node) -> Iterator[Finding]:
    logged = [event for event in node.events_of("machine-check") if event.current]
    counted = [counter.quote for counter in node.counters if counter.name == "edac.ue_count" and counter.value]
    if logged or counted:
        if not counted and all("section" in event.fields for event in logged):
            title = tr("The host has had an uncorrected PCIe error since boot")
        else:
            title = tr("The host has had an uncorrected CPU or memory error since boot")
        yield MACHINE_CHECK.finding("memory", title, [*ends(logged), *counted])


def _dimm(event: Event) -> str:
    """Return the DIMM's label, or else its place on its controller. Empty if the line gives neither."""
    label, location = event.fields.get("dimm", ""), event.fields.get("location", "").strip()
    if label in _UNLABELLED:
        return f"{event.fields['controller']} {location}" if location else ""
    return label


def _errors_in(event: Event) -> int:
    return int(event.fields.get("count", 1)) * event.times


def _most_in_a_day(log: list[Event]) -> int:
    ordered = sorted(log, key=lambda event: event.seconds or 0)
    most = total = oldest = 0
    for event in ordered:
        total += _errors_in(event)
        while (event.seconds or 0) - (ordered[oldest].seconds or 0) > _DAY:
            total -= _errors_in(ordered[oldest])
            oldest += 1
        most = max(most, total)
    return most


def _failing_dimms(node: Node) -> Iterator[Finding]:
    lines = [event for event in node.events_of("memory-corrected") if event.current and (event.age or 0) <= _DAY]
    for dimm, found in grouped(filter(_dimm, lines), _dimm).items():
        # The same errors can appear in several logs.
        most = max(map(_most_in_a_day, grouped(found, lambda event: event.log).values()))
        if most >= node.profile.threshold("dimm_corrected_per_day"):
            title = tr(
                "The memory module (DIMM) {dimm} had {errors} within a day",
                dimm=dimm,
                errors=count(most, "corrected ECC error"),
            )
            yield CORRECTED.finding(dimm, title, ends(found), detail=identity(node, "memory", dimm))
        elif not node.whole and _keep_coming(found, node):
            title = tr(
                "The memory module (DIMM) {dimm} keeps getting corrected ECC errors where the log ends", dimm=dimm
            )
            yield CORRECTED.finding(dimm, title, ends(found))


def _keep_coming(found: list[Event], node: Node) -> bool:
    """Whether errors are still frequent at the log's end. A pasted excerpt is too short for a count per day."""
    last = found[-1]
    document = node.documents[last.quote.source]
    at_the_end = document.line_number(len(document.lines) - 1) - last.quote.line <= _LINES_OF_A_REPORT
    minutes = {each.seconds // 60 for each in found if each.seconds and (last.seconds or 0) - each.seconds <= _HOUR}
    return at_the_end and len(minutes) >= node.profile.threshold("dimm_corrected_per_hour")


def _corrected(node: Node) -> Iterator[Finding]:
    """Report corrected errors for the whole host, when no single DIMM stands out."""
    lines, limit = recent(node, "memory-corrected"), node.profile.threshold("corrected_log_lines")
    total = sum(map(_errors_in, lines))
    counters = [counter for counter in node.counters if counter.name == "edac.ce_count"]
    grown = [each for each in growing(node, counters, lambda _: 0) if each.increase >= limit]
    if grown:
        yield CORRECTED.finding(
            "memory",
            tr("The count of corrected memory errors {how}", how=grown[0].how),
            [each.counter.quote for each in grown],
        )
    elif lines:
        errors = count(total, "corrected memory or CPU error")
        if dimms := dict.fromkeys(filter(None, map(_dimm, lines))):
            title = tr("The host logged {errors}, on {modules}", errors=errors, modules=series(dimms, 3))
        else:
            title = tr("The host logged {errors}", errors=errors)
        of_no_dimm = sum(_errors_in(event) for event in lines if not _dimm(event))
        yield CORRECTED.finding("memory", title, ends(lines), severity=None if of_no_dimm >= limit else "info")


PROBE = Probe("host.memory", "Host memory", check, (OOM, JOB_OOM, MACHINE_CHECK, CORRECTED))
