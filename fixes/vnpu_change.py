"""Code shared by vnpu-create and vnpu-destroy. npu-smi's messages are from hicann/driver, npu_chip_set.c."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct, structs

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.capture.model import Status
from nodetriage.collect.sources.vnpu import EVERY_DETAIL
from nodetriage.facts.host import KUBELETS
from nodetriage.facts.kubernetes import PODS
from nodetriage.facts.node import Node
from nodetriage.facts.npu import Npu
from nodetriage.fixes import device_plugin_restart
from nodetriage.fixes.engine.conditions import on_the_host, why_unread
from nodetriage.fixes.engine.plan import Condition, Plan, Step, Target, Wait, translated
from nodetriage.fixes.npu_use import PLUGIN_PROCESS, chips_on_card, partition_of

SOURCES = ("holders", "schedulers", EVERY_DETAIL)
_SHOWN_WITHIN_SECONDS = 20
_SET_THE_MODE = translatable("If no virtual machine needs it, change the mode with `npu-smi set -t vnpu-mode -d 0`.")
_HINTS = {
    "not in docker mode": _SET_THE_MODE,
    "smp mode": translatable("A 910 has vNPUs only in AMP mode."),
    "number of dvpp": translatable(
        "The chip has too few media engines left: choose a smaller template, or one without them."
    ),
    "cannot be executed on": translatable("Run the fix on the host."),
}


class Change(Struct, frozen=True):
    chip: Npu
    vnpu: int
    template: str

    def step(self, creating: bool) -> Step:
        verb, size = ("create", ("-f", self.template)) if creating else ("destroy", ())
        where = ("-i", str(self.chip.card), "-c", str(self.chip.chip))
        return Step(
            tr("Create vNPU {vnpu} on {label}", vnpu=self.vnpu, label=self.chip.label)
            if creating
            else tr("Destroy vNPU {vnpu} on {label}", vnpu=self.vnpu, label=self.chip.label),
            ("npu-smi", "set", "-t", f"{verb}-vnpu", *where, *size, "-v", str(self.vnpu)),
            must_finish=True,
            expects="success",
            hints=translated(_HINTS),
        )


def cannot(why: str, text: str, met: bool | None, remedy: str) -> Plan:
    """Return a plan with one unmet precondition and no commands."""
    return Plan(why=why, conditions=(Condition(text, met, remedy),), undo_note=tr("There is nothing to undo."))


def why_no_table(node: Node) -> str:
    refusals = (quote.text.strip() for quote in node.vnpu_refusals)
    return why_unread(node, "npu") or next(
        refusals, tr("`npu-smi info -t info-vnpu` gave no table; try a longer --deadline")
    )


def not_found(node: Node, why: str, text: str, others: Sequence[str]) -> Plan:
    if unread := why_unread(node, "npu"):
        return cannot(why, text, None, unread)
    return cannot(why, text, False, tr("npu-smi lists {others}.", others=series(others, 16) or tr("none")))


def _split_by_hand(node: Node) -> Iterator[Condition]:
    text, mode = tr("The vNPU mode is docker"), node.vnpu_settings.mode
    if mode is None:
        silent = tr("`npu-smi info -t vnpu-mode` gave none; try a longer --deadline")
        yield Condition(text, None, why_unread(node, "npu") or silent)
    elif mode.text == "docker":
        yield Condition(text, True)
    else:
        yield Condition(
            text, False, tr("It is set for virtual machines. {set_the_mode}", set_the_mode=tr(_SET_THE_MODE))
        )
    if manager := node.kubernetes.manager(node.kubernetes.here):
        who = "HAMi" if manager == "HAMi" else tr("The device plugin")
        yield Condition(
            tr("The vNPUs here are static"), False, tr("{who} creates and destroys them by itself.", who=who)
        )


def _may_run_a_plugin(node: Node) -> bool:
    """Whether a device plugin may run here. With a kubelet, only a list of the node's pods can rule that out."""
    if node.kubernetes.plugins_here or any(holder.name == PLUGIN_PROCESS for holder in node.host.npu_holders):
        return True
    pods = node.capture.get(PODS)
    return bool(KUBELETS & node.host.daemons.keys()) and (pods is None or pods.status is not Status.OK)


def _not_shown(change: Change, creating: bool, node: Node) -> str | None:
    table = partition_of(node, change.chip)
    if table is None or not table.is_complete:
        return why_no_table(node)
    shown = next((vnpu.template_name for vnpu in table.vnpus if vnpu.id == change.vnpu), None)
    if shown == (change.template if creating else None):
        return None
    return tr("npu-smi lists it as {shown}", shown=shown) if shown else tr("npu-smi does not list it")


def plan(
    node: Node, change: Change, *, creating: bool, why: str, conditions: Sequence[Condition], interrupts: str
) -> Plan:
    chip, vnpu, template = change.chip.label, change.vnpu, change.template
    result = (
        tr("{chip} has vNPU {vnpu} ({template})", chip=chip, vnpu=vnpu, template=template)
        if creating
        else tr("{chip} no longer has vNPU {vnpu} ({template})", chip=chip, vnpu=vnpu, template=template)
    )
    shown = Wait(result, partial(_not_shown, change, creating), _SHOWN_WITHIN_SECONDS)
    step = change.step(creating)
    restart = device_plugin_restart.restart(node) if _may_run_a_plugin(node) else Plan(why="", interrupts="")
    if restart.steps:
        step = structs.replace(
            step, commits=tr("{result}, but the device plugin does not know: restart it.", result=result)
        )
    if len(chips_on_card(node, change.chip.card)) > 1 and change.chip.family == "310P":
        why += " " + tr("Both chips of a Duo must be split, or neither.")
    undo = (
        f"vnpu-destroy --vnpu {change.vnpu}"
        if creating
        else f"vnpu-create --npu {change.chip.card} --chip {change.chip.chip} --template {change.template} "
        f"--vnpu {change.vnpu}"
    )
    where = Target(change.chip.card, change.chip.chip, change.template, change.vnpu)
    return Plan(
        why=why,
        steps=(step, *restart.steps),
        waits=(shown, *restart.waits),
        conditions=(*on_the_host(node), *_split_by_hand(node), *conditions, *restart.conditions),
        interrupts=f"{interrupts} {restart.interrupts}".strip() or tr("Nothing."),
        undo=(change.step(not creating),),
        undone_by=("vnpu-destroy", Target(vnpu=change.vnpu)) if creating else ("vnpu-create", where),
        undo_note=tr(
            "`nodetriage fix --only {undo}` undoes it, with the same checks. Its npu-smi command is:", undo=undo
        ),
        after_reboot=tr("The change stays while `npu-smi info -t vnpu-cfg-recover` is enabled, as it is by default."),
        verify=restart.verify,
        if_still_broken=tr("`nodetriage check` shows the vNPUs that exist now, and what Kubernetes advertises."),
        achieves=tr("{sentence}.", sentence=result),
    )
