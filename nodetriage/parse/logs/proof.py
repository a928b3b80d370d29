"""Finds reasons to doubt that a restart in a saved log ended a fault: it must be on the same host, and later."""

from bisect import bisect_left, bisect_right
from functools import cached_property

from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.text import series
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.log_time import MONTHS, STAMPED, SYSLOG, steps_in
from nodetriage.parse.logs.hit import Hit
from nodetriage.parse.logs.reader import BOOT_GOES_ON

# The end of a line's header, which is the part that the kernel did not write.
_HEADER_END = lazy(r"Linux version \d|NVRM:|\bkernel: |\[ *\d+\.\d{6}\]|nodetriage: reset|GPU reset executed")
_TIME = lazy(r"\d{4}[-/]\d\d[-/]\d\d[T ]?|\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?|\[\w{3} ?\d+ ")
_LABEL = lazy(r"(?<![\w./-])(?:\d{1,3}(?:\.\d{1,3}){3}|[\w./-]*[A-Za-z][\w./-]*)")
# One host's logs lie in one folder, under the usual names or under one name with the numbers of its rotation.
_A_FILE = lazy(
    r"(?:(.*/|)(?:kern\.log|dmesg|syslog|messages)(?:\.log|\.txt)?|(.*(?:\.log|\.txt|dmesg|syslog|messages)))"
    r"(?:[.-]\d+)*(?:\.gz)?-?"
)
_ZONE = lazy(r"\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|([+-])(\d\d):?(\d\d))")
_OF_THE_LOG = lazy(r"$|[\s.…]|--(?: |$)|NVRM|\[\.\.\.\]")
_ONE_TERMINAL = lazy(r"(?:\(\S+\) ?)?(?:\[?[\w.-]+@[\w.-]+[^#$]{0,200}[#$]|\$) |# (?:dmesg|journalctl|cat) ")
_SAYS_RESTART = lazy(r"(?i)boot|restart|reload|reset|power.?cycl|重启")
_BUG_REPORT = lazy(r"^uname: Linux |nvidia-bug-report|^ *(?:/var/log/[\w.]+|dmesg|journalctl -b -?\d):$")
_NO_NAMES = {
    *MONTHS, "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "UTC", "from", "kern", "kernel", "emerg", "alert", "crit",
    "err", "warn", "warning", "notice", "info", "debug", "kern.info", "kern.notice", "kern.warn", "kern.err",
}  # fmt: skip
_NAMELESS = ("localhost", "localhost.localdomain")
_MARKER = ("-- Boot ", "-- Reboot")
_SETS_THE_NAME = lazy(r"systemd\[1\]: (?:Hostname set|Set hostname) to <([\w.-]+)>")
_REBOOT_COMMAND = lazy(r"^[^#$]{0,200}[#$] (?:sudo )?(?:(?:systemctl )?reboot|shutdown -r)\b")
_LONG_AGO = 90 * 86400  # our own margin: logs are seldom kept longer, so the year may have turned
_REACH = 300


def are_one_host(first: str, second: str) -> bool:
    """Whether two names are the same host, with or without its domain."""
    shorter, longer = sorted((first.lower(), second.lower()), key=len)
    return longer == shorter or longer.startswith(f"{shorter}.")


def _labels_in(text: str) -> set[str]:
    words = _LABEL.findall(_TIME.sub(" ", text))
    return {(file[1] or file[2] or "") if (file := _A_FILE.fullmatch(word)) else word for word in words} - {""}


def _zone(line: str) -> int | None:
    """Return a line's time zone in seconds east of UTC."""
    if not (found := _ZONE.search(line, 0, 80)):
        return None
    return int(found[1] + found[2]) * 3600 + int(found[1] + found[3]) * 60 if found[1] else 0


def _is_any_between(lines: list[int], first: int, last: int) -> bool:
    return bisect_right(lines, first) < bisect_left(lines, last)


