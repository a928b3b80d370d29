"""One way in which a secret is written down. Its pattern is compiled only for a text that holds one of its words."""

import re
from collections.abc import Callable, Sequence

from nodetriage.base.patterns import lazy
from nodetriage.inputs.secrets.names import looks_random
from nodetriage.knowledge.variables import WITHHELD

NAME = r"[A-Za-z_][\w.-]{0,99}"
# One word of a command line.
WORD = r"""(?:"[^"\n]{0,8000}"|'[^'\n]{0,8000}'|[^\s"'|;&<>\\]+)"""
_DIGITS_ALIKE = str.maketrans("0123456789", "1" * 10)
# These are common in logs, and only look like a secret's word.
_HARMLESS = (" tokens", "tokens/", "tokens_", "tokeniz", "task", "mask", "disk", "peak", "passed", "/pkey", " pkey")
Found = re.Match[str]


class Text:
    def __init__(self, content: str) -> None:
        self.content, self.lowered = content, _lowered(content)
        self._lacks: set[str] = set()
        self.keys: set[str] = set()  # withheld values that nothing else can be mistaken for

    def has(self, words: Sequence[str]) -> list[str]:
        found = [word for word in words if word not in self._lacks and word in self.lowered]
        self._lacks.update(set(words).difference(found))
        return found

    def becomes(self, content: str) -> None:
        if content != self.content:
            self.content, self.lowered = content, _lowered(content)

    def learn(self, value: str, unless_in: str = "") -> None:
        words = re.findall(r"""[^\s"',;\\]{10,}""", value)
        self.keys.update(word for word in words if word not in unless_in and looks_random(word))


def withheld(value: str) -> str:
    """Replace a value, keeping its quotes and line ends."""
    mark = value[0] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else ""
    return f"{mark}{WITHHELD}{mark}" + "\n" * value.count("\n")


class Rule:
    """A pattern with a group `value`. `hide` returns that group's replacement, or None if it is not a secret."""

    def __init__(
        self,
        words: Sequence[str],
        pattern: str,
        hide: Callable[[Found], str | None] = lambda found: withheld(found["value"]),
        spans_lines: bool = False,
    ) -> None:
        self._words, self._hide, self._spans_lines = words, hide, spans_lines
        self._pattern = lazy(pattern, re.MULTILINE | re.ASCII)

    def apply(self, text: Text) -> None:
        def replace(found: Found) -> str:
            if (new := self._hide(found)) is None:
                return found[0]
            if new != found["value"]:
                text.learn(found["value"], unless_in=new)
            start, end = found.span("value")
            return found.string[found.start() : start] + new + found.string[end : found.end()]

        if not (words := text.has(self._words)):
            return
        if self._spans_lines:
            text.becomes(self._pattern.sub(replace, text.content))
        else:
            text.becomes(
                on_lines_with(words, text.content, text.lowered, lambda line: self._pattern.sub(replace, line))
            )


def on_lines_with(words: Sequence[str], content: str, searched: str, change: Callable[[str], str]) -> str:
    """Change only lines with one of the words, which is far quicker than a pattern.

    `searched` is as long as `content`.
    """
    ends: dict[int, int] = {}
    for word in words:
        end = 0
        while (at := searched.find(word, end)) >= 0:
            end = searched.find("\n", at) + 1 or len(searched)
            ends[searched.rfind("\n", 0, at) + 1] = end
    parts, done = [], 0
    unchanged: set[str] = set()  # most lines of a log differ only in their numbers
    for start, end in sorted(ends.items()):
        line = content[start:end]
        if (shape := line.translate(_DIGITS_ALIKE)) in unchanged:
            continue
        if (new := change(line)) == line:
            unchanged.add(shape)
        parts += [content[done:start], new]
        done = end
    return "".join([*parts, content[done:]])


def _lowered(content: str) -> str:
    lowered = content.replace("\u0130", "i").lower()  # the one letter whose small form is longer
    for word in _HARMLESS:
        lowered = lowered.replace(word, "?" * len(word))
    return lowered
