"""What a fix would do, and under which conditions."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec import Struct, field, structs

from nodetriage.base.language import tr
from nodetriage.base.text import one_line
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.facts.host import Holder
from nodetriage.facts.node import Node

DRAIN, RESUME = "drain", "resume"
SCHEDULER_SOURCES = ("schedulers",)  # what a fix reads to know the node's jobs and whether it is drained


class Step(Struct, frozen=True, omit_defaults=True):
    """One command, as an argument list. No shell ever sees it."""

    title: str
    argv: tuple[str, ...]
    timeout: float = 90
    restore: "Step | None" = None  # the cleanup step, which is due as soon as this step starts
    must_finish: bool = False  # never killed, and no cleanup starts while it runs
    # If set, the next step runs even after an interruption, and this text is the warning shown if that step fails.
    commits: str = ""
    needs_idle_gpus: bool = False  # the step would disturb a job, so GPU holders are rechecked just before it
    content: str | None = None  # standard input, for a step that writes the file named last
    answers: tuple[str, ...] = ()  # answers to the command's prompts, in order
    expects: str = ""  # a phrase that the output has on success, for a command that also exits with 0 when it refuses
    hints: dict[str, str] = {}  # phrase in the output -> what the failure means
    # Like `hints`, for failures after which the step may be retried even if it must finish.
    obstacles: dict[str, str] = {}
    if_failed: str = ""  # advice for a failure that matches no hint

    @property
    def input(self) -> str | None:
        return "".join(f"{answer}\n" for answer in self.answers) or self.content

    @property
    def command(self) -> str:
        """The step as a shell command line."""
        line = shlex.join(self.argv)
        if self.input is not None:
            return shlex.join(["printf", r"%s\n", *self.input.splitlines()]) + " | " + line
        return line

    @property
    def texts(self) -> list[str]:
        """All the texts of this step that a person may see."""
        own = [self.title, self.commits, self.if_failed, *self.hints.values(), *self.obstacles.values()]
        return own + (self.restore.texts if self.restore else [])

    def reworded(self, word: Callable[[str], str]) -> "Step":
        return structs.replace(
            self,
            title=word(self.title),
            commits=word(self.commits),
            if_failed=word(self.if_failed),
            hints={phrase: word(hint) for phrase, hint in self.hints.items()},
            obstacles={phrase: word(hint) for phrase, hint in self.obstacles.items()},
            restore=self.restore and self.restore.reworded(word),
        )


def translated(hints: dict[str, str]) -> dict[str, str]:
    """Translate the hints, but not their keys, which are a tool's own words."""
    return {phrase: tr(hint) for phrase, hint in hints.items()}


def write_file(title: str, path: str, lines: Iterable[str]) -> Step:
    """Return a step that replaces a file of ours whole, so that a second run adds nothing."""
    argv = ("install", "-D", "-m", "0644", "/dev/stdin", path)
    return Step(title, argv, content="".join(f"{line}\n" for line in lines))


class Condition(Struct, frozen=True):
    """A precondition. `met` is None if it could not be checked, which also blocks the fix."""

    text: str
    met: bool | None
    remedy: str = ""
    met_by: str | None = None  # the fix that would meet this condition


class Wait(Struct, frozen=True):
    """A wait after the steps. The node is read repeatedly until `pending` returns None."""

    until: str  # completes "Waiting until ..."
    pending: Callable[[Node], str | None]  # what is still missing; what cannot be read counts as missing
    seconds: float
    advice: str = ""  # the next thing to try if the time runs out


class Plan(Struct, frozen=True, kw_only=True):
    why: str
    steps: tuple[Step, ...] = ()
    waits: tuple[Wait, ...] = ()
    conditions: tuple[Condition, ...] = ()
    disruptive: bool = False
    interrupts: str = field(default_factory=lambda: tr("Nothing."))
    undo: tuple[Step, ...] = ()
    undo_note: str = field(default_factory=lambda: tr("It cannot be undone."))
    after_reboot: str = ""
    jobs: tuple[Holder, ...] = ()  # jobs that must end first, which needs separate consent
    verify: tuple[str, ...] = ()  # the probes that must be clean afterwards
    settling: tuple[str, ...] = ()  # codes that may take up to `settle_seconds` to clear
    settle_seconds: float = 0
    cures_symptoms: bool = True  # if true, the fix has failed while a symptom of its findings remains
    if_still_broken: str = ""
    achieves: str = ""  # the result in words, for a fix that has no finding to clear
    by_hand: tuple[str, ...] = ()  # manual steps, where no command can fix the fault
    ticket: str = ""
    # A warning about pasting the commands by hand, for a plan that only its conditions keep from being disruptive.
    danger: str = ""
    # Devices that the steps may not reach. A fault that remains on one does not show that the remedy failed.
    may_miss: tuple[str, ...] = ()
    undone_by: "tuple[str, Target] | None" = None  # another fix, which runs in place of `undo`
    lasts: bool = True  # false if a reboot undoes the fix

    @property
    def is_needless(self) -> bool:
        """Whether the node is already in the requested state."""
        return bool(self.achieves) and not (self.steps or self.blockers)

    @property
    def reversal(self) -> "Reversal | None":
        if self.undone_by:
            return Reversal(fix=self.undone_by[0], target=self.undone_by[1])
        return Reversal(self.undo, disruptive=self.disruptive, lasts=self.lasts) if self.undo else None

    @property
    def cleanup(self) -> list[Step]:
        return [step.restore for step in reversed(self.steps) if step.restore]

    @property
    def commands(self) -> list[str]:
        return [step.command for step in (*self.steps, *self.cleanup)]

    @property
    def texts(self) -> list[str]:
        """The texts that can end up in the journal."""
        of_waits = [text for wait in self.waits for text in (wait.until, wait.advice)]
        of_steps = [text for step in (*self.steps, *self.undo) for text in step.texts]
        return [self.achieves, self.if_still_broken, *of_waits, *of_steps]

    @property
    def blockers(self) -> list[Condition]:
        return [condition for condition in self.conditions if not condition.met]

    def under(self, root: Path) -> "Plan":
        """Return this plan with the files that it writes moved under `--root`."""

        def moved(step: Step) -> Step:
            if step.content is None and step.argv[0] != "rm":
                return step
            return structs.replace(step, argv=(*step.argv[:-1], str(root / step.argv[-1].lstrip("/"))))

        return structs.replace(self, steps=tuple(map(moved, self.steps)))


