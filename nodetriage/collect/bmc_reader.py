"""Asks the BMC in a process that outlives the check, and keeps its answers in the state directory.

A BMC can need half a minute for its sensors, so most checks take the stored answers. See docs/reference/host.md.
"""

import fcntl
import os
import subprocess
import tempfile  # noqa: F401  For atomic_file. The one-file build deletes its modules when the check ends.
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from nodetriage.base import state
from nodetriage.base.language import tr
from nodetriage.base.patterns import lazy
from nodetriage.base.process import boot_id, command_environment, find_command, name_as_reader
from nodetriage.base.text import one_line
from nodetriage.facts.hardware import BMC_CLOCK, BMC_LOG, BMC_LOG_STATE, BMC_PARTS, BMC_SENSORS, MEMORY_MODULES

PATIENCE = 120.0  # seconds for one command
_SHORTEST_PAUSE, _LONGEST_PAUSE = 50, 240  # so that a check every minute, or every five, finds a round due
_PAUSE_PER_SECOND = 10  # so the BMC works for us a tenth of the time
_SENSORS_LAST = 280
_PARTS_LAST = 6 * 3600
_MAX_LINES = 5000
# The fields that identify a part. The others can hold addresses and asset tags.
_PART_FIELDS = lazy(
    r"FRU Device|Memory Device|Serial|Part Number|Product Name|Board Product|Manufacturer|Locator|\tSize"
)
# A cloud's BMC knows few commands, and a site may forbid them to the host. Source: ipmitool's completion codes
_REFUSED = lazy(r"Invalid command|not supported|Insufficient privilege|command disabled")


class Answer(Struct):
    text: str
    at: float


class Stored(Struct):
    """The stored answers. Times are on the monotonic clock, and so are valid for one boot only."""

    boot: str
    answers: dict[str, Answer] = {}
    started: float | None = None  # when the last round started
    finished: float | None = None  # when a round last got as far as a check needs
    due: float = 0
    log_mark: str | None = None  # the log's state just before it was last read
    has_news: bool = False  # the running round has seen that the log has changed
    failure: str | None = None
    was_cut_short: bool = False  # the round before this one was killed, as by a service that ends with its check

    def age(self, command: str) -> float:
        return time.monotonic() - self.answers[command].at if command in self.answers else float("inf")


class _NoAnswerError(Exception):
    pass


def load(path: Path) -> Stored:
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=Stored)
    except (OSError, msgspec.DecodeError):
        return Stored(boot_id())
    return stored if stored.boot == boot_id() else Stored(boot_id())


def _save(path: Path, stored: Stored) -> None:
    with state.atomic_file(path) as file:
        file.write(msgspec.json.encode(stored))


def start_if_due(path: Path) -> None:
    """Start a reader if one is due. It inherits the lock, so no second one starts even if it is stuck in the driver."""
    with path.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        stored, now = load(path), time.monotonic()
        if now < stored.due:
            return
        stored.was_cut_short = (stored.finished or 0) < (stored.started or 0)
        stored.started, stored.due, stored.has_news = now, now + _SHORTEST_PAUSE, False
        _save(path, stored)  # first, so that a full disk cannot make every check ask again
        _detached(lambda: _Round(path, stored).run(), lock.fileno())


def _detached(work: Callable[[], None], lock: int) -> None:
    if parent := os.fork():
        os.waitpid(parent, 0)
        return
    try:
        os.setsid()
        if os.fork() == 0:
            os.chdir("/")
            null = os.open(os.devnull, os.O_RDWR)
            for descriptor in (0, 1, 2):
                os.dup2(null, descriptor)
            os.closerange(3, lock)
            os.closerange(lock + 1, 1024)
            name_as_reader("bmc")
            work()
    finally:
        os._exit(0)


class _Round:
    """One round of commands, run one at a time: two would cancel each other's reservation of the BMC's sensor list."""

    def __init__(self, path: Path, stored: Stored) -> None:
        self._path, self._stored = path, stored
        self._process: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        stored, started = self._stored, time.monotonic()
        try:
            self._ask_for_faults()
            stored.failure = None
        except _NoAnswerError as error:
            stored.failure = str(error)
        stored.finished = now = time.monotonic()
        pause = _LONGEST_PAUSE if stored.failure else _PAUSE_PER_SECOND * (now - started)
        stored.due = now + min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        _save(self._path, stored)
        if not stored.failure:
            self._ask_for_extras()
        if self._process:
            self._process.wait()

    def _ask_for_faults(self) -> None:
        stored = self._stored
        # The log's state takes one short request. The first check skips it, having nothing to compare it with.
        mark = self._ask(BMC_LOG_STATE) if BMC_LOG in stored.answers else None
        has_changed = mark is None or mark != stored.log_mark
        if has_changed and mark is not None and stored.log_mark is not None:
            stored.has_news = True
            _save(self._path, stored)
        if has_changed or stored.age(BMC_SENSORS) > _SENSORS_LAST:
            self._ask(BMC_SENSORS)
        if has_changed:
            self._ask(BMC_CLOCK, is_needed=False)
            self._ask(BMC_LOG)
            stored.log_mark = mark
        stored.answers[BMC_LOG].at = time.monotonic()

    def _ask_for_extras(self) -> None:
        try:
            for command in (BMC_LOG_STATE, MEMORY_MODULES, BMC_PARTS):
                if self._stored.age(command) > _PARTS_LAST:
                    self._ask(command, is_needed=False)
        except _NoAnswerError:
            self._stored.answers[command] = Answer("", time.monotonic())
            _save(self._path, self._stored)

    def _ask(self, command: str, is_needed: bool = True) -> str:
        name, *arguments = command.split()
        if (program := find_command(name)) is None:
            return ""
        try:
            self._process = process = subprocess.Popen(
                [program, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=command_environment()
            )
            lines = process.communicate(timeout=PATIENCE)[0].decode(errors="replace").splitlines()[-_MAX_LINES:]
        except subprocess.TimeoutExpired as error:
            process.kill()
            raise _NoAnswerError(
                tr("the BMC did not answer `{command}` within {patience:g} s", command=command, patience=PATIENCE)
            ) from error
        except OSError as error:
            raise _NoAnswerError(f"{name}: {error.strerror}") from error
        # ipmitool also fails when a single sensor or part does not answer.
        if process.returncode and is_needed and not any("|" in line or _REFUSED.search(line) for line in lines):
            raise _NoAnswerError(
                tr(
                    "{command} exited with {returncode}: {lines}",
                    command=command,
                    returncode=process.returncode,
                    lines=one_line(" ".join(lines), 160),
                )
            )
        if command in (BMC_PARTS, MEMORY_MODULES):
            lines = part_lines(lines)
        text = "".join(f"{line}\n" for line in lines)
        self._stored.answers[command] = Answer(text, time.monotonic())
        _save(self._path, self._stored)
        return text


def part_lines(lines: list[str]) -> list[str]:
    return [line for line in lines if _PART_FIELDS.search(line)]
