"""Options that several commands share."""

import functools
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from nodetriage.base import language
from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.capture.model import Capture
from nodetriage.collect.live import DEFAULT_DEADLINE, LiveNode
from nodetriage.engine.plugin_calls import CALLS
from nodetriage.engine.site_signatures import load_site_signatures
from nodetriage.knowledge.profile import Profile

F = TypeVar("F", bound=Callable[..., Any])
FOR_PEOPLE = ("text", "markdown")  # the other formats always hold everything
LAYERED = ("profile", "baseline", "signatures")

verbose_option = click.option(
    "-v", "--verbose", is_flag=True, help="Give the whole report: every finding in full, and all that was not checked."
)
inputs_argument = click.argument(
    "inputs", nargs=-1, metavar="[INPUT]...", type=click.Path(readable=False, allow_dash=True)
)
pid_option = click.option(
    "--pid", type=click.IntRange(1), metavar="PID", help="Read this running job's settings, in place of this shell's."
)


def format_option(forms: Iterable[str]) -> Callable[[F], F]:
    def speak(_context: click.Context, _option: click.Parameter, form: str) -> str:
        if form not in FOR_PEOPLE:
            language.use(language.ENGLISH)  # what a program reads never changes with the locale
        return form

    choice = click.Choice(list(forms))
    return click.option("--format", "form", type=choice, default="text", show_default=True, callback=speak)


def seconds(_context: click.Context, _option: click.Parameter, value: float | None) -> float:
    if value is None:
        return 0
    if not (math.isfinite(value) and 0 < value <= 3600):
        raise click.BadParameter(tr("give a number of seconds, above 0 and up to 3600"))
    return value


def deadline_seconds(context: click.Context, option: click.Parameter, value: float | None) -> float:
    """Parse --deadline, and apply it to plug-ins too, even if only files are read."""
    CALLS.deadline = (given := seconds(context, option, value)) or DEFAULT_DEADLINE
    return given


def live_options(command: F) -> F:
    root = click.option(
        "--root",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        metavar="DIR",
        help="Read /sys, /proc, /dev and /etc under DIR, as in a container with the host mounted.",
    )
    deadline = click.option(
        "--deadline",
        type=float,
        default=DEFAULT_DEADLINE,
        show_default=True,
        callback=deadline_seconds,
        metavar="SECONDS",
        help="How long reading the node may take.",
    )
    return root(deadline(command))


sample_option = click.option(
    "--sample",
    type=float,
    callback=seconds,
    metavar="SECONDS",
    help="Read the error counters twice, this far apart. Without it, they are compared with earlier runs.",
)


def profile_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --profile, --baseline and --signatures, and passes them on as one `profile`."""

    @click.option(
        "--profile",
        metavar="NAME|FILE",
        multiple=True,
        help="What the node should have: a TOML file, or the bundled h800. If you give several, the later one wins.",
    )
    @click.option("--baseline", metavar="RECORDING", multiple=True, help="A good node's recording to compare with.")
    @click.option("--signatures", metavar="FILE", multiple=True, help="The site's own log signatures, in TOML.")
    @functools.wraps(command)
    def with_profile(*arguments: Any, **given: Any) -> Any:
        options = {name: value for name, value in given.items() if name not in LAYERED}
        return command(*arguments, profile=_profile(*map(layers_of, LAYERED)), **options)

    return with_profile


def _profile(names: list[str], baselines: list[str], signatures: list[str]) -> Profile:
    if names or baselines:
        from nodetriage.engine.profiles import load_profile

        return load_profile(names, baselines, signatures)
    load_site_signatures([*map(Path, signatures)])
    return Profile()


def layers_of(option: str) -> list[str]:
    """The values that were given before the command, and then those after it."""
    context = click.get_current_context()
    before = context.find_root().params.get(option, ()) if context.parent else ()
    is_own = context.get_parameter_source(option) is ParameterSource.COMMANDLINE
    return [*before, *(context.params[option] if is_own else ())]


def output_option(description: str, required: bool = True) -> Callable[[F], F]:
    file = click.Path(dir_okay=False, readable=False, path_type=Path)
    return click.option("-o", "--output", required=required, type=file, help=description)


def refuse_to_overwrite(output: Path, inputs: Sequence[str]) -> None:
    if output.exists() and not output.is_file():
        raise UsageError(tr("{output} is not a regular file", output=output))
    if output.exists() and any(Path(name).exists() and output.samefile(name) for name in inputs):
        raise UsageError(tr("{output} is also an input, and would be overwritten", output=output))


def comma_separated(_context: click.Context, _option: click.Parameter, values: Sequence[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def subject(inputs: Sequence[str], root: Path | None, deadline: float, pid: int | None = None) -> Capture | LiveNode:
    if not inputs:
        return LiveNode(root or Path("/"), deadline, pid)
    if root or pid:
        raise UsageError(
            tr("{value} reads a live node, so it cannot be given with inputs", value="--root" if root else "--pid")
        )
    return open_inputs(inputs)


def open_inputs(inputs: Sequence[str]) -> Capture:
    from nodetriage.cli.progress import reading_progress
    from nodetriage.inputs.load import load_inputs

    with reading_progress() as progress:
        return load_inputs(inputs, progress)


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdout and sys.stdin.isatty() and sys.stdout.isatty())
