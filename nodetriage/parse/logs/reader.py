"""The single reader of log text. It turns lines into records, each with its meaning from the catalogue."""

import re
from collections.abc import Iterator
from functools import cached_property, partial

from msgspec import Struct, structs

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.log_time import STAMPED, WallTime, job_time, uptime, wall_time
from nodetriage.knowledge.catalogue import Meaning, identify, words_in
from nodetriage.parse.logs.messages import Message, messages

LIVE_LOG, EARLIER_BOOT = "kernel log", "kernel log of the boot before"
FABRIC_MANAGER_LOG = "/var/log/fabricmanager.log"
FOLLOWING_LINES = 8  # the most that a signature may see below its own line
KERNEL_LINE = lazy(
    r"^\s*(?:<\d+>)?\[\s*\d{1,9}\.\d{6}\](?:\[ *[TC]\d+\])? (?:[\w.-]+ kernel: )?|\bkernel: (?:\[\s*\d+\.\d{6}\] )?"
    r"|^\s*kern\s*:\w+\s*:(?: \[[^\]]{6,40}\])? ?|^\s*(?:<\d+>)?\[(?:\w{3} )?\w{3} [ \d]\d [\d:]{8} \d{4}\] "
    r"|^\s*\d{4}-\d\d-\d\dT[\d:]{8},\d{6}[+-][\d:]{4,5} ",
    signs=("]", ":", ","),
)
_SYSLOG_TAG = lazy(
    r"(?:\d\d:\d\d:\d\d\S*|\.\d{6}\]) (?:[\w.-]+ )?"
    r"(?!(?i:fatal|error|warning|info):)(?P<tag>[^\s:\[\]]{1,64})(?:\[\d+\])?: "
)
_BARE_BOOT = lazy(r"Linux version \d")
BOOT_GOES_ON = lazy(r"(?:Kernel c|C)ommand line: |BIOS-provided ")
_RANK = lazy(r"\[(?:rank|default)(\d+)\]:|\[\d+,(\d+)\]<std|^\s*(\d{1,5}): |pid=(\d+)[,)]")
_FRAME = lazy(r'\bFile "[^"]+", line \d+|^\s*(?:frame )?#\d+[: ]')
# NVIDIA's driver breaks a long message into lines that each begin with its name.
_NVRM = "NVRM:"
_MID_SENTENCE = lazy(r"NVRM: +(?:(?!failed|invalid|unable|could|can)[a-z]+[ ,.]|\(PCI ID)")
_MESSAGE_LINES, _ONE_MESSAGE_SECONDS = 100, 0.001
_LONG_LINE, _BEFORE_A_WORD = 4096, 1024
_SHORT_LOG = 500
_QUOTE_LENGTH, _QUOTE_LEAD = 400, 120


class Record(Struct, eq=False):
    """One log message that matches something in the catalogue."""

    index: int
    message: Message
    meaning: Meaning


