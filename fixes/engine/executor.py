"""The executor: it checks a fix's preconditions, runs its steps, cleans up and verifies the result."""

import getpass
import os
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal

from msgspec import Struct, structs

from nodetriage.base.language import tr, translatable
from nodetriage.base.process import ProcessId
from nodetriage.base.text import series
from nodetriage.capture import recording
from nodetriage.capture.model import Capture
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.facts.host import Holder
from nodetriage.fixes.engine import attempts, journal, verify
from nodetriage.fixes.engine.attempts import faults_in
from nodetriage.fixes.engine.machine import Machine, RefusedError
from nodetriage.fixes.engine.plan import DRAIN, Fix, Proposal, proposal_for
from nodetriage.fixes.engine.quiesce import jobs_among
from nodetriage.fixes.engine.restored import is_restored
from nodetriage.fixes.engine.steps import Progress, StepRunner
from nodetriage.fixes.engine.unfinished import FINISH_CLEANUP, leftovers
from nodetriage.fixes.engine.wording import Wording

_POLL_SECONDS = 2
_POLLS_AFTER_ENDING_JOBS = 30
_CHECK_AGAIN = translatable(
    "Whether the fix worked is not known yet. Run `nodetriage check`, and fix whatever stops it from reading the node."
)
_OTHERWISE = translatable(
    "Run `nodetriage check`. If the fault stays, `nodetriage ticket -o ticket.zip` writes a ticket."
)
_REASONS = {False: translatable("not met: {condition}. {remedy}"), None: translatable("unknown: {condition}. {remedy}")}


class Consent(Struct, frozen=True):
    """The operator's consent to this proposal and, separately, to ending these processes."""

    proposal: Proposal
    jobs: tuple[Holder, ...] = ()


class Result(Struct, frozen=True):
    outcome: journal.Outcome
    reason: str
    next_step: str = ""
    after: Report | None = None


def blocked(proposal: Proposal) -> str | None:
    reasons = [
        tr(_REASONS[None if each.met is None else False], condition=each.text, remedy=each.remedy).strip()
        for each in proposal.plan.blockers
    ]
    return " ".join(reasons) or None


