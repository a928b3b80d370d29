"""The commands `open` and `demo`."""

import os
import sys
from contextlib import suppress

import click
from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.cli.interactive import can_draw, present, speak_as_the_tui_can, tui_options
from nodetriage.cli.options import open_inputs
from nodetriage.tui.settings import Settings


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
