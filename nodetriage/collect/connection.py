"""The main process's end of the supervisor, which serves one request after another."""

import os
import select
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from nodetriage.collect.launch import start_supervisor
from nodetriage.collect.protocol import Done, Finished, Inbox, Pace, Planned, Request, Stirred, send

_WIND_DOWN_SECONDS = 1.2
_POLL_SECONDS = 0.1


class Connection:
    """A connection to the supervisor. Setting `stop` ends any wait. Closing ends the supervisor and every reader."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._supervisor = start_supervisor()
        assert self._supervisor.stdin and self._supervisor.stdout
        self._requests, self._replies = self._supervisor.stdin, self._supervisor.stdout
        self._inbox: Inbox[Planned | Finished | Done | Stirred] = Inbox(Planned | Finished | Done | Stirred)
        self._stirred: set[Pace] = set()
        self.is_ready = True

    def read(self, request: Request) -> Iterator[list[Planned | Finished]]:
        self.is_ready = False
        with suppress(BrokenPipeError):
            send(self._requests.fileno(), request)
        for messages in self._receive(request.ends_at + _WIND_DOWN_SECONDS):
            self.is_ready = any(isinstance(message, Done) for message in messages)
            yield [message for message in messages if isinstance(message, (Planned, Finished))]
            if self.is_ready:
                return

    def wait_for_events(self, until: float) -> set[Pace]:
        """Return the paces that events since the last call ask for, or an empty set if the time ran out first."""
        if not self._stirred:
            next((True for _ in self._receive(until) if self._stirred), None)
        stirred, self._stirred = self._stirred, set()
        return stirred

    def _receive(self, until: float) -> Iterator[list[Planned | Finished | Done | Stirred]]:
        while not self._stop.is_set():
            if select.select([self._replies], [], [], min(_POLL_SECONDS, max(0, until - time.monotonic())))[0]:
                if not (chunk := os.read(self._replies.fileno(), 2**20)):
                    self.is_ready = False
                    return
                if messages := self._inbox.feed(chunk):
                    self._stirred |= {message.pace for message in messages if isinstance(message, Stirred)}
                    yield messages
            elif time.monotonic() > until:
                return

    def close(self) -> None:
        self._requests.close()
        self._replies.close()
        with suppress(subprocess.TimeoutExpired):
            self._supervisor.wait(0.2)
