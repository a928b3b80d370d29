"""Messages between the main process, the supervisor and its source children, one JSON object per line."""

import os
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct

from nodetriage.capture.model import Observation, Status
from nodetriage.collect.job_query import JobQuery

T = TypeVar("T")
Pace = Literal["fast", "medium", "slow"]  # how often a watch reads a source
_ENCODER = msgspec.json.Encoder()
PACES: tuple[Pace, ...] = ("fast", "medium", "slow")


class Request(Struct, frozen=True):
    root: str
    seconds: float
    ends_at: float  # on the monotonic clock, which all processes share
    on_demand: tuple[str, ...]
    only: tuple[str, ...]  # if given, no other source runs
    requester: int
    pid: int | None = None  # the job's process
    paces: tuple[Pace, ...] = PACES
    listen: bool = False  # listen for events until the next request
    log_words: tuple[str, ...] = ()  # the words of a site's signatures
    job: JobQuery | None = None  # whose ranks to read
    left_out: tuple[str, ...] = ()  # costly calls whose answer a watch already has
    waits_for_extras: bool = True
    resting: tuple[str, ...] = ()  # sources that a watch leaves out of this round


class Planned(Struct, tag=True):
    sources: tuple[str, ...]


class Finished(Struct, tag=True):
    source: str
    observations: list[Observation]


class Done(Struct, tag=True):
    """The supervisor is ready for another request."""


class Stirred(Struct, tag=True):
    """An event says that sources of this pace, and faster ones, should be read."""

    pace: Pace


class Step(Struct, tag=True):
    """A thread of a source starts `call`, or has finished its last one."""

    thread: int
    call: str | None = None
    pid: int | None = None


class Observed(Struct, tag=True):
    observation: Observation
    append: bool = False


class Ended(Struct, tag=True):
    status: Status
    reason: str | None = None


def send(descriptor: int, *messages: Struct) -> None:
    data = memoryview(_ENCODER.encode_lines(messages))
    while data:
        data = data[os.write(descriptor, data) :]


class Inbox(Generic[T]):
    """Reassembles messages from the chunks of a pipe."""

    def __init__(self, message_type: Any) -> None:
        self._decoder: msgspec.json.Decoder[T] = msgspec.json.Decoder(message_type)
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> list[T]:
        self._buffer += chunk
        if b"\n" not in chunk:
            return []
        *lines, self._buffer = self._buffer.split(b"\n")
        return [self._decoder.decode(line) for line in lines]
