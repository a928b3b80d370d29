"""A bar for the time of each rank, the slowest first."""

from nodetriage.base.language import tr, translatable
from nodetriage.facts.speed import duration
from nodetriage.tui.pictures.gauges import bar
from nodetriage.tui.pictures.model import Cell, Panel, Picture, Scene
from nodetriage.tui.pictures.rank_states import paces_of
from nodetriage.tui.pictures.table import Entry, table

_SLOWEST, _BAR_WIDTH = 12, 40


def _draw(scene: Scene) -> Picture:
    """Draw the timer whose ranks differ most. Only a finding colours a bar."""
    timer, middle = paces_of(scene.report)[0]
    tones = {number: each.severity for each in reversed(scene.report.faults) for number in each.ranks}
    by_time = sorted(timer.times.items(), key=lambda entry: -entry[1][0])
    longest = by_time[0][1][0] or 1
    named = [(f"rank {number}", seconds, tones.get(number)) for number, (seconds, _) in by_time[:_SLOWEST]]
    rows: list[tuple[None, list[Entry]]] = [
        (
            None,
            [
                Cell(name + "!" * bool(tone), tone),
                bar(seconds / longest, _BAR_WIDTH, tone or "info"),
                duration(seconds),
            ],
        )
        for name, seconds, tone in (*named, (tr("median of {number:,}", number=len(by_time)), middle, None))
    ]
    return table(("", timer.name, ""), rows, scene.width)


PANEL = Panel(translatable("The slowest ranks"), lambda scene: paces_of(scene.report), _draw)
