"""Runs a script on many hosts through ClusterShell, with the user's own ssh and clush configuration."""

import configparser
import logging
import math
import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ClusterShell.Defaults import config_paths
from ClusterShell.Event import EventHandler
from ClusterShell.NodeSet import NodeSet, NodeSetException
from ClusterShell.Propagation import RouteResolvingError
from ClusterShell.Task import TimeoutError as TaskTimeoutError
from ClusterShell.Task import task_self, task_terminate
from ClusterShell.Topology import TopologyError
from ClusterShell.Worker.EngineClient import EngineClientEOF
from ClusterShell.Worker.Ssh import SshClient, WorkerSsh
from msgspec import Struct

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.process import command_environment
from nodetriage.fleet.remote import MAX_RECORDING_BYTES, Answer

_MAX_BYTES_READ = 2 * MAX_RECORDING_BYTES  # with base64, the marks and some noise
_MAX_LINE = 2**20
_PIECES = 50  # ClusterShell queues at most 100 writes before it starts
# A task keeps what starts with USER_ for its caller.
_ANSWERS, _INPUT, _SCRIPT = "USER_answers", "USER_input", "USER_script"
_FROM_CLUSH: dict[str, Callable[[str], object]] = {
    "fanout": int,
    "connect_timeout": float,
    "ssh_user": str,
    "ssh_path": str,
    "ssh_options": str,
}


class Connection(Struct, frozen=True):
    """How to reach the hosts. None leaves a setting to clush.conf."""

    timeout: float  # for each host
    user: str | None = None
    options: str | None = None
    fanout: int | None = None
    gateways: Path | None = None


class _Client(SshClient):  # type: ignore[misc]
    _bytes_read = 0

    def _build_cmd(self) -> tuple[list[str], None]:
        """Let ssh read the input file itself.

        ClusterShell would keep a copy per host, and copy it again at each write.
        """
        argv, _ = super()._build_cmd()
        source = self.worker.task.default(_INPUT)
        return ["/bin/sh", "-c", 'exec "$@" <"$0"', str(source), *argv] if source else argv, None

    def _read(self, sname: str, size: int = 65536) -> bytes:
        """Limit what is read, since ClusterShell would keep a line of any length."""
        data: bytes = super()._read(sname, size)
        self._bytes_read += len(data)
        answer = self.worker.task.default(_ANSWERS).get(str(self.key))
        is_gateway = self.worker.command != self.worker.task.default(_SCRIPT)
        if not is_gateway and (self._bytes_read > _MAX_BYTES_READ or len(self.streams[sname].rbuf) > _MAX_LINE):
            answer.too_much()
            self.popen.kill()
            raise EngineClientEOF
        return data


class _Worker(WorkerSsh):  # type: ignore[misc]
    SHELL_CLASS = _Client


class _Handler(EventHandler):  # type: ignore[misc]
    def __init__(self, answers: Mapping[str, Answer], on_done: Callable[[], object]) -> None:
        super().__init__()
        self._answers, self._on_done = answers, on_done

    def ev_read(self, worker: Any, node: object, sname: str, msg: bytes) -> None:
        if answer := self._answers.get(str(node)):
            answer.take(msg, sname == "stderr")

    def ev_hup(self, worker: Any, node: object, rc: int) -> None:
        if answer := self._answers.get(str(node)):
            answer.ssh_code = rc
            answer.flush()
            self._on_done()


def _settings(connection: Connection) -> dict[str, object]:
    config = configparser.ConfigParser(interpolation=None)
    try:
        config.read(config_paths("clush.conf"))
        main = config["Main"] if config.has_section("Main") else {}
        settings = {name: kind(main[name]) for name, kind in _FROM_CLUSH.items() if main.get(name)}
    except (configparser.Error, ValueError) as error:
        raise UsageError(tr("clush.conf cannot be read: {error}", error=error)) from error
    # ssh takes the first value that it is given for an option.
    options = " ".join(str(each) for each in (connection.options, settings.get("ssh_options")) if each)
    try:
        shlex.split(options)
    except ValueError as error:
        raise UsageError(tr("the ssh options cannot be split into words: {error}", error=error)) from error
    given = {"ssh_user": connection.user, "ssh_options": options, "fanout": connection.fanout}
    return settings | {name: value for name, value in given.items() if value}


def _set_environment(wanted: Mapping[str, str]) -> None:
    """Replace the environment without ever emptying it, since another thread may be starting a command."""
    os.environ.update(wanted)
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]


@contextmanager
def _task(connection: Connection) -> Iterator[Any]:
    """Set up a ClusterShell task. By default it would run ssh in our environment, and use our executable as Python."""
    before, wanted = dict(os.environ), {"CLUSTERSHELL_GW_PYTHON_EXECUTABLE": "python3", **command_environment()}
    logging.getLogger("ClusterShell").addHandler(logging.NullHandler())
    task = task_self()
    try:
        _set_environment(wanted)
        for name, value in _settings(connection).items():
            task.set_info(name, value)
        for name in ("stdout_msgtree", "stderr_msgtree"):  # or it keeps every line
            task.set_default(name, False)
        if task.default("distant_worker") is WorkerSsh:
            task.set_default("distant_worker", _Worker)
        yield task
    finally:
        task_terminate()  # ends every ssh that still runs
        _set_environment(before)


def _uses_gateways(task: Any, connection: Connection) -> bool:
    files = [connection.gateways] if connection.gateways else list(filter(os.path.exists, task.TOPOLOGY_CONFIGS))
    if not files or not (connection.gateways or task.default("auto_tree")):
        return False
    try:
        task.load_topology(str(files[-1]))
    except (TopologyError, NodeSetException, configparser.Error, ValueError) as error:
        raise UsageError(
            tr("{files} is not a ClusterShell topology for this machine: {error}", files=files[-1], error=error)
        ) from error
    return True


def run(
    script: str,
    answers: Mapping[str, Answer],
    connection: Connection,
    on_done: Callable[[], object],
    source: Path | None = None,
) -> None:
    """Run the script and fill in `answers`, by host. `source` is the script's standard input."""
    with _task(connection) as task:
        is_direct = not _uses_gateways(task, connection) and task.default("distant_worker") is _Worker
        task.set_default(_ANSWERS, answers)
        task.set_default(_SCRIPT, script)
        task.set_default(_INPUT, source.absolute() if source and is_direct else None)
        nodes, handler = NodeSet.fromlist(list(answers)), _Handler(answers, on_done)
        worker = task.shell(script, nodes=nodes, handler=handler, timeout=connection.timeout, stderr=True)
        if source and not is_direct:
            content = source.read_bytes()
            for start in range(0, len(content), step := len(content) // _PIECES + 1):
                worker.write(content[start : start + step])
        worker.set_write_eof()
        why = tr("no answer within {timeout:g} s", timeout=connection.timeout)
        try:
            # A gateway that hangs has no timeout of its own.
            task.resume(connection.timeout * (math.ceil(len(answers) / max(1, task.info("fanout"))) + 1))
        except TaskTimeoutError:
            pass
        except (RouteResolvingError, TopologyError) as error:
            why = tr("unreachable: a gateway failed: {error}", error=error)
        except FileNotFoundError as error:
            raise UsageError(
                tr("{filename} is not installed, so no node can be reached", filename=error.filename)
            ) from error
        for answer in answers.values():
            if answer.ssh_code is None:
                answer.problem = answer.problem or why
