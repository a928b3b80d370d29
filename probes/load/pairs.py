"""Which node do the slow or failing pairs have in common?"""

from collections.abc import Iterator

from nodetriage.base.language import ENGLISH, speaking, tr, translatable
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code
from nodetriage.diagnose.probe import Result, Unreadable
from nodetriage.facts.bisection import Standing, standing
from nodetriage.facts.document import Quote
from nodetriage.facts.load import Load, Outcome
from nodetriage.facts.node import Node
from nodetriage.probes.runs import hccl_test
from nodetriage.probes.runs.nccl_tests import LOW

RESULT = Code(
    name="load-pairs-result",
    summary="How many nodes passed `bench nccl --bisect` or `bench hccl --bisect`",
    explanation="A node passes once an all-reduce with any partner is correct and fast. Pairs do not load the upper "
    "switches as a whole job does.",
    advice="No action is needed.",
    needs_no_action=True,
    source="nccl-tests; the threshold benchmark_percent",
    severity="info",
    owner="network",
)
BAD_NODE = Code(
    name="load-node-isolated",
    summary="One node slows down or breaks every pair that it is in",
    explanation="It failed with two partners that each passed with another node. The fault is in that node, its "
    "cables or its switch ports.",
    advice="Take that node out of the job. Run `nodetriage check` there, and `nodetriage bench rdma --peer HOST` "
    "against a good node.",
    source="nccl-tests; the threshold benchmark_percent",
    severity="warning",
    owner="node-hardware",
)
BAD_PAIR = Code(
    name="load-pair-failed",
    summary="Two nodes failed together, but each passed with another",
    explanation="The fault is on the path between them, or it comes and goes.",
    advice="Run `nodetriage bench rdma --peer HOST` between the two, and read the counters of the switches "
    "between them.",
    source="nccl-tests; the threshold benchmark_percent",
    severity="warning",
    owner="network",
)
CODES = (RESULT, BAD_NODE, BAD_PAIR)
# perftest cannot reach the chips' own ports.
_ON_ASCEND = translatable(
    "Take that node out of the job. Run `nodetriage check --deadline 60` and `nodetriage bench hccl` there."
)
_BETWEEN_ASCEND = translatable(
    "Try `hccn_tool -i N -ping -g address PEER` between the two, and read the switches' counters."
)


def result_text(trial: Outcome) -> str:
    if trial.not_run:
        return tr("did not run")
    if trial.bus_bandwidth:
        return f"{trial.bus_bandwidth:g} GB/s"
    return (
        tr("wrong results")
        if trial.collective and trial.collective.wrong
        else tr("hung")
        if trial.hung
        else tr("failed")
    )


def evidence_of(trial: Outcome) -> Quote | None:
    run = trial.collective
    return (run and run.wrong) or (run.peak.quote if run and run.peak and trial.succeeded else trial.last_words)


def _none_passed(trials: list[Outcome], known: Standing, test: str) -> Result:
    best = max(trials, key=lambda trial: trial.bus_bandwidth or 0)
    if not best.bus_bandwidth:
        return Unreadable(
            tr("no pair passed, so no node can be singled out: {not_run}", not_run=best.not_run or best.ending)
        )
    title = tr(
        "Every pair is slow: {result} at best, where {reference:g} GB/s is expected",
        result=result_text(best),
        reference=known.reference,
    )
    if test == "hccl":
        return hccl_test.LOW.finding(
            "pairs", title, [evidence_of(best)], advice=tr("Run `bench hccl` on each node alone.")
        )
    return LOW.finding(
        "pairs", title, [evidence_of(best)], advice=tr("Run `bench nccl` on one pair, and read its log.")
    )


def check(load: Load, node: Node) -> Iterator[Result]:
    if not (trials := load.with_role("pair")):
        return
    known = standing(load, node.profile)
    if not known.good:
        yield _none_passed(trials, known, load.record.test)
        return
    whose = tr("as expected") if node.profile.load.bus_bandwidth_network else tr("which the best of them reached")
    mark = tr("Pairs were compared with {reference:g} GB/s, {whose}.", reference=known.reference, whose=whose)
    for host, failures in known.bad.items():
        is_slow = all(trial.bus_bandwidth for trial in failures)
        results = series(map(result_text, failures), 3)
        yield BAD_NODE.finding(
            host,
            tr("{host} is slow with each partner: {results}", host=host, results=results)
            if is_slow
            else tr("{host} fails with each partner: {results}", host=host, results=results),
            map(evidence_of, failures),
            detail=mark,
            advice=tr(_ON_ASCEND) if load.record.test == "hccl" else None,
            severity=None if is_slow else "critical",
        )
    for trial in known.odd_pairs:
        with speaking(ENGLISH):  # it is part of the key
            pair = series(trial.purpose.hosts)
        title = tr(
            "{hosts} pass with other nodes, but not together: {result}",
            hosts=series(trial.purpose.hosts),
            result=result_text(trial),
        )
        yield BAD_PAIR.finding(
            pair,
            title,
            [evidence_of(trial)],
            detail=mark,
            advice=tr(_BETWEEN_ASCEND) if load.record.test == "hccl" else None,
        )
    if known.undecided:
        reasons = (trial.not_run for trial in reversed(trials) if set(trial.purpose.hosts) & set(known.undecided))
        reason = next(filter(None, reasons), tr("too few good partners to tell"))
        yield Unreadable(tr("{name}: {value}", name=series(known.undecided), value=reason))
    title = tr(
        "{number} of {nodes} passed, in {pairs}",
        number=len(known.good),
        nodes=count(len(load.record.hosts), "node"),
        pairs=count(len(trials), "pair"),
    )
    best = max(trials, key=lambda trial: trial.bus_bandwidth or 0)
    yield RESULT.finding("pairs", title, [evidence_of(best)], detail=mark)
