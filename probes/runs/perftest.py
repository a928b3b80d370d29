"""Did perftest move data, at the rate of the link?"""

import math
from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.base.text import count
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.benchmarks import PerftestRow, PerftestRun
from nodetriage.facts.node import Node
from nodetriage.probes.runs.errors import has_failed
from nodetriage.probes.runs.hardware import bond_of, link_rates
from nodetriage.probes.runs.wording import size_text

_FULL_SIZE = 65536  # perftest's default; smaller messages measure the message rate
# A queue pair stays on one member of a bond. Eight all hash to the same one of two in under 1% of runs.
_QUEUE_PAIRS_FOR_A_BOND = 8
_SOFTWARE_DEVICES = ("rxe", "siw")

RESULT = Code(
    name="perftest-result",
    summary="The result of a run of perftest",
    explanation="Bandwidth is the average at the best message size, in Gb/s: perftest's MB/sec are really MiB/s. "
    "Latency is that of the smallest message.",
    advice="No action is needed.",
    needs_no_action=True,
    source="perftest, perftest_parameters.c",
    severity="info",
    owner="network",
)
LOW = Code(
    name="perftest-bandwidth-low",
    summary="perftest is far slower than the link",
    explanation="Likely causes, in order: a narrow or slow PCIe link on either end; a slower port at the peer; packet "
    "loss or other traffic on the path; a CPU or GPU far from the card.",
    advice="Run `nodetriage check` on both nodes. Then repeat with `-q 8 -s 1048576`, on cores next to the card, and "
    "against a third node to tell which end is slow.",
    source="NCCL's networking troubleshooting guide; the threshold benchmark_percent",
    severity="warning",
    owner="network",
)
NO_TRAFFIC = Code(
    name="perftest-no-traffic",
    summary="perftest connected, but no data arrived",
    explanation="perftest can exit with status 0 anyway. Its TCP handshake worked, so the path drops RDMA packets "
    "only: a firewall on UDP 4791, an MTU larger than a switch allows, or a GID that is not routed.",
    advice="Repeat with `-m 1024`: if that passes, align the MTU end to end. Otherwise check the GID index (-x) and "
    "the filters on the path.",
    source="ib_write_bw over Soft-RoCE with UDP 4791 dropped",
    severity="critical",
    owner="network",
)


def _expected(node: Node, run: PerftestRun) -> tuple[float, str] | str:
    """Return the expected Gb/s and its basis, or the reason why there is no expectation."""
    device = run.device or ""
    if max(run.rows) < _FULL_SIZE:
        return tr("its messages are too small to fill the link")
    if device.startswith(_SOFTWARE_DEVICES) and not node.profile.expect.rdma_rate:
        return tr("software RDMA has no line rate")
    if not (rates := link_rates(node, device)):
        return tr("the output does not show the link's rate. Add `ibstat`")
    if len(rates) > 1 and (run.queue_pairs or 1) >= _QUEUE_PAIRS_FOR_A_BOND:
        rate, basis = sum(rates), tr("the bond's {number} members", number=len(rates))
    else:
        rate, basis = (
            min(rates),
            tr("one member of the bond, with so few queue pairs") if len(rates) > 1 else tr("the link"),
        )
    return (2 * rate, tr("{basis}, both ways", basis=basis)) if run.bidirectional else (rate, basis)


def _finding(code: Code, node: Node, run: PerftestRun, row: PerftestRow, outcome: str, detail: str = "") -> Finding:
    bond = bond_of(node, run.device or "")
    test = run.test or "perftest"
    name = tr("{test} on {device}", test=test, device=run.device) if run.device else test
    title = tr("{name}: {value}", name=name, value=outcome)
    if run.queue_pairs:
        detail = tr("It used {pairs}. {detail}", pairs=count(run.queue_pairs, "queue pair"), detail=detail)
    return code.finding(
        run.device or run.quote.source,
        title,
        [row.quote],
        detail=detail,
        devices=filter(None, (run.device, bond.label if bond else None)),
        variant=f"{run.quote.source}:{run.quote.line}",
    )


def _judge(node: Node, run: PerftestRun) -> Finding:
    smallest, largest = run.rows[min(run.rows)], run.rows[max(run.rows)]
    if not largest.iterations:
        return _finding(
            NO_TRAFFIC, node, run, largest, tr("not one message of {size} arrived", size=size_text(largest.size))
        )
    if smallest.latency is not None:
        return _finding(
            RESULT,
            node,
            run,
            smallest,
            tr("{latency:g} us at {size}", latency=smallest.latency, size=size_text(smallest.size)),
        )
    best = max(run.rows.values(), key=lambda row: row.bandwidth or 0)
    outcome = tr("{bandwidth:.4g} Gb/s at {size}", bandwidth=best.bandwidth or 0, size=size_text(best.size))
    if isinstance(expectation := _expected(node, run), str):
        return _finding(
            RESULT, node, run, best, outcome, tr("It was not judged: {expectation}.", expectation=expectation)
        )
    rate, basis = expectation
    percent = 100 * (best.bandwidth or 0) / rate
    code = LOW if percent < node.profile.threshold("benchmark_percent") else RESULT
    detail = tr("It was compared with the rate of {basis}.", basis=basis)
    return _finding(
        code,
        node,
        run,
        best,
        tr("{outcome}, {percent:.0f}% of {rate:g} Gb/s", outcome=outcome, percent=percent, rate=rate),
        detail,
    )


def check(node: Node) -> Iterator[Result]:
    runs = node.runs.perftests
    if not runs:
        yield Skipped(tr("no output of perftest was given"))
    broken = [
        run for run in runs if not all(math.isfinite(row.bandwidth or row.latency or 0) for row in run.rows.values())
    ]
    for run in broken:
        yield Unreadable(
            tr("perftest printed no number in {source}: its clock failed, so run it again", source=run.quote.source)
        )
    timed = [run for run in runs if run.rows and run not in broken]
    # Client and server print the same result.
    yield from {finding.title: finding for finding in (_judge(node, run) for run in timed)}.values()
    for source in dict.fromkeys(run.quote.source for run in runs):
        if not any(run.rows for run in runs if run.quote.source == source) and not has_failed(node, source):
            yield Unreadable(
                tr("perftest shows no result in {source}: it hung, or the output is cut short", source=source)
            )


PROBE = Probe("run.perftest", "perftest", check, (RESULT, LOW, NO_TRAFFIC))
