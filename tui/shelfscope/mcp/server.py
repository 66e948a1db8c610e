"""One server, from starting it to its end."""

import asyncio
import importlib
import re
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from shelfscope.core.jsontext import dig, text_of
from shelfscope.core.log import log
from shelfscope.core.text import clip
from shelfscope.mcp.launch import CannotStart, Launch, prepare
from shelfscope.mcp.peer import AskUser, Listener, Offer, Transport
from shelfscope.mcp.server_log import Channel, ServerLog
from shelfscope.mcp.server_state import ServerState
from shelfscope.sources.findings import Finding, Severity
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.snapshot import ServerListing
from shelfscope.sources.tools.manifests import live_manifest

if TYPE_CHECKING:
    from shelfscope.mcp.conversation import Conversation

_SECONDS_BETWEEN_LISTS = 0.5
_SECONDS_TO_SIGN_IN = 300
_FIRST_WITHOUT_HANDSHAKE = "2026-07-28"
_NODES_ERROR = re.compile(r"\w*Error\b.*: ")
_HTTP_FIXES = {
    401: "It wants a sign-in or a token. Give an `Authorization` header, or check the one given.",
    403: "The token is not allowed here. Check its scopes.",
    405: "Nothing at this URL takes MCP's requests. Check its path, such as /mcp or /sse.",
}


def _last_words(stderr: str) -> str:
    """Its last two lines. Node.js puts its error above a stack and a footer, so that goes first."""
    lines = stderr.strip().split("\n")
    errors = [line for line in lines[-60:-2] if _NODES_ERROR.match(line)]
    if errors and any(line.startswith("Node.js v") for line in lines[-2:]):
        return f"{errors[-1]} … {' '.join(lines[-2:]).strip()}"
    return " ".join(lines[-2:])


class ConnectionCallbacks(NamedTuple):
    """Whoever connects servers. `notice` takes a sentence for the user."""

    on_change: Callable[[], None] = lambda: None
    notice: Callable[[str], None] = lambda text: None
    ask_user: AskUser | None = None


