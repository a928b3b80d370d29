"""persistence-enable: uses nvidia-persistenced where it is installed, since only that survives a reboot."""

from collections.abc import Sequence

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.host import PERSISTENCE_UNIT
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.conditions import on_the_host, why_unread
from nodetriage.fixes.engine.plan import Condition, Fix, Plan, Step
from nodetriage.fixes.engine.quiesce import persistence


def plan(node: Node, findings: Sequence[Finding]) -> Plan:
    gpus = [gpu for gpu in node.gpus if any(gpu.label in finding.devices for finding in findings)]
    unit = node.host.units.get(PERSISTENCE_UNIT)
    usable = unit is not None and unit.installed and not unit.file_state.startswith("masked")
    steps, undo = [], [persistence(gpu, on=False) for gpu in gpus]
    if unit and usable and unit.file_state == "disabled":
        steps.append(Step(tr("Enable the persistence daemon"), ("systemctl", "enable", PERSISTENCE_UNIT)))
        undo.append(Step(tr("Disable the daemon"), ("systemctl", "disable", PERSISTENCE_UNIT)))
    if unit and usable and not unit.active:
        steps.append(Step(tr("Start the persistence daemon"), ("systemctl", "start", PERSISTENCE_UNIT)))
        undo.append(Step(tr("Stop the daemon"), ("systemctl", "stop", PERSISTENCE_UNIT)))
    unread = why_unread(node, "gpu")
    return Plan(
        why=tr("Persistence mode keeps each GPU initialised between programs."),
        steps=(*steps, *(persistence(gpu, on=True) for gpu in gpus)),
        conditions=(
            *on_the_host(node),
            Condition(tr("The driver answers"), None if unread else True, unread or ""),
        ),
        undo=tuple(undo),
        undo_note=tr("`nodetriage fix --undo` undoes it."),
        after_reboot=tr("The change stays, unless the daemon's unit passes --no-persistence-mode, as Ubuntu's does.")
        if usable
        else tr("The change is lost at a reboot. To keep it, install nvidia-persistenced."),
        verify=("gpu.persistence",),
        if_still_broken=tr("Read `journalctl -u nvidia-persistenced`."),
    )


FIX = Fix("persistence-enable", translatable("Turn persistence mode on"), plan)
