"""Finds the step from which a job ran slower and stayed so."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from math import log, sqrt

from msgspec import Struct

from nodetriage.facts.speed import Series, Step

# Our own margins.
_FEWEST = 5  # lines on each side: a checkpoint or an evaluation delays one or two
_STEADY = 0.15  # the largest interquartile range, as a share of the usual cost
_LONGER_SEQUENCES = 1.05
_LASTS, _BAR_LASTS = 10, 120  # seconds


class Slowdown(Struct, frozen=True):
    series: Series
    last_fast: Step
    first_slow: Step
    before: float
    after: float

    @property
    def is_exact(self) -> bool:
        """Whether the step is as exact as the log allows.

        In a large log, the lines around it may have been left out.
        """
        interval = min(later.number - step.number for step, later in pairwise(self.series.steps))
        return self.first_slow.number - self.last_fast.number <= _FEWEST * interval

    @property
    def percent(self) -> int:
        return round(100 * (self.after / self.before - 1))


def quantile(values: Sequence[float], share: float = 0.5) -> float:
    return sorted(values)[int(share * (len(values) - 1))]


def last_stretch(series: Series) -> list[Step]:
    """Return the steps of the last batch size that was held for long, without the warm-up."""
    stretches = [list(steps) for _, steps in groupby(series.steps, key=lambda step: step.batch)]
    steps = next((each for each in reversed(stretches) if len(each) >= 2 * _FEWEST), stretches[-1])
    settled = quantile([step.cost for step in steps[: 4 * _FEWEST]], 0.25) * (1 + _STEADY)
    return steps[next(at for at, step in enumerate(steps) if step.cost <= settled) :]


def _best_cut(levels: Sequence[float]) -> int | None:
    """Return the index at which the mean rises most significantly."""
    sums, size = [0.0, *accumulate(levels)], len(levels)

    def rise(at: int) -> float:
        return ((sums[-1] - sums[at]) / (size - at) - sums[at] / at) * sqrt(at * (size - at))

    return max(range(1, size), key=rise, default=None)


def _cuts(steps: Sequence[Step]) -> Iterator[int]:
    """Yield the points at which the job may have slowed, earliest first, since it may have slowed twice."""
    costs = [step.cost for step in steps]
    levels = [log(quantile(costs[max(0, at - 2) : at + 3])) for at in range(len(costs))]
    if (cut := _best_cut(levels)) is not None:
        yield from filter(None, (_best_cut(levels[:cut]), cut))


def _has_longer_sequences(before: Sequence[Step], after: Sequence[Step]) -> bool:
    old, new = ([step.length for step in steps if step.length] for steps in (before, after))
    return bool(old and new) and quantile(new) > quantile(old) * _LONGER_SEQUENCES


def _lasts(series: Series, steps: Sequence[Step], cost: float) -> bool:
    seconds = (steps[-1].number - steps[0].number + 1) * cost
    return series.rate is not None or seconds >= (_BAR_LASTS if series.is_bar else _LASTS)


def slowdown(series: Series, factor: float) -> Slowdown | None:
    """Find a step between two clearly different speeds.

    A cost that drifts, swings or recovers is due to the job itself.
    """
    steps = last_stretch(series)
    for cut in _cuts(steps) if len(steps) >= 2 * _FEWEST else ():
        before, after = steps[:cut], steps[cut:]
        if min(len(before), len(after)) < _FEWEST or _has_longer_sequences(before, after):
            continue
        old, new = [step.cost for step in before], [step.cost for step in after]
        usual, slow, upper = quantile(old), quantile(new), quantile(old, 0.75)
        between = upper * (1 + 0.75 * (factor - 1))
        if (
            slow >= usual * factor
            and upper - quantile(old, 0.25) <= _STEADY * usual
            and min(quantile(new, 0.25), quantile(new[:_FEWEST]), quantile(new[-_FEWEST:])) >= between
            and _lasts(series, after, slow)
            and (not series.is_bar or _lasts(series, before, usual))
        ):
            # The median filter moves the edge by a line if a checkpoint is next to it.
            edge = sqrt(usual * quantile(new[:_FEWEST]))
            cut = next((at for at in range(cut - 2, cut + 3) if _is_edge(steps, at, edge)), cut)
            return Slowdown(series, steps[cut - 1], steps[cut], usual, slow)
    return None


def _is_edge(steps: Sequence[Step], at: int, edge: float) -> bool:
    return all(step.cost > edge for step in steps[at : at + 3])


def best_first(everything: Sequence[Series]) -> list[Series]:
    """Sort a trainer's own timer before a rate or a progress bar, and then the longest series first."""
    return sorted(
        everything, key=lambda each: (each.is_bar, bool(each.rate), each.steps[0].number - each.steps[-1].number)
    )
