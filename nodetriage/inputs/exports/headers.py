"""Converts other syslog headers to the usual form: RFC 5424, the journal's short modes, and foreign dates."""

import re
from collections.abc import Callable, Iterator

from nodetriage.base.patterns import lazy
from nodetriage.inputs.exports.dates import in_english, time_of
from nodetriage.inputs.exports.entry import Entry, entry

_HOST_AND_TAG = r"(?= (?:[\w.-]+ )?[^\s:]+: )"
_MONTH = r"(?P<month>\d\d?[月월]|[^\W\d][^\s\d:\[\]]{1,9})"
_DAY_AND_CLOCK = r" +(?P<day>\d\d?) (?P<rest>\d\d:\d\d:\d\d"
# What an export, pdsh or grep has put in front.
_BEFORE = lazy(r"(?:\[\d{4}-[\w:.-]+\] )?(?:\[from [\w.-]+\] )?(?:[A-Za-z][\w./-]*: ?)?")
_RFC_5424 = lazy(
    r"(?:\d+ )?<(?P<priority>\d{1,3})>1 (?P<time>\S+) (?P<host>\S+) (?P<program>\S+) (?P<pid>\S+) \S+ "
    r'(?:-|(?:\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\])+)(?: +\ufeff?|$)'
)
_PRIORITY = lazy(r"<\d{1,3}>(?=\w{3} [ \d]\d [\d:]{8} |\d{4}-\d\d-\d\dT)")
_FULL = lazy(rf"\w{{3}} (\d{{4}}-\d\d-\d\d) ([\d:]{{8}}) (?:[A-Z]{{2,5}}|[+-]\d{{2,4}}){_HOST_AND_TAG}")
_UNIX = lazy(r"(1\d{9}\.\d{6}) (?:([\w.-]+) )?([^\s:]+): ")
_DELTA = lazy(rf"(\[ *\d+\.\d{{6}}) [ <][ \d.]+[ *][ >]\]{_HOST_AND_TAG}")
_LOCAL = lazy(rf" ?{_MONTH}{_DAY_AND_CLOCK}(?:\.\d+)?){_HOST_AND_TAG}")
_LOCAL_DMESG = lazy(rf"\[[^\s\d]{{1,6}} +{_MONTH}{_DAY_AND_CLOCK} \d{{4}})\]")
_MAX_MONTHS = 40  # how many different words are looked up; more cannot all be months


def _of_rfc_5424(found: re.Match[str]) -> str:
    host, program, pid = (found[name].strip("-") for name in ("host", "program", "pid"))
    tag = program.rstrip(":") + (f"[{pid}]" if program and pid.isdecimal() else "")
    is_kernel = program.rstrip(":") == "kernel" or (not program and int(found["priority"]) < 8)
    return entry(0, "", time_of(found["time"]), host, "kernel" if is_kernel else tag).text


class Headers:
    def __init__(self) -> None:
        self._months: set[str] = set()
        self._forms: list[tuple[re.Pattern[str], Callable[[re.Match[str]], str]]] = [
            (_RFC_5424, _of_rfc_5424),
            (_PRIORITY, lambda _: ""),
            (_FULL, lambda found: f"{found[1]}T{found[2]}"),
            (_UNIX, lambda found: entry(0, "", time_of(found[1]), found[2] or "", found[3]).text),
            (_DELTA, lambda found: f"{found[1]}]"),
            (_LOCAL, lambda found: self._translated(found, "{} {:>2} {}")),
            (_LOCAL_DMESG, lambda found: self._translated(found, "[{} {:>2} {}]")),
        ]

    def _translated(self, found: re.Match[str], form: str) -> str:
        if len(self._months) < _MAX_MONTHS:
            self._months.add(found["month"])
        month = in_english(found["month"]) if found["month"] in self._months else None
        return form.format(month, found["day"], found["rest"]) if month else found[0]

    def __call__(self, lines: list[str]) -> Iterator[Entry]:
        for at, line in enumerate(lines):
            before = _BEFORE.match(line)
            yield Entry(at, self._usual(line, 0) or (before and before[0] and self._usual(line, before.end())) or line)

    def _usual(self, line: str, start: int) -> str | None:
        for place, (pattern, rewrite) in enumerate(self._forms):
            if found := pattern.match(line, start):
                if place:  # a log has one form, so that one is tried first from now on
                    self._forms.insert(0, self._forms.pop(place))
                return line[:start] + rewrite(found) + line[found.end() :]
        return None
