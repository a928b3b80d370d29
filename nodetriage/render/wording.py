"""Sentences that the reports and the TUI share."""

from __future__ import annotations

import os
import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from nodetriage.base.language import tr, translatable
from nodetriage.base.onefile import IS_ONE_FILE
from nodetriage.base.patterns import lazy
from nodetriage.base.text import count, joined_sentences, one_line, series
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.probe import ProbeResult
from nodetriage.diagnose.report import Report
from nodetriage.engine.plugins import installed
from nodetriage.facts.node import Node, job_table
from nodetriage.facts.vendors import VENDORS, accelerators
from nodetriage.parse.evidence import readable

if TYPE_CHECKING:
    from nodetriage.diagnose.timeline import Moment
    from nodetriage.fixes.engine.plan import Plan

_LOG_PREFIX = lazy(r"^.{0,80}?\bkernel: (\[[ \d.]+\] )?|^(<\d>)?\[[\w :.-]{8,30}\] ")
LABELS = {
    "live": translatable("live"),
    "recorded": translatable("recorded"),
    "edited": translatable("edited recording"),
    "synthetic": translatable("synthetic, not from real hardware"),
    "files": translatable("saved output"),
}
# Values of verdicts, severities, origins and owners. They are given to `tr` where a person reads them.
WORDS = (
    translatable("ok"),
    translatable("warning"),
    translatable("critical"),
    translatable("unknown"),
    translatable("info"),
    translatable("edited"),
    translatable("synthetic"),
    translatable("files"),
    translatable("application"),
    translatable("job-config"),
    translatable("node-software"),
    translatable("node-hardware"),
    translatable("network"),
)


def origin(report: Report, brief: bool = False) -> str:
    described = report.node.capture.origin
    name = described.name or report.node.host.name or count(len(report.inputs), "input") * bool(report.inputs)
    taken = f" {described.taken}" if described.taken and described.label != "live" else ""
    label = tr(described.label if brief else LABELS[described.label])
    taken += tr(", redacted") * described.redacted
    return one_line(tr("{name} ({origin})", name=name or tr("this node"), origin=label + taken))


def hardware(report: Report) -> str:
    """Describe the hardware, naming identical nodes together."""
    alike: dict[str, list[str]] = {}
    for node in report.nodes:
        alike.setdefault(_hardware(node), []).extend([node.name] if node.name else [])
    return "; ".join(
        ": ".join(filter(None, (series(names, 4), what))) for what, names in alike.items() if what or names
    )


def _hardware(node: Node) -> str:
    # A log that names one GPU does not tell how many the node has.
    mentions = set() if node.whole else {event.quote for event in node.events}
    listed = [each for each in accelerators(node) if each.model or each.quote not in mentions]
    models = Counter(each.model or each.kind for each in listed)
    vnpus = [each for partition in node.partitions for each in partition.vnpus]
    counted = {
        count(len(node.nvswitches), "NVSwitch", "NVSwitches"): node.nvswitches,
        count(len(vnpus), "vNPU"): vnpus,
        count(len(node.rdma_ports), "RDMA port"): node.rdma_ports,
        count(len(node.bonds), "bond"): node.bonds,
    }
    parts = [f"{number} x {model}" for model, number in models.items()]
    parts += [tr("driver {version}", version=driver[0]) for vendor in VENDORS if (driver := vendor.driver(node))]
    return tr(", ").join(parts + [words for words, things in counted.items() if things])


def topology(report: Report) -> list[str]:
    """A line for each group of accelerators that share a NUMA node, a PCIe switch and their nearest RDMA cards."""
    from nodetriage.facts.topology import placement

    groups: dict[tuple[int | None, str | None, tuple[str, ...]], list[str]] = {}
    devices = accelerators(report.node)
    for device in devices:
        place = placement(device, report.node)
        groups.setdefault((place.numa_node, place.switch, tuple(place.nics or ())), []).append(
            device.short_label or device.label
        )
    if len(report.nodes) > 1 or len(devices) < 2 or not any(switch or nics for _, switch, nics in groups):
        return []
    lines = []
    for (numa, switch, nics), gpus in groups.items():
        where = [f"NUMA {numa}"] * (numa is not None) + [
            tr("switch {address}", address=switch) if switch else tr("one switch")
        ] * bool(switch or nics)
        lines.append(one_line(f"{', '.join(where) or tr('no switch')}: {series([*gpus, *nics], 16)}"))
    return lines


def drain(report: Report) -> str:
    which = series(dict.fromkeys(name for each in report.findings if each.drain for name in _to_drain(each, report)))
    if report.drain:
        return ": ".join(filter(None, (tr("yes"), which)))
    return tr("cannot tell") if report.verdict == "unknown" or report.may_need_a_drain else tr("no")


