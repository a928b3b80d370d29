"""Causes as a tree over their symptoms; then what has cleared, and what could not be read."""

from collections.abc import Iterator, Sequence

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.parse.evidence import quoted
from nodetriage.render import wording
from nodetriage.tui.pictures.checks import by_group
from nodetriage.tui.pictures.model import Cell, Picture, Scene, Spot, View, known, rated
from nodetriage.tui.pictures.table import Entry, table

Rows = Iterator[tuple[Spot, Sequence[Entry]]]


def _draw(scene: Scene) -> Picture:
    rows = [*_present(scene), *_cleared(scene), *_gaps(scene.report)]
    if not scene.report.faults and not scene.report.node.capture.pending:
        rows += [(spot, ["", outcome, text]) for spot, outcome, text in by_group(scene.report)]
    return table(("", "", ""), rows, scene.width, gap=1)


def _present(scene: Scene) -> Rows:
    by_key = {each.key: each for each in scene.report.findings}
    last = {each.caused_by: each for each in scene.report.findings}  # the last symptom of each cause
    for finding in scene.report.findings:
        since = scene.changes.new.get(finding.key)
        spot = Spot(
            finding.key,
            finding.title,
            known((tr("New"), since and tr("since {since}", since=since))),
            [finding],
            is_finding=True,
        )
        title = [Cell(_branch(finding, by_key, last), "muted"), Cell(finding.title)]
        yield spot, [Cell(tr("NEW") * bool(since), "warning"), rated(finding.severity), title]


def _branch(finding: Finding, by_key: dict[str, Finding], last: dict[str | None, Finding]) -> str:
    parts: list[str] = []
    while finding.caused_by:
        is_last = last[finding.caused_by] is finding
        parts.insert(0, ("  " if is_last else "│ ") if parts else "└ " if is_last else "├ ")
        finding = by_key[finding.caused_by]
    return "".join(parts)


def _cleared(scene: Scene) -> Rows:
    for finding, when in reversed(scene.changes.cleared.values()):
        rows = [
            (
                tr("Cleared"),
                tr("at {when}. It was {severity}: {code}", when=when, severity=tr(finding.severity), code=finding.code),
            ),
            (tr("Why"), finding.explanation),
        ]
        rows += known((tr("Showed"), "\n".join(map(quoted, finding.evidence))))
        spot = Spot(f"cleared {finding.key}", finding.title, rows)
        yield spot, ["", Cell(tr("cleared"), "ok"), Cell(f"{when} {finding.title}", "muted")]


def _gaps(report: Report) -> Rows:
    by_reason: dict[str, list[str]] = {}
    for result in report.with_outcome("unknown", "fail") if not report.node.capture.pending else ():
        if result.reason:
            by_reason.setdefault(result.reason, []).append(result.id)
    for reason, ids in by_reason.items():
        spot = Spot(f"unread {ids[0]}", tr("Could not be read"), [(tr("Why"), reason), (tr("Checks"), series(ids, 30))])
        yield spot, ["", rated("unknown"), reason]
    for sentence in report.unused_silences:
        yield Spot(sentence, tr("Unused silence"), [(tr("Why"), sentence)]), ["", Cell(tr("unused"), "muted"), sentence]
    for given in (given for given in report.inputs if not given.kinds):
        rows = [(tr("Why"), tr("It {problem}.", problem=given.problem)), (tr("Inputs"), wording.supported_inputs())]
        yield Spot(given.path, given.path, rows), ["", Cell(tr("not read"), "unknown"), f"{given.path} {given.problem}"]


VIEW = View(translatable("Findings"), lambda _: True, _draw, share=0.45)
