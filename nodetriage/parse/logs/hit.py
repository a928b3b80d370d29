"""An event with the details that order it among the other events of its log."""

from msgspec import Struct

from nodetriage.facts.events import Event
from nodetriage.facts.log_time import WallTime
from nodetriage.knowledge.signature import Signature

RESTARTS = ("boot", "driver-loaded", "gpu-reset", "fabric-manager-ready")


class Hit(Struct, eq=False):
    event: Event
    signature: Signature  # the signature that says what ends the event
    wall: WallTime | None
    uptime: float | None
    copies: list[Event] = []  # the same line in other copies of the log
