"""fabricmanager-restart. From Hopper on, a bare restart breaks NVLink multicast (NVIDIA/nccl issue 1488)."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.host import FABRIC_MANAGER_UNIT, Unit
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.conditions import drained, on_the_host, why_unread
from nodetriage.fixes.engine.plan import Condition, Fix, Plan, Step
from nodetriage.fixes.engine.quiesce import GPU_SOURCES, holders_known, jobs_on, nothing_depends_on, quiesce
from nodetriage.fixes.gpu_reset import SETTLING, VERIFY, guest_warning, reset_steps, stop_fabric_manager
from nodetriage.knowledge.gpu_models import at_least
from nodetriage.probes.nvlink import fabric_manager
from nodetriage.probes.nvlink.sxid import FATAL

_READ_THE_LOG = translatable("Read why in `journalctl -u nvidia-fabricmanager` and /var/log/fabricmanager.log.")


def _start() -> Step:
    return Step(
        tr("Start fabric manager"),
        ("systemctl", "start", FABRIC_MANAGER_UNIT),
        300,
        hints={"failed": tr(_READ_THE_LOG)},
    )


def _conditions(node: Node, unit: Unit | None) -> Iterator[Condition]:
    yield from on_the_host(node)
    driver, installed = node.driver.version, node.host.fabric_manager_version
    install = (
        tr("Install it with {install_command}.", install_command=fabric_manager.install_command(driver))
        if driver
        else ""
    )
    text = tr("systemd can start fabric manager here")
    if node.whole and not fabric_manager.is_needed(node):
        yield Condition(
            text, False, tr("This host drives no NVSwitch: ask whoever runs the hypervisor or switch trays.")
        )
    elif fabric_manager.is_running(node) and not (unit and unit.active):
        yield Condition(text, False, tr("It runs outside systemd, as in a driver container: restart that container."))
    elif unit is None:
        yield Condition(text, None, why_unread(node, "fabric-manager") or tr("its unit could not be read"))
    elif not unit.installed:
        yield Condition(text, False, tr("It is not installed. {install}", install=install))
    elif unit.file_state.startswith("masked"):
        yield Condition(
            text, False, tr("Someone masked it. Find out why, then run `systemctl unmask {unit}`.", unit=unit.name)
        )
    else:
        yield Condition(text, True)
    text = tr("Fabric manager has the driver's version")
    if fabric_manager.versions_differ(node):
        yield Condition(
            text,
            False,
            tr(
                "Fabric manager is {installed} and the driver is {driver}, so a restart cannot help. {install}",
                installed=installed,
                driver=driver,
                install=install,
            ),
        )
    elif unit is None or unit.installed:
        known = bool(installed and driver)
        yield Condition(
            text,
            known or None,
            "" if known else tr("`nv-fabricmanager --version` or the driver's version was not read"),
        )


def _never_registered(node: Node, unit: Unit | None) -> bool:
    waiting = all(gpu.fabric and gpu.fabric.state != "Completed" for gpu in node.gpus)
    return bool(node.gpus) and waiting and unit is not None and not unit.active and not unit.ran_this_boot


def plan(node: Node, findings: Sequence[Finding]) -> Plan:
    unit = node.host.units.get(FABRIC_MANAGER_UNIT)
    at_boot = Step(tr("Enable fabric manager at boot"), ("systemctl", "enable", FABRIC_MANAGER_UNIT))
    enable = (at_boot,) if unit is None or unit.file_state.startswith("disabled") else ()
    base = Plan(
        why=tr("Fabric manager runs, but is not set to start at boot."),
        steps=enable,
        conditions=tuple(_conditions(node, unit)),
        undo=(Step(tr("Disable it again"), ("systemctl", "disable", FABRIC_MANAGER_UNIT)),) if enable else (),
        undo_note=tr("`nodetriage fix --undo` disables it again.") if enable else tr("There is nothing to undo."),
        after_reboot=tr("The change stays, because the unit is enabled."),
        verify=("nvlink.fabric-manager",),
        if_still_broken=tr(_READ_THE_LOG),
    )
    if {finding.code for finding in findings} <= {
        fabric_manager.NOT_ENABLED.name,
        fabric_manager.VERSION_MISMATCH.name,
    }:
        return base
    base = structs.replace(base, verify=VERIFY, settling=SETTLING, settle_seconds=90)
    before_hopper = bool(node.gpus) and all(
        gpu.generation and not at_least(gpu.generation, "Hopper") for gpu in node.gpus
    )
    if any(finding.code == FATAL.name for finding in findings):
        why = tr("After a fatal NVSwitch error, all GPUs and switches must be reset with fabric manager stopped.")
        return structs.replace(_full_sequence(node, base), why=why)
    if before_hopper:
        return _restart(node, base)
    if _never_registered(node, unit):
        why = tr("The fabric has not been up since this boot, so starting fabric manager is enough.")
        return structs.replace(base, why=why, steps=(*enable, _start()))
    return _full_sequence(node, base)


def _restart(node: Node, base: Plan) -> Plan:
    jobs, running = jobs_on(node, node.gpus), fabric_manager.is_running(node)
    disruptive = running or bool(jobs)
    scheduling = drained(node, jobs) if disruptive else ()
    return structs.replace(
        base,
        why=tr("Before Hopper, fabric manager trains the NVLinks each time that it starts, so no reset is needed."),
        steps=(*base.steps, stop_fabric_manager(node) if running else _start()),
        conditions=(
            *base.conditions,
            holders_known(node, node.gpus),
            *scheduling,
            *nothing_depends_on(node, [FABRIC_MANAGER_UNIT] * running),
        ),
        disruptive=disruptive,
        interrupts=tr("All NVLink traffic on this node.") if disruptive else base.interrupts,
        jobs=tuple(jobs),
    )


def _full_sequence(node: Node, base: Plan) -> Plan:
    freed = quiesce(node, node.gpus)
    reset = reset_steps(node, None)
    sequence = (stop_fabric_manager(node), *reset) if fabric_manager.is_running(node) else (*reset, _start())
    return structs.replace(
        base,
        why=tr(
            "From Hopper on, once the fabric has been up, fabric manager can only be started again after a reset of "
            "all GPUs. A restart without that reset leaves NVLink multicast broken until the next reboot."
        ),
        steps=(*base.steps, *freed.steps, *sequence),
        conditions=(
            *base.conditions,
            *(c for c in freed.conditions if c not in base.conditions),
            *nothing_depends_on(node, [FABRIC_MANAGER_UNIT] * fabric_manager.is_running(node), freed.units),
        ),
        disruptive=True,
        interrupts=tr("All work on every GPU.")
        + (" " + tr("Paused and then restored: {stopped}.", stopped=series(freed.stopped)) if freed.stopped else "")
        + guest_warning(node),
        undo_note=tr("The reset cannot be undone. MIG instances and locked clocks must be set up again."),
        jobs=tuple(freed.jobs),
    )


def _guard_undo(node: Node, steps: Sequence[Step]) -> Plan:
    return Plan(why="", interrupts=tr("Nothing now. After the next boot, no job can use NVLink until it is started."))


FIX = Fix(
    "fabricmanager-restart", translatable("Enable and start fabric manager"), plan, GPU_SOURCES, guard_undo=_guard_undo
)
