"""bond-member-up: brings a bond member up, or retrains the link of a member that has no carrier."""

from collections.abc import Sequence

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.conditions import drained, not_logged_in_over, on_the_host, plain_names
from nodetriage.fixes.engine.plan import Condition, Fix, Plan, Step


def _link(name: str, state: str, restore: Step | None = None) -> Step:
    return Step(
        tr("Set {name} up", name=name) if state == "up" else tr("Set {name} down", name=name),
        ("ip", "link", "set", "dev", name, state),
        restore=restore,
    )


def plan(node: Node, findings: Sequence[Finding]) -> Plan:
    bonds = [bond for finding in findings if (bond := node.bond(finding.component))]
    names = [member.name for bond in bonds for member in bond.members if member.up is False]
    enabled = {name: node.interfaces[name].enabled if name in node.interfaces else None for name in names}
    steps = [_link(name, "down", _link(name, "up")) if enabled[name] else _link(name, "up") for name in names]
    conditions = [
        *on_the_host(node),
        *plain_names(names),
        not_logged_in_over(node, [b.label for b in bonds] + names),
    ]
    if unknown := [name for name in names if enabled[name] is None]:
        conditions.append(
            Condition(
                tr("Each member's state is known"),
                None,
                tr("the flags of {unknown} were not read", unknown=series(unknown)),
            )
        )
    switched_off = [name for name in names if not enabled[name]]
    bounced = [name for name in names if enabled[name]]
    return Plan(
        why=" ".join(
            [tr("{switched_off} may only have been switched off.", switched_off=series(switched_off))]
            * bool(switched_off)
            + [
                tr(
                    "{bounced} is on but has no carrier; setting it down and up trains the link again.",
                    bounced=series(bounced),
                )
            ]
            * bool(bounced)
        ),
        steps=tuple(steps),
        conditions=tuple(conditions),
        interrupts=tr("No working link is taken down. Traffic is rebalanced when the member joins."),
        undo=tuple(_link(name, "down") for name in switched_off),
        undo_note=tr("`nodetriage fix --undo` undoes it.") if switched_off else tr("There is nothing to undo."),
        lasts=False,
        danger=tr("This can cut an ssh session that runs over the bond."),
        after_reboot=tr("Nothing is stored, so the node's own network configuration applies again."),
        verify=("rdma.bonds",),
        settling=("bond-down", "bond-member-down", "bond-lacp-split", "bond-lacp-no-partner"),
        settle_seconds=40,  # slow LACP exchanges a packet every 30 s
        if_still_broken=tr("The fault is in the cable, the optic or the switch port: `nodetriage fix --only reseat`."),
    )


def _guard_undo(node: Node, steps: Sequence[Step]) -> Plan:
    """The member works now, so taking it down can break a job."""
    names = [step.argv[-2] for step in steps]
    return Plan(
        why="",
        conditions=(not_logged_in_over(node, names), *drained(node)),
        disruptive=True,
        interrupts=tr("All traffic over {names}. A job that uses the bond can fail.", names=series(names)),
    )


FIX = Fix("bond-member-up", translatable("Bring the bond's member up"), plan, ("logins",), guard_undo=_guard_undo)
