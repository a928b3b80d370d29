"""How fast a job ran: its step times, and where each rank spent its time."""

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.facts.document import Quote


class Step(Struct, frozen=True):
    number: int
    cost: float  # seconds per step, or the inverse of the rate if the trainer gives only a rate
    quote: Quote
    batch: int | None = None
    length: float | None = None  # the mean sequence length


class Series(Struct, eq=False):
    """The steps that one process printed in one format, since the job or the epoch started."""

    rate: str | None = None  # the rate's unit, if the trainer gives no time
    is_bar: bool = False  # a progress bar, whose figure is a running average
    steps: list[Step] = []

    def figure(self, cost: float) -> str:
        return f"{_rounded(1 / cost)} {self.rate}" if self.rate else duration(cost)

    def in_words(self, cost: float) -> str:
        return self.figure(cost) if self.rate else tr("{duration} per step", duration=self.figure(cost))


class Timer(Struct, eq=False):
    """One timer's seconds for each rank, at one point in the log."""

    name: str
    times: dict[int, tuple[float, Quote]] = {}
    is_one_step: bool = False  # false if the trainer averaged several steps


class Extremes(Struct, frozen=True):
    """A line of Megatron-LM's straggler detector."""

    quote: Quote
    fastest: float  # seconds
    slowest: float
    slowest_rank: int
    lowest_clock: float
    lowest_clock_rank: int
    highest_clock: float


class Score(Struct, frozen=True):
    """A rank's score in an NVRx report. A rank that is only named in a warning has no value."""

    host: str
    value: float | None
    quote: Quote


class Timed(Struct, frozen=True):
    """A collective as NCCL Inspector timed it in one process."""

    communicator: str
    size: int
    rank: int  # in that communicator
    call: tuple[str, int]  # the operation and its number
    seconds: float
    quote: Quote


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    return f"{_rounded(seconds)} s" if seconds >= 1 else f"{_rounded(seconds * 1000)} ms"
