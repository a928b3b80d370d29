"""What a job's logs say about its run, as named values that `diff` compares."""

from collections.abc import Iterable

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import dotted, natural_order, one_line, series
from nodetriage.facts.node import Node
from nodetriage.facts.speed import Series
from nodetriage.fleet.traits import Traits
from nodetriage.probes.speed.slowdown import best_first, last_stretch, quantile, slowdown

_NOISE = 0.05  # the usual difference between the step times of two equal runs; our own margin
_OF_ONE_RUN = ("HOSTID", "COMM_ID", "_FILE", "_DIR")


def _listed(values: Iterable[object]) -> str:
    return ", ".join(sorted({str(each) for each in values if each}, key=natural_order))


def hosts_of(node: Node) -> set[str]:
    named = [host for log in node.runs.nccl_logs for host in log.hosts]
    return {host for host in (*named, *(rank.host for rank in node.runs.ranks.ranks.values())) if host}


def run_traits(node: Node) -> Traits:
    logs, table = node.runs.nccl_logs, node.runs.ranks
    ranks = table.ranks.values()
    is_verbose = any(log.verbose for log in logs)
    over_rdma = [log for log in logs if "RDMA" in log.paths]
    steps = next((last_stretch(each) for each in best_first(node.runs.speed.series)), [])
    traits = {
        "NCCL": _listed(log.version and dotted(log.version) for log in logs),
        translatable("NCCL network"): _listed(name for log in logs for name in log.networks),
        translatable("NCCL transports"): _listed(name for log in logs for name in log.paths),
        translatable("NCCL plugin"): _listed(log.plugin and log.plugin[0] for log in logs),
        "GPUDirect RDMA": (tr("used") if any(log.gpudirect for log in over_rdma) else tr("not used")) * bool(over_rdma),
        translatable("RDMA devices"): _listed(name for log in logs for name in log.devices),
        translatable("IP interfaces"): _listed(name for log in logs for name in log.interfaces),
        "ranks": _listed([table.size or max((log.ranks or 0 for log in logs), default=0)]),
        translatable("batch size"): _listed(step.batch for step in steps[-1:]),
        translatable("pipeline stages"): _listed([node.runs.speed.stages]),
        # NCCL logs the settings that it reads, so in a log of its start the others were not set.
        "setting *": tr("not set") * (is_verbose and any(log.networks for log in logs)),
    }
    for library in sorted({name for rank in ranks for name in rank.versions}):
        name = "NCCL" if library.lower() == "nccl" else f"{library} version"
        traits[name] = traits.get(name) or _listed(rank.versions.get(library) for rank in ranks)
    for name in sorted({name for log in logs for name in log.settings if not name.endswith(_OF_ONE_RUN)}):
        traits[f"setting {name}"] = _listed(log.settings[name][0] for log in logs if name in log.settings)
    return {one_line(name, 100): one_line(value) for name, value in traits.items() if value}


def _final_cost(steps: Series, node: Node) -> float:
    slowed = slowdown(steps, 1 + node.profile.threshold("slowdown_percent") / 100)
    return slowed.after if slowed else quantile([step.cost for step in last_stretch(steps)])


def step_times(a: Node, b: Node) -> tuple[str | None, str | None]:
    """Describe both runs' step times, with the same words if they differ only by noise."""
    first, second = (best_first(node.runs.speed.series) for node in (a, b))
    other = next((each for each in second if first and each.rate == first[0].rate), None)
    if not first:
        return None, second[0].in_words(_final_cost(second[0], b)) if second else None
    if not other:
        return first[0].in_words(_final_cost(first[0], a)), None
    old, new = _final_cost(first[0], a), _final_cost(other, b)
    if abs(new / old - 1) <= _NOISE:
        return other.in_words(new), other.in_words(new)
    change = (
        tr("{share:.0%} slower", share=new / old - 1) if new > old else tr("{share:.0%} faster", share=old / new - 1)
    )
    return other.in_words(old), f"{other.in_words(new)} ({change})"


def hosts(a: Node, b: Node) -> tuple[str | None, str | None]:
    """Describe both runs' hosts, naming only those that the other run lacks."""

    def words(own: set[str], other: set[str]) -> str | None:
        alone, shared = sorted(own - other, key=natural_order), len(own & other)
        parts = [series(alone, 12), tr("the {shared} that both have", shared=shared) * bool(shared)]
        return one_line(tr(", besides ").join(filter(None, parts))) or None

    first, second = hosts_of(a), hosts_of(b)
    return words(first, second), words(second, first)
