"""The `check` command."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path

import click
from msgspec import structs

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.capture.model import Capture
from nodetriage.cli.options import (
    FOR_PEOPLE,
    LAYERED,
    comma_separated,
    format_option,
    inputs_argument,
    layers_of,
    live_options,
    open_inputs,
    output_option,
    pid_option,
    profile_options,
    sample_option,
    subject,
    verbose_option,
)
from nodetriage.collect.live import LiveNode
from nodetriage.diagnose.probe import Probe
from nodetriage.diagnose.report import EXIT_CODES
from nodetriage.engine.workbench import Triage, as_capture, examine, keep_counters, select_probes, triage
from nodetriage.knowledge.profile import Profile

# Each names a function in nodetriage.render, which is imported only when it is used.
FORMATS = {
    "text": "text.render_text",
    "json": "json_report.render_json",
    "markdown": "markdown.render_markdown",
    "junit": "junit.render_junit",
    "prometheus": "prometheus.render_prometheus",
    "status": "status.render_status",
}


def render(result: Triage, form: str, verbose: bool = False) -> str:
    module, _, name = FORMATS[form].partition(".")
    renderer = getattr(import_module(f"nodetriage.render.{module}"), name)
    return str(renderer(result, verbose) if form in FOR_PEOPLE else renderer(result))


def print_report(
    what: Capture | LiveNode,
    profile: Profile,
    form: str = "text",
    probes: list[Probe] | None = None,
    sample: float = 0,
    job_files: Sequence[str] = (),
    output: Path | None = None,
    verbose: bool = False,
    waits_for_extras: bool = False,
) -> int:
    if isinstance(what, LiveNode):
        what = structs.replace(what, waits_for_extras=waits_for_extras)
    if sample and isinstance(what, Capture):
        raise UsageError(tr("--sample reads a live node twice, so it cannot be given with inputs"))
    files = _job_files(job_files) if job_files else ()
    result = triage(as_capture(what, sample).updated(files), probes, profile)
    keep_counters(what, result.report)
    if output:
        from nodetriage.cli.report_file import write_report

        write_report(output, render(result, form, verbose), public=form == "prometheus")
    else:
        with fitting_the_terminal():
            show(render(result, form, verbose))
    return EXIT_CODES[result.report.verdict]


def _job_files(names: Sequence[str]) -> Capture:
    files = open_inputs(names)
    if files.containers:
        raise UsageError(
            tr(
                "--job {containers}: this is a recording, and not a job's script or manifest",
                containers=files.containers[0],
            )
        )
    if not examine(files, ()).node.jobs:
        raise UsageError(tr("--job {names}: found no setting of a job in it", names=names[0]))
    return files


def fitting_the_terminal() -> AbstractContextManager[None]:
    if not (sys.stdout and sys.stdout.isatty()):
        return nullcontext()
    import shutil

    from nodetriage.render.text import WIDTH, narrowed

    return narrowed(shutil.get_terminal_size((WIDTH, 0)).columns)


def show(text: str) -> None:
    """Print a result. A closed pipe, as with `| head`, does not change the exit code."""
    if not sys.stdout:
        return
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        sys.stdout = None
        if not isinstance(error, BrokenPipeError):
            raise UsageError(tr("the output could not be written: {reason}", reason=error.strerror)) from error


@click.command()
@inputs_argument
@format_option(FORMATS)
@verbose_option
@output_option("Write the report to this file, completely or not at all, and print nothing.", required=False)
@click.option(
    "--only",
    multiple=True,
    callback=comma_separated,
    metavar="PROBE",
    help="Run only these probes or groups, such as gpu.p2p or rdma.",
)
@click.option(
    "--skip",
    multiple=True,
    callback=comma_separated,
    metavar="PROBE",
    help="Leave these probes or groups out.",
)
@click.option(
    "--job",
    "job_files",
    multiple=True,
    metavar="FILE",
    help="Check this launch script, manifest or printenv output against the node.",
)
@pid_option
@sample_option
@profile_options
@live_options
def check(
    inputs: tuple[str, ...],
    form: str,
    verbose: bool,
    output: Path | None,
    only: list[str],
    skip: list[str],
    job_files: tuple[str, ...],
    pid: int | None,
    sample: float,
    profile: Profile,
    root: Path | None,
    deadline: float,
) -> int:
    """Examine this node, or saved output, and print a report.

    INPUT is a recording, a file, a folder, - for standard input, or fixture:NAME. With inputs, this
    machine is not read at all.

    Exits with 0 for ok, 1 for warning, 2 for critical, 3 for unknown and 64 for wrong usage.
    """
    if output := None if output == Path("-") else output:
        from nodetriage.cli.report_file import check_destination

        settings = [name for option in LAYERED for name in layers_of(option)]
        check_destination(output, [*inputs, *job_files, *settings])
    probes = select_probes(only, skip) if only or skip else None
    profile = structs.replace(profile, shell_is_job=any(name.partition(".")[0] == "job" for name in only))
    return print_report(
        subject(inputs, root, deadline, pid), profile, form, probes, sample, job_files, output, verbose, bool(only)
    )
