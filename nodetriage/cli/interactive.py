"""`nodetriage`, `open` and `demo`: the TUI, or the text report where there is no terminal."""

import functools
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click
from msgspec import structs

from nodetriage.base import language
from nodetriage.base.language import tr
from nodetriage.capture.model import Capture
from nodetriage.cli.options import has_terminal, open_inputs, profile_options, verbose_option
from nodetriage.collect.live import LiveNode
from nodetriage.knowledge.profile import Profile
from nodetriage.tui.settings import Settings


def tui_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the TUI's options and the profile's, and passes them on as one `settings`."""

    @click.option("--read-only", is_flag=True, help="Remove fixes from the TUI.")
    @click.option("--ascii", "ascii_only", is_flag=True, help="Draw the TUI in plain ASCII.")
    @verbose_option
    @profile_options
    @functools.wraps(command)
    def with_settings(
        *arguments: Any, profile: Profile, read_only: bool, ascii_only: bool, verbose: bool, **options: Any
    ) -> Any:
        return command(*arguments, settings=Settings(profile, read_only, ascii_only, verbose=verbose), **options)

    return with_settings


def can_draw() -> bool:
    return has_terminal() and os.environ.get("TERM", "") not in ("", "dumb", "unknown")


def speak_as_the_tui_can() -> None:
    """Switch to English if the locale is not UTF-8, since the TUI then draws in ASCII."""
    from nodetriage.tui.terminal import shows_unicode

    if not shows_unicode():
        language.use(language.ENGLISH)


def present(what: Capture | LiveNode, settings: Settings) -> int:
    if not can_draw():
        from nodetriage.cli.check import print_report

        return print_report(what, settings.profile, verbose=settings.verbose)
    from nodetriage.tui.app import run

    speak_as_the_tui_can()
    return run(what, settings)


@click.command("open")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...", type=click.Path(readable=False, allow_dash=True))
@tui_options
def open_(inputs: tuple[str, ...], settings: Settings) -> int:
    """Open recordings or saved output in the TUI."""
    capture = open_inputs(inputs)
    if "-" in inputs and sys.stdout.isatty():
        with suppress(OSError):  # the pipe is used up, so keys must come from the terminal itself
            os.dup2(os.open("/dev/tty", os.O_RDONLY), 0)
    rereadable = all(os.path.isfile(name) or os.path.isdir(name) for name in inputs)  # unlike a pipe
    return present(capture, structs.replace(settings, inputs=inputs if rereadable else ()))


@click.command()
@click.argument("name", metavar="[FIXTURE]", required=False)
@click.option("--list", "list_them", is_flag=True, help="Name the bundled nodes.")
@tui_options
def demo(name: str | None, list_them: bool, settings: Settings) -> int:
    """Open a bundled node in the TUI."""
    from nodetriage.fixtures import fixture, fixture_names, load_fixture

    if name and not list_them:
        return present(load_fixture(name.removeprefix("fixture:")), settings)
    if list_them or not can_draw():
        from nodetriage.cli.check import show

        width = max(map(len, fixture_names()))
        show(
            "".join(
                f"{each:<{width}}  {tr(fixture(each).label)}  {tr(fixture(each).teaches)}\n" for each in fixture_names()
            )
        )
        return 0
    from nodetriage.tui.app import run

    speak_as_the_tui_can()
    return run(None, settings)
