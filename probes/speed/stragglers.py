"""Finds the ranks whose own work takes longer than that of the others, which then wait for them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.facts.document import Quote
from nodetriage.facts.sections import Speed
from nodetriage.facts.speed import Timer, duration
from nodetriage.knowledge.profile import Profile
from nodetriage.probes.speed.slowdown import Slowdown, quantile

# Our own margins.
MOSTLY = 0.8  # the share of reports in which a straggler must be slow
_LATEST, _LATEST_STEPS, _FEWEST_STEPS, _FEWEST_EXTREMES = 5, 10, 5, 3
_NOTICEABLE = 0.02  # seconds
_NOTICEABLE_SHARE = 0.05  # of a step
_ALIKE = 1.15  # one report alone counts only if the other ranks lie this close together


class Stragglers(Struct, frozen=True):
    ranks: list[int]
    shown_by: str  # the evidence, as a sentence
    evidence: list[Quote]
    hosts: list[str] = []  # where the source names them


def _usual(timer: Timer, stages: int) -> dict[int, float]:
    """Return the usual time for each rank's pipeline stage. Megatron-LM numbers ranks by stage, and stages differ."""
    per_stage = max(1, (max(timer.times) + 1) // stages)
    grouped: dict[int, list[float]] = {}
    for rank, (seconds, _) in timer.times.items():
        grouped.setdefault(rank // per_stage, []).append(seconds)
    usual = {stage: quantile(times) for stage, times in grouped.items()}
    return {rank: usual[rank // per_stage] for rank in timer.times}


def _slow_in(timer: Timer, stages: int, share: float, least: float) -> set[int]:
    usual = _usual(timer, stages)
    return {rank for rank, (own, _) in timer.times.items() if own * share > usual[rank] and own - usual[rank] >= least}


def _may_be_stages(slow: set[int], size: int, is_pipelined: bool) -> bool:
    """Whether the slow ranks may just be the first or last pipeline stage, which also embed or compute the loss."""
    for width in (each for each in range(1 if is_pipelined else 2, size // 2 + 1) if size % each == 0):
        stages = {rank // width for rank in slow}
        if len(stages) * width == len(slow) and stages <= {0, size // width - 1}:
            return True
    return False


def _since(timers: list[Timer], slowed: Slowdown | None) -> list[Timer]:
    start = slowed.first_slow.quote if slowed else None
    firsts = ((timer, next(iter(timer.times.values()))[1]) for timer in timers)
    return [timer for timer, at in firsts if start and at.source == start.source and at.line > start.line] or timers


def _by_timers(timers: list[Timer], speed: Speed, slowed: Slowdown | None, share: float) -> Stragglers | None:
    most, is_steps = max(len(timer.times) for timer in timers), timers[0].is_one_step
    timers = [timer for timer in timers if len(timer.times) >= max(2, MOSTLY * most)]
    latest = timers[-_LATEST_STEPS:] if is_steps else _since(timers, slowed)[-_LATEST:]
    if len(latest) < (_FEWEST_STEPS if is_steps else 1):
        return None
    stages, last = speed.stages or 1, latest[-1]
    costs = [each.steps[-1].cost for each in speed.series if not each.rate and not each.is_bar]
    least = max(_NOTICEABLE, _NOTICEABLE_SHARE * quantile(costs) if is_steps and costs else 0)
    times = Counter(rank for timer in latest for rank in _slow_in(timer, stages, share, least))
    slow = {rank for rank, count in times.items() if count >= MOSTLY * len(latest)}
    others = [seconds for rank, (seconds, _) in last.times.items() if rank not in slow]
    if not slow or not others:
        return None
    if not is_steps and not speed.stages:
        always = slow & _slow_in(timers[0], stages, share, least)
        if always == slow and _may_be_stages(slow, max(last.times) + 1, speed.is_pipelined):
            return None
    usual = _usual(last, stages)
    spread = [seconds / usual[rank] for rank, (seconds, _) in last.times.items() if rank not in slow and usual[rank]]
    if len(latest) == 1 and spread and quantile(spread, 0.9) > _ALIKE:
        return None
    own = {rank: [timer.times[rank] for timer in latest if rank in timer.times] for rank in sorted(slow)}
    worst = max(own, key=lambda rank: own[rank][-1][0])
    seconds = quantile([each for each, _ in own[worst]])
    theirs = quantile([_usual(timer, stages)[worst] for timer in latest if worst in timer.times])
    typical = min((last.times[rank] for rank in last.times.keys() - slow), key=lambda each: abs(each[0] - theirs))
    return Stragglers(
        sorted(slow),
        tr(
            "The {timer} of rank {worst} is {duration}, while most other ranks have {theirs}.",
            timer=last.name,
            worst=worst,
            duration=duration(seconds),
            theirs=duration(theirs),
        ),
        [*(each[-1][1] for each in list(own.values())[:8]), typical[1]],
    )


def _by_extremes(speed: Speed, slowed: Slowdown | None, share: float, clock_share: float) -> Stragglers | None:
    """Find a straggler in Megatron-LM's detector lines.

    Ranks that share a layer wait for each other and all look slow, so the lowest GPU clock decides where it can.
    """
    latest = speed.extremes[-_LATEST:]
    apart = [each for each in latest if each.slowest * share > each.fastest]
    throttled = [each for each in apart if each.lowest_clock < clock_share * each.highest_clock]
    for rank, count in Counter(each.lowest_clock_rank for each in throttled).most_common(1):
        if count >= MOSTLY * len(latest) and (len(latest) > 1 or rank == latest[0].slowest_rank):
            last = next(each for each in reversed(throttled) if each.lowest_clock_rank == rank)
            says = tr(
                "Its GPU runs at {lowest_clock:g} MHz, and the fastest at {highest_clock:g}.",
                lowest_clock=last.lowest_clock,
                highest_clock=last.highest_clock,
            )
            return Stragglers([rank], says, [last.quote])
    first = speed.extremes[0]
    is_new = slowed is not None or first.slowest * share <= first.fastest
    for rank, count in Counter(each.slowest_rank for each in apart).most_common(1):
        if count >= max(_FEWEST_EXTREMES, MOSTLY * len(latest)) and (is_new or (speed.stages or 1) == 1):
            last = next(each for each in reversed(apart) if each.slowest_rank == rank)
            says = tr(
                "It computes for {slowest}, and the fastest rank for {fastest}.",
                slowest=duration(last.slowest),
                fastest=duration(last.fastest),
            )
            return Stragglers([rank], says, [last.quote])
    return None


def _by_scores(speed: Speed, share: float) -> Stragglers | None:
    slow = {rank: each for rank, each in sorted(speed.scores.items()) if each.value is None or each.value < share}
    if not slow:
        return None
    lowest = min((each.value for each in slow.values() if each.value is not None), default=None)
    says = (
        tr("NVRx reports them as slow.")
        if lowest is None
        else tr("NVRx scores the slowest at {lowest:.0%} of the best.", lowest=lowest)
    )
    return Stragglers(list(slow), says, [each.quote for each in slow.values()], [each.host for each in slow.values()])


def _by_name(timers: Sequence[Timer]) -> list[list[Timer]]:
    named: dict[str, list[Timer]] = {}
    for timer in timers:
        named.setdefault(timer.name, []).append(timer)
    return list(named.values())


def stragglers(speed: Speed, slowed: Slowdown | None, profile: Profile) -> Iterator[Stragglers | None]:
    """Yield the stragglers from each source, most reliable source first."""
    share = profile.threshold("rank_speed_percent") / 100
    yield _by_scores(speed, share)
    if speed.extremes:
        yield _by_extremes(speed, slowed, share, profile.threshold("straggler_percent") / 100)
    of_steps = [speed.step_timers[key] for key in sorted(speed.step_timers)]
    for timers in _by_name([*speed.timers, *of_steps]):
        yield _by_timers(timers, speed, slowed, share)
