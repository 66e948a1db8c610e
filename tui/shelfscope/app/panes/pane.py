"""The base class of the panes."""

from collections.abc import Mapping

from textual.dom import DOMNode

from shelfscope.app.controllers import Controllers
from shelfscope.app.widgets.state_view import StateView
from shelfscope.sources.entries import Entry
from shelfscope.sources.snapshot import Snapshot


class Pane(StateView):
    """A pane is created when it is first shown, and drawn only while it is visible."""

    # Which of its views is shown, if it has several.
    view = ""
    # Whether it has a left column of its own, in place of the entry list.
    has_own_list = False

    @classmethod
    def key_owners(cls) -> Mapping[type[DOMNode], str]:
        """The classes that have its key bindings, each with the view in which they work."""
        return {cls: ""}

    def __init__(self, name: str, controllers: Controllers) -> None:
        super().__init__(name=name)
        self.controllers = controllers
        self._followed: tuple[str, str] | None = None

    def draw(self, snapshot: Snapshot) -> None:
        raise NotImplementedError

    def follow(self, entry: Entry) -> None:
        """Move to the entry that has been selected in the list."""

    def exact_text(self, snapshot: Snapshot) -> str:
        """What `C` copies."""
        raise NotImplementedError

    async def set_view(self, view: str) -> None:
        """Switch views, in a pane that has several."""

    def state_changed(self) -> None:
        if not self.display:
            return
        self.redraw()
        entry = self.state.selected
        if entry and self._followed != (entry.label, entry.file):
            self._followed = entry.label, entry.file
            self.follow(entry)

    def redraw(self) -> None:
        # A key may still be handled while the app exits, when no widget can be mounted.
        if self.is_attached and self.state.snapshot and self.state.is_ready:
            self.draw(self.state.snapshot)

    def take_focus(self) -> None:
        for widget in self.query("*"):
            if widget.can_focus and widget.display:
                self.screen.set_focus(widget)
                return
