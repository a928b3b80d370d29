"""Cuts a file into passages: what one command printed on one host."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.log_time import SYSLOG
from nodetriage.parse.split import prefixes

_PROMPT = lazy(
    r"\s*(?:\([\w./-]+\) ?)?(?:[\w.-]+@(?P<host>[\w.-]+)(?::[^#$]{0,200})? ?[#$]"
    r"|\[[\w.-]+@(?P<bracketed>[\w.-]+)[^\]]{0,200}\][#$]|\$)(?: (?P<command>.*)|$)",
    signs=("$", "#"),
)
_FENCE = lazy(r"\s*(```|~~~)", signs=("```", "~~~"))
# People often type a fence on the first or last line of what they paste. One word after it names a language.
_FENCE_BEFORE_TEXT = lazy(r"\s*```+(?!`|\s*[\w+-]*$)")
# What pdsh, clush and Ansible print for a host where the command did not run. Other exit codes are the command's own.
_UNANSWERED = lazy(
    r"\s*(?:(?:pdsh@[\w.-]+|clush): (?P<hosts>[\w.\[\],-]+)(?: \(\d+\))?: "
    r"(?:(?:ssh )?exited with exit code (?:255|12[467])|(?:command|connect:?) time(?:d )?out)"
    r"|(?P<host>[\w.-]+) \| UNREACHABLE!)",
    signs=("pdsh@", "clush", "UNREACHABLE"),
)
_SSH = lazy(r"^(?:sudo )?ssh (?:-[ilpoJF] ?\S+ |-\w+ )*(?:[\w.-]+@)?(\w[\w.-]*) \S")
# The headings of `clush -b` and dshbak, between two rules, and of Ansible.
_RULE = lazy(r"\s*-{15,16}", signs=("--",))
_GATHERED = lazy(r"\s*([\w.-]+(?:\[[\d,-]+\][\w.-]*)?(?:,[\w.\[\],-]+)?)(?: \(\d+\))?")
_ANSIBLE = lazy(r"\s*([\w.-]+) \| (?:CHANGED|SUCCESS|FAILED) \| rc=\d+ >>", signs=(" | rc=",))
# What the sieve looks for, to keep these headings.
HEADING_WORDS = (" | rc=", "\n---------------", "]# ", "]$ ", ":~# ", ":~$ ", ":/# ", "uname: Linux")
_BUG_REPORT = lazy(r"uname: Linux (\S+)", signs=("uname: ",))
# A device's first line. Where one comes again, another machine's output may begin.
_FIRST_LINE = lazy(
    r"\s*(CA '\S+'|hca_id:\s+\S+|GPU 0:|\| NVIDIA-SMI|=+NVSMI LOG|\| npu-smi|dev_id: ?0,)",
    signs=("CA '", "hca_id:", "GPU 0:", "NVIDIA-SMI", "NVSMI LOG", "npu-smi", "dev_id:"),
)
# Commands that print a host's own log. They must be unfiltered, so that a log server would show more than one name.
_OWN_LOG = lazy(
    r"(?:sudo )?(?:cat /var/log/(?:messages|syslog|kern\.log)|systemctl status [^|]*"
    r"|journalctl(?: -(?!D|-file|-dir)[\w-]+)*)"
)
_NAMELESS = ("localhost", "host", "hostname", "xxx")


class Passage(Struct, eq=False):
    document: Document
    host: str | None
    lines: dict[int, str]  # keyed by index in the file, without prefixes


def passages(document: Document) -> list[Passage]:
    streams = prefixes.streams(document.lines)
    return [each for host, lines in streams for each in _of_a_stream(document, _short(host), lines)]


def heading_host(lines: list[str]) -> tuple[str | None, int]:
    """Return the host that a prompt or heading at the start of these lines names, and how many lines it takes."""
    if _is_between_rules(lines, 1) and (gathered := _GATHERED.fullmatch(lines[1])):
        return gathered[1], 3
    if prompt := _PROMPT.match(lines[0]):
        remote = _SSH.match(prompt["command"] or "")
        return remote[1] if remote else prompt["host"] or prompt["bracketed"], 1
    found = _ANSIBLE.fullmatch(lines[0]) or _BUG_REPORT.match(lines[0])
    return found[1] if found else None, 1


def _of_a_stream(document: Document, origin: str | None, stream: dict[int, str]) -> list[Passage]:
    """Split one stream into passages.

    `origin` is the host that an export names, which may only have gathered the lines.
    """
    found, places, given = [], list(stream), list(stream.values())
    plain = [_without_fence(line) for line in given]
    reported = _reported_host(plain)
    for host, command, indices in _sections(given, plain, reported):
        has_heading = command is not None
        body = indices[has_heading:]
        stripped = prefixes.strip([plain[at] for at in body], command or "")
        loggers = _syslog_hosts([line for _, line in stripped])
        loggers_of = Counter(
            named for named, logger in set(zip((named for named, _ in stripped), loggers, strict=True)) if logger
        )
        if host and _OWN_LOG.fullmatch(command or "") and len(set(filter(None, loggers))) == 1:
            loggers = [None] * len(loggers)
        by_host: dict[str | None, dict[int, str]] = {}
        for at, logger, (named, line) in zip(body, loggers, stripped, strict=True):
            # pdsh may know a machine by an address or an alias, and its own log by another name.
            own = _short(
                named if named and loggers_of[named] < 2 and not named.startswith("task ") else logger or named
            )
            own = None if origin and own and own.startswith("task ") else own
            by_host.setdefault(reported or own or host or origin, {})[places[at]] = line
        for name, lines in (by_host or {host or origin: {}}).items():
            # Each host's lines need the command above them.
            heading = {places[indices[0]]: plain[indices[0]]} if has_heading else {}
            found += [Passage(document, name, heading | part) for part in _at_repeats(lines)]
    return found


def unanswered(document: Document) -> list[str]:
    """Return the hosts on which a command did not run. The other hosts' output says nothing about them."""
    found = filter(None, map(_UNANSWERED.match, document.lines))
    return list(dict.fromkeys(each["hosts"] or each["host"] for each in found))


