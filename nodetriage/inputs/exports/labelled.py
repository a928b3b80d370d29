"""Strips the line labels of logcli, Grafana's text download, `aws logs tail`, `gh run view --log` and stern."""

import re
from collections import Counter
from collections.abc import Iterator

from nodetriage.base.patterns import lazy
from nodetriage.base.text import printable
from nodetriage.inputs.exports.dates import time_of
from nodetriage.inputs.exports.entry import Entry, Reader, entry, oldest_first
from nodetriage.inputs.exports.fields import labels_in, read_record

_ISO = r"\d{4}-\d\d-\d\dT[\d:]{8}(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)"
_LOGCLI = lazy(rf'(?P<time>{_ISO}) (?P<labels>\{{(?:\w+="[^"]*",? ?)*\}})(?: |$)')
_GRAFANA = lazy(rf"(?:\d{{13}}\t)?(?P<time>{_ISO}|\d{{4}}-\d\d-\d\d [\d:]{{8}}(?:\.\d+)?)\t")
_AWS = lazy(rf"(?P<time>{_ISO}) (?P<host>i-[0-9a-f]{{8,17}}\S*|[\w.-]+/[\w./\[\]$-]+)(?: |$)")
_GITHUB = lazy(rf"(?P<host>[^\t]{{1,200}})\t[^\t]{{1,200}}\t\ufeff?(?P<time>{_ISO})(?: |$)")
_NAME = r"[a-z0-9][a-z0-9.-]*"
# A pod of a StatefulSet or a training job ends in a number. Kubernetes draws other endings from letters without vowels.
_POD = rf"{_NAME}-(?:\d+|[b-df-hj-np-tv-z0-9]{{5}}|(?=[a-z]*\d)[a-z0-9]{{5}}|launcher|master)"
_AFTER_THE_POD = rf" (?P<container>[a-z][a-z0-9-]*)(?: (?P<time>{_ISO}))?(?: |$)"
_STERN = lazy(rf"(?:{_NAME} )??(?P<host>{_POD}){_AFTER_THE_POD}")
_ANNOUNCED = lazy(rf"[+-] (?:{_NAME} )?({_NAME}) \u203a {_NAME}$")
_SHARE = 0.7
_SAMPLE = 400


def reader_for(lines: list[str]) -> Reader | None:
    sample = [printable(line[:600]) for line in lines[:_SAMPLE] if line.strip()]
    if pods := {pod[1] for line in sample if (pod := _ANNOUNCED.match(line))}:
        names = "|".join(map(re.escape, pods))
        return _reader(re.compile(rf"(?:{_NAME} )??(?P<host>{names}|{_POD}){_AFTER_THE_POD}"))
    for pattern in (_LOGCLI, _GITHUB, _GRAFANA, _AWS, _STERN):
        found = [pattern.match(line) for line in sample]
        places = [at for at, each in enumerate(found) if each]
        if not places or (pattern not in (_LOGCLI, _GITHUB) and len(places) < _SHARE * (places[-1] - places[0] + 1)):
            continue
        if pattern is not _STERN or _is_of_stern([each for each in found if each], len(sample)):
            return _reader(pattern)
    return None


def _is_of_stern(found: list[re.Match[str]], lines: int) -> bool:
    """Whether these are stern's labels.

    A sentence can start with a pod's name too, but rarely with the same next word.
    """
    containers = Counter(each["container"] for each in found)
    return len(found) >= max(_SHARE * lines, 2) and len(containers) <= max(1, len(found) // 3)


def _reader(pattern: re.Pattern[str]) -> Reader:
    return lambda lines: oldest_first(_entries(lines, pattern))


def _entries(lines: list[str], pattern: re.Pattern[str]) -> Iterator[Entry]:
    last = None
    for at, given in enumerate(lines):
        line = printable(given) if "\x1b" in given else given
        if not (found := pattern.match(line)):
            # The further lines of a message stay with it.
            yield Entry(at, given) if not (last and line.startswith((" ", "\t"))) else Entry(at, given, last)
            continue
        parts, message = found.groupdict(), line[found.end() :]
        last = time_of(parts["time"]) if parts["time"] else None
        if "labels" in parts:
            record = {"labels": labels_in(parts["labels"]), "line": message}
            yield read_record(at, record, last) or Entry(at, given)
        else:
            yield entry(at, message, last, parts.get("host", ""))
