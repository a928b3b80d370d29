"""`fix`: the guided fixes, headless."""

import sys
import termios
from collections.abc import Sequence
from pathlib import Path

import click
from msgspec import Struct

from nodetriage.base import state
from nodetriage.base.errors import UnsafeStateError, UsageError
from nodetriage.base.language import tr
from nodetriage.base.text import one_line, series, suggestion
from nodetriage.cli.check import show
from nodetriage.cli.options import (
    comma_separated,
    has_terminal,
    inputs_argument,
    live_options,
    profile_options,
    subject,
)
from nodetriage.cli.shield import shielded
from nodetriage.diagnose.report import Report
from nodetriage.engine.executors import executor_for
from nodetriage.engine.plugins import installed
from nodetriage.engine.workbench import as_capture, due_fixes, examine, fix_called
from nodetriage.fixes.engine.executor import Consent, Executor, Result, blocked
from nodetriage.fixes.engine.history import escalation
from nodetriage.fixes.engine.journal import Journal
from nodetriage.fixes.engine.live import NEEDS_ROOT
from nodetriage.fixes.engine.machine import RefusedError
from nodetriage.fixes.engine.plan import Fix, Proposal, Target, proposal_for
from nodetriage.fixes.engine.steps import Progress
from nodetriage.fixes.engine.undo import undo_of
from nodetriage.fixes.engine.unfinished import UNFINISHED
from nodetriage.knowledge.profile import Profile
from nodetriage.render import wording
from nodetriage.render.fix import agreement_to_end, options_of, outcome_of, render_history, render_plan
from nodetriage.render.text import field

_EXIT_CODES = {"fixed": 0, "still-broken": 2, "refused": 3}
_PREFIXES = {"stage": "-- ", "step": "> ", "output": "    ", "failed": "  ! "}


class _Choices(Struct, frozen=True):
    only: list[str]
    yes: bool
    target: Target | None
    done: bool

    def due(self, report: Report, besides: Sequence[str] = ()) -> list[Fix]:
        return [each for each in due_fixes(report, self.only, self.target) if each.id not in besides]


@click.command(short_help="Guide a fix: show, check, ask, act and verify.")
@inputs_argument
@click.option("--only", multiple=True, callback=comma_separated, metavar="FIX", help="Offer only these fixes.")
@click.option("--dry-run", is_flag=True, help="Show the plans and their preconditions; run nothing.")
@click.option(
    "--yes",
    is_flag=True,
    help="Do not ask. On a live node this covers a disruptive fix only if --only names it, and it never ends a "
    "process.",
)
@click.option("--npu", type=click.IntRange(0), metavar="ID", help="For vnpu-create: the card, as npu-smi's -i.")
@click.option("--chip", type=click.IntRange(0), metavar="ID", help="For vnpu-create: the chip, if the card has two.")
@click.option("--template", metavar="NAME", help="For vnpu-create: the size, such as vir02.")
@click.option("--vnpu", type=click.IntRange(0), metavar="ID", help="For vnpu-destroy, or the id for vnpu-create.")
@click.option("--done", is_flag=True, help="Note that you have followed the guide that --only names, and check again.")
@click.option("--undo", is_flag=True, help="Undo the last fix, or the last run of the one that --only names.")
@click.option("--history", is_flag=True, help="Show the journal of this node's fixes.")
@profile_options
@live_options
def fix(
    inputs: tuple[str, ...],
    only: list[str],
    dry_run: bool,
    yes: bool,
    npu: int | None,
    chip: int | None,
    template: str | None,
    vnpu: int | None,
    done: bool,
    undo: bool,
    history: bool,
    profile: Profile,
    root: Path | None,
    deadline: float,
) -> int:
    """Show a fix, check its preconditions, ask, act, clean up and check again.

    Without INPUT it works on this node. fixture:NAME is a rehearsal, and any other input a preview.
    `--only drain` takes the node out of Slurm or Kubernetes, and `--only resume` brings it back.

    Exits with 0 when fixed, previewed or there is nothing to fix, 2 when a fault remains, and 3 when it refused.
    """
    if done + undo + history > 1:
        raise UsageError(tr("give only one of --done, --undo and --history"))
    if history:
        if inputs:
            raise UsageError(tr("--history shows this node's journal, and takes no input"))
        return _show_history()
    known = [each.id for each in installed().fixes]
    for name in only:
        if name not in known:
            raise UsageError(
                tr(
                    "no fix is called {name}.{suggestion} There are: {known}",
                    name=name,
                    suggestion=suggestion(name, known),
                    known=", ".join(known),
                )
            )
    choices = _Choices(only, yes, _checked(Target(npu, chip, template, vnpu), [] if undo else only), done)
    guides = [each.id for each in installed().fixes if each.for_any_fault]
    if done and (len(only) != 1 or only[0] not in guides):
        raise UsageError(tr("--done needs --only with one of these guides: {guides}", guides=", ".join(guides)))
    if undo and (inputs or len(only) > 1):
        raise UsageError(
            tr("--undo reverses one fix of this node's journal, so give it no input and at most one --only")
        )
    what = subject(inputs, root, deadline)
    executor = executor_for(what, profile)
    if undo and executor:
        return _undo(executor, choices, dry_run)
    if done and executor is None:
        raise UsageError(tr("--done checks the node again, so run it on the node itself"))
    report = executor.survey() if executor else examine(as_capture(what), profile=profile)
    verdict = f"{tr(report.verdict).upper()} - {report.headline}"
    show(field(tr("Source"), wording.origin(report)) + "\n" + field(tr("Verdict"), verdict) + "\n")
    for finding in report.findings:
        if finding.code == UNFINISHED.name:
            show(field(tr("Earlier"), tr("{title}. {more}", title=finding.title, more=finding.explanation)) + "\n")
    if executor is None or dry_run:
        return _preview(report, executor, choices)
    return _guide(report, executor, choices)


