"""A Capture: what was read from a node, raw and immutable."""

from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Literal

from msgspec import Struct, structs

INPUT_PREFIX = "input:"
FIXTURE_PREFIX = "fixture:"  # before the name of a bundled node, as an input
SOURCE_PREFIX = "source:"

Label = Literal["live", "recorded", "edited", "synthetic", "files"]


class Status(str, Enum):
    OK = "ok"
    ABSENT = "absent"
    DENIED = "denied"
    UNSUPPORTED = "unsupported"
    FAILED = "failed"
    TIMED_OUT = "timed-out"


class StuckCall(Struct, frozen=True):
    """The read that had not returned at the deadline."""

    call: str
    seconds: float
    pid: int
    uninterruptible: bool = False  # in D state at the deadline, and still so after KILL
    from_earlier_run: bool = False


class Observation(Struct, frozen=True, omit_defaults=True):
    """One file, listing, command or library result.

    The key `source:NAME` holds the status of a whole source, and `input:PATH` is a file that the user gave.
    """

    key: str
    status: Status = Status.OK
    text: str = ""
    exit_code: int | None = None
    reason: str | None = None
    stuck: StuckCall | None = None


class Origin(Struct, frozen=True):
    """Where a Capture comes from. Every view shows `label`."""

    label: Label
    name: str = ""
    taken: str | None = None
    whole_node: bool = False  # collected from a node, so anything missing is really absent
    privileged: bool = False
    redacted: bool = False


class Capture(Struct, frozen=True):
    origin: Origin
    observations: tuple[Observation, ...] = ()
    pending: tuple[str, ...] = ()  # sources still being read
    containers: tuple[str, ...] = ()  # the recordings or fixtures that it was loaded from
    others: "tuple[Capture, ...]" = ()  # further recordings that were given with it

    def __iter__(self) -> Iterator[Observation]:
        return iter(self.observations)

    def get(self, key: str) -> Observation | None:
        """Return the observation, or None if it was not recorded. That differs from a recorded absence."""
        return next((seen for seen in self.observations if seen.key == key), None)

    def starting_with(self, *prefixes: str) -> list[Observation]:
        return [seen for seen in self.observations if seen.key.startswith(prefixes)]

    def updated(self, observations: Iterable[Observation]) -> "Capture":
        merged = {seen.key: seen for seen in (*self.observations, *observations)}
        return structs.replace(self, observations=tuple(merged.values()))
