"""Runs every source side by side and ends them at the deadline.

It is a process of its own, which touches no device. So it can fork safely while the main process has
threads, and it still cleans up when the main process is killed: its standard input then closes.
"""

import gc
import os
import select
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nodetriage.base import state
from nodetriage.base.language import tr
from nodetriage.base.process import ProcessId, signal_group
from nodetriage.capture.model import SOURCE_PREFIX, Observation, Status, StuckCall
from nodetriage.collect import abandoned
from nodetriage.collect.child import Child
from nodetriage.collect.protocol import Done, Finished, Inbox, Pace, Planned, Request, Stirred, send
from nodetriage.collect.reader import Source
from nodetriage.collect.sources import events
from nodetriage.collect.sources.events import Listener

GRACE_SECONDS = 0.3
_STDIN, _STDOUT = 0, 1


def serve(sources: Sequence[Source], of_plugins: Callable[[float], Sequence[Source]]) -> None:
    """Serve requests until standard input closes. `of_plugins` takes the deadline, and may use up a part of it."""
    _on_termination(signal.default_int_handler)
    gc.freeze()  # a collection in a child would copy every page that it shares with us
    inbox: Inbox[Request] = Inbox(Request)
    listeners: dict[int, Listener] | None = None
    while chunk := _next_chunk(listeners or {}):
        for request in inbox.feed(chunk):
            is_new_watch = request.listen and listeners is None
            if is_new_watch:
                listeners = events.listeners(Path(request.root))
                _prepare(sources)
            _read(sources, of_plugins, request)
            _tell(Done())
            if is_new_watch:
                _prepare(of_plugins(request.seconds))


def _on_termination(handler: Any) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, handler)


def _next_chunk(listeners: dict[int, Listener]) -> bytes:
    """Wait for the next request. Meanwhile pass on one event per pace, so that a flood cannot fill the pipe."""
    told: set[Pace | None] = {None}
    while _STDIN not in (ready := select.select([_STDIN, *listeners], [], [])[0]):
        for pace in {listeners[descriptor]() for descriptor in ready}:
            if pace and pace not in told:
                told.add(pace)
                _tell(Stirred(pace))
    return os.read(_STDIN, 2**16)


def _prepare(sources: Sequence[Source]) -> None:
    for source in sources:
        with suppress(Exception):  # the child meets the same error, and reports it
            if source.prepare:
                source.prepare()


def _wanted(sources: Sequence[Source], request: Request) -> list[Source]:
    wanted = [source for source in sources if not source.on_demand or source.name in request.on_demand]
    if request.only:
        wanted = [source for source in sources if source.name in request.only]
    return [source for source in wanted if source.pace in request.paces and source.name not in request.resting]


def _read(sources: Sequence[Source], of_plugins: Callable[[float], Sequence[Source]], request: Request) -> None:
    running: dict[int, Child] = {}
    not_started: list[Finished] = []

    def start(offered: Sequence[Source]) -> list[str]:
        wanted = _wanted(offered, request)
        # Do all of this first, because after each fork every page that we write to must be copied.
        stuck = abandoned.still_stuck([source.name for source in wanted])
        for source, held_back in [(each, _held_back(each, stuck.get(each.name), request)) for each in wanted]:
            if held_back:
                not_started.append(Finished(source.name, [held_back]))
            else:
                child = Child(source, request)
                running[child.pipe] = child
        return [source.name for source in wanted]

    try:
        # Our own sources start first, so that a plug-in whose import hangs takes none of their time.
        _tell(Planned((*start(sources), *start(of_plugins(request.seconds)))))
        for finished in not_started:
            _tell(finished)
        _listen(running, request.ends_at)
    finally:
        _on_termination(signal.SIG_IGN)
        _abandon(list(running.values()), request)
        _reap()
        _on_termination(signal.default_int_handler)


def _reap() -> None:
    """Reap ended children, since a container may have no init to do so."""
    until = time.monotonic() + 0.05
    with suppress(ChildProcessError):
        while time.monotonic() < until:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.002)


def _tell(message: Planned | Finished | Done | Stirred) -> None:
    with suppress(BrokenPipeError):
        send(_STDOUT, message)


def _held_back(source: Source, stuck: StuckCall | None, request: Request) -> Observation | None:
    key = SOURCE_PREFIX + source.name
    if stuck:
        reason = tr(
            "{call} from an earlier run is still stuck after {seconds:.0f} s (pid {pid}), so it was not started again",
            call=stuck.call,
            seconds=stuck.seconds,
            pid=stuck.pid,
        )
        return Observation(key, Status.TIMED_OUT, reason=reason, stuck=stuck)
    if source.opens_devices and (
        others := [process for process in state.fix_in_progress() if process.pid != request.requester]
    ):
        reason = tr("a fix is running (pid {pid}), so the accelerators were left alone", pid=others[0].pid)
        return Observation(key, Status.FAILED, reason=reason)
    return None


def _listen(running: dict[int, Child], ends_at: float) -> None:
    while running and (left := ends_at - time.monotonic()) > 0:
        if all(child.source.is_extra for child in running.values()):
            for child in running.values():
                child.tell_it_is_last()
        ready, _, _ = select.select([_STDIN, *running], [], [], left)
        if _STDIN in ready:
            return
        for pipe in ready:
            child = running[pipe]
            # Waiting for the pipe to close, not for `ended`, means that the child has let go of the GPUs.
            if child.receive():
                continue
            del running[pipe]
            os.close(pipe)
            signal_group(child.pid, signal.SIGKILL)
            if child.ended:
                result = child.result(child.ended.status, child.ended.reason)
            else:
                result = child.result(
                    Status.FAILED, tr("the reader crashed in {oldest_call}", oldest_call=child.oldest_call()[0])
                )
            _tell(Finished(child.source.name, result))


def _abandon(children: list[Child], request: Request) -> None:
    """Send TERM, wait briefly, send KILL, and never block: a process in D state does not die."""
    stopped_at = time.monotonic()
    processes = {child: child.processes() for child in children}
    everyone = [process for own in processes.values() for process in own]
    in_d_state = {process for process in everyone if "D" in process.thread_states()}
    for number in (signal.SIGTERM, signal.SIGKILL):
        for child in children:
            signal_group(child.pid, number)
            os.kill(child.pid, number)  # it may not have reached setsid yet
        _wait_briefly(everyone)
    for child, own in processes.items():
        call, since = child.oldest_call()
        survivors = [process for process in own if process.alive()]
        if survivors:
            abandoned.remember(child.source.name, call, since, survivors)
        stuck = StuckCall(
            call,
            round(stopped_at - since, 1),
            next((process.pid for process in survivors or own), child.pid),
            any(process in in_d_state and "D" in process.thread_states() for process in survivors),
        )
        reason = tr("{call} did not return within the deadline of {seconds:g} s", call=call, seconds=request.seconds)
        if not stuck.uninterruptible:
            reason += tr("; raise --deadline if the node is merely slow")
        os.close(child.pipe)
        _tell(Finished(child.source.name, child.result(Status.TIMED_OUT, reason, stuck)))


def _wait_briefly(processes: list[ProcessId]) -> None:
    until = time.monotonic() + GRACE_SECONDS
    while time.monotonic() < until and any(process.alive() for process in processes):
        time.sleep(0.01)
