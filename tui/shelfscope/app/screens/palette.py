"""The command palette."""

import contextlib

from textual import events, on
from textual.command import CommandPalette
from textual.errors import NoWidget
from textual.message import Message
from textual.widgets import Input, OptionList


class Palette(CommandPalette):
    """Ignores messages that arrive after it has closed. They crash Textual's own palette."""

    @on(events.Click)
    @on(Input.Changed)
    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _ignore_once_closed(self, message: Message) -> None:
        if self not in self.app.screen_stack:
            message.prevent_default().stop()

    @on(events.Click)
    def _ignore_a_stray_click(self, click: events.Click) -> None:
        """After a resize, a click may lie outside the screen."""
        try:
            self.get_widget_at(click.screen_x, click.screen_y)
        except NoWidget:
            click.prevent_default()

    def _action_command_list(self, action: str) -> None:
        # Paging fails while the list has options that are not laid out yet.
        with contextlib.suppress(KeyError):
            super()._action_command_list(action)
