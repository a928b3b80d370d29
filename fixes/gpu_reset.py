"""gpu-reset. The nvidia-smi manual and the Fabric Manager guide decide which GPUs are reset together."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.gpu import Gpu
from nodetriage.facts.host import FABRIC_MANAGER_UNIT
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.plan import Condition, Fix, Plan, Step, translated
from nodetriage.fixes.engine.quiesce import GPU_SOURCES, gpu_id, nothing_depends_on, quiesce, stop_unit
from nodetriage.knowledge.gpu_models import at_least
from nodetriage.probes.nvlink.fabric_manager import is_needed, is_running, versions_differ

VERIFY = (
    "gpu.driver",
    "gpu.inventory",
    "gpu.xid",
    "gpu.memory",
    "gpu.recovery",
    "nvlink.sxid",
    "gpu.p2p",
    "nvlink.links",
    "nvlink.fabric-manager",
    "nvlink.fabric",
)
SETTLING = ("fabric-not-registered", "nvlink-down")
_IN_USE = translatable(
    "Something opened a GPU after it was checked. Find it with `fuser -v /dev/nvidia*`, and run the fix again."
)
_OBSTACLES = {"in use by another": _IN_USE}
_HINTS = {
    "not supported": translatable("This GPU cannot be reset from here, as in most virtual machines. Reboot instead.")
}


def guest_warning(node: Node) -> str:
    """Warn that a guest's reset may be refused. Some clouds allow it, and only an attempt shows which."""
    return (
        " "
        + tr(
            "This is a virtual machine, whose host may refuse the reset. The fix then stops and restores the "
            "services, but ended jobs stay ended, and the machine needs a reboot."
        )
    ) * bool(node.host.in_vm)


def _reset_step(gpus: Sequence[Gpu] | None) -> Step:
    """Return the step that resets these GPUs or, given None, every GPU and NVSwitch."""
    what = series(gpu.label for gpu in gpus) if gpus else tr("all GPUs and NVSwitches")
    target = ("-i", ",".join(map(gpu_id, gpus))) if gpus else ()
    argv = ("nvidia-smi", "-r", *target)
    return Step(
        tr("Reset {what}", what=what),
        argv,
        timeout=300,
        must_finish=True,
        hints=translated(_HINTS),
        obstacles=translated(_OBSTACLES),
    )


def reset_steps(node: Node, gpus: Sequence[Gpu] | None) -> list[Step]:
    """Return the reset and, where needed, a step that notes it in the kernel log.

    A reset logs nothing itself. Our line tells later checks that the Xids above it are history.
    """
    addresses = [gpu.bus_id for gpu in gpus or node.gpus]
    if not any(
        event.current and (event.kind == "sxid" or event.device in addresses)
        for event in node.events
        if event.kind in ("xid", "sxid")
    ):
        return [_reset_step(gpus)]
    note = "".join(f"nodetriage: reset GPU {address}\n" for address in (addresses if gpus else ["all"]))
    return [_reset_step(gpus), Step(tr("Note the reset in the kernel log"), ("tee", "-a", "/dev/kmsg"), content=note)]


def stop_fabric_manager(node: Node) -> Step:
    """Stop fabric manager. From Hopper on, a reset must follow, because restarting it without one does harm."""
    step = structs.replace(stop_unit(FABRIC_MANAGER_UNIT), needs_idle_gpus=True)
    if all(gpu.generation and not at_least(gpu.generation, "Hopper") for gpu in node.gpus):
        return step
    caveat = tr(
        "Fabric manager was stopped and no reset is known to have followed, which can break NVLink "
        "multicast: reset all GPUs or reboot before jobs return."
    )
    return structs.replace(step, commits=caveat)


def linked_peers(node: Node, first: Gpu) -> list[Gpu]:
    """Return `first` and every GPU linked to it by NVLink, directly or not. If links are unknown, return all GPUs."""
    group = [first]
    for gpu in group:  # the list grows as peers are found
        report = gpu.nvlink
        if (
            report is None
            or report.error
            or (gpu.is_sxm and report.inactive)
            or any(not link.peer for link in report.active)
        ):
            has_links = gpu.model is None or gpu.model.links or gpu.is_sxm or (report and report.active)
            return list(node.gpus) if has_links else group
        peers = {link.peer for link in report.active}
        group += [other for other in node.gpus if other.bus_id in peers and other not in group]
    return [gpu for gpu in node.gpus if gpu in group]


