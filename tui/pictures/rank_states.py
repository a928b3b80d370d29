"""Describes what each rank of a job was doing, in words that are the same for similar ranks."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import PurePosixPath
from statistics import median

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.base.text import one_line, series
from nodetriage.diagnose.report import Report
from nodetriage.facts.document import Quote
from nodetriage.facts.live_ranks import Watch
from nodetriage.facts.node import job_table
from nodetriage.facts.ranks import DEFAULT_GROUP, Collective, Frame, Position, Rank
from nodetriage.facts.sections import RankTable
from nodetriage.facts.speed import Timer, duration
from nodetriage.probes.ranks.waits import oldest_pending
from nodetriage.render.blame import rank_set
from nodetriage.tui.pictures.model import Row, joined, known

_MOST_GROUPS = 12
_NEAR = 0.15  # a share of the median; it only groups ranks, and blames none
Paces = list[tuple[Timer, float]]  # each with its median


def paces_of(report: Report) -> Paces:
    """Return the latest report of each timer, starting with the timer whose ranks differ most."""
    speeds = [node.runs.speed for node in report.nodes]
    timers = [timer for speed in speeds for timer in (*speed.timers, *speed.step_timers.values())]
    most = max((len(timer.times) for timer in timers), default=0)
    latest = {timer.name: timer for timer in timers if 2 * len(timer.times) > most}.values()
    paces = [(timer, median(seconds for seconds, _ in timer.times.values())) for timer in latest]
    return sorted(paces, key=lambda pace: pace[1] - max(seconds for seconds, _ in pace[0].times.values()))


def table_of(report: Report) -> RankTable:
    """Return the job's table, with a row added for each rank that only a timer shows."""
    table = job_table(report.nodes)
    timed = {number: Rank(number, quote) for timer, _ in paces_of(report) for number, (_, quote) in timer.times.items()}
    return structs.replace(table, ranks=timed | table.ranks) if timed else table


def state_of(rank: Rank, table: RankTable, paces: Paces) -> str:
    """Describe a rank, leaving out what differs among similar ranks, such as the names of their groups."""
    words = joined(
        (_process(table.live.watches.get(rank.number)) or _trouble(rank), _place(rank.stack), _waiting(rank)), "; "
    )
    return words or _pace(rank, paces) or tr("shows no error and no wait")


def _process(watch: Watch | None) -> str:
    if watch is None or not watch.states:
        return ""
    if watch.is_gone:
        return tr("its process has ended")
    return tr("stopped") if set(watch.states) <= set("Tt") else tr("in state D") * (set(watch.states) == {"D"})


def _trouble(rank: Rank) -> str:
    if rank.unresponsive:
        return tr("does not answer")
    if rank.failure and rank.failure.is_own:
        return tr("failed: {error}", error=rank.failure.signal or rank.failure.code or tr("an error of its own"))
    if rank.silent:
        return tr("logs no timeout")
    return tr("timed out or lost a peer") * bool(rank.failure and not rank.positions)


def _waiting(rank: Rank) -> str:
    if calls := {_call(call) for position in rank.positions.values() if (call := oldest_pending(position))}:
        return tr("waits in {calls}", calls=series(sorted(calls)[:2]))
    if rank.waits_for:
        return tr("waits for a peer")
    done = [position.completed for position in rank.positions.values() if position.completed is not None]
    return (
        tr("in no call after {done}", done=max(done))
        if done and max(done) > 0
        else tr("in no call") * bool(rank.positions)
    )


def _pace(rank: Rank, paces: Paces) -> str:
    for timer, usual in paces[:1]:
        if own := timer.times.get(rank.number):
            fields = {"timer": timer.name, "median": duration(usual)}
            if abs(own[0] - usual) <= _NEAR * usual:
                return tr("{timer} near the median of {median}", **fields)
            if own[0] > usual:
                return tr("{timer} above the median of {median}", **fields)
            return tr("{timer} below the median of {median}", **fields)
    return ""


def _call(call: Collective) -> str:
    return f"{call.operation or tr('call')} {call.sequence}"


def _place(stack: Sequence[Frame]) -> str:
    return (
        tr(
            "in {function} ({file}:{line})",
            function=stack[0].function,
            file=PurePosixPath(stack[0].file).name,
            line=stack[0].line,
        )
        if stack
        else ""
    )


def frames(stack: Sequence[Frame]) -> list[str]:
    return [one_line(f"{frame.function} ({frame.file}:{frame.line})") for frame in stack]


def last_lines(rank: Rank) -> Iterator[str]:
    """Yield a rank's last lines. Each file is named once, since its path would take much of every line."""
    for source, quotes in groupby(rank.last_lines, key=lambda quote: quote.source):
        yield source
        yield from (f"{quote.line}: {quote.text}" for quote in quotes)


def title_of(rank: Rank) -> str:
    return one_line(
        tr("rank {rank} on {host}", rank=rank.number, host=rank.host) if rank.host else f"rank {rank.number}"
    )


def quotes_of(rank: Rank) -> list[Quote | None]:
    """Return a rank's quotes, most informative first."""
    calls = [call.quote for position in rank.positions.values() for call in position.pending[:1]]
    return [rank.first_error, rank.unresponsive, rank.stack_quote, *calls, *rank.last_lines[-1:], rank.quote]


def facts_of(rank: Rank, table: RankTable, paces: Paces) -> list[Row]:
    numbered = {tr("local rank"): rank.local_rank, tr("device"): rank.device, tr("process"): rank.pid}
    where = [f"{name} {number}" for name, number in numbered.items() if number is not None]
    versions = [f"{library} {version}" for library, version in rank.versions.items()]
    pending_first = sorted(rank.positions.items(), key=lambda pair: oldest_pending(pair[1]) is None)
    groups = [_progress(name, position) for name, position in pending_first[:_MOST_GROUPS]]
    groups += [tr("and {number} more", number=len(rank.positions) - len(groups))] * (len(rank.positions) > len(groups))
    timed = [(timer.name, timer.times[rank.number][0], usual) for timer, usual in paces if rank.number in timer.times]
    return known(
        (tr("State"), state_of(rank, table, paces)),
        (tr("Error"), rank.first_error and one_line(rank.first_error.text)),
        (tr("Exit"), rank.exit_code),
        (
            tr("Timers"),
            "\n".join(
                tr("{name} {own}, median {usual}", name=name, own=duration(own), usual=duration(usual))
                for name, own, usual in timed
            ),
        ),
        (tr("Where"), joined((*where, rank.bus_id, rank.address))),
        (tr("Groups"), "\n".join(groups)),
        (tr("Peers"), tr("waits for {ranks}", ranks=rank_set(rank.waits_for)) * bool(rank.waits_for)),
        (tr("Uses"), joined((*versions, rank.transport))),
    )


def _progress(name: str, position: Position) -> str:
    counts = {tr("enqueued"): position.enqueued, tr("completed"): position.completed}
    parts = [f"{verb} {number}" for verb, number in counts.items() if number is not None]
    for call in position.pending[:1]:
        peer = tr("with rank {peer}", peer=call.peer) * (call.peer is not None)
        parts.append(joined((tr("pending"), _call(call), call.sizes, call.types, peer), " "))
    group = tr("all ranks") if name == DEFAULT_GROUP else tr("group {name}", name=name)
    return one_line(f"{group}: {joined(parts) or tr('no call')}")
