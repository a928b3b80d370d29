"""npu-reset. Source for a reset's scope and npu-smi's prompts: hicann/driver, npu_chip_set.c and npu_set_print.c."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.node import Node
from nodetriage.facts.npu import Npu
from nodetriage.fixes.engine.conditions import drained, on_the_host, why_unread
from nodetriage.fixes.engine.plan import Condition, Fix, Plan, Step, Wait, translated
from nodetriage.fixes.npu_use import chips_on_card, partition_of, use_of_chips
from nodetriage.knowledge.vnpu import can_split

# The memory probe is left out, because its counts are no longer read once the alarm has cleared.
VERIFY = ("ascend.chips", "ascend.hccs", "ascend.ports")
_PORTS_COMING_UP = ("npu-link-down", "npu-network-unreachable")
_SECONDS = 900  # npu-smi itself announces up to 360 s, on an A3
_SETTLE_SECONDS = 60
_OBSTACLES = {
    "vnpu scenario": translatable("Destroy the vNPUs first, with `nodetriage fix --only vnpu-destroy --vnpu ID`."),
    "cannot be executed on": translatable(
        "These chips cannot be reset from a virtual machine or a container. Do it on the host."
    ),
}
_HINTS = {
    "user aborts": translatable(
        "npu-smi wanted to reset more chips than were checked, so nodetriage refused. Reboot the node instead."
    ),
    "does not support": translatable("This product cannot be reset in-band. Reboot the node instead."),
    "failed to reset": translatable("Power-cycle the node."),
}
# npu-smi first warns of the risk. It asks again if the reset affects other chips, and we answer yes only if the plan
# covers them.
_SPREADING, _ALONE = ("y", "y"), ("y", "n")


class _Scope(Struct, frozen=True):
    chips: list[Npu]  # all chips that the reset can affect
    steps: list[Step]
    reason: str
    whole_node: bool = False


def _reset(chip: Npu, hit: Sequence[Npu], answers: tuple[str, ...]) -> Step:
    """Reset in-band (`-m 1`), which needs no BMC. The 950's npu-smi takes no chip id."""
    which = ("-i", str(chip.card), *(() if chip.family == "950" else ("-c", str(chip.chip))))
    title = (
        tr("Reset {chip} and the chips that go with it", chip=chip.label)
        if len(hit) > 1
        else tr("Reset {chip}", chip=chip.label)
    )
    argv = ("npu-smi", "set", "-t", "reset", *which, "-m", "1")
    return Step(
        title,
        argv,
        timeout=_SECONDS,
        must_finish=True,
        answers=answers,
        hints=translated(_HINTS),
        obstacles=translated(_OBSTACLES),
    )


def _scope(node: Node, targets: Sequence[Npu]) -> _Scope:
    families = {chip.family for chip in targets}
    if families <= {"310", "310P"}:
        return _by_card(node, targets)
    if families == {"A2"} and all(chip.hccs_peers == [] for chip in node.npus):
        return _Scope(
            list(targets),
            [_reset(chip, [chip], _ALONE) for chip in targets],
            tr("Without HCCS, each chip is reset by itself."),
        )
    if families == {"A3"}:
        reason = tr("On an A3, npu-smi resets every chip of the node.")
    elif families == {"A2"} and any(chip.hccs_peers for chip in node.npus):
        reason = tr("With HCCS on, a reset can affect every chip of the node, even one outside the ring.")
    else:
        reason = tr(
            "It is not known which other chips a reset affects here, so every chip of the node counts as affected."
        )
    # One command only: a second could reset the whole board again.
    return _Scope(list(node.npus), [_reset(targets[0], node.npus, _SPREADING)], reason, whole_node=True)


def _by_card(node: Node, targets: Sequence[Npu]) -> _Scope:
    cards = {chip.card for chip in targets}
    steps, reason = [], tr("No chip on another card is affected.")
    for chip in targets:
        card = chips_on_card(node, chip.card)
        if chip.family == "310P" and (len(card) > 1 or chip.chip):
            # npu-smi accepts only chip 0 of a Duo.
            steps.append(_reset(Npu(chip.card, 0, chip.name, chip.health, chip.quote), card, _SPREADING))
            reason = tr("Both chips of a Duo card are reset together.")
        else:
            steps.append(_reset(chip, [chip], _ALONE))
    once = list({step.argv: step for step in steps}.values())
    return _Scope([chip for chip in node.npus if chip.card in cards], once, reason)


