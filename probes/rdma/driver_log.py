"""What the mlx5 driver has logged about its cards, their modules and their links."""

from collections.abc import Iterator
from itertools import pairwise

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.events import Event
from nodetriage.facts.node import Node
from nodetriage.probes.logged import ends, grouped, recent, without_kernel_log
from nodetriage.probes.rdma.compare import aliases, rail_names, unused_names
from nodetriage.probes.rdma.counters import FLAPPING
from nodetriage.probes.rdma.links import DOWN
from nodetriage.probes.reported import known

# Links go up and down while the network is configured after a boot. Our own margin.
_BOOT_SECONDS = 300

FIRMWARE = Code(
    name="nic-firmware-fault",
    summary="The firmware of an RDMA card has crashed or stopped answering",
    explanation="Every connection on the card ends. Its port can still read ACTIVE.",
    advice="Power-cycle the node. If it returns, update the card's firmware, and then replace the card.",
    source="Linux, mlx5/core/health.c; NVIDIA/NVSentinel's NIC log patterns",
    severity="critical",
    owner="node-hardware",
    drain=True,
)
REPORT = Code(
    name="nic-health-report",
    summary="The firmware of an RDMA card has reported a health issue, but has not stopped",
    explanation="The driver prints such a report when the card's health state changes. Newer firmware rates it, and a "
    "rating of NOTICE or lower needs no action.",
    advice="Run `devlink health show`. If it returns, or jobs failed at that time, update the card's firmware and "
    "power-cycle the node.",
    source="Linux, mlx5/core/health.c",
    severity="warning",
    owner="node-hardware",
    suspects=("rdma.card",),
)
MODULE = Code(
    name="nic-module-error",
    summary="An RDMA card reports trouble with its cable or transceiver",
    explanation="The card does not use a module that is too hot, shorted or unreadable, so the link is lost.",
    advice="For heat, check the fans and the airflow over the card. Otherwise reseat or replace the module.",
    source="Linux, mlx5/core/events.c",
    severity="warning",
    owner="network",
    fix="reseat",
)
HOT = Code(
    name="nic-overheating",
    summary="An RDMA card is too hot",
    explanation="One of its sensors has passed its warning limit.",
    advice="Check the fans and the airflow over the card and its transceivers.",
    source="Linux, mlx5/core/events.c",
    severity="warning",
    owner="node-hardware",
)
STALLED = Code(
    name="nic-queue-stalled",
    summary="A transmit queue of an RDMA card has stalled",
    explanation="The driver restarts the queue. A storm of pause frames, a lost interrupt or stuck firmware causes it.",
    advice="If it repeats, compare the pause counters of `ethtool -S` over time, and update the card's firmware.",
    source="NVIDIA/NVSentinel issue 1334",
    severity="warning",
    owner="node-hardware",
)
HARMLESS = Code(
    name="nic-log-harmless",
    summary="mlx5 messages that look alarming and are usually harmless",
    explanation="Many healthy nodes log insufficient slot power at every boot, when the slot advertises less than it "
    "gives. ACCESS_REG fails when a monitor reads the counters of a restricted function.",
    advice="No action is needed, unless that card is slow or its modules do not start.",
    needs_no_action=True,
    source="Linux, mlx5/core/events.c; leptonai/gpud, kmsg_matcher.go; public reports from DGX Spark",
    severity="info",
    owner="node-hardware",
)


def check(node: Node) -> Iterator[Result]:
    yield from without_kernel_log(node)
    yield from _firmware(node)
    yield from _health_reports(node)
    for address, found in _unresolved(node, "nic-module-error", "nic-module-plugged", "nic-link").items():
        if address not in unused_names(node):
            why = series(dict.fromkeys(event.fields["why"] for event in found))
            title = tr("The module in {card} has an error: {why}", card=_card(address, node), why=why)
            yield MODULE.finding(address or "mlx5", title, ends(found), devices=aliases(address or "mlx5", node))
    for code, kind, wording in (
        (HOT, "nic-hot", translatable("{card} is too hot")),
        (STALLED, "nic-stalled", translatable("{card} had a transmit timeout")),
    ):
        for address, found in grouped(recent(node, kind), lambda event: event.device).items():
            title = tr(wording, card=_card(address, node))
            yield code.finding(address or "mlx5", title, ends(found), devices=aliases(address or "mlx5", node))
    yield from _links(node)
    yield from known(node, "rdma.log")
    for kind, what in (
        ("nic-slot-power", tr("Insufficient slot power")),
        ("nic-read-refused", tr("A failed ACCESS_REG")),
    ):
        if found := recent(node, kind):
            yield HARMLESS.finding(
                "mlx5", tr("{what} from mlx5 is usually harmless", what=what), ends(found), variant=kind
            )


