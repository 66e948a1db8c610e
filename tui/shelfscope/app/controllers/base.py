"""The base class of the controllers."""

from shelfscope.app.widgets.state_view import StateView
from shelfscope.live.workspace import BuildResult, LiveWorkspace


class Controller(StateView):
    """A hidden widget. Being a widget gives it workers, timers and messages of its own."""

    def __init__(self, live: LiveWorkspace) -> None:
        super().__init__()
        self.display = False
        self.live = live
        self._last_build: BuildResult | None = None

    def state_changed(self) -> None:
        if self.state.built is not self._last_build:
            self._last_build = self.state.built
            self.after_rebuild()

    def after_rebuild(self) -> None:
        raise NotImplementedError