class Proof:
    def __init__(self, document: Document, hits: list[Hit]) -> None:
        self._document, self._whole, self._hits = document, document.whole or document, hits
        self._labels: dict[Quote, set[str] | None] = {}
        self._hosts: dict[Quote, str | None] = {}

    def doubt(self, restart: Hit, fault: Hit, has_one_before: bool) -> str | None:
        """Return why the restart may not have ended the fault, or None.

        `has_one_before` means that there is a restart on the fault's other side too, so that the order does not matter.
        """
        if not self._document.pasted:
            return None
        why = self._about_the_host(restart, fault) or self._about_zones(restart, fault)
        why = why or (None if has_one_before else self._about_time(restart, fault))
        return why and tr(
            "Line {shown_line} shows a restart, but {why}, so this counts as current.",
            shown_line=restart.event.quote.shown_line,
            why=why,
        )

    def host(self, quote: Quote) -> str | None:
        """Return a line's host according to syslog. A boot's first lines may come before the name is set."""
        if quote not in self._hosts:
            index = self._document.index_of(quote)
            found = SYSLOG.match(self._document.lines[index])
            self._hosts[quote] = found[1] if found else None
            if (found and found[1] in _NAMELESS) or quote.text.startswith(_MARKER):
                below = bisect_right(self._names, quote.line, key=lambda each: each[0])
                self._hosts[quote] = self._names[below][1] if below < len(self._names) else None
        return self._hosts[quote]

    @cached_property
    def _names(self) -> list[tuple[int, str]]:
        """The lines of the whole file that name a host."""
        found = ((at, SYSLOG.search(line, 0, _REACH)) for at, line in enumerate(self._whole.lines))
        return [(self._whole.line_number(at), each[1]) for at, each in found if each and each[1] not in _NAMELESS]

    def is_a_change_of_host(self, quote: Quote) -> bool:
        """Whether this boot mark only shows a change of host, which journalctl also marks in a journal of several
        hosts.
        """
        if not (self._document.pasted and quote.text.startswith(_MARKER)):
            return False
        at = bisect_right(self._names, quote.line, key=lambda each: each[0])
        around = self._names[max(0, at - 1) : at + 1]
        if len(around) == 2 and not are_one_host(around[0][1], around[1][1]):
            return True
        index = self._whole.index_of(quote)
        # Between two adjacent marks, grep has dropped the lines that name the host.
        beside = self._whole.lines[max(0, index - 1) : index] + self._whole.lines[index + 1 : index + 2]
        return any(line.startswith(_MARKER) for line in beside) and self._has_several_hosts

    @cached_property
    def _has_several_hosts(self) -> bool:
        return len({name.partition(".")[0] for _, name in self._names}) > 1

    def _about_the_host(self, restart: Hit, fault: Hit) -> str | None:
        own, other = self.host(fault.event.quote), self.host(restart.event.quote)
        if own and other:
            return (
                None
                if are_one_host(own, other)
                else tr("it is from {other}, and the fault is from {own}", other=other, own=own)
            )
        line, labels = self._whole.original(fault.event.quote)[:_REACH], self._labels_of(restart.event.quote)
        if own and labels is not None and own not in self._whole.original(restart.event.quote):
            return tr("it does not name its host, and the fault is from {own}", own=own)
        if foreign := sorted((labels or set()).difference(_labels_in(line), _NAMELESS)):
            return tr(
                "it is marked {foreign} and the fault is not: it may be another host's", foreign=series(foreign, 3)
            )
        if self._is_another_machine(restart, fault):
            return tr("the lines after it show another host name or another GPU: it may be another host's")
        if not (own or labels) and self._is_under_another_heading(restart, fault):
            return tr("other text stands between them and neither names its host: it may be another host's")
        return None

    def _is_under_another_heading(self, restart: Hit, fault: Hit) -> bool:
        """Whether a heading separates the restart from the fault, as when logs of a bad and a good node are pasted."""
        falls = restart.uptime is not None and restart.uptime < (fault.uptime or 0)
        if not (falls or restart.event.kind in ("boot", "driver-loaded")) or not STAMPED.match(fault.event.quote.text):
            return False
        span = sorted((fault.event.quote.line, restart.event.quote.line))
        headings, ties = self._other_text
        return _is_any_between(headings, *span) and not _is_any_between(ties, *span)

    @cached_property
    def _other_text(self) -> tuple[list[int], list[int]]:
        """The lines that are not log lines, and those among them that mention a restart or show the same terminal."""
        document = self._document
        lines = enumerate(document.lines)
        other = {document.line_number(at): line for at, line in lines if not STAMPED.match(line)}
        if any(map(_BUG_REPORT.search, other.values())):
            return [], []
        ties = [at for at, line in other.items() if _ONE_TERMINAL.match(line) or _SAYS_RESTART.search(line, 0, _REACH)]
        return [at for at, line in other.items() if not _OF_THE_LOG.match(line)], ties

    def _labels_of(self, quote: Quote) -> set[str] | None:
        """Return the words in a line's header, or None if it is not known where the message begins."""
        if quote not in self._labels:
            line = self._whole.original(quote)[:_REACH]
            end = _HEADER_END.search(line)
            self._labels[quote] = _labels_in(line[: end.start()]) - _NO_NAMES if end else None
        return self._labels[quote]

    @cached_property
    def _identities(self) -> list[tuple[int, str | None, str]]:
        """The GPU UUIDs and host names in the log: line number, PCI address (None for a host name), and value."""
        events = (hit.event for hit in self._hits if hit.event.kind == "gpu-identity")
        named = [(quote.line, None, found[1]) for found, quote in self._document.matches(_SETS_THE_NAME)]
        return [*named, *((event.quote.line, event.device, event.fields["uuid"]) for event in events)]

    def _is_another_machine(self, restart: Hit, fault: Hit) -> bool:
        line = restart.event.quote.line
        before = {of: value for at, of, value in self._identities if at <= fault.event.quote.line}
        after = {of: value for at, of, value in reversed(self._identities) if at >= line}
        return any(before[of] != after[of] for of in before.keys() & after.keys())

    def _about_zones(self, restart: Hit, fault: Hit) -> str | None:
        """Doubt a restart that only seems later.

        Events are sorted by local time, which goes back when summer time ends.
        """
        first, second = _zone(fault.event.quote.text), _zone(restart.event.quote.text)
        if first is None or second is None or not (restart.wall and fault.wall):
            return None
        gap = (restart.event.seconds or 0) - (fault.event.seconds or 0)
        return tr("its time zone shows that it came earlier") if gap < second - first else None

    def _about_time(self, restart: Hit, fault: Hit) -> str | None:
        gap = (restart.event.seconds or 0) - (fault.event.seconds or 0)
        if restart.wall and fault.wall and gap > 0:
            stands_above = restart.event.quote.line < fault.event.quote.line
            if gap > _LONG_AGO and stands_above and not (restart.wall[0] and fault.wall[0]):
                return tr("the dates have no year, and it may be from the year before")
            return None
        if self._has_a_direction or restart.event.kind not in ("boot", "driver-loaded"):
            return None
        if fault.event.kind == "driver-refused":  # modprobe's answer is from a terminal, which never runs backwards
            return None
        if any(fault.event.quote.line < line < restart.event.quote.line for line in self._reboots):
            return None
        return tr("the log does not show which of the two came first")

    @cached_property
    def _reboots(self) -> list[int]:
        """The lines on which someone typed a reboot command."""
        return [quote.line for _, quote in self._document.matches(_REBOOT_COMMAND)]

    @cached_property
    def _has_a_direction(self) -> bool:
        """Whether anything shows the order of the lines: their times, or the sequence of a boot."""
        lines = self._document.lines
        rises, falls = steps_in([self._whole.original(self._document.quote(at)) for at in range(len(lines))])
        if rises or falls > 1:
            return True
        restarts = [hit.event for hit in self._hits if hit.event.kind in ("boot", "driver-loaded")]
        below = (lines[self._document.index_of(event.quote) + 1 :][:1] for event in restarts if event.kind == "boot")
        goes_on = any(BOOT_GOES_ON.search(line) for each in below for line in each)
        return goes_on or [event.kind for event in restarts[-2:]] == ["boot", "driver-loaded"]
