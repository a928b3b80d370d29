"""Guides for faults that no command can fix. They run nothing."""

from collections.abc import Sequence
from functools import partial

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.node import Node
from nodetriage.facts.vendors import VENDORS, accelerators
from nodetriage.fixes.engine.plan import SCHEDULER_SOURCES, Condition, Fix, Plan
from nodetriage.fixes.parts import parts_of
from nodetriage.knowledge.dangers import with_dangers
from nodetriage.parse.evidence import quoted

_DRAIN = translatable("Drain the node with `nodetriage fix --only drain`, and wait for its jobs to end.")
_SAVE = translatable(
    "Save the evidence, which a reboot erases: `nodetriage record -o before.zip` and `dmesg -T > dmesg.txt`."
)
_CHECK = translatable("Run `nodetriage fix --only {guide} --done`. It checks the node, and gives the next step.")
_TO_THE_VENDOR = translatable(
    "`nodetriage check` gives the next remedy, and `nodetriage ticket -o ticket.zip` writes a ticket."
)
_RESUME = translatable("When the fault is gone, return the node to service with `nodetriage fix --only resume`.")
_REBOOT = translatable("Reboot it with `systemctl reboot`.")
_POWER_CYCLE = translatable(
    "Shut it down, and power-cycle it from the BMC: a warm reboot may hang, or may not bring a device back."
)


def ticket(node: Node, findings: Sequence[Finding], request: str) -> str:
    lines = [tr("Node: {name}", name=node.host.name or tr("not known")), tr("Request: {request}", request=request)]
    lines += [tr("Driver: {driver}", driver=driver[0]) for vendor in VENDORS if (driver := vendor.driver(node))]
    for finding in findings:
        lines.append(tr("Fault: {title} [{code}]", title=finding.title, code=finding.code))
        lines += [f"  {part.label}: {part}" for part in parts_of([finding], node)]
        lines += [f"  {quoted(quote)}" for quote in finding.evidence[:4]]
    return "\n".join(lines)


def _restarted(node: Node, findings: Sequence[Finding]) -> tuple[Condition, ...]:
    """Check that the node has rebooted, once the operator says so. Skip this in a rehearsal, which cannot reboot."""
    if node.capture.origin.label != "live":
        return ()
    from nodetriage.fixes.engine.ladder import failed_attempts

    same_boot = [each for finding in findings for each in failed_attempts(finding, node) if each.this_boot]
    if not same_boot:
        return ()
    remedy = tr("The node has not restarted since the fix {fix} of {at}.", fix=same_boot[-1].fix, at=same_boot[-1].at)
    return (Condition(tr("The node has restarted"), False, remedy),)


def _restart(guide: str, node: Node, findings: Sequence[Finding]) -> Plan:
    cold = guide == "power-cycle" or any(finding.owner == "node-hardware" for finding in findings)
    return Plan(
        why=tr("No command can fix this while the node is up."),
        by_hand=(
            tr(_DRAIN),
            tr(_SAVE),
            tr(_POWER_CYCLE) if cold else with_dangers(tr(_REBOOT)),
            tr(_CHECK, guide=guide),
            tr(_RESUME),
        ),
        conditions=_restarted(node, findings),
        ticket=ticket(node, findings, tr("power-cycle the node") if cold else tr("reboot the node")),
        if_still_broken=tr(_TO_THE_VENDOR),
    )


def _reseat(node: Node, findings: Sequence[Finding]) -> Plan:
    if all(finding.owner == "network" for finding in findings):
        request = tr("check the cable, optics and switch port")
        work = (
            tr("Check that the switch port is enabled."),
            tr("Reseat the cable and its optics at both ends; then swap them."),
        )
    else:
        request = tr("reseat the part")
        work = (
            tr(_SAVE),
            tr("Power the node off, and reseat the card, its power cables and any bridge to other cards."),
        )
    return Plan(
        why=tr("The fault is most likely in a contact or a cable."),
        by_hand=(tr(_DRAIN), *work, tr(_CHECK, guide="reseat"), tr(_RESUME)),
        ticket=ticket(node, findings, request),
        if_still_broken=tr(_TO_THE_VENDOR),
    )


def _rma(node: Node, findings: Sequence[Finding]) -> Plan:
    makers = [each.vendor for each in accelerators(node)] or VENDORS
    return Plan(
        why=tr("If a fault stays after a power cycle, or returns on the same part, the part must be replaced."),
        by_hand=(
            tr(_DRAIN),
            tr("Write the ticket with `nodetriage ticket -o ticket.zip`. It holds the evidence."),
            *(tr(vendor.for_a_ticket) for vendor in VENDORS if vendor.for_a_ticket and vendor in makers),
            tr("Send those files to the hardware vendor."),
        ),
        ticket=ticket(node, findings, tr("diagnose and replace the part")),
    )


REBOOT = Fix(
    "reboot",
    translatable("Reboot or power-cycle the node"),
    partial(_restart, "reboot"),
    SCHEDULER_SOURCES,
    for_any_fault=True,
)
POWER_CYCLE = Fix(
    "power-cycle",
    translatable("Power-cycle the node"),
    partial(_restart, "power-cycle"),
    SCHEDULER_SOURCES,
    for_any_fault=True,
)
RESEAT = Fix(
    "reseat", translatable("Have the part or its cable reseated"), _reseat, SCHEDULER_SOURCES, for_any_fault=True
)
RMA = Fix("rma", translatable("Have the part replaced"), _rma, SCHEDULER_SOURCES, for_any_fault=True)
