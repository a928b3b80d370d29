"""Judges error counters by their growth, for every probe that reads counters."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.diagnose.finding import Code, Finding
from nodetriage.facts.counters import Counter, growth
from nodetriage.facts.node import Node

UNJUDGED = Code(
    name="counters-unjudged",
    summary="Error counters are above zero, but it is not known whether they still grow",
    explanation="They count since the last reset, and a few errors while links train are normal. Only growth shows a "
    "fault.",
    advice="Check again later, or now with `--sample 60`.",
    source="NVIDIA/DCGM, DcgmHealthWatch.cpp, which also judges growth",
    severity="info",
    owner="node-hardware",
)


class Judged(Struct, frozen=True):
    counter: Counter
    increase: int
    how: str  # such as "grew by 12 in 5 min"


def growing(node: Node, counters: Sequence[Counter], limit: Callable[[Counter], float]) -> Iterator[Judged]:
    """Yield counters that grow by at least `limit` errors per minute; at 0, any growth counts.

    Saved output has no earlier sample, so its totals are judged instead.
    """
    for counter in counters:
        if not node.whole:
            if counter.value >= node.profile.threshold("saved_counter_total"):
                yield Judged(counter, counter.value, tr("stands at {value} since the last reset", value=counter.value))
            continue
        seen = None if node.now is None else growth(counter, node.earlier_samples, node.now, node.profile.window)
        if seen and seen.increase and seen.per_minute >= limit(counter):
            yield Judged(
                counter,
                seen.increase,
                tr("grew by {increase} in {minutes} min", increase=seen.increase, minutes=max(1, round(seen.minutes))),
            )


def unjudged(node: Node, counters: Sequence[Counter], what: str, faulty: Sequence[Judged]) -> Iterator[Finding]:
    known = [each.counter for each in faulty]
    open_ = [
        counter
        for counter in counters
        if counter.value and counter not in known
        if node.now is None or growth(counter, node.earlier_samples, node.now, node.profile.window) is None
    ]
    if open_:
        title = tr("{errors} have been counted, but it is not known yet whether the count is growing", errors=tr(what))
        yield UNJUDGED.finding(what, title, [counter.quote for counter in open_[:4]])
