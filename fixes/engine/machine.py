"""What the executor acts on: the live node, or a rehearsal of one."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

from nodetriage.base.process import ProcessId
from nodetriage.capture.model import Capture
from nodetriage.facts.host import Holder
from nodetriage.fixes.engine.journal import Journal
from nodetriage.fixes.engine.plan import Step

Level = Literal["preview", "rehearsal", "live"]


class RefusedError(Exception):
    """The fix was refused for this reason. Nothing was changed."""


class StepResult(Struct, frozen=True):
    exit_code: int | None
    output: str = ""
    timed_out: bool = False
    still_running: bool = False

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0


class Machine(Protocol):
    @property
    def level(self) -> Level: ...

    @property
    def root(self) -> Path: ...

    @property
    def journal(self) -> Journal: ...

    def why_not(self) -> str | None:
        """Return why no fix can run from here, or None if fixes can run."""

    def exclusively(self) -> AbstractContextManager[None]:
        """Hold the fix lock. Raises RefusedError if another fix holds it."""

    def observe(self, on_demand: tuple[str, ...] = (), only: tuple[str, ...] = ()) -> Capture: ...

    def wait_for_readers(self) -> None:
        """Wait until no nodetriage process has a GPU open. Raises RefusedError if one keeps it open."""

    def run(
        self, step: Step, on_output: Callable[[str], None], on_spawn: Callable[[ProcessId], None]
    ) -> StepResult: ...

    def signal(self, holder: Holder, name: Literal["TERM", "KILL"]) -> StepResult:
        """Signal this process, unless its pid now belongs to another."""

    def is_running(self, holder: Holder) -> bool: ...

    def pause(self, seconds: float) -> None: ...
