"""The command palette."""

from textual import on
from textual.await_complete import AwaitComplete
from textual.command import CommandPalette
from textual.message import Message
from textual.widgets import Input, OptionList


class Palette(CommandPalette):
    """Ignores messages that arrive after it has closed. They crash Textual's own palette."""

    @on(Input.Changed)
    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _ignore_once_closed(self, message: Message) -> None:
        if self not in self.app.screen_stack:
            message.prevent_default().stop()

    def dismiss(self, result: None = None) -> AwaitComplete:
        return super().dismiss() if self in self.app.screen_stack else AwaitComplete()
