"""Parses the times in exports: Unix times, ISO 8601, or dates with a month's name in any language."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

from nodetriage.base.patterns import lazy
from nodetriage.facts.log_time import MONTHS
from nodetriage.inputs.exports.entry import EPOCH, NANOSECONDS, Time

_COUNTED = lazy(r"(\d{10})(?:\.?(\d{1,9}))?(?:\.\d+)?", re.ASCII)  # seconds, or any finer unit
_OF_A_SPREADSHEET, _DAYS_TO_1970 = lazy(r"[45]\d{4}\.\d{5,}", re.ASCII), 25569  # it counts days from 1900
_CLOCK = lazy(
    r"(?<![\d:])(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d{1,9}))?)?"
    r"(?: ?(?P<half>[AP])M)? ?(?P<zone>Z|UTC|GMT|(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d))?",
    re.ASCII,
)
_YEAR_FIRST = lazy(r"(\d{4})\D{1,3}(\d\d?)\D{1,3}(\d\d?)\b")
_YEAR_LAST = lazy(r"(\d\d?)([./-])(\d\d?)\2(\d{4})")
_NUMBERED_MONTH = lazy(r"(\d\d?)[月월]")
# Trying all of the library's 200 languages takes seconds. Where two share a name, the earlier one wins.
_LANGUAGES = "en de fr es pt it nl ru uk pl cs sk sv da nb fi tr hu ro el bg id he ar th hi vi zh ja ko"


def time_of(value: object) -> Time | None:
    """Parse a time. Return None if it is unreadable or ambiguous."""
    text = str(value).strip()[:80]
    if counted := _COUNTED.fullmatch(text):
        return Time(int(counted[1] + (counted[2] or "").ljust(9, "0")), True)
    if _OF_A_SPREADSHEET.fullmatch(text):
        return Time(round((float(text) - _DAYS_TO_1970) * 86_400_000) * 10**6, False)
    if not (clock := _CLOCK.search(text)) or (day := _day(text[: clock.start()] + text[clock.end() :])) is None:
        return None
    hour, minute, second, part, half, zone, sign, hours, minutes = clock.groups("")
    in_day = (int(hour) % 12 + 12 * (half == "P") if half else int(hour)) * 60 + int(minute)
    in_day -= int(sign + hours) * 60 + int(sign + minutes) if sign else 0
    seconds = day * 86400 + in_day * 60 + int(second or 0)
    return Time(seconds * NANOSECONDS + int(part.ljust(9, "0")), bool(zone))


@lru_cache(maxsize=4096)
def _day(text: str) -> int | None:
    """Parse a date into days since 1970."""
    found, text = None, text.strip(" @,").removesuffix("T")
    with suppress(ValueError):
        if parts := _YEAR_FIRST.search(text.replace("日", " ").replace("일", " ")):
            found = date(*map(int, parts.groups()))
        elif parts := _YEAR_LAST.search(text):
            first, second, year = int(parts[1]), int(parts[3]), int(parts[4])
            if parts[2] == "." or first > 12 or first == second:
                found = date(year, second, first)
            elif second > 12:
                found = date(year, first, second)
        elif text[:3] in MONTHS and re.fullmatch(r"\w{3} \d\d?, \d{4}", text):  # Kibana's own
            found = date(int(text[-4:]), MONTHS[text[:3]], int(text[4:-6]))
        elif re.search(r"\d{4}", text) and re.search(r"[^\W\d]{3}", text) and (parsed := _in_words(text)):
            found = parsed.date()
    return (found - EPOCH.date()).days if found and 1970 <= found.year < 9000 else None


def _in_words(text: str) -> datetime | None:
    import dateparser

    parsed: datetime | None = dateparser.parse(
        text, languages=_LANGUAGES.split(), settings={"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    )
    return parsed


@lru_cache(maxsize=256)
def in_english(month: str) -> str | None:
    """Translate a month's name: `Mär`, `mars` and `3月` all give `Mar`."""
    if month in MONTHS:
        return month
    if numbered := _NUMBERED_MONTH.fullmatch(month):
        number = int(numbered[1])
    else:
        parsed = _in_words(f"13 {month} 2004")
        number = parsed.month if parsed and (parsed.day, parsed.year) == (13, 2004) else 0
    return next((name for name, own in MONTHS.items() if own == number), None)
