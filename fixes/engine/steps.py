"""Runs the steps of one fix, journals each before it starts, and tracks what must be restored."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal

from msgspec import Struct

from nodetriage.base.language import FULL_STOPS, tr, translatable
from nodetriage.base.text import one_line, series
from nodetriage.facts.host import Holder
from nodetriage.facts.node import Node
from nodetriage.fixes.engine import journal
from nodetriage.fixes.engine.machine import Machine, StepResult
from nodetriage.fixes.engine.plan import Step, Wait
from nodetriage.fixes.engine.wording import Wording

_POLL_SECONDS = 0.1
_READING_SECONDS = 2
_REMINDER_SECONDS = 15
_SIGNALS: tuple[tuple[Literal["TERM", "KILL"], float], ...] = (("TERM", 15), ("KILL", 10))
_AFTER_A_STEP = translatable("Fix the problem that the step's error describes, and run the fix again.")
_AFTER_A_CLEANUP = translatable("Then run `nodetriage fix --only finish-cleanup` to restore what the fix had stopped.")
_AFTER_A_RESTORE = translatable("Fix the problem that the step's error describes.")
_WHILE_IT_RUNS = translatable(
    "Reboot the node. If the command does end before that, `nodetriage fix` finishes the cleanup."
)


class Progress(Struct, frozen=True):
    kind: Literal["stage", "step", "output", "failed"]
    text: str


class StepRunner:
    """Runs steps. Texts about the result go through `wording`, which must already know the plan's texts."""

    def __init__(
        self,
        machine: Machine,
        run: str,
        say: Callable[[Progress], None],
        interrupted: threading.Event,
        wording: Wording,
    ) -> None:
        self._wording = wording
        self._machine = machine
        self._run = run
        self._listener = say
        self._interrupted = interrupted
        self._owed: list[Step] = []
        self._hands_off = False
        self._retrying = False
        self.problems: list[str] = []
        self.restored: list[Step] = []
        self.next_step = ""
        self.stopped_at = ""
        self.remedy_failed = False  # the main step failed, rather than a preparation or cleanup step

    def _problem(self, word: Callable[..., str], /, *given: object, **fields: object) -> None:
        self.problems.append(self._wording.of(partial(word, *given, **fields)))

    def advise(self, word: Callable[[], str]) -> None:
        self.next_step = self._wording.of(word)

    def _about(self, sentence: str, step: Step) -> str:
        return self._wording.of(lambda: tr(sentence, step=self._wording.again(step.title)))

    def end(self, jobs: Sequence[Holder]) -> bool:
        """Send TERM to all jobs, give them time to exit, then send KILL to the rest."""
        for name, seconds in _SIGNALS:
            for job in filter(self._machine.is_running, jobs):
                step = Step(
                    self._wording.of(partial(tr, translatable("End {job}"), job=job)),
                    ("kill", f"-{name}", str(job.pid)),
                )
                if self._stop_requested() or not self._announce(step):
                    return False
                self._conclude(step, self._machine.signal(job, name), _AFTER_A_STEP)
            for _ in range(int(seconds / _POLL_SECONDS)):
                if not any(map(self._machine.is_running, jobs)):
                    return not self.problems
                self._machine.pause(_POLL_SECONDS)
        stuck = [job for job in jobs if self._machine.is_running(job)]
        self._problem(lambda: tr("KILL did not end {jobs}.", jobs=series(stuck)))
        self.advise(lambda: tr("It is stuck in the driver: reboot the node."))
        return False

    def run(self, steps: Sequence[Step], why_not_idle: Callable[[], str | None]) -> None:
        caveat = ""
        for step in steps:
            if self.problems or (not caveat and self._stop_requested()):
                return
            if step.needs_idle_gpus and (reason := why_not_idle()):
                self.problems.append(reason)
                self.advise(lambda: tr("Run the fix again when the GPUs are free."))
                self.stopped_at = step.title
                return
            if not (self._announce(step) and self._execute(step)):
                self.stopped_at = step.title
                self.problems.insert(0, self._about(translatable('The fix stopped at the step "{step}".'), step))
                self.problems += [caveat] * bool(caveat and not self._hands_off)
                return
            caveat = step.commits

    def clean_up(self) -> None:
        """Try every restoring step, even if another one fails."""
        if self._hands_off and self._owed:
            self._problem(self._still_owed)
        elif self._owed:
            self._say("stage", tr("Cleaning up"))
            while self._owed:
                step = self._owed.pop(0)
                self._announce(step, cleanup=True)
                if self._execute(step, cleanup=True):
                    self.restored.append(step)
                else:
                    self.problems.append(self._about(translatable('The cleanup failed at the step "{step}".'), step))

    def without_effect(self, step: Step) -> None:
        self.problems.append(self._about(translatable("{step} had no lasting effect."), step))
        self.next_step = self.next_step or step.if_failed
        if not self.next_step:
            self.advise(lambda: tr("Run `{command}`, and see what undoes it.", command=step.command))

    def _still_owed(self) -> str:
        titles = series(self._wording.again(step.title) for step in self._owed)
        return tr("Nothing was restored while it runs; still to do: {steps}.", steps=titles)

    def wait(self, wait: Wait, read: Callable[[], Node]) -> None:
        """Poll the node until the wait is over. Skip this after a failure; after an interruption, read once more."""
        if self.problems:
            return
        self._say("stage", tr("Waiting up to {seconds:g} s until {until}", seconds=wait.seconds, until=wait.until))
        started, paused, said, said_at = time.monotonic(), 0, "", 0.0
        while (missing := wait.pending(node := read())) is not None:
            waited = max(paused, time.monotonic() - started)  # a rehearsal only pretends to pause
            if waited >= wait.seconds or self._interrupted.is_set():
                self._give_up(wait, waited, missing, node)
                return
            if missing != said or waited - said_at >= _REMINDER_SECONDS:
                said, said_at = missing, waited
                self._say("output", tr("{waited:.0f} s: {missing}", waited=waited, missing=missing))
            self._machine.pause(_READING_SECONDS)
            paused += _READING_SECONDS

    def _give_up(self, wait: Wait, waited: float, missing: str, node: Node) -> None:
        self.remedy_failed = not self._interrupted.is_set()
        if self.remedy_failed:
            sentence = translatable("Gave up after {waited:.0f} s of waiting until {until}: {missing}.")
            self.next_step = wait.advice
        else:
            sentence = translatable("Interrupted after {waited:.0f} s of waiting until {until}: {missing}.")
            self.advise(lambda: tr("Run `nodetriage check` in a while."))

        def word() -> str:
            said = one_line(missing if self._wording.is_spoken else wait.pending(node) or "").rstrip(FULL_STOPS)
            return tr(sentence, until=self._wording.again(wait.until), waited=waited, missing=said)

        self._problem(word)

    def retry_cleanup(self, steps: Sequence[Step]) -> None:
        self._owed, self._retrying = list(steps), True
        self.clean_up()
        self._note(journal.CleanupRetried(run=self._run))

    def _stop_requested(self) -> bool:
        if self._interrupted.is_set():
            self._problem(lambda: tr("It was interrupted, and the remaining steps were skipped."))
            self.advise(lambda: tr("Run the fix again."))
        return self._interrupted.is_set()

    def _announce(self, step: Step, cleanup: bool = False) -> bool:
        try:
            self._machine.journal.write(
                journal.StepStarting(step.reworded(self._wording.english), cleanup, run=self._run)
            )
        except OSError as error:
            if not cleanup:
                sentence = translatable("The journal cannot be written ({error}), so no further step ran.")
                self._problem(tr, sentence, error=error.strerror)
                self.advise(lambda: tr("Make room on the disk that holds the journal, and run the fix again."))
                return False
        self._owed[:0] = [step.restore] if step.restore else []
        self._say("step", tr("{step}: {command}", step=step.title, command=step.command))
        return True

    def _execute(self, step: Step, cleanup: bool = False) -> bool:
        result = self._machine.run(
            step,
            lambda line: self._say("output", line),
            lambda process: self._note(journal.StepSpawned(process, run=self._run)),
        )
        if cleanup:
            return self._conclude(step, result, _AFTER_A_RESTORE, then="" if self._retrying else _AFTER_A_CLEANUP)
        has_run = result.exit_code is not None or result.timed_out
        is_the_remedy = step.must_finish and has_run and not _fitting(step.obstacles, result)
        succeeded = self._conclude(step, result, "" if is_the_remedy else _AFTER_A_STEP)
        self.remedy_failed = is_the_remedy and not succeeded
        return succeeded

    def _conclude(self, step: Step, result: StepResult, otherwise: str, then: str = "") -> bool:
        self._note(
            journal.StepEnded(result.exit_code, result.output, result.timed_out, result.still_running, run=self._run)
        )
        if result.succeeded and step.expects in result.output.lower():
            return True
        self._problem(_failure, step, result)
        self._say("failed", self.problems[-1])
        advice = _fitting(step.obstacles | step.hints, result) or step.if_failed
        if step.must_finish and result.still_running:
            self._hands_off = True
            advice, otherwise = "", _WHILE_IT_RUNS
        if not self.next_step:
            self.advise(lambda: f"{self._wording.again(advice) or tr(otherwise)} {tr(then)}".strip())
        return False

    def _note(self, entry: journal.Entry) -> None:
        with suppress(OSError):
            self._machine.journal.write(entry)

    def _say(self, kind: Literal["stage", "step", "output", "failed"], text: str) -> None:
        with suppress(OSError):  # a closed terminal must not stop the cleanup
            self._listener(Progress(kind, one_line(text, 2000)))


def _failure(step: Step, result: StepResult) -> str:
    if result.timed_out and result.still_running:
        sentence = translatable("`{command}` did not end within {seconds:g} s and is still running.")
    elif result.timed_out:
        sentence = translatable("`{command}` did not end within {seconds:g} s.")
    elif result.exit_code:
        sentence = translatable("`{command}` failed with {code}{output}.")
    else:
        sentence = translatable("`{command}` failed{output}.")
    output = f": {one_line(result.output, 200)}".rstrip(".: ")
    return tr(sentence, command=step.command, seconds=step.timeout, code=result.exit_code, output=output)


def _fitting(hints: dict[str, str], result: StepResult) -> str | None:
    return next((hint for phrase, hint in hints.items() if phrase.lower() in result.output.lower()), None)
