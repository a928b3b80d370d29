"""`fleet check`, `fleet compare` and `fleet hostfile`."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.state import atomic_file
from nodetriage.base.text import one_line
from nodetriage.cli.check import show
from nodetriage.cli.fleet_options import Hosts, compared, gathered, host_options
from nodetriage.cli.interactive import can_draw, speak_as_the_tui_can, tui_options
from nodetriage.cli.options import format_option, inputs_argument, output_option, profile_options, refuse_to_overwrite
from nodetriage.diagnose.report import EXIT_CODES
from nodetriage.fleet import hostfile as host_file
from nodetriage.fleet import switches
from nodetriage.fleet.survey import Survey
from nodetriage.knowledge.profile import Profile
from nodetriage.render.fleet import fleet_json, fleet_text
from nodetriage.tui.settings import Settings

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _report_options(command: Callable[..., Any]) -> Callable[..., Any]:
    form = format_option(["text", "json"])
    tui = click.option("--tui", is_flag=True, help="List the nodes in the TUI, where each can be opened.")
    return form(tui(tui_options(command)))


def _present(survey: Survey, form: str, tui: bool, settings: Settings, with_files: bool = True) -> int:
    if tui and form == "text" and can_draw():
        from nodetriage.tui.app import run_app
        from nodetriage.tui.fleet_app import FleetApp

        run_app(FleetApp(survey, settings))
    else:
        show(fleet_json(survey, with_files) if form == "json" else fleet_text(survey))
    return EXIT_CODES[survey.verdict]


@click.group(short_help="Check many nodes, and find the odd ones out.")
def fleet() -> None:
    """Check many nodes, find the odd ones out, and list the healthy ones."""


@fleet.command()
@host_options
@_report_options
def check(asked: Hosts, form: str, tui: bool, settings: Settings) -> int:
    """Record each host over ssh, and compare them. Nothing on them is changed.

    Exits with the worst verdict: 2 for critical, 1 for warning, 3 for unknown, as an unreachable node is, or 0.
    """
    if tui and can_draw():
        speak_as_the_tui_can()
    with gathered(asked, settings.profile) as survey:
        return _present(survey, form, tui, settings, with_files=asked.save is not None)


@fleet.command()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...", type=click.Path(readable=False))
@_report_options
def compare(inputs: tuple[str, ...], form: str, tui: bool, settings: Settings) -> int:
    """Compare recordings that are already gathered. A folder holds one for each node.

    Exits with the worst verdict: 2 for critical, 1 for warning, 3 for unknown, or 0.
    """
    if tui and can_draw():
        speak_as_the_tui_can()
    return _present(compared(inputs, settings.profile), form, tui, settings)


@fleet.command()
@inputs_argument
@output_option("The file to write, in place of standard output.", required=False)
@click.option("--master", metavar="NODE", help="The node that comes first; by default the first healthy one given.")
@click.option("--map", "own_map", type=_FILE, help="A file whose lines each give a node set and its switch.")
@click.option("--topology", type=_FILE, help="Slurm's topology.conf.")
@click.option("--slots", type=click.IntRange(1), metavar="N", help="Add slots=N to each line, for mpirun.")
@click.option("--allow-warnings", is_flag=True, help="Keep nodes whose verdict is warning.")
@host_options
@profile_options
def hostfile(
    inputs: tuple[str, ...],
    output: Path | None,
    master: str | None,
    own_map: Path | None,
    topology: Path | None,
    slots: int | None,
    allow_warnings: bool,
    asked: Hosts,
    profile: Profile,
) -> int:
    """List the healthy nodes of the hosts or recordings, ordered by switch, the master first.

    Exits with 0 if a list was written. Otherwise it writes nothing, and exits with the worst verdict.
    """
    if bool(inputs) == bool(asked.nodes or asked.files):
        raise UsageError(tr("give either recordings, or hosts with -w or -f"))
    if inputs and (asked.exclude or asked.save or asked.push):
        raise UsageError(tr("-x, --save and --push are for hosts, so they cannot be given with recordings"))
    if own_map and topology:
        raise UsageError(tr("give either --map or --topology"))
    if output:
        refuse_to_overwrite(output, [*inputs, *(str(each) for each in (*asked.files, own_map, topology) if each)])
    given = switches.from_map(own_map) if own_map else switches.from_slurm(topology) if topology else None
    with nullcontext(compared(inputs, profile)) if inputs else gathered(asked, profile) as survey:
        routes, origin = (given, str(own_map or topology)) if given else host_file.routes_found(survey, not inputs)
        names, notes = host_file.arrange(survey, routes, origin, master, allow_warnings)
    if names:
        _write("".join(name + f" slots={slots}" * bool(slots) + "\n" for name in names), output)
    _tell(notes)
    return 0 if names else EXIT_CODES[survey.verdict] or EXIT_CODES["unknown"]


def _write(text: str, output: Path | None) -> None:
    if output is None or str(output) == "-":
        show(text)
        return
    try:
        with atomic_file(output, 0o644) as file:
            file.write(text.encode())
    except OSError as error:
        raise UsageError(tr("{output} could not be written: {reason}", output=output, reason=error.strerror)) from error


def _tell(notes: Sequence[str]) -> None:
    for note in notes:
        print(one_line(note, 4000), file=sys.stderr)
