"""The life cycle of one MCP server: start, connect, list tools, stop."""

import asyncio
import importlib
import sqlite3
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from shelfscope.base.errors import E_TOOL_UNAVAILABLE, AxError
from shelfscope.base.findings import Finding, Severity
from shelfscope.base.jsontext import Record, dig, text_of
from shelfscope.base.log import log
from shelfscope.base.own_folders import in_state
from shelfscope.base.redaction import Redactor
from shelfscope.base.text import clip
from shelfscope.mcp.crashes import crash_site, error_summary
from shelfscope.mcp.launch import CannotStart, Launch, prepare
from shelfscope.mcp.server_log import Channel, ServerLog
from shelfscope.mcp.server_state import ServerState
from shelfscope.mcp.session_types import AskUser, ServerDetails, SessionCallbacks, Transport
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import ServerListing
from shelfscope.sources.tools.manifests import live_manifest

if TYPE_CHECKING:
    from shelfscope.mcp.session import Session

_RELIST_INTERVAL_SECONDS = 0.5
_SIGN_IN_TIMEOUT_SECONDS = 300
_FIRST_PROTOCOL_WITHOUT_HANDSHAKE = "2026-07-28"
_HTTP_FIXES = {
    401: "The server needs authentication. Add or correct `Authorization` in `headers`.",
    403: "The token is not allowed here. Check its scopes.",
    405: "This URL does not accept MCP requests. Check the path in `url`, such as /mcp or /sse.",
}


class ConnectionCallbacks(NamedTuple):
    """Callbacks for connection events. `notice` takes a message for the user."""

    on_change: Callable[[], None] = lambda: None
    notice: Callable[[str], None] = lambda text: None
    ask_user: AskUser | None = None


