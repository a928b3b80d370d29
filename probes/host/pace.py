"""Compares each node's GPUs as a whole with those of similar nodes, since all GPUs of a node may be equally slow."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct, structs

from nodetriage.base.language import tr, translatable
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.node import Node
from nodetriage.facts.readings import Number
from nodetriage.facts.vendors import accelerators
from nodetriage.knowledge.profile import Profile
from nodetriage.probes.host.compare import MAJORITY_FROM

_MORE_POWER = 1.1  # a node that draws this much more has a reason to be hotter. Our own margin

SLOWER = Code(
    name="node-gpus-slower",
    summary="A node's GPUs run at a much lower clock, or power limit, than those of similar nodes",
    explanation="A job that spans the nodes runs at the pace of this one.",
    advice="Compare `nvidia-smi -q -d CLOCK,POWER,PERFORMANCE` on this node with another's. `nvidia-smi -rgc` releases "
    "locked clocks, and `-pl` sets the power limit. Otherwise check the node's cooling and power supplies.",
    source="the other nodes in the input, with the margin of gpumedic's rules.py",
    severity="warning",
    owner="node-hardware",
)
HOTTER = Code(
    name="node-gpus-hotter",
    summary="A node's GPUs are much hotter under load than those of similar nodes",
    explanation="They draw no more power, so the node's cooling is weaker. It will be the first to slow down.",
    advice="Check the node's fans, airflow or coolant, and its inlet temperature.",
    source="the other nodes in the input",
    severity="info",
    owner="node-hardware",
)


class Pace(Struct, frozen=True):
    """The medians of a node's GPUs under load."""

    model: str
    clock: float | None
    power: float | None
    power_limit: float | None
    temperature: float | None
    is_capped: bool


class Outlier(Struct, frozen=True):
    node: str
    code: Code
    metric: Number
    trait: str  # in English, since a survey groups nodes by it
    own: str
    usual: str
    detail: str

    @property
    def title(self) -> str:
        return tr(
            "Its {trait} is {own}, while similar nodes have {usual}",
            trait=tr(self.trait),
            own=self.own,
            usual=self.usual,
        )


def _median(values: Sequence[float | None]) -> float | None:
    known = sorted(filter(None, values))
    return known[len(known) // 2] if known else None


def pace_of(node: Node) -> Pace | None:
    """Summarise a node's busy GPUs. Consumer cards are left out: each maker sets its own clocks and limits."""
    gpus = [each for each in accelerators(node) if each.model and each.busy and not each.lost]
    if len({gpu.model for gpu in gpus}) != 1 or gpus[0].consumer:
        return None

    def usual(metric: Number) -> float | None:
        return _median([gpu.readings.number(metric) for gpu in gpus])

    is_capped = 2 * sum(bool(gpu.readings.flag("sw_power_cap")) for gpu in gpus) > len(gpus)
    numbers = usual("sm_clock"), usual("power_draw"), usual("power_limit"), usual("temperature")
    return Pace(str(gpus[0].model), *numbers, is_capped)


def outliers(paces: Mapping[str, Pace], profile: Profile) -> Iterator[Outlier]:
    models: dict[str, dict[str, Pace]] = {}
    for name, pace in paces.items():
        models.setdefault(pace.model, {})[name] = pace
    for model, group in models.items():
        columns = zip(
            *((each.clock, each.power, each.power_limit, each.temperature) for each in group.values()), strict=True
        )
        clock, power, limit, heat = (
            _median(column) if sum(map(bool, column)) >= MAJORITY_FROM else None for column in columns
        )
        usual = Pace(model, clock, power, limit, heat, False)
        yield from filter(None, (_outlier(name, pace, usual, profile) for name, pace in group.items()))


def _outlier(name: str, own: Pace, usual: Pace, profile: Profile) -> Outlier | None:
    share = profile.threshold("straggler_percent") / 100
    readings = (
        (tr("The power limit"), own.power_limit, usual.power_limit, "W"),
        (tr("The power draw"), own.power, usual.power, "W"),
        (tr("The temperature"), own.temperature, usual.temperature, "C"),
    )
    detail = " ".join(
        tr(
            "{what} is {here:g} {unit} here, and {there:g} {unit} elsewhere.",
            what=what,
            here=here,
            unit=unit,
            there=there,
        )
        for what, here, there, unit in readings
        if here and there and here != there
    )

    def outlier(code: Code, metric: Number, trait: str, unit: str, *values: float | None) -> Outlier:
        here, there = (f"{value:g} {unit}" for value in values)
        return Outlier(name, code, metric, trait, here, there, detail)

    is_limited = bool(own.power_limit and usual.power_limit and own.power_limit < share * usual.power_limit)
    # At the same power cap as the others, a GPU's clock follows its work, which may simply be heavier.
    if own.clock and usual.clock and own.clock < share * usual.clock and (is_limited or not own.is_capped):
        return outlier(SLOWER, "sm_clock", translatable("GPU clock under load"), "MHz", own.clock, usual.clock)
    if is_limited:
        return outlier(SLOWER, "power_limit", translatable("GPU power limit"), "W", own.power_limit, usual.power_limit)
    works_harder = own.power and usual.power and own.power > _MORE_POWER * usual.power
    hotter_by = own.temperature - usual.temperature if own.temperature and usual.temperature else 0
    if hotter_by >= profile.threshold("hotter_node_degrees") and not works_harder:
        return outlier(
            HOTTER, "temperature", translatable("GPU temperature under load"), "C", own.temperature, usual.temperature
        )
    return None


def _finding(outlier: Outlier, node: Node) -> Finding:
    gpus = [each for each in accelerators(node) if each.model and each.busy and not each.lost]
    evidence = [quote for gpu in gpus for quote in gpu.readings.evidence(outlier.metric)]
    finding = outlier.code.finding(
        outlier.node,
        f"{outlier.node}: {outlier.title}",
        evidence,
        detail=outlier.detail,
        devices=[gpu.label for gpu in gpus],
    )
    return structs.replace(finding, node=outlier.node)


def check(first: Node) -> Iterator[Result]:
    nodes = {node.name: node for node in (first, *first.peers) if node.name}
    paces = {name: pace for name, node in nodes.items() if (pace := pace_of(node))}
    if len(paces) < MAJORITY_FROM:
        yield Skipped(tr("needs three nodes with GPUs under load"))
    yield from (_finding(each, nodes[each.node]) for each in outliers(paces, first.profile))


PROBE = Probe("nodes.pace", "Clocks, power and heat across nodes", check, (SLOWER, HOTTER), compares_nodes=True)
