"""The main process's side of collection: starts the supervisor and gathers what it reports."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from nodetriage.base.errors import UsageError
from nodetriage.base.language import ENGLISH, speaking, tr
from nodetriage.capture.model import SOURCE_PREFIX, Capture, Observation, Origin, Status
from nodetriage.knowledge.catalogue import site_words

if TYPE_CHECKING:
    from nodetriage.collect.job_query import JobQuery
    from nodetriage.collect.protocol import Finished, Pace, Planned, Request

DEFAULT_DEADLINE = 10.0
Results = dict[str, list[Observation]]  # by source


class LiveNode(Struct, frozen=True):
    """The machine that we run on, or the one mounted under `root`."""

    root: Path = Path("/")
    deadline: float = DEFAULT_DEADLINE
    pid: int | None = None  # the job to read, in place of this shell
    job: JobQuery | None = None  # whose ranks to read
    waits_for_extras: bool = True  # wait for extra sources until the deadline, even if all others have answered

    def __post_init__(self) -> None:
        if not any(os.path.isdir(self.root / part) for part in ("proc", "sys", "dev")):
            raise UsageError(tr("--root {root}: found no proc, sys or dev folder there", root=self.root))
        if self.pid is not None and not os.path.isdir(self.root / f"proc/{self.pid}"):
            raise UsageError(tr("--pid {pid}: there is no such process", pid=self.pid))

    def collect(self, on_demand: tuple[str, ...] = (), only: tuple[str, ...] = ()) -> Capture:
        *_, capture = self.stream(on_demand, only)
        return capture

    def stream(
        self, on_demand: tuple[str, ...] = (), only: tuple[str, ...] = (), on_start: Callable[[], None] = lambda: None
    ) -> Iterator[Capture]:
        """Yield a growing Capture each time results arrive. The last one has nothing pending.

        Start threads in `on_start`: the supervisor starts faster from a process that has none.
        """
        from nodetriage.collect.connection import Connection  # a check of saved files starts no process

        with closing(Connection(threading.Event())) as connection:
            on_start()
            yield from self.gather(connection.read(self.request(on_demand, only)), {})

    def request(
        self,
        on_demand: tuple[str, ...],
        only: tuple[str, ...] = (),
        paces: tuple[Pace, ...] = (),
        listen: bool = False,
    ) -> Request:
        from nodetriage.collect.protocol import PACES, Request

        root, ends_at = str(self.root.absolute()), time.monotonic() + self.deadline
        return Request(
            root,
            self.deadline,
            ends_at,
            on_demand,
            only,
            os.getpid(),
            self.pid,
            paces or PACES,
            listen,
            site_words(),
            self.job,
            waits_for_extras=self.waits_for_extras,
        )

    @staticmethod
    def gather(replies: Iterable[list[Planned | Finished]], results: Results) -> Iterator[Capture]:
        """Yield a growing Capture from the replies, keeping what `results` already holds from other sources."""
        from nodetriage.collect.protocol import Planned

        taken = datetime.now(timezone.utc).isoformat(timespec="seconds")
        origin = Origin("live", taken=taken, whole_node=True, privileged=os.geteuid() == 0)
        pending = ["collector"]

        def so_far() -> Capture:
            return Capture(origin, tuple(seen for found in results.values() for seen in found), tuple(pending))

        for messages in replies:
            for message in messages:
                if isinstance(message, Planned):
                    pending = list(message.sources)
                    results |= {name: [] for name in pending}
                else:
                    results[message.source] = message.observations
                    pending.remove(message.source)
            if pending:
                yield so_far()
        if pending == ["collector"]:
            results.clear()  # an earlier round's results must not pass for this one's
        for name in pending:
            with speaking(ENGLISH):  # it may be stored
                reason = tr("the collector ended before it had read {name}", name=name)
            results[name] = [Observation(SOURCE_PREFIX + name, Status.FAILED, reason=reason)]
        pending = []
        yield so_far()
