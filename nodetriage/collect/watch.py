"""Reads a node repeatedly: cheap sources often, and the others rarely or after an event."""

import threading
import time
from collections.abc import Iterator

from msgspec import structs

from nodetriage.capture.model import SOURCE_PREFIX, Capture, Status
from nodetriage.collect.connection import Connection
from nodetriage.collect.live import LiveNode, Results
from nodetriage.collect.protocol import PACES, Pace
from nodetriage.parse.nvidia.nvml_calls import VALIDATE_INFOROM, inforom_is_sound

_ROUNDS_APART: dict[Pace, int] = {"slow": 24, "medium": 3, "fast": 1}
_MAKERS = ("gpu", "amd", "npu")
_SHORTEST_PAUSE = 1.0  # a flood of kernel lines must not keep us reading without a break
_INFOROM_SECONDS = 3600  # validating it is costly. Source: NVIDIA/DCGM, DcgmHealthWatch.cpp


class Watch:
    def __init__(self, node: LiveNode, stop: threading.Event, on_demand: tuple[str, ...] = ()) -> None:
        self._node, self._stop, self._on_demand = node, stop, on_demand
        self._connection = Connection(stop)
        self._results: Results = {}
        self._rounds = 0
        self._inforom_due = 0.0

    def read(self, pace: Pace = "slow", listen: bool = False) -> Iterator[Capture]:
        """Read the sources of this pace or a faster one, and merge them with the last results of the others."""
        if not self._connection.is_ready:
            self._connection.close()
            self._connection, pace = Connection(self._stop), "slow"
        if inforom_is_sound(self._results.get("gpu", ())):  # a corrupt one is read again, so that its finding stays
            self._inforom_due = time.monotonic() + _INFOROM_SECONDS
        if pace == "slow":
            self._results.clear()
        request = self._node.request(self._on_demand, paces=PACES[: PACES.index(pace) + 1], listen=listen)
        if time.monotonic() < self._inforom_due:
            request = structs.replace(request, left_out=(VALIDATE_INFOROM,))
        request = structs.replace(request, resting=self._other_makers())
        return self._node.gather(self._connection.read(request), self._results)

    def _other_makers(self) -> tuple[str, ...]:
        """Return the sources of absent vendors.

        If one vendor's devices are present, only full rounds look for others.
        """
        seen = {each.key: each.status for name in _MAKERS for each in self._results.get(name, ())}
        statuses = {name: seen.get(SOURCE_PREFIX + name) for name in _MAKERS}
        has_any = Status.OK in statuses.values()
        return tuple(name for name, status in statuses.items() if has_any and status is Status.ABSENT)

    def next_pace(self, interval: float) -> Pace:
        """Wait for the next round, which an event brings forward, and return its pace."""
        until = time.monotonic() + interval
        self._stop.wait(min(interval, _SHORTEST_PAUSE))
        stirred = self._connection.wait_for_events(until)
        self._rounds += 1
        due = {pace for pace, apart in _ROUNDS_APART.items() if self._rounds % apart == 0}
        return max(due | stirred, key=PACES.index)

    def close(self) -> None:
        self._connection.close()
