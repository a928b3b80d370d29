"""The fields of a sheet, one on each line."""

from collections.abc import Sequence
from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Static

from nodetriage.base.language import tr, translatable, with_labels
from nodetriage.tui.look import plain
from nodetriage.tui.tasks.sheet import Field, Values
from nodetriage.tui.widgets.prompt import steady_input


class Choice(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l,space", "step(1)", translatable("Choose"), key_display="←→"),
        Binding("left,h", "step(-1)", show=False),
    ]

    class Changed(Message):
        """Another choice was selected."""

    def __init__(self, choices: Sequence[str], value: str) -> None:
        super().__init__()
        self._choices, self.value = list(choices), value if value in choices else choices[0]

    def render(self) -> Text:
        shown = {each: with_labels(tr(each)) for each in self._choices}
        words = [
            plain(f"[{text}]", "heading") if each == self.value else plain(text, "muted")
            for each, text in shown.items()
        ]
        gap = "   " if any(" " in each for each in self._choices) else " "
        if (line := Text(gap).join(words)).cell_len <= self.size.width:
            return line
        at = self._choices.index(self.value)
        return words[at] + plain(tr("  {at} of {total}", at=at + 1, total=len(words)), "muted")

    def action_step(self, step: int) -> None:
        self.value = self._choices[(self._choices.index(self.value) + step) % len(self._choices)]
        self.refresh()
        self.post_message(self.Changed())

    def on_click(self) -> None:
        self.action_step(1)


class Form(Vertical):
    class Changed(Message):
        """A field's value has changed."""

    def __init__(self, fields: Sequence[Field], typed: Values) -> None:
        super().__init__()
        self._fields = fields
        self._controls: dict[str, Choice | Input] = {}
        self._labels = {field.name: Static() for field in fields}
        self._hint = Static(id="hint")
        for field in fields:
            value = typed.get(field.name, field.value)
            control = self._controls[field.name] = Choice(field.choices, value) if field.choices else steady_input()
            if isinstance(control, Input):
                control.set_reactive(Input.value, value)
        self._rows = {name: Horizontal(self._labels[name], control) for name, control in self._controls.items()}

    def compose(self) -> ComposeResult:
        yield from self._rows.values()
        yield self._hint

    def on_mount(self) -> None:
        for control in self._controls.values():
            if isinstance(control, Input):
                control.cursor_position = len(control.value)
        self._show()

    @property
    def typed(self) -> Values:
        return {name: control.value.strip() for name, control in self._controls.items()}

    @property
    def values(self) -> Values:
        """The form's values. A field that does not apply is empty, and later fields see it as empty too."""
        values = self.typed
        for field in self._fields:
            if field.when and not field.when(values):
                values[field.name] = ""
        return values

    def _show(self) -> None:
        """Show the fields that apply. The focused field gets a mark as well as a colour."""
        values, width = self.values, max(cell_len(tr(field.label)) for field in self._fields) + 3
        for field in self._fields:
            self._rows[field.name].display = bool(field.when is None or field.when(values))
            is_current = self._controls[field.name] is self.screen.focused
            label = self._labels[field.name]
            label.styles.width = width
            label.update(plain(f"> {tr(field.label)}", "heading") if is_current else plain(f"  {tr(field.label)}"))
            if is_current:
                self._hint.update(plain(tr(field.hint), "muted"))

    def on_descendant_focus(self) -> None:
        self._show()

    def on_choice_changed(self) -> None:
        self._show()
        self.post_message(self.Changed())

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self.on_choice_changed()