def _not_split(node: Node, chips: Sequence[Npu]) -> Condition:
    """npu-smi refuses to reset a chip that has vNPUs."""
    text = tr("None of these chips has a vNPU")
    tables = {chip: partition_of(node, chip) for chip in chips if can_split(chip.name)}
    if vnpus := [vnpu.id for table in tables.values() if table for vnpu in table.vnpus]:
        return Condition(
            text, False, tr("Destroy {vnpus} with `nodetriage fix --only vnpu-destroy --vnpu ID`.", vnpus=series(vnpus))
        )
    files = node.capture.get("/dev/vdavinci*")
    unread = [chip.label for chip, table in tables.items() if table is None or table.declared != 0]
    if unread and (files is None or files.text.strip()):
        return Condition(
            text, None, why_unread(node, "npu") or tr("the vNPUs of {unread} could not be read", unread=series(unread))
        )
    return Condition(text, True)


def _all_in_view(node: Node) -> Iterator[Condition]:
    """Require that npu-smi lists every chip. An unlisted chip would be reset too, and cannot be checked."""
    text, listed = tr("npu-smi lists every chip that can be affected"), {chip.bus_id for chip in node.npus}
    on_bus = [address for address, device in node.pci.items() if device.is_npu]
    if unread := why_unread(node, "pci"):
        yield Condition(text, None, unread)
    elif len(on_bus) > len(node.npus):
        missing = series(address for address in on_bus if address not in listed)
        yield Condition(
            text,
            False,
            tr("It lacks {missing}, which a virtual machine may be using. Reboot instead.", missing=missing),
        )


def _not_back(labels: Sequence[str], node: Node) -> str | None:
    answering = {chip.label for chip in node.npus if chip.health.upper() in ("OK", "WARNING", "ALARM", "CRITICAL")}
    away = [label for label in labels if label not in answering]
    return why_unread(node, "npu") or (tr("no health is reported for {away}", away=series(away)) if away else None)


def plan(node: Node, findings: Sequence[Finding]) -> Plan:
    named = {device for finding in findings for device in finding.devices}
    targets = [chip for chip in node.npus if chip.label in named]
    why = tr("A reset restarts a chip without a reboot. npu-smi warns that it can hang the host.")
    if not targets:
        unknown = Condition(
            tr("The chip is known"), None, tr("`npu-smi info` must list it; run the fix on the node itself")
        )
        return Plan(why=why, conditions=(unknown,), disruptive=True)
    scope = _scope(node, targets)
    use = use_of_chips(node, scope.chips)
    hit = [chip.label for chip in scope.chips]
    return Plan(
        why=f"{why} {scope.reason}",
        steps=tuple(scope.steps),
        waits=(
            Wait(
                tr("each of these chips answers"), partial(_not_back, hit), _SETTLE_SECONDS, tr("Power-cycle the node.")
            ),
        ),
        conditions=(
            *on_the_host(node),
            *(_all_in_view(node) if scope.whole_node else ()),
            use.known(tr("these chips")),
            _not_split(node, scope.chips),
            *drained(node, use.jobs),
        ),
        disruptive=True,
        interrupts=tr("All work on {hit}, and any network port of theirs.", hit=series(hit, len(hit)))
        + (" " + tr("Containers that have one of them: {containers}.", containers=series(use.containers)))
        * bool(use.containers),
        undo_note=tr("A reset cannot be undone."),
        after_reboot=tr("There is no setting to keep."),
        jobs=tuple(use.jobs),
        verify=VERIFY,
        settling=(*(finding.code for finding in findings), *_PORTS_COMING_UP),
        settle_seconds=_SETTLE_SECONDS,
        if_still_broken=tr(
            "The fault now names another chip, which the reset may not have reached. Run the fix again."
        ),
        may_miss=tuple(chip.label for chip in targets[1:] if scope.whole_node and chip.family != "A3"),
    )


FIX = Fix("npu-reset", translatable("Reset the affected Ascend chips"), plan, ("holders", "schedulers"))
