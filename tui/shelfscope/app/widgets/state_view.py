"""The base class of widgets that follow the app's state."""

from dataclasses import replace
from typing import Any, Protocol, cast

from textual.widget import Widget
from textual.worker import Worker

from shelfscope.app.bindings import ExplainsKeys
from shelfscope.app.state import State
from shelfscope.app.workers import report_failure


class _HasState(Protocol):
    state: State


class StateView(ExplainsKeys, Widget):
    """`state_changed` is called after mounting, and then with every new state."""

    @property
    def state(self) -> State:
        return cast(_HasState, self.app).state

    @state.setter
    def state(self, state: State) -> None:
        # Once the app is closing, its views can no longer be drawn.
        if self.is_attached:
            cast(_HasState, self.app).state = state

    def update_state(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)

    def on_mount(self) -> None:
        self.watch(self.app, "state", self.state_changed)

    def state_changed(self) -> None:
        self.refresh()

    def on_worker_state_changed(self, event: Worker.StateChanged) -> None:
        report_failure(event)
