"""Finds where a shell's quotes and substitutions end, and expands words."""

import re
from collections.abc import MutableMapping

from nodetriage.base.patterns import lazy
from nodetriage.knowledge.variables import WITHHELD
from nodetriage.parse.job.choices import UNKNOWN, alternatives, choice

_HOME = "/home/user"  # any absolute path serves for an expanded ~
_MAX_VALUE = 2**16
_MAX_DEPTH = 20
_CLOSERS = {"'": "'", "$'": "$'", '"': '"', "`": "`", "(": ")", "$(": ")", "<(": ")", ">(": ")", "${": "}"}
_NESTED = r"""\\.|\$[({]|[`"]"""
# For each closing mark: the tokens that matter before it.
_INSIDE = {
    "'": lazy("'"),
    "$'": lazy(r"\\.|'", re.DOTALL),
    "`": lazy(r"\\.|`", re.DOTALL),
    '"': lazy(_NESTED, re.DOTALL),
    "}": lazy(rf"{_NESTED}|'[^'\n}}]*'|\}}", re.DOTALL),
    ")": lazy(rf"""{_NESTED}|['()]|(?<=\s)#[^\n]*|<<-? *["']?([A-Za-z_]\w*)\b.*?\n\s*\1\b""", re.DOTALL),
}
# A placeholder for a template engine or the reader to fill in.
BLANK = r"\$?\{\{.{0,300}?\}\}|(?<!<)<[A-Za-z](?:[\w./ -]{0,60}\w)?>"
_REFERENCE = r"\$(?:[A-Za-z_]\w*|[\d@*#?$!])"
_PART = lazy(rf"""(?P<blank>{BLANK})|\$[({{']|["'`]|[<>]\(|{_REFERENCE}|\\[\s\S]|(?<==)~(?=/|$)""")
_PART_IN_QUOTES = lazy(rf"""(?P<blank>{BLANK})|\$[({{]|`|{_REFERENCE}|\\[$`"\\\n]""")
_BRACED = lazy(r"\$\{(\w+|[@*])(?:\[[@*]\])?(?:(:?)([-=+?])(.*))?\}", re.DOTALL)
_PRINTED = lazy(r"""\$\(\s*cat\s*<<-?\s*(["']?)(\w+)\1\n(.*)\n\s*\2\s*\)""", re.DOTALL)


def closing(text: str, opener: str, start: int, limit: int) -> int | None:
    """Return the position after the mark that closes `opener`. The search begins at `start`, just after the opener."""
    awaited = [_CLOSERS[opener]]
    while found := _INSIDE[awaited[-1]].search(text, start, limit):
        start = found.end()
        if found[0] == awaited[-1][-1]:
            awaited.pop()
            if not awaited:
                return start
        elif found[0] in _CLOSERS:
            awaited.append(_CLOSERS[found[0]])
    return None


def expand(raw: str, known: MutableMapping[str, str], quoted: bool = False, depth: int = 0) -> str:
    """Expand a shell word. With `quoted`, read it as if it were in double quotes."""
    parts, position, size = [], 0, 0
    while found := (_PART_IN_QUOTES if quoted else _PART).search(raw, position):
        end = closing(raw, found[0], found.end(), len(raw)) if found[0] in _CLOSERS else found.end()
        is_blank = found["blank"] or end is None or depth > _MAX_DEPTH
        parts += [raw[position : found.start()], UNKNOWN if is_blank else _part(raw[found.start() : end], known, depth)]
        position, size = end or len(raw), size + len(parts[-1])
        if size > _MAX_VALUE:
            return UNKNOWN
    return "".join([*parts, raw[position:]]).replace(WITHHELD, UNKNOWN)


def _part(text: str, known: MutableMapping[str, str], depth: int) -> str:
    if text[0] == "'":
        return text[1:-1]
    if text[0] == '"':
        return expand(text[1:-1], known, True, depth + 1)
    if text[0] in "\\~":
        return _HOME if text == "~" else text[1].strip("\n")
    if text.startswith("$'"):
        return UNKNOWN if "\\" in text else text[2:-1]
    if printed := _PRINTED.fullmatch(text):
        return printed[3] if printed[1] else expand(printed[3], known, True, depth + 1)
    if not (reference := _BRACED.fullmatch(text if text[1] == "{" else f"{text[0]}{{{text[1:]}}}")):
        return UNKNOWN
    name, colon, operator, word = reference.groups()
    value = known.get(name, _HOME if name == "HOME" else UNKNOWN)
    if operator in (None, "?"):
        return value
    other = expand(word, known, depth=depth + 1)
    if operator == "+":
        return UNKNOWN if UNKNOWN in value else other if value or not colon else ""
    if value == UNKNOWN:  # the script's caller sets it
        value = choice([UNKNOWN, other])
    elif colon and "" in (options := alternatives(value)):
        value = choice(option or other for option in options)
    if operator == "=":
        known[name] = value
    return value
