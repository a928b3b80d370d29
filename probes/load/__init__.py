"""Did the node pass the load tests that `nodetriage bench` ran?"""

from collections.abc import Iterator

from nodetriage.base.language import tr
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.load import Load
from nodetriage.facts.node import Node
from nodetriage.probes.load import pairs, rails, train


def _whole_runs(load: Load, node: Node) -> Iterator[Result]:
    """Report runs that failed or printed no table. Other probes check the tables, as for any saved output."""
    for outcome in load.with_role("collective", "dcgm"):
        is_dcgm = outcome.purpose.role == "dcgm"
        tool = "hccl_test" if load.record.test == "hccl" else "nccl-tests"
        name, has_table = ("dcgmi diag", node.runs.dcgm is not None) if is_dcgm else (tool, outcome.collective)
        if outcome.not_run:
            yield Unreadable(tr("{name} did not run: {not_run}", name=name, not_run=outcome.not_run))
        elif not (has_table and (outcome.succeeded or (is_dcgm and node.runs.dcgm))):
            yield Unreadable(tr("{name} did not finish: {ending}", name=name, ending=outcome.ending))
        elif load.record.test == "hccl":
            continue  # its table lists no ranks
        elif (run := outcome.collective) and len(run.ranks) != load.record.ranks:
            yield Unreadable(
                tr(
                    "nccl-tests joined {number} of {ranks} ranks: build it with MPI=1",
                    number=len(run.ranks),
                    ranks=load.record.ranks,
                )
            )
        elif load.record.ranks > 1 and outcome.bus_bandwidth == 0:
            yield Unreadable(tr("each rank of nccl-tests ran alone: build it with MPI=1"))


def check(node: Node) -> Iterator[Result]:
    if not node.runs.loads:
        yield Skipped(tr("no load test was run"))
    for load in node.runs.loads:
        yield from map(Unreadable, load.record.gaps)
        for judge in (rails.check, pairs.check, train.check, _whole_runs):
            yield from judge(load, node)


PROBE = Probe("run.load", "Load tests", check, (*rails.CODES, *pairs.CODES, *train.CODES))
