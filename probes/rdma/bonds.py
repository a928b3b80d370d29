"""Is each bond up, with all its members, in one LACP group and like its siblings?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Unreadable
from nodetriage.facts.network import Bond
from nodetriage.facts.node import Node
from nodetriage.facts.rails import SMALLEST_FABRIC, rails
from nodetriage.probes.absence import not_here
from nodetriage.probes.rdma import lacp
from nodetriage.probes.rdma.compare import bonds_in_use

DOWN = Code(
    name="bond-down",
    summary="A bond is down",
    explanation="No traffic passes on it. NCCL silently skips its RDMA device, so jobs run slower or, where other "
    "nodes still use that rail, hang.",
    advice="Check the bond's members with `cat /proc/net/bonding/BOND` and `ethtool`, then their cables, optics "
    "and switch ports.",
    source="Linux bonding documentation; NCCL's net_ib source",
    severity="critical",
    owner="network",
    drain=True,
)
MEMBER_DOWN = Code(
    name="bond-member-down",
    summary="A member of a bond is down",
    explanation="The bond runs on what is left: with less bandwidth, or in active-backup mode with no spare. Its "
    "RDMA device stays ACTIVE, so ibstat and ibdev2netdev show nothing wrong.",
    advice="If the member was only switched off, bring it up. Otherwise check its cable, optic and switch port. "
    "If the bond still lists it as up, the bond does not monitor its links: set miimon=100.",
    source="Linux, drivers/infiniband/hw/mlx5/main.c: the port state follows the bond's carrier",
    severity="warning",
    owner="network",
    fix="bond-member-up",
)
SPEED_MISMATCH = Code(
    name="bond-speed-mismatch",
    summary="The members of a bond run at different speeds",
    explanation="The slower member has negotiated a lower speed. LACP leaves it out, and other modes slow the flows "
    "that use it.",
    advice="Compare `ethtool` of the members, then check the slower one's cable, optic and switch port.",
    source="Linux bonding documentation",
    severity="warning",
    owner="network",
)
ONE_MEMBER = Code(
    name="bond-member-missing",
    summary="A bond has fewer members than its siblings",
    explanation="A member never joined, or was taken out, so this rail has less bandwidth than the others.",
    advice="Look for the missing interface with `ip link`, and check the bond's configuration.",
    source="the node's other RDMA bonds",
    severity="warning",
    owner="node-software",
)
UNLIKE_SIBLINGS = Code(
    name="bond-unlike-siblings",
    summary="A bond lacks the RDMA device or the speed of the other bonds on the same cards",
    explanation="A job runs at the pace of its slowest rail, and skips one that has no RDMA device.",
    advice="If it is meant as a rail, check `ethtool` of its members, and `dmesg | grep mlx5` to see why its RDMA "
    "device disappeared.",
    source="the node's other RDMA bonds",
    severity="warning",
    owner="network",
)


def check(node: Node) -> Iterator[Result]:
    bonds = bonds_in_use(node)
    if not bonds:
        yield not_here(node, "bond", tr("bonding file, `ibdev2netdev` or `ifconfig` with a bond"))
    for bond in bonds:
        yield from _state(bond, node)
        if bond.up is not False:
            yield from lacp.negotiation(bond) if bond.is_lacp else ()
            yield from lacp.hash_policy(bond)
            yield from _speeds(bond)
            yield from _against_siblings(bond, bonds, node)


def _is_side_bond(bond: Bond, node: Node) -> bool:
    """Whether the bond is known not to be a rail: it has no RDMA on a whole node, or is outside a full set of rails."""
    if bond.rdma_device is None:
        return node.whole
    found = rails(node)
    return len(found) >= SMALLEST_FABRIC and all(port.device != bond.rdma_device for port in found)


def _state(bond: Bond, node: Node) -> Iterator[Result]:
    down = [member for member in bond.members if member.up is False]
    devices = [bond.label, *(member.name for member in down), *filter(None, [bond.rdma_device])]
    quotes = [quote for member in down for quote in (member.quote, member.status_quote)]
    port = next((port for port in node.rdma_ports if port.device == bond.rdma_device), None)
    if bond.up is False or (port and port.state == "DOWN") or (down and len(down) == len(bond.members) > 1):
        minor = _is_side_bond(bond, node)
        switched_off = [m for m in down if (own := node.interfaces.get(m.name)) and own.enabled is False]
        yield DOWN.finding(
            bond.label,
            tr("{bond} is down", bond=bond.full_label),
            [bond.status_quote, port.quote if port else None, *quotes],
            advice=tr(DOWN.advice).replace("BOND", bond.name or "BOND"),
            devices=devices,
            explanation=tr("No traffic passes on it.") if minor else None,
            severity="warning" if minor else None,
            drain=not minor,
            fix="bond-member-up" if switched_off else "reseat",
        )
    elif down:
        names, left = series(member.name for member in down), len(bond.members) - len(down)
        yield MEMBER_DOWN.finding(
            bond.label,
            tr(
                "{bond} has lost {lost}: {left} of {total} members up",
                bond=bond.full_label,
                lost=names,
                left=left,
                total=len(bond.members),
            ),
            quotes,
            devices=devices,
            drain=bond.rdma_device is not None and not _is_side_bond(bond, node),
        )
    elif bond.members_known and (not bond.members or any(member.up is None for member in bond.members)):
        yield Unreadable(tr("the bonding file of {bond} is cut short before a member's status", bond=bond.in_words))
    elif (bond.active_ports or 0) > len(bond.members) > 0:
        yield Unreadable(
            tr(
                "the bonding file of {bond} shows {shown} of {total} members",
                bond=bond.in_words,
                shown=len(bond.members),
                total=bond.active_ports,
            )
        )


def _speeds(bond: Bond) -> Iterator[Finding]:
    members = [member for member in bond.members if member.up and member.speed]
    # A slower standby member may be intended.
    if len({member.speed for member in members}) > 1 and "backup" not in (bond.mode or ""):
        speeds = series(
            tr("{member} at {speed:g} Gb/s", member=member.name, speed=(member.speed or 0) / 1000) for member in members
        )
        quotes = [quote for member in members for quote in (member.quote, member.speed_quote)]
        yield SPEED_MISMATCH.finding(
            bond.label,
            tr("{bond} has {speeds}", bond=bond.full_label, speeds=speeds),
            quotes,
            drain=bool(bond.rdma_device),
        )


def _card_model(bond: Bond, node: Node) -> int | None:
    interfaces = (node.interfaces.get(member.name) for member in bond.members)
    return next((node.pci[i.bus_id].device for i in interfaces if i and i.bus_id in node.pci), None)


def _speed(bond: Bond) -> int:
    return max((member.speed or 0 for member in bond.members), default=0)


def _against_siblings(bond: Bond, bonds: list[Bond], node: Node) -> Iterator[Finding]:
    siblings = [other for other in bonds if other.rdma_device and other.members_known and other is not bond]
    if not (node.whole and bond.members_known and siblings):
        return
    evidence, size = (
        [bond.quote, *(member.quote for member in bond.members)],
        min(len(other.members) for other in siblings),
    )
    if bond.rdma_device and len(bond.members) < size:
        title = tr(
            "{bond} has {number} of the {size} members that its siblings have",
            bond=bond.full_label,
            number=len(bond.members),
            size=size,
        )
        yield ONE_MEMBER.finding(bond.label, title, evidence, drain=True)
    # A difference may be by design, unless enough bonds use the same model of card.
    alike = [other for other in siblings if _card_model(other, node) == _card_model(bond, node) is not None]
    if len(alike) < SMALLEST_FABRIC - 1:
        return
    if bond.rdma_device is None and node.has_read("rdma"):
        yield UNLIKE_SIBLINGS.finding(
            bond.label, tr("{bond} has no RDMA device, unlike its siblings", bond=bond.label), evidence
        )
    elif 0 < _speed(bond) < (usual := min(filter(None, map(_speed, alike)), default=0)):
        title = tr(
            "{bond} runs at {speed:g} Gb/s per member, and its siblings at {usual:g}",
            bond=bond.full_label,
            speed=_speed(bond) / 1000,
            usual=usual / 1000,
        )
        yield UNLIKE_SIBLINGS.finding(bond.label, title, [member.speed_quote for member in bond.members])


PROBE = Probe(
    "rdma.bonds",
    "RDMA bonds",
    check,
    (DOWN, MEMBER_DOWN, *lacp.CODES, SPEED_MISMATCH, ONE_MEMBER, UNLIKE_SIBLINGS),
    ("network", "rdma"),
)
