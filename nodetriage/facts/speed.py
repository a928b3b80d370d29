"""How fast a job ran: its steps, and what each rank spent."""

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.facts.document import Quote


class Step(Struct, frozen=True):
    number: int
    cost: float  # seconds for a step or, where the trainer tells only a rate, the inverse of that
    quote: Quote
    batch: int | None = None
    length: float | None = None  # of its sequences, on average


class Series(Struct, eq=False):
    """The steps that one process printed in one format, from a start of the job or of an epoch."""

    rate: str | None = None  # the unit, where the trainer tells no time
    is_bar: bool = False  # a progress bar, whose figure is a running average
    steps: list[Step] = []

    def figure(self, cost: float) -> str:
        return f"{_rounded(1 / cost)} {self.rate}" if self.rate else duration(cost)

    def in_words(self, cost: float) -> str:
        return self.figure(cost) if self.rate else tr("{duration} per step", duration=self.figure(cost))


class Timer(Struct, eq=False):
    """The seconds that each rank spent on one thing, at one time."""

    name: str
    times: dict[int, tuple[float, Quote]] = {}
    is_one_step: bool = False  # or else the trainer has averaged it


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
    """A rank in a report of NVRx. One that is only named in its warning has no value."""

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


class Speed(Struct):
    series: list[Series] = []
    timers: list[Timer] = []  # in the order of the log
    step_timers: dict[tuple[str, int], Timer] = {}  # from the ranks' own lines, by name and step
    extremes: list[Extremes] = []
    scores: dict[int, Score] = {}  # the latest report
    collectives: dict[tuple[str, int], list[Timed]] = {}  # by host and pid
    stages: int | None = None  # of the pipeline
    is_pipelined: bool = False

    def __bool__(self) -> bool:
        return any((self.series, self.timers, self.step_timers, self.extremes, self.scores, self.collectives))


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    return f"{_rounded(seconds)} s" if seconds >= 1 else f"{_rounded(seconds * 1000)} ms"
