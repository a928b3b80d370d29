"""The language of texts for people. Output for programs is always made in English."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gettext import NullTranslations

ENGLISH = "en"
CHINESE = "zh_CN"
LANGUAGES = (ENGLISH, CHINESE)
FOLDER = Path(__file__).parents[1] / "locale"
ROWS = "rows"  # the catalogue part for the knowledge tables, which is large and may lack translations
HAN = "\u3000-\u303f\u3400-\u9fff\uff00-\uff60"  # with the full-width punctuation, for a character class
FULL_STOPS = ".\N{IDEOGRAPHIC FULL STOP}"
_BESIDE_FIELD = "\ufdd0"  # a noncharacter, which Unicode reserves for a program's own use

_of_the_process = ENGLISH  # global, so that every thread has it
_for_now: ContextVar[str | None] = ContextVar("language", default=None)


def use(language: str) -> None:
    global _of_the_process
    _of_the_process = language


def current() -> str:
    return _for_now.get() or _of_the_process


@contextmanager
def speaking(language: str) -> Iterator[None]:
    """Use this language in this thread only. A report is worded when it is made, so make it inside the block."""
    token = _for_now.set(language)
    try:
        yield
    finally:
        _for_now.reset(token)


@cache
def _part(language: str, name: str) -> "NullTranslations":
    from gettext import GNUTranslations

    with (FOLDER / language / f"LC_MESSAGES/{name}.mo").open("rb") as file:
        return GNUTranslations(file)


@cache
def _interface(language: str) -> "NullTranslations":
    """Load every catalogue part but the rows. Order does not matter: a test makes them agree on shared texts."""
    first, *others = (_part(language, path.stem) for path in (FOLDER / language).glob("*/*.mo") if path.stem != ROWS)
    for each in others:
        first.add_fallback(each)
    return first


def of_the_interface(text: str) -> str:
    """Translate a text that may well have no translation, without loading the large catalogue of rows."""
    return text if (language := current()) == ENGLISH else _interface(language).gettext(text)


def english_texts(language: str, part: str) -> list[str]:
    """Return the English texts of one part that have a translation and no plural."""
    return [each for each in vars(_part(language, part))["_catalog"] if isinstance(each, str)]


class _InSense(str):
    sense: str


def in_sense(sense: str, text: str) -> str:
    """Marks a text whose English has several meanings, for `tr`: `tr(in_sense("PCIe", "switch"))`.

    The sense is gettext's context.
    """
    marked = _InSense(text)
    marked.sense = sense
    return marked


def _translated(text: str, language: str) -> str:
    if isinstance(text, _InSense):
        return str(_interface(language).pgettext(text.sense, text))
    found = _interface(language).gettext(text)
    return _part(language, ROWS).gettext(text) if found is text else found


def with_labels(text: str) -> str:
    """Translate the words in devices' labels. A label is part of a finding's key, so it is made in English."""
    for pattern, template in _LABELS.items() if current() != ENGLISH else ():
        text = re.sub(pattern, of_the_interface(template).format(r"\1", r"\2"), text)
    return text


def filled(template: str, fields: dict[str, object]) -> str:
    """Fill in a translation's fields. The space beside a field is for Latin text, so drop it for a Chinese value."""
    fields = {name: with_labels(value) if isinstance(value, str) else value for name, value in fields.items()}
    text = template.replace(" {", _BESIDE_FIELD + "{").replace("} ", "}" + _BESIDE_FIELD).format(**fields)
    return re.sub(f"(?<=[{HAN}]){_BESIDE_FIELD}(?=[{HAN}])", "", text).replace(_BESIDE_FIELD, " ")


def tr(text: str, /, **fields: object) -> str:
    """Translate, as in `tr("{gpu} is lost", gpu=label)`. Pass text from a node or a file only as a field."""
    if text and (language := current()) != ENGLISH:
        text = _translated(text, language)
        return filled(text, fields) if fields else text
    return text.format(**fields) if fields else str(text)


def tr_n(one: str, several: str, number: int, /, **fields: object) -> str:
    """Translate a sentence that depends on a number, which is also its field `{number}`."""
    if (language := current()) != ENGLISH:
        return filled(_interface(language).ngettext(one, several, number), {"number": number, **fields})
    return (one if number == 1 else several).format(number=number, **fields)


def translatable(text: str) -> str:
    """Marks a constant for the catalogue. It stays English until it is given to `tr`."""
    return text


_LABELS = {
    r"NPU (\d+) chip (\d+)": translatable("NPU {0} chip {1}"),
    r"NPU port (\d+)": translatable("NPU port {0}"),
    r"^node (\S+)$": translatable("node {0}"),
    r"^the node$": translatable("the node"),
    r"^the pod$": translatable("the pod"),
}
