"""Each chip as a bar of its AI cores, split into its vNPUs, beside what Kubernetes advertises."""

from collections.abc import Iterator
from itertools import zip_longest

from nodetriage.base.language import in_sense, tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.vnpu import Partition, Vnpu
from nodetriage.facts.vnpu_supply import supplies
from nodetriage.knowledge import vnpu_resources as resources
from nodetriage.tui.pictures.model import Cell, Line, Picture, Scene, Spot, View, known, width_of
from nodetriage.tui.pictures.table import Entry, table

_BAR_WIDTH = 40
_USES = {
    True: ("#", "ok", translatable("in use")),
    False: ("-", "info", translatable("idle")),
    None: ("?", "unknown", translatable("use not known")),
}
_MARKS = translatable("# in use, - idle, . free")
_PROBES = ("vnpu", "runtime", "plugin", "allocatable", "device-info", "volcano", "workloads")


def _stale(scene: Scene) -> list[Finding]:
    return [finding for finding in scene.report.findings if finding.probe == "ascend.allocatable"]


def _chip(partition: Partition, scene: Scene, key: str) -> Spot:
    cores = partition.resources.get("AICORE")
    rows = known(
        (tr("Free"), cores and tr("{free} of {total} AI cores", free=cores.free, total=cores.total)),
        (
            tr("Room for"),
            series(template.name for template in partition.still_fits()) or tr("nothing more") * bool(cores),
        ),
        (
            tr("vNPUs"),
            series(f"{vnpu.id} ({vnpu.template_name})" for vnpu in partition.vnpus) or tr("none: it is not split"),
        ),
        (tr("Marks"), tr(_MARKS)),
    )
    findings = scene.about(partition.label, probes=("ascend.vnpu",))
    return Spot(f"{partition.label} {key}", partition.label, rows, findings, [partition.quote])


def _segment(vnpu: Vnpu, partition: Partition, width: int, scene: Scene) -> Cell:
    (mark, tone, use), resource = _USES[vnpu.in_use], partition.resource_of(vnpu)
    is_stale = any(supply.is_stale and supply.resource == resource for supply in supplies(scene.node))
    rows = known(
        (tr("Template"), f"{vnpu.template_name}, {tr(use)}"), (tr("Resource"), resource), (tr("Marks"), tr(_MARKS))
    )
    title = tr("vNPU {id} on {chip}", id=vnpu.id, chip=partition.label)
    spot = Spot(f"vNPU {vnpu.id} on {partition.label}", title, rows, _stale(scene) * is_stale, [vnpu.quote])
    name, room = vnpu.template_name, width - 3
    label = next((each for each in (name, name.removeprefix("vir"), name[3:5]) if len(each) <= room), "")
    return Cell(f"[{mark}" if width < 3 else f"[{label.ljust(width - 2, mark)}]", tone, spot)


def _bar(partition: Partition, scene: Scene) -> Line:
    cores, rest = partition.resources.get("AICORE"), _chip(partition, scene, "rest")
    if not (cores and cores.total):
        listed = [_segment(vnpu, partition, len(vnpu.template_name) + 3, scene) for vnpu in partition.vnpus]
        return listed or [Cell(tr("size not given"), "muted", rest)]
    bar: Line = []
    used = 0
    for vnpu in partition.vnpus:
        template = partition.template_of(vnpu)
        used += template.cores if template else 0
        bar.append(_segment(vnpu, partition, _BAR_WIDTH * used // cores.total - width_of(bar), scene))
    # Cores that are neither free nor listed, as in a table that was cut short.
    taken = min(_BAR_WIDTH * (cores.total - cores.free) // cores.total, _BAR_WIDTH)
    bar.append(Cell("?" * (taken - width_of(bar)), "unknown", rest))
    return [*bar, Cell("." * (_BAR_WIDTH - width_of(bar)), "muted", rest)]


def _advertised(scene: Scene) -> Iterator[list[Entry]]:
    node, here = scene.node, scene.node.kubernetes.here
    if here is None:
        return
    compared, manager = supplies(node) if node.partitions else [], node.kubernetes.manager(here)
    note = (tr(in_sense("vNPU", "Made by")), manager and tr("{manager}, on demand", manager=manager))
    is_stale = any(supply.is_stale for supply in compared)
    for supply in compared:
        surplus = supply.exact and (supply.allocatable or 0) > supply.existing  # a chip that is no longer whole
        is_wrong = supply.is_stale or (is_stale and surplus)
        exist, allocatable = f"{supply.existing}{'+' * (not supply.exact)}", supply.allocatable
        rows = known(
            (tr("Exist"), exist),
            (
                "K8s",
                allocatable is not None and tr("{number} allocatable on {node}", number=allocatable, node=here.label),
            ),
            note,
        )
        spot = Spot(supply.resource, supply.resource, rows, _stale(scene) * is_wrong, [here.quote])
        kind = resources.short(supply.resource).partition("-")[2] or tr("whole chip")
        texts = (kind, exist, f"{'?' if allocatable is None else allocatable}{'!' * is_wrong}")
        yield [Cell(texts[0], "warning" if is_wrong else None, spot), *texts[1:]]
    for name, number in here.offered.items() if not compared else ():
        spot = Spot(
            name,
            name,
            known(("K8s", tr("{number} allocatable on {node}", number=number, node=here.label)), note),
            quotes=[here.quote],
        )
        yield [Cell(resources.short(name), None, spot), "", str(number)]


def _draw(scene: Scene) -> Picture:
    chips: list[list[Entry]] = [
        [
            Cell("?" if each.card is None else f"{each.card}/{each.chip}", None, _chip(each, scene, "")),
            _bar(each, scene),
        ]
        for each in scene.node.partitions
    ]
    pairs = zip_longest(chips, _advertised(scene))
    rows = [(None, [*(chip or ["", ""]), *(supply or ["", "", ""])]) for chip, supply in pairs]
    return table(
        (translatable("chip"), translatable("AI cores"), translatable("type"), translatable("exist"), "K8s"),
        rows,
        scene.width,
    )


def _applies(scene: Scene) -> bool:
    here = scene.node.kubernetes.here
    return bool(any(each.vnpus for each in scene.node.partitions) or (here and here.offered))


VIEW = View(translatable("vNPUs"), _applies, _draw, tuple(f"ascend.{name}" for name in _PROBES))
