"""The workspace's servers: which are connected, starting them again, and running their tools."""

import asyncio
import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from shelfscope.core.errors import E_TOOL_UNAVAILABLE, AxError
from shelfscope.core.keys import IdemGuard
from shelfscope.mcp.peer import SessionExpired
from shelfscope.mcp.server import ConnectionCallbacks, Server
from shelfscope.mcp.server_log import Channel
from shelfscope.mcp.server_state import ServerState
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import ServerListing
from shelfscope.sources.tools.definitions import ToolDoc

if TYPE_CHECKING:
    from shelfscope.calls.attempt import Attempt

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_NOBODY = ConnectionCallbacks()


class Connections:
    """Starts nothing until `connect` is called. The owner is called on the event loop.

    With `follows_saves`, a save of a server's source restarts it. With `revives`, a server that has
    died is started again for its next call.
    """

    def __init__(
        self,
        owner: ConnectionCallbacks = _NOBODY,
        *,
        follows_saves: bool = False,
        revives: bool = False,
    ) -> None:
        self.servers: dict[str, Server] = {}
        self._owner, self._follows_saves, self._revives = owner, follows_saves, revives
        self._followers: dict[str, asyncio.Task[None]] = {}
        self._pauses: dict[str, float] = {}

    async def connect(self, *specs: ServerSpec) -> None:
        """Returns when each has listed its tools or failed. None waits for another."""
        await self.disconnect(*(spec.label for spec in specs))
        started = [Server(spec, self._owner) for spec in specs]
        self.servers.update((server.spec.label, server) for server in started)
        if self._follows_saves:
            self._followers |= {
                spec.label: asyncio.create_task(self._follow(spec)) for spec in specs
            }
        self._owner.on_change()
        for server in started:
            await server.settled.wait()

    async def _follow(self, spec: ServerSpec) -> None:
        from shelfscope.mcp.edit_loop import saves

        try:
            async for file in saves(spec):
                self._restart(self.servers[spec.label], f"{os.path.basename(file)} was saved")
        except (OSError, RuntimeError) as error:
            self._owner.notice(f"Saves no longer restart {spec.label}: {error}")

    def _restart(self, old: Server, why: str) -> Server:
        """The server in the place of `old`, which another call may have started already."""
        label = old.spec.label
        if self.servers.get(label) is old:
            old.log.add(Channel.OURS, f"starting again: {why}")
            self._owner.notice(f"Starting {label} again: {why}.")
            self.servers[label] = Server(old.spec, self._owner, old)
            self._owner.on_change()
        return self.servers.get(label, old)

    async def disconnect(self, *labels: str) -> None:
        followers = [self._followers.pop(label) for label in labels if label in self._followers]
        for follower in followers:
            follower.cancel()
        closing = [self.servers.pop(label).close() for label in labels if label in self.servers]
        if closing:
            self._owner.on_change()
            await asyncio.gather(*closing, *followers, return_exceptions=True)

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
            server.conversation or (self._revives and server.live.manifest)
        )

    async def _revived(self, server: Server) -> Server:
        label = server.spec.label
        if server.settled.is_set():
            pause = self._pauses.get(label, 0.0)
            await asyncio.sleep(server.started + pause - time.time())
            self._pauses[label] = min(max(pause * 2, _FIRST_PAUSE), _LONGEST_PAUSE)
            server = self._restart(server, "it has stopped")
        await server.settled.wait()
        return server

    async def run(self, guard: IdemGuard, attempt: "Attempt", tool: ToolDoc) -> object:
        server = self.servers.get(tool.label or "")
        if (
            server
            and self._revives
            and not (server.conversation and not server.conversation.ended.is_set())
        ):
            server = await self._revived(server)
        for _ in range(2):
            if server is None or server.conversation is None or tool.tool is None:
                break
            timeout_ms = tool.tool.timeout_ms or server.spec.timeout_ms
            try:
                answer = await server.conversation.call(guard, attempt, tool.own_name, timeout_ms)
            except SessionExpired:
                server = self._restart(server, "its session expired")
                await server.settled.wait()
            else:
                self._pauses.pop(server.spec.label, None)
                return answer
        why = (
            "".join(f": {finding.message}" for finding in server.live.findings[-1:])
            if server
            else ""
        )
        subject = f"its server went away before the call was sent{why}"
        raise AxError(
            E_TOOL_UNAVAILABLE,
            f"call {tool.name}",
            subject,
            "Nothing ran. Try again when it is back.",
        )
