"""One line above the footer, which asks for a word or tells a result."""

from collections.abc import Callable
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input, Static

from nodetriage.base.language import translatable
from nodetriage.tui.look import plain

Listener = Callable[[str], object]


class Prompt(Horizontal):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "cancel", translatable("Cancel"))]

    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self._submitted: Listener | None = None
        self._changed: Listener | None = None

    @property
    def is_asking(self) -> bool:
        return self._submitted is not None

    def compose(self) -> ComposeResult:
        yield Static()
        yield steady_input()

    def ask(self, label: str, on_enter: Listener, value: str = "", on_change: Listener | None = None) -> None:
        self._submitted, self._changed = on_enter, on_change
        self._set(label, "heading", asking=True)
        field = self.query_one(Input)
        field.value, field.cursor_position = value, len(value)
        self.screen.set_focus(field)

    def tell(self, text: str, tone: str | None = "info") -> None:
        if not self.is_asking:
            self._set(text, tone, asking=False)

    def clear(self) -> None:
        self.display = self.is_asking

    def _set(self, text: str, tone: str | None, asking: bool) -> None:
        self.display = True
        self.set_class(asking, "asking")
        self.query_one(Static).update(plain(text, tone))
        self.query_one(Input).display = asking

    def _close(self) -> None:
        self._submitted = self._changed = None
        self.display = False
        self.screen.set_focus(next(iter(self.screen.focus_chain), None))

    def on_descendant_blur(self) -> None:
        """Close the question on a click elsewhere, but not when the terminal's window loses focus."""
        if self.is_asking and self.screen.focused not in (None, self.query_one(Input)):
            self._close()

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._changed:
            self._changed(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        on_enter = self._submitted
        self._close()
        if on_enter:
            on_enter(event.value)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()

    def action_cancel(self) -> None:
        if self._changed:
            self._changed("")
        self._close()


def steady_input() -> Input:
    """Make an input field whose cursor does not blink, since blinking would write to the terminal for ever."""
    field = Input(compact=True, select_on_focus=False)
    field.cursor_blink = False
    return field
