"""What every pane is."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from textual.dom import DOMNode

from shelfscope.app.live_app import StateView
from shelfscope.sources.entries import Entry
from shelfscope.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from shelfscope.sources.entries import Entry


class Pane(StateView):
    """A pane is made when it is first shown, and drawn only while it is in view."""

    @classmethod
    def keyed_parts(cls) -> Mapping[type[DOMNode], str]:
        """Its widgets that have keys of their own, each with the view that shows it."""
        return {}

    def __init__(self, name: str) -> None:
        super().__init__(name=name)
        self._followed: tuple[str, str] | None = None

    def draw(self, snapshot: Snapshot) -> None:
        raise NotImplementedError

    def follow(self, entry: Entry) -> None:
        """Move to the selected entry."""

    def follow_account(self, entry: "Entry") -> None:
        """The same, under a host."""

    def exact_text(self, snapshot: Snapshot) -> str:
        """What `C` copies."""
        raise NotImplementedError

    async def set_view(self, view: str) -> None:
        """For a pane that has several."""

    def state_changed(self) -> None:
        if not self.display:
            return
        self.redraw()
        entry = self.state.selected
        if entry and self._followed != (entry.label, entry.file):
            self._followed = entry.label, entry.file
            if entry.standing:
                self.follow(entry)
            else:
                self.follow_account(entry)

    def redraw(self) -> None:
        if self.state.snapshot:
            self.draw(self.state.snapshot)

    def take_focus(self) -> None:
        for widget in self.query("*"):
            if widget.can_focus and widget.display:
                self.screen.set_focus(widget)
                return