def _checked(target: Target, only: list[str]) -> Target | None:
    """Check the target options. One that would be ignored is an error, or the operator might think it limits a fix."""
    requests = {name: found.request for name in only if (found := fix_called(name)) and found.request}
    if not requests:
        if target.given:
            takers = series(each.id for each in installed().fixes if each.request)
            raise UsageError(
                tr(
                    "--{given} is only for {takers}: name one of them with --only",
                    given=next(iter(target.given)),
                    takers=takers,
                )
            )
        return None
    name, request = next(iter(requests.items()))
    if len(set(only)) > 1:
        raise UsageError(tr("{name} runs alone: give --only no other fix", name=name))
    if missing := [f"--{option}" for option in request.required if option not in target.given]:
        raise UsageError(tr("{name} needs {missing}", name=name, missing=series(missing)))
    if extra := [f"--{option}" for option in target.given if option not in (*request.required, *request.optional)]:
        raise UsageError(tr("{name} does not take {extra}", name=name, extra=series(extra)))
    return target


def _show_history() -> int:
    folder = state.node_state_dir()
    try:
        if folder.exists():
            state.check_protected(folder)
        show(render_history(Journal(folder).runs()))
    except (OSError, UnsafeStateError) as error:
        hint = " " + tr("Try: sudo nodetriage fix --history") if isinstance(error, PermissionError) else ""
        raise UsageError(tr("the journal cannot be read: {error}.{hint}", error=error, hint=hint)) from error
    return 0


def _undo(executor: Executor, choices: _Choices, dry_run: bool) -> int:
    try:
        undo = undo_of(executor.machine.journal, next(iter(choices.only), None), fix_called)
    except RefusedError as error:
        show(tr("REFUSED: {reason}", reason=one_line(str(error), 2000)) + "\n")
        return _EXIT_CODES["refused"]
    _, proposal = executor.prepare(undo)
    assert proposal is not None
    show(render_plan(proposal, "preview" if dry_run else executor.machine.level))
    return 0 if dry_run else _EXIT_CODES[_offer(proposal, executor, choices)[0].outcome]


def _prepare(report: Report, executor: Executor | None, wanted: Fix) -> tuple[Proposal | None, str | None]:
    if executor is None:
        return proposal_for(wanted, report), None
    report, proposal = executor.prepare(wanted)
    return proposal, escalation(proposal, report.node, executor.machine.journal) if proposal else None


def _preview(report: Report, executor: Executor | None, choices: _Choices) -> int:
    due = choices.due(report)
    for wanted in due:
        proposal, again = _prepare(report, executor, wanted)
        if proposal:
            show("\n" + render_plan(proposal, "preview", again))
    if not due:
        return _conclude(report, choices.only, previewing=True)
    return 0


def _guide(report: Report, executor: Executor, choices: _Choices) -> int:
    """Run one fix at a time, planning each on the node as the previous fix left it."""
    tried: list[str] = []
    refused = remains = False
    while wanted := next(iter(choices.due(report, besides=tried)), None):
        tried.append(wanted.id)
        proposal, again = _prepare(report, executor, wanted)
        if proposal is None:
            report = executor.survey()
            continue
        show("\n" + render_plan(proposal, executor.machine.level, again))
        if proposal.plan.by_hand and not choices.done:
            remains = True
            continue
        result, interrupted = _offer(proposal, executor, choices)
        if result.outcome == "still-broken":
            return _EXIT_CODES[result.outcome]
        if interrupted:
            is_cured = result.after is not None and not choices.due(result.after, besides=[wanted.id])
            return _EXIT_CODES["fixed" if is_cured else "refused" if result.after is None else "still-broken"]
        refused |= result.outcome == "refused"
        report = result.after or report
    if refused or remains:
        return _EXIT_CODES["refused" if refused else "still-broken"]
    return _conclude(report, choices.only, tried=bool(tried))


