"""A cell for each NVLink of each GPU."""

from nodetriage.base.language import in_sense, tr, translatable
from nodetriage.facts.gpu import Gpu
from nodetriage.facts.vendors.nvidia import view
from nodetriage.tui.pictures.accelerators import accelerator_spot
from nodetriage.tui.pictures.model import Cell, Picture, Scene, Spot, View, joined, known
from nodetriage.tui.pictures.table import table


def _linked(scene: Scene) -> list[Gpu]:
    gpus = [gpu for gpu in scene.node.gpus if gpu.unreachable or (gpu.nvlink and not gpu.nvlink.unsupported)]
    return gpus if any(gpu.nvlink for gpu in gpus) else []


def _link(gpu: Gpu, number: int, scene: Scene) -> Cell:
    key, report = tr("{gpu} link {number}", gpu=gpu.label, number=number), gpu.nvlink
    link = report.links.get(number) if report else None
    if report is None or (link is None and not report.all_inactive):
        lost = scene.about(gpu.label) if gpu.unreachable else []
        return Cell("?", "unknown", Spot(key, key, [(tr("State"), tr("not read"))], lost, [gpu.quote]))
    errors = {kind: entry for (own, kind), entry in gpu.link_errors.items() if own == number}
    quotes = [link.quote if link else report.all_inactive, *(quote for _, quote in errors.values())]
    found = scene.about(gpu.label, probes=("nvlink.links", "nvlink.errors"))
    counted = joined(f"{value} {kind}" for kind, (value, _) in errors.items() if value)
    if link and link.active:
        own = [finding for finding in found if any(quote in finding.evidence for quote in quotes)]
        peer = scene.node.gpu_at(link.peer)
        far_end = tr("an NVSwitch") if link.to_switch else peer.label if peer else link.peer
        told = joined(
            (tr("active"), link.speed and f"{link.speed:g} GB/s", far_end and tr("to {far_end}", far_end=far_end))
        )
        spot = Spot(
            key, key, known((tr("State"), told), (tr("Errors"), counted or tr("none") * bool(errors))), own, quotes
        )
        return Cell(tr(in_sense("in two cells", "up")) + "!" * bool(spot.tone), spot.tone or "ok", spot)
    down = [finding for finding in found if finding.probe == "nvlink.links" and finding.is_fault]
    spot = Spot(
        key, key, known((tr("State"), tr("down") if down else tr("not in use")), (tr("Errors"), counted)), down, quotes
    )
    return Cell("X!", "critical", spot) if down else Cell("-", "muted", spot)


def _draw(scene: Scene) -> Picture:
    gpus, rows = _linked(scene), []
    numbers = sorted({number for gpu in gpus if gpu.nvlink for number in gpu.nvlink.links})
    for gpu in gpus:
        active, spot = gpu.nvlink.active if gpu.nvlink else [], accelerator_spot(view(gpu, scene.node), scene)
        expected = f"/{gpu.model.links}" if gpu.model and gpu.model.links else ""
        speeds = [link.speed for link in active if link.speed]
        total = Cell(tr("LOST"), "critical") if gpu.unreachable else Cell(f"{len(active)}{expected}")
        links = [_link(gpu, number, scene) for number in numbers]
        rows.append((None, [Cell(gpu.label, None, spot), *links, total, Cell(f"{min(speeds):g}" if speeds else "")]))
    return table((translatable("link"), *map(str, numbers), translatable("active"), "GB/s"), rows, scene.width)


VIEW = View("NVLink", _linked, _draw, ("nvlink.links", "nvlink.errors"))
