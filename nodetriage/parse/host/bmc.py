"""What ipmitool prints of the BMC's event log and sensors. Source: ipmitool, lib/ipmi_sel.c and lib/ipmi_sdr.c"""

from datetime import datetime, timezone
from itertools import pairwise
from typing import cast

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.hardware import BMC_AGES, BMC_CLOCK, BMC_LOG, BMC_LOG_STATE, BMC_SENSORS, BmcEntry, Level, Sensor
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Parser
from nodetriage.parse.values import decimal, integer

_DATE = r"\d{1,4}[/.-]\d\d?[/.-]\d{1,4}"
_ENTRY = lazy(
    rf"^\s*(?:([0-9a-f]{{1,4}}) *\| *)?({_DATE}|Pre-Init|Unspecified|S\+[^|]{{0,20}}) *\|([^|]{{1,40}})\|(.*)"
)
_UNDATED = lazy(r"^\s*([0-9a-f]{1,4}) \| (?:(Linux kernel panic):(.*)|OEM record)")
_DIRECTION = lazy(r"\| *(Asserted|Deasserted) *(?:\|(.*))?$")
_TIME = lazy(r"(\d\d?):(\d\d):(\d\d)(?: ([AP])M)?")
_CLOCK = lazy(rf"^({_DATE}) (\d\d?:\d\d:\d\d.{{0,12}})$")
_CLOCK_COMMAND = lazy(r"sel time get")
_NUMBERS = lazy(r"\d+")
_FULL = lazy(r"^(?:Percent Used +: 100%|Free Space +: 0 bytes)")
_STATUS = r"ok|ns|na|[lu]?(?:nc|cr|nr)"
_NAME = r"^\s*([^|\s][^|]{0,39}?) *\| *"
_EXTENDED = lazy(rf"{_NAME}([0-9A-F]{{2}})h *\| *({_STATUS}) *\| *(\d{{1,3}})\.(\d{{1,3}}) *\|([^|]*)$")
_WITH_THRESHOLDS = lazy(
    rf"{_NAME}([^|]{{1,20}})\|([^|]{{0,30}})\| *({_STATUS}|0x[0-9a-f]{{4}}) *((?:\|[^|]{{1,20}}){{6}})$"
)
_SHORT = lazy(rf"{_NAME}(-?[\d.]+ [^|]{{1,30}}|0x[0-9a-f]+ *|(?i:no reading|disabled|not readable) *)\| *({_STATUS})$")
_SENSOR_WORDS = lazy(r"[0-9A-F]h *\||degrees [CF]|RPM|Volts|Watts|Amps|discrete|unspecified|\| 0x\w+ +\|")


def _seconds(date: str, clock: str, day_first: bool) -> float | None:
    first, second, third = map(int, _NUMBERS.findall(date))
    if first > 31:
        year, month, day = first, second, third
    else:
        year, (month, day) = third, (second, first) if day_first or "." in date or first > 12 else (first, second)
    year += 0 if year > 99 else 1900 if year >= 69 else 2000
    if not (time := _TIME.search(clock)):
        return None
    hour = int(time[1]) % 12 + 12 * (time[4] == "P") if time[4] else int(time[1])
    try:
        return datetime(year, month, day, hour, int(time[2]), int(time[3]), tzinfo=timezone.utc).timestamp()
    except ValueError:
        return None


def _entry(rest: str, quote: Quote, time: float | None) -> BmcEntry:
    """Parse one log entry. Some vendors put `|` inside the event, and old releases omit some events' direction."""
    direction = _DIRECTION.search(rest)
    sensor, _, event = (rest[: direction.start()] if direction else rest).partition("|")
    is_asserted, detail = (direction[1] == "Asserted", direction[2] or "") if direction else (True, "")
    return BmcEntry(sensor.strip(), " ".join(event.split()), is_asserted, quote, time, detail.strip())