def _conclude(report: Report, only: list[str], tried: bool = False, previewing: bool = False) -> int:
    """Say what is left when no fix is due."""
    left = [fault for fault in report.faults if fault.caused_by is None]
    for fault in left:
        other = tr("Its fix is {fix}.", fix=fault.fix) if fault.fix and only and fault.fix not in only else fault.advice
        show("\n" + field(tr("Remains"), tr("{title}. {more}", title=fault.title, more=other)) + "\n")
    callers = {probe.id for probe in installed().probes if any(code.fix in only for code in probe.codes)}
    unread = [result for result in report.with_outcome("unknown") if result.id in callers]
    if not tried and (unread or report.verdict == "unknown"):
        why = unread[0].reason if unread else report.headline
        show("\n" + tr("REFUSED: whether a fix is needed could not be read: {why}", why=why) + "\n")
        return _EXIT_CODES["refused"]
    if not tried and (only or not left):
        show("".join(f"\n{each.title}" for each in report.silenced))
        show("\n" + (tr("Nothing to fix for {only}.", only=", ".join(only)) if only else tr("Nothing to fix.")) + "\n")
    return _EXIT_CODES["still-broken"] if left and not only and not previewing else 0


def _offer(proposal: Proposal, executor: Executor, choices: _Choices) -> tuple[Result, bool]:
    """Offer and run one fix. Also return whether the operator interrupted it, in which case no other may start."""
    if proposal.plan.is_needless:
        show("\n" + tr("Nothing to run: {achieves}", achieves=proposal.plan.achieves) + "\n")
        return Result("fixed", proposal.plan.achieves), False
    consent = _ask(proposal, executor, choices)
    with shielded() as (interrupted, write):

        def say(progress: Progress) -> None:
            write(f"{_PREFIXES[progress.kind]}{progress.text}\n")

        result = Result("refused", consent) if isinstance(consent, str) else executor.execute(consent, say, interrupted)
        label = outcome_of(proposal.fix, result.outcome)
        if executor.machine.level == "rehearsal":
            label = tr("{label} (rehearsal)", label=label)
        lines = [tr("{outcome}: {reason}", outcome=label, reason=one_line(result.reason, 4000))]
        lines += [tr("Next: {next_step}", next_step=result.next_step)] * bool(result.next_step)
        write("\n" + "".join(f"{line}\n" for line in lines))
    return result, interrupted.is_set()


def _ask(proposal: Proposal, executor: Executor, choices: _Choices) -> Consent | str:
    """Ask for the operator's consent. Return it, or the reason why there is none."""
    plan, name, machine = proposal.plan, proposal.fix.id, executor.machine
    named = proposal.fix.undoes.fix if proposal.fix.undoes else name
    if (obstacle := machine.why_not()) == NEEDS_ROOT:
        options = " --undo" if proposal.fix.undoes else " --done" if choices.done else options_of(proposal.fix)
        return tr(
            "{obstacle}. Run: {command}",
            obstacle=tr(NEEDS_ROOT),
            command=wording.sudo_line(named, machine.root) + options,
        )
    if reason := obstacle or blocked(proposal):
        return reason
    if plan.jobs and (choices.yes or not has_terminal()):
        return tr(
            "a job holds the devices, and --yes never ends a process. Wait for it, or run the fix on a "
            "terminal without --yes."
        )
    if choices.yes or plan.by_hand:  # --done runs nothing
        if plan.disruptive and machine.level == "live" and named not in choices.only:
            return tr("this fix is disruptive, so --yes covers it only together with --only {named}.", named=named)
        return Consent(proposal)
    if not has_terminal():
        options = "--yes" + f" --only {named}" * plan.disruptive
        return tr("there is no terminal to ask on. Give {options} to run it.", options=options)
    agreement = agreement_to_end(proposal)
    if plan.jobs and _answer(tr("Type '{words}' to end exactly those listed: ", words=agreement)) != agreement:
        return tr("a job holds the devices, and you did not agree to end it.")
    if plan.disruptive:
        confirmed = _answer(tr("Type '{words}' to run it: ", words=name)) == name
    else:
        confirmed = _answer(tr("Run it? [y/N] ")).lower() in ("y", "yes")
    return Consent(proposal, plan.jobs) if confirmed else tr("it was not confirmed.")


def _answer(prompt: str) -> str:
    try:
        # Discard what was typed before the question, since it is not an answer.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        return input(prompt).strip()
    except (EOFError, OSError, UnicodeDecodeError, termios.error):
        return ""
