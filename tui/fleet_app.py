"""The app for a fleet. Its nodes are recordings, so the fixes that it shows cannot run."""

from typing import ClassVar

from msgspec import structs
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from nodetriage.base.errors import UsageError
from nodetriage.base.language import tr, translatable
from nodetriage.fleet.judge import captures_in
from nodetriage.fleet.survey import Survey
from nodetriage.tui.app import TriageApp
from nodetriage.tui.screens.fleet import FleetScreen
from nodetriage.tui.screens.node import NodeScreen
from nodetriage.tui.settings import Settings


class MemberScreen(NodeScreen):
    TAKES_PASTES = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,backspace", "back", translatable("Fleet"))]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "pick" and super().check_action(action, parameters)


class FleetApp(TriageApp):
    def __init__(self, survey: Survey, settings: Settings | None = None) -> None:
        super().__init__(None, settings)
        self._fleet = FleetScreen(survey)

    def compose(self) -> ComposeResult:
        yield from ()

    def start(self) -> None:
        self.push_screen(self._fleet)

    def on_fleet_screen_chosen(self, event: FleetScreen.Chosen) -> None:
        """Load the chosen node. Only the open node is held in memory."""
        member = event.member
        try:
            capture = captures_in(member.source)[member.part]
        except (UsageError, IndexError) as error:
            self._fleet.tell(tr("{name} can no longer be opened: {error}", name=member.name, error=error))
            return
        named = structs.replace(capture, origin=structs.replace(capture.origin, name=member.name))
        self.node_screen = MemberScreen(named, self._settings)
        self.push_screen(self.node_screen)

    def on_browsing_screen_drop_pastes(self) -> None:
        """Return to the fleet when Esc has nothing else to go back from."""
        if self.screen is self.node_screen:
            self.pop_screen()
