"""Reads one node for its screen, once or in a watch, and tracks whether the result shown is up to date."""

import threading
from collections.abc import Callable
from functools import partial

from nodetriage.base.language import tr, translatable
from nodetriage.capture.model import Capture, Observation
from nodetriage.collect.live import LiveNode
from nodetriage.fixes.engine.machine import Machine
from nodetriage.inputs.load import load_inputs
from nodetriage.tui import feed
from nodetriage.tui.settings import Settings


class NodeReader:
    """`machine` is where fixes run. A bundled node is read from it, so that a rehearsed fix shows its effect."""

    def __init__(self, what: Capture | LiveNode, settings: Settings, machine: Machine | None) -> None:
        self._what, self._settings, self._machine = what, settings, machine
        self._stop = threading.Event()
        self._loads: list[Observation] = []  # the latest results of each load test
        self.is_live = isinstance(what, LiveNode)
        self.is_watching = settings.watch and self.is_live
        self.is_reading = False
        self.note = ""  # why the result shown may be out of date

    @property
    def source(self) -> str:
        if isinstance(self._what, LiveNode):
            return translatable("WATCHING") if self.is_watching else translatable("LIVE")
        if self._machine:
            return translatable("REHEARSAL")
        return translatable("RECORDING") if self._what.origin.whole_node else translatable("FILES")

    def start(self, deliver: Callable[[feed.Reading | str, threading.Event], object], has_result: bool) -> None:
        """Start a new reading in place of any that is running. `deliver` is called from its thread."""
        what, settings = self._what, self._settings
        if isinstance(what, LiveNode):
            interval = settings.interval if self.is_watching else None
            readings = partial(feed.live, what, settings.profile, interval, loads=self._loads)
        else:
            again = partial(load_inputs, settings.inputs) if has_result and settings.inputs else lambda: what
            load = self._machine.observe if self._machine else again
            readings = partial(feed.saved, load, settings.profile, loads=self._loads)
        self.stop()
        self._stop = feed.start(readings, deliver)
        self.note, self.is_reading = tr("reading again") if has_result else tr("reading"), True

    def stop(self) -> None:
        """Stop the thread. `is_watching` and `is_reading` stay set, so that the screen knows to start again."""
        self._stop.set()

    def arrived(self, reading: feed.Reading) -> None:
        pending = reading.triage.report.node.capture.pending
        self.note = tr("still reading {pending}", pending=", ".join(pending)) if pending else ""
        self.is_reading = bool(pending)

    def failed(self, has_result: bool) -> None:
        self.note = (
            tr("out of date: the last reading failed") if has_result else tr("the reading failed; r tries again")
        )
        self.is_reading = self.is_watching = False

    def keep_load(self, results: list[Observation]) -> None:
        """Add a load test's results to later readings, in place of its earlier results."""
        test = results[0].key.partition(":")[0]
        self._loads = [*(seen for seen in self._loads if not seen.key.startswith(test)), *results]
