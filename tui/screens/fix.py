"""The guided flow of one fix: plan, confirmation, live output, result, and the keys that lead on from it."""

import re
import threading
from collections.abc import Callable
from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.console import Group
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Input, Static

from nodetriage.base.language import tr, translatable
from nodetriage.base.text import joined_sentences, one_line
from nodetriage.diagnose.report import Report
from nodetriage.engine.workbench import due_fixes, fix_called
from nodetriage.facts.host import KUBELETS
from nodetriage.fixes.drain_mark import is_drained_by_us
from nodetriage.fixes.engine.executor import Consent, Executor, Result, blocked
from nodetriage.fixes.engine.history import escalation
from nodetriage.fixes.engine.journal import Outcome
from nodetriage.fixes.engine.live import NEEDS_ROOT
from nodetriage.fixes.engine.machine import RefusedError
from nodetriage.fixes.engine.plan import DRAIN, RESUME, Fix, Proposal, proposal_for
from nodetriage.fixes.engine.steps import Progress
from nodetriage.fixes.engine.undo import undo_of
from nodetriage.render import wording
from nodetriage.render.fix import LEVELS, agreement_to_end, heading, outcome_of, sections
from nodetriage.tui.look import badge, labelled, plain
from nodetriage.tui.widgets.keys import Keys
from nodetriage.tui.widgets.prompt import steady_input

_LEVEL_TONES = {"preview": "unknown", "rehearsal": "info", "live": "warning"}
_OUTCOME_TONES = {"fixed": "ok", "still-broken": "critical", "refused": "warning"}
_PROGRESS = {"stage": ("", "info"), "step": ("> ", None), "output": ("    ", "muted"), "failed": ("! ", "critical")}
_TO_END = translatable("Type '{answer}' and Enter to end exactly the processes listed, or Esc to go back.")
_TO_RUN = translatable("Type '{answer}' and Enter to run the fix, or Esc to go back.")
_TO_NOTE = translatable("Type '{answer}' and Enter to note in the journal that this was done, or Esc to go back.")
_OFFERS = {
    "done": translatable("Press c when you have done this, to check the node again."),
    "drain": translatable("Press D to drain the node."),
    "resume": translatable("Press R to return the node to service."),
    "next": translatable("Press f for the next step."),
    "ticket": translatable("Press T to write a ticket."),
}
_AGAIN = translatable("Press f to try again.")


def _first_sentences(text: str, room: int) -> str:
    if cell_len(text) <= room:
        return text
    start = set_cell_size(text, room)
    return start[: max(start.rfind(". "), start.rfind("\u3002")) + 1] or one_line(text, len(start))


