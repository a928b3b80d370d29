"""vnpu-create. The limits are those of hicann/driver (npu_chip_set.c) and of Ascend/mind-cluster's vNPU guide."""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, series
from nodetriage.facts.node import Node
from nodetriage.facts.npu import Npu
from nodetriage.facts.vnpu import Partition
from nodetriage.fixes import vnpu_change
from nodetriage.fixes.engine.conditions import drained
from nodetriage.fixes.engine.plan import Condition, Plan, Request, Target
from nodetriage.fixes.npu_use import chips_on_card, partition_of, use_of_chips
from nodetriage.fixes.vnpu_change import Change, cannot
from nodetriage.knowledge.vnpu import Template, can_split

_WHY = translatable("A vNPU is a fixed share of one chip's AI cores, AI CPUs and memory, for one container.")
_FIRST_ID, _IDS_APART = 100, 16
_IDS_ON_A_310P = 8
_CPUS_OF_A_910 = 14  # npu-smi's table does not show them


def _ids(chip: Npu, table: Partition) -> range | None:
    """Return the ids that this chip's vNPUs can have."""
    physical = (table.vnpus[0].id - _FIRST_ID) // _IDS_APART if table.vnpus else chip.physical_id
    if physical is None:
        return None
    first = _FIRST_ID + _IDS_APART * physical
    return range(first, first + (_IDS_ON_A_310P if table.family == "310P" else _IDS_APART))


def _free_cpus(table: Partition) -> int | None:
    if share := table.resources.get("AICPU"):
        return share.free
    used = [table.template_of(vnpu) for vnpu in table.vnpus]
    if table.family != "910" or None in used:
        return None
    return _CPUS_OF_A_910 - sum(template.cpus for template in used if template)


def _room(table: Partition, template: Template) -> Condition:
    """Require enough free cores and AI CPUs. Memory is not checked, since the driver divides it by cores."""
    text = tr(
        "{table} has {cores} and {cpus} free",
        table=table.label,
        cores=count(template.cores, "AI core"),
        cpus=count(template.cpus, "AI CPU"),
    )
    cores, cpus = table.resources.get("AICORE"), _free_cpus(table)
    if cores is None or cpus is None:
        return Condition(text, None, tr("npu-smi did not say how many are free"))
    if template.cores <= cores.free and template.cpus <= cpus:
        return Condition(text, True)
    fitting = series(other.name for other in table.still_fits() if other.cpus <= cpus)
    return Condition(
        text,
        False,
        tr(
            "It has {free} and {cpus}. Still fits: {fitting}.",
            free=cores.free,
            cpus=cpus,
            fitting=fitting or tr("nothing"),
        ),
    )


def _whole_chips_idle(node: Node, chip: Npu) -> Iterator[Condition]:
    """Require that unsplit chips are idle: once split, a chip cannot be used whole. A Duo's chips split together."""
    together = chips_on_card(node, chip.card) if chip.family == "310P" else [chip]
    whole = [each for each in together if not ((table := partition_of(node, each)) and table.vnpus)]
    if whole:
        yield use_of_chips(node, whole).idle(series(each.label for each in whole))
    if whole and "slurmd" in node.host.daemons:  # Slurm does not learn that the chip is gone
        yield from drained(node)


def plan(node: Node, target: Target) -> Plan:
    on_card = chips_on_card(node, target.npu)
    chips = [chip for chip in on_card if target.chip in (None, chip.chip)]
    if len(chips) > 1:
        return cannot(
            tr(_WHY),
            tr("One chip is named"),
            False,
            tr("NPU {npu} has {number} chips: add --chip.", npu=target.npu, number=len(chips)),
        )
    if not chips:
        return vnpu_change.not_found(node, tr(_WHY), tr("This node has that chip"), [chip.label for chip in node.npus])
    chip = chips[0]
    if not can_split(chip.name):
        return cannot(
            tr(_WHY),
            tr("The chip can be split"),
            False,
            tr("{chip} is a {model}, which has no vNPUs.", chip=chip.label, model=chip.name),
        )
    table = partition_of(node, chip)
    if table is None or not table.templates or not table.is_complete:
        return cannot(
            tr(_WHY),
            tr("The size and the vNPUs of {chip} are known", chip=chip.label),
            None,
            vnpu_change.why_no_table(node),
        )
    offered = {known.name: known for known in table.templates}
    if (template := offered.get(target.template or "")) is None:
        return cannot(
            tr(_WHY), tr("The template is one of this chip's"), False, tr("It has {offered}.", offered=series(offered))
        )
    if (ids := _ids(chip, table)) is None:
        return cannot(
            tr(_WHY),
            tr("The physical id of {chip} is known", chip=chip.label),
            None,
            tr("the new vNPU's id depends on it"),
        )
    # Choosing the id here makes the undo exact, and makes a second run of a confirmed plan fail.
    free = [number for number in ids if number not in {vnpu.id for vnpu in table.vnpus}]
    if not (wanted := [number for number in free if target.vnpu in (None, number)]):
        return cannot(
            tr(_WHY),
            tr("The vNPU's id is free"),
            False,
            tr("Free on {chip}: {free}.", chip=chip.label, free=series(free, 16) or tr("none")),
        )
    change = Change(chip, wanted[0], template.name)
    return vnpu_change.plan(
        node,
        change,
        creating=True,
        why=tr(_WHY),
        conditions=(_room(table, template), *_whole_chips_idle(node, chip)),
        interrupts="" if table.vnpus else tr("{chip} can no longer be used as a whole chip.", chip=chip.label),
    )


FIX = Request(plan, ("npu", "template"), ("chip", "vnpu")).fix(
    "vnpu-create", translatable("Create a vNPU"), vnpu_change.SOURCES
)