class Server:
    """One connection to a server. `settled` is set once it has listed its tools or failed.

    After a restart it continues the log of `previous`, and keeps those tools until it has its own.
    """

    def __init__(
        self, spec: ServerSpec, callbacks: ConnectionCallbacks, previous: "Server | None" = None
    ) -> None:
        self.spec, self.started = spec, time.time()
        self.state = ServerState.CONNECTING
        self.tools: list[Any] | None = None
        self.live: ServerListing = ServerListing(previous.live.manifest if previous else None)
        self.log: ServerLog = previous.log if previous else ServerLog()
        self.way: Transport = (
            previous.way if previous else Transport(is_sse=spec.transport == "sse")
        )
        self.has_timed_out = False
        self.offer, self.progress = ServerDetails(), ""
        self.settled = asyncio.Event()
        self.session: Session | None = None
        self._callbacks, self._launch = callbacks, Launch([], "", {}, {}, Redactor(), spec.oauth)
        self._last_session: Session | None = None
        self._stop: Callable[[], object] = lambda: self._task.cancel()
        self._task = asyncio.create_task(self._run(previous))

    async def close(self, grace: float | None = None) -> None:
        if self._last_session and grace is not None:
            self._last_session.grace = grace
        self._stop()
        await asyncio.wait([self._task])
        self.settled.set()

    def stderr(self) -> str:
        """The server's recent error output."""
        return self.log.stderr(self.started)

    async def fetch(self, kind: str, name: str, arguments: Record) -> Record:
        """Read a `resource` or get a `prompt`, as the server sent it. Raises an AxError."""
        if self.session is None:
            raise AxError(
                E_TOOL_UNAVAILABLE,
                f"get {name}",
                "its server is not connected",
                "Connect it again.",
            )
        return await self.session.fetch(kind, name, arguments)

    def _report(
        self,
        severity: Severity,
        code: str,
        problem: str,
        fix: str,
        *topic: str,
        at: tuple[str, int] | None = None,
    ) -> None:
        message = f"the server {self.spec.label!r}: {self._launch.redact(problem)}"
        (file, line), subject = at or (self.spec.file, self.spec.line), (self.spec.label, *topic)
        finding = Finding(severity, code, file, line, message, fix, subject=subject)
        if finding not in self.live.findings:
            self.live = self.live._replace(findings=(*self.live.findings, finding))
            self.log.add(Channel.OURS, problem)
            self._callbacks.on_change()

    async def _run(self, previous: "Server | None") -> None:
        try:
            if previous:
                await asyncio.shield(previous.close(grace=0.1))
                previous = None
            self.started, self._launch = time.time(), await prepare(self.spec)
            self.log.redact = self._launch.redact
            # Import in a thread, so that the UI does not freeze.
            await asyncio.to_thread(importlib.import_module, "shelfscope.mcp.session")
            await self._connect_with_fallbacks()
        except Exception as error:
            log.debug("the server %r failed with %s", self.spec.label, type(error).__name__)
            self.state = ServerState.FAILED
            problem, fix = self._explain(error)
            site = None if self.has_timed_out else crash_site(self.stderr(), self.spec.cwd)
            fix = "Fix the error at this line of its source." if site else fix
            self._report(Severity.ERROR, "server-failed", problem, fix, at=site)
            if self.settled.is_set():
                self._callbacks.notice(self.live.findings[-1].message)
        finally:
            self.session = None
            self.settled.set()

    async def _connect_with_fallbacks(self) -> None:
        """Older servers crash on `server/discover` or support only SSE. Raises the first error."""
        errors, first_transport = [], self.way
        while True:
            try:
                return await self._run_session()
            except Exception as error:
                if self.tools is not None or isinstance(error, TimeoutError):
                    raise
                errors.append((error, self._last_session))
            last_error = self._last_session and self._last_session.replies.last_error
            if not self.spec.url and not self.way.is_legacy:
                self.way = Transport(is_legacy=True)
            elif (
                last_error
                and last_error[0] in (400, 404, 405)
                and not self.way.is_sse
                and not self.spec.transport
            ):
                self.way = Transport(is_legacy=True, is_sse=True)
            else:
                self.way, self._last_session = first_transport, errors[0][1]
                raise errors[0][0]
            self.log.add(Channel.OURS, "retrying with the older protocol")

    async def _run_session(self) -> None:
        import anyio

        from shelfscope.mcp.session import Session

        def sign_in(url: str) -> None:
            scope.deadline += _SIGN_IN_TIMEOUT_SECONDS
            self._callbacks.notice(
                f"{self.spec.label} needs you to sign in. Open this in your browser: {url}"
            )

        def progress(text: str) -> None:
            if text != self.progress:
                self.progress = text
                self._callbacks.on_change()

        warn = partial(self._report, Severity.WARNING, "server-noise")
        callbacks = SessionCallbacks(self.log, warn, sign_in, progress, self._callbacks.ask_user)
        self._last_session = session = Session(self.spec, self._launch, self.way, callbacks)
        timeout = self.spec.connect_timeout_ms / 1000
        # A cancel scope stops the process cleanly; Task.cancel does not.
        with anyio.move_on_after(timeout) as scope:
            self._stop = scope.cancel
            async with session.opened():
                while not session.ended.is_set():
                    scope.deadline = anyio.current_time() + timeout
                    self._update_tools(await session.list_tools(), session)
                    scope.deadline = float("inf")
                    if not self.settled.is_set():
                        self.offer = await session.fetch_details()
                        self.settled.set()
                    with anyio.move_on_after(_RELIST_INTERVAL_SECONDS):
                        await session.ended.wait()
                    await session.stale.wait()
                    session.stale.clear()
                self.session = None
        if session.ended.is_set() and not scope.cancel_called:
            raise ConnectionError("the connection closed")
        if anyio.current_time() >= scope.deadline:
            raise TimeoutError

    def _update_tools(self, tools: list[Any], session: "Session") -> None:
        self.session, self.state = session, ServerState.CONNECTED
        self.way = self.way._replace(
            is_legacy=session.handshake.protocol < _FIRST_PROTOCOL_WITHOUT_HANDSHAKE
        )
        if tools != self.tools:
            self.tools = tools
            offered = [tool for tool in tools if self.spec.offers(text_of(dig(tool, "name")))]
            manifest = live_manifest(offered, self.spec.label, self.spec.file, self.spec.line)
            self.live = self.live._replace(manifest=manifest)
            self._callbacks.on_change()

    def _explain(self, error: BaseException) -> tuple[str, str]:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, CannotStart):
            return error.args[0], error.args[1]
        for fault in (error, error.__cause__):
            if isinstance(fault, sqlite3.Error):
                file = in_state("oauth", "oauth.sqlite3")
                fix = "Check the disk's free space. If the file is damaged, delete it and sign in."
                return f"the sign-ins in {file} cannot be used ({fault})", fix
        if isinstance(error, TimeoutError):
            self.has_timed_out = True
            problem = f"it gave no answer within {self.spec.connect_timeout_ms:,} ms"
            return problem, "Connect again, or raise its `connect_timeout_ms`."
        problem = "it stopped" if self.settled.is_set() else "it could not be connected"
        where = "its `url` and `headers`" if self.spec.url else "its `command` and error output"
        fix = f"Check {where}, then connect again."
        cause = str(error.__cause__ or error) or type(error).__name__
        if self._last_session and self._last_session.replies.last_error and self.tools is None:
            status, status_line = self._last_session.replies.last_error
            return f"{problem} ({status_line}: {clip(cause, 200)})", _HTTP_FIXES.get(status, fix)
        summary = error_summary(self.stderr())
        return (
            f"{problem} ({cause})"
            + f"; its error output ends with: {clip(summary, 300)}" * bool(summary),
            fix,
        )
