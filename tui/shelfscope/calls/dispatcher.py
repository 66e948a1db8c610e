"""The Catalog inside an agent's loop. The library, the Console, `serve` and `try` all use it."""

import asyncio
import inspect
import json
import queue
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

from shelfscope.base.errors import E_TOOL_FAILED, AxError, invalid, nearest
from shelfscope.base.text import clip
from shelfscope.calls.attempt import Attempt, NothingHappened, outcome_unknown
from shelfscope.calls.pipeline import Pipeline
from shelfscope.calls.store import Store
from shelfscope.catalog.keys import LAST_SEQ, IdemGuard
from shelfscope.catalog.values import ToolCall
from shelfscope.prompts.dialects import DIALECTS, in_dialect
from shelfscope.sources.snapshot import Snapshot
from shelfscope.sources.tools.definitions import ToolDoc

# Runs a blocking function away from the event loop.
_Offload = Callable[[Callable[[], object]], Awaitable[object]]


@dataclass(frozen=True)
class ToolResult:
    """What to send the model."""

    text: str
    is_error: bool
    # "granted", "duplicate", "refused" or "unknown". A call that is held back is "refused".
    outcome: str
    # The position of an earlier call with the same action.
    repeats: int | None = None
    # Whether this position already had a different call.
    diverges: bool = False


class NoServers:
    """The runner of a Dispatcher that connects to no MCP server."""

    def is_connected(self, label: str) -> bool:
        return False

    async def run(self, guard: IdemGuard, attempt: Attempt, tool: ToolDoc) -> object:
        raise NotImplementedError("the pipeline refuses a call to a server that is not connected")


def _run_id(run: UUID | str | None) -> UUID:
    try:
        return uuid4() if run is None else UUID(str(run))
    except ValueError:
        return uuid5(NAMESPACE_URL, f"shelfscope:run:{run!a}")


class Dispatcher:
    """Gives a model its prompt, and answers its calls. Each call is claimed before it runs.

    `handlers` maps a tool's name to a function, plain or async, that takes the arguments and
    returns text or JSON. A call at the same `run` and `seq` gets the stored answer, in any process.
    A call that may repeat an action which the model does not know about is held back once.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        handlers: Mapping[str, Callable[[Any], object]] | None = None,
        run: UUID | str | None = None,
    ) -> None:
        self.run, self._snapshot, self._handlers = _run_id(run), snapshot, dict(handlers or {})
        self._pipeline = Pipeline(Store(), NoServers(), "dispatcher", for_a_model=True)
        tools = (
            [entry.name for entry in snapshot.entries if entry.kind == "tool"] if handlers else []
        )
        for name in self._handlers.keys() - tools:
            recovery = "Name each handler after a tool in a manifest."
            raise invalid(
                "add a handler", f"no tool is named {name!r}", recovery, nearest(name, tools)
            )

    def system(self) -> str:
        """The Resident segment, for the system prompt."""
        return self._snapshot.view.render()

    def tools(self, dialect: str = "anthropic") -> list[dict[str, Any]]:
        """`tool_defs` in a provider's shape."""
        if dialect not in DIALECTS:
            recovery = f"Use one of: {', '.join(DIALECTS)}."
            raise invalid("list the tools", f"{dialect!r} is not a dialect", recovery)
        return [in_dialect(tool, dialect) for tool in self._snapshot.view.tool_defs()]

    def handle(self, call: ToolCall, seq: int | None = None) -> ToolResult:
        """`seq` is the call's position in the run, by default the next. A failure is a result.

        A plain handler runs on the caller's thread, while the pipeline waits on another.
        """
        jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        result: Future[ToolResult] = Future()

        def on_callers_thread(function: Callable[[], object]) -> Awaitable[object]:
            done: Future[object] = Future()
            jobs.put(partial(_complete, done, function, call.name))
            return asyncio.wrap_future(done)

        def run_pipeline() -> None:
            handling = self._handle(call, seq, on_callers_thread)
            try:
                _complete(result, partial(asyncio.run, handling), call.name)
            finally:
                jobs.put(None)

        # The call counts as sent from now, however long its thread takes to start.
        with self._pipeline.holds(self.run).sending(call, seq):
            threading.Thread(target=run_pipeline, daemon=True).start()
            while job := jobs.get():
                job()
            return result.result()

    async def handle_async(self, call: ToolCall, seq: int | None = None) -> ToolResult:
        """Like `handle`. A plain handler runs on a worker thread."""
        return await self._handle(call, seq, asyncio.to_thread)

    async def _handle(self, call: ToolCall, seq: int | None, offload: _Offload) -> ToolResult:
        if seq is not None and not (type(seq) is int and 0 <= seq <= LAST_SEQ):
            raise invalid("handle a call", f"{seq!r} is not a call number", "Count calls from 0.")
        handlers = {n: partial(_run_handler, n, h, offload) for n, h in self._handlers.items()}
        attempt = await self._pipeline.call(self._snapshot, self.run, call, seq, handlers=handlers)
        answer = str(attempt.error) if attempt.error else attempt.answer
        text = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
        is_error = attempt.error is not None
        return ToolResult(text, is_error, str(attempt.outcome), attempt.repeats, attempt.diverges)


class PipelineDispatcher(Dispatcher):
    """For shelfscope's own callers, which bring their store and servers, and want every stage."""

    def __init__(self, snapshot: Snapshot, pipeline: Pipeline, run: UUID | None = None) -> None:
        super().__init__(snapshot, run=run)
        self._pipeline = pipeline

    async def attempt(
        self,
        asked: ToolCall | str,
        seq: int | None = None,
        on_claim: Callable[[Attempt], None] = lambda attempt: None,
        unchecked: bool = False,
    ) -> Attempt:
        """`asked` may be a line in the console's syntax."""
        return await self._pipeline.call(
            self._snapshot, self.run, asked, seq, on_claim, unchecked=unchecked
        )


def _complete(future: "Future[Any]", function: Callable[[], object], tool: str) -> None:
    try:
        future.set_result(function())
    except Exception as error:
        future.set_exception(error)
    except BaseException:
        future.set_exception(outcome_unknown(tool, "it was interrupted"))
        raise


async def _run_handler(
    name: str, handler: Callable[[Any], object], offload: _Offload, args: Any
) -> object:
    """The answer as plain JSON, so that a retry gets the same text. An exception is a failure."""
    try:
        # The handler gets a copy, because the call's own arguments are stored.
        answer = await offload(partial(handler, json.loads(json.dumps(args))))
        answer = await answer if inspect.isawaitable(answer) else answer
    except (AxError, NothingHappened):
        raise
    except Exception as error:
        subject = clip(f"{type(error).__name__}: {error}", 2000)
        recovery = "It may have acted before it failed. Check its effect, and fix the cause."
        raise AxError(E_TOOL_FAILED, f"finish {name}", subject, recovery) from error
    try:
        return json.loads(json.dumps(answer, default=str))
    except (TypeError, ValueError, RecursionError):
        return str(answer)
