"""Events found in logs."""

from msgspec import Struct

from nodetriage.facts.document import Quote
from nodetriage.facts.log_time import WallTime
from nodetriage.knowledge.signature import Signature

_NO_SIGNATURE = Signature((), "a plug-in", role="event")


class Event(Struct, eq=False):
    kind: str  # as its signature in knowledge/messages names it
    quote: Quote
    fields: dict[str, str] = {}
    device: str | None = None  # a PCI address
    seconds: float | None = None  # on its log's own clock
    wall: WallTime | None = None
    age: float | None = None  # seconds before the capture, known only on a live node
    log: str = ""  # events of one log can be put in order
    period: int = 0  # how many boots, driver loads and resets precede it in that log
    ended_by: Quote | None = None  # the restart that makes it history
    doubt: str | None = None  # why an apparent later restart does not count
    host: str | None = None  # the host named on its line
    times: int = 1  # syslog merges repeats into one line
    signature: Signature = _NO_SIGNATURE

    @property
    def current(self) -> bool:
        return self.ended_by is None

    def number(self, field: str) -> int:
        return int(self.fields[field])
