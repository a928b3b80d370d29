"""Peer access and distance, from each GPU to each other device."""

from nodetriage.base.language import in_sense, tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.gpu import Cell as MatrixCell
from nodetriage.facts.gpu import Gpu, Matrix
from nodetriage.facts.node import Node
from nodetriage.facts.topology import distance, rdma_cards
from nodetriage.facts.vendors.nvidia import view
from nodetriage.tui.pictures.accelerators import accelerator_spot
from nodetriage.tui.pictures.model import Cell, Picture, Scene, Spot, View, joined, width_of
from nodetriage.tui.pictures.table import table

# Source: the legends of `nvidia-smi topo`.
_MEANINGS = {
    "OK": translatable("supported"),
    "NS": translatable("not supported"),
    "CNS": translatable("not supported by this chipset"),
    "GNS": translatable("not supported by this GPU"),
    "TNS": translatable("not supported in this topology"),
    "DR": translatable("disabled by a registry key"),
    "U": translatable("unknown to the driver"),
    "PIX": translatable("across at most one PCIe switch"),
    "PXB": translatable("across several PCIe switches, not through the CPU"),
    "PHB": translatable("through the CPU"),
    "NODE": translatable("between two PCIe host bridges of one NUMA node"),
    "SYS": translatable("between NUMA nodes"),
}


def _explained(value: str) -> str:
    meaning = (
        tr("over {number} NVLinks", number=value[2:])
        if value[:2] == "NV" and value[2:].isdecimal()
        else tr(_MEANINGS.get(value, ""))
    )
    return joined((value, meaning), ", ")


def _row_name(label: str, scene: Scene) -> Cell:
    gpu = scene.node.gpu(label)
    return Cell(label, None, accelerator_spot(view(gpu, scene.node), scene) if gpu else None)


def _blamed(row: str, column: str, scene: Scene, probe: str) -> list[Finding]:
    found = scene.about(row, column, probes=(probe,))
    return [each for each in found if {row, column} <= set(each.devices) or len(each.devices) == 1]


def _capability(matrix: Matrix) -> str:
    words = {"read": tr(in_sense("P2P", "read")), "write": tr(in_sense("P2P", "write"))}
    return words.get(matrix.capability or "", matrix.capability or matrix.source)


def _peer_cell(row: str, column: str, scene: Scene) -> Cell:
    given = [(matrix, matrix.cells[row, column]) for matrix in scene.node.p2p if (row, column) in matrix.cells]
    if row == column:
        return Cell("-", "muted", Spot(f"{row} {row}", tr("{row} itself", row=row)))
    value = next((cell.value for _, cell in given if cell.value != "OK"), "OK" if given else "?")
    by_value: dict[str, list[str]] = {}
    for matrix, cell in given:
        by_value.setdefault(cell.value, []).append(_capability(matrix))
    said = joined((f"{series(dict.fromkeys(names))}: {_explained(each)}" for each, names in by_value.items()), "; ")
    findings = _blamed(row, column, scene, "gpu.p2p") if value != "OK" else []
    quotes = [cell.quote for _, cell in given]
    spot = Spot(
        f"{row} {column}",
        tr("{row} to {column}", row=row, column=column),
        [(tr("Access"), said or tr("not read"))],
        findings,
        quotes,
    )
    tone = spot.tone or {"OK": "ok", "?": "unknown"}.get(value, "muted")
    return Cell(value + "!" * bool(spot.tone), tone, spot)


def _draw_peers(scene: Scene) -> Picture:
    gpus = list(dict.fromkeys(label for matrix in scene.node.p2p for label in matrix.gpus))
    rows = [(None, [_row_name(row, scene), *(_peer_cell(row, column, scene) for column in gpus)]) for row in gpus]
    return table((translatable("to GPU"), *(label.removeprefix("GPU") for label in gpus)), rows, scene.width, gap=3)


def _nvlinks_between(one: Gpu, other: Gpu) -> int:
    links = [gpu.nvlink.active if gpu.nvlink else [] for gpu in (one, other)]
    direct = sum(link.peer is not None and link.peer == other.bus_id for link in links[0])
    return direct or min(sum(link.to_switch for link in own) for own in links)


