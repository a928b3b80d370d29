"""The text of `ncclras`, as NCCL's src/ras/client_support.cc writes it from 2.24 on, whole or in excerpts."""

import re
from collections import Counter

from msgspec import Struct

from nodetriage.base.language import translatable
from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.facts.ras import Communicator, Member, Reading, Seat
from nodetriage.parse.parser import Parser
from nodetriage.parse.ranks.listing import RAS

_SECTIONS = ("Job summary", "Communicators...", "Group ", "Errors", "Warnings")
_SECTION = lazy(r"(Job summary|Errors|Warnings)$|(Communicators\.\.\.)|(Group ) +Comms +Nodes")
_TOTALS = lazy(r"(?:\d{1,7} +){2,4}(\d{1,7})")
_GROUP = lazy(r"(\d{1,5}) +\d+ +(\d{1,6}) +(?:\d+-)?(\d{1,5}) +(\d{1,7}) +(\d{1,7}) +([A-Z]+) +([A-Z,]+)")
_HEADING = lazy(r"#(\d{1,5})-(\d{1,7}) \(([0-9a-f]{1,16})\) (INCOMPLETE|ERROR|MISMATCH)")
_GPUS = r"(?P<cuda>\d{1,3}(?:,\d{1,3})*)(?: \(NVML (?P<nvml>\d{1,3}(?:,\d{1,3})*)\))?"
_PROCESS = lazy(rf"Process (?P<pid>\d{{1,10}}) on node (?P<address>\S+) managing GPUs? {_GPUS}")
_SAID = (
    r"(?:ha(?:s|ve) (?:launched up to operation (?P<count>\d{1,20})|(?P<none>not launched any operations)"
    r"|status (?P<state>[A-Z]+))|reported (?P<error>[A-Z][A-Za-z ]{1,40}[a-z]))"
)
_SEVERAL = lazy(rf"(?P<ranks>\d{{1,7}}) ranks {_SAID}")
_RANK = lazy(
    rf"Rank (?P<rank>\d{{1,7}}) (?:{_SAID} )?-- "
    rf"(?:GPU {_GPUS} managed by process (?P<pid>\d{{1,10}}) on node (?P<address>\S+)|\[process information .*)"
)
_OPERATION = lazy(r"Communicator ranks have different (\w{1,30}) operation counts")
_MISSING = lazy(r"Missing communicator data from (\d{1,7}) ranks?")
_MISSING_RANKS = lazy(r"The missing ranks?: (\d{1,7}(?:,\d{1,7})*)")  # before 2.26


class _Shape(Struct):
    """A row of the table of communicators."""

    nodes: int
    most_per_node: int
    size: int
    gpus: int
    state: str  # the furthest that any rank has come


def _seats(found: re.Match[str]) -> list[Seat]:
    devices = (found["nvml"] or found["cuda"]).split(",") if found["pid"] else []
    return [Seat(found["address"], int(found["pid"]), int(device)) for device in devices]


