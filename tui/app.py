"""The app: it chooses the screen and handles the exit. It paints before it imports the engine."""

import asyncio
import gc
import os
import signal
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from msgspec import structs
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.events import Paste
from textual.screen import Screen
from textual.widgets import Static

from nodetriage.base.language import tr, translatable
from nodetriage.capture.model import Capture
from nodetriage.collect.live import LiveNode
from nodetriage.tui import look
from nodetriage.tui.settings import Settings
from nodetriage.tui.terminal import AsciiDriver, TolerantDriver, shows_many_colours, shows_unicode

if TYPE_CHECKING:
    from nodetriage.tui.screens.fix import FixScreen
    from nodetriage.tui.screens.node import NodeScreen


class TriageApp(App[None]):
    TITLE = "nodetriage"
    CSS_PATH = "styles.tcss"
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012
    ALLOW_SELECT = False  # Shift and the mouse still select in the terminal itself
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "help", translatable("Help")),
        Binding("q", "quit", translatable("Quit")),
        Binding("ctrl+c", "quit", show=False),
        Binding("t", "toggle_dark", show=False),
    ]

    def __init__(self, what: Capture | LiveNode | None, settings: Settings | None = None) -> None:
        self._settings = settings or Settings()
        own_colours = shows_many_colours()
        driver = TolerantDriver if shows_unicode() and not self._settings.ascii else AsciiDriver
        super().__init__(driver, ansi_color=not own_colours)
        self.animation_level = "none"  # every frame costs bandwidth over ssh
        self.ansi_theme_dark, self.ansi_theme_light = look.DARK, look.LIGHT
        self._themes = ("textual-dark", "textual-light") if own_colours else ("ansi-dark", "ansi-light")
        self.theme = self._themes[os.environ.get("COLORFGBG", "").endswith((";7", ";15"))]
        self._what = what
        look.break_lines_in_chinese()
        self.pastes: list[str] = []
        self.node_screen: NodeScreen | None = None

    def compose(self) -> ComposeResult:
        if isinstance(self._what, LiveNode):
            doing = tr("Reading this node")
        else:
            doing = tr("Reading the inputs") if self._what else tr("Reading the bundled nodes")
        yield Static(look.badge(tr("READING"), "info") + look.plain(f" {doing}"), classes="heading")

    def on_mount(self) -> None:
        self.call_after_refresh(self.start)

    def start(self) -> None:
        """Open what the command line named, and drop any pastes."""
        self.pastes.clear()
        if self._what is None:
            self.action_pick()
        else:
            self._open(self._what, self._settings)

    def _open(self, what: Capture | LiveNode, settings: Settings) -> None:
        from nodetriage.tui.screens.node import NodeScreen

        while len(self.screen_stack) > 1:
            self.pop_screen()
        self.node_screen = NodeScreen(what, settings)
        self.push_screen(self.node_screen)

    def action_pick(self, note: str = "") -> None:
        from nodetriage.tui.screens.picker import PickerScreen

        self.push_screen(PickerScreen(note), self._picked)

    def _picked(self, capture: Capture | None) -> None:
        if capture:
            self.pastes.clear()
            self.call_later(self._open, capture, structs.replace(self._settings, inputs=()))
        elif self.node_screen is None:
            self.exit()

    def on_node_screen_no_accelerator(self) -> None:
        from nodetriage.facts.vendors import NONE_FOUND

        if self.screen is self.node_screen:
            self.action_pick(tr("{none_found} on this machine.", none_found=tr(NONE_FOUND)))

    def on_browsing_screen_drop_pastes(self) -> None:
        if self.pastes:
            self.start()

    def on_paste(self, event: Paste) -> None:
        """Add a paste to earlier pastes and saved output. Pastes are never mixed with a live node."""
        from nodetriage.inputs.load import load_pastes

        if not getattr(self.screen, "TAKES_PASTES", False) or not event.text.strip():
            return
        self.pastes.append(event.text)
        capture = load_pastes(self.pastes)
        if isinstance(self._what, Capture) and not self._what.origin.name:
            capture = self._what.updated(capture)
        self._open(capture, structs.replace(self._settings, inputs=()))

    def action_help(self) -> None:
        from nodetriage.tui.screens.help import HelpScreen

        if isinstance(self.screen, HelpScreen):
            self.pop_screen()
        else:
            self.push_screen(HelpScreen())

    def action_command_palette(self) -> None:
        from nodetriage.tui.screens.palette import Palette

        if not isinstance(self.screen, Palette):
            self.push_screen(Palette(placeholder=tr("Search for commands…"), id="--command-palette"))

    def action_toggle_dark(self) -> None:
        self.theme = self._themes[self.current_theme.dark]

    def get_system_commands(self, screen: Screen[object]) -> Iterator[SystemCommand]:
        own: Callable[[], Iterator[SystemCommand]] = getattr(screen, "commands", lambda: _named_keys(screen))
        yield from own()
        yield SystemCommand(tr("Switch between light and dark (t)"), "", self.action_toggle_dark)
        yield SystemCommand(tr("Help (?)"), "", self.action_help)
        yield SystemCommand(tr("Quit (q)"), "", self.action_quit)

    def running_fix(self) -> "FixScreen | None":
        if self.node_screen is None:
            return None
        from nodetriage.tui.screens.fix import FixScreen

        return next((screen for screen in self.screen_stack if isinstance(screen, FixScreen) and screen.running), None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("quit", "command_palette") or self.running_fix() is None


def _named_keys(screen: Screen[object]) -> Iterator[SystemCommand]:
    """Yield the footer's keys as commands, for a screen that lists no commands of its own."""
    offered = {each.binding.action: each.binding for each in screen.active_bindings.values() if each.node is screen}
    for action, binding in offered.items():
        if binding.show:
            yield SystemCommand(tr(binding.description), "", partial(screen.run_action, action))


def run(what: Capture | LiveNode | None, settings: Settings) -> int:
    """Run the app. Return the verdict's exit code for a live node or inputs, and 0 for a bundled node."""
    run_app(app := TriageApp(what, settings))
    return app.node_screen.exit_code if app.node_screen else 0


def run_app(app: TriageApp) -> None:
    gc.set_threshold(2_000)  # the program starts with a far higher threshold, at which a watch would pile up garbage
    for name in ("COLUMNS", "LINES"):  # if a shell exported them, they would override a resize
        os.environ.pop(name, None)

    def wind_down(number: int, _frame: object) -> None:
        fix = app.running_fix()
        if fix:
            fix.interrupted.set()
        if number != signal.SIGHUP and app.is_running:
            asyncio.get_running_loop().call_soon_threadsafe(app.exit)
        elif number == signal.SIGHUP:
            # With the terminal gone, Textual can block in its shutdown.
            threading.Thread(target=_exit_after, args=(fix.thread if fix else None, number), daemon=True).start()

    for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, wind_down)
    app.run()
    for thread in threading.enumerate():
        if thread.name == "fix":
            thread.join()
    if app.return_code:
        raise RuntimeError("the TUI crashed")


def _exit_after(fix: threading.Thread | None, signal_number: int) -> None:
    if fix:
        fix.join()
    os._exit(128 + signal_number)
