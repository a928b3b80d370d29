"""The journal: who ran which command, when, and with what result.

It holds one JSON object per line, synced to disk at once. Its texts are English. Translations that the operator saw are
stored beside them, only so that they can be shown again.
"""

import fcntl
import os
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from nodetriage.base import state
from nodetriage.base.process import ProcessId
from nodetriage.fixes.engine.plan import Reversal, Step
from nodetriage.fixes.engine.wording import Translations

FORMAT = 1
STEP_OUTPUT = "step.out"
_FILE = "journal.jsonl"

Outcome = Literal["fixed", "still-broken", "refused"]
Fault = tuple[str, str]  # a finding's code, and a part that it names


class _Entry(Struct, tag_field="event", kw_only=True):
    run: str
    at: str = field(default_factory=lambda: datetime.now(timezone.utc).isoformat(timespec="seconds"))


class Began(_Entry, tag="began"):
    format: int
    fix: str
    user: str
    executor: ProcessId | None
    faults: list[Fault]
    commands: list[str]
    reversal: Reversal | None = None
    undoes: str | None = None  # the earlier run that this one undoes


class Translated(_Entry, tag="translated"):
    translations: Translations


class Recorded(_Entry, tag="recorded"):
    moment: Literal["before", "after"]
    path: str


class StepStarting(_Entry, tag="step-starting"):
    step: Step
    cleanup: bool = False


class StepSpawned(_Entry, tag="step-spawned"):
    process: ProcessId


class StepEnded(_Entry, tag="step-ended"):
    exit_code: int | None
    output: str
    timed_out: bool = False
    still_running: bool = False


class CleanupRetried(_Entry, tag="cleanup-retried"):
    """The cleanup left by earlier runs has been retried, and no longer blocks other fixes."""


class Ended(_Entry, tag="ended"):
    outcome: Outcome
    reason: str
    next_step: str = ""
    stopped_at: str = ""  # the title of the step after which the others were skipped
    uncured: list[Fault] = []  # faults that remained although the remedy itself ran


Entry = Began | Translated | Recorded | StepStarting | StepSpawned | StepEnded | CleanupRetried | Ended


class StepRecord(Struct):
    started: StepStarting
    process: ProcessId | None = None
    ended: StepEnded | None = None

    @property
    def succeeded(self) -> bool:
        return self.ended is not None and self.ended.exit_code == 0


class Run(Struct):
    began: Began
    steps: list[StepRecord] = []
    recordings: dict[str, str] = {}
    owed: list[Step] = []  # restoring steps still to run, in order
    retried: bool = False
    undone: bool = False
    ended: Ended | None = None
    translations: Translations = {}

    @property
    def in_progress(self) -> bool:
        return self.ended is None and self.began.executor is not None and self.began.executor.alive()


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @property
    def may_exist(self) -> bool:
        """Whether the journal exists, or may exist in a folder that we cannot enter."""
        closed = self.folder.exists() and not os.access(self.folder, os.X_OK)
        return closed or os.path.lexists(self.folder / _FILE)

    def write(self, entry: Entry) -> None:
        descriptor = os.open(self.folder / _FILE, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        with open(descriptor, "ab") as file:
            size = os.fstat(descriptor).st_size
            torn = size and os.pread(descriptor, 1, size - 1) != b"\n"  # a power cut can leave half a line
            file.write(b"\n" * bool(torn) + msgspec.json.encode(entry) + b"\n")
            file.flush()
            os.fsync(descriptor)
        if not size:
            state.sync_folder(self.folder)

    def runs(self) -> list[Run]:
        """Return the runs, oldest first. Partial lines and events from later versions are skipped."""
        try:
            lines = (self.folder / _FILE).read_bytes().splitlines()
        except FileNotFoundError:
            return []
        runs: dict[str, Run] = {}
        decoder = msgspec.json.Decoder(Entry)
        for line in lines:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                _apply(decoder.decode(line), runs)
        return list(runs.values())

    def still_running(self, run: Run) -> StepRecord | None:
        """Return a step of `run` that is still running after its executor died or its time ran out."""
        for record in run.steps:
            if record.process is not None:
                if (record.ended is None or record.ended.still_running) and record.process.alive():
                    return record
            elif record.ended is None and self._output_is_held():
                return record
        return None

    def _output_is_held(self) -> bool:
        """Whether a step still holds the lock on its output file.

        The lock reveals the step even if the executor died before recording its pid.
        """
        try:
            with (self.folder / STEP_OUTPUT).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False


def _apply(entry: Entry, runs: dict[str, Run]) -> None:
    if isinstance(entry, Began):
        runs[entry.run] = Run(entry)
    if (run := runs.get(entry.run)) is None:
        return
    match entry:
        case Translated():
            run.translations = entry.translations
        case Recorded():
            run.recordings[entry.moment] = entry.path
        case StepStarting():
            run.steps.append(StepRecord(entry))
            run.owed[:0] = [entry.step.restore] if entry.step.restore else []
        case StepSpawned() if run.steps:
            run.steps[-1].process = entry.process
        case StepEnded() if run.steps:
            run.steps[-1].ended = entry
            for each in runs.values() if entry.exit_code == 0 else ():
                each.owed = [step for step in each.owed if step.argv != run.steps[-1].started.step.argv]
        case CleanupRetried():
            for each in runs.values():
                each.retried = True
        case Ended():
            run.ended = entry
            if entry.outcome == "fixed" and (earlier := runs.get(run.began.undoes or "")):
                earlier.undone = True
