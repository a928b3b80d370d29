"""A reading as a bar, a number and its trend."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from rich.cells import cell_len

from nodetriage.base.language import in_sense, translatable
from nodetriage.facts.accelerator import Accelerator
from nodetriage.facts.readings import Number
from nodetriage.tui.pictures.model import Cell, Line, Scene
from nodetriage.tui.trends import sparkline

HOT, COLD = 90, 20  # the range of a temperature whose limit is not known. It only scales a picture
_SHORTEST, _LONGEST_BAR, _LONGEST_TREND = 4, 24, 40
_WAYS = ("sent", "received")
MEMORY = {"GPU": translatable("memory GB"), "NPU": in_sense("NPU", "memory GB")}


class Gauge(Struct, frozen=True):
    text: str  # empty if it was not read
    value: float | None = None
    top: float | None = None  # the value that fills the bar; None for no bar
    past: Sequence[float] = ()  # oldest first
    bottom: float = 0
    tone: str = "info"


def bar(share: float, width: int, tone: str) -> Line:
    """Draw a bar that looks empty only below 1%, and full only above 99%."""
    filled = 0 if share < 0.01 else width if share > 0.99 else min(max(round(share * width), 1), width - 1)
    return [Cell("■" * filled, tone, graphic=True), Cell("·" * (width - filled), "muted", graphic=True)]


def trend(gauge: Gauge, width: int, tone: str = "info") -> Cell:
    return Cell(sparkline(gauge.past, width, gauge.top, gauge.bottom), tone, graphic=True)


def column(gauges: Sequence[Gauge], room: int) -> list[Line]:
    """Draw gauges one under another, in `room` cells beside the numbers. A trend keeps its room while it fills."""
    digits = max((cell_len(gauge.text) for gauge in gauges), default=0)
    has_bar = room > _SHORTEST and any(gauge.top and gauge.value is not None for gauge in gauges)
    has_trend = room > _SHORTEST + (_SHORTEST + 1) * has_bar and any(len(gauge.past) > 1 for gauge in gauges)
    bar_width = min(max(_SHORTEST, 2 * room // 5 - 1) if has_trend else room - 1, _LONGEST_BAR) * has_bar
    trend_width = min(room - bar_width - has_bar - 1, _LONGEST_TREND) * has_trend

    def line(gauge: Gauge) -> Iterator[Cell]:
        if has_bar and gauge.value is not None and gauge.top and gauge.top > gauge.bottom:
            yield from bar((gauge.value - gauge.bottom) / (gauge.top - gauge.bottom), bar_width, gauge.tone)
        else:
            yield Cell(" " * bar_width, graphic=True)
        text = gauge.text or "?"
        yield Cell(" " * (has_bar + digits - cell_len(text)) + text, None if gauge.text else "unknown")
        if has_trend:
            drawn = trend(gauge, trend_width, "muted" if has_bar else gauge.tone)
            yield from (Cell(" "), drawn, Cell(" " * (trend_width - cell_len(drawn.text))))

    return [list(line(gauge)) if digits else [] for gauge in gauges]


def columns(rows: Sequence[Sequence[Gauge]], width: int, gap: int = 2) -> list[list[Line]]:
    """Rows of gauges, whose columns share `width` cells."""
    by_column = list(zip(*rows, strict=True))
    digits = [max(cell_len(gauge.text) for gauge in own) for own in by_column]
    shown = sum(map(bool, digits))
    room = (width - sum(digits) - gap * shown) // max(shown, 1)
    return [list(row) for row in zip(*(column(own, room) for own in by_column), strict=True)]


def of_device(device: Accelerator, scene: Scene) -> dict[str, Gauge]:
    """Return load, memory, heat and power. Only a finding changes a bar's colour, never a limit of our own."""
    number = device.readings.number
    too_hot = (each for each in scene.about(device.label, device.bus_id) if each.probe.endswith(".heat"))
    heat_tone = min((each.severity for each in too_hot if each.is_fault), default="info")

    def gauge(metric: Number, form: str, top: float | None, unit: int = 1, low: int = 0, tone: str = "info") -> Gauge:
        value = number(metric)
        text = "" if value is None else form.format(value=value / unit, top=(top or 0) / unit)
        return Gauge(text, value, top, scene.trends.past(device.label, metric), low, tone)

    total, limit = number("memory_total"), number("power_limit")
    return {
        "load": gauge("utilization", "{value:.0f}%", 100),
        MEMORY[device.kind]: gauge("memory_used", "{value:.0f}/{top:.0f}" if total else "{value:.0f}", total, 1024),
        "heat": gauge("temperature", "{value:.0f} C", _hottest(device), low=COLD, tone=heat_tone),
        "power W": gauge("power_draw", "{value:.0f}/{top:.0f}" if limit else "{value:.0f}", limit),
    }


def _hottest(device: Accelerator) -> float:
    number = device.readings.number
    now, margin = number("temperature"), number("temperature_margin")
    by_margin = None if now is None or margin is None else now + margin
    return number("temperature_limit") or by_margin or number("temperature_slowdown") or HOT


def of_traffic(device: str, capacity: float | None, unit: float, scene: Scene) -> list[Gauge]:
    """Return gauges for sent and received. `capacity` and `unit` are in bytes per second."""
    pasts = [scene.trends.past(device, way) for way in _WAYS]
    return [Gauge(f"{past[-1] / unit:5.1f}", past[-1], capacity, past) if past else Gauge("") for past in pasts]


def of_links(device: Accelerator, scene: Scene) -> list[Gauge]:
    """Return gauges for the links between accelerators, in GB/s as their vendors use."""
    return of_traffic(device.label, device.traffic.capacity if device.traffic else None, 1e9, scene)
