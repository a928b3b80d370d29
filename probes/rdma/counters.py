"""Do the RDMA ports' error counters grow? Link errors, packet loss and congestion are reported separately."""

from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result
from nodetriage.facts.counters import Counter, growth
from nodetriage.facts.efa import efa_ports
from nodetriage.facts.node import Node
from nodetriage.facts.rails import SMALLEST_FABRIC, names_of, sibling_sets
from nodetriage.knowledge.port_counters import port_counters
from nodetriage.probes.absence import not_here
from nodetriage.probes.growth import Judged, growing, unjudged
from nodetriage.probes.rdma.compare import aliases, rail_names

# Every boot and every change of configuration takes a link down a few times. Our own margin.
_DROPS_WORTH_NOTING = 10
_DAY = 24 * 3600  # as far back as samples are kept
_ADVICE_FOR_EFA = translatable(
    "Compare with other nodes, and check that the security group allows all traffic to and from itself. If it lasts "
    "on this node alone, replace the instance."
)

WIRE = Code(
    name="rdma-link-errors",
    summary="A network link damages packets",
    explanation="These counters count the packets that arrive damaged on this one link. RDMA sends them again, which "
    "slows every job on the rail, and the link may go on to fail.",
    advice="Clean and reseat the cable or optic at both ends; replace it if the counters still grow.",
    source="NVIDIA/NVSentinel, nic-health-monitor.md",
    severity="warning",
    owner="network",
    fix="reseat",
)
FULL = Code(
    name="rdma-counter-full",
    summary="An error counter of an InfiniBand port has stopped at its maximum",
    explanation="It stays there until it is cleared, so new errors on this link cannot be seen. A bad cable fills it, "
    "but so can a switch that restarts.",
    advice="Clear the port's counters with `sudo perfquery -R -C DEVICE -P PORT`, and check again under load. If they "
    "grow, clean and reseat the cable.",
    source="Linux, drivers/infiniband/core/sysfs.c; perfquery(8)",
    severity="warning",
    owner="network",
    breaks=("rdma.signal",),
)
FLAPPING = Code(
    name="link-flapping",
    summary="A network link keeps going down",
    explanation="The link may be up right now. Each drop stalls the jobs on it, and ends them if it lasts longer than "
    "their retries.",
    advice="Unless someone was working on it, clean and reseat the cable or optic, and read the switch port's log.",
    source="leptonai/gpud, scan_flaps.go",
    severity="warning",
    owner="network",
    fix="reseat",
)
RESENDS = Code(
    name="rdma-packet-loss",
    summary="RDMA packets are lost or go unanswered",
    explanation="The loss can be anywhere on the path, and a peer that crashed causes it too. It points at this node "
    "only if one rail has it and the others do not.",
    advice="Compare with other nodes. If it lasts, check PFC and the discard counters of the switch ports.",
    source="NCCL's networking troubleshooting guide",
    severity="info",
    owner="network",
)
CONGESTION = Code(
    name="rdma-congestion",
    summary="The fabric is congested, which is not a fault of this node",
    explanation="Pause frames, ECN marks and waits for credit are how a busy fabric slows its senders. They are "
    "normal under load.",
    advice="No action is needed on this node. If jobs are slow, look for a hot spot in the fabric.",
    needs_no_action=True,
    source="Linux, drivers/infiniband/hw/mlx5/counters.c",
    severity="info",
    owner="network",
)


def _name(counter: Counter) -> str:
    return counter.name.partition(".")[2]


def _limits(counter: Counter, node: Node) -> list[float]:
    """Return a counter's thresholds: its rate, and its growth within the window."""
    known = port_counters()[_name(counter)]
    return [node.profile.threshold(name) if name else 0 for name in (known.per_minute, known.at_least)]


def _grown(node: Node, counters: list[Counter]) -> list[Judged]:
    found = growing(node, counters, lambda counter: _limits(counter, node)[0])
    return [each for each in found if each.increase >= _limits(each.counter, node)[1]]


def _by_device(found: list[Judged]) -> dict[str, list[Judged]]:
    devices: dict[str, list[Judged]] = {}
    for each in found:
        devices.setdefault(each.counter.device, []).append(each)
    return devices


def _told(found: list[Judged]) -> str:
    return series((f"{_name(each.counter)} {each.how}" for each in found), 3)


def _nothing_read(node: Node) -> Result:
    return not_here(node, tr("counter of an RDMA port"), tr("`ethtool -S` or counter from sysfs"))


