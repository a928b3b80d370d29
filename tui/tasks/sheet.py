"""A task as data: a form, and a function from its values to a page."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from rich.console import RenderableType

from nodetriage.base.language import translatable

Values = dict[str, str]
Tell = Callable[[str], object]  # reports the work's progress
YES, NO = translatable("yes"), translatable("no")


class Field(Struct, frozen=True):
    name: str
    label: str
    hint: str
    value: str = ""  # the initial value; with choices, the first by default
    choices: Sequence[str] = ()  # none for free text
    when: Callable[[Values], object] | None = None
    is_fresh: bool = False  # always start with `value`, whatever was typed last time


class Outcome(Struct, frozen=True):
    text: str
    tone: str = "info"


Close = Callable[[Outcome | None], object]  # ends a sheet whose work another screen has done


class File(Struct, frozen=True):
    name: str  # the suggested file name
    text: str
    saved: "Callable[[Path], Page | None] | None" = None  # gives the page that replaces this one


class Page(Struct, frozen=True):
    body: Sequence[RenderableType]
    outcome: Outcome | None = None
    file: File | None = None  # Enter saves it
    then: Callable[[Close], object] | None = None  # or Enter opens another screen


class Sheet(Struct, frozen=True):
    title: str
    fields: Sequence[Field]
    work: Callable[[Values, Tell], Page]  # runs in a thread, and raises UsageError to refuse
    # If set, this text is shown until Enter starts the work. Otherwise the page updates with every key.
    about: str = ""
