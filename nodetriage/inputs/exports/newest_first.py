"""A plain log whose newest line comes first, as `journalctl -r` prints it."""

from collections.abc import Iterator

from nodetriage.facts.log_time import STAMPED, is_newest_first
from nodetriage.inputs.exports.entry import Entry

_SHARE = 0.8
_SAMPLE = 2000


def is_turned(lines: list[str]) -> bool:
    """Whether this is a reversed log by itself. In a report, the text around it would be reversed too."""
    own = [line for line in lines[:_SAMPLE] if line[:1].strip() and not line.startswith("-- ")]
    stamped = list(filter(STAMPED.match, own))
    return len(stamped) >= _SHARE * len(own) and is_newest_first(stamped)


def read(lines: list[str]) -> Iterator[Entry]:
    """Reverse the log. A message keeps its continuation lines, and text above and below the log stays in place."""
    starts = [at for at, line in enumerate(lines) if STAMPED.match(line) or line.startswith(("-- Boot ", "-- Reboot"))]
    first = starts[0] if starts else len(lines)
    below = range(starts[-1] + 1 if starts else first, len(lines))
    end = stop = next((at for at in below if not lines[at].startswith(" ")), len(lines))
    order = list(range(first))
    for start in reversed(starts):
        order += range(start, stop)
        stop = start
    return (Entry(at, lines[at]) for at in (*order, *range(end, len(lines))))
