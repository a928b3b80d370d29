"""The command palette, which finds any command by name."""

from contextlib import suppress

from rich.align import Align
from textual.command import CommandList, CommandPalette
from textual.widgets.option_list import Option

from nodetriage.base.language import tr


class Palette(CommandPalette):
    def _start_no_matches_countdown(self, search_value: str) -> None:
        """Say that nothing matches. Textual's own message is English only."""

        def say_so() -> None:
            if search_value:
                note = Option(Align.center(tr("No matches found")), disabled=True, id=self._NO_MATCHES)
                self.query_one(CommandList).add_option(note)
            self._list_visible = bool(search_value)

        self._stop_no_matches_countdown()
        self._no_matches_timer = self.set_timer(self._NO_MATCHES_COUNTDOWN, say_so)

    def _action_command_list(self, action: str) -> None:
        with suppress(KeyError):  # Textual raises this when paging a list that has no room to be drawn
            super()._action_command_list(action)
