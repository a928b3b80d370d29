"""The banner: the verdict, whether to drain, the next action, and which node or input they concern."""

import re

from rich.cells import cell_len
from rich.text import Text

from nodetriage.base.cells import has_chinese
from nodetriage.base.language import tr
from nodetriage.engine.workbench import Triage
from nodetriage.render import coverage, wording
from nodetriage.tui.look import badge, plain
from nodetriage.tui.widgets.steady import Steady, fitted

_MODE_TONES = {"LIVE": "ok", "WATCHING": "ok", "REHEARSAL": "info", "RECORDING": "info", "FILES": "info"}


class Banner(Steady):
    def tell(self, result: Triage | None, mode: str, width: int, *, note: str, fix: str | None, full: bool) -> None:
        """Update the banner. `note` says why the result may be out of date. Unless `full`, it takes only two lines."""
        about = plain(f"[{tr(mode)}]", _MODE_TONES[mode])
        if result is None or (result.report.node.capture.pending and not result.report.faults):
            lines = [badge(tr("READING"), "info") + plain(tr(" No verdict yet")), about + plain(f" {note}", "muted")]
            self.show(*(fitted(line, width) for line in lines))
            return
        report = result.report
        verdict = badge(tr(report.verdict).upper(), report.verdict) + plain(f" {report.headline}", "heading")
        drain = plain(tr("Drain: {answer}", answer=wording.drain(report)), "critical" if report.drain else None)
        origin = wording.origin(
            report, brief=cell_len(wording.origin(report)) + drain.cell_len + about.cell_len + 3 > width
        )
        source = plain(f" {note}", "warning") if note else plain(f" {origin}", "muted")
        lines = [*self._wrapped(verdict, width, 2 if full else 1), Text.assemble(drain, "  ", about, source)]
        if full:
            action = _next_action(result, fix)
            lines += self._wrapped(plain(tr("Next: "), "heading") + plain(action), width, 2) if action else []
            owner = tr("Owner: {owner}. ", owner=tr(report.faults[0].owner)) if report.faults else ""
            lines += self._wrapped(
                plain(owner + tr("Checks: {counts}", counts=coverage.counts(report)), "muted"), width, 2
            )
            hardware = wording.hardware(report) if not report.faults or width >= 120 else ""
            lines += self._wrapped(plain(hardware, "muted"), width, 2) if hardware else []
        self.show(*(fitted(line, width) for line in lines))

    def _wrapped(self, text: Text, width: int, most: int) -> list[Text]:
        lines = text.wrap(self.app.console, max(width, 20))
        rest = Text()
        for line in lines[most - 1 :]:
            line.rstrip()
            is_in_chinese = all(map(has_chinese, (rest.plain[-1:], line.plain[:1])))
            rest += Text(" " if rest and not is_in_chinese else "") + line
        return [*lines[: most - 1], rest][: len(lines)]


def _next_action(result: Triage, fix: str | None) -> str | None:
    report = result.report
    if fix:
        return fix
    if report.faults:
        return re.split(r"(?<=[a-z`)]\.) (?=[A-Z])|(?<=\u3002)", report.faults[0].advice)[0]
    if report.verdict == "unknown":
        return (
            tr("The verdict is unknown, which does not mean healthy. Fix what could not be read, and press r.")
            if report.understood
            else None
        )
    if report.node.whole and not report.has_accelerator:
        return tr("Paste another node's output, or press b to open a bundled node.")
    return None