class Executor:
    def __init__(self, machine: Machine, examine: Callable[[Capture], Report]) -> None:
        self.machine = machine
        self._examine = examine
        self._wording = Wording()  # for the run in progress

    def survey(self, on_demand: tuple[str, ...] = ()) -> Report:
        return self._examine(self.machine.observe(on_demand))

    def prepare(self, fix: Fix) -> tuple[Report, Proposal | None]:
        """Read the node again, with every source that the preconditions need.

        The proposal is None if there is nothing to fix.
        """
        report = self.survey(fix.needs)
        proposal = proposal_for(fix, report)
        return report, proposal and structs.replace(proposal, plan=proposal.plan.under(self.machine.root))

    def execute(self, consent: Consent, say: Callable[[Progress], None], interrupted: threading.Event) -> Result:
        """Setting `interrupted` lets the current step finish, skips the rest and still cleans up."""
        try:
            if reason := self.machine.why_not():
                raise RefusedError(reason)
            with self.machine.exclusively():
                say(Progress("stage", tr("Reading the preconditions again")))
                before, proposal = self._recheck(consent)
                if interrupted.is_set():
                    raise RefusedError(tr("interrupted before the first step"))
                self._wording = Wording()
                self._wording.of_each(lambda: self._replanned(proposal, before).plan.texts)
                return self._run(self._begin(proposal, before), proposal, before, say, interrupted)
        except RefusedError as error:
            return Result("refused", str(error))

    def _reworded(self, report: Report) -> Report:
        """Return the report in the language of the text that is being worded."""
        return report if self._wording.is_spoken else self._examine(report.node.capture)

    def _replanned(self, proposal: Proposal, report: Report) -> Proposal:
        if self._wording.is_spoken:
            return proposal
        return proposal_for(proposal.fix, self._reworded(report)) or proposal

    def _recheck(self, consent: Consent) -> tuple[Report, Proposal]:
        fix = consent.proposal.fix
        is_exempt = fix.id in (FINISH_CLEANUP, DRAIN)  # a half-fixed node needs a drain most
        if not is_exempt and any(each.holds_up_fixes for each in leftovers(self.machine.journal)):
            raise RefusedError(tr("an earlier fix is half done: run `nodetriage fix --only finish-cleanup` first"))
        report, proposal = self.prepare(fix)
        if proposal is None:
            raise RefusedError(tr("the fault is no longer seen, so nothing was run"))
        if reason := blocked(proposal):
            raise RefusedError(reason)
        confirmed = consent.proposal.plan
        if (proposal.plan.steps, proposal.plan.disruptive) != (confirmed.steps, confirmed.disruptive):
            raise RefusedError(tr("the node has changed since you confirmed, and so has the plan. Start again."))
        agreed = {(job.pid, job.started) for job in consent.jobs}
        if others := [job for job in proposal.plan.jobs if (job.pid, job.started) not in agreed]:
            raise RefusedError(tr("a job is running, and you have not agreed to end it: {jobs}", jobs=series(others)))
        if proposal.plan.disruptive:
            self.machine.wait_for_readers()
        return report, proposal

    def _begin(self, proposal: Proposal, before: Report) -> str:
        run = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(3)}"
        if reversal := proposal.plan.reversal:
            steps = tuple(step.reworded(self._wording.english) for step in reversal.steps)
            reversal = structs.replace(reversal, steps=steps)
        began = journal.Began(
            journal.FORMAT,
            proposal.fix.id,
            _operator(),
            ProcessId.of(os.getpid()),
            faults_in(proposal.findings, before.node),
            proposal.plan.commands,
            reversal,
            proposal.fix.undoes.run if proposal.fix.undoes else None,
            run=run,
        )
        try:
            recorded = self._record(run, "before", before)
            self.machine.journal.write(began)
            self.machine.journal.write(recorded)
            self._note_translations(run)
        except OSError as error:
            raise RefusedError(tr("the journal cannot be written: {error}", error=error)) from error
        return run

    def _note_translations(self, run: str) -> None:
        if translations := self._wording.translations:
            self.machine.journal.write(journal.Translated(translations, run=run))

    def _record(self, run: str, moment: Literal["before", "after"], report: Report) -> journal.Recorded:
        path = self.machine.journal.folder / f"{run}-{moment}.zip"
        recording.save(report.node.capture, path)
        return journal.Recorded(moment, str(path), run=run)

    def _run(
        self,
        run: str,
        proposal: Proposal,
        before: Report,
        say: Callable[[Progress], None],
        interrupted: threading.Event,
    ) -> Result:
        runner, plan = StepRunner(self.machine, run, say, interrupted, self._wording), proposal.plan
        try:
            if plan.jobs and runner.end(plan.jobs):
                runner.problems += self._why_not_now(proposal, interrupted)
                runner.advise(lambda: tr("Run the fix again when the devices are free.") if runner.problems else "")
            if proposal.fix.id == FINISH_CLEANUP:
                runner.retry_cleanup(plan.steps)
            else:
                runner.run(plan.steps, self._why_not_idle)
        finally:
            runner.clean_up()
        for wait in plan.waits:
            runner.wait(wait, lambda: self.survey(proposal.fix.needs).node)
        say(Progress("stage", tr("Running the probes again")))
        ended, after = self._judge(run, proposal, before, runner, interrupted)
        with suppress(OSError):
            self.machine.journal.write(self._record(run, "after", after))
        return self._close(ended, proposal, after)

    def _close(self, ended: journal.Ended, proposal: Proposal, after: Report) -> Result:
        """Judge the last reading again with this run added, to find the next remedy."""
        wording = self._wording
        next_step = ended.next_step or proposal.plan.if_still_broken or wording.of(lambda: tr(_OTHERWISE))
        with suppress(OSError):
            told = self._in_english(structs.replace(ended, next_step=next_step))
            runs = [
                structs.replace(run, ended=told, translations=wording.translations)
                if run.began.run == ended.run
                else run
                for run in self.machine.journal.runs()
            ]
            after = self._examine(after.node.capture.updated(attempts.observed(runs)))

        def moved_on() -> str:
            advice = (
                each.advice for each in self._reworded(after).faults if proposal.fix.id in each.tried and each.fix
            )
            return next(advice, wording.again(next_step))

        if ended.outcome != "fixed" and not ended.next_step:
            ended = structs.replace(ended, next_step=wording.of(moved_on))
        with suppress(OSError):
            self._note_translations(ended.run)
            self.machine.journal.write(self._in_english(ended))
        return Result(ended.outcome, ended.reason, ended.next_step, after)

    def _in_english(self, ended: journal.Ended) -> journal.Ended:
        texts = ("reason", "next_step", "stopped_at")
        return structs.replace(ended, **{name: self._wording.english(getattr(ended, name)) for name in texts})

    def _why_not_now(self, proposal: Proposal, interrupted: threading.Event) -> list[str]:
        """Recheck the preconditions after ending jobs.

        A launcher may restart the jobs, and Slurm takes a while to see that they are gone.
        """
        for _ in range(_POLLS_AFTER_ENDING_JOBS):
            report, fresh = self.prepare(proposal.fix)
            if fresh is None or fresh.plan.steps != proposal.plan.steps:
                changed = translatable("The node changed while the jobs ended, and so did the plan. Start again.")
                return [self._wording.of(partial(tr, changed))]
            if fresh.plan.jobs or not fresh.plan.blockers or interrupted.is_set():
                break
            self.machine.pause(_POLL_SECONDS)

        def word(fresh: Proposal) -> str:
            if fresh.plan.jobs:
                return tr("The devices are held again: {jobs}.", jobs=series(fresh.plan.jobs))
            return blocked(self._replanned(fresh, report)) or ""

        assert fresh is not None
        reason = self._wording.of(partial(word, fresh))
        return [reason] if reason else []

    def _why_not_idle(self) -> str | None:
        report = self._examine(self.machine.observe(only=("holders",)))

        def word() -> str:
            if jobs := jobs_among(report.node.host.holders):
                return tr("A process has opened a GPU meanwhile: {jobs}.", jobs=series(jobs))
            return next(self._reworded(report).node.gaps("holders"), "")

        return self._wording.of(word) or None

    def _judge(
        self, run: str, proposal: Proposal, before: Report, runner: StepRunner, interrupted: threading.Event
    ) -> tuple[journal.Ended, Report]:
        plan, paused, started = proposal.plan, 0, time.monotonic()
        while True:
            after = self.survey()
            left = verify.remaining(proposal, before, after)
            waited = max(paused, time.monotonic() - started)  # a rehearsal only pretends to pause
            settling = any(finding.code in plan.settling for finding in left)
            if not settling or runner.problems or interrupted.is_set() or waited >= plan.settle_seconds:
                break
            self.machine.pause(_POLL_SECONDS)
            paused += _POLL_SECONDS
        wording = self._wording
        for step in (step for step in runner.restored if is_restored(step, after.node) is False):
            runner.without_effect(step)
        doubt = verify.unconfirmed(proposal, before, after)
        if not (left or doubt or runner.problems):
            codes = dict.fromkeys(finding.code for finding in proposal.findings)
            reason = plan.achieves or wording.of(lambda: tr("{codes} is gone.", codes=series(codes)))
            return journal.Ended("fixed", reason, run=run), after
        if runner.remedy_failed:
            uncured = _reached(left or proposal.findings, proposal, before)
        elif left and not (runner.problems or (settling and interrupted.is_set())):
            uncured = _reached(left, proposal, before)
        else:
            uncured, runner.next_step = [], runner.next_step or wording.of(lambda: tr(_CHECK_AGAIN))

        def word() -> str:
            now = self._reworded(after)
            there = [
                tr("Still there: {title}.", title=each.title) for each in verify.remaining(proposal, before, now)[:3]
            ]
            reasons = [*map(wording.again, runner.problems), *there]
            return " ".join(reasons) or str(verify.unconfirmed(proposal, before, now))

        reason = wording.of(word)
        return journal.Ended("still-broken", reason, runner.next_step, runner.stopped_at, uncured, run=run), after


def _reached(left: list[Finding], proposal: Proposal, before: Report) -> list[journal.Fault]:
    """Return the faults that remain on devices that the remedy is known to have reached."""
    devices = {device for finding in proposal.findings for device in finding.devices} - set(proposal.plan.may_miss)
    return faults_in([finding for finding in left if devices.issuperset(finding.devices)], before.node)


def _operator() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = f"uid {os.getuid()}"
    return f"{os.environ['SUDO_USER']} (as {user})" if os.environ.get("SUDO_USER") else user