class FixScreen(Screen[bool]):
    """The screen of one fix. Its result says whether the node should be read again."""

    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,backspace", "leave", translatable("Back")),
        Binding("ctrl+c", "interrupt", translatable("Stop and clean up"), priority=True),
        Binding("f", "next", translatable("Next step")),
        Binding("c", "done", translatable("Done, check")),
        Binding("D", "drain", translatable("Drain")),
        Binding("R", "resume", translatable("Resume")),
        Binding("u", "undo", translatable("Undo")),
        Binding("T", "ticket", translatable("Ticket")),
        Binding("pagedown", "page(1)", translatable("Scroll"), key_display="PgDn", priority=True),
        Binding("pageup", "page(-1)", translatable("Scroll up"), show=False, priority=True),
        Binding("down", "lines(1)", show=False),
        Binding("up", "lines(-1)", show=False),
    ]

    class Call(Message):
        """Carries work from a thread to the screen, without making the thread wait for a terminal."""

        def __init__(self, function: Callable[[], None]) -> None:
            super().__init__()
            self.function = function

    def __init__(
        self, proposal: Proposal, executor: Executor | None, report: Report, write_ticket: Callable[[Report], None]
    ) -> None:
        super().__init__()
        self._write_ticket = write_ticket
        self._proposal = proposal
        self._executor = executor
        self._report = report  # the latest report
        self._is_reading = self._has_read = self._our_drain = False
        self._put_off: Fix | None = None  # the fix that was put off for a drain
        self._questions: list[tuple[str, str]] = []
        self._lines: list[Progress] = []
        self.interrupted = threading.Event()
        self.thread: threading.Thread | None = None
        self.result: Result | None = None

    def compose(self) -> ComposeResult:
        yield Static(id="title", classes="heading")
        with VerticalScroll():
            yield Static(id="plan")
            yield Static(id="log")
        yield Static(id="status")
        yield steady_input()
        yield Keys()

    def on_mount(self) -> None:
        self.query_one(Input).display = False
        self._open(self._proposal)

    def _open(self, proposal: Proposal) -> None:
        self._proposal, self._lines, self.thread, self.result = proposal, [], None, None
        self.interrupted.clear()
        self.query_one("#log", Static).update("")
        self.query_one(VerticalScroll).scroll_home(animate=False)
        self._show_plan(None)
        if proposal.plan.by_hand:
            self._status(self._offers() or tr("No command can do this."), "info")
        elif self._executor is None:
            self._status(tr("To run this fix, start nodetriage on the node."), "muted")
        else:
            self._prepare(self._executor)
        self.refresh_bindings()

    def _prepare(self, executor: Executor) -> None:
        self._is_reading = True
        self.refresh_bindings()
        self._status(tr("Reading the preconditions..."), "info")

        def prepare() -> None:
            try:
                report, proposal = executor.prepare(self._proposal.fix)
                again = escalation(proposal, report.node, executor.machine.journal) if proposal else None
            except Exception as error:
                refusal = Result("refused", tr("the preconditions could not be read: {error!r}", error=error))
                self.post_message(self.Call(lambda: self._finish(refusal)))
            else:
                self.post_message(self.Call(lambda: self._prepared(executor, report, proposal, again)))

        threading.Thread(target=prepare, daemon=True).start()

    def on_fix_screen_call(self, event: Call) -> None:
        event.function()

    def _show_plan(self, again: str | None) -> None:
        level = self._executor.machine.level if self._executor else "preview"
        level = "preview" if self._proposal.plan.by_hand and level == "live" else level
        word, meaning = re.split(r"[:\uff1a] ?", tr(LEVELS[level]), maxsplit=1)
        title = plain(heading(self._proposal), "heading")
        self.query_one("#title", Static).update(
            Group(badge(word, _LEVEL_TONES[level]) + plain(f" {meaning}", "muted"), title)
        )
        rows = [
            (
                each.label,
                plain("\n".join(each.lines), "warning" if each.alarming else "info" if each.verbatim else None),
            )
            for each in sections(self._proposal, again)
        ]
        self.query_one("#plan", Static).update(labelled(list(rows)))

    def _status(self, text: str, tone: str | None = None) -> None:
        self.query_one("#status", Static).update(plain(text, tone))

    def _prepared(self, executor: Executor, report: Report, proposal: Proposal | None, again: str | None) -> None:
        self._report, self._is_reading = report, False
        if report.node.has_read("schedulers"):
            self._our_drain = is_drained_by_us(report.node)
        if proposal is None:
            outcome: Outcome = "fixed" if self._proposal.plan.by_hand and report.verdict == "ok" else "refused"
            self._finish(Result(outcome, tr("The fault is no longer seen, so there is nothing to run.")))
            return
        self._proposal = proposal
        self._show_plan(again)
        if proposal.plan.is_needless:
            self._finish(Result("fixed", proposal.plan.achieves))
            return
        obstacle = executor.machine.why_not()
        if obstacle == NEEDS_ROOT:
            command = wording.sudo_line(proposal.fix.id, executor.machine.root)
            obstacle = tr("{obstacle}. Run: {command}", obstacle=tr(NEEDS_ROOT), command=command)
        if reason := obstacle or blocked(proposal):
            self._finish(Result("refused", reason))
            return
        if proposal.plan.by_hand and executor.machine.level == "rehearsal":
            self._start(executor)
            return
        if proposal.plan.jobs:
            self._questions.append((agreement_to_end(proposal), _TO_END))
        question = _TO_NOTE if proposal.plan.by_hand else _TO_RUN
        self._questions.append((proposal.fix.id if proposal.plan.disruptive else "y", question))
        self._ask()

    def _ask(self, prefix: str = "") -> None:
        answer, question = self._questions[0]
        self._status(prefix + tr(question, answer=answer), "warning")
        field = self.query_one(Input)
        field.value, field.display = "", True
        self.query_one(VerticalScroll).can_focus = False  # Tab or a click would take the focus from the question
        self.set_focus(field)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if not self._questions or self._executor is None:
            return
        if event.value.strip() != self._questions[0][0]:
            self._ask(tr("That did not match. "))
        elif self._questions.pop(0) and self._questions:
            self._ask()
        else:
            self._start(self._executor)

    def _start(self, executor: Executor) -> None:
        self.query_one(Input).display = False
        (pane := self.query_one(VerticalScroll)).can_focus = True
        pane.focus()
        self._status(tr("Running..."), "info")
        consent = Consent(self._proposal, self._proposal.plan.jobs)

        def say(progress: Progress) -> None:
            self.post_message(self.Call(lambda: self._log(progress)))

        def execute() -> None:
            try:
                result = executor.execute(consent, say, self.interrupted)
            except Exception as error:
                result = Result(
                    "still-broken",
                    tr("This is a bug in nodetriage: {error!r}", error=error),
                    tr("Read `nodetriage fix --history`."),
                )
            self.post_message(self.Call(lambda: self._finish(result)))

        # Not a daemon: however the app ends, Python waits for the cleanup.
        self.thread = threading.Thread(target=execute, name="fix")
        self.thread.start()
        self.refresh_bindings()

    @property
    def running(self) -> bool:
        return self.thread is not None and self.result is None

    def _log(self, progress: Progress) -> None:
        self._lines = [*self._lines[-500:], progress]
        lines = [plain(_PROGRESS[line.kind][0] + line.text, _PROGRESS[line.kind][1]) for line in self._lines]
        self.query_one("#log", Static).update(Group(plain(""), *lines))
        self.query_one(VerticalScroll).scroll_end(animate=False)

    def _finish(self, result: Result) -> None:
        self.result, self._report = result, result.after or self._report
        self._is_reading, self._has_read = False, True
        fix = self._proposal.fix
        if result.outcome == "fixed" and self.thread and fix.id in (DRAIN, RESUME):
            self._our_drain = fix.id == DRAIN
        # A long reason would push the next step out of the panel. It is in the pane above as a whole.
        if cell_len(result.reason) > (room := 3 * self.size.width - 40):
            self._log(Progress("failed", result.reason))
        reason = plain(f" {_first_sentences(result.reason, room)}")
        lines = [badge(outcome_of(fix, result.outcome), _OUTCOME_TONES[result.outcome]) + reason]
        lines += [plain(tr("Next: {next_step}", next_step=result.next_step), "warning")] * bool(result.next_step)
        lines += [plain(offers, "info")] if (offers := self._offers()) else []
        self.query_one("#status", Static).update(Group(*lines))
        if self.thread:
            self.query_one(VerticalScroll).scroll_end(animate=False)
        self.refresh_bindings()

    def _offers(self) -> str:
        following = self._following()
        offers = _OFFERS | ({"next": _AGAIN} if following and following.id == self._proposal.fix.id else {})
        return joined_sentences(tr(text) for action, text in offers.items() if self.check_action(action, ()))

    def _following(self) -> Fix | None:
        """Return the next fix: the one that a drain was made for, or else one that is due and was not just undone."""
        if self.result is None or self.result.outcome == "refused":
            return None
        if self._put_off and self.result.outcome == "fixed":
            return self._put_off
        due = next(iter(due_fixes(self._report)), None)
        return None if self._proposal.fix.undoes and self.result.outcome == "fixed" else due

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        plan, outcome = self._proposal.plan, self.result and self.result.outcome
        is_idle = not (self.running or self._is_reading or self._questions)
        can_act = is_idle and self._executor is not None
        lacks_a_drain = outcome == "refused" and any(each.met_by == DRAIN for each in plan.blockers)
        has_scheduler = bool(({"slurmd"} | KUBELETS) & self._report.node.host.daemons.keys())
        offered = {
            "leave": not self.running,
            "interrupt": self.running,
            "next": can_act and self._following(),
            "done": can_act and plan.by_hand and outcome in (None, "refused") and self._proposal.fix.id != "rma",
            "drain": can_act and (lacks_a_drain or (plan.by_hand and has_scheduler and not self._our_drain)),
            "resume": can_act and outcome == "fixed" and self._our_drain and not self._report.drain,
            "ticket": is_idle and outcome != "fixed" and (plan.by_hand or outcome == "still-broken"),
            "undo": can_act and self.result and self.result.after and plan.reversal and not self._proposal.fix.undoes,
        }
        return bool(offered.get(action, True))

    def _go_on_to(self, fix: Fix | None, put_off: Fix | None = None) -> None:
        if fix and (proposal := proposal_for(fix, self._report)):
            self._put_off = put_off
            self._open(proposal)

    def action_next(self) -> None:
        self._go_on_to(self._following())

    def action_done(self) -> None:
        assert self._executor
        self.result = self.thread = None
        self._prepare(self._executor)

    def action_drain(self) -> None:
        self._go_on_to(fix_called(DRAIN), put_off=self._proposal.fix)

    def action_resume(self) -> None:
        self._go_on_to(fix_called(RESUME))

    def action_ticket(self) -> None:
        self._write_ticket(self._report)

    def action_undo(self) -> None:
        assert self._executor
        try:
            self._go_on_to(undo_of(self._executor.machine.journal, None, fix_called))
        except RefusedError as error:
            self._status(str(error), "warning")

    def action_interrupt(self) -> None:
        self.interrupted.set()
        self._status(tr("Finishing the current step, then cleaning up..."), "warning")

    def action_lines(self, step: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=step, animate=False)

    def action_page(self, step: int) -> None:
        pane = self.query_one(VerticalScroll)
        pane.scroll_relative(y=step * (pane.size.height - 1), animate=False)

    def action_leave(self) -> None:
        self.dismiss(self._has_read)
