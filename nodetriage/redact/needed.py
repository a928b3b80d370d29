"""Chooses the lines that a redacted recording needs: those that parsers and the catalogue use, and their context."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum

from msgspec import Struct, structs

from nodetriage.base.patterns import lazy
from nodetriage.capture.model import Capture
from nodetriage.diagnose.report import Report
from nodetriage.facts.document import Document, Quote
from nodetriage.parse.logs.reader import FOLLOWING_LINES, LogReader
from nodetriage.parse.parser import Parser
from nodetriage.parse.split.passages import passages

_AROUND, _AT_EACH_END = 2, 10
_SCRIPT = "job-settings"
_TIMED = lazy(r".{0,40}?(?:\d\d:\d\d:\d\d|\d\.\d{6}\])")
# A line of a tool's output: indented, in columns, or a key with its value.
_OF_A_TOOL = lazy(r"$|[\s|+=<#{}\[\]\"*/-]|.*\S(?:  |\t)|[\w ()./#,-]{1,50}(?::| =)(?: |$)|\S+$|[0-9a-f:.]{7,12} ")
_OF_THE_SHELL = lazy(
    r"\s*(?:#!|#(?:SBATCH|PBS|BSUB)|(?:if|then|elif|else|fi|for|while|until|do|done|case|esac|function|source|\.|set|unset"
    r"|exit|EOF)(?:[\s;]|$)|[{}()]|;;|[\w*|\"-]+\)|\w+ ?\(\))"
)
_SET = lazy(r"\s*(?:(?:export|local|readonly|declare(?: -\w+)?) +)?(\w+)\+?=")
_REFERENCE = lazy(r"\$[{(]{0,2}(\w+)")


class Extent(IntEnum):
    LEAST = 0
    MORE = 1  # also room for the catalogue's longest message, the file's ends, and every line with a time
    ALL = 2


def quoted_lines(report: Report) -> dict[str, set[int]]:
    """Return, by source, the numbers of the lines that any fact or finding is based on."""
    lines: dict[str, set[int]] = {}
    waiting: list[object] = [report]
    visited: set[int] = set()
    while waiting:
        if isinstance(item := waiting.pop(), Quote):
            lines.setdefault(item.source, set()).add(item.line)
        elif not isinstance(item, (str, int, float, Document, Capture)) and id(item) not in visited:
            visited.add(id(item))
            waiting += _parts(item)
    return lines


def _parts(item: object) -> Iterable[object]:
    if isinstance(item, Struct):
        return structs.astuple(item)
    if isinstance(item, dict):
        return item.values()
    return item if isinstance(item, (list, tuple, set, frozenset)) else ()


def needed(document: Document, quoted: set[int], parsers: Sequence[Parser], extent: Extent) -> set[int]:
    """Return the indexes of the lines to keep. `parsers` are those that recognised the file."""
    every = range(len(document.lines))
    if extent is Extent.ALL:
        return set(every)
    kept = {at for at in every if document.line_number(at) in quoted}
    for passage in passages(document):
        order, part = sorted(passage.lines), document.part(passage.lines)
        own = {at for at, index in enumerate(order) if index in kept}
        own = _of_a_passage(part, own, parsers, extent)
        # Its first line is the prompt that names the host and the command.
        kept |= {order[at] for at in own} | ({order[0]} if own and re.search(r"[#$] |>>$", part.lines[0]) else set())
    if extent is Extent.MORE:
        kept |= {*every[:_AT_EACH_END], *every[-_AT_EACH_END:]} | {
            at for at in every if _TIMED.match(document.lines[at])
        }
    return kept


def _of_a_passage(part: Document, quoted: set[int], parsers: Sequence[Parser], extent: Extent) -> set[int]:
    lines, kept = part.lines, set(quoted)
    for parser in (parser for parser in parsers if parser.marker and parser.kind != _SCRIPT):
        marker = re.compile(parser.marker or "", re.MULTILINE)
        marked = {
            at for at, line in enumerate(lines) if any(word in line for word in parser.words) or marker.search(line)
        }
        kept |= _with_their_output(lines, marked) if parser.keeps in ("output", "reports") else marked
    for record in LogReader(part).records():
        matches = filter(None, (record.meaning.match, *record.meaning.events))
        is_mark = all(each.signature.role in ("step", "progress", "start", "success", "ignored") for each in matches)
        around = 0 if is_mark else FOLLOWING_LINES if extent is Extent.MORE else _AROUND
        kept.update(range(max(0, record.index - around), min(len(lines), record.index + around + 1)))
        kept.update(() if is_mark else _traceback(lines, record.index))
    return _as_a_script(lines, kept) if any(parser.kind == _SCRIPT for parser in parsers) else kept


def _with_their_output(lines: list[str], marked: set[int]) -> set[int]:
    """Extend the marked lines to a tool's whole output, in which a later version may find more.

    Stop at a log or prose.
    """
    kept = set(marked)
    for start in marked:
        for step in (-1, 1):
            at = start + step
            while 0 <= at < len(lines) and at not in kept and _is_output(lines[at]):
                kept.add(at)
                at += step
    return kept


def _is_output(line: str) -> bool:
    return bool(_OF_A_TOOL.match(line)) and (line.startswith((" ", "\t", "|")) or not _TIMED.match(line))


def _traceback(lines: list[str], index: int) -> Iterator[int]:
    for step in (-1, 1):
        at = index + step
        while 0 <= at < len(lines) and lines[at].startswith(("  ", "\t", "frame #")):
            yield at
            at += step


def _as_a_script(lines: list[str], kept: set[int]) -> set[int]:
    """Extend a script's kept lines to its branches, whole commands, and the variables that those commands use."""
    kept = kept | {at for at, line in enumerate(lines) if _OF_THE_SHELL.match(line)}
    setting: dict[str, list[int]] = {}
    for at, line in enumerate(lines):
        if found := _SET.match(line):
            setting.setdefault(found[1], []).append(at)
    waiting = list(kept)
    while waiting:
        at = waiting.pop()
        more = [each for name in _REFERENCE.findall(lines[at]) for each in setting.pop(name, ())]
        more += [at + 1] * (lines[at].endswith("\\") and at + 1 < len(lines))
        more += [at - 1] * (at > 0 and lines[at - 1].endswith("\\"))
        waiting += set(more) - kept
        kept.update(more)
    return kept
