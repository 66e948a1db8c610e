"""The workspace's servers: which are connected, what they list, and running their tools."""

import asyncio
import importlib
import os
import tempfile
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import IO, TYPE_CHECKING, Any

from shelfscope.calls.attempt import Attempt
from shelfscope.core.errors import E_TOOL_UNAVAILABLE, AxError
from shelfscope.core.keys import IdemGuard
from shelfscope.core.log import log
from shelfscope.core.text import clip
from shelfscope.mcp.launch import CannotStart, Launch, prepare
from shelfscope.sources.findings import Finding, Severity
from shelfscope.sources.manifests import live_manifest
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import Live
from shelfscope.sources.tools import ToolDoc

if TYPE_CHECKING:
    from shelfscope.mcp.conversation import Conversation

_STDERR_KEPT = 16 * 1024


class ServerState(StrEnum):
    """How far connecting to a server has come."""

    NOT_CONNECTED = "not connected"
    CONNECTING = "connecting"
    CONNECTED = "connected"
    FAILED = "failed"


class Server:
    """One attempt to connect. After a failure `tools` is still the last list that it gave."""

    def __init__(self, spec: ServerSpec, on_change: Callable[[], None]) -> None:
        self.spec = spec
        self.state = ServerState.CONNECTING
        self.tools: list[Any] | None = None
        self.live = Live()
        self.settled = asyncio.Event()
        self.conversation: Conversation | None = None
        self._on_change = on_change
        self._launch: Launch | None = None
        self._log: IO[bytes] | None = None
        self._last_stderr = ""
        self._stop: Callable[[], object] = lambda: self._task.cancel()
        self._task = asyncio.create_task(self._live())

    async def close(self) -> None:
        self._stop()
        await asyncio.wait([self._task])

    def stderr(self) -> str:
        """The end of what the server has written there."""
        if self._log and self._launch and not self._log.closed:
            length = os.fstat(self._log.fileno()).st_size
            self._log.seek(max(length - _STDERR_KEPT, 0))
            text = self._log.read().decode(errors="replace").replace("\r\n", "\n")
            # The first line may have been cut in the middle of a secret.
            self._last_stderr = self._launch.redact(
                text.partition("\n")[2] if length > _STDERR_KEPT else text
            )
        return self._last_stderr

    def _find(self, severity: Severity, code: str, what: str, fix: str) -> None:
        what = self._launch.redact(what) if self._launch else what
        message = f"the server {self.spec.label!r}: {what}"
        finding = Finding(severity, code, self.spec.file, self.spec.line, message, fix)
        if finding not in self.live.findings:
            self.live = self.live._replace(findings=(*self.live.findings, finding))
            self._on_change()

    async def _live(self) -> None:
        try:
            self._launch = prepare(self.spec)
            # Off the event loop, or the screen would stand still for the length of the import.
            await asyncio.to_thread(importlib.import_module, "shelfscope.mcp.conversation")
            with tempfile.TemporaryFile("a+b", buffering=0) as self._log:
                try:
                    await self._converse(self._launch, self._log)
                finally:
                    self.stderr()
        except Exception as error:
            log.debug("the server %r failed with %s", self.spec.label, type(error).__name__)
            self.state = ServerState.FAILED
            self._find(Severity.ERROR, "server-failed", *self._explain(error))
        finally:
            self.conversation = None
            self.settled.set()

    async def _converse(self, launch: Launch, log: IO[bytes]) -> None:
        import anyio

        from shelfscope.mcp.conversation import Conversation

        conversation = Conversation(
            self.spec,
            launch,
            lambda what, fix: self._find(Severity.WARNING, "server-noise", what, fix),
        )
        patience = self.spec.connect_timeout_ms / 1000
        # The SDK ends its child cleanly under a cancel scope, but not under Task.cancel.
        with anyio.move_on_after(patience) as scope:
            self._stop = scope.cancel
            async with conversation.opened(log):
                while not conversation.ended.is_set():
                    scope.deadline = anyio.current_time() + patience
                    self._listed(await conversation.list_tools(), conversation)
                    scope.deadline = float("inf")
                    await conversation.stale.wait()
                    conversation.stale.clear()
                self.conversation = None
        if conversation.ended.is_set() and not scope.cancel_called:
            raise ConnectionError("the connection closed")
        if anyio.current_time() >= scope.deadline:
            raise TimeoutError

    def _listed(self, tools: list[Any], conversation: "Conversation") -> None:
        self.conversation, self.state = conversation, ServerState.CONNECTED
        if tools != self.tools:
            self.tools = tools
            manifest = live_manifest(tools, self.spec.label, self.spec.file, self.spec.line)
            self.live = self.live._replace(manifest=manifest)
            self._on_change()
        self.settled.set()

    def _explain(self, error: BaseException) -> tuple[str, str]:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, CannotStart):
            return error.args[0], error.args[1]
        if isinstance(error, TimeoutError):
            what = f"it gave no answer within {self.spec.connect_timeout_ms:,} ms"
            return what, "Connect again, or raise its `connect_timeout_ms`."
        what = "it stopped" if self.settled.is_set() else "it could not be connected"
        last = " ".join(self.stderr().strip().split("\n")[-2:])
        said = f"; its stderr ends: {clip(last, 300)}" if last else ""
        where = "its URL and headers" if self.spec.url else "its command and its stderr"
        cause = str(error.__cause__ or error) or type(error).__name__
        return f"{what} ({cause}){said}", f"Check {where}, then connect again."


class Connections:
    """Starts nothing until `connect` is called. `on_change` is called on the event loop."""

    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self.servers: dict[str, Server] = {}
        self._on_change = on_change

    async def connect(self, *specs: ServerSpec) -> None:
        """Returns when each has listed its tools or failed. None waits for another."""
        await self.disconnect(*(spec.label for spec in specs))
        started = [Server(spec, self._on_change) for spec in specs]
        self.servers.update((server.spec.label, server) for server in started)
        self._on_change()
        for server in started:
            await server.settled.wait()

    async def disconnect(self, *labels: str) -> None:
        closing = [self.servers.pop(label).close() for label in labels if label in self.servers]
        if closing:
            self._on_change()
            await asyncio.gather(*closing)

    async def aclose(self) -> None:
        await self.disconnect(*self.servers)

    def state(self, label: str) -> ServerState:
        if label in self.servers:
            return self.servers[label].state
        return ServerState.NOT_CONNECTED

    def live(self) -> Mapping[str, Live]:
        return {label: server.live for label, server in self.servers.items()}

    def is_connected(self, label: str) -> bool:
        server = self.servers.get(label)
        return server is not None and server.conversation is not None

    async def run(self, guard: IdemGuard, attempt: Attempt, tool: ToolDoc) -> object:
        server = self.servers.get(tool.label or "")
        if server is None or server.conversation is None or tool.tool is None:
            subject, recovery = "its server went away before the call was sent", "Connect it again."
            raise AxError(E_TOOL_UNAVAILABLE, f"call {tool.name}", subject, recovery)
        timeout_ms = tool.tool.timeout_ms or server.spec.timeout_ms
        return await server.conversation.call(guard, attempt, tool.own_name, timeout_ms)