def _parse_log(document: Document, node: Node) -> bool:
    bmc, rows = node.hardware.bmc, list(document.matches(_ENTRY))
    if not any(_DIRECTION.search(row[4]) or (row[1] and "OEM record" in row[4]) for row, _ in rows):
        rows = []  # some other table with a date and a time
    # Since release 1.8.19, the date is written as the user's locale has it.
    day_first = any(12 < (integer(row[2]) or 0) <= 31 for row, _ in rows)
    entries = [
        _entry(row[4], quote, _seconds(row[2], row[3], day_first) if row[2][0].isdigit() else None)
        for row, quote in rows
    ]
    steps = [
        int(after[1], 16) - int(before[1], 16) for (before, _), (after, _) in pairwise(rows) if before[1] and after[1]
    ]
    undated = list(document.matches(_UNDATED))
    panics = [(row, quote) for row, quote in undated if row[2]]
    entries += [BmcEntry("OS Critical Stop", row[2], True, quote, detail=row[3].strip()) for row, quote in panics[:1]]
    entries.sort(key=lambda entry: entry.quote.line, reverse=sum(step < 0 for step in steps) > len(steps) / 2)
    bmc.entries += entries
    node.judged_lines |= {(quote.source, quote.line) for _, quote in (*rows, *undated)}
    for index, line in enumerate(document.lines):
        if (clock := _CLOCK.match(line)) and document.command_above(index, _CLOCK_COMMAND, 1):
            bmc.clock = _seconds(clock[1], clock[2], day_first)
    is_log = bool(entries or undated) or any("SEL has no entries" in line for line in document.lines)
    bmc.has_log |= is_log
    return is_log or not document.pasted


def _parse_log_state(document: Document, node: Node) -> bool:
    full = next((quote for _, quote in document.matches(_FULL)), None)
    node.hardware.bmc.log_full = node.hardware.bmc.log_full or full
    return True


def _sensor(name: str, quote: Quote, reading: str, status: str) -> Sensor:
    level = cast(Level, status[-2:]) if status[-2:] in ("nc", "cr", "nr") else None
    is_high = status[0] == "u" if len(status) == 3 else None
    # `ipmitool sensor` and `sdr list` give the states of a discrete sensor as bits, without the type that names them.
    is_read = status not in ("ns", "na") and not reading.startswith("0x")
    return Sensor(name, quote, " ".join(reading.split()), is_read=is_read, level=level, is_high=is_high)


def _with_thresholds(name: str, quote: Quote, value: str, unit: str, status: str, thresholds: str) -> Sensor:
    number, limits = decimal(value), [decimal(each) for each in thresholds.split("|")[1:]]
    is_analog = number is not None and not value.startswith("0x")
    sensor = _sensor(name, quote, f"{number:g} {unit}" if is_analog else value, status)
    if sensor.level and number is not None:
        if any(limit is not None and number <= limit for limit in limits[:3]):
            sensor.is_high = False
        elif any(limit is not None and number >= limit for limit in limits[3:]):
            sensor.is_high = True
    return sensor


def _parse_sensors(document: Document, node: Node) -> bool:
    sensors = []
    for index, line in enumerate(document.lines):
        if "|" not in line:
            continue
        quote = document.quote(index)
        if row := _EXTENDED.match(line):
            sensors.append(sensor := _sensor(row[1], quote, row[6].strip(), row[3]))
            sensor.number, sensor.entity, sensor.instance = int(row[2], 16), int(row[4]), int(row[5])
        elif row := _WITH_THRESHOLDS.match(line):
            sensors.append(_with_thresholds(row[1], quote, row[2], row[3], row[4], row[5]))
        elif row := _SHORT.match(line):
            sensors.append(_sensor(row[1], quote, row[2], row[3]))
    if document.pasted and not any(map(_SENSOR_WORDS.search, (sensor.quote.text for sensor in sensors))):
        return False  # a table of something else, with a column that says ok
    node.hardware.bmc.sensors += sensors
    node.judged_lines |= {(sensor.quote.source, sensor.quote.line) for sensor in sensors}
    return bool(sensors)


def _parse_ages(document: Document, node: Node) -> bool:
    pairs = (line.partition(": ") for line in document.lines if line)
    node.hardware.bmc.ages = {command: decimal(age) or 0 for command, _, age in pairs}
    return True


PARSERS = (
    Parser(
        "bmc-log",
        _parse_log,
        (BMC_LOG, BMC_CLOCK),
        r"[Aa]sserted|SEL has no entries|\| OEM record|sel time get",
        "ipmitool sel",
        words=("| Asserted", "| Deasserted"),
        keeps="rows",
    ),
    Parser("bmc-log-state", _parse_log_state, (BMC_LOG_STATE,), "SEL Information", words=("SEL Information",)),
    Parser(
        "bmc-sensors",
        _parse_sensors,
        (BMC_SENSORS,),
        r"\| *(?:ok|ns|[lu]?(?:nc|cr|nr))\b",
        "ipmitool sdr, sensor",
        words=tuple(f"| {status}" for status in ("ok", "nc", "cr", "nr", "lnc", "lcr", "lnr", "unc", "ucr", "unr")),
        keeps="rows",
    ),
    Parser("bmc-ages", _parse_ages, (BMC_AGES,)),
)
