"""Connections to MCP servers, and the store that records calls."""

import asyncio
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from textual import work

from shelfscope.app.controllers.base import Controller
from shelfscope.app.screens.choice import Choice
from shelfscope.app.screens.consent import server_consent
from shelfscope.base.jsontext import Record
from shelfscope.live.workspace import LiveWorkspace
from shelfscope.mcp.connections import Connections
from shelfscope.mcp.server import ConnectionCallbacks
from shelfscope.mcp.server_state import ServerState
from shelfscope.sources.plan import ServerSpec

if TYPE_CHECKING:
    from shelfscope.calls.store import Store


class ServerController(Controller):
    """A server starts only with `--connect`, or after the user has seen its command."""

    def __init__(self, live: LiveWorkspace, connect_at_start: bool) -> None:
        super().__init__(live)
        callbacks = ConnectionCallbacks(self._servers_changed, self.notify, self._ask_for_input)
        self.connections = Connections(callbacks, follows_saves=True)
        self._connects_all, self._has_started = connect_at_start, False

    @cached_property
    def store(self) -> "Store":
        from shelfscope.calls.store import Store

        return Store()

    async def close(self) -> None:
        await self.connections.aclose()
        if "store" in vars(self):
            self.store.close()

    def after_rebuild(self) -> None:
        if self.state.snapshot is None:
            return
        declared = self.state.snapshot.plan.servers
        for label, server in self.connections.servers.items():
            # The user has not agreed to run a server whose configuration has changed.
            if not server.spec.is_same_server(declared.get(label)):
                self._disconnect(label)
        if not self._has_started:
            self._has_started = True
            for spec in self.state.snapshot.plan.servers_to_start(self._connects_all):
                self._connect(spec)

    def _servers_changed(self) -> None:
        self.live.set_live(self.connections.live())
        # Nothing in the state changes, but the views that show a connection must redraw.
        self.update_state()

    @work(exit_on_error=False)
    async def _connect(self, spec: ServerSpec) -> None:
        await self.connections.connect(spec)
        server = self.connections.servers.get(spec.label)
        if server is None:
            return
        for finding in server.live.findings:
            self.notify(f"{finding.message}. {finding.fix}", severity="warning")
        if server.state is ServerState.CONNECTED:
            self.notify(
                f"{spec.label} is connected, and its tools are in the Catalog. i shows more."
            )

    @work(exit_on_error=False)
    async def _disconnect(self, label: str) -> None:
        await self.connections.disconnect(label)

    async def _ask_for_input(self, label: str, message: str, schema: Record) -> Record | None:
        """Show a server's request for input, and return the user's answer."""
        from shelfscope.app.screens.question import Question

        answered: asyncio.Future[Record | None] = asyncio.get_running_loop().create_future()

        def on_answer(answer: Record | None) -> None:
            if not answered.done():
                answered.set_result(answer)

        self.call_later(self.app.push_screen, Question(label, message, schema), on_answer)
        return await answered

    def confirm_connect(self, spec: ServerSpec) -> None:
        """Show what the server would run, and connect or disconnect it as the user chooses."""

        def chosen(answer: int | None) -> None:
            if answer == 0:
                self._connect(spec)
            elif answer == 1:
                self._disconnect(spec.label)

        server = self.connections.servers.get(spec.label)
        self.app.push_screen(server_consent(spec, server.state if server else None), chosen)

    def choose_and_connect(self, selected: ServerSpec | None) -> None:
        declared = self.state.snapshot.plan.servers if self.state.snapshot else {}
        labels = [selected.label] if selected and selected.label in declared else list(declared)
        self._choose(labels, lambda label: self.confirm_connect(declared[label]))

    def choose_and_inspect(self, selected: ServerSpec | None) -> None:
        from shelfscope.app.screens.server_page import ServerPage

        connected = self.connections.servers
        labels = [selected.label] if selected and selected.label in connected else list(connected)
        self._choose(labels, lambda name: self.app.push_screen(ServerPage(self.connections, name)))

    def _choose(self, labels: Sequence[str], then: Callable[[str], object]) -> None:
        """Call `then` with the only label, or with the one that the user picks."""

        def chosen(index: int | None) -> None:
            if index is not None:
                then(labels[index])

        if len(labels) == 1:
            chosen(0)
        else:
            options = [f"{label}  ({self.connections.state(label)})" for label in labels]
            self.app.push_screen(Choice("Which server?", options), chosen)
