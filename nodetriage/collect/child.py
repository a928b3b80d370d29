"""One source running in a forked child, as its supervisor sees it."""

import mmap
import os
import signal
import time
from typing import NoReturn

from msgspec import structs

from nodetriage.base.language import tr
from nodetriage.base.process import ProcessId, name_as_reader
from nodetriage.base.text import one_line
from nodetriage.capture.model import SOURCE_PREFIX, Observation, Status, StuckCall
from nodetriage.collect.protocol import Ended, Inbox, Observed, Request, Step, send
from nodetriage.collect.reader import Reader, Source, SourceError, status_of

_MESSAGES = Step | Observed | Ended


class Child:
    def __init__(self, source: Source, request: Request) -> None:
        self.source = source
        self.pipe, write_end = os.pipe()
        self.started = time.monotonic()
        self._is_last = mmap.mmap(-1, 1) if source.is_extra else None  # a byte that the child shares with us
        self.pid = os.fork()
        if self.pid == 0:
            _run(source, request, write_end, self._is_last)
        os.close(write_end)
        self.ended: Ended | None = None
        self._inbox: Inbox[Step | Observed | Ended] = Inbox(_MESSAGES)
        self._steps: dict[int, tuple[Step, float]] = {}
        self._observations: dict[str, Observation] = {}

    def tell_it_is_last(self) -> None:
        if self._is_last:
            self._is_last[0] = 1

    def receive(self) -> bool:
        """Read what the child has written. Return False once it has closed its pipe."""
        chunk = os.read(self.pipe, 2**16)
        for message in self._inbox.feed(chunk):
            if isinstance(message, Ended):
                self.ended = message
            elif isinstance(message, Observed):
                self._keep(message)
            elif message.call is None:
                self._steps.pop(message.thread, None)
            else:
                self._steps[message.thread] = (message, time.monotonic())
        return bool(chunk)

    def _keep(self, message: Observed) -> None:
        seen = message.observation
        if message.append and (earlier := self._observations.get(seen.key)):
            seen = structs.replace(seen, text=earlier.text + seen.text)
        self._observations[seen.key] = seen

    def oldest_call(self) -> tuple[str, float]:
        """The call that has waited longest, and since when. Later ones usually queue behind it."""
        calls = [(step.call or "", since) for step, since in self._steps.values()]
        return min(calls, key=lambda call: call[1], default=(f"reading {self.source.name}", self.started))

    def processes(self) -> list[ProcessId]:
        """The commands that it is running, then the child itself."""
        pids = [*(step.pid for step, _ in self._steps.values() if step.pid), self.pid]
        return [process for pid in pids if (process := ProcessId.of(pid))]

    def result(self, status: Status, reason: str | None, stuck: StuckCall | None = None) -> list[Observation]:
        summary = Observation(SOURCE_PREFIX + self.source.name, status, reason=reason, stuck=stuck)
        return [summary, *sorted(self._observations.values(), key=lambda seen: seen.key)]


def _run(source: Source, request: Request, pipe: int, is_last: mmap.mmap | None = None) -> NoReturn:
    try:
        os.setsid()
        name_as_reader(source.name)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        # A child that never dies must not keep anybody's pipe open.
        null = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(null, descriptor)
        os.closerange(3, pipe)
        os.closerange(pipe + 1, 1024)
        send(pipe, _read(source, Reader(request, pipe, lambda: bool(is_last and is_last[0]))))
    finally:
        os._exit(0)


def _read(source: Source, reader: Reader) -> Ended:
    try:
        source.read(reader)
    except SourceError as error:
        return Ended(error.status, one_line(str(error)))
    except OSError as error:
        status = Status.DENIED if status_of(error) is Status.DENIED else Status.FAILED
        return Ended(status, one_line(tr("reading {name} failed: {error}", name=source.name, error=error)))
    except Exception as error:
        return Ended(Status.FAILED, one_line(tr("reading {name} failed: {error}", name=source.name, error=repr(error))))
    return Ended(Status.OK)
