"""The host switch, and asking a host: nothing starts until the user has agreed to what it runs."""

import asyncio
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from textual import work

from shelfscope.app.live_app import LiveApp, Rebuilt
from shelfscope.core.errors import AxError
from shelfscope.hosts import registry

if TYPE_CHECKING:
    from shelfscope.live.host import HostBuilt


class HostApp(LiveApp):
    """A host that has been asked once is asked again on each save."""

    _agreed: Mapping[str, object] = {}
    _asked: "HostBuilt | None" = None

    @work(exit_on_error=False)
    async def read_the_files(self) -> None:
        """Follows the workspace from where the first reading leaves it, even if that fails."""
        try:
            first = await asyncio.wrap_future(self.reading.outcome)
        except Exception:
            self.rebuild()
            raise
        if first.host and not self.state.host:
            await self.set_host(first.host)
        self.rebuild()

    async def set_host(self, name: str | None) -> None:
        self.workers.cancel_group(self, "ask")
        self.state = replace(
            self.state, host=name, capture=None, is_asking=False, ask_error=None, selected=None
        )
        self.workspace.set_host(name, self.reading.host_env)
        self.refresh_bindings()

    async def action_host(self, at: int | None = None) -> None:
        names = [None, *registry.names()]
        if at is None:
            at = names.index(self.state.host) + 1
        await self.set_host(names[at % len(names)])

    def on_rebuilt(self, event: Rebuilt) -> None:
        # After LiveApp's handler, which takes the rebuild into the state.
        self.call_later(self._ask_again)

    def _ask_again(self) -> None:
        if self.state.host in self._agreed and self.state.built.host is not self._asked:
            self.action_ask()

    def action_ask(self) -> None:
        host = self.state.built.host
        if host and host.context.host == self.state.host:
            self._ask_the_host(host)

    async def has_agreed_to(self, host: "HostBuilt") -> bool:
        """Asks, unless the user has said yes to this very list. Call it from a worker."""
        from shelfscope.app.screens.consent import consent_question
        from shelfscope.hosts.capture import program_of

        name = host.context.host
        if self._agreed.get(name) == host.consent:
            return True
        has_changed = name in self._agreed
        self._agreed = {key: value for key, value in self._agreed.items() if key != name}
        try:
            program = program_of(name, host.host_env)
        except AxError as error:
            self.state = replace(self.state, ask_error=error)
            self.notify(f"Cannot {error.action}: {error.subject}.", severity="warning")
            return False
        if await self.push_screen_wait(consent_question(host, program, has_changed)) != 0:
            return False
        self._agreed = {**self._agreed, name: host.consent}
        return True

    @work(exclusive=True, group="ask", exit_on_error=False)
    async def _ask_the_host(self, host: "HostBuilt") -> None:
        from shelfscope.live.host import captured

        self._asked, stop = host, threading.Event()
        if not await self.has_agreed_to(host):
            return
        if self.state.built.host is not host:
            # The files changed while the question was on screen.
            self.call_later(self._ask_again)
            return
        self.state = replace(self.state, is_asking=True, ask_error=None)
        try:
            capture = await asyncio.to_thread(captured, host, self.state.capture, stop)
            self.state = replace(self.state, capture=capture, is_asking=False)
        except AxError as error:
            self.state = replace(self.state, ask_error=error, is_asking=False)
        finally:
            stop.set()
