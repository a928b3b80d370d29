"""Plans how to stop everything that holds some GPUs, and lists what cannot be stopped."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.facts.gpu import Gpu
from nodetriage.facts.host import (
    AGENT_UNITS,
    FABRIC_MANAGER_PROCESS,
    IMEX_UNIT,
    MONITOR_UNITS,
    PERSISTENCE_PROCESS,
    PERSISTENCE_UNIT,
    Holder,
)
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.conditions import drained, on_the_host, why_unread
from nodetriage.fixes.engine.plan import Condition, Step

GPU_SOURCES = ("holders", "schedulers")
_MONITOR_PROCESSES = {"nv-hostengine": "DCGM", "dcgm-exporter": translatable("the DCGM exporter")}
# Ending one of these processes does not help, because its parent restarts it.
_PERMANENT = {
    "nvidia-device-p": translatable("the Kubernetes device plugin: take its pod off this node"),
    "gpu-feature-dis": translatable("GPU feature discovery: take its pod off this node"),
    "Xorg": translatable("a display server: stop the display manager"),
    "gnome-shell": translatable("a desktop session: stop the display manager"),
}


class Quiesced(Struct, frozen=True):
    steps: list[Step]
    conditions: list[Condition]
    jobs: list[Holder]
    units: list[str]
    stopped: list[str]  # what is stopped, in words


def gpu_id(gpu: Gpu) -> str:
    """Identify a GPU by UUID or address. Its index can change at a reboot, and differs from CUDA's."""
    return gpu.uuid or gpu.bus_id or f"UUID-OF-{gpu.label}"


def stop_unit(unit: str) -> Step:
    name = unit.removesuffix(".service")
    no_start = tr("Read why it does not start in `journalctl -u {name}`, and fix that.", name=name)
    no_stop = tr(
        "Read why it does not stop in `systemctl status {name}`. Stop it yourself, and run the fix again.", name=name
    )
    start = Step(tr("Start {name} again", name=name), ("systemctl", "start", unit), timeout=300, if_failed=no_start)
    return Step(tr("Stop {name}", name=name), ("systemctl", "stop", unit), restore=start, if_failed=no_stop)


def persistence(gpu: Gpu, on: bool) -> Step:
    title = (
        tr("Turn persistence mode on for {gpu}", gpu=gpu.label)
        if on
        else tr("Turn persistence mode off for {gpu}", gpu=gpu.label)
    )
    return Step(title, ("nvidia-smi", "-i", gpu_id(gpu), "-pm", str(int(on))))


def holders_of(node: Node, gpus: Sequence[Gpu]) -> list[Holder]:
    """Return the processes that hold these GPUs. The N of /dev/nvidiaN is the minor number, not the index."""
    minors = {gpu.minor for gpu in gpus}
    return [holder for holder in node.host.holders if minors & set(holder.minors)]


def _is_infrastructure(holder: Holder) -> bool:
    return holder.unit in (*AGENT_UNITS, *MONITOR_UNITS, IMEX_UNIT) or holder.name in (
        FABRIC_MANAGER_PROCESS,
        PERSISTENCE_PROCESS,
        *_MONITOR_PROCESSES,
        *_PERMANENT,
    )


def jobs_on(node: Node, gpus: Sequence[Gpu]) -> list[Holder]:
    return jobs_among(holders_of(node, gpus))


def jobs_among(holders: Sequence[Holder]) -> list[Holder]:
    return [holder for holder in holders if not _is_infrastructure(holder)]


def nothing_depends_on(node: Node, stopping: Sequence[str], stopped: Sequence[str] = ()) -> Iterator[Condition]:
    """Require that no running unit depends on these. systemd would stop it too, and would not start it again."""
    units = node.host.units
    dependents = {name for own in stopping if own in units for name in units[own].dependents} - {*stopping, *stopped}
    # NVSM's own units restart with it.
    running = sorted(
        name for name in dependents if not name.startswith("nvsm") and (name not in units or units[name].active)
    )
    if running:
        remedy = tr(
            "Stopping {stopping} would also stop {running}: stop that yourself first.",
            stopping=series(stopping),
            running=series(running),
        )
        yield Condition(tr("No other service would stop"), False, remedy)


