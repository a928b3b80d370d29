"""Do the Ascend ports' addresses and TLS settings agree with each other, and with hccn.conf?"""

from collections import Counter
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.facts.npu import NpuPort
from nodetriage.parse.values import routable_address
from nodetriage.probes.ascend.ports import is_idle, without_ports
from nodetriage.probes.ascend.wording import port_name, short_port_name

TLS_MISMATCH = Code(
    name="npu-tls-mismatch",
    summary="The TLS switch differs between Ascend chips",
    explanation="HCCL cannot connect a chip that uses TLS to one that does not: link setup times out, or fails with "
    "EI0016. Either value works if it is the same everywhere.",
    advice="Give every device on every node the same setting: `hccn_tool -i N -tls -s enable 0`, or 1 where all have "
    "certificates.",
    source="hicann/hccl, param_link_stage.md and cluster_info_verify_fail.md",
    severity="critical",
    owner="node-software",
)
DUPLICATE = Code(
    name="npu-address-duplicate",
    summary="Two Ascend ports have the same address",
    explanation="HCCL finds each rank by its port's address, so every port of a cluster needs its own.",
    advice="Give one of them another with `hccn_tool -i N -ip -s address IP netmask MASK`, and update the rank table.",
    source="hicann/hccl, the rank table's device_ip",
    severity="critical",
    owner="node-software",
)
NO_ADDRESS = Code(
    name="npu-address-missing",
    summary="An Ascend port has no usable address",
    explanation="A job across nodes cannot use its chip. Jobs within the node are not affected.",
    advice="Set it with `hccn_tool -i N -ip -s address IP netmask MASK`, which also writes /etc/hccn.conf.",
    source="hicann/hccl, the rank table's device_ip; the port's siblings",
    severity="warning",
    owner="node-software",
)
STALE = Code(
    name="hccn-conf-stale",
    summary="/etc/hccn.conf and an Ascend port disagree on its address",
    explanation="Jobs take addresses from this file, and other nodes then cannot reach the chip.",
    advice="Set the right one with `hccn_tool -i N -ip -s address IP netmask MASK`, which writes both.",
    source="hicann/driver, hccn_tool; vllm-ascend pull request 16847",
    severity="warning",
    owner="node-software",
)


def _tls(node: Node) -> Iterator[Result]:
    sides: dict[bool, dict[NpuPort, Quote]] = {True: {}, False: {}}
    for port in node.ascend.ports:
        if port.tls:
            sides[port.tls[0]][port] = port.tls[1]
    if not all(sides.values()):
        return
    on, off = ({port.source for port in side} for side in sides.values())
    if node.whole or on & off:
        where = [series(dict.fromkeys(map(short_port_name, side))) for side in sides.values()]
    else:
        where = [series(sorted(sources)) for sources in (on, off)]
    title = tr("The TLS switch differs: on for {on}, off for {off}", on=where[0], off=where[1])
    yield TLS_MISMATCH.finding("NPU ports", title, [q for side in sides.values() for q in list(side.values())[:4]])


def _duplicates(node: Node) -> Iterator[Result]:
    """Find addresses that several ports share.

    One port may be shown many times, so only ports with different ids count, or answers in a list that does not repeat.
    """
    holders: dict[str, dict[int, Quote]] = {}
    for configured in node.ascend.configured.values():
        for number, (text, quote) in configured.items():
            holders.setdefault(routable_address(text) or "", {}).setdefault(number, quote)
    unnamed: dict[str, list[tuple[str, Quote]]] = {}
    for port in node.ascend.ports:
        if port.address and (address := port.address[0]):
            if port.physical_id is None:
                unnamed.setdefault(port.source, []).append((address, port.address[1]))
            else:
                holders.setdefault(address, {}).setdefault(port.physical_id, port.address[1])
    for address, ports in holders.items():
        if address and len(ports) > 1:
            yield DUPLICATE.finding(
                address,
                tr("NPU ports {ports} all have {address}", ports=series(sorted(ports)), address=address),
                ports.values(),
            )
    for answers in unnamed.values():
        times = Counter(address for address, _ in answers)
        for address in times:
            if times[address] > min(times.values()) and len(holders.get(address, ())) < 2:
                quotes = [quote for each, quote in answers if each == address]
                yield DUPLICATE.finding(
                    address, tr("{times} NPU ports have {address}", times=times[address], address=address), quotes
                )


def _against_conf(node: Node) -> Iterator[Result]:
    confs = list(node.ascend.configured.values())
    for number, (text, quote) in (entry for conf in confs for entry in conf.items()):
        if not routable_address(text) and text not in ("", "0.0.0.0"):
            yield NO_ADDRESS.finding(
                f"NPU port {number}", tr("hccn.conf gives NPU port {number} no valid address", number=number), [quote]
            )
    answers = [(port, *port.address) for port in node.ascend.ports if port.address and port.physical_id is not None]
    # Files from several nodes cannot be paired.
    if len(confs) != 1 or len({port.physical_id for port, _, _ in answers}) < len(answers):
        return
    for port, address, quote in answers:
        text, written = confs[0].get(port.physical_id or 0, ("", None))
        if (wanted := routable_address(text)) and wanted != address:
            if address:
                title = tr(
                    "{port} has {address}, but hccn.conf says {wanted}",
                    port=port_name(port),
                    address=address,
                    wanted=wanted,
                )
            else:
                title = tr("{port} has no address, but hccn.conf says {wanted}", port=port_name(port), wanted=wanted)
            yield STALE.finding(port.label, title, [quote, written])


def _missing(node: Node) -> Iterator[Result]:
    """Find ports without an address. Ignore down ports (not cabled) and whole nodes with none (not in a cluster)."""
    ports = node.ascend.ports
    links: dict[int | None, bool] = {
        port.physical_id: port.link[0] for port in ports if port.link and port.physical_id is not None
    }
    others_have = any(port.address and port.address[0] for port in ports)
    for port in ports:
        down = links.get(port.physical_id) is False or (port.link is not None and not port.link[0])
        if port.address and is_idle(node, port) and not down and (others_have or not node.whole):
            yield NO_ADDRESS.finding(port.label, tr("{port} has no address", port=port_name(port)), [port.address[1]])


def check(node: Node) -> Iterator[Result]:
    if not node.ascend.configured and not any(port.address or port.tls for port in node.ascend.ports):
        yield without_ports(node, "-ip")
    yield from _tls(node)
    yield from _duplicates(node)
    yield from _against_conf(node)
    yield from _missing(node)


PROBE = Probe("ascend.addresses", "Ascend addresses and TLS", check, (TLS_MISMATCH, DUPLICATE, NO_ADDRESS, STALE))
