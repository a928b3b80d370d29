"""What nccl-tests writes with -J. It is one line of JSON, with booleans as strings."""

import math

from nodetriage.facts.benchmarks import CollectiveRow, CollectiveRun, Rank
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser
from nodetriage.parse.runs.nccl_tests import COLLECTIVE, MAX_RANKS, add_row
from nodetriage.parse.structured import Tree, trees
from nodetriage.parse.values import decimal, integer

_MOST_IN_A_PROCESS = 1024


def _quote(tree: Tree, key: str) -> Quote:
    """Quote from this field on, since the start of the line says nothing about it."""
    line, value = tree.document.lines[tree[key].index], tree[key].text
    starts = (line.find(f'"{key}":{space}{value}{"," * bool(value)}') for space in ("", " "))
    return tree.document.quote_at(tree[key].index, max(0, *starts))


def _read_ranks(config: Tree, run: CollectiveRun) -> None:
    """Read the ranks. For a process with several GPUs, only the first is listed."""
    each = math.prod(integer(config[name].text) or 1 for name in ("nthreads", "ngpus"))
    for listed in config["devices"]:
        first, device = integer(listed["rank"].text), integer(listed["device"].text) or 0
        if first is None or len(run.ranks) >= MAX_RANKS:
            continue
        host, gpu, group = listed["hostname"].text, listed["device_info"].text.strip(), listed["group"].text
        for offset in range(min(each, _MOST_IN_A_PROCESS)):
            place = str(device + offset) if offset else f"{device} [{listed['device_hex'].text}]"
            run.ranks[first + offset] = Rank(host, place, gpu, integer(group) or 0, _quote(listed, "rank"))


def _read_result(result: Tree, run: CollectiveRun) -> None:
    halves, size = [result["out_of_place"], result["in_place"]], integer(result["size"].text)
    quote = _quote(result, "size")
    if any(decimal(half["nwrong"].text) for half in halves):
        run.wrong = run.wrong or quote
    speeds = [(decimal(half["bus_bw"].text), decimal(half["alg_bw"].text)) for half in halves]
    known = [(bus, algorithm) for bus, algorithm in speeds if bus is not None and algorithm is not None]
    if known and size is not None:
        bus, algorithm = (round(speed, 2) for speed in max(known))  # as the table prints them
        add_row(run, CollectiveRow(size, algorithm, bus, quote), [not half["nwrong"] for half in halves])


def _run(report: Tree) -> CollectiveRun:
    named = COLLECTIVE.search("".join(report["args"].texts[:1]))
    run = CollectiveRun(_quote(report, "config"), named[1] if named else None)
    _read_ranks(report["config"], run)
    for result in report["results"]:
        _read_result(result, run)
    if report["out_of_bounds"]:
        run.finished = _quote(report, "out_of_bounds")
        run.wrong = run.wrong or (run.finished if integer(report["out_of_bounds"]["count"].text) else None)
    for name in ("average_bus_bandwidth", "average_bus_bandwidith"):  # as its first releases spell it
        if report[name]["okay"].text == "false":
            run.below_own_minimum = _quote(report, name)
    return run


def parse(document: Document, node: Node) -> bool:
    before = len(node.runs.collectives)
    for report in (tree for root in trees(document) for tree in (root, *root)):
        if report["config"]["minimum_bytes"]:
            node.runs.collectives.append(_run(report))
    return len(node.runs.collectives) > before


NCCL_TESTS_JSON = Parser(
    "nccl-tests-json", parse, marker=r'"minimum_bytes"\s*:', title="nccl-tests -J", words=('"minimum_bytes"',)
)
