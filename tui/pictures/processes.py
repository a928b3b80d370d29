"""A row for each process that holds an accelerator: jobs first, and then the services."""

from collections.abc import Iterator

from nodetriage.base.language import in_sense, tr, translatable
from nodetriage.base.text import size
from nodetriage.facts.accelerator import Accelerator, Process
from nodetriage.render.blame import rank_set
from nodetriage.tui.pictures.model import Cell, Panel, Picture, Scene, Spot, View, known
from nodetriage.tui.pictures.table import Entry, cut, table

_MEMORY_COLUMN = {"GPU": in_sense("GPU", "memory"), "NPU": in_sense("NPU", "memory")}
_MEMORY_ROW = {"GPU": in_sense("GPU", "Memory"), "NPU": in_sense("NPU", "Memory")}
_Uses = list[tuple[Accelerator, Process]]  # the devices that one process uses


def _by_process(scene: Scene) -> list[_Uses]:
    by_pid: dict[int, _Uses] = {}
    for device in scene.devices:
        for process in device.processes:
            by_pid.setdefault(process.pid, []).append((device, process))
    return sorted(by_pid.values(), key=lambda uses: uses[0][1].is_service)


def _devices(uses: _Uses) -> str:
    """List the devices, as in GPU0-7 if each name is its kind and a number."""
    names, kind = [device.short_label or device.label for device, _ in uses], uses[0][0].kind
    numbers = [name.removeprefix(kind) for name in names]
    return kind + rank_set(map(int, numbers), 16) if all(map(str.isdecimal, numbers)) else " ".join(names)


def _belongs_to(process: Process) -> Iterator[str]:
    if holder := process.holder:
        yield from [tr("Slurm job {job}", job=holder.slurm_job)] * bool(holder.slurm_job)
        yield from [tr("container {container}", container=holder.container)] * bool(holder.container)
        yield from [tr("service")] * process.is_service


def _row(uses: _Uses) -> tuple[Spot, list[Entry]]:
    process = uses[0][1]
    holder, amounts = process.holder, [(device, each.memory) for device, each in uses if each.memory is not None]
    command, user = (holder.command, holder.user) if holder else (process.name, "")
    details = known(
        (tr("Command"), command),
        (tr("User"), user),
        (tr("Slurm job"), holder and holder.slurm_job),
        (tr("Container"), holder and holder.container),
        (tr("Unit"), holder and holder.unit),
        (tr(in_sense("a device open", "Holds")), ", ".join(device.label for device, _ in uses)),
        (
            tr(_MEMORY_ROW[uses[0][0].kind]),
            "\n".join(
                tr("{amount:,.0f} MiB on {device}", amount=amount, device=device.label) for device, amount in amounts
            ),
        ),
    )
    memory = size(int(sum(amount for _, amount in amounts) * 2**20)) if amounts else ""
    texts = (str(process.pid), user, _devices(uses), memory, next(_belongs_to(process), ""), command)
    spot = Spot(f"pid {process.pid}", f"pid {process.pid}: {process.name}", details)
    return spot, [Cell(text, "muted" if process.is_service else None) for text in texts]


def _gap(scene: Scene) -> str | None:
    """Explain why the list may be incomplete, so that a short list is not mistaken for an idle node."""
    if all(device.all_processes_seen for device in scene.devices):
        return None
    if not scene.node.whole:
        return tr("Saved output may not show every process.")
    if not scene.node.capture.origin.privileged:
        return tr("Only root sees the processes of other users.")
    return tr("Some processes may be hidden.")


def _draw(scene: Scene) -> Picture:
    memory = _MEMORY_COLUMN[scene.devices[0].kind]
    columns = ["pid", translatable("user"), translatable("devices"), memory]
    columns += [translatable("belongs to"), translatable("command")]
    picture = table(columns, [_row(uses) for uses in _by_process(scene)], scene.width)
    gap = _gap(scene)
    notes = [None if picture.lines else tr("No process was seen.") if gap else tr("No process holds a device."), gap]
    lines = [*picture.lines, *(cut([Cell(note, "muted")], scene.width) for note in notes if note)]
    return Picture(lines, picture.heading if picture.lines else None)


def _are_listed(scene: Scene) -> bool:
    return any(device.processes for device in scene.devices)


VIEW = View(translatable("Processes"), lambda scene: scene.is_wide and _are_listed(scene), _draw)
PANEL = Panel(
    translatable("Processes"),
    lambda scene: _are_listed(scene) or (scene.node.whole and scene.devices),
    _draw,
    VIEW.name,
)
