"""Starts the supervisor's process: as a fork of this one where that is safe, and otherwise as a new interpreter."""

import gc
import os
import signal
import sys
import time
from importlib import import_module
from typing import IO, TYPE_CHECKING, NoReturn

from nodetriage.base import language, onefile

if TYPE_CHECKING:
    import subprocess

_ENTRY = "nodetriage.engine.collector"
# The supervisor takes our import path, so a module in the working directory cannot shadow a real one.
_BOOTSTRAP = f"import sys; sys.path[:] = sys.argv[1:]; from {_ENTRY} import main; main()"
_may_fork = False


class Fork:
    """A forked supervisor, which shares our imports. It has the parts of Popen's interface that we need."""

    def __init__(self) -> None:
        (its_input, requests), (replies, its_output) = os.pipe(), os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            _supervise(its_input, its_output)
        os.close(its_input)
        os.close(its_output)
        self.stdin: IO[bytes] = os.fdopen(requests, "wb")
        self.stdout: IO[bytes] = os.fdopen(replies, "rb")

    def wait(self, timeout: float) -> None:
        until = time.monotonic() + timeout
        try:
            while not os.waitpid(self.pid, os.WNOHANG)[0] and time.monotonic() < until:
                time.sleep(0.001)
        except ChildProcessError:  # whoever started us ignores SIGCHLD
            return


def _supervise(requests: int, replies: int) -> NoReturn:
    try:
        gc.freeze()  # or collecting an old file object could close a descriptor that we have reused
        os.setsid()
        os.dup2(requests, 0)
        os.dup2(replies, 1)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        language.use(language.ENGLISH)  # a recording is the same in every language
        import_module(_ENTRY).main()
    finally:
        os._exit(0)


def allow_fork(is_allowed: bool) -> None:
    """Allow forking only while all code here is ours. A plug-in, or a program that imports us, may have loaded NVML."""
    global _may_fork
    _may_fork = is_allowed


def _can_fork() -> bool:
    """Whether a fork is safe. Another thread may hold a lock, and a pipe could get a closed stream's number."""
    try:
        return _may_fork and all([sys.stdin, sys.stdout, sys.stderr]) and len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


def start_supervisor() -> "subprocess.Popen[bytes] | Fork":
    if _can_fork():
        allow_fork(False)  # later, a command may be in the middle of a fix or a load test
        return Fork()
    import subprocess

    from_source = ["-c", _BOOTSTRAP, *map(os.path.abspath, sys.path)]
    return subprocess.Popen(
        [sys.executable, *([onefile.SUPERVISE] if onefile.IS_ONE_FILE else from_source)],
        env=onefile.own_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
