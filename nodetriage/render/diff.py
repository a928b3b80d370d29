"""The difference between two nodes, as text and as JSON."""

import json
from collections.abc import Sequence

from msgspec import structs

from nodetriage.base.cells import padded
from nodetriage.base.language import tr
from nodetriage.base.text import count, one_line, series
from nodetriage.diagnose.finding import Finding
from nodetriage.fleet.diff import Diff
from nodetriage.fleet.traits import trait_in_words
from nodetriage.render import wording
from nodetriage.render.text import field


def diff_text(diff: Diff, names: Sequence[str]) -> str:
    lines = []
    for side, name, report in zip("AB", names, diff.reports, strict=True):
        lines.append(field(side, f"{one_line(name)}: {wording.origin(report)}"))
        lines.append(field("", f"{tr(report.verdict).upper()} - {report.headline}"))
    for title, findings in zip(
        (tr("Findings only in A:"), tr("Findings only in B:"), tr("Findings in both:")),
        (*diff.findings, diff.common_findings),
        strict=True,
    ):
        if findings:
            lines += [
                "",
                title,
                *(f"  {padded(tr(each.severity), 9)}{each.title} [{each.code}]" for each in findings),
            ]
    if diff.changes:
        lines += ["", tr("Differences:")]
        for change in diff.changes:
            lines += [f"  {trait_in_words(change.trait)}", f"    A: {change.a}", f"    B: {change.b}"]
    lines.append("")
    for side, unread in (("A", [c for c in diff.one_sided if not c.a]), ("B", [c for c in diff.one_sided if not c.b])):
        if unread:
            lines.append(
                field(tr("Not in {side}", side=side), series((trait_in_words(change.trait) for change in unread), 12))
            )
    result = (
        tr("they differ")
        if diff.differs
        else tr("too little was read to tell")
        if diff.is_blind
        else tr("no difference")
    )
    lines.append(field(tr("Result"), tr("{result}; {traits} alike", result=result, traits=count(diff.same, "trait"))))
    return "\n".join(lines) + "\n"


def diff_json(diff: Diff, names: Sequence[str]) -> str:
    def listed(findings: list[Finding]) -> list[dict[str, object]]:
        return [{name: getattr(each, name) for name in ("key", "code", "severity", "title")} for each in findings]

    sides = {
        side: {
            "input": name,
            "label": report.node.capture.origin.label,
            "verdict": report.verdict,
            "headline": report.headline,
            "own_findings": listed(own),
        }
        for side, name, report, own in zip("ab", names, diff.reports, diff.findings, strict=True)
    }
    report = {
        "schema": 1,
        "differs": None if diff.is_blind else diff.differs,
        **sides,
        "common_findings": listed(diff.common_findings),
        "differences": [structs.asdict(change) for change in diff.changes],
        "not_compared": [structs.asdict(change) for change in diff.one_sided],
        "alike": diff.same,
    }
    return json.dumps(report, indent=1) + "\n"
