"""The bus bandwidth that a run of nccl-tests should reach, where enough is known to say."""

from collections import Counter

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.text import count
from nodetriage.facts.benchmarks import CollectiveRow, CollectiveRun, HcclRun
from nodetriage.facts.node import Node
from nodetriage.facts.runs import NcclLog
from nodetriage.knowledge.bus_bandwidth import Reference, reference, rules
from nodetriage.knowledge.gpu_models import gpu_model
from nodetriage.knowledge.profile import LoadProfile
from nodetriage.probes.runs.hardware import gpu_names, link_rates, nvlinks_between_all

# The other collectives depend more on the job's layout than on its links.
_RING_COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter")
_SMALL_BOARD = 4  # its GPUs are wired to each other, with a third of the links for each peer
_RATIO_TOLERANCE = 0.02


class Expectation(Struct, frozen=True):
    bandwidth: float  # GB/s
    basis: str


def _ratio(row: CollectiveRow) -> float:
    return row.bus_bandwidth / row.algorithm_bandwidth if row.algorithm_bandwidth else 0


def _is_ring(run: CollectiveRun, peak: CollectiveRow) -> bool:
    """Whether the run uses a ring. With two ranks an unnamed collective counts, as all send one stream each way."""
    return run.collective in _RING_COLLECTIVES or (
        run.collective is None and abs(_ratio(peak) - 1) < _RATIO_TOLERANCE and len(run.ranks) <= 2
    )


def _lists_every_rank(run: CollectiveRun, peak: CollectiveRow) -> bool:
    """Whether the header lists every rank. The ratio of the two bandwidths reveals the number of ranks."""
    ranks = len(run.ranks)
    factor = 1 if run.collective in ("all_gather", "reduce_scatter") else 2
    # The bandwidths are printed with two decimals.
    tolerance = _RATIO_TOLERANCE + 0.02 / max(peak.algorithm_bandwidth, 0.01)
    return ranks > 1 and abs(_ratio(peak) - factor * (ranks - 1) / ranks) < tolerance


def _on_nvlink(node: Node, run: CollectiveRun, name: str, known: Reference | None) -> Expectation | None:
    ranks, links, model = len(run.ranks), nvlinks_between_all(node), gpu_model(name)
    # Two or three GPUs fill all their links only through NVSwitch, and only with large messages.
    switched = model and links and links == model.links and max(run.rows) >= rules().full_size
    if known and (ranks >= _SMALL_BOARD or switched):
        return Expectation(known.nvlink, tr("{ranks} {name} on NVLink", ranks=ranks, name=name))
    if known:
        share = (ranks - 1) / (_SMALL_BOARD - 1)
        return Expectation(
            known.nvlink * share, tr("{ranks} {name}, even on a board without NVSwitch", ranks=ranks, name=name)
        )
    if links and model and model.link_speed:
        return Expectation(
            links * model.link_speed * rules().nvlink_efficiency,
            tr("{name} joined by NV{links}", name=name, links=links),
        )
    return None


def _on_network(node: Node, run: CollectiveRun, log: NcclLog, known: Reference | None) -> Expectation | None:
    # Without NVLink, PCIe limits a node with several cards in ways that the log does not show.
    if not log.devices or not (known or (log.gpudirect and len(log.devices) == 1)):
        return None
    cards: Counter[str] = Counter()
    for device in log.devices:
        if not (rates := link_rates(node, device)):
            return None
        address = next((port.bus_id for port in node.rdma_ports if port.device == device), None)
        cards[address.rpartition(".")[0] if address else device] += int(sum(rates))
    per_node = log.ranks // log.nodes if log.ranks and log.nodes else len(run.ranks) // max(1, len(run.hosts))
    ceiling = known.network if known else rules().network_if_unknown
    used = sorted((min(rate, ceiling) for rate in cards.values()), reverse=True)[: max(1, per_node)]
    bandwidth = sum(used) / 8 * rules().network_efficiency
    basis = tr("{cards} with {rate:g} Gb/s in all", cards=count(len(used), "RDMA card"), rate=sum(used))
    return Expectation(min(bandwidth, known.nvlink) if known else bandwidth, basis)


