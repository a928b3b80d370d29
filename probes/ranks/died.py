"""Finds the rank that failed by itself, while the others only timed out, lost it or were terminated."""

from nodetriage.base.language import tr
from nodetriage.base.text import count, one_line
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.facts.ranks import Failure, Rank
from nodetriage.facts.sections import RankTable
from nodetriage.parse.ranks.logs.prefix import read_prefix
from nodetriage.probes.ranks.naming import blaming, component, subject

# Our own margin: a launcher notices a death some seconds after the peers do, and hosts' clocks differ.
_AT_ONCE_SECONDS = 30
_STOPPED = -15

FAILED_FIRST = Code(
    name="rank-failed-first",
    summary="One rank failed first, and that made the job fail",
    explanation="The other ranks' timeouts and lost connections only follow from that.",
    advice="Deal with that rank's error. If it returns on the same host with other data, run `nodetriage check` there.",
    source="PyTorch's documentation of torchrun's error propagation; NCCL's troubleshooting guide",
    severity="warning",
    owner="application",
    breaks=("peer",),
)
CODES = (FAILED_FIRST,)


def judge(table: RankTable) -> Finding | None:
    failures = {rank: rank.failure for _, rank in sorted(table.ranks.items()) if rank.failure}
    echoes = {rank: failure for rank, failure in failures.items() if not failure.is_own}
    own = _earliest({rank: failure for rank, failure in failures.items() if failure.is_own}, list(echoes.values()))
    if not own or len(table.ranks) == len(own):
        return None
    first, failure = next(iter(own.items()))
    hosts = sorted({rank.host for rank in own if rank.host})
    stopped = sum(rank.exit_code == _STOPPED for rank in table.ranks.values())
    # A bug that all ranks share appears first on the fastest, so blame a rank only if others were left waiting.
    has_victims = echoes or failure.is_hardware or (failure.signal and stopped)
    if not has_victims or (len(hosts) != 1 and 2 * len(own) > len(table.ranks)):
        return None
    why = tr("it was ended by {signal}", signal=failure.signal) if failure.signal else _error(first, failure)
    numbers = [rank.number for rank in own]
    finding = FAILED_FIRST.finding(
        component(numbers),
        tr("{subject} failed first: {why}", subject=subject(table, numbers), why=why),
        [*(each.quote for each in list(own.values())[:3]), *(each.quote for each in list(echoes.values())[:1])],
        detail=tr("{ranks} timed out or lost a peer.", ranks=count(len(echoes), "other rank")) if echoes else "",
    )
    return blaming(finding, table, numbers)


def _earliest(own: dict[Rank, Failure], echoes: list[Failure]) -> dict[Rank, Failure]:
    """Keep the errors that came first, preferring hardware faults.

    A much later error belongs to the job's shutdown, and one GPU's fault makes its neighbours' kernels fail too.
    """
    start = min((each.time for each in (*own.values(), *echoes) if each.time), default=0)
    early = {rank: each for rank, each in own.items() if (each.time or 0) <= start + _AT_ONCE_SECONDS}
    told = {rank: each for rank, each in early.items() if each.code or "exitcode" not in each.quote.text}
    return {rank: each for rank, each in early.items() if each.is_hardware} or told or early


def _error(rank: Rank, failure: Failure) -> str:
    text = read_prefix(failure.quote.text).text.strip()
    return (
        tr("it exited with code {exit_code}", exit_code=rank.exit_code)
        if text.startswith("exitcode")
        else one_line(text, 160)
    )
