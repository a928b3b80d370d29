"""The panels that fill the spare room on a wide terminal: device activity, and the job's ranks and events."""

from collections.abc import Iterator, Sequence
from functools import partial

from rich.cells import cell_len

from nodetriage.base.language import tr, translatable, with_labels
from nodetriage.facts.accelerator import Kind
from nodetriage.tui.pictures import (
    accelerators,
    causes,
    gauges,
    load,
    node_map,
    paces,
    processes,
    ranks,
    rdma,
    timeline,
    vnpus,
)
from nodetriage.tui.pictures.model import Cell, Line, Panel, Picture, Scene, View, width_of
from nodetriage.tui.pictures.table import cut, table
from nodetriage.tui.trends import chart

_CHART_HEIGHT, _CHART_GAP = 4, 3


def _has_link_traffic(scene: Scene) -> bool:
    return any(scene.trends.past(device.label, "sent") for device in scene.devices)


def _link_traffic(scene: Scene) -> Picture:
    devices = [device for device in scene.devices if device.traffic or device.lost]
    names = [device.short_label or device.label for device in devices]
    links = next(device.traffic.links for device in devices if device.traffic)
    room = scene.width - max(map(cell_len, [links, *names]))
    drawn = gauges.columns([gauges.of_links(device, scene) for device in devices], room)
    rows = [(None, [[Cell(name)], *own]) for name, own in zip(names, drawn, strict=True)]
    return table((links, translatable("sent GB/s"), translatable("received GB/s")), rows, scene.width)


def _selected_gauges(scene: Scene) -> dict[str, gauges.Gauge]:
    device = next((each for each in scene.devices if scene.selected and each.label == scene.selected.key), None)
    own = gauges.of_device(device, scene) if device else {}
    return {name: gauge for name, gauge in own.items() if len(gauge.past) > 1}


def _history(scene: Scene) -> Picture:
    """Draw the selected device's history, two charts per row."""
    width = (scene.width - _CHART_GAP) // 2
    blocks: list[list[Line]] = []
    for name, gauge in _selected_gauges(scene).items():
        title = cut(
            [
                Cell(f"{with_labels(scene.selected.key) if scene.selected else ''} {tr(name)} ", "heading"),
                Cell(gauge.text),
            ],
            width,
        )
        rows = chart(gauge.past, width, _CHART_HEIGHT, gauge.top, gauge.bottom)
        blocks.append([title, *([Cell(row, gauge.tone)] for row in rows)])
        blocks[-1][-1].append(Cell("·" * (width - cell_len(rows[-1])), "muted"))
    pairs = (_side_by_side(blocks[at : at + 2], width) for at in range(0, len(blocks), 2))
    return Picture([line for pair in pairs for line in ([], *pair)][1:])


def _side_by_side(blocks: Sequence[list[Line]], width: int) -> Iterator[Line]:
    for first, *others in zip(*blocks, strict=True):
        yield [*first, Cell(" " * (width + _CHART_GAP - width_of(first))), *(cell for line in others for cell in line)]


def _of_kind(kind: Kind, view: View) -> Panel:
    return Panel(view.name, view.applies, partial(accelerators.overview, kind), view.name, view.probes)


def _of_view(view: View) -> Panel:
    return Panel(view.name, view.applies, view.draw, view.name, view.probes)


_HISTORY = Panel(translatable("Trends"), _selected_gauges, _history, follows_selection=True)
_LINKS = Panel(translatable("Traffic between devices"), _has_link_traffic, _link_traffic)
_RDMA = Panel("RDMA", rdma.VIEW.applies, rdma.overview, rdma.VIEW.name, rdma.VIEW.probes)
_DEVICES = (_of_kind("GPU", accelerators.GPUS), _of_kind("NPU", accelerators.NPUS))
_USUAL = (
    _of_view(ranks.VIEW),
    paces.PANEL,
    *_DEVICES,
    _RDMA,
    _LINKS,
    _of_view(vnpus.VIEW),
    _of_view(load.VIEW),
    Panel(translatable("Timeline"), timeline.VIEW.applies, timeline.from_the_first_fault, timeline.VIEW.name),
)
_FIRST = {
    "Findings": (causes.PANEL,),
    "GPUs": (_HISTORY, _LINKS),
    "NPUs": (_HISTORY, _LINKS),
    "P2P": (_LINKS,),
    "Topology": (_LINKS,),
    "NVLink": (_LINKS,),
    "RDMA": (_of_view(node_map.VIEW),),
}


def under_the_details(view: View) -> list[Panel]:
    return [processes.PANEL] * (view is not processes.VIEW)


def under_the_picture(view: View) -> list[Panel]:
    """Return the panels for a view, most useful first, without the one that repeats the view."""
    return [panel for panel in dict.fromkeys((*_FIRST.get(view.name, ()), *_USUAL)) if panel.view != view.name]
