"""The optional npu-smi queries for healthy chips, within a small share of the time. The caller holds the lock."""

import time
from collections.abc import Iterable

from nodetriage.capture.model import Observation
from nodetriage.collect.reader import Reader

_SHARE_OF_DEADLINE = 0.2
_SPARE_SECONDS = 0.5
_GRACE_SECONDS = 1.0  # for a call that started in time, so that a healthy npu-smi is not killed


def read(reader: Reader, groups: Iterable[list[str]]) -> None:
    """Run the queries. One that fails or hangs is not recorded, and ends its group: other chips would do the same."""
    ends_at = time.monotonic() + min(_SHARE_OF_DEADLINE * reader.deadline, reader.seconds_left / 2)
    last = 0.0
    for questions in groups:
        for question in questions:
            started = time.monotonic()
            allowed = min(ends_at - started + _GRACE_SECONDS, reader.seconds_left - _SPARE_SECONDS)
            if started + last > ends_at or allowed <= 2 * last:
                return
            command = f"npu-smi info -t {question}"
            text = reader.output(command.split(), allowed)
            last = time.monotonic() - started
            if text is None:
                break
            reader.record(Observation(command, text=text, exit_code=0))
