"""Did nccl-tests give correct results, at the speed of the hardware?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.benchmarks import CollectiveRow, CollectiveRun
from nodetriage.facts.node import Node
from nodetriage.probes.runs.errors import has_failed
from nodetriage.probes.runs.expected_bandwidth import expected
from nodetriage.probes.runs.wording import size_text

RESULT = Code(
    name="nccl-tests-result",
    summary="The result of a run of nccl-tests",
    explanation="This is the table's best bus bandwidth. Its closing `Avg bus bandwidth` also averages the small "
    "sizes, so a much lower figure there is normal.",
    advice="No action is needed.",
    needs_no_action=True,
    source="nccl-tests, common.cu",
    severity="info",
    owner="node-hardware",
)
LOW = Code(
    name="nccl-bandwidth-low",
    summary="nccl-tests is far slower than the hardware",
    explanation="Every collective of a job waits for its slowest link.",
    advice="Run it again on idle nodes with NCCL_DEBUG=INFO, and check that log together with `nodetriage record` of "
    "each node. Across nodes, halve the host list until the slow one is left.",
    source="knowledge/bus_bandwidth.toml; the threshold benchmark_percent",
    severity="warning",
    owner="node-software",
)
WRONG = Code(
    name="nccl-wrong-results",
    summary="nccl-tests got wrong results",
    explanation="Data was corrupted between the GPUs, or in one. A training job would go on with wrong numbers. "
    "Likely causes, in order: PCIe peer-to-peer that ACS or the IOMMU breaks; a bug in NCCL; a faulty GPU.",
    advice="Run it again with NCCL_P2P_DISABLE=1. If that passes, disable ACS or set the IOMMU to passthrough. "
    "Otherwise try another NCCL version, and GPUs in pairs.",
    source="nccl-tests, common.cu; NCCL's GPU troubleshooting guide",
    severity="critical",
    owner="node-hardware",
    drain=True,
)
UNCONNECTED = Code(
    name="nccl-tests-without-mpi",
    summary="The processes of nccl-tests did not form one job",
    explanation="Each process tested only its own GPUs, so the figures say nothing about the network.",
    advice="Build nccl-tests with `make MPI=1 MPI_HOME=...`, against the MPI that starts it. With srun, add "
    "--mpi=pmix.",
    source="nccl-tests, README.md",
    severity="warning",
    owner="job-config",
)

_CLOSING_LINES = 4


def _speed(node: Node, run: CollectiveRun, peak: CollectiveRow) -> Finding:
    name, source = run.collective or "nccl-tests", run.quote.source
    title = tr(
        "{name} reached {bus_bandwidth:g} GB/s of bus bandwidth at {size}",
        name=name,
        bus_bandwidth=peak.bus_bandwidth,
        size=size_text(peak.size),
    )
    detail = (
        tr("It lists {ranks} on {hosts}.", ranks=count(len(run.ranks), "rank"), hosts=count(len(run.hosts), "host"))
        if run.ranks
        else ""
    )
    if not run.finished:
        detail += tr(" The table has no end, so the run hung or the output is cut short.")
    evidence, variant = [peak.quote, run.below_own_minimum], str(run.quote.line)
    expectation = expected(node, run, peak)
    if run.below_own_minimum:
        detail += tr(" Its average is below the NCCL_TESTS_MIN_BW that it was given.")
    if isinstance(expectation, str):
        slow = False
        detail += "" if run.below_own_minimum else tr(" It was not judged: {expectation}.", expectation=expectation)
    else:
        percent = 100 * peak.bus_bandwidth / expectation.bandwidth
        slow = percent < node.profile.threshold("benchmark_percent")
        title += tr(", {percent:.0f}% of what is expected", percent=percent) if slow else ""
        detail += tr(
            " About {bandwidth:.0f} GB/s or more is expected of {basis}.",
            bandwidth=expectation.bandwidth,
            basis=expectation.basis,
        )
    code = LOW if slow or run.below_own_minimum else RESULT
    return code.finding(source, title, evidence, detail=detail, variant=variant)


def check(node: Node) -> Iterator[Result]:
    if not node.runs.collectives:
        yield Skipped(tr("no output of nccl-tests was given"))
    with_rows = {run.quote.source for run in node.runs.collectives if run.rows}
    for run in node.runs.collectives:
        source = run.quote.source
        if run.wrong:
            title = tr("{name} gave wrong results", name=run.collective or "nccl-tests")
            yield WRONG.finding(source, title, [run.wrong, run.finished], variant=str(run.quote.line))
        elif _ends_twice(run) or _goes_on_after_the_end(node, run):
            title = tr("Copies of nccl-tests ran side by side, not as one job")
            yield UNCONNECTED.finding(source, title, [run.quote, run.finished])
        elif run.peak:
            yield _speed(node, run, run.peak)
        # Without MPI, processes interleave their headers, so only the last header is sure to have rows after it.
        elif not has_failed(node, source) and (source not in with_rows or _is_last(node, run)):
            yield Unreadable(
                tr("nccl-tests shows no result in {source}: it hung, or the output is cut short", source=source)
            )


def _ends_twice(run: CollectiveRun) -> bool:
    return bool(run.finished and run.finished_before and run.finished.line - run.finished_before.line <= _CLOSING_LINES)


def _goes_on_after_the_end(node: Node, run: CollectiveRun) -> bool:
    """Whether these rows belong to a second copy of a run: they follow its closing lines with no new header."""
    first = next(iter(run.rows.values()), None)
    return (
        first is not None
        and first.quote.line == run.quote.line
        and any(
            other.finished
            and len(other.rows) > 1
            and other.quote.source == run.quote.source
            and 0 < first.quote.line - other.finished.line <= _CLOSING_LINES
            and first.size >= max(row.size for row in other.rows.values())
            for other in node.runs.collectives
        )
    )


def _is_last(node: Node, run: CollectiveRun) -> bool:
    return run is next(each for each in reversed(node.runs.collectives) if each.quote.source == run.quote.source)


PROBE = Probe("run.nccl-tests", "nccl-tests", check, (RESULT, LOW, WRONG, UNCONNECTED))
