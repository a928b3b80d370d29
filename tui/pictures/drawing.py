"""Draws any view, making sure that it shows the faults that mark its name and that an error cannot crash the app."""

from collections.abc import Iterable, Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import one_line
from nodetriage.diagnose.finding import Finding
from nodetriage.tui.pictures.model import Cell, Panel, Picture, Scene, Sketch, Spot, View
from nodetriage.tui.pictures.table import cut

_MOST_UNPLACED = 3


def applies(view: View | Panel, scene: Scene) -> bool:
    try:
        return bool(view.applies(scene))
    except Exception:
        return True  # so that its picture can say what went wrong


def faults_of(view: View | Panel, scene: Scene) -> list[Finding]:
    return [fault for fault in scene.faults if fault.probe.startswith(view.probes)]


def sketches(panels: Iterable[Panel], scene: Scene) -> Iterator[Sketch]:
    """Yield the panels' sketches. Each is drawn on demand, and only once unless it follows the selection."""
    for panel in panels:
        if panel.follows_selection or (panel, scene.width) not in scene.sketched:
            picture = drawn(panel, scene) if applies(panel, scene) else None
            scene.sketched[panel, scene.width] = Sketch(tr(panel.name), picture, panel.view) if picture else None
        if sketch := scene.sketched[panel, scene.width]:
            yield sketch


def drawn(view: View | Panel, scene: Scene) -> Picture:
    try:
        picture = view.draw(scene)
    except Exception as error:
        rows = [
            (tr("Why"), one_line(tr("This is a bug in nodetriage: {error!r}", error=error))),
            (tr("Do"), tr("Report it with a recording (s).")),
        ]
        spot = Spot("bug", tr(view.name), rows)
        return Picture([[Cell(tr("This view could not be drawn. The verdict is still valid."), "unknown", spot)]])
    if not (faults := faults_of(view, scene)):
        return picture
    spots = {id(cell.spot): cell.spot for line in picture.lines for cell in line if cell.spot}
    placed = {finding.key for spot in spots.values() for finding in spot.findings}
    lines = []
    for fault in [each for each in faults if each.key not in placed][:_MOST_UNPLACED]:
        spot = Spot(fault.key, fault.title, findings=[fault], is_finding=True)
        lines.append(cut([Cell(f"! {fault.title}", fault.severity, spot)], scene.width))
    return Picture([*picture.lines, *lines], picture.heading)