class _Reader:
    """Reads one answer, line by line."""

    def __init__(self, quote: Quote) -> None:
        self.reading = Reading(quote)
        self.section = -1
        self.headings: set[str] = set()
        self._shapes: dict[int, _Shape] = {}
        self._places: dict[str, tuple[int, int]] = {}  # for each communicator: its group, and its number in that group
        self._troubled: list[int] = []
        self._open: Communicator | None = None
        self._lists_the_lost = self._after_totals = False
        self._operation = "collective"  # all kinds together, before 2.26
        self._said: re.Match[str] | None = None  # the statement about the ranks that are listed next

    @property
    def has_content(self) -> bool:
        return bool(self._shapes or self.reading.communicators or self.reading.lost)

    def begin(self, heading: re.Match[str], quote: Quote) -> None:
        name = heading[3].zfill(16)
        self.headings.add(heading[0])
        self._places[name] = int(heading[1]), int(heading[2])
        self._open = self.reading.communicators.setdefault(name, Communicator(name, quote))
        self._lists_the_lost, self._said = heading[4] == "INCOMPLETE", None

    def read(self, line: str, quote: Quote) -> None:
        if self.section == 0 and (found := _TOTALS.fullmatch(line)):
            self.reading.size = int(found[1]) if self._after_totals else self.reading.size
        elif found := _GROUP.fullmatch(line):
            self._shapes[int(found[1])] = _Shape(int(found[2]), int(found[3]), int(found[4]), int(found[5]), found[6])
            self._troubled += [int(found[1])] * (found[7] != "OK")
        elif found := _PROCESS.fullmatch(line):
            self.reading.lost |= dict.fromkeys(_seats(found), quote)
        elif self._open:
            self._read_detail(self._open, line, quote)
        self._after_totals = line.startswith("(total)") and line.endswith("(total)")

    def _read_detail(self, communicator: Communicator, line: str, quote: Quote) -> None:
        if found := _OPERATION.fullmatch(line):
            self._operation = found[1]
        elif found := _MISSING.fullmatch(line):
            communicator.lost = int(found[1])
        elif found := _MISSING_RANKS.fullmatch(line):
            communicator.members |= {int(rank): Member(quote, lost=quote) for rank in found[1].split(",")}
        elif found := _SEVERAL.fullmatch(line):
            self._count(communicator, found, int(found["ranks"]))
        elif found := _RANK.fullmatch(line):
            member = communicator.members.setdefault(int(found["rank"]), Member(quote))
            member.seat = next(iter(_seats(found)), None)
            if any(found[part] for part in ("count", "none", "state", "error")):
                self._count(communicator, found, 1)
            if self._lists_the_lost:
                member.lost = quote
            elif said := self._said:
                member.state, member.error = said["state"] or member.state, said["error"] or member.error
                if said["count"] or said["none"]:
                    member.counts[self._operation] = int(said["count"] or 0)

    def _count(self, communicator: Communicator, said: re.Match[str], ranks: int) -> None:
        self._said = said
        if said["state"]:
            communicator.states[said["state"]] += ranks
        elif said["error"]:
            communicator.errors[said["error"]] += ranks
        else:
            communicator.tallies.setdefault(self._operation, Counter())[int(said["count"] or 0)] += ranks

    def finish(self) -> Reading:
        reading = self.reading
        reading.lacks_details = not {group for group, _ in self._places.values()}.issuperset(self._troubled)
        for name, each in reading.communicators.items():
            if shape := self._shapes.get(self._places[name][0]):
                each.size, each.nodes, each.most_per_node = shape.size, shape.nodes, shape.most_per_node
                each.states = each.states or Counter({shape.state: shape.size - each.lost})
            elif each.tallies:
                each.size = max(tally.total() for tally in each.tallies.values()) + each.lost
            each.spans_job = self._spans_job(name, each)
            lost = [member for member in each.members.values() if member.lost]
            # Before 2.26 the lost ranks and the lost processes are two lists, which only pair up if there is one.
            if len(lost) == len(reading.lost) == each.lost == 1 and not lost[0].seat:
                lost[0].seat = next(iter(reading.lost))
            reading.lost |= {member.seat: member.lost for member in lost if member.seat and member.lost}
        return reading

    def _spans_job(self, name: str, communicator: Communicator) -> bool:
        if self.reading.size and communicator.size:
            return communicator.size == self.reading.size
        # This is an excerpt. The largest communicators come first, and one of unique size is taken for the whole job.
        size = communicator.size or 0
        return (
            self._places[name] == (0, 0)
            and sum(group == 0 for group, _ in self._places.values()) == 1
            and all(shape.gpus <= size and (shape.size < size or not group) for group, shape in self._shapes.items())
        )


def parse(document: Document, node: Node) -> bool:
    readers: list[_Reader] = []
    for index, raw in enumerate(document.lines):
        if not (line := raw.strip()):
            continue
        title, heading = _SECTION.match(line), _HEADING.fullmatch(line)
        section = _SECTIONS.index(title[1] or title[2] or title[3]) if title else None
        # A repeated heading starts the next reading.
        if (title or heading or _PROCESS.fullmatch(line)) and (
            not readers or line in readers[-1].headings or (section is not None and section <= readers[-1].section)
        ):
            readers.append(_Reader(document.quote(index)))
        if section is not None:
            readers[-1].section = section
        elif heading:
            readers[-1].begin(heading, document.quote(index))
        elif readers:
            readers[-1].read(line, document.quote(index))
    readings = [reader.finish() for reader in readers if reader.has_content]
    node.runs.ranks.ras.readings |= {reading.quote: reading for reading in readings}
    return bool(readings)


RAS_TEXT = Parser(
    "nccl-ras",
    parse,
    keys=(f"{RAS} *",),
    marker=r"Group +Comms +Nodes +Ranks|#\d+-\d+ \([0-9a-f]+\) (INCOMPLETE|ERROR|MISMATCH)|Communicators\.\.\. \(",
    title=translatable("NCCL's RAS, `ncclras`"),
    words=("Communicators... (", ") INCOMPLETE", ") MISMATCH"),
)
