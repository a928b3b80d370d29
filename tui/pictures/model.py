"""A picture is lines of cells. A cell may stand for a spot, which can be selected and has findings and evidence."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from msgspec import Struct, structs
from rich.cells import cell_len

from nodetriage.base.language import of_the_interface, tr
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.diagnose.timeline import Moment
from nodetriage.facts.accelerator import Accelerator
from nodetriage.facts.document import Quote
from nodetriage.facts.node import Node
from nodetriage.facts.vendors import accelerators
from nodetriage.tui.changes import Changes
from nodetriage.tui.trends import Trends

Row = tuple[str, str]  # a label and its text


class Spot(Struct, frozen=True):
    key: str  # the same from one reading to the next
    title: str
    rows: Sequence[Row] = ()
    findings: Sequence[Finding] = ()
    quotes: Sequence[Quote | None] = ()
    is_finding: bool = False  # the spot stands for a single finding, which is then shown in full
    ranks: Sequence[int] = ()  # ranks of a job; Enter shows each

    @property
    def evidence(self) -> list[Quote]:
        """The spot's quotes, with the evidence of faults first."""
        blamed = [quote for finding in self.findings if finding.is_fault for quote in finding.evidence]
        own = (quote for quote in self.quotes if quote in blamed)
        others = (quote for finding in self.findings for quote in finding.evidence)
        return list(dict.fromkeys(filter(None, (*own, *blamed, *self.quotes, *others))))

    @property
    def tone(self) -> str | None:
        """The severity of its worst fault."""
        return min((finding.severity for finding in self.findings if finding.is_fault), default=None)


class Cell(Struct, frozen=True):
    text: str
    tone: str | None = None
    spot: Spot | None = None
    graphic: bool = False  # part of a bar or a trend


Line = list[Cell]


class Picture(Struct, frozen=True):
    lines: list[Line]
    heading: Line | None = None  # stays on top while the lines scroll


class Scene(Struct, dict=True):
    """All the data that a picture may use."""

    report: Report
    node: Node  # the node that is shown
    width: int
    changes: Changes
    trends: Trends
    is_wide: bool = False  # the terminal is wide, even if this picture gets only a part of it
    selected: Spot | None = None

    def sized(self, width: int, selected: Spot | None = None) -> "Scene":
        """Return this scene at another width, sharing its cached values."""
        other = structs.replace(self, width=width, selected=selected)
        other.__dict__ = self.__dict__
        return other

    @cached_property
    def devices(self) -> list[Accelerator]:
        return accelerators(self.node)

    @cached_property
    def sketched(self) -> "dict[tuple[Panel, int], Sketch | None]":
        """The panels drawn so far, by panel and width. None marks a panel that does not apply."""
        return {}

    @cached_property
    def timeline(self) -> list[Moment]:
        return self.report.timeline

    @cached_property
    def faults(self) -> list[Finding]:
        """The faults of the node that is shown, and of the job."""
        return [fault for fault in self.report.faults if fault.node in (None, self.node.name)]

    @cached_property
    def _by_device(self) -> dict[str | None, list[int]]:
        places: dict[str | None, list[int]] = {}
        for at, finding in enumerate(self.report.findings):
            for name in (finding.component, *finding.devices) if finding.node in (None, self.node.name) else ():
                places.setdefault(name, []).append(at)
        return places

    @cached_property
    def _by_line(self) -> dict[tuple[str, int], list[Finding]]:
        quoting: dict[tuple[str, int], list[Finding]] = {}
        for finding in self.report.findings:
            for place in {(quote.source, quote.line) for quote in finding.evidence}:
                quoting.setdefault(place, []).append(finding)
        return quoting

    def about(self, *devices: str | None, probes: tuple[str, ...] = ("",)) -> list[Finding]:
        """Return the findings on any of these devices, from probes whose ids start with one of `probes`."""
        places = sorted({at for name in devices for at in self._by_device.get(name, ())})
        return [finding for at in places if (finding := self.report.findings[at]).probe.startswith(probes)]

    def quoting(self, source: str, line: int) -> list[Finding]:
        return list(self._by_line.get((source, line), ()))


class View(Struct, frozen=True):
    name: str
    applies: Callable[[Scene], object]
    draw: Callable[[Scene], Picture]
    probes: tuple[str, ...] = ()  # probe id prefixes; a fault from one of them marks the view's name
    share: float = 1.0  # the largest share of the room that the picture takes from the details under it
    across: bool = False  # it needs the whole width of a wide terminal, so the details are not beside it


class Panel(Struct, frozen=True):
    """A small picture that stands beside a view on a wide terminal. Nothing in it can be selected."""

    name: str
    applies: Callable[[Scene], object]
    draw: Callable[[Scene], Picture]
    view: str | None = None  # the view that shows the same in full
    probes: tuple[str, ...] = ()  # a fault from one of these gets a line, if no cell shows it
    follows_selection: bool = False


class Sketch(Struct, frozen=True):
    """A panel as drawn."""

    title: str
    picture: Picture
    view: str | None = None


def width_of(line: Line) -> int:
    return sum([cell_len(cell.text) for cell in line])


def known(*rows: tuple[str, object]) -> list[Row]:
    return [(label, str(text)) for label, text in rows if text not in (None, "")]


def joined(parts: Iterable[object], separator: str = ", ") -> str:
    return of_the_interface(separator).join(str(part) for part in parts if part)


def rated(word: str) -> Cell:
    """Return a cell for a severity or a verdict, in its own tone."""
    return Cell(tr(word), word)


def state(spot: Spot, read: bool = True) -> Cell:
    return rated(spot.tone) if spot.tone else rated("ok") if read else Cell("?", "unknown")
