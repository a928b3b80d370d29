"""The logs' events in order."""

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.timeline import Moment
from nodetriage.facts.document import Quote
from nodetriage.parse.evidence import source_name
from nodetriage.render import wording
from nodetriage.tui.pictures.model import Cell, Picture, Scene, Spot, View, known
from nodetriage.tui.pictures.table import table

_BEFORE_THE_FAULT = 3


def _applies(scene: Scene) -> bool:
    moments = scene.timeline
    return len(moments) > 1 or any(each.fault for each in moments)


def _draw(scene: Scene) -> Picture:
    return _table(scene.timeline, scene)


def from_the_first_fault(scene: Scene) -> Picture:
    """Draw the events from just before the first fault, since a small panel has no room for more."""
    first = next((at for at, each in enumerate(scene.timeline) if each.fault), 0)
    return _table(scene.timeline[max(0, first - _BEFORE_THE_FAULT) :], scene)


def _table(moments: list[Moment], scene: Scene) -> Picture:
    rows = []
    for each in moments:
        when = each.time or tr("line {line}", line=each.line)
        details = known((tr("Seen"), tr("{number:,} times", number=each.count) if each.count > 1 else None))
        findings, quote = scene.quoting(each.source, each.line), Quote(each.source, each.line, each.text)
        spot = Spot(f"{each.source}:{each.line}", f"{source_name(each.source)}:{each.line}", details, findings, [quote])
        tone = "critical" if each.first_fault else None if each.fault else "muted"
        rows.append((spot, [Cell(when, "muted"), Cell("!" * each.fault, "critical"), Cell(wording.moment(each), tone)]))
    return table((translatable("time"), "", translatable("event")), rows, scene.width, gap=1)


VIEW = View(translatable("Timeline"), _applies, _draw, share=0.7, across=True)