def check(node: Node) -> Iterator[Result]:
    if not node.counters:
        yield _nothing_read(node)
        return
    groups: dict[str, list[Counter]] = {entry.group: [] for entry in port_counters().values()}
    # On a whole node, other interfaces and idle functions say nothing about the fabric.
    in_use = rail_names(node) | names_of([port for ports in sibling_sets(node) for port in ports], node)
    for counter in node.counters:
        group = counter.name.partition(".")[0]
        if group in groups and (counter.device in in_use or not node.whole):
            groups[group].append(counter)
    if not any(groups.values()):
        yield _nothing_read(node)
        return
    wire = [*groups["wire"], *groups["symbols"]]
    damaged = _grown(node, wire)
    for device, found in _by_device(damaged).items():
        quotes, drain = [each.counter.quote for each in found], node.whole and device in rail_names(node)
        yield WIRE.finding(device, f"{device}: {_told(found)}", quotes, devices=aliases(device, node), drain=drain)
    flapping = [each for each in _grown(node, groups["drops"]) if each.increase >= node.profile.threshold("link_drops")]
    yield from _flapping(flapping, node)
    often_down = [counter for counter in groups["drops"] if counter.value >= _DROPS_WORTH_NOTING]
    told = [each.counter for each in (*damaged, *flapping)]
    full = [counter for counter in (*wire, *often_down) if _is_full(counter, node) and counter not in told]
    yield from _full(full, node)
    open_ = [counter for counter in (*wire, *often_down) if counter not in full]
    yield from unjudged(node, open_, translatable("Network link errors"), [*damaged, *flapping])
    yield from _resends(groups["resends"], node)
    if congested := _grown(node, groups["congestion"]):
        title = tr("Congestion on {ports}, which is normal under load", ports=series(_by_device(congested), 4))
        yield CONGESTION.finding(
            "rails",
            title,
            [each.counter.quote for each in congested],
            detail=tr("{counters}.", counters=_told(congested)),
        )


def _is_full(counter: Counter, node: Node) -> bool:
    """Whether the counter is stuck at its maximum. That is harmless on Ethernet, where the interface also counts."""
    bits = port_counters()[_name(counter)].bits
    on_ethernet = any(port.label == counter.device and port.link_layer == "Ethernet" for port in node.rdma_ports)
    return bits is not None and counter.value == 2**bits - 1 and not on_ethernet


def _filled_fast(counter: Counter, node: Node) -> bool:
    seen = None if node.now is None else growth(counter, node.earlier_samples, node.now, _DAY)
    rate, least = _limits(counter, node)
    least = node.profile.threshold("link_drops") if counter.name.startswith("drops") else least
    return bool(seen and seen.increase and seen.per_minute >= rate and seen.increase >= least)


def _full(counters: list[Counter], node: Node) -> Iterator[Finding]:
    """Report saturated counters.

    A link that was seen to fill its counter still drains, although it can no longer grow.
    """
    for label in dict.fromkeys(counter.device for counter in counters):
        own = [counter for counter in counters if counter.device == label]
        device, _, port = label.partition(":")
        which = series((tr("{counter} is full at {value}", counter=_name(each), value=each.value) for each in own), 3)
        filled = node.whole and any(_filled_fast(counter, node) for counter in own)
        yield FULL.finding(
            label,
            tr("{port} can count no more errors: {counters}", port=label, counters=which),
            [counter.quote for counter in own],
            detail=tr("It filled up within the last day.") * filled,
            advice=tr(FULL.advice).replace("PORT", port or "1").replace("DEVICE", device),
            devices=aliases(label, node),
            drain=filled and label in rail_names(node),
        )


def _flapping(found: list[Judged], node: Node) -> Iterator[Finding]:
    reported: set[str] = set()
    for each in found:
        device = each.counter.device
        # A port and its interface count the same drops; two members of a bond do not.
        if device not in reported:
            reported.update(names := aliases(device, node))
            title = tr("{device} is flapping: its count of link drops {how}", device=device, how=each.how)
            drain = node.whole and device in rail_names(node)
            yield FLAPPING.finding(device, title, [each.counter.quote], devices=names, drain=drain)


def _resends(counters: list[Counter], node: Node) -> Iterator[Finding]:
    lossy = _by_device(_grown(node, counters))
    quotes = [each.counter.quote for found in lossy.values() for each in found]
    compared = {counter.device for counter in counters} & rail_names(node)
    advice = tr(_ADVICE_FOR_EFA) if efa_ports(node) else None
    if node.whole and len(lossy) == 1 and len(compared) >= SMALLEST_FABRIC and lossy.keys() <= compared:
        ((device, found),) = lossy.items()
        title = tr("{device} loses packets, unlike the other rails: {counters}", device=device, counters=_told(found))
        yield RESENDS.finding(device, title, quotes, advice=advice, severity="warning", devices=aliases(device, node))
    elif lossy:
        yield RESENDS.finding(
            "rails", tr("Packets were lost or unanswered on {ports}", ports=series(lossy, 4)), quotes, advice=advice
        )


PROBE = Probe(
    "rdma.counters", "RDMA error counters", check, (WIRE, FULL, FLAPPING, RESENDS, CONGESTION), ("rdma-counters",)
)
