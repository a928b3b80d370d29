"""A ticket for the vendor: its summary to read, and then the archive to save."""

import threading
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.capture.model import Capture
from nodetriage.collect.live import LiveNode
from nodetriage.diagnose.report import Report
from nodetriage.render import ticket_archive
from nodetriage.render.ticket_archive import Ticket
from nodetriage.tui import sharing
from nodetriage.tui.look import badge, labelled, plain
from nodetriage.tui.widgets.keys import Keys
from nodetriage.tui.widgets.prompt import Prompt

_TITLES = {
    False: translatable("For the vendor: with names and serial numbers"),
    True: translatable("For a public forum: names and serial numbers are replaced"),
}


class TicketScreen(Screen[None]):
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,backspace", "dismiss", translatable("Back")),
        Binding("s,enter", "save", translatable("Save")),
        Binding("p", "switch", translatable("Public or vendor")),
        Binding("y", "copy", translatable("Copy")),
    ]

    class Made(Message):
        def __init__(self, ticket: Ticket | str) -> None:
            super().__init__()
            self.ticket = ticket

    def __init__(self, report: Report, live: LiveNode | None, journal: Path | None) -> None:
        super().__init__()
        self._report, self._live, self._journal = report, live, journal
        self._capture: Capture | None = None
        self._is_public = False
        self._ticket: Ticket | None = None
        self._is_making = False
        self._prompt = Prompt()

    def compose(self) -> ComposeResult:
        yield Static(id="title", classes="heading")
        with VerticalScroll():
            yield Static(id="summary")
        yield self._prompt
        yield Keys()

    def on_mount(self) -> None:
        self._make()

    def _make(self) -> None:
        self._ticket, self._is_making = None, True
        title = badge(tr("TICKET"), "info") + plain(f" {tr(_TITLES[self._is_public])}", "heading")
        self.query_one("#title", Static).update(title)
        self.query_one("#summary", Static).update(plain(tr("Writing the ticket..."), "muted"))
        self.refresh_bindings()
        threading.Thread(target=self._prepare, daemon=True).start()

    def _prepare(self) -> None:
        made: Ticket | str
        try:
            if self._capture is None:
                sources = ticket_archive.SOURCES
                labels = self._live.collect(sources, only=sources) if self._live else ()
                self._capture = self._report.node.capture.updated(labels)
            profile = self._report.node.profile
            made = ticket_archive.prepare(self._capture, profile, redact=self._is_public, journal=self._journal)
        except Exception as error:
            made = tr("This is a bug in nodetriage: {error!r}", error=error)
        self.post_message(self.Made(made))

    def on_ticket_screen_made(self, event: Made) -> None:
        self._is_making, pane = False, self.query_one("#summary", Static)
        if isinstance(event.ticket, str):
            pane.update(plain(event.ticket, "critical"))
        else:
            self._ticket = event.ticket
            rows = [(label, plain(text)) for label, text in event.ticket.rows]
            pane.update(
                labelled([*rows, ("", plain("")), (tr("Notes"), plain("\n".join(event.ticket.notes), "warning"))])
            )
            self._prompt.tell(tr("Nothing is saved yet. Press s to save the ticket."))
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"save": self._ticket is not None, "copy": self._ticket is not None, "switch": not self._is_making}.get(
            action, True
        )

    def action_switch(self) -> None:
        self._is_public = not self._is_public
        self._prompt.clear()
        self._make()

    def action_copy(self) -> None:
        assert self._ticket
        self.app.copy_to_clipboard(self._ticket.summary)
        self._prompt.tell(sharing.keep_copy(self._ticket.summary))

    def action_save(self) -> None:
        ticket = self._ticket
        assert ticket

        def save(name: str) -> None:
            try:
                self._prompt.tell(sharing.save_ticket(ticket, name), "ok")
            except (OSError, ValueError, UsageError) as error:
                self._prompt.tell(
                    tr("The ticket was not saved: {why}", why=getattr(error, "strerror", None) or error), "critical"
                )

        # The file's name is shared along with it, so it must not name the host.
        name = sharing.file_name(None if self._is_public else self._report, "-ticket.zip")
        self._prompt.ask(tr("Save the ticket as"), save, name)
