"""Shows the source at a quoted line. NVML's calls are shown in words, or on request as they were recorded."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import ClassVar

from msgspec import structs
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from nodetriage.base.language import tr, translatable
from nodetriage.capture.model import Observation
from nodetriage.facts.document import Document, Quote
from nodetriage.facts.node import Node
from nodetriage.parse.evidence import Reading, reading, source_name
from nodetriage.tui.lines import DocumentLines, FileLines, Lines
from nodetriage.tui.look import plain
from nodetriage.tui.widgets.keys import Keys
from nodetriage.tui.widgets.pager import Pager
from nodetriage.tui.widgets.prompt import Prompt
from nodetriage.tui.widgets.steady import Steady


class EvidenceScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,backspace", "dismiss", translatable("Back")),
        Binding("e,tab", "quote(1)", translatable("Next quote"), key_display="e"),
        Binding("E,shift+tab", "quote(-1)", show=False),
        Binding("r", "raw(True)", translatable("Raw")),
        Binding("r", "raw(False)", translatable("In words")),
        Binding("slash", "search", translatable("Search")),
        Binding("n", "find(1)", translatable("Next match")),
        Binding("N", "find(-1)", translatable("Previous")),
    ]

    def __init__(self, quotes: list[Quote], nodes: list[Node], inputs: Sequence[str], raw: bool = False) -> None:
        super().__init__()
        self._quotes, self._machines, self._inputs = quotes, nodes, inputs
        self._at, self._is_raw = 0, raw
        self._files: dict[str, FileLines] = {}
        self._stop = threading.Event()

    def compose(self) -> ComposeResult:
        yield Steady(classes="heading")
        yield Pager()
        yield Prompt()
        yield Keys()

    def on_mount(self) -> None:
        self.action_quote(0)

    def on_unmount(self) -> None:
        self._stop.set()

    def _document(self, quote: Quote) -> Document | None:
        """Find a quote's document. Recordings of several nodes have sources of the same name."""
        found = [node.documents[quote.source] for node in self._machines if quote.source in node.documents]
        wholes = [document.whole or document for document in found]
        fitting = (each for each in wholes if quote.line <= len(each.lines) and quote.text in each.original(quote))
        return next(fitting, next(iter(wholes), None))

    def action_quote(self, step: int) -> None:
        self._at = (self._at + step) % len(self._quotes)
        quote = self._quotes[self._at]
        document = self._document(quote)
        if quote.source in self._files:
            self._show(self._files[quote.source], "")
        elif document is None or not any(document.lines):
            alone = Document(Observation(quote.source), quote.source, [quote.text])
            self._show(self._lines(alone), tr("only this line was recorded"))
        elif document.numbers and document.pasted and self._was_named(quote.source):
            self._show(DocumentLines(document), tr("opening the whole file"))
            self._aside(partial(self._open_file, quote, document))
        else:
            self._show(self._lines(document), "")

    def action_raw(self, raw: bool) -> None:
        self._is_raw = raw
        self.action_quote(0)

    def _lines(self, document: Document) -> DocumentLines:
        if self._is_raw or not self._reading:
            return DocumentLines(document)
        lines = [said.words if (said := reading(document.source, line)) else line for line in document.lines]
        return DocumentLines(structs.replace(document, lines=lines))

    @property
    def _reading(self) -> Reading | None:
        return reading(self._quotes[self._at].source, self._quotes[self._at].text)

    def _was_named(self, source: str) -> bool:
        """Whether the user named this file. A recording can name any path, so only the user's own inputs are opened."""
        path = Path(os.path.abspath(source))
        return any(path.is_relative_to(os.path.abspath(name)) for name in self._inputs) and path.is_file()

    def _open_file(self, quote: Quote, document: Document, stop: threading.Event) -> Callable[[], None]:
        with suppress(OSError):
            lines = FileLines(quote.source, stop)
            if document.original(quote).split()[-3:] == lines.line(lines.index_of(quote))[1].split()[-3:]:
                self._files |= {} if stop.is_set() else {quote.source: lines}
                return partial(self._show, lines, "")
        return partial(self._show, DocumentLines(document), tr("packed or changed, so only the kept lines"))

    def _aside(self, work: Callable[[threading.Event], Callable[[], None]]) -> None:
        """Run slow work in a thread, then run the callback that it returns on the screen. Newer work cancels it."""
        self._stop.set()
        self._stop = stop = threading.Event()

        def run() -> None:
            finish = work(stop)
            self.call_later(lambda: None if stop.is_set() else finish())

        threading.Thread(target=run, daemon=True).start()

    def _show(self, lines: Lines, note: str) -> None:
        self._stop.set()
        quote = self._quotes[self._at]
        quoted = {each.line for each in self._quotes if each.source == quote.source}
        self.query_one(Pager).open(lines, quoted, lines.index_of(quote))
        place = tr("  quote {at} of {total}", at=self._at + 1, total=len(self._quotes)) * (
            len(self._quotes) > 1
        ) + f"  ({note})" * bool(note)
        heading = plain(f"{source_name(quote.source)}:{quote.line}", "heading") + plain(place, "muted")
        self.query_one(Steady).show(heading + plain(f"  $ {said.command}" if (said := self._reading) else "", "info"))
        self.refresh_bindings()

    def action_search(self) -> None:
        self.query_one(Prompt).ask("/", self._search)

    def _search(self, text: str) -> None:
        self.query_one(Pager).searched = text
        self.query_one(Pager).refresh()
        self.refresh_bindings()
        self.action_find(1)

    def action_find(self, step: int) -> None:
        pager, prompt = self.query_one(Pager), self.query_one(Prompt)
        lines, text, start = pager.lines, pager.searched, pager.search_start(step)
        if not (lines and text):
            return

        def arrive(index: int | None) -> None:
            if index is None:
                prompt.tell(tr("No line contains {text}", text=text), "warning")
            else:
                prompt.clear()
                pager.go_to(index)

        def find(stop: threading.Event) -> Callable[[], None]:
            index = lines.find(text, start, step, stop)
            return partial(
                arrive, lines.find(text, 0 if step > 0 else len(lines) - 1, step, stop) if index is None else index
            )

        if isinstance(lines, FileLines):
            prompt.tell(tr("Searching for {text}", text=text))
        self._aside(find)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "raw":
            return self._reading is not None and parameters[0] != self._is_raw
        return {"quote": len(self._quotes) > 1, "find": bool(self.query(Pager) and self.query_one(Pager).searched)}.get(
            action, True
        )
