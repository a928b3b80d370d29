"""Did every rank of a short training run join the others, compute correct sums and finish?"""

import signal
from collections.abc import Iterator

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import count, series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Result, Unreadable
from nodetriage.facts.load import Load, Outcome, RankExit
from nodetriage.facts.node import Node

RESULT = Code(
    name="load-train-result",
    summary="`bench train` ran to its end",
    explanation="Step times are shown and not judged: a tiny model measures the CPU more than the accelerator.",
    advice="No action is needed.",
    needs_no_action=True,
    source="PyTorch's torchrun",
    severity="info",
    owner="application",
)
FAILED = Code(
    name="load-train-failed",
    summary="`bench train` did not finish",
    explanation="When one rank ends, torchrun stops the others, so only the first one counts.",
    advice="Read that rank's output in the evidence. After SIGKILL, look for the out-of-memory killer in its host's "
    "kernel log. If the ranks never connected, check that every host reaches the first one's port.",
    source="PyTorch, torch/distributed/elastic",
    severity="critical",
    owner="node-software",
)
WRONG = Code(
    name="load-train-wrong-sum",
    summary="An all-reduce in `bench train` gave a wrong sum",
    explanation="The ranks added whole numbers, which is exact. A training job would go on with wrong gradients.",
    advice="Run `nodetriage bench nccl` on each host, and then with `--bisect` across them.",
    source="PyTorch, torch.distributed.all_reduce",
    severity="critical",
    owner="node-hardware",
)
CODES = (RESULT, FAILED, WRONG)
_STAGES = (translatable("start"), translatable("rendezvous"), translatable("end"))
_SIGNALS = {-number: number.name for number in signal.Signals}
_FOLLOW_ANOTHER = (-signal.SIGTERM, -signal.SIGABRT)  # sent by torchrun and by NCCL's watchdog


def _stage(reached: str) -> str:
    return tr(reached) if reached in _STAGES else reached


def _blame(ended: RankExit) -> tuple[bool, bool]:
    """Rank exits for blame, putting a killed rank first: its peers can exit before torchrun notices that it died."""
    return ended.code < 0 and ended.code not in _FOLLOW_ANOTHER, ended.first


def _failure(load: Load, failed: list[Outcome]) -> Finding:
    exits = [(ended, outcome) for outcome in failed for ended in outcome.exits]
    if exits:
        ended, outcome = max(exits, key=lambda pair: _blame(pair[0]))
        how = (
            tr("was killed by {signals}", signals=_SIGNALS[ended.code])
            if ended.code in _SIGNALS
            else tr("exited with {code}", code=ended.code)
        )
        rank = load.ranks.get(ended.rank)
        title = tr(
            "Rank {rank} on {host} {how}",
            rank=ended.rank,
            host=rank.host if rank else outcome.purpose.hosts[0],
            how=how,
        )
        detail = tr("It had reached the {stage}.", stage=_stage(rank.reached)) if rank else ""
        return FAILED.finding(f"rank {ended.rank}", title, [*ended.quotes, rank.quote if rank else None], detail=detail)
    host = failed[0].purpose.hosts[0]
    absent = [number for number in range(load.record.ranks) if number not in load.ranks]
    detail = tr("Ranks that never started: {absent}.", absent=series(absent)) if absent else ""
    evidence = [failed[0].last_words, *(rank.quote for rank in load.ranks.values())]
    return FAILED.finding(
        host,
        tr("Training on {host} failed: {reason}", host=host, reason=failed[0].observation.reason),
        evidence,
        detail=detail,
    )


def check(load: Load, _node: Node) -> Iterator[Result]:
    if not (outcomes := load.with_role("train", "command")):
        return
    ranks = [load.ranks[number] for number in sorted(load.ranks)]
    if wrong := [rank for rank in ranks if rank.wrong_sum]:
        title = tr("The all-reduce gave a wrong sum on rank {rank}", rank=series(rank.number for rank in wrong))
        yield WRONG.finding("all-reduce", title, [rank.wrong_sum for rank in wrong])
    # A host that could not start makes the others wait, which is not their fault.
    unstarted = [each for each in outcomes if each.not_run and each.observation.exit_code]
    failed = [each for each in outcomes if not each.succeeded and not each.not_run]
    steps = [rank.step for rank in ranks if rank.step is not None]
    if failed and not unstarted:
        yield _failure(load, failed)
    elif missed := unstarted or [each for each in outcomes if each.not_run]:
        yield from (
            Unreadable(
                tr("training did not run on {hosts}: {not_run}", hosts=each.purpose.hosts[0], not_run=each.not_run)
            )
            for each in missed
        )
    elif len(steps) < load.record.ranks:
        yield Unreadable(
            tr("only {number} of {ranks} ranks reported their steps", number=len(steps), ranks=load.record.ranks)
        )
    elif steps and not wrong:
        title = tr(
            "{ranks} connected, got correct sums and trained, at {time:.3g} ms a step",
            ranks=count(len(steps), "rank"),
            time=max(steps),
        )
        yield RESULT.finding("training", title, [rank.quote for rank in ranks])
    elif not wrong:
        title = tr("The command succeeded on {outcomes}", outcomes=series(each.purpose.hosts[0] for each in outcomes))
        yield RESULT.finding("training", title, [each.last_words for each in outcomes])
