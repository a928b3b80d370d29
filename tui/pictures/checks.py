"""The coverage: each probe's outcome, and what each input held."""

from collections.abc import Iterator, Sequence

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.probe import ProbeResult
from nodetriage.diagnose.report import Report
from nodetriage.engine.plugins import installed
from nodetriage.facts.document import Quote
from nodetriage.render import wording
from nodetriage.tui.pictures.model import Cell, Picture, Scene, Spot, View, known
from nodetriage.tui.pictures.table import Entry, table

_TONES = {
    translatable("fail"): "critical",
    "unknown": "unknown",
    translatable("pass"): "ok",
    translatable("skipped"): "muted",
}  # the worst first
_GROUPS = {
    "gpu": translatable("GPUs"),
    "nvlink": "NVLink",
    "pcie": "PCIe",
    "rdma": "RDMA",
    "job": translatable("Job settings"),
    "run": translatable("Job output"),
    "amd": "AMD",
    "ascend": translatable("Ascend"),
    "host": translatable("Host"),
}


def _title(result: ProbeResult) -> str:
    return next((tr(probe.title) for probe in installed().probes if probe.id == result.id), result.id)


def by_group(report: Report) -> Iterator[tuple[Spot, Cell, str]]:
    """Yield the passed probes by group, to show what an `ok` is based on."""
    groups: dict[str, list[ProbeResult]] = {}
    for result in report.probes:
        groups.setdefault(result.id.partition(".")[0], []).append(result)
    for group, results in groups.items():
        if passed := [_title(result) for result in results if result.outcome == "pass"]:
            name = tr(_GROUPS[group]) if group in _GROUPS else group.capitalize()
            skipped = [f"{_title(each)}: {each.reason}" for each in results if each.outcome == "skipped"]
            rows = known((tr("Passed"), series(passed, 40)), (tr("Skipped"), "\n".join(skipped)))
            rows += known((tr("Root"), wording.what_root_adds(report)))
            yield (
                Spot(f"group {group}", name, rows),
                Cell(tr("pass"), "ok"),
                tr("{name}: {checks} passed", name=name, checks=count(len(passed), "check"))
                + tr(", {number} skipped", number=len(skipped)) * bool(skipped),
            )


def _draw(scene: Scene) -> Picture:
    report = scene.report
    rows: list[tuple[Spot, Sequence[Entry]]] = []
    for given in report.inputs:
        held = tr("recording") if given.kinds == ["recording"] else ", ".join(given.kinds)
        document = next((node.documents[given.path] for node in report.nodes if given.path in node.documents), None)
        start: list[Quote] = [document.quote(0)] if document else []
        spot = Spot(given.path, given.path, known((tr("Holds"), held), (tr("Problem"), given.problem)), quotes=start)
        rows.append((spot, [Cell(tr("input"), "info"), given.path, Cell(held or given.problem or "", "muted")]))
    by_probe: dict[str, list[Finding]] = {}
    for finding in report.findings:
        by_probe.setdefault(finding.probe, []).append(finding)
    for result in sorted(report.probes, key=lambda result: list(_TONES).index(result.outcome)):
        found = by_probe.get(result.id, [])
        details = known((tr("Outcome"), tr(result.outcome)), (tr("Why"), result.reason), (tr("Probe"), result.id))
        note = result.reason or next((finding.title for finding in found), "")
        outcome = Cell(tr(result.outcome), _TONES[result.outcome])
        rows.append((Spot(result.id, _title(result), details, found), [outcome, _title(result), Cell(note, "muted")]))
    return table((translatable("outcome"), translatable("check"), translatable("note")), rows, scene.width, gap=1)


VIEW = View(translatable("Checks"), lambda _: True, _draw, share=0.75)
