"""Names the ranks that the others wait for. One job gives one finding, however many of its ranks report it."""

from collections.abc import Callable, Iterator

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped, Unreadable
from nodetriage.facts.node import Node
from nodetriage.facts.sections import RankTable
from nodetriage.probes.ranks import died, graph, hccl, hosts, mismatch, processes, ras, samples, stacks

Judge = Callable[[RankTable], Finding | Unreadable | None]
# Strongest evidence first. A judge that cannot decide gives a reason, which is reported only if no later judge decides.
JUDGES: tuple[Judge, ...] = (
    processes.stopped,
    samples.checkpoint,
    processes.unseen,
    hccl.judge,
    died.judge,
    hosts.unreachable,
    mismatch.judge,
    graph.judge,
    processes.gone,
    stacks.judge,
    ras.judge,
    samples.judge,
    hosts.odd_one,
)
CODES: tuple[Code, ...] = (
    *died.CODES,
    *hosts.CODES,
    *mismatch.CODES,
    *ras.CODES,
    *hccl.CODES,
    *graph.CODES,
    *stacks.CODES,
    *processes.CODES,
    *samples.CODES,
)


def check(node: Node) -> Iterator[Result]:
    table = node.runs.ranks
    if not (table.ranks or table.unreached or table.ras.latest or table.plogs or table.live.hosts or table.live.unread):
        yield Skipped(tr("no logs, dumps or stacks of a job's ranks were given"))
        return
    doubts = []
    for answer in filter(None, (judge(table) for judge in JUDGES)):
        if isinstance(answer, Finding):
            yield answer
            return
        doubts.append(answer)
    yield from doubts[:1]


PROBE = Probe("run.ranks", "The ranks of a job", check, CODES, compares_nodes=True)
