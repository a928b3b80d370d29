"""The devices' numbers over the last readings, and their sparklines."""

from collections import deque
from collections.abc import Iterator, Sequence

from nodetriage.facts.node import Node
from nodetriage.facts.vendors import accelerators

_KEPT = 80  # the widest chart
_BLOCKS = "▁▂▃▄▅▆▇█"
Key = tuple[str, str]  # a device and a measure


class Trends:
    def __init__(self) -> None:
        self._series: dict[Key, deque[float]] = {}
        self._totals: dict[Key, int] = {}
        self._noted_at = 0.0

    def note(self, node: Node, now: float) -> None:
        """Record a reading. Counters are stored as rates per second, and a device that has gone loses its history."""
        totals, values = dict(_totals(node)), dict(_gauges(node))
        for key in totals.keys() & self._totals.keys() if now > self._noted_at else ():
            values[key] = max(0, totals[key] - self._totals[key]) / (now - self._noted_at)
        self._series = {key: self._series.get(key, deque(maxlen=_KEPT)) for key in values}
        for key, value in values.items():
            self._series[key].append(value)
        self._totals, self._noted_at = totals, now

    def latest(self, device: str, measure: str) -> float | None:
        series = self._series.get((device, measure))
        return series[-1] if series else None

    def past(self, device: str, measure: str) -> Sequence[float]:
        return tuple(self._series.get((device, measure), ()))


def chart(values: Sequence[float], width: int, height: int, top: float | None = None, bottom: float = 0) -> list[str]:
    """Draw the latest values as columns, and return the rows from the top.

    Without `top`, scale to the highest value.
    """
    values, steps = values[-width:], len(_BLOCKS) * height
    span = ((top or max(values, default=0)) - bottom) or 1
    levels = [min(max(int(steps * (value - bottom) / span), 0), steps - 1) for value in values]
    floors = range(steps - len(_BLOCKS), -1, -len(_BLOCKS))
    return [
        "".join(" " if level < floor else _BLOCKS[min(level - floor, len(_BLOCKS) - 1)] for level in levels)
        for floor in floors
    ]


def sparkline(values: Sequence[float], width: int, top: float | None = None, bottom: float = 0) -> str:
    """Draw a one-row chart, which is empty until there are two readings."""
    return chart(values, width, 1, top, bottom)[0] if len(values) > 1 else ""


def _gauges(node: Node) -> Iterator[tuple[Key, float]]:
    for device in accelerators(node):
        for measure in ("temperature", "power_draw", "utilization", "memory_used"):
            if (value := device.readings.number(measure)) is not None:
                yield (device.label, measure), value


def _totals(node: Node) -> Iterator[tuple[Key, int]]:
    for device in accelerators(node):
        if device.traffic:
            yield from (((device.label, way), total) for way, total in device.traffic.totals.items())
    yield from (((counter.device, counter.name), counter.value) for counter in node.counters)
    yield from (((port.label, way), total) for port in node.rdma_ports for way, total in port.traffic.items())
