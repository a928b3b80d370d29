"""Did every rail carry its line rate, at the latency of its path?"""

from collections.abc import Iterator

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.text import count
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Result, Unreadable
from nodetriage.facts.benchmarks import PerftestRow
from nodetriage.facts.load import Load, Outcome
from nodetriage.facts.node import Node
from nodetriage.probes.runs.hardware import bond_of, link_rates
from nodetriage.probes.runs.perftest import LOW, NO_TRAFFIC
from nodetriage.probes.runs.wording import size_text

_PCIE_EFFICIENCY = 0.8  # Source: bus_bandwidth.toml, which gives 200 Gb/s to generation 4 and 400 to generation 5
_SMALL = 64  # bytes

RESULT = Code(
    name="load-rails-result",
    summary="What the rails carried in `bench rdma`",
    explanation="This adds up each rail's average. Cards that share a PCIe switch ran in different waves, so the node "
    "may not reach the total at the same time.",
    advice="No action is needed.",
    needs_no_action=True,
    source="perftest; Tencent Cloud's H800 test guide",
    severity="info",
    owner="network",
)
SLOW = Code(
    name="load-latency-high",
    summary="A rail's latency is far above the profile's",
    explanation="Likely causes, in order: more switches on the path than expected; other traffic in the same queue; "
    "a CPU that is throttled, or far from the card.",
    advice="Repeat against a node on the same switch, with `--path same-switch`, to see whether the node or the "
    "fabric is slow.",
    source="the profile's latencies; the threshold latency_percent",
    severity="warning",
    owner="network",
)
CODES = (RESULT, SLOW)


class Carried(Struct, frozen=True):
    outcome: Outcome
    bandwidth: float  # Gb/s
    rate: float | None


def line_rate(node: Node, label: str) -> float | None:
    """Return the rail's rate in Gb/s, limited by the card's PCIe interface. Software RDMA has no rate."""
    port = next((port for port in node.rdma_ports if port.label == label), None)
    if node.profile.load.rail_rate or port is None or not port.bus_id:
        return node.profile.load.rail_rate
    rate, card = sum(link_rates(node, port.device)), node.pci.get(port.bus_id)
    if card and (bus := card.capability) and bus.speed and bus.width:
        rate = min(rate, bus.speed * bus.width * _PCIE_EFFICIENCY)
    return rate or None


def carried(load: Load, node: Node) -> list[Carried]:
    """Return the measured bandwidth of each rail that was tested."""
    found = []
    for outcome in load.with_role("bandwidth"):
        row, purpose = row_of(outcome), outcome.purpose
        if (row or (outcome.hung and outcome.connected)) and not load.is_unroutable(outcome):
            ends = [purpose.rail] if purpose.hosts else [purpose.rail, purpose.far_rail]
            rate = min(filter(None, (line_rate(node, end) for end in ends)), default=None)
            found.append(Carried(outcome, (row.bandwidth or 0) if row and row.iterations else 0, rate))
    return found


def row_of(outcome: Outcome) -> PerftestRow | None:
    return next(iter(outcome.perftest.rows.values()), None) if outcome.perftest else None


def route(outcome: Outcome) -> str:
    purpose = outcome.purpose
    return tr("{rail} to {peer}", rail=purpose.rail, peer=purpose.hosts[0] if purpose.hosts else purpose.far_rail)


def rate_text(gigabits: float) -> str:
    return f"{gigabits / 1000:.3g} Tb/s" if gigabits >= 1000 else f"{gigabits:.4g} Gb/s"


def against(bandwidth: float, rate: float | None) -> str:
    return rate_text(bandwidth) + (
        tr(", {percent:.0f}% of {rate}", percent=100 * bandwidth / rate, rate=rate_text(rate)) if rate else ""
    )


def total(rails: list[Carried]) -> tuple[float, float | None]:
    rates = [rail.rate or 0 for rail in rails]
    return sum(rail.bandwidth for rail in rails), sum(rates) if all(rates) else None


def _finding(code: Code, outcome: Outcome, node: Node, result: str, detail: str = "") -> Finding:
    purpose, row = outcome.purpose, row_of(outcome)
    ends = [purpose.rail] if purpose.hosts else [purpose.rail, purpose.far_rail]
    bonds = [bond.label for end in ends if (bond := bond_of(node, end))]
    evidence = [row.quote if row else outcome.connected]
    title = tr("{name}: {value}", name=route(outcome), value=result)
    return code.finding(purpose.rail, title, evidence, detail=detail, devices=[*ends, *bonds], variant=purpose.role)


def _bandwidth(rails: list[Carried], node: Node) -> Iterator[Finding]:
    for rail in rails:
        if not rail.outcome.moved_data:
            yield _finding(
                NO_TRAFFIC, rail.outcome, node, tr("it hung") if rail.outcome.hung else tr("no data arrived")
            )
        elif rail.rate and 100 * rail.bandwidth / rail.rate < node.profile.threshold("benchmark_percent"):
            yield _finding(LOW, rail.outcome, node, against(rail.bandwidth, rail.rate))
    bandwidth, rate = total(rails)
    detail = "" if rate else tr("It was not judged: no line rate is known. Set load.rail_rate in a profile.")
    evidence = [row.quote for rail in rails if (row := row_of(rail.outcome))]
    title = tr("{rails} carried {bandwidth}", rails=count(len(rails), "rail"), bandwidth=against(bandwidth, rate))
    yield RESULT.finding("rails", title, evidence, detail=detail)


def expected_latency(load: Load, node: Node) -> tuple[float, str] | None:
    """Return the profile's latency for the path. An unknown path is allowed the longer, cross-switch time."""
    wanted = node.profile.load
    if load.record.path == "same-switch" and wanted.latency_same_switch:
        return wanted.latency_same_switch, tr("on one switch")
    return (wanted.latency_cross_switch, tr("across switches")) if wanted.latency_cross_switch else None


def _latency(load: Load, node: Node) -> Iterator[Finding]:
    expectation = expected_latency(load, node)
    for outcome in load.with_role("latency"):
        row = row_of(outcome)
        if expectation and row and row.iterations and row.latency and row.size <= _SMALL:
            wanted, path = expectation
            if 100 * row.latency / wanted > node.profile.threshold("latency_percent"):
                result = tr(
                    "{latency:g} us at {size}, where {wanted:g} us is expected {path}",
                    latency=row.latency,
                    size=size_text(row.size),
                    wanted=wanted,
                    path=path,
                )
                yield _finding(SLOW, outcome, node, result)


def _why_no_result(outcome: Outcome, load: Load) -> str:
    server = next((each for each in load.outcomes if each.purpose.key == outcome.purpose.server), None)
    if server and not outcome.connected and server.observation.exit_code:
        return tr("its server failed: {not_run}", not_run=server.not_run or server.ending)
    return outcome.not_run or outcome.ending


def check(load: Load, node: Node) -> Iterator[Result]:
    if rails := carried(load, node):
        yield from _bandwidth(rails, node)
    yield from _latency(load, node)
    for outcome in load.with_role("bandwidth", "latency"):
        if outcome.connected and load.is_unroutable(outcome):
            yield Unreadable(tr("no rail reaches another, which is normal if each is a network of its own: use --peer"))
        elif not (outcome.succeeded and (outcome.moved_data if outcome.purpose.role == "latency" else row_of(outcome))):
            why = _why_no_result(outcome, load)
            if outcome.purpose.role == "latency":
                yield Unreadable(tr("no latency from {route}: {why}", route=route(outcome), why=why))
            else:
                yield Unreadable(tr("no bandwidth from {route}: {why}", route=route(outcome), why=why))
