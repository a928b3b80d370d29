"""Defines `Parser`, which reads one format."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from nodetriage.facts.document import Document
from nodetriage.facts.node import Node

Keeps = Literal["output", "rows", "line", "samples", "steps", "reports", "records"]
_WILDCARDS = frozenset("*?[")


class Parser(Struct, frozen=True):
    """Reads one format. `parse` adds what it finds to the node, and returns whether it found anything."""

    kind: str
    parse: Callable[[Document, Node], bool]
    keys: tuple[str, ...] = ()  # the live observations that it reads, as shell patterns
    marker: str | None = None  # a regular expression that a user's file must match to reach this parser
    title: str | None = None  # its name in the list of supported inputs
    # From a large log, the parser gets the lines that hold one of `words` and match the marker. `keeps` says how much
    # is kept: the command's whole "output", all such "rows", the first and last such "line", or "samples" of each
    # wording. For a job's speed it is an even sample of "steps", the latest "reports" with their rows, or "records".
    words: tuple[str, ...] = ()
    keeps: Keeps = "output"
    # Literal parts of the marker, one of which is in every match. Text without any is skipped without compiling the
    # marker.
    signs: tuple[str, ...] = ()
    signs_in_any_case: bool = False  # then they are in lower case

    def wants(self, document: Document, text: str) -> bool:
        if document.pasted:
            searched = text.casefold() if self.signs_in_any_case else text
            if self.marker is None or (self.signs and not any(map(searched.__contains__, self.signs))):
                return False
            return re.search(self.marker, text, re.MULTILINE) is not None
        return _is_among(document.observation.key, self.keys)


def _is_among(key: str, patterns: tuple[str, ...]) -> bool:
    """fnmatch compiles each pattern, which costs more than all the matching, so first compare how they begin."""
    if not key.startswith(beginnings := _beginnings(patterns)):
        return False
    fitting = (each for each, beginning in zip(patterns, beginnings, strict=True) if key.startswith(beginning))
    return key in patterns or any(fnmatchcase(key, each) for each in fitting if not _WILDCARDS.isdisjoint(each))


@cache
def _beginnings(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple("".join(takewhile(lambda character: character not in _WILDCARDS, each)) for each in patterns)
