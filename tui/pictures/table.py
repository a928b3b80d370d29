"""Lays out rows of cells in columns."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from nodetriage.base.language import tr
from nodetriage.tui.pictures.model import Cell, Line, Picture, Spot, width_of

Entry = str | Cell | Line
_WIDEST = 44  # the widest column of text, except the last


def table(
    names: Sequence[str],
    rows: Sequence[tuple[Spot | None, Sequence[Entry]]],
    width: int,
    spare: Sequence[str] = (),
    gap: int = 2,
) -> Picture:
    """Lay out a table. A row with a spot is selected as a whole.

    Empty columns are dropped, and then `spare` ones until the table fits. `names` are English, and are translated here.
    """
    titles = [tr(name) for name in names]
    grid = [[_as_line(entry) for entry in entries] for _, entries in rows]
    content = {at: max((width_of(row[at]) for row in grid), default=0) for at in range(len(names))}
    figures = {at for row in grid for at, entry in enumerate(row) for cell in entry if cell.graphic}
    widths = {
        at: max(own if at in figures else min(own, _WIDEST), cell_len(titles[at])) for at, own in content.items() if own
    }

    def total() -> int:
        return sum(widths.values()) + gap * (len(widths) - 1)

    gap = gap if total() <= width else 1
    for name in spare:
        if total() > width:
            widths.pop(names.index(name), None)

    last = max(widths, default=0)

    def laid_out(row: list[Line], spot: Spot | None) -> Line:
        line: Line = []
        for at, room in widths.items():
            entry = row[at] if at == last else cut(row[at], room)
            line += [*entry, Cell(" " * (room - width_of(entry) + gap * (at != last)))]
        return [Cell(cell.text, cell.tone, spot, cell.graphic) for cell in cut(line, width)] if spot else line

    heading = laid_out([[Cell(title, "heading")] for title in titles], None) if any(names) else None
    return Picture([laid_out(row, spot) for (spot, _), row in zip(rows, grid, strict=True)], heading)


def _as_line(entry: Entry) -> Line:
    return [Cell(entry)] if isinstance(entry, str) else [entry] if isinstance(entry, Cell) else entry


def cut(line: Line, width: int) -> Line:
    """Cut a line to this width, and mark the cut. The details show it in full."""
    if width_of(line) <= width:
        return line
    kept: Line = []
    for at, cell in enumerate(line):
        room = width - width_of(kept)
        if cell_len(cell.text) >= room:
            rest = cell.text[len(set_cell_size(cell.text, room).rstrip()) :] + "".join(
                each.text for each in line[at + 1 :]
            )
            text = set_cell_size(cell.text, room - 1) + "…" if rest.strip() else set_cell_size(cell.text, room)
            return [*kept, Cell(text, cell.tone, cell.spot, cell.graphic)]
        kept.append(cell)
    return kept