def _card(address: str | None, node: Node) -> str:
    port = next((port for port in node.rdma_ports if address and port.bus_id == address), None)
    if port:
        return f"{port.label} ({address})"
    return tr("mlx5 card {address}", address=address) if address else tr("an mlx5 card")


def _unresolved(node: Node, kind: str, *cures: str) -> dict[str | None, list[Event]]:
    """Return, by card, the events that no recovery follows in their log."""
    open_: dict[tuple[str | None, str], list[Event]] = {}
    for event in recent(node, kind, *cures):
        if event.kind == kind:
            open_.setdefault((event.device, event.log), []).append(event)
        elif event.device and event.fields.get("state") != "down":
            open_.pop((event.device, event.log), None)
    return grouped((event for found in open_.values() for event in found), lambda event: event.device)


def _firmware(node: Node) -> Iterator[Finding]:
    unresolved = _unresolved(node, "nic-firmware", "nic-recovered")
    for address, found in grouped(recent(node, "nic-firmware"), lambda event: event.device).items():
        name, lasts = address or "mlx5", address in unresolved
        grave = lasts and (not node.whole or address in rail_names(node))
        recovery = [event.quote for event in node.events_of("nic-recovered") if event.device == address]
        if lasts:
            title = tr("The firmware of {card} has failed", card=_card(address, node))
        else:
            title = tr("The firmware of {card} crashed, and has recovered", card=_card(address, node))
        yield FIRMWARE.finding(
            name,
            title,
            [*ends(found), *recovery[-1:]],
            devices=aliases(name, node),
            advice=None if grave else tr("If it happens again, power-cycle the node and update the card's firmware."),
            severity=None if grave else "warning",
            drain=grave,
        )


def _health_reports(node: Node) -> Iterator[Finding]:
    """Report health events that the firmware rates below an error, or that older drivers log with no severity."""
    crashed = {event.device for event in recent(node, "nic-firmware")}
    for address, found in grouped(recent(node, "nic-health"), lambda event: event.device).items():
        if address in crashed:
            continue
        rated = {event.fields["syndrome"] for event in found if "severity" in event.fields}
        grave = [
            event
            for event in found
            if event.fields.get("severity") == "WARNING" or event.fields["syndrome"] not in rated
        ]
        syndromes = series(dict.fromkeys(event.fields["syndrome"] for event in grave or found), 3)
        card = _card(address, node)
        if grave:
            title = tr("The firmware of {card} reports: {syndromes}", card=card, syndromes=syndromes)
        else:
            title = tr("The firmware of {card} notes, for information: {syndromes}", card=card, syndromes=syndromes)
        yield REPORT.finding(
            address or "mlx5",
            title,
            ends(grave or found),
            devices=aliases(address or "mlx5", node),
            severity=None if grave else "info",
        )


def _links(node: Node) -> Iterator[Finding]:
    limit = int(node.profile.threshold("link_drops"))
    by_card: dict[str | None, Finding] = {}
    for (address, _), found in grouped(recent(node, "nic-link"), lambda event: (event.device, event.log)).items():
        name = found[-1].fields["interface"]
        drops = [
            event
            for before, event in pairwise(found)
            if (before.fields["state"], event.fields["state"]) == ("up", "down")
            and (event.seconds is None or event.seconds > _BOOT_SECONDS)
        ]
        # Only the last drops count, and only if the log does not go on quietly for long after them.
        end = max(event.seconds or 0 for event in node.events if event.log == found[0].log)
        late = [event for event in drops if end - (event.seconds or end) <= node.profile.window]
        if node.whole and not {name, address} & rail_names(node):
            continue
        if len(late) >= limit:
            title = tr(
                "{interface} is flapping: the log has {drops}", interface=name, drops=count(len(late), "link drop")
            )
            by_card[address] = FLAPPING.finding(name, title, ends(late), devices=aliases(name, node), variant="log")
        elif drops and drops[-1] is found[-1] and not node.whole and name not in node.interfaces:
            title = tr("The link of {interface} went down, and the log does not show it coming back", interface=name)
            by_card.setdefault(address, DOWN.finding(name, title, [drops[-1].quote], devices=aliases(name, node)))
    yield from by_card.values()


PROBE = Probe("rdma.log", "mlx5 kernel messages", check, (FIRMWARE, REPORT, MODULE, HOT, STALLED, HARMLESS))
