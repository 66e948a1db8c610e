"""One conversation with an MCP server, on the official SDK. Importing this takes over a second."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from importlib.metadata import version
from typing import IO, Any, TextIO, cast

import anyio
import httpx2
import mcp_types as types
from mcp.client import Client, MCPMessage, SendNext
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError
from pydantic import ValidationError

from shelfscope.calls.attempt import Attempt, outcome_unknown
from shelfscope.core.errors import E_TOOL_FAILED, AxError
from shelfscope.core.keys import IdemGuard
from shelfscope.hosts import supervisor
from shelfscope.mcp.http_replies import HttpReplies
from shelfscope.mcp.launch import Launch
from shelfscope.sources.plan import ServerSpec

KEY_IN_META = "shelfscope/idempotency-key"
MOST_PAGES = 1000


# With no handler, logging writes the SDK's tracebacks over the screen.
for _name in ("mcp", "client", "httpx2", "httpcore2"):
    logging.getLogger(_name).addHandler(logging.NullHandler())

_results: ContextVar[list[dict[str, Any]]] = ContextVar("results")


async def _keep_raw(message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
    """The SDK rejects a whole list for one bad tool, and drops fields that it does not know."""
    result = await send(message)
    if message.method in ("tools/list", "tools/call"):
        _results.get([]).append(result)
    return result


class Conversation:
    """`stale` is set when the list of tools must be fetched, `ended` when the server is gone."""

    def __init__(self, spec: ServerSpec, launch: Launch, warn: Callable[[str, str], None]) -> None:
        self.stale = asyncio.Event()
        self.ended = asyncio.Event()
        self._spec, self._launch, self._warn = spec, launch, warn
        self._client: Client
        self._replies = HttpReplies()

    @contextlib.asynccontextmanager
    async def opened(self, stderr: IO[bytes]) -> AsyncIterator[None]:
        self._client = Client(
            self._watched(stderr),
            message_handler=self._on_message,
            middleware=[_keep_raw],
            client_info=types.Implementation(name="shelfscope", version=version("shelfscope")),
            validate_tool_results=False,
            cache=None,
        )
        async with self._client, anyio.create_task_group() as tasks:
            await tasks.start(self._listen)
            yield
            tasks.cancel_scope.cancel()

    @contextlib.asynccontextmanager
    async def _transport(self, stderr: IO[bytes]) -> AsyncIterator[Any]:
        launch = self._launch
        if launch.url:
            timeout = httpx2.Timeout(self._spec.connect_timeout_ms / 1000, read=None)
            async with (
                httpx2.AsyncClient(
                    headers=launch.headers,
                    timeout=timeout,
                    event_hooks={"response": [self._replies.hear]},
                ) as http,
                streamable_http_client(launch.url, http_client=http) as streams,
            ):
                yield streams
            return
        command = launch.command
        # On Windows the SDK's job object does what the supervisor does.
        if os.name == "posix":
            command = supervisor.supervised(command)
        server = StdioServerParameters(
            command=command[0], args=command[1:], env=launch.env, cwd=self._spec.cwd
        )
        async with stdio_client(server, errlog=cast(TextIO, stderr)) as streams:
            yield streams

    @contextlib.asynccontextmanager
    async def _watched(self, stderr: IO[bytes]) -> AsyncIterator[Any]:
        """The SDK tells nobody when an idle server dies, so its messages are relayed here."""
        send, receive = anyio.create_memory_object_stream[Any](0)

        async def relay(source: Any) -> None:
            with send, contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in source:
                    if isinstance(message, ValueError) and not self._launch.url:
                        self._warn(
                            "it writes other text than JSON-RPC to stdout, which hosts may reject",
                            "Make it write banners and logs to stderr.",
                        )
                    else:
                        await send.send(message)
            self.ended.set()
            self.stale.set()

        async with self._transport(stderr) as (source, sink), anyio.create_task_group() as tasks:
            tasks.start_soon(relay, source)
            with receive:
                yield receive, sink
            tasks.cancel_scope.cancel()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.stale.set()

    async def _listen(self, task_status: Any) -> None:
        """Since 2026-07-28 a server tells of changes only to a client that listens for them."""
        task_status.started()
        tools = self._client.server_capabilities.tools
        with contextlib.suppress(ListenNotSupportedError, MCPError):
            while tools and tools.list_changed:
                with contextlib.suppress(SubscriptionLost):
                    async with self._client.listen(tools_list_changed=True) as events:
                        # The list may have changed before this began.
                        self.stale.set()
                        async for _ in events:
                            self.stale.set()
                await anyio.sleep(1)

    async def list_tools(self) -> list[Any]:
        """Every page, as the server sent it."""
        tools: list[Any] = []
        cursors: set[str] = set()
        cursor = None
        while True:
            pages: list[dict[str, Any]] = []
            _results.set(pages)
            try:
                await self._client.list_tools(cursor=cursor)
            except ValidationError:
                pass
            except MCPError as error:
                if error.code == types.METHOD_NOT_FOUND:
                    return tools
                raise
            page = pages[-1].get("tools") if pages else None
            if not isinstance(page, list):
                raise ValueError("its answer to tools/list holds no list of tools")
            cursor = pages[-1].get("nextCursor")
            if isinstance(cursor, str) and (cursor in cursors or len(cursors) >= MOST_PAGES):
                fix = "Mend its pagination: the list may be incomplete."
                self._warn("its list of tools repeats a cursor or never ends", fix)
                return tools + [tool for tool in page if tool not in tools]
            tools += page
            if not isinstance(cursor, str):
                return tools
            cursors.add(cursor)

    async def call(
        self, guard: IdemGuard, attempt: Attempt, name: str, timeout_ms: int
    ) -> dict[str, Any]:
        """Send `attempt` to the tool that the server knows as `name`."""
        args, key = attempt.allowed_by(guard).args, str(guard.key)
        results: list[dict[str, Any]] = []
        _results.set(results)
        meta: Any = {KEY_IN_META: key}
        with self._replies.watching(key):
            try:
                await self._client.call_tool(name, args, timeout_ms / 1000, meta=meta)
            except ValidationError:
                pass
            except RequestTimeoutError:
                raise outcome_unknown(name, f"it gave no answer within {timeout_ms:,} ms") from None
            except Exception as error:
                raise self._failure(name, error, self._replies.unreadable(key)) from None
        if not results:
            raise outcome_unknown(name, "its answer could not be read")
        return results[-1]

    def _failure(self, name: str, error: Exception, unreadable: str | None) -> AxError:
        """Only the server's own error shows that a call has failed."""
        if isinstance(error, ConnectionClosedError):
            why = "the connection dropped after the call was sent"
        elif not isinstance(error, MCPError):
            why = f"the call broke off: {error}"
        elif unreadable or error.code == types.PARSE_ERROR:
            why = f"no readable answer came back: {unreadable or error.message}"
        else:
            said = self._launch.redact(error.message)
            subject = f"the server answered with error {error.code}: {said}"
            return AxError(E_TOOL_FAILED, f"finish {name}", subject, "Act on what it says.")
        return outcome_unknown(name, self._launch.redact(why))
