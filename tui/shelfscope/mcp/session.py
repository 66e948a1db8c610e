"""A client session with one MCP server, on the official SDK. The import takes over a second."""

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

from shelfscope.base.errors import E_TOOL_FAILED, AxError
from shelfscope.base.jsontext import Record
from shelfscope.calls.attempt import Attempt, outcome_unknown
from shelfscope.catalog.keys import IdemGuard
from shelfscope.mcp.http_replies import HttpReplies
from shelfscope.mcp.launch import Launch
from shelfscope.mcp.server_log import Channel
from shelfscope.mcp.session_types import ServerDetails, SessionCallbacks, SessionExpired, Transport
from shelfscope.mcp.stdio import stdio
from shelfscope.sources.plan import ServerSpec

KEY_IN_META = "shelfscope/idempotency-key"
_MAX_PAGES = 1000
_MAX_INPUT_ROUNDS = 10
_DETAILS_TIMEOUT_SECONDS = 3


# With no handler, logging writes the SDK's tracebacks over the screen.
for _name in ("mcp", "client", "httpx2", "httpcore2"):
    logging.getLogger(_name).addHandler(logging.NullHandler())

_results: ContextVar[list[dict[str, Any]]] = ContextVar("results")


async def _keep_raw(message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
    """Keep the raw result: the SDK rejects a list for one bad tool, and drops unknown fields."""
    result = await send(message)
    if message.method in ("tools/list", "tools/call"):
        _results.get([]).append(result)
    return result


class Session:
    """One open connection to a server.

    `stale` is set when the tool list must be fetched again, and `ended` when the connection closes.
    `grace` is how many seconds the process gets to exit before it is stopped.
    """

    def __init__(
        self, spec: ServerSpec, launch: Launch, transport: Transport, callbacks: SessionCallbacks
    ) -> None:
        self.stale = asyncio.Event()
        self.ended = asyncio.Event()
        self.grace = 2.0
        self.replies = HttpReplies()
        self._spec, self._launch, self._transport, self._callbacks = (
            spec,
            launch,
            transport,
            callbacks,
        )
        self._warn = callbacks.warn
        self._client: Client

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        self._client = Client(
            self._relayed(),
            mode="legacy" if self._transport.is_legacy else "auto",
            message_handler=self._on_message,
            middleware=[_keep_raw],
            client_info=types.Implementation(name="shelfscope", version=version("shelfscope")),
            elicitation_callback=self._elicit if self._callbacks.ask_user else None,
            log_level="debug",
            validate_tool_results=False,
            cache=None,
        )
        async with self._client, anyio.create_task_group() as tasks:
            await tasks.start(self._subscribe)
            yield
            tasks.cancel_scope.cancel()

    def _open_transport(self) -> AbstractAsyncContextManager[Any]:
        launch, callbacks = self._launch, self._callbacks
        if not launch.url:
            return stdio(launch, self._spec.cwd, callbacks.log, lambda: self.grace)
        from shelfscope.mcp.http_transport import over_http

        return over_http(
            launch,
            self._transport.is_sse,
            self._spec.connect_timeout_ms / 1000,
            self.replies,
            callbacks.sign_in,
        )

    @contextlib.asynccontextmanager
    async def _relayed(self) -> AsyncIterator[Any]:
        """Relay messages to log them, and to notice an idle server's exit, which the SDK hides."""
        arrived, reading = anyio.create_memory_object_stream[Any](0)
        writing, to_send = anyio.create_memory_object_stream[Any](0)
        closed = anyio.BrokenResourceError, anyio.ClosedResourceError

        async def relay_incoming(source: Any) -> None:
            with arrived, contextlib.suppress(*closed):
                async for message in source:
                    self._log(Channel.RECEIVED, message)
                    if isinstance(message, ValueError) and not self._launch.url:
                        self._warn(
                            "it writes text that is not JSON-RPC to stdout, which hosts may reject",
                            "Make it write banners and logs to stderr.",
                            "stdout",
                        )
                    else:
                        await arrived.send(message)
            self.end()

        async def relay_outgoing(sink: Any) -> None:
            with to_send, contextlib.suppress(*closed):
                async for message in to_send:
                    self._log(Channel.SENT, message)
                    await sink.send(message)

        async with self._open_transport() as (source, sink), anyio.create_task_group() as tasks:
            tasks.start_soon(relay_incoming, source)
            tasks.start_soon(relay_outgoing, sink)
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
        self._callbacks.log.add(channel, text)

    async def _elicit(self, context: object, params: Any) -> types.ElicitResult:
        assert self._callbacks.ask_user
        message = " ".join(filter(None, [params.message, getattr(params, "url", "")]))
        answer = await self._callbacks.ask_user(
            self._spec.label, message, getattr(params, "requested_schema", {})
        )
        return types.ElicitResult(
            action="decline" if answer is None else "accept", content=answer or None
        )

    @property
    def handshake(self) -> ServerDetails:
        return ServerDetails(self._client.protocol_version, self._client.instructions or "")

    async def fetch_details(self) -> ServerDetails:
        """Fetch resources and prompts. A list that fails or is slow is skipped; see the log."""
        client, capabilities = self._client, self._client.server_capabilities
        found: dict[str, list[Record]] = {"resources": [], "resource_templates": [], "prompts": []}
        with anyio.move_on_after(_DETAILS_TIMEOUT_SECONDS):
            for kind, items in found.items():
                has_more, cursor = (
                    bool(capabilities.prompts if kind == "prompts" else capabilities.resources),
                    None,
                )
                with contextlib.suppress(MCPError, ValidationError):
                    while has_more:
                        page = await getattr(client, f"list_{kind}")(cursor=cursor)
                        items += [
                            item.model_dump(mode="json", by_alias=True, exclude_none=True)
                            for item in getattr(page, kind)
                        ]
                        has_more, cursor = page.next_cursor not in (None, cursor), page.next_cursor
        return self.handshake._replace(
            resources=found["resources"] + found["resource_templates"], prompts=found["prompts"]
        )

    async def fetch(self, kind: str, name: str, arguments: Record) -> Record:
        """Read a `resource` by its URI, or get a `prompt`. Raises an AxError."""
        # A prompt's arguments are always text.
        texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in arguments.items()}
        try:
            with anyio.fail_after(self._spec.timeout_ms / 1000):
                result = await (
                    self._client.get_prompt(name, texts)
                    if kind == "prompt"
                    else self._client.read_resource(name)
                )
        except Exception as error:
            cause = self._launch.redact(str(error) or "the server gave no answer in time")
            recovery = f"Check the {kind}'s name and arguments, and the server's log."
            raise AxError(E_TOOL_FAILED, f"get the {kind} {name}", cause, recovery) from None
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.stale.set()

    async def _subscribe(self, task_status: Any) -> None:
        """Since 2026-07-28 a server sends change notifications only to a subscribed client."""
        task_status.started()
        tools = self._client.server_capabilities.tools
        with contextlib.suppress(ListenNotSupportedError, MCPError):
            while tools and tools.list_changed:
                with contextlib.suppress(SubscriptionLost):
                    async with self._client.listen(tools_list_changed=True) as events:
                        # The list may have changed before the subscription began.
                        self.stale.set()
                        async for _ in events:
                            self.stale.set()
                await anyio.sleep(1)

    async def list_tools(self) -> list[Any]:
        """The tools from all pages, exactly as the server sent them."""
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
                raise ValueError("its response to tools/list has no `tools` array")
            cursor = pages[-1].get("nextCursor")
            if isinstance(cursor, str) and (cursor in cursors or len(cursors) >= _MAX_PAGES):
                fix = "Fix the server's `nextCursor`. Until then, tools may be missing."
                self._warn("its tool list repeats a cursor or never ends", fix, "cursor")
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
                self._callbacks.progress("")
        if not results:
            raise outcome_unknown(name, "its answer could not be read")
        if results[-1].get("resultType") == "input_required":
            raise outcome_unknown(
                name, "it needs more input, which only the app's console can give"
            )
        return results[-1]

    async def _send(self, name: str, args: Any, key: str, timeout_ms: int) -> None:
        """Send the call. It is sent again only to deliver the user's answers to the server."""

        async def progress(progress: float, total: float | None, message: str | None) -> None:
            self._callbacks.progress(
                f"{progress:g}{f' of {total:g}' if total else ''} {message or ''}".strip()
            )

        options: dict[str, Any] = {"meta": {KEY_IN_META: key}, "allow_input_required": True}
        for _ in range(_MAX_INPUT_ROUNDS):
            result = await self._client.session.call_tool(
                name, args, timeout_ms / 1000, progress, **options
            )
            questions = getattr(result, "input_requests", None) or {}
            can_answer = self._callbacks.ask_user and all(
                isinstance(q, types.ElicitRequest) for q in questions.values()
            )
            if not questions or not can_answer:
                return
            answers = {
                label: await self._elicit(None, asked.params) for label, asked in questions.items()
            }
            options |= {
                "input_responses": answers,
                "request_state": getattr(result, "request_state", None),
            }

    def _failure(self, name: str, error: Exception, unreadable: str | None) -> AxError:
        """A call has failed only if the server says so. After any other error it is unknown."""
        if isinstance(error, ConnectionClosedError):
            why = "the connection dropped after the call was sent"
        elif not isinstance(error, MCPError):
            why = f"the call was interrupted: {error}"
        elif unreadable or error.code == types.PARSE_ERROR:
            why = f"no readable answer came back: {unreadable or error.message}"
        else:
            message = self._launch.redact(error.message)
            subject = f"the server answered with error {error.code}: {message}"
            return AxError(
                E_TOOL_FAILED,
                f"finish {name}",
                subject,
                "Fix the cause that the server's error names.",
            )
        return outcome_unknown(name, self._launch.redact(why))
