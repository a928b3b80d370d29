"""Measures, pads and wraps text in a terminal's cells. A Chinese character takes two."""

import unicodedata
from collections.abc import Iterator

from nodetriage.base.language import HAN
from nodetriage.base.patterns import lazy
from nodetriage.base.text import joined_sentences

_HAS_HAN = lazy(f"[{HAN}]")
OPENS = "\uff08\u201c\u2018\u300a\u300c\u3010"
CLOSES = "\uff09\u201d\u2019\u300b\u300d\u3011\uff0c\u3002\u3001\uff1b\uff1a\uff1f\uff01"
# What stays on one line: a command in backticks, a Latin word or a character, with the punctuation around it.
_PIECE = lazy(rf"\s*[{OPENS}]*(?:(?:`[^`]+`|[^\s{HAN}])+|\S[,.;:)]*)[{CLOSES}]*")


def has_chinese(text: str) -> bool:
    return not text.isascii() and bool(_HAS_HAN.search(text))


def cells(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def padded(text: str, width: int) -> str:
    return text + " " * (width - cells(text))


def wrap_chinese(text: str, width: int, first: str = "", later: str = "") -> Iterator[str]:
    """Wrap text, starting the first line with `first` and the rest with `later`. A long command stays whole."""
    line, is_empty = first, True
    for piece in _PIECE.findall(joined_sentences(text.split())):
        if not is_empty and cells(line + piece) > width and piece.lstrip()[0] not in CLOSES:
            yield line
            line, piece = later, piece.lstrip()
        line, is_empty = line + piece, False
    yield line
