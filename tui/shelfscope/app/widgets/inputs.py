"""Inputs that take keys in the order they were typed."""

from textual import events
from textual.widget import Widget
from textual.widgets import Input


async def edit_in_order(widget: Widget, event: events.Key) -> None:
    """Textual inserts a letter at once, but runs a bound key such as Backspace only when it has
    bubbled up to the app. Keys that arrive together, as over a slow link, would be reordered."""
    bound = None if event.is_printable else widget.screen.active_bindings.get(event.key)
    if bound and bound.node is widget and await widget.app.run_action(bound.binding.action, widget):
        event.stop()


class LineInput(Input):
    """One line of text."""

    async def on_key(self, event: events.Key) -> None:
        await edit_in_order(self, event)