def fabric_manager_can_restart(node: Node) -> Iterator[Condition]:
    unit, text = node.host.units.get(FABRIC_MANAGER_UNIT), tr("Fabric manager will start again")
    if versions_differ(node):
        yield Condition(text, False, tr("Its version differs from the driver's: install the matching package first."))
    elif is_running(node) and not (unit and unit.active):
        yield Condition(text, False, tr("It runs outside systemd, as in a driver container: restart that container."))


def _batches(node: Node, targets: list[Gpu]) -> tuple[list[list[Gpu]] | None, str]:
    """Return the GPUs for each reset command (None for the whole board at once), and the reason."""
    modern = all(at_least(gpu.generation, "Ampere") for gpu in targets)
    if is_needed(node):
        if not modern:
            return None, tr("Before Ampere, GPUs on NVSwitch can only be reset together.")
        if not is_running(node):
            return None, tr("With fabric manager down, GPUs on NVSwitch can only be reset together.")
        if len(targets) == len(node.gpus):
            return (
                None,
                tr("All GPUs are affected, so the board is reset as a whole with fabric manager stopped."),
            )
        return [[gpu] for gpu in targets], tr("While fabric manager runs, GPUs on NVSwitch can be reset one by one.")
    if modern or (not node.whole and all(gpu.generation is None for gpu in targets)):
        return [[gpu] for gpu in targets], tr("From Ampere on, each GPU can be reset by itself.")
    groups = {tuple(linked_peers(node, gpu)) for gpu in targets}
    batches = sorted((list(group) for group in groups), key=lambda group: node.gpus.index(group[0]))
    linked = any(len(group) > 1 for group in batches)
    return batches, tr("Before Ampere, GPUs joined by NVLink must be reset in one command.") if linked else ""


def plan(node: Node, findings: Sequence[Finding]) -> Plan:
    named = {device for finding in findings for device in finding.devices}
    targets = [gpu for gpu in node.gpus if gpu.label in named]
    batches, reason = _batches(node, targets)
    gpus = [gpu for batch in batches for gpu in batch] if batches is not None else list(node.gpus)
    freed = quiesce(node, gpus)
    steps, conditions, stopped = list(freed.steps), list(freed.conditions), list(freed.stopped)
    if batches is None and is_running(node):
        steps.append(stop_fabric_manager(node))
        conditions += [*fabric_manager_can_restart(node), *nothing_depends_on(node, [FABRIC_MANAGER_UNIT], freed.units)]
        stopped.append("fabric manager")
    steps += (
        [step for batch in batches for step in reset_steps(node, batch)]
        if batches is not None
        else reset_steps(node, None)
    )
    if any(gpu.model and gpu.model.form == "virtual" for gpu in gpus):
        conditions.append(
            Condition(tr("These are physical GPUs"), False, tr("A vGPU is reset by rebooting its guest."))
        )
    return Plan(
        why=tr("A reset restarts a GPU and trains its links again, without a reboot. {reason}", reason=reason).strip(),
        steps=tuple(steps),
        conditions=tuple(conditions),
        disruptive=True,
        interrupts=tr("All work on {names}.", names=series(gpu.label for gpu in gpus))
        + (" " + tr("Paused and then restored: {stopped}.", stopped=series(stopped)) if stopped else "")
        + guest_warning(node),
        undo_note=tr("A reset cannot be undone. MIG instances and locked clocks must be set up again."),
        after_reboot=tr("There is no setting to keep. A fault that comes from the driver's first load can return."),
        jobs=tuple(freed.jobs),
        verify=VERIFY,
        settling=SETTLING,
        settle_seconds=90,
        if_still_broken=tr("Run `nodetriage check`, which says what to do about the fault that is there now."),
    )


FIX = Fix("gpu-reset", translatable("Reset the affected GPUs"), plan, GPU_SOURCES)
