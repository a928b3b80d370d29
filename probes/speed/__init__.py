"""Did the job become slower, and which ranks hold it back? One job gives one finding."""

from collections.abc import Iterator

from msgspec import structs

from nodetriage.base.language import tr, tr_n
from nodetriage.base.text import series
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.node import Node, job_table
from nodetriage.facts.ranks import Rank
from nodetriage.facts.sections import RankTable, Speed
from nodetriage.facts.speed import Series
from nodetriage.facts.vendors import accelerator
from nodetriage.probes.ranks.naming import ranks_text
from nodetriage.probes.speed.late import latecomers
from nodetriage.probes.speed.slowdown import Slowdown, best_first, slowdown
from nodetriage.probes.speed.stragglers import Stragglers, stragglers

_CAUSES = ("speed.clocks", "speed.gpu", "speed.link", "speed.cpu", "speed.storage")

STRAGGLER = Code(
    name="job-straggler",
    summary="Some ranks of a job work more slowly than the rest",
    explanation="Every step waits for its slowest rank. A throttled GPU does this, and so do a busy CPU, slow storage "
    "and an uneven share of the work.",
    advice="Run `nodetriage record -o FILE` on the slow rank's host while the job runs, and check that recording "
    "together with this log. If the same rank is slow on other nodes too, the cause is in the job.",
    source="NVIDIA/nvidia-resiliency-ext, straggler detection; Megatron-LM, timers.py and README_STRAGGLER.md; NCCL "
    "Inspector's README",
    severity="warning",
    owner="node-hardware",
)
SLOWED = Code(
    name="job-slowed",
    summary="A job became slower and stayed so",
    explanation="Its log shows no larger batch and no longer sequences. One slow GPU or link slows a whole job, and so "
    "does a planned change in its work that the log does not show.",
    advice="Run `nodetriage job` while it runs, which compares the GPUs of its nodes. To find the slow rank in the "
    "next log, give Megatron-LM `--timing-log-level 2 --timing-log-option all` or `--log-straggler`, or load NCCL "
    "Inspector.",
    source="the job's own earlier steps",
    severity="warning",
    owner="job-config",
    suspects=_CAUSES,
)


def check(first: Node) -> Iterator[Result]:
    # Each node has all of the job's own files, but only its part of a file that also shows a machine.
    speed = max((node.runs.speed for node in (first, *first.peers)), key=_size)
    if not speed:
        yield Skipped(tr("no step times or timers of a job were given"))
        return
    factor = 1 + first.profile.threshold("slowdown_percent") / 100
    slowed = next(filter(None, (slowdown(each, factor) for each in _to_judge(speed))), None)
    table = job_table([first])
    if slow := next(filter(None, stragglers(speed, slowed, first.profile)), None) or latecomers(speed, table):
        yield _straggler(slow, slowed, table, first)
    elif slowed:
        quotes = [slowed.first_slow.quote, slowed.last_fast.quote, slowed.series.steps[-1].quote]
        yield SLOWED.finding("job", tr("The job {slowed}", slowed=_slowed(slowed)), quotes)


def _size(speed: Speed) -> int:
    steps = sum(len(each.steps) for each in speed.series)
    return steps + sum(map(len, (speed.timers, speed.step_timers, speed.extremes, speed.scores, speed.collectives)))


def _to_judge(speed: Speed) -> list[Series]:
    """Keep each file's best kind of series. Step times with a batch size say more than rates or progress bars."""
    ordered = best_first(speed.series)
    best = {each.steps[0].quote.source: (each.is_bar, each.rate) for each in reversed(ordered)}
    return [each for each in ordered if best[each.steps[0].quote.source] == (each.is_bar, each.rate)]


def _slowed(slowed: Slowdown) -> str:
    before, after = slowed.series.figure(slowed.before), slowed.series.in_words(slowed.after)
    fast, slow = slowed.last_fast.number, slowed.first_slow.number
    when = (
        tr("at step {slow}", slow=slow)
        if slowed.is_exact
        else tr("between steps {fast} and {slow}", fast=fast, slow=slow)
    )
    return tr(
        "became {percent}% slower {when}, from {before} to {after}",
        percent=slowed.percent,
        when=when,
        before=before,
        after=after,
    )


def _short(host: str) -> str:
    return host if host.replace(".", "").isdigit() else host.partition(".")[0]


def _device(rank: Rank, node: Node | None) -> str | None:
    """Name a rank's GPU.

    Prefer the node's own number for its address, since a job numbers only the GPUs that it sees.
    """
    gpu = accelerator(node, rank.bus_id) if node else None
    return gpu.label if gpu else None if rank.device is None else f"GPU{rank.device}"


def _straggler(slow: Stragglers, slowed: Slowdown | None, table: RankTable, first: Node) -> Finding:
    known = [table.ranks[number] for number in slow.ranks if number in table.ranks]
    hosts = sorted({_short(host) for host in slow.hosts or [rank.host for rank in known if rank.host]})
    nodes = [node for node in (first, *first.peers) if _host_of(node) in hosts]
    node = nodes[0] if len(nodes) == 1 else None
    devices = list(dict.fromkeys(filter(None, (_device(rank, node) for rank in known)))) if len(hosts) == 1 else []
    who = ranks_text(slow.ranks, 8).capitalize() if slow.ranks else tr("A process")
    who = tr("{who} on {hosts}", who=who, hosts=series(hosts, 4)) if hosts else who
    who += f" ({series(devices)})" if devices else ""
    title = tr_n("{who} slows the job down", "{who} slow the job down", len(slow.ranks) or 1, who=who)
    detail = slow.shown_by + ("" if hosts else tr(" The logs do not tell the host; NCCL_DEBUG=INFO would."))
    finding = STRAGGLER.finding(
        "job",
        tr("{title}: it {slowed}", title=title, slowed=_slowed(slowed)) if slowed else title,
        [*slow.evidence, *((slowed.last_fast.quote, slowed.first_slow.quote) if slowed else ())],
        detail=detail,
        devices=devices,
    )
    # A fault on a machine that is known to be a different host explains nothing.
    unnamed = [node for node in (first, *first.peers) if node.kubernetes.host is None]
    may_be_its = bool(unnamed) if hosts else not first.peers
    return structs.replace(
        finding,
        ranks=tuple(slow.ranks),
        hosts=tuple(hosts),
        node=node.name if node else None,
        suspects=_CAUSES if nodes or may_be_its else (),
    )


def _host_of(node: Node) -> str | None:
    name = node.host.name or node.kubernetes.host or node.name
    return name and _short(name)


PROBE = Probe("run.speed", "The speed of a job", check, (STRAGGLER, SLOWED), compares_nodes=True)
