"""A runbook as a list of steps, each with its status on this node. Enter runs the selected step."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from rich.console import Group, RenderableType
from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from nodetriage.base.language import tr, translatable
from nodetriage.fixes.engine.plan import Proposal
from nodetriage.tui.look import badge, labelled, plain
from nodetriage.tui.pictures.model import Cell, Spot
from nodetriage.tui.pictures.table import Entry, table
from nodetriage.tui.runbook_standing import Standing, likeliest, standing
from nodetriage.tui.runbooks import RUNBOOKS, Step
from nodetriage.tui.screens.sheet import task_screen
from nodetriage.tui.tasks import TASKS, pages
from nodetriage.tui.tasks.desk import Desk
from nodetriage.tui.widgets.board import Board
from nodetriage.tui.widgets.keys import Keys
from nodetriage.tui.widgets.view_bar import ViewBar

_BESIDE, _LIST_WIDTH = 130, 90  # columns


class RunbookScreen(Screen[None]):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (_BESIDE, "-beside")]  # noqa: RUF012
    DEFAULT_CSS = f"""
    RunbookScreen #step {{ border-top: solid $panel; }}
    RunbookScreen.-beside #parts {{ layout: horizontal; }}
    RunbookScreen.-beside Board {{ width: {_LIST_WIDTH}; }}
    RunbookScreen.-beside #step {{ border-top: none; border-left: solid $panel; padding: 1; }}
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", translatable("Open the step")),
        Binding("f", "fix", translatable("Fix")),
        Binding("tab,right_square_bracket", "turn(1)", translatable("Runbook")),
        Binding("shift+tab,left_square_bracket", "turn(-1)", show=False),
        *(Binding(str(at + 1), f"runbook({at})", show=False) for at in range(len(RUNBOOKS))),
        Binding("pagedown", "page(1)", show=False, priority=True),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("colon", "app.command_palette", show=False),
        Binding("escape,backspace,B", "dismiss", translatable("Back")),
    ]

    def __init__(self, desk: Desk, book: int | None = None) -> None:
        super().__init__()
        self._desk = desk
        self._book, self._at = desk.place or (likeliest(desk), 0)
        if book not in (None, self._book):
            self._book, self._at = book or 0, 0
        self._heading, self._bar, self._board = Static(classes="heading"), ViewBar(), Board()
        self._pane, self._about = VerticalScroll(id="step", can_focus=False), Static()
        self._standings: list[Standing] = []
        self._mode = ""

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._bar
        with Container(id="parts"):
            yield self._board
            with self._pane:
                yield self._about
        yield Keys()

    def on_mount(self) -> None:
        self._desk.screen.changed.subscribe(self, lambda _: self._draw_news())

    def on_resize(self) -> None:
        self._draw()

    def on_screen_resume(self) -> None:
        self._draw()

    @property
    def _step(self) -> Step:
        return RUNBOOKS[self._book].steps[self._at]

    def _now(self) -> list[Standing]:
        book, desk = RUNBOOKS[self._book], self._desk
        return [standing(desk, step, desk.outcomes.get((book.name, at))) for at, step in enumerate(book.steps)]

    def _draw_news(self) -> None:
        """Redraw only if something changed, so that a quiet watch sends nothing to the terminal."""
        if (self._now(), self._desk.screen.mode) != (self._standings, self._mode):
            self._draw()

    def _draw(self) -> None:
        book, desk, width = RUNBOOKS[self._book], self._desk, self.app.size.width
        self._standings, self._mode = self._now(), desk.screen.mode
        heading = badge(tr("RUNBOOK"), "info") + plain(f" {tr(book.title)}", "heading")
        self._heading.update(heading + plain(f"  {self._mode}", "muted"))
        self._bar.tell({each.name: False for each in RUNBOOKS}, book.name, width - 2)
        rows: list[tuple[Spot, list[Entry]]] = [
            (
                Spot(str(at), step.title),
                [f"{at + 1:>2}", Cell(now.word, now.tone), tr(step.title), Cell(now.text, "muted")],
            )
            for at, (step, now) in enumerate(zip(book.steps, self._standings, strict=True))
        ]
        is_beside = width >= _BESIDE
        picture = table(("", "", "", ""), rows, (_LIST_WIDTH if is_beside else width) - 2)
        self._board.show(picture, 1.0 if is_beside else 0.62, str(self._at))

    def on_board_moved(self) -> None:
        self._follow()
        step, now = self._step, self._standings[self._at]
        rows = {
            translatable("Why"): tr(step.why),
            translatable("Result"): now.text if not now.findings or now.tone == "unknown" else "",
        }
        if now.word == "-" and step.task:
            rows[translatable("Try it")] = f"nodetriage demo {RUNBOOKS[self._book].demo}"
        if proposal := self._proposal():
            rows["Fix"] = tr("Press f: {title}", title=tr(proposal.fix.title))
        rows[translatable("By hand")] = step.by_hand
        described: list[tuple[str, RenderableType]] = [
            (tr(label), plain(text, "info" if label in ("By hand", "Try it", "Fix") else None))
            for label, text in rows.items()
            if text
        ]
        self._about.update(Group(labelled(described), pages.GAP, *pages.findings(now.findings)))
        self._pane.scroll_home(animate=False)
        self.refresh_bindings()

    def _follow(self) -> None:
        self._at = int(self._board.spot.key) if self._board.spot else self._at
        self._desk.place = self._book, self._at

    def _proposal(self) -> Proposal | None:
        findings = self._standings[self._at].findings if self._standings else []
        return next(filter(None, (self._desk.screen.fix_for(each) for each in findings if each.is_fault)), None)

    def _can_open(self, step: Step) -> bool:
        return not (step.task and TASKS[step.task].obstacle(self._desk))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "fix":
            return self._proposal() is not None
        return action != "open" or self._can_open(self._step)

    def commands(self) -> Iterator[SystemCommand]:
        if self._proposal():
            yield SystemCommand(tr("Fix the fault of this step (f)"), "", self.action_fix)
        for at, step in enumerate(RUNBOOKS[self._book].steps):
            if self._can_open(step):
                yield SystemCommand(
                    tr("Step {number}: {title}", number=at + 1, title=tr(step.title)), "", partial(self._open_step, at)
                )
        for at, book in enumerate(RUNBOOKS):
            yield SystemCommand(tr("Runbook: {title}", title=tr(book.title)), "", partial(self.action_runbook, at))

    def _open_step(self, at: int) -> None:
        self._at = at
        self._draw()
        self.action_open()

    def action_open(self) -> None:
        self._follow()
        step, desk = self._step, self._desk
        if step.task:
            note = partial(desk.outcomes.__setitem__, (RUNBOOKS[self._book].name, self._at))
            self.app.push_screen(task_screen(desk, step.task, step.given, note))
        elif step.of_job:
            self.app.push_screen(task_screen(desk, "job"))
        else:
            faults = [each for each in self._standings[self._at].findings if each.is_fault]
            self.dismiss()
            desk.screen.show_view(step.view, faults[0] if faults else None)

    def on_board_opened(self) -> None:
        if self._can_open(self._step):
            self.action_open()

    def on_view_bar_picked(self, event: ViewBar.Picked) -> None:
        self.action_runbook([each.name for each in RUNBOOKS].index(event.name))

    def action_fix(self) -> None:
        if proposal := self._proposal():
            self._desk.screen.guide(proposal)

    def action_runbook(self, at: int) -> None:
        self._book, self._at = at, 0
        self._draw()

    def action_turn(self, step: int) -> None:
        self.action_runbook((self._book + step) % len(RUNBOOKS))

    def action_page(self, step: int) -> None:
        self._pane.scroll_relative(y=step * (self._pane.size.height - 1), animate=False)
