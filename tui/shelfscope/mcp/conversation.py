"""One conversation with an MCP server, on the official SDK. Importing this takes over a second."""

import asyncio
import contextlib
import json
import logging
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from importlib.metadata import version
from typing import Any

import anyio
import mcp_types as types
from mcp.client import Client, MCPMessage, SendNext
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import (
    ConnectionClosedError,
    MCPError,
    RequestTimeoutError,
    SessionNotFoundError,
)
from pydantic import ValidationError

from shelfscope.calls.attempt import Attempt, outcome_unknown
from shelfscope.core.errors import E_TOOL_FAILED, AxError
from shelfscope.core.jsontext import Record
from shelfscope.core.keys import IdemGuard
from shelfscope.mcp.http_replies import HttpReplies
from shelfscope.mcp.launch import Launch
from shelfscope.mcp.peer import Listener, Offer, SessionExpired, Transport
from shelfscope.mcp.server_log import Channel
from shelfscope.mcp.stdio import stdio
from shelfscope.sources.plan import ServerSpec

KEY_IN_META = "shelfscope/idempotency-key"
MOST_PAGES = 1000
_MOST_QUESTIONS = 10
_SECONDS_FOR_EXTRAS = 3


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
    """`stale` is set when the list of tools must be fetched, `ended` when the server is gone.

    `grace` is the seconds that a process gets to exit by itself.
    """

    def __init__(
        self, spec: ServerSpec, launch: Launch, way: Transport, listener: Listener
    ) -> None:
        self.stale = asyncio.Event()
        self.ended = asyncio.Event()
        self.grace = 2.0
        self.replies = HttpReplies()
        self._spec, self._launch, self._way, self._listener = spec, launch, way, listener
        self._warn = listener.warn
        self._client: Client

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        self._client = Client(
            self._watched(),
            mode="legacy" if self._way.is_legacy else "auto",
            message_handler=self._on_message,
            middleware=[_keep_raw],
            client_info=types.Implementation(name="shelfscope", version=version("shelfscope")),
            elicitation_callback=self._elicit if self._listener.ask_user else None,
            log_level="debug",
            validate_tool_results=False,
            cache=None,
        )
        async with self._client, anyio.create_task_group() as tasks:
            await tasks.start(self._listen)
            yield
            tasks.cancel_scope.cancel()

    def _transport(self) -> AbstractAsyncContextManager[Any]:
        launch, listener = self._launch, self._listener
        if not launch.url:
            return stdio(launch, self._spec.cwd, listener.log, lambda: self.grace)
        from shelfscope.mcp.web import over_http

        return over_http(
            launch,
            self._way.is_sse,
            self._spec.connect_timeout_ms / 1000,
            self.replies,
            listener.sign_in,
        )

    @contextlib.asynccontextmanager
    async def _watched(self) -> AsyncIterator[Any]:
        """Messages are relayed, to log them, and since the SDK tells nobody of an idle death."""
        arrived, reading = anyio.create_memory_object_stream[Any](0)
        writing, to_send = anyio.create_memory_object_stream[Any](0)
        closed = anyio.BrokenResourceError, anyio.ClosedResourceError

        async def inward(source: Any) -> None:
            with arrived, contextlib.suppress(*closed):
                async for message in source:
                    self._log(Channel.RECEIVED, message)
                    if isinstance(message, ValueError) and not self._launch.url:
                        self._warn(
                            "it writes other text than JSON-RPC to stdout, which hosts may reject",
                            "Make it write banners and logs to stderr.",
                            "stdout",
                        )
                    else:
                        await arrived.send(message)
            self.end()

        async def outward(sink: Any) -> None:
            with to_send, contextlib.suppress(*closed):
                async for message in to_send:
                    self._log(Channel.SENT, message)
                    await sink.send(message)

        async with self._transport() as (source, sink), anyio.create_task_group() as tasks:
            tasks.start_soon(inward, source)
            tasks.start_soon(outward, sink)
            with reading, writing:
                yield reading, writing
            tasks.cancel_scope.cancel()

    def end(self) -> None:
        self.ended.set()
        self.stale.set()

    def _log(self, channel: Channel, message: Any) -> None:
        text = str(message)
        if not isinstance(message, Exception):
            text = json.dumps(
                message.message.model_dump(by_alias=True, exclude_unset=True, exclude={"jsonrpc"}),
                ensure_ascii=False,
            )
        self._listener.log.add(channel, text)

    async def _elicit(self, context: object, params: Any) -> types.ElicitResult:
        assert self._listener.ask_user
        message = " ".join(filter(None, [params.message, getattr(params, "url", "")]))
        answer = await self._listener.ask_user(
            self._spec.label, message, getattr(params, "requested_schema", {})
        )
        return types.ElicitResult(
            action="decline" if answer is None else "accept", content=answer or None
        )

    @property
    def greeting(self) -> Offer:
        return Offer(self._client.protocol_version, self._client.instructions or "")

    async def offer(self) -> Offer:
        """A list that fails or is slow is left out, and the log says why."""
        client, can = self._client, self._client.server_capabilities
        found: dict[str, list[Record]] = {"resources": [], "resource_templates": [], "prompts": []}
        with anyio.move_on_after(_SECONDS_FOR_EXTRAS):
            for kind, items in found.items():
                has_more, cursor = bool(can.prompts if kind == "prompts" else can.resources), None
                with contextlib.suppress(MCPError, ValidationError):
                    while has_more:
                        page = await getattr(client, f"list_{kind}")(cursor=cursor)
                        items += [
                            item.model_dump(mode="json", by_alias=True, exclude_none=True)
                            for item in getattr(page, kind)
                        ]
                        has_more, cursor = page.next_cursor not in (None, cursor), page.next_cursor
        return self.greeting._replace(
            resources=found["resources"] + found["resource_templates"], prompts=found["prompts"]
        )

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
                self._warn("its list of tools repeats a cursor or never ends", fix, "cursor")
                return tools + [tool for tool in page if tool not in tools]
            tools += page
            if not isinstance(cursor, str):
                return tools
            cursors.add(cursor)

    async def call(
        self, guard: IdemGuard, attempt: Attempt, name: str, timeout_ms: int
    ) -> dict[str, Any]:
        """Send `attempt` to the tool that the server knows as `name`. May raise SessionExpired."""
        args, key = attempt.allowed_by(guard).args, str(guard.key)
        results: list[dict[str, Any]] = []
        _results.set(results)
        with self.replies.watching(key):
            try:
                await self._send(name, args, key, timeout_ms)
            except ValidationError:
                pass
            except RequestTimeoutError:
                raise outcome_unknown(name, f"it gave no answer within {timeout_ms:,} ms") from None
            except SessionNotFoundError:
                raise SessionExpired from None
            except Exception as error:
                raise self._failure(name, error, self.replies.unreadable(key)) from None
            finally:
                self._listener.progress("")
        if not results:
            raise outcome_unknown(name, "its answer could not be read")
        if results[-1].get("resultType") == "input_required":
            raise outcome_unknown(
                name, "it wants more input, which only the app's console can give"
            )
        return results[-1]

    async def _send(self, name: str, args: Any, key: str, timeout_ms: int) -> None:
        """The session never sends a call again. This does, only with the user's answers."""

        async def progress(progress: float, total: float | None, message: str | None) -> None:
            self._listener.progress(
                f"{progress:g}{f' of {total:g}' if total else ''} {message or ''}".strip()
            )

        more: dict[str, Any] = {"meta": {KEY_IN_META: key}, "allow_input_required": True}
        for _ in range(_MOST_QUESTIONS):
            result = await self._client.session.call_tool(
                name, args, timeout_ms / 1000, progress, **more
            )
            questions = getattr(result, "input_requests", None) or {}
            can_answer = self._listener.ask_user and all(
                isinstance(q, types.ElicitRequest) for q in questions.values()
            )
            if not questions or not can_answer:
                return
            answers = {
                label: await self._elicit(None, asked.params) for label, asked in questions.items()
            }
            more |= {
                "input_responses": answers,
                "request_state": getattr(result, "request_state", None),
            }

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