def _topology(node: Node) -> Matrix | None:
    """Return the matrix of `topo -m`, or else build one from the links and the PCI tree, unless that is a guest's."""
    placed = {gpu: node.pci[gpu.bus_id] for gpu in node.gpus if gpu.bus_id in node.pci and node.pci[gpu.bus_id].parent}
    if node.topologies or not placed or node.host.in_vm:
        return next(iter(node.topologies), None)
    devices = {gpu.label: device for gpu, device in placed.items()} | rdma_cards(node)
    matrix = Matrix("the PCI tree", list(devices))
    for gpu, own in placed.items():
        for label, device in devices.items():
            links = _nvlinks_between(gpu, peer) if (peer := node.gpu(label)) else 0
            quote = gpu.nvlink.quote if links and gpu.nvlink else device.quote
            matrix.cells[gpu.label, label] = MatrixCell(f"NV{links}" if links else distance(own, device, node), quote)
    return matrix if len(devices) > 1 else None


def _links_were_read(node: Node, *labels: str) -> bool:
    return all(gpu.nvlink for gpu in node.gpus if gpu.label in labels)


def _column_name(label: str, cards: list[str]) -> str:
    """Shorten a label for a column. A GPU without an index is named by its bus."""
    if label in cards:
        return f"N{cards.index(label)}"
    return label.split(":")[-2] if ":" in label else f"G{label.removeprefix('GPU')}"


def _distance_cell(row: str, column: str, matrix: Matrix, scene: Scene) -> Cell:
    cell = matrix.cells.get((row, column))
    if row == column or cell is None:
        return Cell(
            "-" if row == column else "?",
            "muted",
            Spot(f"{row} {column}", tr("{row} to {column}", row=row, column=column)),
        )
    findings = _blamed(row, column, scene, "nvlink.") if column in matrix.gpus else []
    findings += scene.about(row, probes=("pcie.topology",)) if column not in matrix.gpus else []
    is_pcie_only = column in matrix.gpus and not scene.node.topologies and not _links_were_read(scene.node, row, column)
    path = _explained(cell.value) + tr(". This is the PCIe path; NVLinks were not read") * is_pcie_only
    spot = Spot(
        f"{row} {column}", tr("{row} to {column}", row=row, column=column), [(tr("Path"), path)], findings, [cell.quote]
    )
    tone = spot.tone or ("ok" if cell.value.startswith("NV") else "info" if cell.value in ("PIX", "PXB") else "muted")
    return Cell(cell.value + "!" * bool(spot.tone), tone, spot)


def _block(matrix: Matrix, columns: list[str], scene: Scene, short: bool = False) -> Picture:
    cards = [label for label in matrix.labels if label not in matrix.gpus]
    names = [_column_name(label, cards) for label in columns]
    rows = []
    for row in matrix.gpus:
        cells = [_distance_cell(row, column, matrix, scene) for column in columns]
        if short:
            cells = [Cell(cell.text.replace("NV", "").replace("NODE", "NOD"), cell.tone, cell.spot) for cell in cells]
        rows.append((None, [_row_name(row, scene), *cells]))
    kinds = joined(
        ("GPU" * any(each in matrix.gpus for each in columns), "NIC" * any(each in cards for each in columns)), "/"
    )
    return table((kinds, *names), rows, scene.width)


def _draw_topology(scene: Scene) -> Picture:
    """Draw the topology. If it is too wide, the NICs get their own matrix, and NV18 becomes 18."""
    matrix = _topology(scene.node)
    assert matrix
    cards = [label for label in matrix.labels if label not in matrix.gpus]
    whole = _block(matrix, [*matrix.gpus, *cards], scene)
    if width_of(whole.heading or []) <= scene.width:
        return whole
    blocks = [_block(matrix, columns, scene, short=len(columns) > 14) for columns in (matrix.gpus, cards) if columns]
    return Picture([line for block in blocks for line in (block.heading or [], *block.lines)])


P2P = View("P2P", lambda scene: scene.node.p2p, _draw_peers, ("gpu.p2p",))
TOPOLOGY = View(
    translatable("Topology"), lambda scene: _topology(scene.node), _draw_topology, ("nvlink.pairs", "pcie.topology")
)
