"""Reads and judges a node in background threads, which never keep the app from exiting."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from msgspec import Struct

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import one_line
from nodetriage.capture.model import Capture, Observation
from nodetriage.collect.live import LiveNode
from nodetriage.collect.protocol import Pace
from nodetriage.collect.watch import Watch
from nodetriage.engine.workbench import Triage, keep_counters, triage
from nodetriage.knowledge.profile import Profile


class Reading(Struct, frozen=True):
    triage: Triage
    measured: bool = True  # the devices' numbers were read again


Readings = Callable[[threading.Event], Iterator[Reading]]


def start(readings: Readings, deliver: Callable[[Reading | str, threading.Event], object]) -> threading.Event:
    """Start a thread that passes each reading, or an error message, to `deliver`. Set the returned event to stop it."""
    stop = threading.Event()

    def work() -> None:
        try:
            for reading in readings(stop):
                deliver(reading, stop)
        except UsageError as error:
            deliver(one_line(str(error)), stop)
        except Exception as error:
            deliver(one_line(tr("This is a bug in nodetriage: {error!r}", error=error)), stop)

    threading.Thread(target=work, name="feed", daemon=True).start()
    return stop


def saved(
    load: Callable[[], Capture], profile: Profile, _stop: threading.Event, loads: Sequence[Observation] = ()
) -> Iterator[Reading]:
    yield Reading(triage(load().updated(loads) if loads else load(), profile=profile))


def live(
    node: LiveNode, profile: Profile, interval: float | None, stop: threading.Event, loads: Sequence[Observation] = ()
) -> Iterator[Reading]:
    """Yield the first reading as it grows and, with an interval, each later one that differs.

    `loads` are load test results to add to every reading.
    """
    with closing(Watch(node, stop, on_demand=("holders",))) as watch:

        def read(pace: Pace) -> Capture:
            *_, capture = watch.read(pace, listen=True)
            return capture.updated(loads)

        for capture in watch.read(listen=interval is not None):
            last = triage(capture.updated(loads), profile=profile)
            yield Reading(last)
        pace: Pace = "slow"
        while not stop.is_set():
            if pace == "slow":
                keep_counters(node, last.report)
            if interval is None:
                return
            pace = watch.next_pace(interval)
            if stop.is_set():
                return
            capture = read(pace)
            if pace == "fast" and capture.observations == last.report.node.capture.observations:
                continue
            latest = triage(capture, profile=profile)
            # Sources of different ages can disagree, so a change counts once a whole reading shows it.
            if pace != "slow" and _state(latest) != _state(last) and not stop.is_set():
                latest, pace = triage(read("slow"), profile=profile), "slow"
            yield Reading(last := latest, measured=pace != "fast")


def _state(result: Triage) -> tuple[str, set[str]]:
    return result.report.verdict, {fault.key for fault in result.report.faults}