def holders_known(node: Node, gpus: Sequence[Gpu]) -> Condition:
    unread = why_unread(node, "holders")
    if not unread and (nameless := [gpu.label for gpu in gpus if gpu.minor is None]):
        unread = tr("the device file of {nameless} is not known", nameless=series(nameless))
    return Condition(tr("Every process that holds these GPUs is known"), None if unread else True, unread or "")


def quiesce(node: Node, gpus: Sequence[Gpu]) -> Quiesced:
    """Plan how to free the GPUs. The caller handles fabric manager, since only some resets need it stopped."""
    holders = holders_of(node, gpus)
    held_by = {holder.unit for holder in holders}
    jobs = jobs_on(node, node.gpus if IMEX_UNIT in held_by else gpus)  # IMEX serves every GPU
    active = {name for name, unit in node.host.units.items() if unit.active}
    # A monitor that holds nothing right now can open a GPU at its next poll.
    units = [unit for unit in AGENT_UNITS if unit in held_by]
    units += [unit for unit in MONITOR_UNITS if unit in active or unit in held_by]
    units += [IMEX_UNIT] * (IMEX_UNIT in held_by)
    persistent = [gpu for gpu in gpus if gpu.persistence]
    others = [gpu for gpu in gpus if not gpu.persistence]
    if PERSISTENCE_UNIT in active and any(h.name == PERSISTENCE_PROCESS for h in holders_of(node, others)):
        units.append(PERSISTENCE_UNIT)
    steps = [stop_unit(unit) for unit in units if unit != PERSISTENCE_UNIT]
    for gpu in persistent:
        off = persistence(gpu, on=False)
        steps.append(Step(off.title, off.argv, restore=persistence(gpu, on=True)))
    steps += [stop_unit(unit) for unit in units if unit == PERSISTENCE_UNIT]
    conditions = [
        *on_the_host(node),
        *_identified(node, gpus),
        holders_known(node, gpus),
        *_blockers(node, holders, units),
        *nothing_depends_on(node, units),
        *drained(node, jobs),
    ]
    stopped = [unit.removesuffix(".service") for unit in units] + [tr("persistence mode")] * bool(persistent)
    return Quiesced(steps, conditions, jobs, units, stopped)


def _identified(node: Node, gpus: Sequence[Gpu]) -> Iterator[Condition]:
    text = tr("The driver answers for each GPU")
    if lost := [gpu.label for gpu in gpus if gpu.unreachable or not gpu.known_to_driver]:
        yield Condition(
            text, False, tr("A reset cannot reach {lost}: power-cycle the node instead.", lost=series(lost))
        )
    elif unread := why_unread(node, "gpu"):
        yield Condition(text, None, unread)
    elif not gpus or not all(gpu.uuid or gpu.bus_id for gpu in gpus):
        yield Condition(text, None, tr("a GPU has neither a UUID nor a PCI address"))
    else:
        yield Condition(text, True)


def _blockers(node: Node, holders: list[Holder], stopped: list[str]) -> Iterator[Condition]:
    text = tr("Nothing holds the GPUs that this fix cannot stop")
    found = [
        tr("{holder} is {what}", holder=holder, what=tr(_PERMANENT[holder.name]))
        for holder in holders
        if holder.name in _PERMANENT
    ]
    found += [
        tr(
            "{holder} is {monitor} outside any systemd unit that nodetriage knows: stop it yourself",
            holder=holder,
            monitor=tr(_MONITOR_PROCESSES[holder.name]),
        )
        for holder in holders
        if holder.name in _MONITOR_PROCESSES
        and holder.unit not in stopped
        and (holder.unit or holder.container or not stopped)
    ]
    # With modeset=0, the usual setting on servers, nvidia_drm does not open the GPUs.
    if node.host.modules and node.host.modules.find("nvidia_drm") and node.host.drm_modeset is not False:
        found.append(tr("the nvidia_drm module holds every GPU: unload it with `modprobe -r nvidia_drm`"))
    unread = why_unread(node, "modules", "holders")
    yield Condition(text, False if found else None if unread else True, "; ".join(found) or unread or "")
