"""Connects and restarts a workspace's MCP servers, and runs their tools."""

import asyncio
import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from shelfscope.base.errors import E_TOOL_UNAVAILABLE, AxError
from shelfscope.catalog.keys import IdemGuard
from shelfscope.mcp.server import ConnectionCallbacks, Server
from shelfscope.mcp.server_log import Channel
from shelfscope.mcp.server_state import ServerState
from shelfscope.mcp.session_types import SessionExpired
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import ServerListing
from shelfscope.sources.tools.definitions import ToolDoc

if TYPE_CHECKING:
    from shelfscope.calls.attempt import Attempt

_MIN_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.25, 30.0
_NO_CALLBACKS = ConnectionCallbacks()


class Connections:
    """The connected servers. Nothing starts until `connect`. Callbacks run on the event loop.

    With `follows_saves`, saving a server's source restarts it. With `revives`, a server
    that has exited is restarted for its next call.
    """

    def __init__(
        self,
        callbacks: ConnectionCallbacks = _NO_CALLBACKS,
        *,
        follows_saves: bool = False,
        revives: bool = False,
    ) -> None:
        self.servers: dict[str, Server] = {}
        self._callbacks, self._follows_saves, self._revives = callbacks, follows_saves, revives
        self._watchers: dict[str, asyncio.Task[None]] = {}
        self._backoffs: dict[str, float] = {}

    async def connect(self, *specs: ServerSpec) -> None:
        """Connect the servers concurrently, and wait until each has listed its tools or failed."""
        await self.disconnect(*(spec.label for spec in specs))
        started = [Server(spec, self._callbacks) for spec in specs]
        self.servers.update((server.spec.label, server) for server in started)
        if self._follows_saves:
            self._watchers |= {
                spec.label: asyncio.create_task(self._watch_source(spec)) for spec in specs
            }
        self._callbacks.on_change()
        for server in started:
            await server.settled.wait()

    async def _watch_source(self, spec: ServerSpec) -> None:
        from shelfscope.mcp.source_watch import saved_files

        try:
            async for file in saved_files(spec):
                self._restart(self.servers[spec.label], f"{os.path.basename(file)} was saved")
        except (OSError, RuntimeError) as error:
            self._callbacks.notice(f"Cannot watch the source of {spec.label} any more: {error}")

    def _restart(self, old: Server, why: str) -> Server:
        """Replace `old` and return its replacement, unless another call has already done so."""
        label = old.spec.label
        if self.servers.get(label) is old:
            old.log.add(Channel.OURS, f"restarting: {why}")
            self._callbacks.notice(f"Restarting {label}: {why}.")
            self.servers[label] = Server(old.spec, self._callbacks, old)
            self._callbacks.on_change()
        return self.servers.get(label, old)

    async def disconnect(self, *labels: str) -> None:
        watchers = [self._watchers.pop(label) for label in labels if label in self._watchers]
        for watcher in watchers:
            watcher.cancel()
        closing = [self.servers.pop(label).close() for label in labels if label in self.servers]
        if closing:
            self._callbacks.on_change()
            await asyncio.gather(*closing, *watchers, return_exceptions=True)

    async def aclose(self) -> None:
        await self.disconnect(*self.servers)

    def state(self, label: str) -> ServerState:
        if label in self.servers:
            return self.servers[label].state
        return ServerState.NOT_CONNECTED

    def live(self) -> Mapping[str, ServerListing]:
        return {label: server.live for label, server in self.servers.items()}

    def is_connected(self, label: str) -> bool:
        server = self.servers.get(label)
        return server is not None and bool(
            server.session or (self._revives and server.live.manifest)
        )

    async def _restart_with_backoff(self, server: Server) -> Server:
        label = server.spec.label
        if server.settled.is_set():
            backoff = self._backoffs.get(label, 0.0)
            await asyncio.sleep(server.started + backoff - time.time())
            self._backoffs[label] = min(
                max(backoff * 2, _MIN_BACKOFF_SECONDS), _MAX_BACKOFF_SECONDS
            )
            server = self._restart(server, "it has stopped")
        await server.settled.wait()
        return server

    async def run(self, guard: IdemGuard, attempt: "Attempt", tool: ToolDoc) -> object:
        server = self.servers.get(tool.label or "")
        if server and self._revives and not (server.session and not server.session.ended.is_set()):
            server = await self._restart_with_backoff(server)
        for _ in range(2):
            if server is None or server.session is None or tool.tool is None:
                break
            timeout_ms = tool.tool.timeout_ms or server.spec.timeout_ms
            try:
                answer = await server.session.call(guard, attempt, tool.own_name, timeout_ms)
            except SessionExpired:
                server = self._restart(server, "its session expired")
                await server.settled.wait()
            else:
                self._backoffs.pop(server.spec.label, None)
                return answer
        why = (
            "".join(f": {finding.message}" for finding in server.live.findings[-1:])
            if server
            else ""
        )
        subject = f"its server disconnected before the call was sent{why}"
        raise AxError(
            E_TOOL_UNAVAILABLE,
            f"call {tool.name}",
            subject,
            "Nothing ran. Try again when the server is connected.",
        )
