"""Translates what was stored in English, such as the reason that a collector wrote into a recording."""

import re
import string
from collections.abc import Iterable
from functools import cache

from nodetriage.base import language
from nodetriage.base.language import translatable

_LEAST_WORDING = 12  # the fewest characters of fixed text in a template; a shorter one could match other text by chance
_LONGEST = 2000
# The system's own words for the usual reasons why a file cannot be used.
SYSTEM_ERRORS = (
    translatable("No such file or directory"),
    translatable("Permission denied"),
    translatable("Is a directory"),
    translatable("Not a directory"),
    translatable("No space left on device"),
    translatable("Read-only file system"),
)
_PARTS = ("commands", "fixes")  # the catalogue parts whose texts are stored


def retold(text: str) -> str:
    """Translate `text` by finding the template that `tr` made it from. Other text, such as a tool's, is unchanged."""
    if (current := language.current()) == language.ENGLISH or not text or len(text) > _LONGEST:
        return text
    if " " in text and (whole := language.of_the_interface(text)) != text:  # a single word may be a name or a value
        return whole
    for template, literals in _templates(current):
        if all(each in text for each in literals) and (fields := _fields(template, text)):
            plain = re.sub(r"\{(\w+):[^}]*\}", r"{\1}", language.tr(template))  # its numbers are text by now
            return language.filled(plain, {name: retold(value) for name, value in fields.items()})
    head, semicolon, rest = text.rpartition("; ")
    if semicolon and (hint := language.of_the_interface(semicolon + rest)) != semicolon + rest:
        return retold(head) + hint
    head, colon, rest = text.partition(": ")  # as in `PATH: reason`
    return f"{retold(head)}: {retold(rest)}" if colon and text.count(colon) < 4 else text


def retold_name(name: str, templates: Iterable[str]) -> str:
    """Translate a name that is a key and so stays English, such as `module efa` by the template `module {name}`."""
    if (whole := language.of_the_interface(name)) != name:
        return whole
    found = ((template, _fields(template, name)) for template in templates)
    return next((language.tr(template, **fields) for template, fields in found if fields), name)


@cache
def _templates(of: str) -> list[tuple[str, list[str]]]:
    """Return the templates with their fixed parts, those with the most fixed text first."""
    texts = (text for part in _PARTS for text in language.english_texts(of, part) if "{" in text and "!r}" not in text)
    found = [(text, [literal for literal, *_ in string.Formatter().parse(text)]) for text in texts]
    return sorted((each for each in found if _wording(each) >= _LEAST_WORDING), key=_wording, reverse=True)


def _wording(template: tuple[str, list[str]]) -> int:
    return sum(map(len, template[1]))


def _fields(template: str, text: str) -> dict[str, str] | None:
    parts = list(string.Formatter().parse(template))
    pattern = "".join(re.escape(literal) + "(.*?)" * bool(name) for literal, name, *_ in parts)
    found = re.fullmatch(pattern, text)
    return dict(zip((name for _, name, *_ in parts if name), found.groups(), strict=True)) if found else None
