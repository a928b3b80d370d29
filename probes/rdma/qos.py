"""Do the RoCE rails agree on which priorities are lossless, and on how packets get there?"""

from collections.abc import Callable, Iterable, Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.network import Qos
from nodetriage.facts.node import Node
from nodetriage.facts.rails import names_of, rail_qos, rails
from nodetriage.probes.rdma.compare import odd_ones, without_extra

DIFFERS = Code(
    name="qos-unlike-siblings",
    summary="A rail's PFC or DSCP settings differ from the others'",
    explanation="On this port RoCE traffic misses the lossless priority, so it is dropped when the fabric is busy, and "
    "the whole job waits for it. These settings are lost when the driver restarts.",
    advice="Compare `mlnx_qos -i INTERFACE` with a sibling's, and run the node's RoCE configuration again.",
    source="the node's other rails",
    severity="warning",
    owner="node-software",
)
LOSSY = Code(
    name="qos-lossy",
    summary="RoCE traffic is not covered by PFC",
    explanation="That is right for a fabric that relies on congestion control alone. Where the switches expect PFC, "
    "packets are dropped under load.",
    advice="Ask whether the fabric is built for PFC. If you set `pfc` and `trust` in a profile, any difference from "
    "them counts as a fault.",
    source="public output of mlnx_qos; RFC 3168 for the traffic class byte",
    severity="info",
    owner="node-software",
)

_SETTINGS: dict[str, Callable[[Qos], str | None]] = {
    translatable("PFC priorities"): lambda qos: qos.lossless,
    "trust": lambda qos: qos.trust,
    translatable("lossless DSCP values"): lambda qos: (
        series((dscp for dscp in range(64) if qos.priority_of(dscp) in qos.pfc), 64) if qos.trust == "dscp" else None
    ),
}


def check(node: Node) -> Iterator[Result]:
    # If an interface is shown before and after a change, the later output counts.
    found = list({qos.interface or qos.quote: qos for qos in rail_qos(node)}.values())
    if not found:
        has_roce = node.whole and any(port.link_layer == "Ethernet" for port in node.rdma_ports)
        yield from without_extra(
            node, "qos", tr("`mlnx_qos` or `dcb pfc show`"), tr("flow control (PFC)") if has_roce else None
        )
        return
    differences = [*_differences(found), *_forced_classes(node)]
    yield from differences
    if not differences:
        yield from _lossy(found, node)


def _ports(found: Iterable[Qos]) -> str:
    return series((qos.interface or tr("the port") for qos in found), 4)


def _shown(value: str | None) -> str | None:
    return tr("none") if value == "none" else value


def _differences(found: list[Qos]) -> Iterator[Finding]:
    reported: set[int] = set()
    for name, read in _SETTINGS.items():
        usual, odd = odd_ones({at: value for at, qos in enumerate(found) if (value := read(qos)) is not None})
        if odd := [at for at in odd if at not in reported]:
            reported.update(odd)
            labels = [found[at].label for at in odd]
            title = tr(
                "{ports}: {setting} {own}, but {usual} on the other rails",
                ports=_ports(found[at] for at in odd),
                setting=tr(name),
                own=_shown(read(found[odd[0]]) or "none"),
                usual=_shown(usual),
            )
            quotes = [quote for at in odd for quote in (found[at].quote, found[at].trust_quote)]
            yield DIFFERS.finding(",".join(labels), title, quotes, devices=labels, variant=name.split()[0].lower())


def _forced_classes(node: Node) -> Iterator[Finding]:
    ports = [port for port in rails(node) if port.active and node.whole]
    usual, odd = odd_ones({port: port.forced_traffic_class for port in ports})
    if odd and usual is not None:
        labels = [port.label for port in odd]
        title = tr(
            "{ports}: the traffic class is not forced to {usual}, as it is on the other rails",
            ports=series(labels, 4),
            usual=usual,
        )
        yield DIFFERS.finding(",".join(labels), title, [port.quote for port in odd], devices=labels, variant="class")


def _lossy(found: list[Qos], node: Node) -> Iterator[Finding]:
    if off := [qos for qos in found if not qos.pfc]:
        yield LOSSY.finding("rails", tr("PFC is off on {ports}", ports=_ports(off)), [qos.quote for qos in off])
    for port in rails(node):
        own = [qos for qos in found if qos.interface in names_of([port], node) and qos.pfc and qos.trust == "dscp"]
        if own and (forced := port.forced_traffic_class) is not None:
            priority = own[0].priority_of(forced >> 2)
            if priority not in own[0].pfc:
                title = tr(
                    "{port} forces traffic class {forced}, which is priority {priority}, where PFC is off",
                    port=port.label,
                    forced=forced,
                    priority=priority,
                )
                yield LOSSY.finding(port.label, title, [own[0].quote], severity="warning", advice=tr(DIFFERS.advice))
    if untagged := [qos for qos in found if qos.trust == "pcp" and qos.pfc and 0 not in qos.pfc]:
        title = tr("{ports}: with trust pcp, only traffic on a VLAN reaches PFC", ports=_ports(untagged))
        yield LOSSY.finding("rails", title, [qos.trust_quote for qos in untagged], variant="trust")


PROBE = Probe("rdma.qos", "PFC and DSCP", check, (DIFFERS, LOSSY))