class Target(Struct, frozen=True):
    """What a requested change applies to, such as an NPU. Each field is an option of `nodetriage fix`."""

    npu: int | None = None
    chip: int | None = None
    template: str | None = None
    vnpu: int | None = None

    @property
    def given(self) -> dict[str, str]:
        return {name: str(value) for name, value in structs.asdict(self).items() if value is not None}


class Reversal(Struct, frozen=True, omit_defaults=True):
    """What the journal keeps to undo a fix: steps, or another fix and its target."""

    steps: tuple[Step, ...] = ()
    fix: str = ""
    target: Target = Target()
    disruptive: bool = False
    lasts: bool = True


class Earlier(Struct, frozen=True):
    """A run in the journal."""

    run: str
    fix: str


class Fix(Struct, frozen=True):
    """A fix. `plan` is a pure function of the node's facts and of the findings that name this fix."""

    id: str
    title: str  # in English; pass it to `tr` to show it
    plan: Callable[[Node, Sequence[Finding]], Plan]
    needs: tuple[str, ...] = ()  # on-demand sources for its preconditions
    for_any_fault: bool = False  # a guide that `--only` can select for any fault
    request: "Request | None" = None  # set for a fix that the operator requests, and that no finding names
    target: Target | None = None
    of_report: Callable[[Report], Plan] | None = None  # used in place of `plan`, whatever the findings are
    # Returns the preconditions of the undo steps, and what they interrupt. Without it, the undo counts as disruptive if
    # the fix was.
    guard_undo: Callable[[Node, Sequence[Step]], Plan] | None = None
    undoes: Earlier | None = None

    @classmethod
    def on_request(cls, name: str, title: str, plan: Callable[[Report], Plan], needs: tuple[str, ...]) -> "Fix":
        """Make a fix that has no finding and no target, such as a drain."""
        return cls(name, title, lambda *_: Plan(why=tr(title)), needs, of_report=plan)

    def aimed_at(self, target: Target) -> "Fix":
        if (request := self.request) is None:
            return self
        return structs.replace(self, plan=lambda node, _: request.plan(node, target), target=target)


class Request(Struct, frozen=True):
    plan: Callable[[Node, Target], Plan]
    required: tuple[str, ...]  # fields of Target
    optional: tuple[str, ...] = ()

    def fix(self, name: str, title: str, needs: tuple[str, ...]) -> Fix:
        """Make the fix. Until it is given a target, its plan only shows the command that requests it."""
        options = " ".join(f"--{option} {option.upper()}" for option in self.required)
        command = f"nodetriage fix --only {name} {options}"

        def unaimed(*_: object) -> Plan:
            return Plan(
                why=tr(title),
                conditions=(
                    Condition(tr("The device to fix is specified"), False, tr("Run `{command}`.", command=command)),
                ),
            )

        return Fix(name, title, unaimed, needs, request=self)


class Proposal(Struct, frozen=True):
    """A fix, planned for the findings of one report."""

    fix: Fix
    findings: list[Finding]
    plan: Plan


def proposal_for(fix: Fix, report: Report) -> Proposal | None:
    """Plan the fix, or return None if neither a finding nor the operator calls for it."""
    findings = [finding for finding in report.findings if finding.fix == fix.id]
    findings = findings or [finding for finding in report.findings if fix.id in finding.tried]
    if not findings and fix.for_any_fault:
        findings = [fault for fault in report.faults if fault.caused_by is None]
    if fix.target or fix.of_report:
        findings = []
    elif not findings:
        return None
    try:
        plan = fix.of_report(report) if fix.of_report else fix.plan(report.node, findings)
    except Exception as error:
        broken = Condition(
            tr("The fix can be planned"), None, one_line(tr("planning it crashed: {error}", error=repr(error)))
        )
        plan = Plan(why=tr(fix.title), conditions=(broken,))
    return Proposal(fix, findings, plan)
