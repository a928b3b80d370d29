"""Indented `key: value` lines as a tree. It reads `kubectl describe`, and YAML that is too broken for a parser."""

import re
from collections.abc import Iterator

from msgspec import Struct

from nodetriage.base.patterns import lazy
from nodetriage.facts.document import Document, Quote
from nodetriage.parse.structured import ELISION

_ENTRY = lazy(r"""["']?([\w./ -]{1,200}?)["']?:(?:\s+(.*))?""")


class Entry(Struct, eq=False):
    """A line without a key has its text as its value."""

    key: str
    value: str
    quote: Quote
    below: "list[Entry]" = []

    def get(self, key: str) -> "Entry | None":
        return next((entry for entry in self.below if entry.key.lower() == key.lower()), None)

    def text(self, key: str) -> str:
        entry = self.get(key)
        return entry.value if entry and entry.value != "<none>" else ""

    def under(self, key: str) -> "list[Entry]":
        entry = self.get(key)
        return entry.below if entry else []

    @property
    def line(self) -> str:
        return f"{self.key}: {self.value}" if self.key else self.value

    @property
    def is_elided(self) -> bool:
        return any(ELISION.fullmatch(entry.value) for entry in self.below)

    def walk(self) -> "Iterator[Entry]":
        waiting = [self]
        while waiting:
            yield (entry := waiting.pop())
            waiting += reversed(entry.below)


def outline(document: Document) -> Entry:
    root = Entry("", "", document.quote(0))
    open_ = [(-1, root)]
    for index, raw in enumerate(document.lines):
        line = re.sub(r"(^|\s)#.*", "", raw.expandtabs(4)).rstrip()
        if not (text := line.lstrip().removeprefix("- ")):
            continue
        found, indent = _ENTRY.fullmatch(text), len(line) - len(text)
        key, value = (found[1], (found[2] or "").strip("\"',")) if found else ("", text)
        entry = Entry(key, value, document.quote(index))
        if ELISION.fullmatch(text):  # however it is indented, it belongs to the list that it shortens
            parent = open_[-1][1] if not open_[-1][1].value else open_[-2][1]
            parent.below.append(entry)
            continue
        while open_[-1][0] >= indent:
            open_.pop()
        open_[-1][1].below.append(entry)
        if found or len(open_) > 1:  # a prompt or a line of prose has no children
            open_.append((indent, entry))
    return root
