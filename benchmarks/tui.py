"""The TUI in a real pty, on the 8-GPU stand-in: first paint, idling, watching, memory, and thousands of findings."""

import contextlib
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pexpect
import psutil

from benchmarks.measure import Row
from nodetriage.tui.settings import DEFAULT_INTERVAL
from tests.standin import machines, work
from tests.standin.node import StandinNode, build_nvml

_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("READING")
Empty().run()
"""
_WITH_MANY_FINDINGS = """
import sys
from nodetriage.cli.main import main
from tests.tui.many import install
install(int(sys.argv.pop(1)))
main()
"""
_SMALL, _WIDE = (24, 80), (48, 160)
_MANY, _STEPS = 5000, 40
_WATCHED_SECONDS = 24 * DEFAULT_INTERVAL + 2  # a whole cycle, with the one round that reads everything
_REFRESHES, _WARM_UP = 1000, 100


def _start(
    argv: list[str], node: StandinNode, size: tuple[int, int] = _SMALL
) -> "contextlib.closing[pexpect.spawn[bytes]]":
    environment = node.environment | {"TERM": "xterm-256color"}
    return contextlib.closing(pexpect.spawn(argv[0], argv[1:], env=environment, dimensions=size, timeout=120))


def _seconds_until(text: str, argv: list[str], node: StandinNode) -> float:
    started = time.perf_counter()
    with _start(argv, node) as child:
        child.expect_exact(text)
        return time.perf_counter() - started


def _bytes_within(seconds: float, child: "pexpect.spawn[bytes]") -> int:
    total, until = 0, time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        with contextlib.suppress(pexpect.TIMEOUT):
            total += len(child.read_nonblocking(2**16, left))
    return total


def _family(child: "pexpect.spawn[bytes]") -> list[psutil.Process]:
    main = psutil.Process(child.pid)
    return [main, *main.children()]


def _cpu_seconds(child: "pexpect.spawn[bytes]") -> float:
    """Return the app's CPU time, including the supervisor, its readers and their commands."""
    return sum(sum(process.cpu_times()[:4]) for process in _family(child))


def _warm(node: StandinNode, step: int) -> None:
    """Vary the stand-in's temperatures and power, as they vary on a real node under steady load."""
    table = node.folder / "nvml.txt"
    lines = [line.split(" ", 1) for line in table.read_text().splitlines()]
    values = {"temperature": str(60 + step % 7), "power": str(400_000 + step % 11 * 20_000)}
    moved = (f"{key} {values.get(key.rpartition('.')[2], value)}\n" for key, value in lines)
    table.with_suffix(".new").write_text("".join(moved))
    table.with_suffix(".new").replace(table)


def _first_paint(node: StandinNode) -> Iterator[Row]:
    pairs = [
        (
            _seconds_until("READING", node.argv(), node),
            _seconds_until("READING", [sys.executable, "-c", _EMPTY_APP], node),
        )
        for _ in range(7)
    ]
    own, empty = map(min, zip(*pairs, strict=True))
    yield Row("TUI: first paint against an empty Textual app", own / empty, 1.5, f"{own:.2f} s, {empty:.2f} s")
    verdict = min(_seconds_until("No fault found", node.argv(), node) for _ in range(3))
    yield Row("TUI: the verdict against an empty Textual app", verdict / empty, note=f"{verdict:.2f} s")


def _idle_and_watching(node: StandinNode) -> Iterator[Row]:
    with _start(node.argv(), node) as child:
        child.expect_exact("No fault found")
        child.send("3")
        _bytes_within(2, child)
        yield Row("TUI: bytes written in 10 idle seconds", _bytes_within(10, child), 0)
        child.send("w")
        _bytes_within(3, child)
        written, before, steps = 0, _cpu_seconds(child), 24
        for step in range(steps):
            _warm(node, step)
            written += _bytes_within(_WATCHED_SECONDS / steps, child)
        assert written, "the GPUs' view never changed"
        yield Row("TUI: KB a second while watching", written / 1024 / _WATCHED_SECONDS, 2)
        yield Row("TUI: % of a core while watching", 100 * (_cpu_seconds(child) - before) / _WATCHED_SECONDS, 3)


