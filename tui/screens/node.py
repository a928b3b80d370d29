"""The main screen: shows one node's verdict, and starts fixes, load tests and saving."""

import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.signal import Signal

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.base.state import node_state_dir
from nodetriage.capture.model import Capture, Observation
from nodetriage.collect.live import LiveNode
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import EXIT_CODES, Report
from nodetriage.engine.executors import executor_for
from nodetriage.engine.workbench import fix_called
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.machine import RefusedError
from nodetriage.fixes.engine.plan import DRAIN, RESUME, Fix, Proposal, proposal_for
from nodetriage.fixes.engine.undo import undo_of
from nodetriage.fixes.engine.unfinished import FINISH_CLEANUP
from nodetriage.render.text import render_text
from nodetriage.tui import feed, sharing
from nodetriage.tui.next_step import next_by_key
from nodetriage.tui.node_reader import NodeReader
from nodetriage.tui.pictures import load
from nodetriage.tui.pictures.model import Spot
from nodetriage.tui.screens.browsing import BrowsingScreen
from nodetriage.tui.screens.fix import FixScreen
from nodetriage.tui.settings import Settings
from nodetriage.tui.tasks import TASKS
from nodetriage.tui.tasks.desk import Desk
from nodetriage.tui.tasks.sheet import Close, Outcome
from nodetriage.tui.widgets.views import FIRST

if TYPE_CHECKING:
    from nodetriage.bench.rehearsal import AnyTest

_COMMANDS = {
    "fix": translatable("Fix the selected fault"),
    "runbooks": translatable("Follow a runbook"),
    "drain": translatable("Drain the node in Slurm or Kubernetes"),
    "resume": translatable("Return the node to service"),
    "undo": translatable("Undo the last fix"),
    "evidence": translatable("Open the evidence"),
    "filter": translatable("Keep only the lines with a word"),
    "read_again": translatable("Read again"),
    "watch": translatable("Start or stop watching"),
    "next_node": translatable("Show the next node"),
    "record": translatable("Save a recording"),
    "ticket": translatable("Write a ticket for the vendor"),
    "copy": translatable("Copy a summary for a ticket"),
    "save_summary": translatable("Save a summary for a ticket"),
    "pick": translatable("Open a bundled node"),
}


