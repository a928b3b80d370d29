"""Is each Ascend chip's RoCE port up, stable and free of errors?"""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.node import Node
from nodetriage.facts.npu import NpuPort
from nodetriage.probes.absence import gaps, not_here
from nodetriage.probes.ascend.wording import port_name
from nodetriage.probes.growth import growing, unjudged

LINK_DOWN = Code(
    name="npu-link-down",
    summary="The network link of an Ascend chip is down",
    explanation="HCCL reaches other nodes through each chip's own port, so a job across nodes fails on this chip.",
    advice="Read `hccn_tool -i N -optical -g`, then check the cable, the module and the switch port.",
    source="hicann/hccl, the guide to link setup failures",
    severity="critical",
    owner="network",
    drain=True,
)
UNUSED = Code(
    name="npu-ports-unused",
    summary="Ascend network ports are down, and have no address",
    explanation="That is how a node looks that is not cabled for jobs across nodes.",
    advice="No action is needed, unless this node should join such jobs.",
    needs_no_action=True,
    source="hicann/driver, hccn_tool",
    severity="info",
    owner="network",
)
FLAPPING = Code(
    name="npu-link-flapping",
    summary="The network link of an Ascend chip keeps going down",
    explanation="Each drop can end a job across nodes. Huawei's device plugin isolates a chip at this rate.",
    advice="Unless somebody worked on it, clean or replace the cable and the modules at both ends.",
    source="Ascend/mind-cluster, faultCustomization.json, for code 81078603",
    severity="warning",
    owner="network",
)
UNREACHABLE = Code(
    name="npu-network-unreachable",
    summary="An Ascend chip cannot reach the address that it watches",
    explanation="The chip keeps probing one address, usually its gateway. Huawei's device plugin marks its network "
    "unhealthy unless the state is Success or Init.",
    advice="Check that `hccn_tool -i N -netdetect -g` names a live address, then the port's gateway and VLAN.",
    source="hicann/driver, hccn_tool; Ascend/mind-cluster, the device plugin's ascend910.go",
    severity="warning",
    owner="network",
)
ERRORS = Code(
    name="npu-port-errors",
    summary="The network port of an Ascend chip counts damaged packets",
    explanation="Each one is sent again, which slows every rank of a job.",
    advice="Read `hccn_tool -i N -optical -g`, and clean or replace the cable and the modules.",
    source="hicann/driver, hccn_tool; the limit is that of other RDMA ports",
    severity="warning",
    owner="network",
)


def about(port: NpuPort, code: Code) -> str:
    advice = tr(code.advice)
    return advice if port.physical_id is None else advice.replace("-i N", f"-i {port.physical_id}")


def is_unused(node: Node, physical_id: int | None) -> bool:
    """Whether the port is known to have no address, either now or in hccn.conf."""
    return (
        physical_id is not None
        and physical_id not in node.ascend.addresses
        and any(port.physical_id == physical_id and port.address for port in node.ascend.ports)
    )


def is_idle(node: Node, port: NpuPort) -> bool:
    if port.physical_id is None:
        return port.address is not None and port.address[0] is None
    return is_unused(node, port.physical_id)


def without_ports(node: Node, option: str) -> Skipped:
    summary = node.source("npu-ports")
    if not node.whole:
        return not_here(node, "", f"`hccn_tool {option}`")
    return Skipped(
        (summary and summary.reason) or tr("`hccn_tool {option}` was not read for any port in use", option=option)
    )


def _links(node: Node) -> Iterator[Result]:
    links = {port: port.link for port in node.ascend.ports if port.link}
    down = {port: quote for port, (up, quote) in links.items() if not up}
    if idle := [port for port in down if is_idle(node, port)]:
        title = tr("Down and without an address: {ports}", ports=series(map(port_name, idle)))
        yield UNUSED.finding("NPU ports", title, [down.pop(port) for port in idle])
    if len(down) > 1 and not any(up for up, _ in links.values()):
        yield LINK_DOWN.finding(
            "NPU ports",
            tr("None of {number} NPU ports has a link", number=len(down)),
            down.values(),
            detail=tr(
                "When all ports are down at once, suspect the switch, or a node that is not cabled and runs only "
                "single-node jobs."
            ),
            devices=[port.label for port in down],
            severity="warning",
            drain=False,
        )
        return
    for port, quote in down.items():
        in_use = port.physical_id in node.ascend.addresses or port.address is not None
        yield LINK_DOWN.finding(
            port.label,
            tr("The link of {port} is down", port=port_name(port)),
            [quote],
            detail="" if in_use else tr("This is harmless only if the port is not meant to be cabled."),
            advice=about(port, LINK_DOWN),
            severity=None if in_use else "warning",
            drain=in_use,
        )


def _conditions(node: Node, port: NpuPort) -> Iterator[Result]:
    if port.drops and len(port.drops) >= node.profile.threshold("npu_link_drops_per_day"):
        yield FLAPPING.finding(
            port.label,
            tr("{port} went down {number} times in a day", port=port_name(port), number=len(port.drops)),
            port.drops,
        )
    state, quote = port.reachability or ("Success", None)
    if state.lower() in ("unknown", "detect ip set"):
        yield Unreadable(tr("the network health of {port} reads {state}", port=port_name(port), state=state))
    elif state.lower() not in ("success", "init"):
        title = tr("The network health of {port} reads {state}", port=port_name(port), state=state)
        yield UNREACHABLE.finding(port.label, title, [quote], advice=about(port, UNREACHABLE))


def _errors(node: Node) -> Iterator[Result]:
    counters = node.counters_named("npu_port.")
    faulty = list(growing(node, counters, lambda _: node.profile.threshold("receive_errors_per_minute")))
    for label in dict.fromkeys(each.counter.device for each in faulty):
        own = [each for each in faulty if each.counter.device == label]
        port = next((port_name(each) for each in node.ascend.ports if each.label == label), label)
        title = tr(
            "{counter} of {port} {how}", counter=own[0].counter.name.partition(".")[2], port=port, how=own[0].how
        )
        yield ERRORS.finding(label, title, [each.counter.quote for each in own])
    yield from unjudged(node, counters, translatable("Errors on NPU ports"), faulty)


def _unread(node: Node) -> Iterator[Result]:
    ports = node.ascend.ports
    yield from gaps(node, "npu-ports")
    if node.ascend.port_errors and (node.has_read("npu-ports") or not node.whole):
        yield Unreadable(tr('hccn_tool answered "{text}"', text=node.ascend.port_errors[0].text))
    if node.has_read("npu-ports"):
        if silent := set(node.ascend.device_files or ()) - {port.physical_id for port in ports if port.link}:
            yield Unreadable(tr("hccn_tool did not tell the link of port {silent}", silent=series(sorted(silent))))
        up = {port.physical_id for port in ports if port.link and port.link[0]}
        if up - {port.physical_id for port in ports if port.reachability}:
            yield Skipped(
                tr("hccn_tool's further answers were not all read; a longer --deadline may help"),
                tr("some of the NPUs' ports"),
            )
    elif not any(port.link or port.reachability or port.statistics or port.drops is not None for port in ports):
        yield without_ports(node, "-link")


def check(node: Node) -> Iterator[Result]:
    yield from _unread(node)
    yield from _links(node)
    for port in node.ascend.ports:
        if not is_idle(node, port):
            yield from _conditions(node, port)
    yield from _errors(node)


PROBE = Probe("ascend.ports", "Ascend network ports", check, (LINK_DOWN, UNUSED, FLAPPING, UNREACHABLE, ERRORS))
