"""The `ticket` command."""

from pathlib import Path

import click

from nodetriage.base import state
from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import one_line
from nodetriage.capture.model import Capture
from nodetriage.cli.check import show
from nodetriage.cli.options import (
    inputs_argument,
    live_options,
    output_option,
    profile_options,
    refuse_to_overwrite,
    subject,
)
from nodetriage.engine.workbench import as_capture
from nodetriage.knowledge.profile import Profile
from nodetriage.render import ticket_archive


@click.command(short_help="Write one archive for the vendor, with a one-page summary.")
@inputs_argument
@output_option("The zip file to write.")
@click.option(
    "--part",
    multiple=True,
    metavar="NAME",
    help="Write about this part, even if it has no fault now: GPU3, NPU5, mlx5_0, nvme1, a slot or a PCI address.",
)
@click.option("--redact", is_flag=True, help="For a public forum: replace names, addresses and serial numbers.")
@profile_options
@live_options
def ticket(
    inputs: tuple[str, ...],
    output: Path,
    part: tuple[str, ...],
    redact: bool,
    profile: Profile,
    root: Path | None,
    deadline: float,
) -> int:
    """Write a ticket about this node, or about the inputs: the part, the evidence, the fixes tried and a recording."""
    if str(output) == "-":
        raise UsageError(tr("a ticket is a zip and standard output shows its summary, so give -o a file's name"))
    refuse_to_overwrite(output, inputs)
    what = subject(inputs, root, deadline)
    capture = as_capture(what, on_demand=("holders", *ticket_archive.SOURCES))
    if any(other.containers for other in capture.others):
        raise UsageError(tr("a ticket is about one recorded node, but several were given"))
    journal = None if isinstance(what, Capture) else state.node_state_dir()
    made = ticket_archive.prepare(capture, profile, part, redact=redact, journal=journal)
    try:
        made.save(output)
    except OSError as error:
        raise UsageError(
            tr("{output} could not be written: {strerror}", output=output, strerror=error.strerror)
        ) from error
    notes = [tr("Saved the ticket to {output}.", output=output), *made.notes]
    show(f"{made.summary}\n" + "".join(f"{one_line(note, 4096)}\n" for note in notes))
    return 0
