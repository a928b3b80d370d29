"""What ethtool, mlxlink and the transceivers say of each physical link."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.node import Node
from nodetriage.facts.rails import names_of
from nodetriage.probes.rdma.compare import aliases, odd_ones, rail_names, unused_names, without_extra
from nodetriage.probes.rdma.siblings import SLOW

if TYPE_CHECKING:
    from nodetriage.facts.links import Optic, PhysicalLink

_QUANTITIES = {
    "receive power": translatable("receive power"),
    "transmit power": translatable("transmit power"),
    "temperature": translatable("temperature"),
    "voltage": translatable("voltage"),
}

DOWN = Code(
    name="link-down",
    summary="A network link is down",
    explanation="No traffic passes on it. That is harmless only if the port is meant to be unused.",
    advice="Check the cable, the optic and the switch port. `mlxlink -d DEVICE` gives the card's own diagnosis.",
    source="the link state that ethtool, mlxlink or the kernel prints",
    severity="warning",
    owner="network",
    fix="reseat",
)
SIGNAL = Code(
    name="link-signal-poor",
    summary="A network link is up, but its signal is poor",
    explanation="Errors that forward error correction cannot correct cause packet loss. Raw errors that it does "
    "correct are normal on fast links, and only show how much margin is left.",
    advice="Clean and reseat the cable or optic. Clear the counters with `mlxlink -d DEVICE -pc`, and read them again "
    "under load.",
    source="oci-dr-hpc-v2, test_limits.json; mlxlink's own diagnosis",
    severity="warning",
    owner="network",
    fix="reseat",
)
OPTIC = Code(
    name="optic-out-of-range",
    summary="A transceiver is outside its own alarm limits",
    explanation="Low receive power means a dirty or broken fibre, or a weak transmitter at the far end. Low transmit "
    "power, heat or a wrong voltage is a fault of the module itself.",
    advice="Clean and reseat the fibre at both ends and check the airflow; then replace the transceiver.",
    source="the module's own limits, as ethtool -m and mlxlink -m print them",
    severity="warning",
    owner="network",
    fix="reseat",
)


def _port(link: PhysicalLink | Optic) -> str:
    return link.name or tr("the port")


def check_links(node: Node) -> Iterator[Result]:
    # Ports and bonds have probes of their own, which know more.
    bonded = {name for bond in node.bonds for name in (bond.label, *(member.name for member in bond.members))}
    judged = bonded | unused_names(node) | names_of([port for port in node.rdma_ports if port.state == "DOWN"], node)
    dead = [
        interface
        for interface in node.interfaces.values()
        if not node.whole and re.match(r"r?eth\d|en[a-zP]|ib[\dpPs]", interface.name) and interface.name not in judged
        if interface.enabled and interface.up is False and interface.addresses
        if not any(link.name == interface.name for link in node.links)
    ]
    for interface in dead:
        title = tr("{interface} has an address but no carrier", interface=interface.name)
        yield DOWN.finding(interface.name, title, [interface.quote], devices=aliases(interface.name, node))
    if not node.links and not dead:
        yield Skipped(tr("no `ethtool` or `mlxlink` was given"))
    for link in node.links:
        if link.up is False and link.name not in judged:
            if link.complaint:
                title = tr("The link of {port} is down: {complaint}", port=_port(link), complaint=link.complaint)
            else:
                title = tr("The link of {port} is down", port=_port(link))
            quotes = [link.quote, link.state_quote, link.complaint_quote]
            yield DOWN.finding(link.label, title, quotes, devices=aliases(link.label, node))
        elif link.up is not False:
            yield from _signal(link, node)
        if link.up is None and link.quote.text.startswith("Settings") and not link.speed:
            yield Unreadable(tr("the output of ethtool for {port} ends before its link state", port=_port(link)))
    yield from _speeds([link for link in node.links if link.name not in bonded | names_of(node.rdma_ports, node)])


def _signal(link: PhysicalLink, node: Node) -> Iterator[Finding]:
    errors, raw, devices = link.errors, link.raw_errors, aliases(link.label, node)
    quotes = [link.complaint_quote, errors.quote if errors else None, raw.quote if raw else None]
    if errors and errors.value > node.profile.threshold("bit_error_rate"):
        title = tr(
            "The link of {port} has a bit error rate of {rate:g} after correction", port=_port(link), rate=errors.value
        )
        yield SIGNAL.finding(link.label, title, quotes, devices=devices, drain=link.name in rail_names(node))
    elif link.complaint:
        yield SIGNAL.finding(
            link.label,
            tr("mlxlink says of {port}: {complaint}", port=_port(link), complaint=link.complaint),
            quotes,
            devices=devices,
        )
    elif raw and raw.value > node.profile.threshold("raw_bit_error_rate"):
        title = tr(
            "The link of {port} has a high raw bit error rate, {rate:g}, which correction covers so far",
            port=_port(link),
            rate=raw.value,
        )
        advice = tr("No action is needed now. Clean and reseat the cable or optic at the next maintenance.")
        yield SIGNAL.finding(link.label, title, quotes, advice=advice, severity="info", needs_no_action=True, fix=False)


def _speeds(links: list[PhysicalLink]) -> Iterator[Finding]:
    usual, odd = odd_ones({link: link.speed for link in links if link.up and link.speed})
    for link in odd:
        # A far slower port is another kind of card.
        if usual and link.speed and usual / 4 <= link.speed < usual:
            title = tr(
                "{port} runs at {speed:g} Gb/s, and the other links at {usual:g}",
                port=_port(link),
                speed=link.speed,
                usual=usual,
            )
            yield SLOW.finding(link.label, title, [link.quote, link.speed_quote], drain=False)


def check_optics(node: Node) -> Iterator[Result]:
    if not node.optics:
        yield from without_extra(node, "optics", tr("`ethtool -m` or `mlxlink -m`"), tr("the optics"))
    elif not any(optic.measurements or optic.alarms for optic in node.optics):
        yield Skipped(tr("the modules show no measurements"))
    unused = unused_names(node)
    for optic in node.optics:
        if not optic.copper and optic.name not in unused:
            yield from _optic(optic, node)


def _optic(optic: Optic, node: Node) -> Iterator[Finding]:
    interface = node.interfaces.get(optic.name or "")
    up = (
        optic.link_up
        or bool(interface and interface.up)
        or optic.name
        in names_of([port for port in node.rdma_ports if port.active and "_bond_" not in port.device], node)
    )
    # A link does not come up with a dark lane, so on one that is up such a lane is not in use.
    lanes = [each for each in optic.measurements if not (up and each.dark)]
    # A passive cable measures nothing, and prints zeros.
    measures = all(each.value for each in lanes if each.quantity in ("temperature", "voltage"))
    bad = [each for each in lanes if each.out_of_range or (each.dark and measures)]
    devices = aliases(optic.label, node)
    if bad:
        what = series(dict.fromkeys(tr(_QUANTITIES.get(each.quantity, each.quantity)) for each in bad))
        title = tr("The transceiver of {port} is out of range in {quantities}", port=_port(optic), quantities=what)
        yield OPTIC.finding(optic.label, title, [each.quote for each in bad], devices=devices)
    elif optic.alarms and (up or any(each.limits for each in lanes)):
        title = tr(
            "The transceiver of {port} has an alarm flag left from earlier, and measures in range now",
            port=_port(optic),
        )
        why = tr("A module keeps such a flag after its reading has recovered, as after the link was down.")
        advice = tr("No action is needed. If the flag comes back while the link is up, clean and reseat the fibre.")
        yield OPTIC.finding(
            optic.label,
            title,
            optic.alarms,
            explanation=why,
            advice=advice,
            needs_no_action=True,
            severity="info",
            fix=False,
        )
    elif optic.alarms:
        yield OPTIC.finding(
            optic.label,
            tr("The transceiver of {port} raises an alarm", port=_port(optic)),
            optic.alarms,
            devices=devices,
        )


LINKS = Probe("rdma.links", "Network links", check_links, (DOWN, SIGNAL))
OPTICS = Probe("rdma.optics", "Transceivers", check_optics, (OPTIC,))
