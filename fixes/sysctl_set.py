"""sysctl-set: sets rp_filter and ARP options on the rails only.

The kernel uses the larger of an interface's value and that of `all`.
"""

from collections.abc import Sequence

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.finding import Finding
from nodetriage.facts.host import SYSCTL_FILE
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.conditions import drained, not_logged_in_over, on_the_host, plain_names
from nodetriage.fixes.engine.plan import Fix, Plan, Step, write_file
from nodetriage.probes.rdma.sysctl import ARP_FLUX, RP_FILTER, rails

_WANTED = {RP_FILTER.name: {"rp_filter": 2}, ARP_FLUX.name: {"arp_ignore": 1, "arp_announce": 2}}


def _assignment(interface: str, setting: str, value: int) -> str:
    # Slashes, because a VLAN's name has a dot in it.
    return f"net/ipv4/conf/{interface}/{setting}={value}"


def plan(node: Node, findings: Sequence[Finding]) -> Plan:
    changes, undo = [], []
    conditions = [*on_the_host(node), *plain_names(name for finding in findings for name in finding.devices)]
    for finding in findings:
        for setting, value in _WANTED[finding.code].items():
            targets = [rail for rail in rails(node) if rail.name in finding.devices]
            changes += [_assignment(rail.name, setting, value) for rail in targets]
            undo += [
                _assignment(rail.name, setting, rail.sysctls[setting].own)
                for rail in targets
                if setting in rail.sysctls
            ]
        # Loosening rp_filter breaks no connection, but an ssh session may rely on another card answering ARP.
        if finding.code == ARP_FLUX.name:
            conditions.append(not_logged_in_over(node, finding.devices))
    changes_arp = any(finding.code == ARP_FLUX.name for finding in findings)
    # Keep the settings that an earlier run stored for other interfaces.
    stored = dict.fromkeys([*node.host.stored_sysctls, *changes])
    earlier = node.host.stored_sysctls
    forget = (
        write_file(tr("Forget them"), SYSCTL_FILE, earlier)
        if earlier
        else Step(tr("Forget them"), ("rm", "-f", SYSCTL_FILE))
    )
    return Plan(
        why=tr("Loose filtering and per-interface ARP let several rails lead to one network."),
        steps=(
            Step(tr("Apply the settings"), ("sysctl", "-w", *changes)),
            write_file(tr("Keep them after a reboot"), SYSCTL_FILE, stored),
        ),
        conditions=tuple(conditions),
        interrupts=tr("Nothing. Peers that cached a wrong MAC address recover within a minute."),
        undo=(Step(tr("Set them back"), ("sysctl", "-w", *undo)), forget),
        danger=tr("This can cut an ssh session that runs over one of these rails.") * changes_arp,
        undo_note=tr("`nodetriage fix --undo` undoes it."),
        after_reboot=tr("The change stays, because it is saved in {sysctl_file}.", sysctl_file=SYSCTL_FILE),
        verify=("rdma.sysctl",),
        if_still_broken=tr("Something sets them back: look in NetworkManager, systemd-networkd or a tuning daemon."),
    )


def _guard_undo(node: Node, steps: Sequence[Step]) -> Plan:
    """Guard the undo, since strict filtering drops traffic that now relies on loose filtering."""
    names = dict.fromkeys(assignment.split("/")[3] for assignment in steps[0].argv[2:])
    return Plan(
        why="",
        conditions=(not_logged_in_over(node, names), *drained(node)),
        disruptive=True,
        interrupts=tr("Connections between rails that the old settings do not allow. A job that has one can fail."),
    )


FIX = Fix("sysctl-set", translatable("Set rp_filter and ARP for the rails"), plan, ("logins",), guard_undo=_guard_undo)