class Server:
    """One attempt to connect. It keeps the log of `before`, and its list until a new one comes."""

    def __init__(
        self, spec: ServerSpec, owner: ConnectionCallbacks, before: "Server | None" = None
    ) -> None:
        self.spec, self.started = spec, time.time()
        self.state = ServerState.CONNECTING
        self.tools: list[Any] | None = None
        self.live: ServerListing = ServerListing(before.live.manifest if before else None)
        self.log: ServerLog = before.log if before else ServerLog()
        self.way: Transport = before.way if before else Transport(is_sse=spec.transport == "sse")
        self.offer, self.progress = Offer(), ""
        self.settled = asyncio.Event()
        self.conversation: Conversation | None = None
        self._owner, self._launch = owner, Launch([], "", {}, {}, [])
        self._tried: Conversation | None = None
        self._stop: Callable[[], object] = lambda: self._task.cancel()
        self._task = asyncio.create_task(self._live(before))

    async def close(self, grace: float | None = None) -> None:
        if self._tried and grace is not None:
            self._tried.grace = grace
        self._stop()
        await asyncio.wait([self._task])
        self.settled.set()

    def stderr(self) -> str:
        """The end of what the server has written there."""
        return self.log.stderr(self.started)

    def _find(self, severity: Severity, code: str, what: str, fix: str, *topic: str) -> None:
        message = f"the server {self.spec.label!r}: {self._launch.redact(what)}"
        file, line, subject = self.spec.file, self.spec.line, (self.spec.label, *topic)
        finding = Finding(severity, code, file, line, message, fix, subject=subject)
        if finding not in self.live.findings:
            self.live = self.live._replace(findings=(*self.live.findings, finding))
            self.log.add(Channel.OURS, what)
            self._owner.on_change()

    async def _live(self, before: "Server | None") -> None:
        try:
            if before:
                await asyncio.shield(before.close(grace=0.1))
                before = None
            self.started, self._launch = time.time(), prepare(self.spec)
            self.log.redact = self._launch.redact
            # Off the event loop, or the screen would stand still for the length of the import.
            await asyncio.to_thread(importlib.import_module, "shelfscope.mcp.conversation")
            await self._converse_in_any_way()
        except Exception as error:
            log.debug("the server %r failed with %s", self.spec.label, type(error).__name__)
            self.state = ServerState.FAILED
            self._find(Severity.ERROR, "server-failed", *self._explain(error))
            if self.settled.is_set():
                self._owner.notice(self.live.findings[-1].message)
        finally:
            self.conversation = None
            self.settled.set()

    async def _converse_in_any_way(self) -> None:
        """Older servers die of `server/discover`, or speak only SSE. The first error is raised."""
        errors, first_way = [], self.way
        while True:
            try:
                return await self._converse()
            except Exception as error:
                if self.tools is not None or isinstance(error, TimeoutError):
                    raise
                errors.append((error, self._tried))
            refusal = self._tried and self._tried.replies.refusal
            if not self.spec.url and not self.way.is_legacy:
                self.way = Transport(is_legacy=True)
            elif (
                refusal
                and refusal[0] in (400, 404, 405)
                and not self.way.is_sse
                and not self.spec.transport
            ):
                self.way = Transport(is_legacy=True, is_sse=True)
            else:
                self.way, self._tried = first_way, errors[0][1]
                raise errors[0][0]
            self.log.add(Channel.OURS, "trying again in the older way")

    async def _converse(self) -> None:
        import anyio

        from shelfscope.mcp.conversation import Conversation

        def sign_in(url: str) -> None:
            scope.deadline += _SECONDS_TO_SIGN_IN
            self._owner.notice(f"{self.spec.label} wants you to sign in, in your browser: {url}")

        def progress(words: str) -> None:
            if words != self.progress:
                self.progress = words
                self._owner.on_change()

        warn = partial(self._find, Severity.WARNING, "server-noise")
        listener = Listener(self.log, warn, sign_in, progress, self._owner.ask_user)
        self._tried = conversation = Conversation(self.spec, self._launch, self.way, listener)
        patience = self.spec.connect_timeout_ms / 1000
        # A process is ended cleanly under a cancel scope, but not under Task.cancel.
        with anyio.move_on_after(patience) as scope:
            self._stop = scope.cancel
            async with conversation.opened():
                while not conversation.ended.is_set():
                    scope.deadline = anyio.current_time() + patience
                    self._listed(await conversation.list_tools(), conversation)
                    scope.deadline = float("inf")
                    if not self.settled.is_set():
                        self.offer = await conversation.offer()
                        self.settled.set()
                    with anyio.move_on_after(_SECONDS_BETWEEN_LISTS):
                        await conversation.ended.wait()
                    await conversation.stale.wait()
                    conversation.stale.clear()
                self.conversation = None
        if conversation.ended.is_set() and not scope.cancel_called:
            raise ConnectionError("the connection closed")
        if anyio.current_time() >= scope.deadline:
            raise TimeoutError

    def _listed(self, tools: list[Any], conversation: "Conversation") -> None:
        self.conversation, self.state = conversation, ServerState.CONNECTED
        self.way = self.way._replace(
            is_legacy=conversation.greeting.protocol < _FIRST_WITHOUT_HANDSHAKE
        )
        if tools != self.tools:
            self.tools = tools
            offered = [tool for tool in tools if self.spec.offers(text_of(dig(tool, "name")))]
            manifest = live_manifest(offered, self.spec.label, self.spec.file, self.spec.line)
            self.live = self.live._replace(manifest=manifest)
            self._owner.on_change()

    def _explain(self, error: BaseException) -> tuple[str, str]:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, CannotStart):
            return error.args[0], error.args[1]
        if isinstance(error, TimeoutError):
            what = f"it gave no answer within {self.spec.connect_timeout_ms:,} ms"
            return what, "Connect again, or raise its `connect_timeout_ms`."
        what = "it stopped" if self.settled.is_set() else "it could not be connected"
        where = "its URL and headers" if self.spec.url else "its command and its stderr"
        fix = f"Check {where}, then connect again."
        cause = str(error.__cause__ or error) or type(error).__name__
        if self._tried and self._tried.replies.refusal and self.tools is None:
            status, said = self._tried.replies.refusal
            return f"{what} ({said}: {clip(cause, 200)})", _HTTP_FIXES.get(status, fix)
        said = _last_words(self.stderr())
        return f"{what} ({cause})" + f"; its stderr ends: {clip(said, 300)}" * bool(said), fix
