"""The flow of one load test: plan, confirmation, progress."""

import threading
from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Input, Static

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.base.text import one_line
from nodetriage.bench.rehearsal import AnyTest
from nodetriage.bench.session import Progress
from nodetriage.capture.model import Observation
from nodetriage.render.load_plan import render_plan, render_progress
from nodetriage.tui.look import badge, plain
from nodetriage.tui.widgets.keys import Keys
from nodetriage.tui.widgets.prompt import steady_input


class LoadScreen(Screen[list[Observation]]):
    """The screen of one load test. Its result is the test's observations, if it ran."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,backspace", "leave", translatable("Back")),
        Binding("ctrl+c", "interrupt", translatable("Stop"), priority=True),
        Binding("pagedown", "page(1)", translatable("Scroll"), key_display="PgDn", priority=True),
        Binding("pageup", "page(-1)", translatable("Scroll up"), show=False, priority=True),
    ]

    class Call(Message):
        """Carries work from a thread to the screen."""

        def __init__(self, function: Callable[[], object]) -> None:
            super().__init__()
            self.function = function

    def __init__(self, make: Callable[[threading.Event], AnyTest], is_rehearsal: bool) -> None:
        super().__init__()
        self._make, self._is_rehearsal = make, is_rehearsal
        self._test: AnyTest | None = None
        self.interrupted = threading.Event()
        self.thread: threading.Thread | None = None
        self.running = False

    def compose(self) -> ComposeResult:
        if self._is_rehearsal:
            heading = badge(tr("REHEARSAL"), "info") + plain(tr(" No command runs, and the results are made up"))
        else:
            heading = badge(tr("LOAD"), "warning") + plain(tr(" A load test uses all of the node's capacity"))
        yield Static(heading, classes="heading")
        with VerticalScroll():
            yield Static(id="plan")
        yield Static(id="status")
        yield steady_input()
        yield Keys()

    def on_mount(self) -> None:
        self._in_thread(tr("Reading the node..."), self._prepare)

    def on_unmount(self) -> None:
        self.interrupted.set()

    def on_load_screen_call(self, event: Call) -> None:
        event.function()

    def _status(self, text: str, tone: str) -> None:
        self.query_one("#status", Static).update(plain(text, tone))

    def _ask(self, text: str, tone: str) -> None:
        self._status(text, tone)
        field = self.query_one(Input)
        field.value, field.display = "", True
        self.query_one(VerticalScroll).can_focus = False  # Tab or a click would take the focus from the question
        self.set_focus(field)

    def _in_thread(self, status: str, work: Callable[[], Callable[[], object]]) -> threading.Thread:
        """Run `work` in a thread. It returns a callback for the screen to run next."""

        def attempt() -> None:
            try:
                self.post_message(self.Call(work()))
            except Exception as error:
                why = (
                    str(error)
                    if isinstance(error, UsageError)
                    else tr("This is a bug in nodetriage: {error!r}", error=error)
                )
                self.post_message(self.Call(lambda: self._refuse(why)))

        self.query_one(Input).display = False
        (pane := self.query_one(VerticalScroll)).can_focus = True
        pane.focus()
        self._status(status, "info")
        thread = threading.Thread(target=attempt, name="load", daemon=True)
        thread.start()
        return thread

    def _refuse(self, why: str) -> None:
        self._test, self.running = None, False
        self.query_one(Input).display = False
        self._status(tr("{why}.\nPress Esc to go back.", why=one_line(why, 400).rstrip(".\u3002")), "warning")
        self.refresh_bindings()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._test and event.value.strip() == "y":
            self._start(self._test)
        else:
            self._refuse(tr("Nothing was run"))

    def _prepare(self) -> Callable[[], None]:
        test = self._make(self.interrupted)
        plan = plain(render_plan(test.plan))
        self.post_message(self.Call(lambda: self.query_one("#plan", Static).update(plan)))
        test.require_programs()
        _require_idle(test)

        def confirm() -> None:
            self._test = test
            self._ask(tr("Type 'y' and Enter to run it, or Esc to go back."), "warning")

        return confirm

    def _start(self, test: AnyTest) -> None:
        def tell(progress: Progress) -> None:
            if not self.interrupted.is_set():
                self.post_message(self.Call(lambda: self._status(render_progress(progress), "info")))

        def run() -> Callable[[], object]:
            test.read()  # a job may have started while the question was open
            _require_idle(test)
            results = test.run(tell)
            return lambda: self._finish(results)

        self.running = True
        self.thread = self._in_thread(tr("Starting..."), run)
        self.refresh_bindings()

    def _finish(self, results: list[Observation]) -> None:
        self.running = False
        self.dismiss(results)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"leave": not self.running, "interrupt": self.running}.get(action, True)

    def action_interrupt(self) -> None:
        self.interrupted.set()
        self._status(tr("Stopping every process of the test..."), "warning")

    def action_page(self, step: int) -> None:
        pane = self.query_one(VerticalScroll)
        pane.scroll_relative(y=step * (pane.size.height - 1), animate=False)

    def action_leave(self) -> None:
        self.dismiss([])


def _require_idle(test: AnyTest) -> None:
    if obstacles := test.obstacles():
        raise UsageError(tr("Refused: {reason}. `nodetriage bench` has --force", reason=obstacles[0]))
