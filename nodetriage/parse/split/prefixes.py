"""Strips the line prefixes of clush, pdsh, srun, mpirun, torchrun, Ray, kubectl, Docker, Jenkins and grep."""

import re
from collections import Counter
from contextlib import suppress
from itertools import pairwise

from nodetriage.base.patterns import lazy
from nodetriage.base.text import printable
from nodetriage.facts.log_time import STAMPED

Line = tuple[str | None, str]  # the host or task that a prefix names, and the rest

_LAUNCHER = lazy(
    r"""\s*(?:
      \[(?:[\w.-]+@)?\d+,(?P<rank>\d+)\]\ ?<std(?:out|err)>:\ ?                     # mpirun --tag-output
    | \[(?:rank|default)\d+\]:\ ?                                                   # torchrun
    | \((?:[\w.:<>-]+\ ){0,4}?(?:pid=\w+|raylet)(?:,\ ip=(?P<ip>[0-9a-f.:]+))?\)\ ? # Ray and vLLM
    | \[(?:pod/)(?P<pod>[\w.-]+)/[\w.-]+\]\ ?                                       # kubectl logs --prefix
    | \d{4}-\d\d-\d\dT[\d:]{8}\.\d+(?:Z|[+-][\d:]{5}(?=\ std))(?:\ std(?:out|err)\ [FP])?(?:\ |$)(?!\S+\ kernel:)
    | [a-z][\w.-]*[-_]\d+\ +\|\ (?!(?:SUCCESS|CHANGED|FAILED))                      # docker compose
    )""",
    re.VERBOSE,
    signs=("<std", "]:", "pid=", "raylet", "[pod/", "-", "|"),
)
_HOST = lazy(r"\s*((?:[A-Za-z][A-Za-z0-9._-]{0,62}(?:\[[\d,-]+\])?|\d{1,3}(?:\.\d{1,3}){3})):(?: |$)", signs=(":",))
# The outermost prefix: the time from Jenkins, GitHub Actions, Docker or an export, and the host that an export names.
_OUTER = lazy(
    r"(?:\[\d{4}-\d\d-\d\dT[\d:]{8}(?:\.\d{3}Z|\.\d{6}Z?|Z)\](?: |$)"
    r"|\d{4}-\d\d-\d\dT[\d:]{8}\.\d+Z(?: |$)(?!\S+ kernel:|std(?:out|err) ))?"
    r"(?:\[from (?P<host>[\w.-]+)\](?: |$))?(?:ha:////[\w+/]+=*)?"
)
_CLOCK = lazy(r"\d\d:\d\d:\d\d(?: {1,2}|$)", signs=(":",))  # as Jenkins shows a log in the browser
_SERVICE = lazy(r"([a-z][\w.-]*) +\|(?: |$)(?!SUCCESS|CHANGED|FAILED|UNREACHABLE)", signs=("|",))
_TASK = lazy(r"\s*(\d{1,5}):(?: |$)", signs=(":",))
_RANK = lazy(r"\[(\d{1,5})\](?: |$)", signs=("[",))  # MPICH and Intel MPI
_A_DEVICE = lazy(
    r"(?i:bond|eth|ib|en[opsx]|nvidia|nvme|nouveau|mlx|sd|veth|docker|prio|tc)(?:[\d-]|$)"
    r"|(?:[CGN]PU|NIC)\d$|E[A-Z\d]\d{4}"
)
# File names under /sys and /proc give a value its meaning, so they are kept.
_FILE = lazy(
    r"(?!/sys/|/proc/)((?:[\w./-]*/)?[\w.-]*(?:\.(?:log|txt|out|err)|dmesg|syslog|messages))(?:[.-]\d+)?(?:\.gz)?:(?:\d+:(?!\d\d[.:]))?",
    signs=(".log", ".txt", ".out", ".err", "dmesg", "syslog", "messages"),
)
_LINE_NUMBER = lazy(r"(?=[ \d]{6}\t) *(\d+)\t|(?=[ \d]{6}$) +(\d+)|([1-9]\d{0,8})(?::(?![0-9a-f]{2}[.:])|-(?!\d))")
_NOT_PROSE = lazy(r"\S  |[\t|=\[]|: ")
_DOCKER_JSON = lazy(r'\{"log":(".*"),"stream":"std(?:out|err)"', signs=('{"log"',))
_FANS_OUT = lazy(r"\b(clush|pdsh|dsh)\s", signs=("sh",))
_NUMBERED_BY_IP = lazy(r"\s*\d+: (?:\S+:? +(?:<|inet|link/)|\S+/\d: )")
_SHARE = 0.7  # the share of a passage's lines that must have `name: ` for it to be a prefix rather than a key
_MAX_PREFIXES = 3
_MIN_NUMBERED = 3
_WORD = lazy(r"\b[A-Za-z_]{3,}\b")


