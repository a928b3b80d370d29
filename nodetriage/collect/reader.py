"""The interface through which a source reads the node. It names each read first, so a stuck read can be reported."""

import os
import shlex
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.process import command_environment, find_command
from nodetriage.base.text import natural_order, one_line
from nodetriage.capture.model import Observation, Status
from nodetriage.collect.protocol import Observed, Pace, Request, Step, send

_MAX_READ_BYTES = 16 * 2**20


class SourceError(Exception):
    """Raised by a source that applies here but could not read. Probes that need it become unknown."""

    def __init__(self, reason: str, status: Status = Status.FAILED) -> None:
        super().__init__(reason)
        self.status = status


class Source(Struct, frozen=True):
    """Reads one part of a node, in a child process of its own."""

    name: str
    read: Callable[["Reader"], None]
    on_demand: bool = False  # read only for a fix or a command that asks for it
    opens_devices: bool = False  # paused while a fix runs, because it would block a reset
    pace: Pace = "slow"
    prepare: Callable[[], object] | None = None  # imports that a watch makes once, rather than in each round's child
    # The source watches `Reader.keeps_others_waiting`, and can leave its answer for the next check.
    is_extra: bool = False


def status_of(error: OSError) -> Status:
    if isinstance(error, (FileNotFoundError, NotADirectoryError)):
        return Status.ABSENT
    return Status.DENIED if isinstance(error, PermissionError) else Status.FAILED


def _valid(text: str) -> str:
    """Replace invalid characters, since file names need not be UTF-8 and JSON must be."""
    return text.encode(errors="replace").decode()


