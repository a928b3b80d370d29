"""The live node, for the executor. It reads the node itself, so a loaded Capture cannot influence a fix."""

import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

from nodetriage.base import state
from nodetriage.base.errors import UnsafeStateError
from nodetriage.base.language import tr, translatable
from nodetriage.base.process import ProcessId, boot_id, command_environment, find_command, is_reader, signal_group
from nodetriage.capture.model import Capture
from nodetriage.collect.live import LiveNode
from nodetriage.facts.host import Holder
from nodetriage.fixes.engine.journal import STEP_OUTPUT, Journal
from nodetriage.fixes.engine.machine import Level, RefusedError, StepResult
from nodetriage.fixes.engine.plan import Step

NEEDS_ROOT = translatable("a fix needs root")
_GRACE_SECONDS = 5
_READER_WAIT_SECONDS = 12  # a reader is ended at its default deadline
_KEPT_OUTPUT = 8000


class LiveMachine:
    level: Level = "live"

    def __init__(self, node: LiveNode) -> None:
        self._node = node
        self.root = node.root.absolute()
        self.journal = Journal(state.node_state_dir())
        self._stragglers: list[ProcessId] = []

    def why_not(self) -> str | None:
        if os.geteuid() != 0:
            return NEEDS_ROOT  # callers compare it, and translate it themselves
        with suppress(OSError):
            if (self.root / "proc/sys/kernel/random/boot_id").read_text().strip() != boot_id():
                return tr("--root {root} shows another machine, and the commands would run on this one", root=self.root)
        return None

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                folder = state.prepare(self.journal.folder)
                # Only root can open the lock, so no user can block a fix by holding it.
                lock = os.open(folder / "fix.lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
                stack.callback(os.close, lock)
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._stragglers = state.fix_in_progress()
                self._announce(with_executor=True)
            except BlockingIOError as error:
                who = "".join(f" (pid {process.pid})" for process in state.fix_in_progress()[:1])
                raise RefusedError(tr("another fix is running on this node{who}", who=who)) from error
            except (OSError, UnsafeStateError) as error:
                raise RefusedError(tr("the journal cannot be kept: {error}", error=error)) from error
            try:
                yield
            finally:
                with suppress(OSError):
                    self._announce(with_executor=False)

    def _announce(self, with_executor: bool) -> None:
        """Tell other instances to keep off the GPUs, also while a step such as a reset outlives this process."""
        own = ProcessId.of(os.getpid()) if with_executor else None
        self._stragglers = [process for process in self._stragglers if process.alive() and process.pid != os.getpid()]
        state.announce_fix(self.journal.folder, [*([own] if own else []), *self._stragglers])

    def observe(self, on_demand: tuple[str, ...] = (), only: tuple[str, ...] = ()) -> Capture:
        return self._node.collect(on_demand, only)

    def wait_for_readers(self) -> None:
        until = time.monotonic() + _READER_WAIT_SECONDS
        while readers := _gpu_readers(self.root):
            if time.monotonic() > until:
                raise RefusedError(tr("another nodetriage (pid {pid}) is still reading the GPUs", pid=readers[0]))
            time.sleep(0.05)

    def run(self, step: Step, on_output: Callable[[str], None], on_spawn: Callable[[ProcessId], None]) -> StepResult:
        program = find_command(step.argv[0])
        if program is None:
            return StepResult(None, f"{step.argv[0]} is not installed")
        with ExitStack() as stack:
            sink, source = stack.enter_context(self._output_file())
            try:
                locks = [stack.enter_context(_turn_at(program))] if step.argv[0] == "npu-smi" else []
                # The step gets its own session and writes to a file, so it survives a hang-up or the executor's death.
                process = subprocess.Popen(
                    [program, *step.argv[1:]],
                    stdin=subprocess.DEVNULL if step.input is None else subprocess.PIPE,
                    stdout=sink,
                    stderr=subprocess.STDOUT,
                    env=command_environment(),
                    start_new_session=True,
                    pass_fds=locks,
                )
            except (OSError, ValueError) as error:
                return StepResult(None, f"{step.argv[0]} could not be started: {error}")
            if process.stdin and step.input is not None:
                with suppress(OSError), process.stdin:
                    process.stdin.write(step.input.encode())
            if spawned := ProcessId.of(process.pid):
                self._stragglers += [spawned] * step.must_finish
                with suppress(OSError):
                    self._announce(with_executor=True)
                on_spawn(spawned)
            return _follow(process, step, source, on_output)

    @contextmanager
    def _output_file(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        path = self.journal.folder / STEP_OUTPUT
        try:
            path.unlink(missing_ok=True)
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        except OSError:  # cleanup must run on a full or read-only disk too
            path = Path(os.devnull)
            descriptor = os.open(path, os.O_WRONLY)
        else:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        with open(descriptor, "ab") as sink, path.open("rb") as source:
            yield sink, source

    def signal(self, holder: Holder, name: Literal["TERM", "KILL"]) -> StepResult:
        number = signal.Signals[f"SIG{name}"]
        with ExitStack() as stack:
            handle = None
            # Open the pidfd before the check, so that the pid cannot be reused in between. Needs Linux 5.3 or later.
            with suppress(OSError, AttributeError):
                stack.callback(os.close, handle := os.pidfd_open(holder.pid))
            if not self.is_running(holder):
                return StepResult(0, f"pid {holder.pid} has ended already")
            try:
                signal.pidfd_send_signal(handle, number) if handle is not None else os.kill(holder.pid, number)
            except OSError as error:
                return StepResult(0 if isinstance(error, ProcessLookupError) else 1, str(error.strerror))
        return StepResult(0)

    def is_running(self, holder: Holder) -> bool:
        return ProcessId(holder.pid, holder.started, boot_id()).alive()

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)


@contextmanager
def _turn_at(program: str) -> Iterator[int]:
    """Take the npu-smi lock that all instances share. The command inherits the lock, so it holds even if we die."""
    until = time.monotonic() + _READER_WAIT_SECONDS
    with open(program, "rb") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > until:
                    raise TimeoutError("another nodetriage is still running it") from None
                time.sleep(0.05)
        yield file.fileno()


def _gpu_readers(root: Path) -> list[str]:
    devices = ("/dev/nvidia", str(root / "dev/nvidia"))
    holding = []
    for folder in filter(is_reader, Path("/proc").glob("[0-9]*")):
        with suppress(OSError):
            holding += [folder.name for link in (folder / "fd").iterdir() if os.readlink(link).startswith(devices)]
    return holding


def _follow(
    process: subprocess.Popen[bytes], step: Step, source: IO[bytes], on_output: Callable[[str], None]
) -> StepResult:
    kept, unshown = "", b""

    def wait(seconds: float) -> bool:
        nonlocal kept, unshown
        until = time.monotonic() + seconds
        while True:
            done = process.poll() is not None
            *lines, unshown = (unshown + source.read(2**20) + b"\n" * done).split(b"\n")
            for line in filter(bytes.strip, lines):
                text = line.decode(errors="replace")
                kept = (kept + text + "\n")[-_KEPT_OUTPUT:]
                on_output(text)
            if done or time.monotonic() > until:
                return done
            time.sleep(0.02)

    if wait(step.timeout):
        return StepResult(process.returncode, kept)
    for number in () if step.must_finish else (signal.SIGTERM, signal.SIGKILL):
        signal_group(process.pid, number)
        if wait(_GRACE_SECONDS):
            return StepResult(None, kept, timed_out=True)
    return StepResult(None, kept, timed_out=True, still_running=True)
