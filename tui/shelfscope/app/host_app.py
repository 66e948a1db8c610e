"""The host switch, and asking a host: nothing starts until the user has agreed to what it runs."""

import asyncio
import os
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from textual import work

from shelfscope.app.live_app import LiveApp, Rebuilt
from shelfscope.core.errors import AxError
from shelfscope.hosts import registry
from shelfscope.sources.file_cache import FileCache

if TYPE_CHECKING:
    from shelfscope.hosts.place import Place
    from shelfscope.live.host import HostBuilt

LIKELIEST = "?"


class HostApp(LiveApp):
    """`host_home` is a HOME for the hosts other than the user's, as the demo has."""

    host_at_start: str | None = None
    host_folder: str | None = None
    host_home: str | None = None
    _agreed: Mapping[str, object] = {}
    _asked: "HostBuilt | None" = None

    @cached_property
    def place(self) -> "Place":
        from shelfscope.hosts.place import Place, project_of

        first = self.state.paths[0]
        folder = self.host_folder or project_of(
            first if os.path.isdir(first) else os.path.dirname(first)
        )
        env = dict(os.environ)
        if self.host_home:
            env = {"HOME": self.host_home, "PATH": env.get("PATH", "")}
        return Place(os.path.realpath(folder), FileCache(), env)

    @work(exit_on_error=False)
    async def open_on_a_host(self) -> None:
        """`host_at_start` is a name, or LIKELIEST."""
        name = self.host_at_start
        if name == LIKELIEST:
            from shelfscope.hosts.prediction import likeliest_host

            name = await asyncio.to_thread(likeliest_host, self.place.afresh())
        if name:
            await self.set_host(name)

    async def set_host(self, name: str | None) -> None:
        self.workers.cancel_group(self, "ask")
        self.state = replace(
            self.state, host=name, capture=None, is_asking=False, ask_error=None, selected=None
        )
        self.workspace.set_host(name, self.place)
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
            program = program_of(name, host.place)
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
