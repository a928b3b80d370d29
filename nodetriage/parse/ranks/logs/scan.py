"""Reads one file of a job, with its prefixes, and notes who wrote each line. Ranks are assigned later."""

from typing import NamedTuple

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document
from nodetriage.facts.pci import pci_address
from nodetriage.parse.logs.messages import Message, messages
from nodetriage.parse.ranks.logs.errors import Error, ErrorReader
from nodetriage.parse.ranks.logs.exits import Exit, ExitReader
from nodetriage.parse.ranks.logs.prefix import Prefix, read_prefix
from nodetriage.parse.ranks.logs.watchdog import Progress, Timeout, read_watchdog

LAST_LINES = 5
_INIT = lazy(
    r"comm 0x\w{1,16} rank (\d{1,7}) nranks (\d{1,6}) cudaDev (\d{1,4}) (?:nvmlDev (\d{1,4}) )?"
    r"busId ([0-9a-f]{1,13}) (?:commId (0x\w{1,16}) )?.{0,120}?- Init "
)
_ADDRESS = lazy(r"(?:Bootstrap ?: Using |OOB )[\w.@-]{1,32}:([0-9a-f.:]{3,45})(?:%\S{1,32})?<")
_TRAITS = {
    "NCCL version": lazy(r"NCCL version (\d{1,3}\.\d{1,3}\.\d{1,3})[+ ]"),
    "Using network": lazy(r"INFO Using network ([\w-][\w -]{0,60})$"),
}


class Process(NamedTuple):
    host: str
    pid: int


Writer = int | Process | str  # a rank, one of NCCL's processes, or else only the label of a launcher


class Init(Struct, frozen=True):
    index: int
    process: Process
    rank: int
    size: int
    device: int
    bus_id: str | None
    communicator: str | None


class Said(Struct, frozen=True):
    index: int
    writer: Writer
    what: Timeout | Progress | Error


class Stream(Struct):
    """The lines of a file that have one label, or none."""

    task: int | None
    place: str | None
    exits: ExitReader
    writers: set[Writer] = set()


class Log(Struct, eq=False):
    document: Document
    streams: dict[str, Stream] = {}
    lines: dict[Writer, list[int]] = {}  # the last few lines of each writer
    inits: list[Init] = []
    said: list[Said] = []
    exits: list[Exit] = []
    addresses: set[tuple[str, str]] = set()  # (address, host)
    traits: dict[tuple[str, str, str], int] = {}  # the first line, by host, name and value
    first_alarm: int | None = None  # the watchdog's first line
    is_thinned: bool = False  # Ray prints a line that several workers share only once

    @property
    def is_cut(self) -> bool:
        """Whether the file ends inside a line. A paste may only lack the newline after the watchdog's last sentence."""
        last = self.document.lines[-1]
        return bool(last) and not (last.endswith(".") and ("last completed" in last or "timing out" in last))


def scan(document: Document, errors: ErrorReader) -> Log:
    """Scan a file. If the job was restarted, only its last attempt counts."""
    log = _scan_from(0, document, errors)
    start = _last_attempt(log)
    return _scan_from(start, document, errors) if start else log


def _last_attempt(log: Log) -> int:
    size = max((init.size for init in log.inits), default=0)
    alarms = [said.index for said in log.said if not (isinstance(said.what, Error) and said.what.sort == "step")]
    marks = sorted([*alarms, *(each.index for each in log.exits)], reverse=True)
    start, alarm = 0, -1
    holders: dict[int, Init] = {}
    for init in (init for init in log.inits if init.size == size):
        while marks and marks[-1] < init.index:
            alarm = marks.pop()
        earlier = holders.setdefault(init.rank, init)
        if earlier.process != init.process and earlier.index < alarm:
            start, holders = alarm + 1, {init.rank: init}
    return start


def _scan_from(start: int, document: Document, errors: ErrorReader) -> Log:
    log, has_error = Log(document), False
    for index in range(start, len(document.lines)):
        if not (line := document.lines[index]):
            continue
        prefix = read_prefix(line)
        stream = log.streams.get(prefix.label)
        if stream is None:
            stream = log.streams[prefix.label] = Stream(prefix.task, prefix.place, ExitReader(log.exits))
        log.is_thinned = log.is_thinned or "x across cluster]" in line
        if prefix.rank is None and "NCCL " not in line and stream.exits.read(index, prefix.text):
            continue
        for message in messages(prefix.text) if "NCCL " in line else (Message(prefix.text, 0),):
            writer = _writer(prefix, message, stream)
            what: Timeout | Progress | Error | None = read_watchdog(message.text, index == len(document.lines) - 1)
            if what and log.first_alarm is None:
                log.first_alarm = index
            if isinstance(what, Progress) and what.group == "0":
                writer = what.group_rank
            elif isinstance(writer, Process) and "NCCL INFO" in message.text:
                _read_info(log, index, writer, message)
            elif not what and (what := errors.read(message.text, wants_steps=has_error)):
                has_error = has_error or what.sort in ("own", "exception")
            if what:
                log.said.append(Said(index, writer, what))
            if stream.exits.entry is None:
                stream.writers.add(writer)
                last = log.lines.setdefault(writer, [])
                last[:] = *last[1 - LAST_LINES :], index
    return log


def _writer(prefix: Prefix, message: Message, stream: Stream) -> Writer:
    if message.host and message.pid:
        return Process(message.host, int(message.pid))
    if prefix.rank is not None:
        return prefix.rank
    entry = stream.exits.entry
    return entry.rank if entry and entry.rank is not None else prefix.label


def _read_info(log: Log, index: int, process: Process, message: Message) -> None:
    text = message.text
    if "- Init " in text and (found := _INIT.search(text)):
        device, number = int(found[4] or found[3]), int(found[5], 16)
        address = f"{number >> 20:04x}:{number >> 12 & 0xFF:02x}:{number >> 4 & 0xFF:02x}.{number & 7}"
        log.inits.append(Init(index, process, int(found[1]), int(found[2]), device, pci_address(address), found[6]))
    elif "Using " in text and (found := _ADDRESS.search(text)):
        log.addresses.add((found[1], process.host))
    elif not message.torn:
        for name, pattern in _TRAITS.items():
            if name in text and (found := pattern.search(text)):
                log.traits.setdefault((process.host, name, found[1]), index)