class NodeScreen(BrowsingScreen):
    TAKES_PASTES = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "fix", translatable("Fix")),
        Binding("e", "evidence", translatable("Evidence")),
        Binding("tab,right_square_bracket", "step_view(1)", translatable("View")),
        Binding("slash", "filter", translatable("Filter")),
        Binding("w", "watch", translatable("Watch")),
        Binding("colon", "app.command_palette", translatable("Commands")),
        Binding("B", "runbooks", show=False),
        *(Binding(task.key, f"task('{name}')", show=False) for name, task in TASKS.items() if task.key),
        Binding("D", "drain", show=False),
        Binding("R", "resume", show=False),
        Binding("u", "undo", show=False),
        Binding("r", "read_again", show=False),
        Binding("s", "record", show=False),
        Binding("T", "ticket", show=False),
        Binding("y", "copy", show=False),
        Binding("Y", "save_summary", show=False),
        Binding("b", "pick", show=False),
    ]

    class Arrived(Message):
        def __init__(self, reading: feed.Reading | str, stop: threading.Event) -> None:
            super().__init__()
            self.reading, self.stop_signal = reading, stop

    class NoAccelerator(Message):
        """The first reading of a live node found nothing to examine."""

    def __init__(self, what: Capture | LiveNode, settings: Settings) -> None:
        super().__init__(settings)
        self._what = what
        self._executor = None if settings.read_only else executor_for(what, settings.profile)
        self._reader = NodeReader(what, settings, self._executor.machine if self._executor else None)
        self._opens_load = False
        self._offered: list[bool] = []
        self._desk = Desk(self, what, settings)
        self.changed: Signal[None] = Signal(self, "changed")  # a reading has begun or arrived

    @property
    def exit_code(self) -> int:
        if self.result and self.result.report.node.capture.origin.name:
            return 0
        return EXIT_CODES[self.result.report.verdict if self.result else "unknown"]

    @property
    def shown_node(self) -> Node:
        return self._views.nodes[0]

    @property
    def selected(self) -> Spot | None:
        return self._views.spot

    @property
    def mode(self) -> str:
        source, note = tr(self._reader.source), self._reader.note
        return f"{source}, {note}" if note else source

    def on_mount(self) -> None:
        self._read()

    def on_unmount(self) -> None:
        self._reader.stop()

    def _read(self) -> None:
        self._reader.start(lambda reading, stop: self.post_message(self.Arrived(reading, stop)), bool(self.result))
        self.changed.publish(None)
        self._tell()

    def on_node_screen_arrived(self, event: Arrived) -> None:
        if event.stop_signal.is_set():
            return
        if isinstance(event.reading, str):
            self._reader.failed(bool(self.result))
            self._prompt.tell(event.reading, "critical")
        else:
            self._take(event.reading)
        self.changed.publish(None)
        self._tell()

    def _take(self, reading: feed.Reading) -> None:
        report = reading.triage.report
        pending = report.node.capture.pending
        is_first = self.result is None or self.result.report.node.capture.pending
        self._reader.arrived(reading)
        if pending and not is_first:
            return
        if not pending:
            self._views.changes.note(report)
            if reading.measured and self._reader.is_live:
                self._views.trends.note(report.node, time.monotonic())
            is_bare = not (report.has_accelerator or report.node.rdma_ports) and report.verdict == "ok"
            if is_first and self._reader.is_live and is_bare:
                self.post_message(self.NoAccelerator())
        self.result = reading.triage
        self._views.show(self.result)
        if self._opens_load and not pending:
            self._opens_load = False
            self._views.open(load.VIEW if load.VIEW in self._views.available else FIRST)

    def _tell(self) -> None:
        proposal = self._proposal()
        fix = None
        if proposal and self.result and self._finding() in self.result.report.faults[:1]:
            fix = next_by_key(self.result.report, proposal, can_run=self._executor is not None)
        full = self._views.active is FIRST or self.has_class("-tall")
        self._banner.tell(
            self.result, self._reader.source, self.size.width - 2, note=self._reader.note, fix=fix, full=full
        )
        if (offered := [self.check_action(action, ()) for action in ("fix", "evidence")]) != self._offered:
            self._offered = offered
            self.refresh_bindings()

    def on_resize(self) -> None:
        self._tell()

    def on_board_moved(self) -> None:
        self._tell()

    def _proposal(self) -> Proposal | None:
        return self.fix_for(self._finding())

    def fix_for(self, selected: Finding | None) -> Proposal | None:
        """Choose the fix to offer: an unfinished cleanup, else the fix for the finding's cause, else its own."""
        cause = selected
        if self._settings.read_only or not (cause and selected and self.result) or self._reader.note:
            return None
        by_key = {finding.key: finding for finding in self.result.report.findings}
        while cause.caused_by in by_key:
            cause = by_key[cause.caused_by]
        due = next(filter(None, map(self.result.proposal, (FINISH_CLEANUP, cause.fix, selected.fix))), None)
        last_tried = fix_called(cause.tried[-1]) if cause.tried and not due else None
        return proposal_for(last_tried, self.result.report) if last_tried else due

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        spot = self._views.spot if self._views.is_mounted else None
        report = self.result.report if self.result and not self.result.report.node.capture.pending else None
        applies = {
            "fix": self._proposal(),
            **dict.fromkeys(("drain", "resume", "undo"), self._executor and report),
            "evidence": spot and spot.evidence,
            "watch": self._reader.is_live,
            "task": report,
            "runbooks": report,
            "step_view": not self._prompt.is_asking,
            "next_node": report and len(report.nodes) > 1,
            "record": report and not (isinstance(self._what, Capture) and self._what.others),
            "ticket": report and not (isinstance(self._what, Capture) and any(e.containers for e in self._what.others)),
            "copy": report,
            "save_summary": report,
        }
        return bool(applies.get(action, True))

    def commands(self) -> Iterator[SystemCommand]:
        keys = {
            binding.action: binding.key.replace("slash", "/")
            for binding in (*BrowsingScreen.BINDINGS, *NodeScreen.BINDINGS)
            if isinstance(binding, Binding)
        }
        for action, title in _COMMANDS.items():
            if self.check_action(action, ()):
                yield SystemCommand(f"{tr(title)} ({keys[action]})", "", partial(self.run_action, action))
        if self.check_action("task", ()):
            yield from self._task_commands()
        for at, view in enumerate(self._views.available):
            yield SystemCommand(tr("View: {name}", name=tr(view.name)), "", partial(self.action_view, at))

    def _task_commands(self) -> Iterator[SystemCommand]:
        from nodetriage.tui.runbooks import RUNBOOKS

        for name, task in TASKS.items():
            if not task.obstacle(self._desk):
                title = tr(task.title) + f" ({task.key})" * bool(task.key)
                yield SystemCommand(title, "", partial(self.action_task, name))
        for at, book in enumerate(RUNBOOKS):
            yield SystemCommand(tr("Runbook: {title}", title=tr(book.title)), "", partial(self.action_runbooks, at))

    def action_task(self, name: str) -> None:
        from nodetriage.tui.screens.sheet import task_screen

        if obstacle := TASKS[name].obstacle(self._desk):
            self._prompt.tell(obstacle, "warning")
        else:
            self.app.push_screen(task_screen(self._desk, name))

    def action_runbooks(self, book: int | None = None) -> None:
        from nodetriage.tui.screens.runbooks import RunbookScreen

        self.app.push_screen(RunbookScreen(self._desk, book))

    def show_view(self, name: str, fault: Finding | None) -> None:
        """Open a view. If the node lacks it, open the fault instead or, without one, the probes' outcomes."""
        views = {view.name: view for view in self._views.available}
        if name in views or fault is None:
            self._views.open(views.get(name) or views.get("Checks", FIRST))
        else:
            self._views.open(FIRST, fault.key)

    def action_read_again(self) -> None:
        if not self._reader.is_reading:  # a second reading would only queue behind a stuck one
            self._read()

    def action_watch(self) -> None:
        self._reader.is_watching = not self._reader.is_watching
        self._read()

    async def action_pick(self) -> None:
        await self.app.run_action("pick")

    def action_fix(self) -> None:
        if proposal := self._proposal():
            self.guide(proposal)

    def action_drain(self) -> None:
        self._request(fix_called(DRAIN))

    def action_resume(self) -> None:
        self._request(fix_called(RESUME))

    def action_undo(self) -> None:
        assert self._executor
        try:
            self._request(undo_of(self._executor.machine.journal, None, fix_called))
        except RefusedError as error:
            self._prompt.tell(str(error), "warning")

    def _request(self, fix: Fix | None) -> None:
        if fix and self.result and (proposal := proposal_for(fix, self.result.report)):
            self.guide(proposal)

    def guide(self, proposal: Proposal, can_run: bool = True, close: Close | None = None) -> None:
        self._reader.stop()  # a watch would hold the GPUs that the fix resets
        assert self.result
        screen = FixScreen(proposal, self._executor if can_run else None, self.result.report, self._ticket_on)
        self.app.push_screen(screen, partial(self._after_fix, screen, close))

    def _after_fix(self, screen: FixScreen, close: Close | None, changed: bool | None) -> None:
        if close and (result := screen.result) and result.outcome != "refused":
            close(Outcome(result.reason, "ok" if result.outcome == "fixed" else "critical"))
        if changed or self._reader.is_watching or self._reader.is_reading:
            self._read()

    def load(self, make: "Callable[[threading.Event], AnyTest]", close: Close) -> None:
        from nodetriage.tui.screens.load import LoadScreen

        self._reader.stop()  # a watch would disturb the measurement
        self.app.push_screen(LoadScreen(make, is_rehearsal=not self._reader.is_live), partial(self._after_load, close))

    def _after_load(self, close: Close, results: list[Observation] | None) -> None:
        if results:
            self._reader.keep_load(results)
            self._opens_load = True
            close(None)
        if results or self._reader.is_watching or self._reader.is_reading:
            self._read()

    def action_record(self) -> None:
        assert self.result
        self._save(
            tr("Save the recording as"),
            translatable("The recording was not saved: {why}"),
            ".zip",
            partial(sharing.save_recording, self.result.report),
        )

    def action_ticket(self) -> None:
        assert self.result
        self._ticket_on(self.result.report)

    def _ticket_on(self, report: Report) -> None:
        from nodetriage.tui.screens.ticket import TicketScreen

        live = self._what if isinstance(self._what, LiveNode) else None
        journal = self._executor.machine.journal.folder if self._executor else node_state_dir() if live else None
        self.app.push_screen(TicketScreen(report, live, journal))

    def action_save_summary(self) -> None:
        assert self.result
        self._save(
            tr("Save the summary as"),
            translatable("The summary was not saved: {why}"),
            ".txt",
            partial(sharing.save_summary, render_text(self.result, self._settings.verbose)),
        )

    def _save(self, question: str, failure: str, suffix: str, save: Callable[[str], str]) -> None:
        def attempt(name: str) -> None:
            try:
                self._prompt.tell(save(name))
            except (OSError, ValueError, UsageError) as error:
                self._prompt.tell(tr(failure, why=getattr(error, "strerror", None) or error), "critical")

        assert self.result
        self._prompt.ask(question, attempt, sharing.file_name(self.result.report, suffix))

    def action_copy(self) -> None:
        assert self.result
        self.app.copy_to_clipboard(summary := render_text(self.result, self._settings.verbose))
        self._prompt.tell(sharing.keep_copy(summary))
