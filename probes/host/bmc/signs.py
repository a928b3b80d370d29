"""Sorts the BMC's sensor readings and log entries into current and past problems."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from nodetriage.base.language import tr, translatable
from nodetriage.facts.document import Quote
from nodetriage.facts.hardware import BMC_CLOCK, BmcEntry, Sensor
from nodetriage.facts.node import Node
from nodetriage.facts.sections import Bmc
from nodetriage.knowledge.bmc_events import Meaning, kind_of_part, meaning_of
from nodetriage.parse.values import decimal

_LEVELS = {"nc": "Non-critical", "cr": "Critical", "nr": "Non-recoverable"}
_PAST = {
    "non-critical": translatable("{reading}, past its non-critical threshold"),
    "critical": translatable("{reading}, past its critical threshold"),
    "non-recoverable": translatable("{reading}, past its non-recoverable threshold"),
}
_PAST_ANOTHER = translatable("{reading}, past its {level} threshold")
_STATES = ("danger", "fault", "throttled")  # these states persist, so a sensor can confirm or end them
_COLD_DEGREES = 15
_FIRST_REAL_TIME = 1.2e9  # in 2008. A clock that has lost its time starts in 1970, 2000 or 2007.
_CLOCK_SLACK = 15 * 3600  # the firmware sets the BMC's clock at boot, in any time zone


class Sign(Struct):
    """One problem that the BMC reports for one part."""

    sensor: str
    part: str  # the kind of part
    means: Meaning
    text: str
    quotes: list[Quote]
    times: list[float] = []  # the times of its log entries
    is_past: bool = False


def _states(sensor: Sensor, part: str) -> list[str]:
    """Return a sensor's states in the log's wording. `sdr list` does not say if a limit is the upper or lower one."""
    states = [state.strip() for state in sensor.reading.split(",") if state.strip()[:1].isalpha()]
    if sensor.level and (value := decimal(sensor.reading)) is not None:
        is_high = part != "fan" and (part != "temperature" or value > _COLD_DEGREES)
        side = "Upper" if (is_high if sensor.is_high is None else sensor.is_high) else "Lower"
        states.append(f"{side} {_LEVELS[sensor.level]}")
    return states


def _past_threshold(sensor: Sensor, state: str) -> str:
    level = state.partition(" ")[2].lower()
    return tr(_PAST.get(level, _PAST_ANOTHER), reading=sensor.reading, level=level)


def _of_sensors(bmc: Bmc) -> Iterator[tuple[Sensor, Sign]]:
    names = Counter(name for name, _ in {(sensor.name, sensor.number) for sensor in bmc.sensors if sensor.number})
    for sensor in (sensor for sensor in bmc.sensors if sensor.is_read):
        part = kind_of_part(f"{sensor.name} {sensor.reading if sensor.level else ''}".strip(), sensor.entity)
        # Dell calls the sensor of each power supply Status.
        is_ambiguous = names[sensor.name] > 1 and sensor.instance is not None
        name = f"{part} {sensor.instance} ({sensor.name})" if is_ambiguous else sensor.name
        for state in _states(sensor, part):
            if (means := meaning_of(state, part, sensor.name)) not in ("nothing", "recovery"):
                text = _past_threshold(sensor, state) if state.startswith(("Upper ", "Lower ")) else state
                yield sensor, Sign(name, part, means, text, [sensor.quote])


def _is_of(entry: BmcEntry, sensor: Sensor) -> bool:
    return entry.sensor.endswith((f" {sensor.name}", f" #0x{sensor.number or 0:02x}"))


def _without_data(event: str) -> str:
    return re.sub(r" *\(.*", "", event)


def _present(node: Node, entries: list[BmcEntry]) -> tuple[float, float]:
    """Return the span of BMC time that counts as current. For a saved log, it is measured from the last entry."""
    bmc = node.hardware.bmc
    now = node.now if bmc.clock is None else bmc.clock + bmc.ages.get(BMC_CLOCK, 0)
    if now is not None and node.whole:
        return now - 3600 * node.profile.threshold("bmc_event_hours"), now + _CLOCK_SLACK
    last = bmc.clock or next((entry.time for entry in reversed(entries) if entry.time is not None), 0)
    return last - 86400 * node.profile.threshold("bmc_saved_event_days"), last + _CLOCK_SLACK


def _of_log(node: Node, entries: list[BmcEntry]) -> list[tuple[BmcEntry, Sign]]:
    start, end = _present(node, entries)
    standing: dict[str, dict[str, tuple[BmcEntry, Sign]]] = {}  # by sensor and event
    ended = []
    # An entry from before the clock was set takes the time of the next entry. On a live node, the last such entry may
    # be of any age.
    times, later = [], None if node.whole else end
    for entry in reversed(entries):
        is_unset = entry.time is None or entry.time < _FIRST_REAL_TIME <= end
        times.append(later := later if is_unset else entry.time)
    for entry, time in zip(entries, reversed(times), strict=True):
        part, own = kind_of_part(entry.sensor), standing.setdefault(entry.sensor, {})
        means = meaning_of(entry.event, part, entry.sensor)
        if not entry.asserted or means == "recovery":
            is_recovery = entry.asserted and means == "recovery"
            over = [event for event in own if is_recovery or _without_data(event) == _without_data(entry.event)]
            for first, sign in map(own.pop, over):
                sign.is_past = True
                sign.quotes.append(entry.quote)
                ended.append((first, sign))
        elif means != "nothing":
            text = f"{entry.event} ({entry.detail})" if entry.detail else entry.event
            sign = Sign(
                entry.sensor, part, means, text, [entry.quote], is_past=time is None or not start <= time <= end
            )
            sign.times = [time or 0]
            if (earlier := own.get(entry.event)) and not earlier[1].is_past:
                sign.quotes, sign.times = [*earlier[1].quotes[-3:], entry.quote], earlier[1].times
                sign.times.append(time or 0)
            own[entry.event] = entry, sign
    return [*ended, *(each for own in standing.values() for each in own.values())]


def signs(node: Node) -> list[Sign]:
    """Collect problems from the sensors and the log. A sensor shows the current state, so it overrules the log."""
    bmc = node.hardware.bmc
    sensed = list(_of_sensors(bmc))
    found = [sign for _, sign in sensed]
    for source in dict.fromkeys(entry.quote.source for entry in bmc.entries):
        for entry, sign in _of_log(node, [entry for entry in bmc.entries if entry.quote.source == source]):
            same = [now for sensor, now in sensed if _is_of(entry, sensor) and now.means == sign.means]
            if same and (sign.means in _STATES or not sign.is_past):
                same[0].quotes += sign.quotes[-2:] * (not sign.is_past)
                same[0].times = sign.times
                continue
            if sign.means in (*_STATES, "notice") and any(each.is_read and _is_of(entry, each) for each in bmc.sensors):
                sign.is_past = True
            elif same:  # some sensors keep an error until the node loses power
                same[0].is_past = True
            found.append(sign)
    return found
