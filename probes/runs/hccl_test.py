"""Did hccl_test give correct results, at the speed of the hardware?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.benchmarks import CollectiveRow, HcclRun
from nodetriage.facts.node import Node
from nodetriage.facts.npu import HCCS_LANES
from nodetriage.probes.runs.errors import has_failed
from nodetriage.probes.runs.expected_bandwidth import Expectation, hccl_profile_key
from nodetriage.probes.runs.wording import size_text

RESULT = Code(
    name="hccl-test-result",
    summary="The result of a run of hccl_test",
    explanation="hccl_test prints the size divided by the time. For an all-reduce over n ranks, the bus bandwidth is "
    "2(n-1)/n times that, as in nccl-tests.",
    advice="No action is needed.",
    needs_no_action=True,
    source="hicann/oam-tools, hccl_test",
    severity="info",
    owner="node-hardware",
)
LOW = Code(
    name="hccl-bandwidth-low",
    summary="hccl_test is far slower than the hardware",
    explanation="Every collective of a job waits for its slowest link.",
    advice="Run it again on idle nodes, and run `nodetriage check --deadline 60` on each to read every HCCS link and "
    "port. Across nodes, `nodetriage bench hccl --bisect` finds the slow one.",
    source="the thresholds benchmark_percent and hccs_bandwidth_percent",
    severity="warning",
    owner="node-software",
)
WRONG = Code(
    name="hccl-wrong-results",
    summary="hccl_test got wrong results",
    explanation="Data was corrupted between the chips, or in one. A training job would go on with wrong numbers.",
    advice="Check that all nodes have the same CANN, and run it on each node alone. If one still fails, try its chips "
    "in pairs with HCCL_TEST_USE_DEVS, and give the result to the vendor.",
    source="hicann/oam-tools, hccl_opbase_rootinfo_base.cc",
    severity="critical",
    owner="node-hardware",
    drain=True,
)
_MESH = 8
_LANE_GIGABITS = 56  # Source: hicann/driver, npu-smi


def expected(node: Node, run: HcclRun) -> Expectation | str:
    """Return the expected bandwidth, or the reason why there is none."""
    if run.collective is None or run.rank_count is None:
        return tr("its mpirun command is missing, and only that shows the collective and the number of ranks")
    if not run.bus_factor or not run.is_usual:
        return tr("only an all_reduce that sums floating-point numbers over several ranks has a reference figure")
    if not run.fills_the_links:
        return tr("its messages are too small to fill the links. Run it with `-b 1G -e 2G -f 2`")
    key = hccl_profile_key(node, run)
    if key and (wanted := getattr(node.profile.load, key)):
        return Expectation(
            wanted, tr("such a run by {origin}", origin=node.profile.origins.get(key, tr("the profile")))
        )
    in_mesh = [npu for npu in node.npus if npu.family == "A2" and len(npu.hccs_peers or ()) == _MESH - 1]
    if key == "bus_bandwidth_node" and run.rank_count == len(in_mesh) == _MESH:
        wires = (_MESH - 1) * HCCS_LANES * _LANE_GIGABITS / 8
        return Expectation(
            wires * node.profile.threshold("hccs_bandwidth_percent") / 100, tr("8 chips in an HCCS mesh")
        )
    return tr(
        "to judge it, give a profile or a baseline. For eight A2 chips, `npu-smi info` and `npu-smi info -t topo` are "
        "enough"
    )


def _speed(node: Node, run: HcclRun, peak: CollectiveRow) -> Finding:
    name, size = run.collective or "hccl_test", size_text(peak.size)
    title = tr(
        "{name} reached {bus_bandwidth:g} GB/s of {measure} at {size}",
        name=name,
        bus_bandwidth=peak.bus_bandwidth,
        measure=tr(run.measure),
        size=size,
    )
    details = [tr("It ran on {ranks}.", ranks=count(run.rank_count, "rank"))] if run.rank_count else []
    details += [tr("Its results were not checked.")] * (not run.is_checked)
    details += [tr("The table ends before its largest size, so the run stopped or the output is cut short.")] * (
        not run.finished
    )
    expectation, slow = expected(node, run), False
    if isinstance(expectation, str):
        details.append(tr("Its speed was not judged: {expectation}.", expectation=expectation))
    else:
        percent = 100 * peak.bus_bandwidth / expectation.bandwidth
        slow = percent < node.profile.threshold("benchmark_percent")
        title += tr(", {percent:.0f}% of what is expected", percent=percent) if slow else ""
        details.append(
            tr(
                "About {bandwidth:.0f} GB/s or more is expected of {basis}.",
                bandwidth=expectation.bandwidth,
                basis=expectation.basis,
            )
        )
    code = LOW if slow else RESULT
    return code.finding(run.quote.source, title, [peak.quote], detail=" ".join(details), variant=str(run.quote.line))


def check(node: Node) -> Iterator[Result]:
    if not node.runs.hccl_tests:
        yield Skipped(tr("no output of hccl_test was given"))
    for run in node.runs.hccl_tests:
        source = run.quote.source
        if run.wrong:
            name, ranks = run.collective or "hccl_test", series(sorted(run.wrong_ranks))
            title = (
                tr("{name} gave wrong results on rank {ranks}", name=name, ranks=ranks)
                if ranks
                else tr("{name} gave wrong results", name=name)
            )
            # The node that is read may be only one of those that took part.
            yield WRONG.finding(source, title, [run.wrong], drain=not run.spans_hosts, variant=str(run.quote.line))
        elif run.peak and not run.stopped:
            yield _speed(node, run, run.peak)
        elif has_failed(node, source):
            continue
        elif run.stopped:
            yield Unreadable(
                tr(
                    "hccl_test stopped at an error in {source}: {stopped}",
                    source=source,
                    stopped=run.stopped.text.strip(),
                )
            )
        else:
            yield Unreadable(
                tr("hccl_test shows no result in {source}: it hung, or the output is cut short", source=source)
            )


PROBE = Probe("run.hccl-test", "hccl_test", check, (RESULT, LOW, WRONG))
