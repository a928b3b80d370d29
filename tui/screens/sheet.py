"""Shows any task: its form, the page that the form leads to, and the saving of that page's file."""

import threading
from collections.abc import Callable
from typing import ClassVar

from rich.console import Group
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.base.text import one_line
from nodetriage.tui import sharing
from nodetriage.tui.look import badge, plain
from nodetriage.tui.tasks import TASKS
from nodetriage.tui.tasks.desk import Desk
from nodetriage.tui.tasks.sheet import Outcome, Page, Sheet, Values
from nodetriage.tui.widgets.form import Form
from nodetriage.tui.widgets.keys import Keys
from nodetriage.tui.widgets.prompt import Prompt


class SheetScreen(Screen[None]):
    AUTO_FOCUS = "Choice, Form Input"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-beside")]  # noqa: RUF012
    DEFAULT_CSS = """
    SheetScreen Form { height: auto; padding: 0 1; background: $surface; }
    SheetScreen Form > Horizontal, SheetScreen Choice { height: 1; }
    SheetScreen Form Input, SheetScreen Choice { width: 1fr; }
    SheetScreen Form Input { background: $panel; }
    SheetScreen #hint { padding-left: 2; }
    SheetScreen.-beside #parts { layout: horizontal; }
    SheetScreen.-beside Form { width: 56; height: 1fr; padding: 1; }
    SheetScreen.-beside Form > Horizontal { margin-bottom: 1; }
    SheetScreen #page { padding-top: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "start", translatable("Start"), priority=True),
        Binding("enter", "save", translatable("Save"), priority=True),
        Binding("enter", "go_on", translatable("Go on"), priority=True),
        Binding("down", "field(1)", translatable("Field"), key_display="↑↓", priority=True),
        Binding("up", "field(-1)", show=False, priority=True),
        Binding("ctrl+y", "copy", translatable("Copy")),
        Binding("pagedown", "page(1)", translatable("Scroll"), key_display="PgDn", priority=True),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("escape,backspace", "dismiss", translatable("Back")),
    ]

    class Told(Message):
        def __init__(self, values: Values, news: Page | str) -> None:
            super().__init__()
            self.values, self.news = values, news

    def __init__(self, sheet: Sheet, typed: Values, on_outcome: Callable[[Outcome], object] | None = None) -> None:
        """`typed` holds the values to start with, and keeps them for the next time."""
        super().__init__()
        self._sheet, self._typed, self._on_outcome = sheet, typed, on_outcome or (lambda _: None)
        self._form, self._prompt = Form(sheet.fields, typed), Prompt()
        self._pane, self._body, self._status = VerticalScroll(can_focus=False), Static(id="page"), Static(id="status")
        self._page: Page | None = None  # the page made from `_values`
        self._values: Values | None = None
        self._is_working = self._enter_waits = False

    def compose(self) -> ComposeResult:
        yield Static(plain(self._sheet.title, "heading"), classes="heading")
        with Container(id="parts"):
            yield self._form
            with self._pane:
                yield self._body
        yield self._status
        yield self._prompt
        yield Keys()

    def on_mount(self) -> None:
        self.on_form_changed()

    def on_form_changed(self) -> None:
        fresh = {field.name for field in self._sheet.fields if field.is_fresh}
        self._typed.update(self._form.typed)
        for name in fresh:
            del self._typed[name]
        if self._form.values == self._values:
            return
        self._page = self._values = None
        if not self._sheet.about:
            self._work()
        elif not self._is_working:
            self._body.update(plain(tr(self._sheet.about)))
            self._say(Outcome(tr("Press Enter to start.")))
        self.refresh_bindings()

    def action_start(self) -> None:
        self._enter_waits = not self._sheet.about  # Enter was typed before the live page was ready
        self._work()

    def _work(self) -> None:
        """Run one piece of work at a time. Changes made meanwhile are picked up when it ends."""
        if self._is_working:
            return
        self._is_working, values = True, self._form.values
        if self._sheet.about:
            self._say(Outcome(tr("Working...")))

        def work() -> None:
            try:
                page = self._sheet.work(values, lambda text: self.post_message(self.Told(values, text)))
            except UsageError as error:
                page = Page([], Outcome(str(error), "refused"))
            except Exception as error:
                page = Page([], Outcome(tr("This is a bug in nodetriage: {error!r}", error=error), "refused"))
            self.post_message(self.Told(values, page))

        threading.Thread(target=work, name="sheet", daemon=True).start()

    def on_sheet_screen_told(self, event: Told) -> None:
        if isinstance(event.news, str):
            self._say(Outcome(event.news))
            return
        self._is_working = False
        if event.values != self._form.values:
            self._values = None
            self.on_form_changed()
            return
        self._values = event.values
        self._show(event.news)
        if self._enter_waits and event.news.file:
            self.action_save()
        elif self._enter_waits and event.news.then:
            self.action_go_on()
        self._enter_waits = False

    def _show(self, page: Page) -> None:
        self._page = page
        self._body.update(Group(*page.body))
        self._pane.scroll_home(animate=False)
        self._say(page.outcome)
        if page.outcome and not page.then and page.outcome.tone != "refused":
            # If a page has no verdict, its status text only explains the keys, so it is not passed on.
            self._on_outcome(Outcome("") if page.outcome.tone == "info" else page.outcome)
        self.refresh_bindings()

    def _close(self, outcome: Outcome | None) -> None:
        if outcome:
            self._on_outcome(outcome)
        self.dismiss()

    def _say(self, outcome: Outcome | None) -> None:
        self._status.display = outcome is not None
        if outcome is None:
            return
        text = one_line(outcome.text, 600)
        if outcome.tone in ("info", "refused"):
            self._status.update(plain(text, "warning" if outcome.tone == "refused" else "info"))
        else:
            self._status.update(badge(tr(outcome.tone).upper(), outcome.tone) + plain(f" {text}"))

    @property
    def _next(self) -> str | None:
        """Return the action that Enter starts."""
        page = self._page if self._values == self._form.values else None
        if page and (page.file or page.then):
            return "save" if page.file else "go_on"
        return "start" if self._sheet.about or page is None else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self._prompt.is_asking:
            return action == "page"
        if action in ("start", "save", "go_on"):
            return action == self._next
        offered = {"copy": self._page and self._page.file, "field": len(self._sheet.fields) > 1}
        return bool(offered.get(action, True))

    def on_key(self) -> None:
        self._prompt.clear()

    def action_go_on(self) -> None:
        assert self._page and self._page.then
        self._page.then(self._close)

    def action_save(self) -> None:
        assert self._page
        file, focused = self._page.file, self.focused
        assert file

        def attempt(name: str) -> None:
            self.set_focus(focused)
            try:
                path = sharing.save_file(file.text, name)
            except (OSError, ValueError, UsageError) as error:
                why = getattr(error, "strerror", None) or error
                self._prompt.tell(tr("The file was not saved: {why}", why=why), "critical")
                return
            before = self._page.outcome if self._page else None
            if page := file.saved and file.saved(path):
                self._show(page)
            else:
                self._say(saved := Outcome(tr("Saved to {path}", path=path), before.tone if before else "info"))
                self._on_outcome(saved if saved.tone == "info" or before is None else before)

        self._prompt.ask(tr("Save as"), attempt, file.name)

    def action_copy(self) -> None:
        assert self._page and self._page.file
        self.app.copy_to_clipboard(self._page.file.text)
        self._prompt.tell(tr("Sent the text to the clipboard. If nothing pastes, Enter saves it to a file."))

    def action_field(self, step: int) -> None:
        self._prompt.clear()
        (self.focus_next if step > 0 else self.focus_previous)("Choice, Form Input")

    def action_page(self, step: int) -> None:
        self._pane.scroll_relative(y=step * (self._pane.size.height - 1), animate=False)


def task_screen(
    desk: Desk, name: str, given: Values | None = None, on_outcome: Callable[[Outcome], object] | None = None
) -> SheetScreen:
    task = TASKS[name]
    typed = desk.typed.setdefault(task.sheet, {})
    typed |= task.given | (given or {})
    return SheetScreen(task.sheet_for(desk), typed, on_outcome)
