"""Where the nodes of a `fleet` command come from: hosts that are asked over ssh, or recordings."""

import functools
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from msgspec import Struct, structs

from nodetriage.base.errors import UsageError
from nodetriage.base.language import current, speaking, tr
from nodetriage.base.onefile import IS_ONE_FILE
from nodetriage.cli.options import deadline_seconds, seconds
from nodetriage.collect.live import DEFAULT_DEADLINE
from nodetriage.fleet.judge import SECONDS_BESIDES_READING, Progress, judge, named_by_host, sources_in
from nodetriage.fleet.survey import Survey, survey
from nodetriage.inputs import hosts
from nodetriage.knowledge.profile import Profile

_THIS_EXECUTABLE = "self"
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_OPTIONS = (
    click.option("-w", "--nodes", multiple=True, metavar="NODES", help="A node set or group: node[01-64], @gpu."),
    click.option("-f", "--hostfile", "files", multiple=True, type=_FILE, help="A file of hosts or node sets."),
    click.option("-x", "--exclude", multiple=True, metavar="NODES", help="Leave these hosts out."),
    click.option("-l", "--user", metavar="USER", help="Log in as this user."),
    click.option("--ssh-options", metavar="WORDS", help="Further arguments of ssh, such as '-F config'."),
    click.option("--gateways", type=_FILE, help="ClusterShell's topology.conf, in place of the installed one."),
    click.option(
        "--fanout",
        type=click.IntRange(1, 4096),
        metavar="N",
        help="How many hosts to read at a time. By default as in clush.conf, or 64.",
    ),
    click.option("--command", default="nodetriage", metavar="WORDS", help="How nodetriage is started on a node."),
    click.option(
        "--push",
        is_flag=False,
        flag_value=_THIS_EXECUTABLE,
        metavar="[FILE]",
        help="Copy this one-file executable, by default the running one, for temporary use on nodes that lack "
        "nodetriage.",
    ),
    click.option(
        "--deadline", type=float, callback=deadline_seconds, metavar="SECONDS", help="How long reading a node may take."
    ),
    click.option(
        "--timeout",
        type=float,
        callback=seconds,
        metavar="SECONDS",
        help=f"How long a host may take in all; by default the deadline plus {SECONDS_BESIDES_READING} s.",
    ),
    click.option(
        "--save",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="Keep the recordings in this folder, one for each host.",
    ),
)


class Hosts(Struct, frozen=True):
    nodes: Sequence[str]
    files: Sequence[Path]
    exclude: Sequence[str]
    user: str | None
    ssh_options: str | None
    gateways: Path | None
    fanout: int | None
    command: str
    push: str | None
    deadline: float
    timeout: float
    save: Path | None


def host_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options that reach hosts, and passes them on as one `asked`."""

    @functools.wraps(command)
    def with_hosts(*arguments: Any, **options: Any) -> Any:
        asked = Hosts(**{name: options.pop(name) for name in Hosts.__struct_fields__})
        return command(*arguments, asked=asked, **options)

    return functools.reduce(lambda wrapped, option: option(wrapped), reversed(_OPTIONS), with_hosts)


@contextmanager
def _progress() -> Iterator[Progress | None]:
    def show(doing: str, done: int, total: int) -> None:
        with speaking(spoken):  # hosts are asked in English, since their answers are stored
            progress = tr("{doing} {done} of {total}", doing=tr(doing), done=done, total=total)
        print("\r\x1b[K" + progress, end="", file=sys.stderr, flush=True)

    spoken = current()
    is_seen = bool(sys.stderr and sys.stderr.isatty())
    try:
        yield show if is_seen else None
    finally:
        if is_seen:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _executable(push: str | None) -> Path | None:
    if push == _THIS_EXECUTABLE:
        if not IS_ONE_FILE:
            raise UsageError(tr("this nodetriage is not the one-file executable, so --push needs that FILE"))
        return Path(sys.executable)
    if push is not None and not (Path(push).is_file() and Path(push).stat().st_size):
        raise UsageError(tr("--push {push}: there is no such file, or it is empty", push=push))
    return Path(push) if push else None


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(tr("--command cannot be split into words: {error}", error=error)) from error
    if not words:
        raise UsageError(tr("--command is empty"))
    return words


def compared(inputs: Sequence[str], profile: Profile) -> Survey:
    with _progress() as progress:
        return survey(named_by_host(judge(sources_in(inputs), profile, progress)), profile)


@contextmanager
def recorded(asked: Hosts, names: Sequence[str], arguments: Sequence[str] = ()) -> Iterator[list[str]]:
    """Gather a recording from each host. Without --save, the files last only as long as the block."""
    from nodetriage.fleet.gather import Errand, gather
    from nodetriage.fleet.ssh import Connection

    timeout = asked.timeout or (asked.deadline or DEFAULT_DEADLINE) + SECONDS_BESIDES_READING
    errand = Errand(
        Connection(timeout, asked.user, asked.ssh_options, asked.fanout, asked.gateways),
        _words(asked.command),
        [*arguments, "--deadline", f"{asked.deadline:g}"] if asked.deadline else arguments,
        _executable(asked.push),
    )
    with tempfile.TemporaryDirectory(prefix="nodetriage-fleet-") as scratch:
        with _progress() as progress:
            files = gather(names, errand, asked.save or Path(scratch), progress)
        yield files


@contextmanager
def gathered(asked: Hosts, profile: Profile) -> Iterator[Survey]:
    """Gather and judge the hosts. Each node keeps the name that the user gave for it."""
    names = hosts.chosen(asked.nodes, asked.files, asked.exclude)
    with recorded(asked, names) as files:
        with _progress() as progress:
            members = judge(files, profile, progress)
        by_file = dict(zip(files, names, strict=True))
        yield survey([structs.replace(member, name=by_file[member.source]) for member in members], profile)
