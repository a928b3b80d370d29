"""Makes text from a node or a file safe to show, and formats lists and counts."""

import re
from collections.abc import Iterable
from ipaddress import ip_address

from nodetriage.base.language import ENGLISH, current, of_the_interface, tr
from nodetriage.base.patterns import lazy

Version = tuple[int, ...]

_ESCAPE_SEQUENCE = lazy(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours and cursor movement
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # titles, links, clipboard writes
    r"|\x1b[ -/]*[0-~]"
)
_INVISIBLE = lazy(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff]")
# Colour codes whose escape byte a browser, a pager, syslog or JSON has dropped or spelt out.
_SPELT_COLOUR = lazy(
    r"(?:\^\[|\ufffd|\u241b|#033|\\+(?:x1[bB]|033|e|u001[bB]))\[[\d;]*[mK]|\[\d{1,2}(?:;\d{1,3})*m(?:\[K)?|\[m\[K"
)
_SPACE_AFTER_SENTENCE = lazy("(?<=[\u3002\uff1b\uff1f]) ")
_COLOUR_ENDS = ("[m", "[K", *(f"{digit}m" for digit in range(10)))
_WITHOUT_NUMBERS = str.maketrans("", "", "0123456789abcdef ")


def printable(text: str) -> str:
    """Drop escape sequences, control characters and direction overrides. Tabs and newlines stay."""
    if text.replace("\n", "").isprintable():
        return text
    return _INVISIBLE.sub("", _ESCAPE_SEQUENCE.sub("", text))


def without_colours(text: str) -> str:
    """Drop colours, other escape sequences, and the zero-width characters that a web page leaves in a word."""
    text = _ESCAPE_SEQUENCE.sub("", text) if "\x1b" in text or "\x9b" in text else text
    for unseen in "\u200b\u200c\u200d\u2060\ufeff":
        text = text.replace(unseen, "")
    return _SPELT_COLOUR.sub("", text) if any(end in text for end in _COLOUR_ENDS) else text


def one_line(text: str, limit: int = 300) -> str:
    line = joined_sentences(printable(text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def shape(text: str) -> str:
    """Remove the numbers, so that lines that differ only in their numbers become equal."""
    return text.translate(_WITHOUT_NUMBERS)


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Format a count. The whole of "{number} GPU" is translated, since Chinese puts a measure word between the two."""
    if (phrase := of_the_interface(english := "{number} " + noun)) != english:
        return phrase.format(number=number)
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def series(items: Iterable[object], limit: int = 8) -> str:
    """Join items as `a, b and c`. A long list ends in `and 5 more`."""
    words = [str(item) for item in items]
    if len(words) > limit:
        words = [*words[: limit - 1], tr("{number} more", number=len(words) - limit + 1)]
    first, last = tr(", ").join(words[:-1]), "".join(words[-1:])
    return tr("{first} and {last}", first=first, last=last) if first and last else first or last


def joined_sentences(sentences: Iterable[str]) -> str:
    """Join with spaces, except that none follows the end of a Chinese sentence."""
    text = " ".join(sentences)
    return text if current() == ENGLISH else _SPACE_AFTER_SENTENCE.sub("", text)


def natural_order(name: str) -> list[tuple[int, str]]:
    """Sort key that puts mlx5_2 before mlx5_10."""
    parts = re.split(r"(\d{1,18})", name)
    return [(int(part), "") if position % 2 else (-1, part) for position, part in enumerate(parts)]


def suggestion(word: str, known: Iterable[str]) -> str:
    import difflib

    close = difflib.get_close_matches(word, list(known), n=3, cutoff=0.55)
    return tr(" Did you mean {close}?", close=tr(" or ").join(close)) if close else ""


def version_of(text: str | None) -> Version | None:
    """The numbers that `text` starts with: (2, 19, 3) for 2.19.3-1."""
    found = re.match(r"\s*([0-9]{1,9}(?:\.[0-9]{1,9}){0,4})", text or "")
    return tuple(map(int, found[1].split("."))) if found else None


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def size(number: int) -> str:
    unit = next((power for power in (3, 2, 1) if number >= 1024**power), 0)
    return f"{number / 1024**unit:.4g} {('bytes', 'KB', 'MB', 'GB')[unit]}"


def is_address(text: str) -> bool:
    try:
        return bool(ip_address(text))
    except ValueError:
        return False
