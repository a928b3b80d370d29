"""The help screen, which lists the keys and the marks."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from nodetriage.base.language import tr, translatable
from nodetriage.tui.look import labelled, plain
from nodetriage.tui.widgets.keys import Keys

_HELP = {
    "!  X  ?": translatable("a fault; a broken link; not read"),
    translatable("arrows, h j k l"): translatable("select; g and G go to the ends; the mouse works too"),
    translatable("Tab, 1 to 9"): translatable("another view; Shift+Tab goes back"),
    "Enter": translatable("from a cell to its finding, then the evidence; a rank's stack"),
    "e, E": translatable("the source at the quoted line; the same with raw NVML calls"),
    translatable("Space, PgDn"): translatable("more of the details, or of the list"),
    "/": translatable("keep only the lines with a word; Esc shows all again"),
    "f": translatable("the fix: it shows its plan and asks before it acts"),
    "D, R, u": translatable("drain the node; return it to service; undo the last fix"),
    "L": translatable("a load test: it shows its plan and asks before it runs"),
    "B": translatable("the five runbooks, step by step"),
    "S, x, J": translatable("the settings that fit; explain a term; check a job"),
    "+, -, P": translatable("create a vNPU; destroy one; write a pod for one"),
    "C, H": translatable("check and correct a cluster config; write a sorted host file"),
    "r, w": translatable("read again; watch a live node, marking what is NEW or cleared"),
    "n": translatable("the next node, where the inputs hold several"),
    "s, T": translatable("save a recording; write a ticket for the vendor"),
    "y, Y": translatable("copy a summary for a ticket; save it to a file"),
    translatable("paste"): translatable("diagnose the pasted text; pastes add up until Esc"),
    "b, t": translatable("open a bundled node; light or dark"),
    translatable(": or Ctrl+P"): translatable("all commands, by name"),
    "q": translatable("quit, with the verdict as the exit code"),
}


class HelpScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,backspace", "dismiss", translatable("Back"))]

    def compose(self) -> ComposeResult:
        yield Static(plain(tr("Keys and marks"), "heading"), classes="heading")
        with VerticalScroll():
            yield Static(labelled([(tr(key), plain(tr(meaning))) for key, meaning in _HELP.items()]))
        yield Keys()
