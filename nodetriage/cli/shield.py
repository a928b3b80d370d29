"""Protects a running fix from its terminal: from signals, and from output that blocks or fails."""

import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from nodetriage.base.language import tr

_STOPPING = (signal.SIGINT, signal.SIGHUP, signal.SIGTERM, signal.SIGQUIT)
_FLUSH_SECONDS = 5


@contextmanager
def shielded() -> Iterator[tuple[threading.Event, Callable[[str], None]]]:
    """Yield an event that is set by an interrupting signal, and a print function that never blocks."""
    interrupted = threading.Event()
    texts: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def interrupt(_number: int, _frame: object) -> None:
        if not interrupted.is_set():
            texts.put(tr("Interrupted: finishing the current step, then cleaning up.\n"))
        interrupted.set()

    def print_all() -> None:
        # Unbuffered, so that a write that blocks for ever holds no lock that Python needs to exit.
        with suppress(OSError, ValueError, AttributeError), open(sys.stdout.fileno(), "wb", 0, closefd=False) as out:
            while (text := texts.get()) is not None:
                out.write(text.encode(sys.stdout.encoding, "backslashreplace"))

    previous = {number: signal.signal(number, interrupt) for number in _STOPPING}
    previous[signal.SIGTSTP] = signal.signal(signal.SIGTSTP, lambda _number, _frame: None)
    printer = threading.Thread(target=print_all, daemon=True)
    printer.start()
    try:
        yield interrupted, texts.put
    finally:
        texts.put(None)
        printer.join(_FLUSH_SECONDS)
        for number, handler in previous.items():
            signal.signal(number, handler)
