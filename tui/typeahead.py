"""Paces keys that a slow link delivers in bursts. Textual would send them all to the widget that was focused first."""

import asyncio
import threading
import time
from typing import Any

from textual.app import App

_LONGEST_WAIT = 1.0  # seconds; a widget that is being removed never answers


def wait_until_handled(app: App[Any], loop: asyncio.AbstractEventLoop, stop: threading.Event) -> None:
    """Block the input thread until its last key has taken effect."""
    handled, deadline = threading.Event(), time.monotonic() + _LONGEST_WAIT
    work = asyncio.run_coroutine_threadsafe(_follow(app), loop)
    work.add_done_callback(lambda _: handled.set())
    while not (handled.wait(0.02) or stop.is_set() or time.monotonic() > deadline):
        pass
    work.cancel()


async def _follow(app: App[Any]) -> None:
    """Wait for each queue that the key passes through, and then again for the messages that it caused."""
    for _ in range(2):
        for node in (app, *(app.focused or app.screen).ancestors_with_self):
            reached = asyncio.Event()
            if node.call_later(reached.set):
                await reached.wait()
