"""Reads a log line's time, in the formats of dmesg, syslog, the journal and fabric manager."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import pairwise

from nodetriage.base.patterns import lazy

MONTHS = {
    name: number
    for number, name in enumerate(
        ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"), 1
    )
}
_CLOCK = r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)"
_HAS_A_CLOCK = lazy(r"\d:\d\d:\d")
_WALL_CLOCKS = (
    lazy(rf"(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d)[T ]{_CLOCK}"),
    lazy(
        rf"(?P<month>{'|'.join(MONTHS)}) +(?P<day>\d{{1,2}})(?: (?P<year>\d{{4}}))? {_CLOCK}"
        rf"(?: (?P<late_year>\d{{4}})\])?"
    ),
    lazy(
        rf"\| (?P<month>0\d|1[0-2])/(?P<day>\d\d)/(?:(?P<year>20[1-9]\d)|[1-6]\d) \| {_CLOCK}(?! [AP]M)"
    ),  # a BMC's log
)
# The time formats of CANN's plog, PyTorch's glog and vLLM.
_JOB_CLOCKS = (
    lazy(rf"(?P<year>\d{{4}})[-/](?P<month>\d\d)[-/](?P<day>\d\d)[-T ]{_CLOCK}"),
    lazy(rf"\b[IWEF](?P<year>\d{{4}})?(?P<month>\d\d?)(?P<day>\d\d) {_CLOCK}"),
    lazy(rf"(?P<year>)\b(?P<month>\d\d)-(?P<day>\d\d) {_CLOCK}"),
)
_UPTIME = lazy(r"\[\s*(\d{1,9}\.\d{6})\]")
# The start of a log line, perhaps after the host name that pdsh adds.
STAMPED = lazy(
    r"(?:[\w.-]+: |kern *:\w+ *: )?(?:<\d{1,3}>(?:1 )?)?(?:\[ *\d+\.\d{6}[\] ]|1\d{9}\.\d{6} "
    r"|\d\d:\d\d:\d\d\S* [\w.-]+ kernel: "
    r"|\[?(?:\S{1,4} )?(?:\d{4}[-/]\d\d[-/]\d\d[T -]| ?[^\s\d]{3,5} +\d\d? "
    r"| ?\d\d?[月월] +\d\d? |[IWEF]\d{4} )\d\d:\d\d:\d\d)",
    signs=(":", "."),
)
# The header of syslog and of the journal, and the host in it.
SYSLOG = lazy(
    r"\s*(?:\w{3} [ \d]\d [\d:]{8}(?:\.\d+)?|\d{4}-\d\d-\d\dT[\d:.]{8,}(?:[+Z-][\d:]*)?"
    r"|\[ *\d+\.\d{6}\](?= \S+ (?:kernel|\S+\]): ))"
    r" ([\w.-]+) [\w./@-]+(?:\[\d+\])?: ",
    signs=(": ",),
)
_SAMPLE = 400
_PREFIX_LENGTH = 60  # a date further on is part of the message, such as the driver's build date
LARGEST_TIME_ZONE = 14 * 3600

WallTime = tuple[int | None, int, int, int]  # year, month, day, second of the day


def uptime(line: str) -> float | None:
    found = _UPTIME.search(line, 0, 2 * _PREFIX_LENGTH)
    return float(found[1]) if found else None


def wall_time(line: str) -> WallTime | None:
    return _time_in(re.split(r"NVRM|Linux version", line[:_PREFIX_LENGTH])[0], _WALL_CLOCKS)


def job_time(line: str) -> WallTime | None:
    return _time_in(line[: 2 * _PREFIX_LENGTH], _JOB_CLOCKS)


def _time_in(text: str, patterns: tuple[re.Pattern[str], ...]) -> WallTime | None:
    for pattern in patterns if _HAS_A_CLOCK.search(text) else ():
        if found := pattern.search(text):
            year = found["year"] or found.groupdict().get("late_year")
            seconds = int(found["hour"]) * 3600 + int(found["minute"]) * 60 + int(found["second"])
            return (
                int(year) if year else None,
                MONTHS.get(found["month"]) or int(found["month"]),
                int(found["day"]),
                seconds,
            )
    return None


def steps_in(lines: Sequence[str]) -> tuple[int, int]:
    """Count how often the time rises and falls between lines, in a sample of the lines."""
    sample = lines[:: max(1, len(lines) // _SAMPLE)]
    dates = _steps(on_one_clock([time for line in sample if (time := wall_time(line))]))
    uptimes = _steps([seconds for line in sample if (seconds := uptime(line)) is not None])
    # A clock can be set back while the uptime goes on.
    return uptimes if not any(dates) or (uptimes[0] and not uptimes[1]) else dates


def _steps(times: list[float]) -> tuple[int, int]:
    return sum(a < b for a, b in pairwise(times)), sum(a > b for a, b in pairwise(times))


def is_newest_first(lines: Sequence[str]) -> bool:
    """Whether the log is reversed, as by `journalctl -r`. A single fall in uptime may just be a reboot."""
    rises, falls = steps_in(lines)
    return falls > 3 * rises and (falls > 1 or any(map(wall_time, lines[:_SAMPLE])))


def on_one_clock(times: list[WallTime]) -> list[float]:
    """Convert times to comparable seconds. Syslog has no year, so a log with December and January spans two years."""
    months = {month for _, month, _, _ in times}
    span = max(months, default=0) - min(months, default=0)
    wraps = span >= 10 or (span > 6 and times[0][1] > 6)
    known_years = all(year for year, *_ in times)

    def seconds(time: WallTime) -> float:
        year, month, day, second = time
        year = year if year and known_years else 2000 + (wraps and month <= 6)
        return (date(max(year, 1), min(max(month, 1), 12), 1).toordinal() + day) * 86400 + second

    return list(map(seconds, times))
