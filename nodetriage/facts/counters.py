"""Error counters, which are judged by their growth."""

from itertools import pairwise

from msgspec import Struct

from nodetriage.facts.document import Quote

EARLIER_SAMPLES = "earlier samples"  # the key of the observation that holds them
# Two runs a second apart would turn one error into a high rate.
_SHORTEST_INTERVAL = 60


class Counter(Struct, frozen=True):
    device: str  # a PCI address, or a GPU's label where none is known
    name: str
    value: int
    quote: Quote


class Sample(Struct, frozen=True):
    """The counters of one earlier run. Zeros are left out, but every device that was read is there."""

    time: float
    devices: dict[str, dict[str, int]]


class Growth(Struct, frozen=True):
    increase: int
    per_minute: float  # in the worst interval
    minutes: float


def _group(counter: Counter) -> str:
    """Name the group of counters that are read together. Each NVLink is its own group: a sleeping link is not read."""
    parts = counter.name.split(".")
    return f"{counter.device}/{'.'.join(parts[: 2 if parts[0] == 'nvlink' else 1])}"


def _read_with(counter: Counter, sample: Sample) -> dict[str, int] | None:
    values = sample.devices.get(_group(counter))
    if values is None and counter.name.endswith((".replay", ".recovery", ".crc")):
        return sample.devices.get(f"{counter.device}/nvlink")  # earlier releases kept all links of a GPU together
    return values


def growth(counter: Counter, earlier: list[Sample], now: float, window: float) -> Growth | None:
    """Measure growth over the intervals that ended within `window` seconds. None without an earlier sample."""
    points = [
        (sample.time, values.get(counter.name, 0))
        for sample in earlier
        if sample.time <= now and (values := _read_with(counter, sample)) is not None
    ]
    if not points:
        return None
    increase, rate, since = 0, 0.0, now
    for (start, before), (end, after) in pairwise([*points, (now, counter.value)]):
        if end < now - window:
            continue
        if after < before:  # a reset cleared the counter, and with it the fault
            increase, rate, since, before = 0, 0.0, now, 0
        increase, since = increase + after - before, min(since, start)
        rate = max(rate, (after - before) * 60 / max(end - start, _SHORTEST_INTERVAL))
    return Growth(increase, rate, (now - since) / 60)


def sample_of(counters: list[Counter], now: float) -> Sample:
    devices: dict[str, dict[str, int]] = {}
    for counter in counters:
        values = devices.setdefault(_group(counter), {})
        values |= {counter.name: counter.value} if counter.value else {}
    return Sample(now, devices)