def streams(lines: list[str]) -> list[tuple[str | None, dict[int, str]]]:
    """Split the lines by an export's host or by Compose's service, keyed by index and without that prefix."""
    plain = lines
    names: list[str | None] = [None] * len(lines)
    services = _of_most(lines, _SERVICE)
    if services and len({each.end(0) - each[0].endswith(" ") for each in services if each}) == 1:
        known = Counter(each[1] for each in services if each)
        if all(re.search(r"[-_]\d+$", name) for name in known) or known.total() > 2 * len(known):
            names = [each[1] if each else None for each in services]
            plain = [line[each.end() :] if each else line for each, line in zip(services, lines, strict=True)]
    if clocks := _of_most(plain, _CLOCK):
        cut = min((each.end() for each in clocks if each and each.end() < len(each.string)), default=9)
        plain = [line[cut:] if each else line for each, line in zip(clocks, plain, strict=True)]
    found: dict[tuple[str | None, str | None], dict[int, str]] = {}
    for at, line in enumerate(plain):
        outer = _OUTER.match(line) if line.startswith(("[2", "[f", "2", "ha:")) else None
        key = outer["host"] if outer else None, names[at]
        found.setdefault(key, {})[at] = line[outer.end() :] if outer else line
    return [(host, own) for (host, _), own in found.items()]


def _of_most(lines: list[str], prefix: re.Pattern[str]) -> list[re.Match[str] | None] | None:
    if not any(map(prefix.match, lines[:200])):
        return None
    found = [prefix.match(line) for line in lines]
    return found if _labelled(lines, found, "", 0) else None


def strip(lines: list[str], command: str) -> list[Line]:
    """Strip the prefixes from the lines that `command` printed."""
    lines = _without_numbers([_unwrapped(line) for line in lines])
    labelled = (
        _by_host(lines, any_name=bool(_FANS_OUT.search(command)))
        or _by_task(lines, _TASK)
        or _by_task(lines, _RANK)
        or _by_file(lines)
    )
    return [_without_launcher(host, line) for host, line in labelled or ((None, line) for line in lines)]


def stem(name: str) -> str:
    """Return the part of a name that the hosts of one series share."""
    return re.sub(r"\d+|(?<=-)[a-z]$", "", name)


def _unwrapped(line: str) -> str:
    if record := _DOCKER_JSON.match(line):
        with suppress(ValueError):
            import json

            return printable(json.loads(record[1])).replace("\n", " ").rstrip()
    return line


def _without_numbers(lines: list[str]) -> list[str]:
    """Strip line numbers from `grep -n` and `cat -n`.

    They only rise, while srun's task numbers start at 0 and repeat.
    """
    filled = [line for line in lines if line.strip("- ")]
    if (
        len(filled) < _MIN_NUMBERED
        or not all(map(_LINE_NUMBER.match, filled))
        or any(map(_NUMBERED_BY_IP.match, lines))
    ):
        return lines
    found = [_LINE_NUMBER.match(line) for line in lines]
    numbers = [int(each[1] or each[2] or each[3]) for each in found if each]
    if any(before >= after for before, after in pairwise(numbers)):
        return lines
    return [line[each.end() :] if each else line for each, line in zip(found, lines, strict=True)]


