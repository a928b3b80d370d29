"""A job's settings, each with what it resolves to on this node."""

from collections.abc import Callable, Iterator, Sequence

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, dotted, series, size
from nodetriage.facts.document import Quote
from nodetriage.facts.job import UNLIMITED, Job, Variable
from nodetriage.facts.nccl_choice import (
    automatic_gid,
    chosen_interfaces,
    chosen_ports,
    is_roce,
    level_of,
    visible_interfaces,
)
from nodetriage.facts.node import Node
from nodetriage.facts.rails import rail_qos
from nodetriage.knowledge.variables import meanings
from nodetriage.tui.pictures.model import Cell, Picture, Scene, Spot, View, joined, known
from nodetriage.tui.pictures.table import Entry, cut, table

Rows = Iterator[tuple[Spot, Sequence[Entry]]]


def _devices(job: Job, node: Node) -> str | None:
    ports = chosen_ports(job, node)
    if ports is None or not node.rdma_ports:
        return None
    return (
        f"{count(len(ports), 'port')}: {series((port.label for port in ports), 32)}" if ports else tr("no active port")
    )


def _gids(job: Job, node: Node) -> str | None:
    index, by_kind = job.number("NCCL_IB_GID_INDEX"), dict[str, list[str]]()
    for port in (port for port in chosen_ports(job, node) or () if is_roce(port) and port.gids):
        gid = port.gids.get(automatic_gid(port, job) if index is None or index < 0 else index)
        kind = f"GID {gid.index}, {gid.kind}" + tr(", link-local") * (not gid.address) if gid else tr("an empty slot")
        by_kind.setdefault(kind, []).append(f"{port.label} ({gid.address})" if gid and gid.address else port.label)
    return joined(
        (tr("{kind} on {names}", kind=kind, names=series(names, 32)) for kind, names in by_kind.items()), "; "
    )


def _interface(job: Job, node: Node) -> str | None:
    if (visible := visible_interfaces(job, node)) is None:
        return None
    chosen = chosen_interfaces(job, visible)
    return joined((chosen[0].name, next(iter(chosen[0].addresses or ()), None))) if chosen else tr("no interface")


def _traffic_class(job: Job, node: Node) -> str:
    dscp = (job.number("NCCL_IB_TC") or 0) >> 2 & 63
    lanes = {(qos.priority_of(dscp), qos.priority_of(dscp) in qos.pfc) for qos in rail_qos(node)}
    return joined(
        (
            f"DSCP {dscp}",
            *(
                tr("priority {at}: lossless", at=at) if safe else tr("priority {at}: lossy", at=at)
                for at, safe in sorted(lanes)
            ),
        )
    )


def _gpus(job: Job, node: Node) -> str | None:
    """Resolve CUDA_VISIBLE_DEVICES. CUDA stops at the first entry that names no GPU."""
    labels: list[str] = []
    for entry in (job.value("CUDA_VISIBLE_DEVICES") or "").split(","):
        named = (
            gpu
            for gpu in node.gpus
            if entry.strip() == str(gpu.index) or (entry[4:] and (gpu.uuid or "").startswith(entry))
        )
        if (gpu := next(named, None)) is None:
            break
        labels.append(gpu.label)
    is_comparable = node.gpus and not job.container and not any(gpu.mig for gpu in node.gpus)
    return series(labels, 32) or tr("no GPU") if is_comparable else None


_RESOLVERS: dict[str, Callable[[Job, Node], str | None]] = {
    "NCCL_IB_HCA": _devices,
    "NCCL_IB_GID_INDEX": _gids,
    "NCCL_SOCKET_IFNAME": _interface,
    "NCCL_IB_TC": _traffic_class,
    "NCCL_NET_GDR_LEVEL": lambda job, _: level_of(job.value("NCCL_NET_GDR_LEVEL") or "") or tr("ignored"),
    "CUDA_VISIBLE_DEVICES": _gpus,
}
_CHOSEN_WHEN_UNSET = ("NCCL_IB_HCA", "NCCL_IB_GID_INDEX", "NCCL_SOCKET_IFNAME")


def _row(job: Job, name: str, value: str, resolved: str | None, quote: Quote | None, scene: Scene) -> Rows:
    own = scene.quoting(quote.source, quote.line) if quote else []
    # One line of a script can set many variables.
    findings = [each for each in own if each.component == name or name in each.title] or scene.about(name)
    findings = findings or [each for each in own if quote and "=" not in quote.text.replace("=", "", 1)]
    meaning = tr(meanings()[name].means) if name in meanings() else None
    rows = known(
        (tr("Value"), value), (tr("Gives"), resolved), (tr("Means"), meaning), (tr("Set in"), quote and job.name)
    )
    spot = Spot(f"{job.name} {name}", name, rows, findings, [quote])
    gives = Cell(resolved, "info") if resolved else Cell(meaning or "", "muted")
    shown = cut([Cell(value, None if quote else "muted")], scene.width // 4)
    yield spot, [Cell("!" * bool(spot.tone), spot.tone), Cell(name, spot.tone), shown, gives]


def _rows(job: Job, scene: Scene) -> Rows:
    node = scene.node

    def resolved(variable: Variable) -> str | None:
        if variable.value is None:
            return tr("known only once the script runs")
        return _RESOLVERS[variable.name](job, node) if variable.name in _RESOLVERS and variable.value else None

    for name, variable in sorted(job.variables.items(), key=lambda entry: (entry[0] not in _RESOLVERS, entry[0])):
        value = "?" if variable.value is None else variable.value
        yield from _row(job, name, value, resolved(variable), variable.quote, scene)
    for name in _CHOSEN_WHEN_UNSET if job.complete else ():
        if name not in job.variables and (chosen := _RESOLVERS[name](job, node)):
            yield from _row(job, name, tr("unset"), chosen, None, scene)
    for name, amount in (("memlock", job.memlock), ("stack", job.stack), ("/dev/shm", job.shm)):
        if amount:
            value = tr("unlimited") if amount.bytes == UNLIMITED else size(amount.bytes)
            yield from _row(job, name, value, None, amount.quote, scene)
    for name, library in job.libraries.items():
        version = dotted(library.version) if library.version else tr("found") if library.path else tr("not found")
        yield from _row(job, name, version, library.path, library.quote, scene)


def _jobs(scene: Scene) -> list[Job]:
    """Return the jobs to show. A login shell with no job variables is not one."""
    return [
        job
        for job in scene.node.jobs
        if (job.kind != "shell" and (job.variables or job.memlock or job.shm))
        or any(name.startswith(("NCCL_", "HCCL_", "CUDA_VISIBLE", "ASCEND_")) for name in job.variables)
    ]


def _draw(scene: Scene) -> Picture:
    jobs, rows = _jobs(scene), list[tuple[Spot, Sequence[Entry]]]()
    for job in jobs:
        if len(jobs) > 1:
            spot = Spot(job.name, job.name, [(tr("Kind"), job.kind)], quotes=[job.quote])
            rows.append((spot, ["", Cell(job.name, "heading"), "", ""]))
        rows += _rows(job, scene)
    return table(
        ("", translatable("setting"), translatable("value"), translatable("resolves to, or means")),
        rows,
        scene.width,
        gap=1,
    )


VIEW = View(translatable("Job"), _jobs, _draw, ("job.",), share=0.65, across=True)
