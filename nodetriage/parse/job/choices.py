"""Represents text with parts that are known only when the script runs.

Such a part is written as UNKNOWN. If it is one of a few texts, those follow it, encoded in a private range of Unicode.
A choice therefore stays part of one word through quoting, splitting and inner shells.
"""

from collections.abc import Iterable
from itertools import islice, product, takewhile

from nodetriage.base.patterns import lazy

UNKNOWN = "\0"
MAX_OPTIONS = 16
_MAX_LENGTH = 2**15
_PRIVATE = 0xF0000
_BETWEEN = "\1"
_CHOICE = lazy("\0([\U000f0000-\U000fffff]+)")
_LIST = lazy(r"\s|\w=")
_WORD = lazy(r"\s*\S+")


def choice(options: Iterable[str]) -> str:
    """Return a text that stands for any one of the options."""
    texts = list(dict.fromkeys(options))
    if len(texts) < 2:
        return "".join(texts)
    if sum(map(len, texts)) > _MAX_LENGTH:
        return UNKNOWN
    if not any(map(_is_list, texts)):
        return _packed([each for text in texts for each in alternatives(text)])
    # Words that a branch adds to a command leave its first words certain.
    alike = takewhile(lambda words: len(set(words)) == 1, zip(*map(_WORD.findall, texts), strict=False))
    start = "".join(words[0] for words in alike)
    return start + _packed([without_choices(text[len(start) :]) for text in texts])


def alternatives(text: str) -> list[str]:
    """Return the values that the text may have. Each can still contain UNKNOWN."""
    parts = [_options(part) if at % 2 else [part] for at, part in enumerate(_CHOICE.split(text))]
    return ["".join(each) for each in islice(product(*parts), MAX_OPTIONS + 1)]


def without_choices(text: str) -> str:
    return _CHOICE.sub(UNKNOWN, text)


def lists_in(text: str) -> int:
    """Return the largest number of options in any choice between lists of words, or 0 if there is none."""
    found = map(_options, _CHOICE.findall(text))
    return max((len(options) for options in found if any(map(_is_list, options))), default=0)


def picked(text: str, number: int) -> str:
    """Resolve each choice between lists of words by taking its option with this number."""

    def pick(packed: str) -> str:
        options = _options(packed)
        return options[min(number, len(options) - 1)] if any(map(_is_list, options)) else UNKNOWN + packed

    return _CHOICE.sub(lambda found: pick(found[1]), text)


def _is_list(text: str) -> bool:
    return bool(_LIST.search(text))


def _packed(options: list[str]) -> str:
    options = list(dict.fromkeys(options))
    options = options if len(options) <= MAX_OPTIONS else [*options[: MAX_OPTIONS - 1], UNKNOWN]
    if len(options) == 1:
        return options[0]
    return UNKNOWN + "".join(chr(_PRIVATE + min(ord(each), 0xFFFD)) for each in _BETWEEN.join(options))


def _options(packed: str) -> list[str]:
    return "".join(chr(ord(each) - _PRIVATE) for each in packed).split(_BETWEEN)
