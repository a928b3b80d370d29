"""The commands, and the exit codes for what is not a verdict."""

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import click
from msgspec import structs

from nodetriage import __version__
from nodetriage.base import language
from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import one_line
from nodetriage.cli.interactive import present, tui_options
from nodetriage.cli.options import live_options, pid_option, seconds
from nodetriage.cli.speech import choose, with_lang_option
from nodetriage.collect import launch
from nodetriage.collect.live import LiveNode
from nodetriage.engine import plugins
from nodetriage.tui.settings import DEFAULT_INTERVAL, Settings

EXIT_USAGE = 64
EXIT_BUG = 70
EXIT_INTERRUPTED = 130
_COMMANDS = {
    "check": "check.check",
    "record": "record.record",
    "fix": "fix.fix",
    "ticket": "ticket.ticket",
    "env": "env.env",
    "bench": "bench.bench",
    "explain": "explain.explain",
    "diff": "diff.diff",
    "fleet": "fleet.fleet",
    "job": "job.job",
    "open": "view.open_",
    "demo": "view.demo",
    "ascend": "ascend.ascend",
}


class _Commands(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module, _, name = _COMMANDS.get(cmd_name, "").partition(".")
        return with_lang_option(getattr(import_module(f"{__package__}.{module}"), name)) if module else None


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="nodetriage")
@click.option(
    "--watch",
    type=float,
    is_flag=False,
    flag_value=DEFAULT_INTERVAL,
    callback=seconds,
    metavar="[SECONDS]",
    help=f"Keep reading the node, every {DEFAULT_INTERVAL:g} seconds by default.",
)
@tui_options
@pid_option
@live_options
@click.pass_context
def nodetriage(
    context: click.Context, watch: float, settings: Settings, pid: int | None, root: Path | None, deadline: float
) -> int | None:
    """Find what is wrong with a GPU or NPU node. Without a command, open the TUI on this node."""
    if context.invoked_subcommand is None:
        settings = structs.replace(settings, watch=bool(watch), interval=watch or DEFAULT_INTERVAL)
        return present(LiveNode(root or Path("/"), deadline, pid), settings)
    if watch:
        raise UsageError(tr("--watch is for the TUI on this node, so it takes no command"))
    if settings.read_only and context.invoked_subcommand == "fix":
        raise UsageError(tr("--read-only does not allow fixes; `fix --dry-run` shows them without running any"))
    if settings.read_only and context.invoked_subcommand == "bench":
        raise UsageError(
            tr("--read-only does not allow load tests; `bench TEST --dry-run` shows one without running it")
        )
    # Options given before the command serve as its defaults.
    given = {name: value for name, value in context.params.items() if value}
    context.default_map = {context.invoked_subcommand: given}
    return None


def run(arguments: list[str] | None = None) -> int:
    with ExitStack() as at_end:
        at_end.callback(language.use, language.current())
        return _run(sys.argv[1:] if arguments is None else arguments, at_end)


def _run(arguments: list[str], at_end: ExitStack) -> int:
    try:
        choose(arguments)
        if language.current() != language.ENGLISH:
            from nodetriage.cli.translated_click import translated_click

            at_end.enter_context(translated_click())
        return int(with_lang_option(nodetriage).main(arguments, "nodetriage", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return EXIT_USAGE
    except UsageError as error:
        from nodetriage.base.retold import retold  # inputs are opened in English, since they may be stored

        print(f"nodetriage: {one_line(retold(str(error)), 2000)}", file=sys.stderr)
        return EXIT_USAGE
    except click.Abort:
        return EXIT_INTERRUPTED
    except Exception as error:
        if os.environ.get("NODETRIAGE_DEBUG"):
            import traceback

            traceback.print_exc()
        message = tr(
            "this is a bug in nodetriage: {error}. NODETRIAGE_DEBUG=1 prints the details for a report.",
            error=repr(error),
        )
        print(f"nodetriage: {one_line(message, 2000)}", file=sys.stderr)
        return EXIT_BUG


def _end_quickly(exit_codes: list[int]) -> None:
    """Skip the freeing of every object, which takes 4% of a short run.

    Do so only if all the code is ours. A plug-in may rely on it to close a file, and a script that calls `main` has its
    own exit code.
    """
    gc.freeze()
    script = getattr(sys.modules["__main__"], "__file__", None) or ""
    if exit_codes and script.endswith(("/nodetriage", "/nodetriage/__main__.py")) and not plugins.imported:
        with suppress(OSError, ValueError):  # the usual exit then reports that the output was not written
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(*exit_codes)


def main() -> NoReturn:
    exit_codes: list[int] = []
    atexit.register(_end_quickly, exit_codes)  # registered first, so it runs last
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Unwinding removes a half-written file, which dying on the spot would not.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    launch.allow_fork(True)
    exit_codes.append(run())
    sys.exit(*exit_codes)
