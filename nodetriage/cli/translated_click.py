"""click's help and errors in Chinese. An English run does not import this."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module

import click

from nodetriage.base.cells import cells, padded, wrap_chinese
from nodetriage.base.language import tr, translatable

_MODULES = ("core", "exceptions", "formatting", "parser", "types")
_WIDEST_TERM = 30
# Only these texts are looked up, because click also passes gettext some texts that are not literals.
WORDS = (
    translatable("Usage:"),
    translatable("Options"),
    translatable("Commands"),
    translatable("required"),
    translatable("default: {default}"),
    translatable("Error: {message}"),
    translatable("Try '{command} {option}' for help."),
    translatable("Missing command."),
    translatable("Missing argument"),
    translatable("Missing option"),
    translatable("No such command {name!r}."),
    translatable("No such option {name!r}."),
    translatable("Did you mean {possibility}?"),
    translatable("(Did you mean one of: {possibilities}?)"),
    translatable("Invalid value: {message}"),
    translatable("Invalid value for {param_hint}: {message}"),
    translatable("Got unexpected extra argument ({args})"),
    translatable("Got unexpected extra arguments ({args})"),
    translatable("Option {name!r} does not take a value."),
    translatable("Option {name!r} requires an argument."),
    translatable("{value!r} is not one of {choices}."),
    translatable("{value!r} is not a valid {number_type}."),
    translatable("{value} is not in the range {range}."),
    translatable("{name} {filename!r} does not exist."),
    translatable("{name} {filename!r} is a file."),
    translatable("{name} {filename!r} is a directory."),
    translatable("{name} {filename!r} is not readable."),
)


def paragraphs(text: str) -> list[str]:
    """Split a help text into paragraphs, as the catalogue holds them."""
    return [" ".join(each.split()) for each in text.split("\n\n") if each.strip()]


class _Formatter(click.HelpFormatter):
    def __init__(self, width: int | None = None, max_width: int | None = None) -> None:
        super().__init__(width=10_000)  # so that click cuts no text short before it is looked up
        self._cells = max(50, min(shutil.get_terminal_size().columns, 80) - 2)

    def write_text(self, text: str) -> None:
        indent = " " * self.current_indent
        wrapped = ("\n".join(wrap_chinese(tr(each), self._cells, indent, indent)) for each in paragraphs(text))
        self.write("\n\n".join(wrapped) + "\n")

    def write_dl(self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2) -> None:
        terms = [(" " * self.current_indent + term, text) for term, text in rows]
        column = min(max(cells(term) for term, _ in terms), _WIDEST_TERM + self.current_indent) + col_spacing
        for term, text in terms:
            if cells(term) + col_spacing > column:
                self.write(term + "\n")
                term = ""
            own, bracket, extra = text.partition("  [")
            lines = wrap_chinese(tr(own) + bracket + extra, self._cells, padded(term, column), " " * column)
            self.write("".join(line.rstrip() + "\n" for line in lines))


def _word(text: str) -> str:
    return tr(text) if text in WORDS else text


def _counted(one: str, several: str, number: int) -> str:
    return _word(one if number == 1 else several)


@contextmanager
def translated_click() -> Iterator[None]:
    """Patch click's gettext calls, which follow only the environment and so would ignore --lang."""
    changes: list[tuple[object, str, object]] = [(click.Context, "formatter_class", _Formatter)]
    for module in (import_module(f"click.{name}") for name in _MODULES):
        changes += [
            (module, name, new) for name, new in (("_", _word), ("ngettext", _counted)) if hasattr(module, name)
        ]
    before = [(owner, name, getattr(owner, name)) for owner, name, _ in changes]
    try:
        for change in changes:
            setattr(*change)
        yield
    finally:
        for change in before:
            setattr(*change)
