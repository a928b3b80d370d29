"""One line on the terminal while a large input is read."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from nodetriage.base.language import tr
from nodetriage.base.text import one_line, size
from nodetriage.inputs.streams import Progress

_QUIET_SECONDS = 0.25
_CLEAR = "\r\x1b[K"


@contextmanager
def reading_progress() -> Iterator[Progress | None]:
    """Yield a progress callback, or None if standard error is not a terminal."""
    started = shown_at = time.monotonic()

    def show(name: str, done: int, total: int | None) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > _QUIET_SECONDS:
            import shutil

            shown_at = time.monotonic()
            amount = tr("{value}% of {size}", value=100 * done // total, size=size(total)) if total else size(done)
            sys.stderr.write(
                _CLEAR
                + one_line(
                    tr("Read {amount}: {name}", amount=amount, name=name),
                    max(20, shutil.get_terminal_size().columns - 1),
                )
            )
            sys.stderr.flush()

    try:
        yield show if sys.stderr and sys.stderr.isatty() else None
    finally:
        if shown_at > started:
            sys.stderr.write(_CLEAR)
            sys.stderr.flush()
