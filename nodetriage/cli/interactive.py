"""Starts the TUI, or prints the text report where there is no terminal."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from nodetriage.base import language
from nodetriage.capture.model import Capture
from nodetriage.cli.options import has_terminal, profile_options, verbose_option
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
