"""Chooses the language of a run: `--lang`, then NODETRIAGE_LANG, then the locale."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from itertools import takewhile

import click

from nodetriage.base import language
from nodetriage.base.errors import UsageError
from nodetriage.base.language import CHINESE, ENGLISH, tr

_NAMES = {"en": ENGLISH, "en_us": ENGLISH, "en_gb": ENGLISH, "zh": CHINESE, "zh_cn": CHINESE, "zh_sg": CHINESE}
_VARIABLE = "NODETRIAGE_LANG"
_WITHOUT_GLYPHS = r"linux(-.*)?|vt\d+|ansi"


def _named(name: str) -> str | None:
    """Return the language with this name, which may also be a locale such as zh_CN.UTF-8."""
    return _NAMES.get(name.partition(".")[0].partition("@")[0].lower().replace("-", "_"))


def _required(name: str, origin: str) -> str:
    if found := _named(name):
        return found
    raise UsageError(tr("{origin}: there is no language {name!r}. Give en, zh or zh_CN.", origin=origin, name=name))


def of_locale(environment: Mapping[str, str]) -> str:
    """Choose as GNU gettext does: the list in LANGUAGE comes first, but is ignored in the C locale."""
    locale = next(filter(None, map(environment.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "C")
    if locale.partition(".")[0] in ("C", "POSIX"):
        return ENGLISH
    return next(filter(None, map(_named, (environment.get("LANGUAGE") or locale).split(":"))), ENGLISH)


def _shows_chinese() -> bool:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        if not "\u4e2d".encode(stream.encoding or "utf-8", "ignore"):
            return False
    is_terminal = bool(sys.stdout and sys.stdout.isatty())
    return not (is_terminal and re.fullmatch(_WITHOUT_GLYPHS, os.environ.get("TERM", "")))


def choose(arguments: Sequence[str]) -> None:
    """Choose the language before click reads the arguments, so that its help and errors are translated too."""
    words = list(takewhile(lambda word: word != "--", arguments))
    given = [
        word.removeprefix("--lang=")
        for before, word in zip(["", *words], words, strict=False)
        if before == "--lang" or word.startswith("--lang=")
    ]

    def use(wanted: str) -> None:
        language.use(wanted if wanted != ENGLISH and "--ascii" not in words and _shows_chinese() else ENGLISH)

    use(of_locale(os.environ))
    if given:
        use([_required(name, "--lang") for name in given][-1])
    elif name := os.environ.get(_VARIABLE):
        use(_required(name, _VARIABLE))


def with_lang_option(command: click.Command) -> click.Command:
    """Lets the command, and those below it, accept the option that `choose` has read."""
    if not any(each.name == "lang" for each in command.params):
        description = "The language: en or zh. By default NODETRIAGE_LANG, or else the locale."
        command.params.append(click.Option(["--lang"], metavar="LANG", expose_value=False, help=description))
        for each in getattr(command, "commands", {}).values():
            with_lang_option(each)
    return command
