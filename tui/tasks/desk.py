"""What the tasks of one node share: the node's screen, and what has been done so far."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from textual.signal import Signal

from nodetriage.capture.model import FIXTURE_PREFIX, Capture
from nodetriage.collect.live import LiveNode
from nodetriage.diagnose.finding import Finding
from nodetriage.diagnose.report import Report
from nodetriage.engine.workbench import Triage
from nodetriage.facts.node import Node
from nodetriage.fixes.engine.plan import Proposal
from nodetriage.tui.pictures.model import Spot
from nodetriage.tui.settings import Settings
from nodetriage.tui.tasks.sheet import Close, Outcome, Values

if TYPE_CHECKING:
    from nodetriage.bench.rehearsal import AnyTest


class NodeShown(Protocol):
    """The node's screen, as a task sees it."""

    result: Triage | None
    changed: Signal[None]

    @property
    def shown_node(self) -> Node: ...
    @property
    def selected(self) -> Spot | None: ...
    @property
    def mode(self) -> str: ...
    def fix_for(self, selected: Finding | None) -> Proposal | None: ...
    def guide(self, proposal: Proposal, can_run: bool = True, close: Close | None = None) -> None: ...
    def load(self, make: "Callable[[threading.Event], AnyTest]", close: Close) -> None: ...
    def show_view(self, name: str, fault: Finding | None) -> None: ...


class Desk:
    def __init__(self, screen: NodeShown, what: Capture | LiveNode, settings: Settings) -> None:
        self.screen, self.settings = screen, settings
        self.live = what if isinstance(what, LiveNode) else None
        self.is_bundled = isinstance(what, Capture) and what.containers == (FIXTURE_PREFIX + what.origin.name,)
        self.typed: dict[str, Values] = {}  # by sheet, so that a form opens as it was left
        self.job: Report | None = None  # the node with the job that was last checked
        self.outcomes: dict[tuple[str, int], Outcome] = {}  # by runbook and step
        self.place: tuple[int, int] | None = None  # the runbook and the step that were last selected

    @property
    def report(self) -> Report:
        assert self.screen.result
        return self.screen.result.report

    @property
    def node(self) -> Node:
        return self.screen.shown_node
