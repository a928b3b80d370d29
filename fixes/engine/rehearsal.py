"""A bundled node, for the executor to rehearse on: scripted replies, and the captures that follow them."""

import shutil
import tempfile
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Literal

from nodetriage.base.process import ProcessId
from nodetriage.capture.model import Capture
from nodetriage.facts.host import Holder
from nodetriage.fixes.engine import attempts
from nodetriage.fixes.engine.journal import Journal
from nodetriage.fixes.engine.machine import Level, StepResult
from nodetriage.fixes.engine.plan import Step
from nodetriage.fixtures import after_reply, load_fixture, replies


class RehearsalMachine:
    level: Level = "rehearsal"
    root = Path("/")

    def __init__(self, name: str) -> None:
        self._capture = load_fixture(name)
        self._replies = replies(name)
        self._ended: set[int] = set()
        self.journal = Journal(Path(tempfile.mkdtemp(prefix="nodetriage-rehearsal-")))
        weakref.finalize(self, shutil.rmtree, self.journal.folder, ignore_errors=True)

    def why_not(self) -> str | None:
        return None

    def exclusively(self) -> AbstractContextManager[None]:
        return nullcontext()

    def observe(self, on_demand: tuple[str, ...] = (), only: tuple[str, ...] = ()) -> Capture:
        return self._capture.updated(attempts.observed(self.journal.runs()))

    def wait_for_readers(self) -> None:
        """Nothing else reads a bundled node."""

    def run(self, step: Step, on_output: Callable[[str], None], on_spawn: Callable[[ProcessId], None]) -> StepResult:
        result = self._reply(step.command)
        for line in result.output.splitlines():
            on_output(line)
        return result

    def _reply(self, command: str) -> StepResult:
        reply = next((reply for reply in self._replies if command in reply.commands), None)
        if reply is None:
            return StepResult(None, "this command is not in the rehearsal's script")
        self._capture = after_reply(self._capture, reply)
        if reply.never_ends:
            return StepResult(None, reply.output, timed_out=True, still_running=True)
        return StepResult(reply.exit_code, reply.output)

    def signal(self, holder: Holder, name: Literal["TERM", "KILL"]) -> StepResult:
        result = self._reply(f"kill -{name} {holder.pid}")
        self._ended |= {holder.pid} if result.succeeded else set()
        return result

    def is_running(self, holder: Holder) -> bool:
        return holder.pid not in self._ended

    def pause(self, seconds: float) -> None:
        """A script has nothing to wait for."""
