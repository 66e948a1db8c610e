"""Switching between hosts, and starting one once the user has agreed to what it runs."""

import asyncio
import threading
from typing import TYPE_CHECKING

from textual import work

from shelfscope.analysis.builders.protocol import SearchResult
from shelfscope.app.controllers.base import Controller
from shelfscope.app.screens.consent import host_consent
from shelfscope.app.start import Start
from shelfscope.base.errors import AxError
from shelfscope.hosts import registry
from shelfscope.live.workspace import LiveWorkspace

if TYPE_CHECKING:
    from shelfscope.analysis.builders.host import HostBuilder


class HostController(Controller):
    """A host that has been asked once is asked again after each save."""

    def __init__(self, live: LiveWorkspace, start: Start) -> None:
        super().__init__(live)
        self.start, self.host_env = start, start.host_env
        # For each host, the hooks and servers that the user has agreed to run.
        self._agreed: dict[str, object] = {}
        self._last_asked: HostBuilder | None = None

    def set_host(self, name: str | None) -> None:
        """None is the Catalog."""
        self.workers.cancel_group(self, "ask")
        self.update_state(host=name, capture=None, is_asking=False, ask_error=None, selected=None)
        self.live.set_host(name, self.host_env)
        self.refresh_bindings()

    def switch_host(self, index: int | None) -> None:
        """Switch to the header's option at `index`, or with None to the next one."""
        names = [None, *registry.names()]
        if index is None:
            index = names.index(self.state.host) + 1
        self.set_host(names[index % len(names)])

    def after_rebuild(self) -> None:
        if self.state.host in self._agreed and self.state.built.host is not self._last_asked:
            self.ask()

    def ask(self) -> None:
        """Start the host, and put the request that it sends into the state."""
        host = self.state.built.host
        if host and host.context.host == self.state.host:
            self._last_asked = host
            self._ask_the_host(host)

    async def get_consent(self, host: "HostBuilder") -> bool:
        """Ask, unless the user has agreed to these same programs. Call this from a worker."""
        from shelfscope.hosts.capture import program_of

        name = host.context.host
        if self._agreed.get(name) == host.consent:
            return True
        has_changed = self._agreed.pop(name, None) is not None
        try:
            program = program_of(name, host.host_env)
        except AxError as error:
            self.update_state(ask_error=error)
            self.notify(f"Cannot {error.action}: {error.subject}.", severity="warning")
            return False
        if await self.app.push_screen_wait(host_consent(host, program, has_changed)) != 0:
            return False
        self._agreed[name] = host.consent
        return True

    @work(exclusive=True, group="ask", exit_on_error=False)
    async def _ask_the_host(self, host: "HostBuilder") -> None:
        if not await self.get_consent(host):
            return
        if self.state.built.host is not host:
            # The files changed while the question was on screen.
            self.call_later(self.after_rebuild)
            return
        self.update_state(is_asking=True, ask_error=None)
        before, stop = self.state.capture, threading.Event()
        try:
            capture = await asyncio.to_thread(lambda: host.asked(stop=stop).after(before))
            self.update_state(capture=capture, is_asking=False)
        except AxError as error:
            self.update_state(ask_error=error, is_asking=False)
        finally:
            stop.set()

    async def search(self, host: "HostBuilder", query: str) -> SearchResult | AxError:
        """Start the host and run its own tool search. Call `get_consent` first."""
        stop = threading.Event()
        try:
            return await asyncio.to_thread(host.search, query, stop)
        except AxError as error:
            return error
        finally:
            stop.set()