class LogReader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._lines = document.lines

    def records(self) -> Iterator[Record]:
        """Yield the records. Only lines that hold one of the catalogue's words are examined."""
        all_in = words_in(self._lines)
        for index, line in enumerate(self._lines):
            if not (words := all_in(line)):
                continue
            for message in _pieces(line, words):
                own = words if message.text is line else all_in(message.text)
                meaning = identify(message.text, own, partial(self._following, index))
                if meaning.match or meaning.events:
                    yield Record(index, message, meaning)

    def _following(self, index: int) -> list[str]:
        below = self._lines[index + 1 : index + 1 + FOLLOWING_LINES]
        return [without_prefix(line[:_LONG_LINE]).removeprefix(_NVRM).strip() for line in below]

    def quote(self, index: int, position: int) -> Quote:
        """Quote a line or, if it is long, the part that matched."""
        if position < _QUOTE_LENGTH - _QUOTE_LEAD:
            return self._document.quote(index)
        text = self._lines[index][position - _QUOTE_LEAD :][:_QUOTE_LENGTH].strip()
        return structs.replace(self._document.quote(index), text=text)

    def time(self, index: int, is_the_machines: bool = False) -> tuple[WallTime | None, float | None]:
        """Return a line's date and uptime. The later lines of a driver's message take those of the first."""
        own = index
        for above in range(index, max(index - FOLLOWING_LINES, -1), -1):
            if not self._lines[above].lstrip().startswith(_NVRM):
                own = above if _NVRM in self._lines[above] else index
                break
        # Prefer the kernel's own time to the time at which Jenkins or a log shipper saw the line.
        line = self._lines[own] if STAMPED.match(self._lines[own]) else self._original(own)
        line = line if KERNEL_LINE.search(line, 0, 120) else self._original(own)
        line = self._lines[own] if is_the_machines and wall_time(self._lines[own]) else line
        return wall_time(line) or (None if KERNEL_LINE.search(line, 0, 120) else job_time(line)), uptime(line)

    def process(self, record: Record) -> tuple[str, str]:
        """Return the host and the pid or rank, as far as the line or its launcher's prefix gives them."""
        rank = None if record.message.pid else _RANK.search(self._original(record.index), 0, 120)
        return record.message.host, record.message.pid or (rank[rank.lastindex or 0] if rank else "")

    def tag(self, index: int) -> str | None:
        """The program that syslog or the journal names."""
        found = _SYSLOG_TAG.search(self._lines[index], 0, 160)
        return found["tag"] if found else None

    def is_of_the_system(self, index: int) -> bool:
        """Whether the line is from the kernel, or from a daemon in a whole machine's log."""
        if self._document.source in (LIVE_LOG, EARLIER_BOOT) or KERNEL_LINE.search(self._lines[index], 0, 160):
            return True
        is_tagged = self.tag(index) or (self._lines[index].startswith(" " * 16) and self.tag(self._head(index)))
        host = self._document.host(index)
        return host in self._with_a_bare_dmesg or (bool(is_tagged) and host in self._with_kernel_lines)

    def continues(self, index: int) -> bool:
        """Whether the line continues the message above, like a traceback frame or a driver's wrapped sentence."""
        line, above = self._lines[index], self._lines[index - 1] if index else ""
        if _NVRM in line and _NVRM in above and "NVRM: loading" not in above:
            (wall, seconds), (wall_above, seconds_above) = self.time(index), self.time(index - 1)
            at_once = wall == wall_above and abs((seconds or 0) - (seconds_above or 0)) < _ONE_MESSAGE_SECONDS
            has_no_stamp = line.lstrip().startswith(_NVRM) and bool(wall or seconds)
            is_one_record = has_no_stamp or (seconds is not None and seconds == seconds_above)
            return at_once and (is_one_record or bool(_MID_SENTENCE.search(line)))
        if _FRAME.search(line, 0, 300) or (_FRAME.search(above, 0, 300) and "    " in line[:120]):
            return True
        # Python prints the exception of a destructor under this heading, and carries on.
        start = self._head(index - 1) if above.startswith(" ") else index
        if start + 1 < index and self._lines[start + 1].endswith(", in _run_finalizers"):  # so does multiprocessing
            return True
        return start > 0 and self._lines[start - 1].startswith("Exception ignored")

    def ends_at(self, index: int) -> bool:
        """Whether a short paste ends here, apart from system log lines. A large one may have lost its end."""
        last = self._document.line_number(len(self._lines) - 1)
        below = (at for at in range(index + 1, len(self._lines)) if self._lines[at])
        return self._document.pasted and last <= _SHORT_LOG and all(map(self.is_of_the_system, below))

    def _head(self, index: int) -> int:
        """Return the index of the unindented line above an indented one."""
        above = range(index, max(index - _MESSAGE_LINES, -1), -1)
        return next((at for at in above if not self._lines[at].startswith("  ")), index)

    def _original(self, index: int) -> str:
        return self._document.original(Quote("", self._document.line_number(index), ""))

    @cached_property
    def has_kernel_lines(self) -> bool:
        return bool(self._with_kernel_lines)

    @cached_property
    def _with_kernel_lines(self) -> set[str | None]:
        return {host for host, own in self._by_host.items() if any(KERNEL_LINE.search(line, 0, 160) for line in own)}

    @cached_property
    def _with_a_bare_dmesg(self) -> set[str | None]:
        """The hosts whose text is a boot log without times, as `dmesg -t` prints it."""
        begun = {host: own for host, own in self._by_host.items() if any(map(_BARE_BOOT.match, own[:10]))}
        return {host for host, own in begun.items() if any(map(BOOT_GOES_ON.match, own[:400]))}

    @cached_property
    def _by_host(self) -> dict[str | None, list[str]]:
        """The lines of each host, since one host's kernel log says nothing about another's lines."""
        lines: dict[str | None, list[str]] = {}
        for host, line in zip(self._document.hosts, self._lines, strict=False):
            lines.setdefault(host, []).append(line)
        return lines or {None: self._lines}


def without_prefix(line: str) -> str:
    """Strip the time, host and tag from a kernel or journal line."""
    found: re.Match[str] | None = KERNEL_LINE.search(line, 0, 160) or _SYSLOG_TAG.search(line, 0, 160)
    return line[found.end() if found else 0 :].strip()


def _pieces(line: str, words: set[str]) -> Iterator[Message]:
    """Yield each rank's message in a line. For a very long one, yield only the parts around the catalogue's words."""
    for message in messages(line):
        if len(message.text) <= _LONG_LINE:
            yield message
            continue
        places = {message.text.find(word) for word in words} - {-1}
        for start in sorted({max(0, place // _BEFORE_A_WORD - 1) * _BEFORE_A_WORD for place in places}):
            yield Message(message.text[start : start + _LONG_LINE], message.start + start, message.host, message.pid)
