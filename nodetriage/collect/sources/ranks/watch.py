"""Samples the ranks' states and stacks for some seconds. py-spy reads their memory, and never stops them."""

import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from nodetriage.base.language import tr
from nodetriage.base.process import command_environment, find_command, read_stat
from nodetriage.base.text import one_line
from nodetriage.collect.reader import Reader
from nodetriage.collect.sources.ranks.processes import Process
from nodetriage.facts.live_ranks import GONE
from nodetriage.parse.ranks.listing import FRAME_SEPARATOR, LISTING, line

# Two samples cannot tell a slow rank from chance.
_ROUNDS = 40
_FEWEST_ROUNDS = 20  # if py-spy is too slow for all rounds
_DUMP_SECONDS = 5.0
_RESERVE_SECONDS = 2.0  # kept back from the deadline, for the results and the dumps
_MAX_FRAMES = 100
_AT_ONCE = 8
_WRAPPER = "c10d_logger.py"  # PyTorch wraps every collective in this file, whose frame holds the original arguments


class _Local(Struct):
    name: str
    repr: str | None = None


class _Frame(Struct):
    name: str
    filename: str
    line: int
    short_filename: str | None = None
    locals: list[_Local] | None = None


class _Thread(Struct):
    frames: list[_Frame]
    thread_name: str | None = None


class _Watched:
    def __init__(self, process: Process, py_spy: str | None) -> None:
        self.process, self._py_spy = process, py_spy
        self._states = ""
        self._stacks: Counter[str] = Counter()
        self._problem = None if py_spy else tr("py-spy is not installed")
        self._group: str | None = None
        self._first = self._counters()

    def _counters(self) -> tuple[float, float, int] | None:
        """The time, its seconds on the CPU, and the bytes that it has read and written."""
        with suppress(OSError, ValueError, IndexError, KeyError):
            times = (self.process.folder / "stat").read_text(errors="replace").rpartition(")")[2].split()[11:13]
            moved = dict(each.split(": ") for each in (self.process.folder / "io").read_text().splitlines())
            cpu = sum(map(int, times)) / os.sysconf("SC_CLK_TCK")
            return time.monotonic(), cpu, int(moved["rchar"]) + int(moved["wchar"])
        return None

    def sample(self, reader: Reader) -> None:
        stat = read_stat(self.process.folder)
        is_there = stat and stat.started == self.process.stat.started and stat.state not in "ZX"
        self._states += stat.state if stat and is_there else GONE
        if is_there and (frames := self._frames(reader)):
            named = (f"{each.name} ({each.short_filename or each.filename}:{each.line})" for each in frames)
            self._stacks[FRAME_SEPARATOR.join(named)] += 1

    def ask_for_group(self, reader: Reader) -> None:
        """Find out whether a rank that waits in a collective named a group. None of its other variables are kept."""
        if len(self._stacks) != 1 or _WRAPPER not in next(iter(self._stacks)):
            return
        wrappers = [each for each in self._frames(reader, "--locals") if each.filename.endswith(_WRAPPER)]
        values = [
            each.repr for frame in wrappers[-1:] for each in frame.locals or () if each.name in ("args", "kwargs")
        ]
        # py-spy cuts a long value short.
        if len(values) == 2 and all(each and "Group" not in each and "..." not in each for each in values):
            self._group = "default"

    def _frames(self, reader: Reader, *options: str) -> list[_Frame]:
        if self._py_spy is None:
            return []
        argv = [self._py_spy, "dump", "--nonblocking", "--json", *options, "--pid", str(self.process.pid)]
        pipe = subprocess.PIPE
        running = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=command_environment())
        try:
            with reader.step(f"py-spy dump --pid {self.process.pid}", running.pid):
                seconds = max(0.1, min(_DUMP_SECONDS, reader.seconds_left - _RESERVE_SECONDS / 2))
                output, errors = running.communicate(timeout=seconds)
            return _main_stack(msgspec.json.decode(output, type=list[_Thread]))
        except subprocess.TimeoutExpired:
            running.kill()  # do not wait for it, since it may be stuck behind the rank
            self._py_spy, self._problem = None, tr("py-spy gave no answer in time")
        except (msgspec.DecodeError, UnicodeDecodeError):  # a stack can change while it is read
            said = one_line(errors.decode(errors="replace").strip().partition("\n")[0], 160)
            self._problem = tr("py-spy failed: {said}", said=said or "it printed no stack")
        return []

    def lines(self) -> list[str]:
        first, last, number = self._first, self._counters(), self.process.number
        used: dict[str, object] = {}
        if first and last and GONE not in self._states:
            seconds, cpu, moved = (after - before for before, after in zip(first, last, strict=True))
            used = {"seconds": f"{seconds:.1f}", "cpu_seconds": f"{cpu:.2f}", "io_bytes": moved}
        stacks = [
            line("stack", rank=number, times=times, frames=frames) for frames, times in self._stacks.most_common()
        ]
        unread = [line("no-stack", rank=number, reason=self._problem or "no Python code was running")]
        watched = line("watched", rank=number, pid=self.process.pid, states=self._states, **used, group=self._group)
        return [watched, *(stacks or unread)]


def _main_stack(threads: list[_Thread]) -> list[_Frame]:
    """Return the main thread's frames. A thread has no name unless the program has imported `threading`."""
    unnamed = [each for each in threads if each.frames and not each.frames[-1].filename.endswith("threading.py")]
    main = next((each for each in threads if each.thread_name == "MainThread"), unnamed[-1] if unnamed else None)
    return main.frames[:_MAX_FRAMES] if main else []


def read(reader: Reader, ranks: list[Process], seconds: float) -> None:
    # Never run the job's own py-spy, since we may be root. Under --root, its pids may mean other processes here.
    py_spy = find_command("py-spy") or shutil.which("py-spy", path=os.path.dirname(sys.executable))
    watched = [_Watched(each, py_spy if _is_visible(each) else None) for each in ranks]
    started = time.monotonic()
    seconds = max(0.0, min(seconds, reader.seconds_left - 2 * _RESERVE_SECONDS))
    # Sample at random moments, or the samples could fall in step with the job.
    moments = [0.0, *((at + random.random()) * seconds / (_ROUNDS - 2) for at in range(_ROUNDS - 2)), seconds]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for done, moment in enumerate(moments, 1):
            time.sleep(max(0.0, started + moment - time.monotonic()))
            list(pool.map(lambda each: each.sample(reader), watched))
            is_overdue = done >= _FEWEST_ROUNDS and time.monotonic() > started + seconds
            if is_overdue or reader.seconds_left < _RESERVE_SECONDS:
                break
        if reader.seconds_left > _RESERVE_SECONDS:
            list(pool.map(lambda each: each.ask_for_group(reader), watched))
    reader.append(LISTING, [text for each in watched for text in each.lines()])


def _is_visible(process: Process) -> bool:
    own = read_stat(Path(f"/proc/{process.pid}"))
    return own is not None and own.started == process.stat.started
