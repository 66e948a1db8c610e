"""The top line."""

from rich.text import Text

from shelfscope.app.live_app import StateView
from shelfscope.app.widgets.header_line import header_line


class Header(StateView):
    """Its options can be clicked."""

    ALLOW_SELECT = False
    auto_links = False
    _has_switches = False

    def show_switches(self) -> None:
        """Their titles cost an import of every host."""
        self._has_switches = True
        self.refresh()

    def on_mount(self) -> None:
        self._progress = self.set_interval(0.1, self.refresh)

    def state_changed(self) -> None:
        if self.state.snapshot or self.state.built.broken:
            self._progress.stop()
        self.refresh()

    def render(self) -> Text:
        paths_seen = self.live_app.workspace.paths_seen
        return header_line(self.state, self.size.width, paths_seen, self._has_switches)
