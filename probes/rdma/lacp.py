"""Has the switch agreed to LACP with all members of a bond, and can traffic spread over them?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.facts.network import Bond

_SWITCH_ADVICE = (
    "Check that the switch ports of all members are in one LACP group, and that the cables are not crossed."
)

LACP_SPLIT = Code(
    name="bond-lacp-split",
    summary="The members of a bond are not in one LACP group",
    explanation="Every link can read up while only the members of the active aggregator carry traffic.",
    advice=_SWITCH_ADVICE,
    source="Linux, bond_procfs.c and the bonding documentation",
    severity="warning",
    owner="network",
)
NO_PARTNER = Code(
    name="bond-lacp-no-partner",
    summary="The switch does not complete LACP with a bond",
    explanation="Without an LACP partner that is in sync, the bond falls back to one member, and the switch may drop "
    "its traffic.",
    advice=_SWITCH_ADVICE,
    source="Linux, bond_procfs.c; IEEE 802.1AX port states",
    severity="warning",
    owner="network",
)
HASH_POLICY = Code(
    name="bond-hash-policy",
    summary="An RDMA bond does not hash on ports",
    explanation="With layer2 or layer2+3, all traffic that follows the policy takes one member to a given peer. Cards "
    "that spread RDMA queue pairs over the members themselves are not affected.",
    advice="If two nodes reach only one member's bandwidth with several queue pairs, set xmit_hash_policy to layer3+4.",
    source="Linux bonding documentation; scitix/sichek, which expects layer3+4",
    severity="info",
    owner="node-software",
)
CODES = (LACP_SPLIT, NO_PARTNER, HASH_POLICY)


def negotiation(bond: Bond) -> Iterator[Finding]:
    up = [member for member in bond.members if member.up]
    drain = bond.rdma_device is not None
    # The port states are current, while a churn state can outlast its cause.
    silent = [member for member in up if member.no_partner or (member.churned and not member.in_step)]
    stalled = [member for member in up if member.in_step is False]
    aggregators = {member.aggregator for member in up} - {None}
    if len(aggregators) > 1 or (bond.active_ports is not None and bond.active_ports < len(up)):
        outside = [member for member in up if bond.active_aggregator not in (None, member.aggregator)]
        quotes = [quote for member in up for quote in (member.quote, member.aggregator_quote, member.no_partner)]
        detail = (
            tr("No LACP partner answers on {members}.", members=series(member.name for member in silent))
            if silent
            else ""
        )
        if outside:
            idle = series(member.name for member in outside)
            title = tr("LACP is split on {bond}: {members} carries no traffic", bond=bond.full_label, members=idle)
        else:
            title = tr("LACP is split on {bond}", bond=bond.full_label)
        yield LACP_SPLIT.finding(bond.label, title, [bond.active_ports_quote, *quotes], detail=detail, drain=drain)
    elif up and (bond.no_partner or silent or stalled):
        culprits = silent or stalled or up
        quotes = [
            q for m in culprits for q in (m.quote, m.no_partner, m.churned, m.port_state_quote, m.partner_state_quote)
        ]
        title = tr(
            "LACP is not established on {members} of {bond}",
            members=series(member.name for member in culprits),
            bond=bond.full_label,
        )
        yield NO_PARTNER.finding(bond.label, title, [bond.no_partner, *quotes], drain=drain)


def hash_policy(bond: Bond) -> Iterator[Finding]:
    hashes = bond.is_lacp or "xor" in (bond.mode or "")
    if bond.rdma_device and hashes and bond.hash_policy in ("layer2", "layer2+3"):
        yield HASH_POLICY.finding(
            bond.label,
            tr("{bond} hashes on {policy}", bond=bond.full_label, policy=bond.hash_policy),
            [bond.hash_policy_quote],
        )