def _to_drain(finding: Finding, report: Report) -> list[str]:
    """Name the hosts to drain. For a job on several hosts, a bare yes would seem to mean the blamed rank's host."""
    if finding.node:
        return [finding.node]
    if len({rank.host for rank in job_table(report.nodes).ranks.values()} - {None}) < 2:
        return []
    own = report.node.host.name or report.node.kubernetes.host
    names = finding.hosts or (
        [own] if own else [tr("the node of {source}", source=quote.source) for quote in finding.evidence[:1]]
    )
    return [one_line(name) for name in names]


def candidates(finding: Finding, with_unlikely: bool = True) -> list[str]:
    """A paragraph for each possible cause, the likeliest first."""
    paragraphs = []
    for number, each in enumerate(finding.candidates, 1):
        if each.standing == "unlikely" and not with_unlikely:
            continue
        standing = {
            "unchecked": tr("unchecked"),
            "supported": tr("supported: {because}", because=each.because),
            "unlikely": tr("unlikely: {because}", because=each.because),
        }[each.standing]
        sentences = [tr("({number}) {cause} [{standing}].", number=number, cause=each.cause, standing=standing)]
        sentences += [tr("Check with `{command}`.", command=each.check)] * (each.standing == "unchecked")
        sentences += [each.remedy] * (each.standing != "unlikely" and each.remedy not in finding.advice)
        paragraphs.append(one_line(joined_sentences(sentences), 2000))
    return paragraphs


def danger(plan: Plan) -> str | None:
    """Return the warning to show beside a plan's commands, wherever they can be copied."""
    if plan.disruptive and plan.commands:
        return one_line(
            tr(
                "If you paste these commands, they do not check for running jobs. What they stop: {what}",
                what=plan.interrupts,
            ),
            2000,
        )
    return plan.danger or None


def owner(finding: Finding) -> str:
    otherwise = tr("cannot tell whether to drain") if finding.may_need_a_drain else tr("no need to drain")
    return tr("; ").join([tr(finding.owner), tr("drain the node") if finding.drain else otherwise])


def recognised(report: Report) -> list[str]:
    given = [each for each in report.inputs if each.kinds and each.kinds != ["recording"]]
    return [f"{one_line(each.path)}: {', '.join(each.kinds)}" for each in given]


def not_understood(report: Report) -> list[str]:
    return [f"{one_line(given.path)} {given.problem}" for given in report.inputs if not given.kinds]


def by_reason(results: list[ProbeResult], most_probes: int | None = None) -> list[str]:
    """Return a line for each reason why probes gave no result."""
    probes: dict[str | None, list[str]] = {}
    for result in results:
        probes.setdefault(result.reason, []).append(result.id)
    return [f"{series(ids, most_probes) if most_probes else ', '.join(ids)}: {why}" for why, ids in probes.items()]


def moment(each: Moment) -> str:
    """Format a timeline entry without the time and the host that its line begins with."""
    text = _LOG_PREFIX.sub("", readable(each.source, each.text), 1)
    marks = [tr("FIRST FAULT")] * each.first_fault + [tr("{number:,} times", number=each.count)] * (each.count > 1)
    return one_line(f"{''.join(f'[{mark}] ' for mark in marks)}{each.node + ': ' if each.node else ''}{text}", 400)


def supported_inputs() -> str:
    titles = [tr(parser.title) for parser in installed().parsers if parser.title]
    return tr("Supported: a recording, or the saved output of {titles}.", titles=tr(", ").join(titles))


def what_root_adds(report: Report) -> str | None:
    node = report.node
    if not node.whole or node.capture.origin.privileged:
        return None
    extras = [tr("each bond's LACP partner and port states")] * any(bond.is_lacp for bond in node.bonds)
    extras += [tr("ACS on the PCIe bridges")] * bool(accelerators(node, "GPU") and not node.host.in_vm)
    extras += [tr("the kernel log")] * (not node.has_read("kernel-log"))
    extras += [tr("which processes of other users hold the GPUs")] * bool(accelerators(node, "GPU"))
    return tr("Read without root. Root would add {extras}.", extras=series(extras) or tr("nothing on this node"))


def sudo_line(fix: str, root: Path) -> str:
    """Return the sudo command for a fix, with a full path, because sudo has its own PATH."""
    program = os.path.abspath(sys.argv[0])
    start = [program] if os.path.basename(program) == "nodetriage" else [sys.executable, "-m", "nodetriage"]
    start = [sys.executable] if IS_ONE_FILE else start
    return shlex.join(["sudo", *start, "fix", "--only", fix, *(["--root", str(root)] if str(root) != "/" else [])])
