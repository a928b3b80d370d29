"""One message of an export, rewritten in a form that the readers of plain logs know."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby, pairwise

from msgspec import Struct

from nodetriage.base.patterns import lazy

NANOSECONDS = 10**9
EPOCH = datetime(1970, 1, 1)
# What `entry` puts before a message.
HEAD = lazy(r"(?:\[[\dT:.-]{26}Z?\] )?\[from [\w.-]+\] |\[[\dT:.-]{26}Z?\] |[\dT:.-]{26}\S* (?:[\w.-]+ )?[^\s:]+: ")
_NOT_IN_A_NAME = lazy(r"[^\w.-]+", re.ASCII)


class Time(Struct, frozen=True, gc=False):
    nanoseconds: int
    is_utc: bool  # Kibana and Grafana write the browser's time, and do not say which zone that is


class Entry(Struct, gc=False):
    at: int  # the index of the line where it begins
    text: str  # one line or several
    time: Time | None = None


Reader = Callable[[list[str]], Iterable[Entry]]


def entry(at: int, message: str, time: Time | None = None, host: str = "", tag: str = "") -> Entry:
    """Format a message as a syslog line if the export names its program, and otherwise after its time and host."""
    host = _name(host)
    if tag and time:
        head = f"{_stamp(time)}{'+00:00' * time.is_utc} {host}{' ' * bool(host)}{tag}: "
        further = " " * len(head)
    else:
        further = (f"[{_stamp(time)}{'Z' * time.is_utc}] " if time else "") + (f"[from {host}] " if host else "")
        head = further + "kernel: " if tag == "kernel" else further
    if "\r" in message:
        message = message.replace("\r\n", "\n").rstrip("\r").replace("\r", "\n")
    return Entry(at, head + message.removesuffix("\n").replace("\n", "\n" + further), time)


@lru_cache(maxsize=4096)
def _name(host: str) -> str:
    return _NOT_IN_A_NAME.sub("-", host).strip("-")[-200:]


@lru_cache(maxsize=256)
def _minute(minutes: int) -> str:
    return (EPOCH + timedelta(minutes=minutes)).isoformat(timespec="minutes")


def _stamp(time: Time) -> str:
    minutes, microseconds = divmod(time.nanoseconds // 1000, 60_000_000)
    digits = f"{microseconds:08}"
    return f"{_minute(minutes)}:{digits[:2]}.{digits[2:]}"


def oldest_first(entries: Iterable[Entry]) -> list[Entry]:
    """Sort messages by time, leaving other text in place. Messages with equal times are reversed if the rest are."""
    ordered: list[Entry] = []
    for has_time, group in groupby(entries, lambda each: each.time is not None):
        run = list(group)
        times = [each.time.nanoseconds for each in run if each.time] if has_time else []
        if times != sorted(times):
            if sum((before > after) - (before < after) for before, after in pairwise(times)) > 0:
                run.reverse()
            run.sort(key=lambda each: each.time.nanoseconds if each.time else 0)
        ordered += run
    return ordered
