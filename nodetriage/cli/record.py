"""The `record` command."""

import io
import sys
from pathlib import Path

import click
from msgspec import structs

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import count, one_line
from nodetriage.capture import recording
from nodetriage.capture.model import Capture
from nodetriage.cli.check import show
from nodetriage.cli.options import (
    inputs_argument,
    live_options,
    output_option,
    pid_option,
    refuse_to_overwrite,
    sample_option,
    subject,
)
from nodetriage.collect.job_query import JobQuery
from nodetriage.engine.workbench import as_capture, examine, keep_counters


@click.command(short_help="Save a recording of this node, to replay or to send.")
@inputs_argument
@output_option("The zip file to write, or - for standard output.")
@click.option("--redact", is_flag=True, help="For sharing: keep only what is judged, and replace names and addresses.")
@click.option(
    "--ranks", metavar="JOB", help="Watch a job's ranks too, as `job` does: `any`, or a job such as slurm=42."
)
@pid_option
@sample_option
@live_options
def record(
    inputs: tuple[str, ...],
    output: Path,
    redact: bool,
    ranks: str | None,
    pid: int | None,
    sample: float,
    root: Path | None,
    deadline: float,
) -> int:
    """Save this node, or the inputs, as a recording that check and open can replay."""
    to_stdout = str(output) == "-"
    if not to_stdout:
        refuse_to_overwrite(output, inputs)
    elif not sys.stdout or sys.stdout.isatty():
        raise UsageError(tr("-o - writes a zip to standard output, so send that to a file or a pipe"))
    what = subject(inputs, root, deadline, pid)
    if ranks is not None:
        if isinstance(what, Capture):
            raise UsageError(tr("--ranks reads a live node, so it cannot be given with inputs"))
        what = structs.replace(what, job=JobQuery.of(ranks))
    capture = as_capture(what, sample, on_demand=("holders", "lldp", "labels", *["ranks"] * (ranks is not None)))
    if any(other.containers for other in capture.others):  # a job's recording holds all its nodes
        raise UsageError(tr("a recording holds one recorded node, but several were given"))
    report, notes = examine(capture), list[str]()
    keep_counters(what, report)
    if redact:
        from nodetriage import redact as redaction
        from nodetriage.redact.summary import Summary

        capture, is_judged_alike = redaction.redact(capture, summary := Summary())
        notes += summary.sentences()
        notes += [tr("Redaction changed its findings, so send your own report with it.")] * (not is_judged_alike)
    try:
        if to_stdout:
            recording.write(capture, packed := io.BytesIO())
            sys.stdout.buffer.write(packed.getvalue())
            sys.stdout.buffer.flush()
        else:
            recording.save(capture, output)
    except OSError as error:
        raise UsageError(tr("{output} could not be written: {reason}", output=output, reason=error.strerror)) from error
    if to_stdout:
        sys.stderr.writelines(f"{one_line(note, 4096)}\n" for note in notes)
        return 0
    lines = [
        tr(
            "Saved {observations} to {output}. Verdict: {verdict}.",
            observations=count(len(capture.observations), "observation"),
            output=output,
            verdict=tr(report.verdict),
        ),
        *notes,
    ]
    lines += [f"{given.path} {given.problem}" for given in report.inputs if given.problem]
    show("".join(one_line(line, 4096) + "\n" for line in lines))
    return 0