class Reader:
    """Reads files and runs commands. Paths are absolute as on the node, and are read under `--root`. Thread-safe."""

    def __init__(self, request: Request, pipe: int, is_last: Callable[[], bool] = lambda: False) -> None:
        self.root = Path(request.root)
        self.deadline = request.seconds
        self.pid = request.pid
        self.job = request.job
        self.log_words = request.log_words
        self.left_out = request.left_out
        self.is_watching = request.listen
        self._request = request
        self._pipe = pipe
        self._is_last = is_last
        self._lock = threading.Lock()
        self._held = threading.local()

    @property
    def seconds_left(self) -> float:
        return self._request.ends_at - time.monotonic()

    @property
    def keeps_others_waiting(self) -> bool:
        """Whether an extra source should stop: the verdict's sources have answered, and the user wants no more."""
        return self._is_last() and not self._request.waits_for_extras

    def is_asked_for(self, name: str) -> bool:
        return name in self._request.on_demand

    def path(self, path: str) -> Path:
        return self.root / path.lstrip("/")

    def _located(self, path: str) -> str:
        """Return the path under `--root` as text, since making a Path takes longer than reading an attribute."""
        return f"{self._request.root.rstrip('/')}/{path.lstrip('/')}"

    def exists(self, path: str) -> bool:
        return os.path.lexists(self._located(path))

    def link(self, path: str) -> str:
        """Where a symbolic link points, as it is written; empty if there is none."""
        try:
            return os.readlink(self._located(path)).rstrip("/")
        except OSError:
            return ""

    def names(self, folder: str) -> list[str]:
        """The entries of a folder, unrecorded; none if it does not exist."""
        try:
            return sorted(os.listdir(self._located(folder)), key=natural_order)
        except (FileNotFoundError, NotADirectoryError):
            return []

    def peek(self, path: str) -> str | None:
        """A small file's content, unrecorded, for deciding what to read."""
        try:
            return self._read(path).strip()
        except OSError:
            return None

    @contextmanager
    def step(self, call: str, pid: int | None = None) -> Iterator[None]:
        self._send(Step(threading.get_ident(), _valid(call), pid))
        try:
            yield
        finally:
            self._send(Step(threading.get_ident()))

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Batch the messages of quick steps with no wait between them: each result is sent with the next start."""
        self._held.messages = held = list[Struct]()
        try:
            yield
        finally:
            del self._held.messages
            with self._lock:
                send(self._pipe, *held)

    def record(self, observation: Observation) -> Observation:
        self._send(Observed(observation))
        return observation

    def append(self, key: str, lines: Iterable[str]) -> None:
        """Add lines to an observation at once, so that they survive if a later read hangs."""
        text = "".join(f"{line}\n" for line in lines)
        self._send(Observed(Observation(key, text=_valid(text)), append=True))

    def file(self, path: str, key: str | None = None) -> Observation:
        key = _valid(key or path)
        with self.step(f"reading {path}"):
            try:
                return self.record(Observation(key, text=self._read(path)))
            except OSError as error:
                return self.record(Observation(key, status_of(error), reason=error.strerror))

    def attributes(self, folder: str, device: str, names: Iterable[str], key: str | None = None) -> None:
        """Append `device/name = value` to the observation `folder`, for each name that exists.

        A symbolic link gives the name that it points to; a failed read gives `device/name ! why`.
        """
        lines = []
        with self.step(f"reading {folder}/{device}"):
            for name in names:
                path = f"{folder}/{device}/{name}"
                try:
                    value = os.path.basename(self.link(path)) or self._read(path)
                    lines.append(f"{device}/{name} = {one_line(value)}")
                except (FileNotFoundError, NotADirectoryError):
                    continue
                except OSError as error:
                    lines.append(f"{device}/{name} ! {error.strerror}")
        self.append(key or folder, lines)

    def command(self, argv: Sequence[str], key: str | None = None) -> Observation:
        """Run an argument list. Standard error joins the output, as it would on a terminal."""
        key = key or shlex.join(argv)
        program = find_command(argv[0])
        if program is None:
            return self.record(Observation(key, Status.ABSENT, reason=tr("{argv} is not installed", argv=argv[0])))
        try:
            process = subprocess.Popen(
                [program, *argv[1:]],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=command_environment(),
            )
        except OSError as error:
            return self.record(Observation(key, status_of(error), reason=f"{argv[0]}: {error.strerror}"))
        with self.step(shlex.join(argv), process.pid), process:
            assert process.stdout is not None
            text = process.stdout.read(_MAX_READ_BYTES).decode(errors="replace")
        if process.returncode == 0:
            return self.record(Observation(key, text=text, exit_code=0))
        reason = tr(
            "{key} exited with {returncode}: {text}",
            key=key,
            returncode=process.returncode,
            text=one_line(text, 160) or "no output",
        )
        return self.record(Observation(key, Status.FAILED, text, process.returncode, reason))

    def output(self, argv: Sequence[str], seconds: float) -> str | None:
        """Return a command's output without recording it, so that it can be filtered. None if it fails or is slow."""
        if (program := find_command(argv[0])) is None:
            return None
        with self.step(shlex.join(argv)):
            try:
                done = subprocess.run(
                    [program, *argv[1:]],
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    env=command_environment(),
                    timeout=seconds,
                )
            except (OSError, subprocess.TimeoutExpired):
                return None
        return done.stdout.decode(errors="replace") if done.returncode == 0 else None

    def _read(self, path: str) -> str:
        content = bytearray()
        descriptor = os.open(self._located(path), os.O_RDONLY)  # a file object costs more than a read of sysfs
        try:
            # In small pieces: /proc/sys allocates as much as is asked for, and fails a large read.
            while len(content) < _MAX_READ_BYTES and (chunk := os.read(descriptor, 2**16)):
                content += chunk
        finally:
            os.close(descriptor)
        return content.decode(errors="replace")

    def _send(self, message: Struct) -> None:
        held = getattr(self._held, "messages", None)
        if held is not None and not (isinstance(message, Step) and message.call):
            held.append(message)
            return
        with self._lock:
            send(self._pipe, *held or (), message)
        if held:
            held.clear()
