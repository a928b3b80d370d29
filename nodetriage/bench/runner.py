"""Runs the commands of one stage side by side, and turns their output into observations."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.base.process import command_environment, signal_group
from nodetriage.bench.guard import guarded
from nodetriage.bench.plan import Command, Stage
from nodetriage.capture.model import Observation, Status

_POLL = 0.05
_RETRY_PAUSE = 0.3
_SERVER_START = 30  # seconds that a client waits for its server
_LAST_WORDS = 5  # seconds that the others get to fail by themselves, which says more than being stopped
_GUARD_MARGIN = 15  # our own limit must expire first, so that a hang is reported as a hang
_GUARD_ENDS_WITHIN = 12
_SSH_PAUSE = 0.1  # sshd refuses more than ten logins that are under way at once
_KEPT_AT_EACH_END = 2**22  # bytes
# A reason is stored in English, and translated when it is shown.
_SSH_FAILED = translatable("ssh to {host} failed: {said}")
_EXITED = translatable("it exited with {code}")
_NOT_ENDED = translatable("it had not ended after {seconds:g} s")


class _Running:
    def __init__(self, command: Command, ssh_config: str | None) -> None:
        self.command, self._ssh_config = command, ssh_config
        self.began = time.monotonic()
        self.verdict: tuple[Status, str] | None = None  # set if we stopped it
        self._output = tempfile.TemporaryFile(mode="ab+")  # noqa: SIM115
        self.start()

    def start(self) -> None:
        command = self.command
        self._output.truncate(0)
        self.started = time.monotonic()
        entrance = command.container.entrance if command.container else ()
        argv = guarded(command.argv, command.timeout + _GUARD_MARGIN, command.host, self._ssh_config, entrance)
        try:
            # A session of its own keeps the terminal's signals from the guard.
            self.process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                env=command_environment(),
                start_new_session=True,
            )
        except OSError as error:
            raise UsageError(
                tr("{program} could not be started: {error}", program=argv[0], error=error.strerror)
            ) from error

    @property
    def ended(self) -> bool:
        return self.verdict is not None or self.process.poll() is not None

    def text(self) -> str:
        file = self._output.fileno()
        size, kept = os.fstat(file).st_size, _KEPT_AT_EACH_END
        if size <= 2 * kept:
            return os.pread(file, size, 0).decode(errors="replace")
        parts = os.pread(file, kept, 0), b"[output left out]", os.pread(file, kept, size - kept)
        return b"\n".join(parts).decode(errors="replace")

    def stop(self, status: Status, reason: str) -> None:
        if not self.ended:
            self.verdict = status, reason
        assert self.process.stdin
        self.process.stdin.close()

    def wait(self, until: float) -> None:
        """Wait until a deadline, never for ever: a process that is stuck in a driver does not die."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(0, until - time.monotonic()))
        if (self.command.host or self.command.container) and self.process.poll() is None:
            signal_group(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def observation(self) -> Observation:
        key, code = self.command.purpose.key, self.process.returncode
        if self.verdict:
            return Observation(key, self.verdict[0], self.text(), reason=self.verdict[1])
        if self.command.host and code == 255:
            said = self.text().strip().rpartition("\n")[2]
            return Observation(
                key, Status.ABSENT, self.text(), code, _SSH_FAILED.format(host=self.command.host, said=said)
            )
        reason = _EXITED.format(code=code) if code else None
        return Observation(key, Status.FAILED if code else Status.OK, self.text(), code, reason)

    def close(self) -> None:
        self._output.close()


def _is_early(client: _Running, running: list[_Running]) -> bool:
    """Whether a client found no server, but its server may still start."""
    command = client.command
    if not command.retry_on or client.verdict or not client.process.poll():
        return False
    gone = any(each.ended for each in running if each.command.purpose.key == command.purpose.server)
    return not gone and time.monotonic() - client.began < _SERVER_START and command.retry_on in client.text()


def _supervise(stage: Stage, running: list[_Running], stop: threading.Event, tick: Callable[[int, int], None]) -> None:
    awaited = [each for each in running if each.command.purpose.role != "server"] or running
    failed_at = None
    while not stop.is_set():
        now = time.monotonic()
        done = [each for each in awaited if each.ended and not _is_early(each, running)]
        for each in (each for each in awaited if each not in done):
            if now - each.started > each.command.timeout:
                each.stop(Status.TIMED_OUT, _NOT_ENDED.format(seconds=each.command.timeout))
            elif now - each.started > _RETRY_PAUSE and _is_early(each, running):
                each.stop(Status.FAILED, "")
                each.start()
        if stage.all_or_none and any(each.verdict or each.process.returncode for each in done):
            failed_at = failed_at or now
        tick(len(done), len(awaited))
        if len(done) == len(awaited) or (failed_at and now - failed_at > _LAST_WORDS):
            return
        stop.wait(_POLL)


def run_stage(
    stage: Stage,
    ssh_config: str | None = None,
    stop: threading.Event | None = None,
    tick: Callable[[int, int], None] = lambda _done, _total: None,
) -> list[Observation]:
    """Run one stage. `tick` is called with the number of commands that have ended, and the total."""
    running: list[_Running] = []
    stop = stop or threading.Event()
    with ExitStack() as files:
        try:
            for command in sorted(stage.commands, key=lambda command: command.purpose.role != "server"):
                if command.host and any(each.command.host == command.host for each in running):
                    stop.wait(_SSH_PAUSE)
                running.append(files.enter_context(closing(_Running(command, ssh_config))))
            _supervise(stage, running, stop, tick)
        finally:
            for each in running:
                each.stop(Status.ABSENT, translatable("it was stopped"))
            until = time.monotonic() + _GUARD_ENDS_WITHIN
            for each in running:
                each.wait(until)
        return [each.observation() for each in running]
