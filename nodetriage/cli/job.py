"""The `job` command."""

import socket
import sys
from pathlib import Path

import click
from msgspec import structs

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import count, one_line
from nodetriage.capture import recording
from nodetriage.capture.model import Capture
from nodetriage.cli.check import FORMATS, fitting_the_terminal, render, show
from nodetriage.cli.fleet_options import Hosts, host_options, recorded
from nodetriage.cli.options import (
    format_option,
    open_inputs,
    output_option,
    profile_options,
    refuse_to_overwrite,
    seconds,
    verbose_option,
)
from nodetriage.collect.job_query import DEFAULT_WATCH, MAX_WATCH, JobQuery
from nodetriage.collect.live import LiveNode
from nodetriage.diagnose.report import EXIT_CODES
from nodetriage.engine.workbench import as_capture, triage
from nodetriage.fleet import job as job_capture
from nodetriage.fleet.judge import captures_in
from nodetriage.fleet.locate import Located, in_kubernetes, in_slurm
from nodetriage.inputs import hosts
from nodetriage.knowledge.profile import Profile
from nodetriage.parse.ranks.listing import SOURCE

_SECONDS_BESIDES_WATCHING = 25  # RAS may take 10 s for each of its two answers


def _locate(job_id: str | None, selector: str | None, namespace: str | None, asked: Hosts) -> Located:
    if job_id and selector:
        raise UsageError(tr("give either a Slurm job id or --pods"))
    if namespace and not selector:
        raise UsageError(tr("--namespace is for --pods"))
    if job_id:
        found = in_slurm(job_id, asked.deadline)
    elif selector:
        found = in_kubernetes(selector, namespace, asked.deadline)
    else:
        found = Located([], JobQuery())
    if not (asked.nodes or asked.files or asked.exclude):
        return found
    names = hosts.chosen(asked.nodes or found.hosts * (not asked.files), asked.files, asked.exclude)
    return structs.replace(found, hosts=names, whole=found.whole and set(names) >= set(found.hosts))


def _nodes(found: Located, asked: Hosts) -> dict[str, Capture]:
    here = socket.gethostname()
    needs_ssh = asked.nodes or asked.files or asked.user or asked.save or asked.command != "nodetriage"
    if not found.hosts and needs_ssh:
        raise UsageError(tr("--user, --command and --save are for hosts; name a job or its hosts"))
    if not needs_ssh and set(found.hosts) <= {here, here.partition(".")[0]}:
        return {here: as_capture(LiveNode(deadline=asked.deadline, job=found.query), on_demand=(SOURCE,))}
    with recorded(asked, found.hosts, ["--ranks", str(found.query)]) as files:
        return {name: captures_in(file)[0] for name, file in zip(found.hosts, files, strict=True)}


@click.command(short_help="Find the rank that hangs or slows a running job.")
@click.argument("job_id", required=False, metavar="[SLURM_JOB]")
@click.option("--pods", "selector", metavar="SELECTOR", help="The job's pods, by their labels: job-name=train.")
@click.option("-n", "--namespace", metavar="NAME", help="The pods' namespace; kubectl's own by default.")
@click.option(
    "--master-port",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="The job's master port, which tells apart several jobs on one host.",
)
@click.option(
    "--sample",
    type=float,
    default=DEFAULT_WATCH,
    show_default=True,
    callback=seconds,
    metavar="SECONDS",
    help="How long to watch the ranks. It should span several of the job's steps.",
)
@click.option("--add", "added", multiple=True, metavar="INPUT", help="Further logs or dumps of the job.")
@format_option(FORMATS)
@verbose_option
@output_option("Save a recording of the whole job, which check and open can replay.", required=False)
@host_options
@profile_options
def job(
    job_id: str | None,
    selector: str | None,
    namespace: str | None,
    master_port: int | None,
    sample: float,
    added: tuple[str, ...],
    form: str,
    verbose: bool,
    output: Path | None,
    asked: Hosts,
    profile: Profile,
) -> int:
    """Find the rank that hangs or slows a running job, and check its nodes. It only reads, and stops no process.

    Name the job by its Slurm id, its pods or its hosts; with none of them it is the job on this node. Other
    nodes are reached over ssh. Stacks need py-spy there, and root or the right to trace the ranks.

    Exits with 0 for ok, 1 for warning, 2 for critical, 3 for unknown and 64 for wrong usage.
    """
    asked = structs.replace(asked, deadline=asked.deadline or sample + _SECONDS_BESIDES_WATCHING)
    if sample > MAX_WATCH or sample >= asked.deadline:
        raise UsageError(
            tr("--sample must be shorter than the deadline, and at most {max_watch:g} s", max_watch=MAX_WATCH)
        )
    if output and (str(output) == "-" or not output.absolute().parent.is_dir()):
        raise UsageError(tr("-o {output}: give a file in a folder that exists", output=output))
    found = _locate(job_id, selector, namespace, asked)
    if output:
        refuse_to_overwrite(output, [*added, *found.outputs, *map(str, asked.files)])
    files = open_inputs(added) if added else None
    if files and files.containers:
        raise UsageError(
            tr("--add {containers}: this is a recording, and not a job's log or dump", containers=files.containers[0])
        )
    query = structs.replace(found.query, port=str(master_port) if master_port else None, seconds=sample)
    nodes = _nodes(structs.replace(found, query=query), asked)
    capture = job_capture.joined(found, nodes, [*job_capture.outputs(found, asked.deadline), *(files or ())])
    result = triage(capture, None, profile)
    with fitting_the_terminal():
        show(render(result, form, verbose))
    if output:
        try:
            recording.save(capture, output)
        except OSError as error:
            raise UsageError(
                tr("{output} could not be written: {reason}", output=output, reason=error.strerror)
            ) from error
        print(
            one_line(
                tr("Saved a recording of {nodes} to {output}.", nodes=count(len(nodes), "node"), output=output), 4096
            ),
            file=sys.stderr,
        )
    return EXIT_CODES[result.report.verdict]