def _without_fence(line: str) -> str:
    if "```" not in line or not line.strip("` \t"):
        return line
    return line[opening.end() if (opening := _FENCE_BEFORE_TEXT.match(line)) else 0 :].removesuffix("```")


def _reported_host(lines: list[str]) -> str | None:
    """Return the host of a file that is a single bug report and nothing else."""
    hosts = {found[1] for line in lines if (found := _BUG_REPORT.match(line))}
    alone = len(hosts) == 1 and any(map(_BUG_REPORT.match, lines[:100])) and not any(map(_PROMPT.match, lines))
    return _short(hosts.pop()) if alone else None


def _short(host: str | None) -> str | None:
    if host is None or host.partition(".")[0].lower() in _NAMELESS:
        return None
    return host if re.fullmatch(r"[\d.]+", host) else host.partition(".")[0]


def _sections(lines: list[str], plain: list[str], host: str | None) -> Iterator[tuple[str | None, str | None, range]]:
    """Yield each section's host, its command if it starts with a prompt or a heading, and its lines."""
    starts: dict[int, tuple[str | None, str | None]] = {0: (host, None)}
    for at, line in enumerate(lines):
        if report := _BUG_REPORT.match(line):
            host = _short(report[1])
            starts[at] = host, None
        elif prompt := _PROMPT.match(plain[at]):
            command = prompt["command"] or ""
            remote = _SSH.match(command)
            starts[at] = _short(remote[1] if remote else prompt["host"] or prompt["bracketed"]) or host, command
        elif _FENCE.match(line):
            starts[at] = host, None if _FENCE_BEFORE_TEXT.match(line) else ""
        elif plain[at] != line and at + 1 < len(lines):
            starts[at + 1] = host, None
        elif heading := _ANSIBLE.fullmatch(line) or (_is_between_rules(lines, at) and _GATHERED.fullmatch(line)):
            starts[at] = _short(heading[1]), ""
    for start, end in pairwise([*starts, len(lines)]):
        yield *starts[start], range(start, end)


def _is_between_rules(lines: list[str], at: int) -> bool:
    return 0 < at < len(lines) - 1 and bool(_RULE.fullmatch(lines[at - 1]) and _RULE.fullmatch(lines[at + 1]))


def _syslog_hosts(lines: list[str]) -> list[str | None]:
    """Return each line's host.

    A name that changes for good is one renamed host. A line without one takes the previous.
    """
    hosts: list[str | None] = []
    for line in lines:
        hosts.append(found[1] if (found := SYSLOG.match(line)) else hosts[-1] if hosts else None)
    # A host is localhost until its boot has set the name.
    for at in reversed(range(len(hosts) - 1)):
        hosts[at] = hosts[at + 1] or hosts[at] if hosts[at] in ("localhost", "localhost.localdomain") else hosts[at]
    runs = [host for host, _ in groupby(filter(None, hosts))]
    stems = {prefixes.stem(host) for host in runs}
    renamed = len(runs) == len(set(runs)) == len(stems)
    return [runs[-1] if host and renamed else host for host in hosts]


def _at_repeats(lines: dict[int, str]) -> list[dict[int, str]]:
    parts: list[dict[int, str]] = [{}]
    seen: set[str] = set()
    for at, line in lines.items():
        if first := _FIRST_LINE.match(line):
            if first[1] in seen:
                parts.append({})
                seen = set()
            seen.add(first[1])
        parts[-1][at] = line
    return parts
