"""The selected finding's possible causes at a glance, each with its standing and the command that checks it."""

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.finding import Candidate
from nodetriage.tui.look import STANDING_TONES, STANDINGS
from nodetriage.tui.pictures.model import Cell, Panel, Picture, Scene
from nodetriage.tui.pictures.table import Entry, table


def _candidates(scene: Scene) -> tuple[Candidate, ...]:
    return scene.selected.findings[0].candidates if scene.selected and scene.selected.findings else ()


def _draw(scene: Scene) -> Picture:
    rows: list[tuple[None, list[Entry]]] = []
    for number, each in enumerate(_candidates(scene), 1):
        tone = "muted" if each.standing == "unlikely" else None
        rows.append(
            (
                None,
                [
                    str(number),
                    Cell(tr(STANDINGS[each.standing]), STANDING_TONES[each.standing]),
                    Cell(each.cause, tone),
                ],
            )
        )
        rows.append((None, ["", "", Cell(f"$ {each.check}", tone or "info")]))
    return table(("", "", ""), rows, scene.width, gap=1)


PANEL = Panel(translatable("Possible causes"), _candidates, _draw, follows_selection=True)
