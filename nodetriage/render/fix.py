"""A fix's plan, result and history, as the command line and the TUI both word them."""

import shlex
from collections.abc import Iterator

from msgspec import Struct

from nodetriage.base.language import ENGLISH, in_sense, speaking, tr, translatable
from nodetriage.base.text import count, one_line
from nodetriage.fixes.engine.journal import Outcome, Run, StepRecord
from nodetriage.fixes.engine.machine import Level
from nodetriage.fixes.engine.plan import Fix, Proposal
from nodetriage.fixes.engine.wording import as_told
from nodetriage.render.text import field, listing

LEVELS: dict[Level, str] = {
    "preview": translatable("PREVIEW: nothing runs"),
    "rehearsal": translatable("REHEARSAL: scripted replies of a bundled node; this machine is not touched"),
    "live": translatable("LIVE: this changes the node"),
}
OUTCOMES = {
    "fixed": translatable("FIXED"),
    "still-broken": translatable("STILL BROKEN"),
    "refused": translatable("REFUSED"),
}
_OF_A_REQUEST = {"fixed": translatable("DONE"), "still-broken": translatable("FAILED"), "refused": OUTCOMES["refused"]}
_MARKS = {True: translatable("[ok]"), False: translatable("[NOT MET]"), None: translatable("[UNKNOWN]")}


class Section(Struct, frozen=True):
    label: str
    lines: list[str]
    verbatim: bool = False
    alarming: bool = False


def sections(proposal: Proposal, escalation: str | None = None) -> list[Section]:
    plan = proposal.plan
    conditions = [
        f"{tr(_MARKS[each.met])} "
        + (tr("{condition}: {remedy}", condition=each.text, remedy=each.remedy) if each.remedy else each.text)
        for each in plan.conditions
    ]
    found = [
        Section(tr("For"), [finding.title for finding in proposal.findings]),
        Section(tr("Tried"), [", ".join(dict.fromkeys(fix for each in proposal.findings for fix in each.tried))]),
        Section(tr("Again"), [escalation or ""], alarming=True),
        Section(tr("Why"), [plan.why]),
    ]
    if plan.by_hand:
        found += [
            Section(tr("By hand"), [f"{number}. {text}" for number, text in enumerate(plan.by_hand, 1)]),
            Section(tr("If not"), [plan.if_still_broken]),
            Section(tr("Ticket"), plan.ticket.splitlines(), verbatim=True),
        ]
    elif not plan.is_needless:
        found += [
            Section(tr("Stops"), [plan.interrupts], alarming=plan.disruptive),
            Section(tr("Danger"), [plan.danger], alarming=True),
            Section(tr("Ends"), [str(job) for job in plan.jobs], alarming=True),
            Section(tr(in_sense("precondition", "Needs")), conditions, alarming=bool(plan.blockers)),
            Section(tr("Steps"), [f"$ {step.command}" for step in plan.steps], verbatim=True),
            Section(tr("Cleanup"), [f"$ {step.command}" for step in plan.cleanup], verbatim=True),
            Section(
                tr("Waits"),
                [
                    tr("Up to {seconds:g} s, until {until}.", seconds=wait.seconds, until=wait.until)
                    for wait in plan.waits
                ],
            ),
            Section(tr("Undo"), [plan.undo_note]),
            Section("", [f"$ {step.command}" for step in plan.undo], verbatim=True),
            Section(tr("Reboot"), [plan.after_reboot]),
        ]
    cleaned = [
        Section(
            s.label,
            [line if s.label == tr("Ticket") else one_line(line, 4000) for line in s.lines if line],
            s.verbatim,
            s.alarming,
        )
        for s in found
    ]
    return [section for section in cleaned if section.lines]


def heading(proposal: Proposal) -> str:
    title = f"{proposal.fix.id}: {tr(proposal.fix.title)}"
    if proposal.plan.disruptive:
        return tr("{title} (disruptive)", title=title)
    return tr("{title} (a guide: it runs nothing)", title=title) if proposal.plan.by_hand else title


def outcome_of(fix: Fix, outcome: Outcome) -> str:
    """Word an outcome. A drain or an undo has its own words, since it fixes nothing."""
    return tr((_OF_A_REQUEST if fix.of_report or fix.undoes else OUTCOMES)[outcome])


def options_of(fix: Fix) -> str:
    """Return the options that follow `--only FIX` on a command line that requests the same fix again."""
    given = fix.target.given if fix.target else {}
    return "".join(f" --{option}={shlex.quote(one_line(value))}" for option, value in given.items())


def agreement_to_end(proposal: Proposal) -> str:
    """What the operator types to let exactly the listed processes be ended."""
    with speaking(ENGLISH):  # a consent word is the same in every language
        return f"end {count(len(proposal.plan.jobs), 'process', 'processes')}"


def render_plan(proposal: Proposal, level: Level, escalation: str | None = None) -> str:
    lines = [
        f"== {heading(proposal)}",
        f"   {tr(LEVELS['preview' if proposal.plan.by_hand and level == 'live' else level])}",
    ]
    for section in sections(proposal, escalation):
        if section.verbatim:
            lines.append(listing(section.label, section.lines))
        else:
            lines += [field("" if index else section.label, line) for index, line in enumerate(section.lines)]
    return "\n".join(lines) + "\n"


def render_history(runs: list[Run]) -> str:
    return "".join(f"{line}\n" for run in runs for line in _run_lines(run)) or tr("No fix has run on this node.") + "\n"


def _run_lines(run: Run) -> Iterator[str]:
    state = tr(OUTCOMES[run.ended.outcome]) if run.ended else tr("RUNNING") if run.in_progress else tr("CUT SHORT")
    lines = [tr("for {code} on {part}", code=code, part=part) for code, part in run.began.faults]
    lines += [f"{record.started.at} {record.started.step.command} -> {_step_result(record)}" for record in run.steps]
    lines += [tr("still to run: {command}", command=step.command) for step in run.owed]
    lines += [
        tr("recording before: {path}", path=path) if moment == "before" else tr("recording after: {path}", path=path)
        for moment, path in run.recordings.items()
    ]
    lines += [as_told(run.ended.reason, run.translations)] if run.ended else []
    lines += [tr("It has been undone since.")] * run.undone
    yield one_line(
        tr("{at} {fix} by {user}: {state}", at=run.began.at, fix=run.began.fix, user=run.began.user, state=state)
    )
    yield from (f"  {one_line(line, 2000)}" for line in lines)


def _step_result(record: StepRecord) -> str:
    if record.ended is None:
        return tr("result not known")
    if record.succeeded:
        return tr("exit 0")
    return (
        tr("timed out")
        if record.ended.timed_out
        else tr("exit {exit_code}: {output}", exit_code=record.ended.exit_code, output=record.ended.output[-200:])
    )
