"""Runs a plug-in's code in a thread that can be abandoned, so that it can neither end nor stall the run."""

import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TextIO, TypeVar

from nodetriage.base.language import tr
from nodetriage.base.text import one_line
from nodetriage.collect.live import DEFAULT_DEADLINE

T = TypeVar("T")
# Shares of the deadline. Each call that hangs halves the time of later ones, so that together they stay within it.
IMPORT_SHARE, CALL_SHARE = 1 / 2, 1 / 4
_LEAST_SECONDS = 0.05
_DEADLINES_OF_REST = 6  # how many deadlines pass before a watch retries a part that hung


class PluginError(Exception):
    """A plug-in failed. The message says which one, and how."""


class _PluginThread(threading.Thread):
    pass


class _Output:
    """Sends what a plug-in prints to standard error, however late it comes, since standard output may carry JSON."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr if isinstance(threading.current_thread(), _PluginThread) else self._stream, name)


class Calls:
    def __init__(self) -> None:
        self.deadline = DEFAULT_DEADLINE
        self._hung: dict[str, tuple[threading.Thread, float, str]] = {}

    def run(self, what: str, call: Callable[[], T], share: float = CALL_SHARE) -> T:
        """Run a plug-in's call. `what` names the part, as in `the probe x of the plug-in y`."""
        self._hung = {
            part: hang for part, hang in self._hung.items() if hang[0].is_alive() or time.monotonic() < hang[1]
        }
        if what in self._hung:
            raise PluginError(self._hung[what][2])
        if sys.stdout and not isinstance(sys.stdout, _Output):
            sys.stdout = _Output(sys.stdout)
        results: list[T] = []
        errors: list[BaseException] = []

        def attempt() -> None:
            try:
                results.append(call())
            except BaseException as error:
                errors.append(error)

        seconds = max(_LEAST_SECONDS, self.deadline * share / 2 ** len(self._hung))
        thread = _PluginThread(target=attempt, daemon=True)
        thread.start()
        thread.join(seconds)
        if results:
            return results[0]
        if errors:
            import traceback

            debug(what, "".join(traceback.format_exception(errors[0])))
            raise PluginError(failure(what, errors[0]))
        reason = tr(
            "{what} did not return within {seconds:.2g} s; raise --deadline if it is merely slow",
            what=what,
            seconds=seconds,
        )
        self._hung[what] = thread, time.monotonic() + self.deadline * _DEADLINES_OF_REST, reason
        debug(what, stack_of(thread))
        _interrupt(thread)
        raise PluginError(reason)


CALLS = Calls()


def failure(what: str, error: BaseException) -> str:
    how = (
        tr("called sys.exit({code})", code=repr(error.code))
        if isinstance(error, SystemExit)
        else tr("raised {error}", error=repr(error))
    )
    return one_line(f"{what} {how}", 220) + tr("; NODETRIAGE_DEBUG=1 prints the traceback")


def is_debugging() -> bool:
    return bool(os.environ.get("NODETRIAGE_DEBUG"))


def debug(what: str, details: str) -> None:
    if is_debugging():
        print(f"nodetriage: in {what}:\n{details}", end="", file=sys.stderr)


def stack_of(thread: threading.Thread) -> str:
    import traceback

    frame = sys._current_frames().get(thread.ident or 0)
    return "Traceback (most recent call last):\n" + "".join(traceback.format_stack(frame) if frame else ())


def _interrupt(thread: threading.Thread) -> None:
    """Stop a thread's endless loop, which would take the CPU from other checks. A call that blocks uses none."""
    import ctypes

    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit))
