"""What every `bench` command does with its request: show the plan, or run it and report."""

import functools
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import one_line
from nodetriage.bench.plan import Request
from nodetriage.bench.session import LiveTest, Progress, exported_settings, plan_for
from nodetriage.capture import recording
from nodetriage.capture.model import Capture
from nodetriage.cli.check import FORMATS, print_report, show
from nodetriage.cli.options import (
    format_option,
    live_options,
    output_option,
    profile_options,
    refuse_to_overwrite,
    subject,
    verbose_option,
)
from nodetriage.collect.live import LiveNode
from nodetriage.engine.workbench import examine
from nodetriage.knowledge.profile import Profile
from nodetriage.render.charts import render_charts
from nodetriage.render.load_plan import render_plan, render_progress

_EXIT_REFUSED = 3
_CLEAR = "\r\x1b[K"


def load_test(command: Callable[..., dict[str, Any]]) -> Callable[..., Any]:
    """Add the shared options to a command that turns its own options into the fields of a Request."""

    @click.option("--dry-run", is_flag=True, help="Show the commands, and run none. With INPUT, for that node.")
    @click.option("--force", is_flag=True, help="Run the test even on a busy node.")
    @click.option("--timeout", type=click.IntRange(1, 86400), metavar="SECONDS", help="How long one command may take.")
    @format_option(FORMATS)
    @verbose_option
    @output_option("Save the node and the results as a recording.", required=False)
    @profile_options
    @live_options
    @functools.wraps(command)
    def run(
        *,
        dry_run: bool,
        force: bool,
        timeout: int | None,
        form: str,
        verbose: bool,
        output: Path | None,
        profile: Profile,
        root: Path | None,
        deadline: float,
        inputs: tuple[str, ...],
        **own: Any,
    ) -> int:
        request = Request(**command(**own), force=force, timeout=timeout or 0, environment=exported_settings())
        if inputs and not dry_run:
            raise UsageError(
                tr(
                    "{inputs}: a load test runs only on a live node. Add --dry-run to see the plan for an input",
                    inputs=inputs[0],
                )
            )
        if dry_run and (output or form != "text"):
            raise UsageError(tr("--dry-run has no results, so it takes neither -o nor --format"))
        what = subject(inputs, root, deadline)
        if isinstance(what, Capture):
            show(render_plan(plan_for(examine(what, (), profile).node, request)))
            return 0
        if output:
            _require_writable(output)
        test = LiveTest(what, request, profile, threading.Event())
        if dry_run:
            show(render_plan(test.plan))
            return 0
        return _run(test, what, profile, form, output, verbose)

    return run


def _require_writable(output: Path) -> None:
    """Check before the test that its output can be written."""
    refuse_to_overwrite(output, ())
    if not (output.parent.is_dir() and os.access(output.parent, os.W_OK)):
        raise UsageError(
            tr(
                "{output} cannot be written: {parent} is not a folder that you may write to",
                output=output,
                parent=output.parent,
            )
        )


def _run(test: LiveTest, live: LiveNode, profile: Profile, form: str, output: Path | None, verbose: bool) -> int:
    test.require_programs()
    if obstacles := test.obstacles():
        lines = [
            *(tr("Refused: {each}", each=one_line(each, 1000)) for each in obstacles),
            tr("--force runs it anyway."),
        ]
        _say("".join(f"{line}\n" for line in lines))
        return _EXIT_REFUSED
    with _progress() as tell:
        results = test.run(tell)
    capture = live.collect().updated(results)  # read again, for errors that the load has caused
    if form == "text":
        show(render_charts(examine(capture, (), profile).node))
    code = print_report(capture, profile, form, verbose=verbose)
    try:
        if output:
            recording.save(capture, output)
    except OSError as error:
        raise UsageError(
            tr("{output} could not be written: {strerror}", output=output, strerror=error.strerror)
        ) from error
    return code


def _say(text: str) -> None:
    with suppress(OSError):
        click.echo(text, err=True, nl=False, color=True)


@contextmanager
def _progress() -> Iterator[Callable[[Progress], None]]:
    """Print a line for each stage. On a terminal, also count the seconds."""
    on_terminal, stage = bool(sys.stderr and sys.stderr.isatty()), ""

    def tell(progress: Progress) -> None:
        nonlocal stage
        if on_terminal:
            line = one_line(render_progress(progress), max(20, shutil.get_terminal_size().columns - 1))
            _say(("\n" if stage not in ("", progress.stage) else _CLEAR) + line)
        elif stage != progress.stage:
            _say(one_line(progress.stage) + "\n")
        stage = progress.stage

    try:
        yield tell
    finally:
        _say("\n" * on_terminal)