def _profile_key(node: Node, run: CollectiveRun) -> str | None:
    """Return the profile's key for this run. Its figures assume all_reduce, large messages and every GPU of a node."""
    if run.collective != "all_reduce" or not run.peak or max(run.rows) < rules().full_size:
        return None
    gpus = len(node.gpus) or node.profile.expect.gpus or 1
    if not _lists_every_rank(run, run.peak) or len(run.ranks) < gpus * len(run.hosts):
        return None
    return "bus_bandwidth_node" if len(run.hosts) == 1 else "bus_bandwidth_network"


def hccl_profile_key(node: Node, run: HcclRun) -> str | None:
    """Return the profile's key for a run of hccl_test, which uses every chip of a node unless given -p."""
    chips = len(node.npus) or node.profile.expect.npus or run.per_host
    if not (chips and run.rank_count and run.bus_factor and run.is_usual and run.fills_the_links):
        return None
    if (run.per_host or chips) < chips or run.rank_count < chips:
        return None
    return "bus_bandwidth_node" if run.rank_count == chips else "bus_bandwidth_network"


def reached(node: Node) -> LoadProfile:
    """Return the bandwidths that a baseline's own runs reached, as the target for other nodes."""
    keyed = [(_profile_key(node, run), run) for run in node.runs.collectives]
    keyed += [(hccl_profile_key(node, run), run) for run in node.runs.hccl_tests]
    valid = [(key, run.peak) for key, run in keyed if run.finished and not run.wrong]
    return LoadProfile(**{key: peak.bus_bandwidth for key, peak in valid if key and peak})


def expected(node: Node, run: CollectiveRun, peak: CollectiveRow) -> Expectation | str:
    """Return the expected bandwidth, or the reason why there is none."""
    source, largest = run.quote.source, max(run.rows)
    names = list({rank.gpu for rank in run.ranks.values()}) or gpu_names(node, source)
    model = gpu_model(names[0]) if len(names) == 1 else None
    known = reference(names[0]) if model and model.form == "sxm" else None
    log = next((log for log in node.runs.nccl_logs if log.quote.source == source), None)
    places = {(rank.host, rank.device) for rank in run.ranks.values()}
    # Containers on different nodes can have the same host name, but then their devices repeat.
    one_node = len(run.hosts) == 1 and len(places) == len(run.ranks) and _lists_every_rank(run, peak)
    if not peak.bus_bandwidth and peak.algorithm_bandwidth:
        return tr("a single rank uses no link. If you started several, nccl-tests was built without MPI=1")
    if largest < (rules().smallest_on_nvlink if one_node else rules().full_size):
        return tr("its messages are too small to fill the links. Run it with `-b 1G -e 8G -f 2`")
    if not _is_ring(run, peak) or any(rank.group for rank in run.ranks.values()):
        return tr("only all_reduce, all_gather and reduce_scatter over all ranks have a reference figure")
    if (key := _profile_key(node, run)) and (wanted := getattr(node.profile.load, key)):
        return Expectation(
            wanted, tr("such a run by {origin}", origin=node.profile.origins.get(key, tr("the profile")))
        )
    if one_node:
        found = _on_nvlink(node, run, names[0], known) if len(names) == 1 else None
        if found and largest < rules().full_size:
            return Expectation(
                found.bandwidth * rules().share_below_full_size, tr("{basis}, at this size", basis=found.basis)
            )
        return found or tr("there is no reference figure for these GPUs, and PCIe is far slower than NVLink")
    if log and log.rdma_connection and (found := _on_network(node, run, log, known)):
        return found
    if len(run.hosts) > 1 or (log and log.rdma_connection):
        return tr("to judge a run across nodes, give its NCCL_DEBUG=INFO lines and the ports' rates (ibstat)")
    return tr("the list of its ranks is missing or incomplete")
