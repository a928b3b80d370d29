"""One machine of the inputs, and the passages that are about it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from nodetriage.capture.model import INPUT_PREFIX, Capture, Origin
from nodetriage.parse.split.passages import Passage

if TYPE_CHECKING:
    from nodetriage.parse.split.marks import Marks


class Machine(Struct, eq=False):
    host: str | None
    capture: Capture
    passages: list[Passage] = []
    identity: Marks = {}
    settings: Marks = {}


def without_a_node(capture: Capture) -> Capture:
    if not capture.origin.whole_node:
        return capture
    return Capture(Origin("files"), tuple(seen for seen in capture if seen.key.startswith(INPUT_PREFIX)))
