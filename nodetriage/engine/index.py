"""The built-in parsers, probes and fixes, each imported only when an input needs it.

Importing all of them takes longer than the rest of a short run. So `make generated` describes each in index.jsonl:
which text a parser may want, and what a probe answers when it has nothing to check.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import msgspec
from msgspec import Struct

from nodetriage.base.language import ENGLISH, current, of_the_interface, tr
from nodetriage.capture.model import SOURCE_PREFIX, Capture, Observation, Origin, Status
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.probe import Probe, Result, Skipped
from nodetriage.facts.document import Document
from nodetriage.facts.node import Node
from nodetriage.parse.parser import Keeps, Parser

if TYPE_CHECKING:
    from nodetriage.fixes.engine.plan import Fix

PATH = Path(__file__).with_name("index.jsonl")
BLANK_NODES = {
    "files": Node(Capture(Origin("files"))),
    "a quiet kernel log": Node(Capture(Origin("files")), kinds={"": ["kernel-log"]}),
    "a whole node": Node(Capture(Origin("live", whole_node=True))),
}


class _Entry(Struct, frozen=True, omit_defaults=True, tag_field="is"):
    module: str
    name: str
    place: int | None  # the index, if the name refers to a tuple

    def load(self) -> Any:
        named = getattr(import_module(self.module), self.name)
        return named if self.place is None else named[self.place]


class ParserEntry(_Entry, frozen=True, tag="parser"):
    kind: str
    keys: tuple[str, ...] = ()
    marker: str | None = None
    title: str | None = None
    words: tuple[str, ...] = ()
    keeps: Keeps = "output"
    signs: tuple[str, ...] = ()
    signs_in_any_case: bool = False

    def parse(self, document: Document, node: Node) -> bool:
        return cast(Parser, self.load()).parse(document, node)

    def on_demand(self) -> Parser:
        given = self.keys, self.marker, self.title, self.words, self.keeps
        return Parser(self.kind, self.parse, *given, self.signs, self.signs_in_any_case)


def absent(key: str, reason: str | None) -> Observation | None:
    return None if reason is None else Observation(key, Status.ABSENT, reason=reason)


class Idle(Struct, frozen=True, omit_defaults=True):
    """What a probe reads from a blank node. A probe is pure, so it answers the same wherever these are blank too."""

    facts: tuple[str, ...] = ()  # such as runs.ranks.plogs
    keys: dict[str, str | None] = {}  # observations that were missing, or that were absent for this reason
    kinds: tuple[str, ...] = ()  # kinds of output that it asked about
    selections: dict[str, tuple[str | int, ...]] = {}  # methods such as events_of, and arguments that selected nothing
    sources: tuple[str, ...] = ()  # sources that had no gaps
    skipped: tuple[str, ...] = ()  # the probe's reasons for skipping

    def fits(self, node: Node, blank: Node) -> bool:
        read = attrgetter("whole", *self.facts)
        return (
            read(node) == read(blank)
            and all(node.capture.get(key) == absent(key, reason) for key, reason in self.keys.items())
            and all(node.has_kind(kind) == blank.has_kind(kind) for kind in self.kinds)
            and not any(attrgetter(method)(node)(*given) for method, given in self.selections.items())
            and not any(node.gaps(*self.sources))
        )


class ProbeEntry(_Entry, frozen=True, tag="probe"):
    id: str
    title: str
    needs: tuple[str, ...] = ()
    compares_nodes: bool = False
    runs_afterwards: bool = False
    idle: dict[str, Idle] = {}  # by the name of a blank node

    def _idle(self, node: Node) -> Idle | None:
        return next((idle for name, idle in self.idle.items() if idle.fits(node, BLANK_NODES[name])), None)

    def check(self, node: Node) -> Iterable[Result]:
        idle = self._idle(node)
        # The index holds English, and only the probe can translate a reason that it puts together from parts.
        if idle and (current() == ENGLISH or all(of_the_interface(reason) != reason for reason in idle.skipped)):
            return [Skipped(tr(reason)) for reason in idle.skipped]
        return cast(Probe, self.load()).check(node)

    def afterwards(self, node: Node, earlier: Sequence[Finding]) -> Iterable[Result]:
        return () if self._idle(node) else self.load().afterwards(node, earlier)

    def on_demand(self) -> Probe:
        """Return a probe that is imported when it runs. It does not list its codes."""
        afterwards = self.afterwards if self.runs_afterwards else None
        return Probe(self.id, self.title, self.check, (), self.needs, self.compares_nodes, afterwards)


class FixEntry(_Entry, frozen=True, tag="fix"):
    id: str


@cache
def _entries() -> list[ParserEntry | ProbeEntry | FixEntry]:
    return msgspec.json.Decoder(ParserEntry | ProbeEntry | FixEntry).decode_lines(PATH.read_bytes())


def load_for(captures: Iterable[Capture]) -> None:
    """Imports ahead of time what a growing Capture will probably need. Anything else is still imported on demand."""
    by_key: dict[str, list[_Entry]] = {}
    for entry in (each for each in _entries() if not isinstance(each, FixEntry)):
        keys = entry.keys if isinstance(entry, ParserEntry) else [SOURCE_PREFIX + each for each in entry.needs[:1]]
        for key in keys:
            by_key.setdefault(key, []).append(entry)
    for capture in captures:
        for key in [seen.key for seen in capture if seen.key in by_key and seen.status is Status.OK]:
            for each in by_key.pop(key, ()):
                each.load()


def fix(name: str | None) -> "Fix | None":
    return next((entry.load() for entry in _entries() if isinstance(entry, FixEntry) and entry.id == name), None)


def parsers() -> list[Parser]:
    return [entry.on_demand() for entry in _entries() if isinstance(entry, ParserEntry)]


def probes() -> list[Probe]:
    return [entry.on_demand() for entry in _entries() if isinstance(entry, ProbeEntry)]