def _by_host(lines: list[str], any_name: bool) -> list[Line] | None:
    found = [_HOST.match(line) for line in lines]
    said: dict[str, list[str]] = {}
    for each in filter(None, found):
        said.setdefault(each[1], []).append(each.string[each.end() :])
    names = set(said) if any_name else _hosts_among(said)
    return _labelled(lines, [each if each and each[1] in names else None for each in found], "")


def _hosts_among(said: dict[str, list[str]]) -> set[str]:
    """Decide which `name: ` prefixes are hosts rather than keys.

    A key has one kind of value. A host prints different things, or appears with similarly named hosts.
    """
    said = {name: lines for name, lines in said.items() if any(lines) and not _A_DEVICE.match(name)}
    # A counter's name has underscores too, but only a number follows it.
    said = {name: lines for name, lines in said.items() if "_" not in name or _is_a_hosts(name, lines)}
    stems = Counter(map(stem, said))
    talkers = {name for name, lines in said.items() if len({tuple(_WORD.findall(line)) for line in lines}) > 2}
    openings = Counter(stem(said[name][0]) for name in talkers)
    numbered = {name for name in said if re.search(r"\d", name) and (name.islower() or len(said[name]) > 1)}
    sure = {
        name
        for name, lines in said.items()
        if stems[stem(name)] > 1
        or (name in numbered and (len(lines) > 1 or (len(said) == 1 and len(lines[0].split()) > 2)))
        or ("." not in name and name != "kernel" and all(map(STAMPED.match, filter(None, lines))))
        or (name in talkers and ("-" in name or openings[stem(lines[0])] > 1))
    }
    # A YAML file's keys can be numbered too.
    return sure | numbered if sure and "apiVersion" not in said else set()


def _is_a_hosts(name: str, lines: list[str]) -> bool:
    is_talk = any(len(line.split()) > 2 for line in lines)
    return is_talk and (any(map(STAMPED.match, lines)) or (name[-1].isdecimal() and not name.isupper()))


def _by_task(lines: list[str], label: re.Pattern[str]) -> list[Line] | None:
    found = [label.match(line) for line in lines]
    tasks = [each[1] for each in found if each]
    if ("0" not in tasks and (len(tasks) < 2 or label is _RANK)) or any(map(_NUMBERED_BY_IP.match, lines)):
        return None
    return _labelled(lines, found, "task ")


def _by_file(lines: list[str]) -> list[Line] | None:
    """Strip file names, as in `grep Xid node*/dmesg`. They count as hosts only if the names form one series."""
    if not (labelled := _labelled(lines, [_FILE.match(line) for line in lines], "")):
        return None
    paths = {path: re.split(r"[/._]", path) for path, _ in labelled if path}
    differing = [parts for parts in zip(*paths.values(), strict=False) if len(set(parts)) > 1]
    hosts = next((parts for parts in differing if len(set(map(stem, parts))) == 1 and parts[0][:1].isalpha()), ())
    named = dict(zip(paths, hosts, strict=False))
    return [(named.get(path or ""), line) for path, line in labelled]


def _labelled(lines: list[str], found: list[re.Match[str] | None], prefix: str, group: int = 1) -> list[Line] | None:
    """Split off each line's label, or return None unless most lines have one. Prose above and below is not counted."""
    places = [at for at, each in enumerate(found) if each]
    if not places:
        return None
    around = lines[: places[0]] + lines[places[-1] + 1 :]
    within = sum(bool(line.strip()) for line in lines[places[0] : places[-1] + 1])
    if len(places) < _SHARE * (within + sum(bool(_NOT_PROSE.search(line)) for line in around)):
        return None
    return [
        (prefix + each[group], line[each.end() :]) if each else (None, line)
        for each, line in zip(found, lines, strict=True)
    ]


def _without_launcher(host: str | None, line: str) -> Line:
    for _ in range(_MAX_PREFIXES):
        if not (prefix := _LAUNCHER.match(line)):
            break
        host = host or prefix["ip"] or prefix["pod"] or (prefix["rank"] and f"task {prefix['rank']}")
        line = line[prefix.end() :]
        if prefix["rank"] and "<stdout>:" in line:
            # mpirun tags each write, and a benchmark writes a row in several.
            line = line.replace(prefix[0].strip(), "")
    return host, line