def _wide(node: StandinNode) -> Iterator[Row]:
    """The first view, with all its panels, on a node whose load and traffic change at every reading."""
    idle = node.load()
    node.save(work.training(idle))
    with _start(node.argv(), node, _WIDE) as child:
        child.expect_exact("No fault found")
        _until_quiet(child)
        yield Row("TUI at 160x48: bytes written in 10 idle seconds", _bytes_within(10, child), 0)
        child.send("w")
        _bytes_within(3, child)
        written, before, steps, started = 0, _cpu_seconds(child), 24, time.monotonic()
        for step in range(steps):
            node.save(work.training(idle, step + 1))
            written += _bytes_within(started + _WATCHED_SECONDS * (step + 1) / steps - time.monotonic(), child)
        seconds = time.monotonic() - started
        assert written, "the panels never changed"
        yield Row("TUI at 160x48: KB a second while watching", written / 1024 / seconds, 2)
        yield Row("TUI at 160x48: % of a core while watching", 100 * (_cpu_seconds(child) - before) / seconds, 3)
    node.save(idle)


def _until_quiet(child: "pexpect.spawn[bytes]") -> int:
    """Count the bytes written until the app is idle."""
    written, before = 0, -1.0
    while -before + (before := _cpu_seconds(child)) > 0.02:
        written += _bytes_within(1, child)
    return written


def _with_findings(number: int, node: StandinNode) -> tuple[float, float, float, float]:
    """Measure the CPU seconds to open the findings, to step down the list and to filter, and the bytes of one step."""
    argv = [sys.executable, "-c", _WITH_MANY_FINDINGS, str(number), "open", "fixture:h800-healthy"]
    with _start(argv, node, _WIDE) as child:

        def after(keys: str) -> tuple[float, float]:
            before = _cpu_seconds(child)
            child.send(keys)
            written = _until_quiet(child)
            return (_cpu_seconds(child) - before) / len(keys), written / len(keys)

        child.expect_exact(f"and {number // 5 - 1} other faults")
        _until_quiet(child)
        opening, (step, written) = _cpu_seconds(child), after("j" * _STEPS)
        return opening, step, after("/Part 1")[0], written


def _many_findings(node: StandinNode) -> Iterator[Row]:
    few, many = _with_findings(2 * _STEPS, node), _with_findings(_MANY, node)
    for at, (what, limit) in enumerate((("opening", 2), ("a step down", 2), ("a key of the filter", 4))):
        note = f"{1000 * many[at]:.0f} ms, {1000 * few[at]:.0f} ms of CPU"
        yield Row(f"TUI: {what}, {_MANY:,} findings against {2 * _STEPS}", many[at] / few[at], limit, note)
    yield Row("TUI at 160x48: KB for a step down", many[3] / 1024)


def _memory(node: StandinNode) -> Iterator[Row]:
    """Measure memory over many refreshes, counted by their network readers. A missed one only makes the run longer."""
    with _start(node.argv("--watch", "0.01"), node) as child:
        child.expect_exact("No fault found")
        child.send("3")
        sizes, supervisor, seen = [], _family(child)[1], set()
        for goal in (_WARM_UP, _WARM_UP + _REFRESHES):
            while len(seen) < goal:
                _warm(node, len(seen))
                for _ in range(10):
                    seen |= _readers(supervisor.pid, "nodetriage-netw")
                    _bytes_within(0.003, child)
            sizes.append(sum(process.memory_info().rss for process in _family(child)) / 2**20)
    note = f"{sizes[0]:.0f} MB, {sizes[1]:.0f} MB"
    yield Row(f"TUI: memory after {_REFRESHES:,} refreshes against before", sizes[1] / sizes[0], 1.05, note)


def _readers(supervisor: int, name: str) -> set[str]:
    with contextlib.suppress(OSError):
        pids = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()
        return {pid for pid in pids if Path(f"/proc/{pid}/comm").read_text().startswith(name)}
    return set()


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        node = StandinNode(Path(folder, "node"), machines.h800(), build_nvml(Path(folder, "nvml")))
        for measure in (_first_paint, _idle_and_watching, _wide, _many_findings, _memory):
            yield from measure(node)
