"""The call pipeline behind `Dispatcher`.

It resolves a call, claims its idempotency key, runs the tool and stores the answer.
"""

import asyncio
import contextlib
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, Protocol
from uuid import UUID

from blake3 import blake3

from shelfscope.base import errors
from shelfscope.base.errors import AxError
from shelfscope.base.log import log
from shelfscope.base.text import clip
from shelfscope.calls.attempt import Attempt, NothingHappened, Outcome, outcome_unknown
from shelfscope.calls.door_actions import run_door
from shelfscope.calls.holding import Holds, Sending
from shelfscope.calls.result_notes import result_notes
from shelfscope.calls.store import Prompt, Store
from shelfscope.calls.syntax import our_name, parse_line
from shelfscope.catalog.entries import Effect
from shelfscope.catalog.keys import Duplicate, IdemGuard, IdemKey, claim
from shelfscope.catalog.tool_names import labelled
from shelfscope.catalog.values import ToolCall
from shelfscope.prompts.dialects import tools_text
from shelfscope.runs.model import answer_text, is_a_wrapper
from shelfscope.sources.snapshot import ServerListing, Snapshot
from shelfscope.sources.tools.definitions import ToolDoc


class Runner(Protocol):
    """Runs the tools of MCP servers."""

    def is_connected(self, label: str) -> bool: ...

    async def run(self, guard: IdemGuard, attempt: Attempt, tool: ToolDoc) -> object:
        """Raises an AxError, whose code is `E_TOOL_OUTCOME_UNKNOWN` if the tool may have run."""


# The caller's own functions, by tool. Each takes the arguments, and may raise an AxError.
Handlers = Mapping[str, Callable[[Any], Awaitable[object]]]


async def _always_confirm(attempt: Attempt) -> bool:
    return True


@dataclass
class Pipeline:
    """Runs each call at most once. `origin` is recorded with each run.

    `Dispatcher` and `serve` set `for_a_model`. Then there are no dry runs, names must be exact,
    and a call that may repeat an earlier action is held back.
    `confirm` is awaited before claiming a call to a server's tool that is not read-only.
    """

    store: Store
    runner: Runner
    origin: str
    for_a_model: bool = False
    confirm: Callable[[Attempt], Awaitable[bool]] = _always_confirm
    _prompt: tuple[Snapshot, Prompt] | None = field(default=None, init=False, repr=False)
    _holds: dict[UUID, Holds] = field(default_factory=dict, init=False, repr=False)

    def holds(self, run: UUID) -> Holds:
        """What decides whether a call of `run` is held back."""
        return self._holds.setdefault(run, Holds(self.store, run, self.origin == "serve"))

    async def call(
        self,
        snapshot: Snapshot,
        run: UUID,
        asked: ToolCall | str,
        seq: int | None = None,
        on_claim: Callable[[Attempt], None] = lambda attempt: None,
        *,
        unchecked: bool = False,
        handlers: Handlers = MappingProxyType({}),
    ) -> Attempt:
        """Run a call, or a line in the console's syntax. A failure is returned, not raised.

        `unchecked` sends a server's tool arguments that do not fit its schema.
        """
        with self.holds(run).sending(asked, seq) as sending:
            attempt = await asyncio.to_thread(
                self._resolve, snapshot, run, asked, seq, unchecked, handlers
            )
            if attempt.seq is not None:
                self.holds(run).place(sending, attempt.seq)
            return await self._claim_and_run(attempt, sending, snapshot, on_claim, handlers)

    async def _claim_and_run(
        self,
        attempt: Attempt,
        sending: Sending,
        snapshot: Snapshot,
        on_claim: Callable[[Attempt], None],
        handlers: Handlers,
    ) -> Attempt:
        if attempt.key is None or attempt.resolved is None:
            return attempt
        doc = snapshot.admitted["tool", attempt.resolved.name].doc
        assert isinstance(doc, ToolDoc) and doc.tool
        has_handler = doc.name in handlers
        is_real = has_handler or doc.label in snapshot.plan.servers
        acts = is_real and doc.tool.effect is not Effect.READ
        if acts and attempt.outcome is not Outcome.DUPLICATE and not await self.confirm(attempt):
            error = AxError(
                errors.E_GATE_DENIED, f"call {doc.name}", "you declined", "Nothing ran."
            )
            return await asyncio.to_thread(self._refuse, attempt, error)
        may_be_held = self.for_a_model and acts and not doc.is_idempotent
        claiming = asyncio.ensure_future(
            asyncio.to_thread(self._claim, attempt, sending if may_be_held else None, has_handler)
        )
        try:
            attempt, guard = await asyncio.shield(claiming)
        except asyncio.CancelledError:
            claiming.add_done_callback(self._record_never_sent)
            raise
        if guard is None:
            return attempt
        on_claim(attempt)
        started = time.perf_counter()
        try:
            attempt = await self._run_tool(guard, attempt, doc, snapshot, handlers)
        except asyncio.CancelledError:
            self._store_result(cancelled(attempt))
            raise
        log.debug("%r at position %s: %s", doc.name, attempt.seq, attempt.outcome)
        took_ms = round((time.perf_counter() - started) * 1000, 3)
        attempt = await asyncio.to_thread(self._store_result, replace(attempt, took_ms=took_ms))
        if isinstance(attempt.answer, dict) and not self.for_a_model:
            more = await asyncio.to_thread(tuple, result_notes(attempt.answer, doc))
            attempt = replace(attempt, remarks=(*attempt.remarks, *more))
        return attempt

    async def _run_tool(
        self,
        guard: IdemGuard,
        attempt: Attempt,
        doc: ToolDoc,
        snapshot: Snapshot,
        handlers: Handlers,
    ) -> Attempt:
        answer: object
        try:
            if doc.name in handlers:
                answer = await handlers[doc.name](attempt.allowed_by(guard).args)
                return replace(attempt, outcome=Outcome.GRANTED, answer=answer)
            if doc.label in snapshot.plan.servers:
                return _with_answer(attempt, await self.runner.run(guard, attempt, doc))
            if doc.name in snapshot.view.doors:
                answer = await asyncio.to_thread(run_door, guard, attempt, snapshot)
            else:
                answer = _dry_run(attempt.allowed_by(guard))
        except NothingHappened as cause:
            subject = clip(str(cause), 2000) or "its handler did not act"
            recovery = "Nothing happened, so it is safe to try again."
            failure = AxError(errors.E_TOOL_UNAVAILABLE, f"call {doc.name}", subject, recovery)
            return replace(attempt, error=failure, outcome=Outcome.REFUSED)
        except AxError as error:
            is_unknown = error.code == errors.E_TOOL_OUTCOME_UNKNOWN
            return replace(
                attempt, error=error, outcome=Outcome.UNKNOWN if is_unknown else Outcome.GRANTED
            )
        return replace(attempt, outcome=Outcome.GRANTED, answer=answer)

    def _record_never_sent(
        self, claiming: "asyncio.Future[tuple[Attempt, IdemGuard | None]]"
    ) -> None:
        if claiming.cancelled():
            return
        attempt, guard = claiming.result()
        if guard:
            error = AxError(
                errors.E_GATE_DENIED,
                f"call {attempt.call.name}",
                "it was cancelled, and never sent",
                "Nothing ran.",
            )
            self._store_result(replace(attempt, outcome=Outcome.REFUSED, error=error))

    def _prompt_of(self, snapshot: Snapshot) -> Prompt:
        if self._prompt is None or self._prompt[0] is not snapshot:
            catalog = snapshot.view
            pins = json.dumps(catalog.skill_pins())
            parts = (snapshot.mode.name, catalog.render(), tools_text(catalog), pins)
            self._prompt = snapshot, Prompt(*parts, blake3(json.dumps(parts).encode()).hexdigest())
        return self._prompt[1]

    def _resolve(
        self,
        snapshot: Snapshot,
        run: UUID,
        asked: ToolCall | str,
        seq: int | None,
        unchecked: bool,
        handlers: Handlers,
    ) -> Attempt:
        """Derive the call's key, or refuse the call. A key already claimed gives `duplicate`."""
        attempt = Attempt(run, seq, ToolCall("", "", asked) if isinstance(asked, str) else asked)
        workspace = snapshot.plan.root.encode(errors="replace").decode()
        try:
            seq = self.store.take_position(
                run, seq, self.origin, workspace, self._prompt_of(snapshot)
            )
        except AxError as error:
            return replace(attempt, error=error)
        try:
            attempt = replace(attempt, seq=seq)
            call = parse_line(asked) if isinstance(asked, str) else asked
            call = replace(call, id=call.id or f"call-{seq}")
            if not self.for_a_model:
                call = replace(call, name=our_name(call.name, snapshot.view))
            wrapped = call
            if call.name != "call" and not (
                snapshot.view.namespaces and is_a_wrapper(call.name, call.args)
            ):
                wrapped = ToolCall(call.id, "call", {"name": call.name, "args": call.args})
            attempt = replace(attempt, asked=call if snapshot.view.is_core(call.name) else wrapped)
            self._check_server(snapshot, wrapped)
            entry = snapshot.admitted.get(("tool", attempt.call.name))
            is_live = (
                entry
                and isinstance(entry.doc, ToolDoc)
                and entry.doc.label in snapshot.plan.servers
            )
            resolved = (
                attempt.call
                if unchecked and is_live and isinstance(attempt.call.args, dict)
                else snapshot.view.resolve_call(wrapped)
            )
            action = resolved.action()
            attempt = replace(attempt, resolved=resolved, action=action)
            key = IdemKey.derive(run, seq, action)
            if key in self.store:
                return replace(attempt, key=key, outcome=Outcome.DUPLICATE)
            if resolved.name not in handlers:
                self._check_runnable(snapshot, resolved.name)
            return self.store.compared_with_earlier(replace(attempt, key=key))
        except AxError as error:
            return self._refuse(attempt, error)

    def _check_server(self, snapshot: Snapshot, wrapped: ToolCall) -> None:
        """Report "not connected", not "no such tool", for a name with such a server's prefix."""
        name = wrapped.args.get("name") if isinstance(wrapped.args, dict) else None
        if isinstance(name, str) and not snapshot.view.tool(name):
            for label in snapshot.plan.servers:
                if name.startswith(labelled(label, "")) and not self.runner.is_connected(label):
                    raise _not_connected(name, label, snapshot)

    def _check_runnable(self, snapshot: Snapshot, name: str) -> None:
        doc = snapshot.admitted["tool", name].doc
        if isinstance(doc, ToolDoc) and doc.label and doc.label in snapshot.plan.servers:
            if not self.runner.is_connected(doc.label):
                raise _not_connected(name, doc.label, snapshot)
        elif name not in snapshot.view.doors and self.for_a_model:
            subject = "it is known only from a manifest, and nothing here can run it"
            recovery = "Use another tool, or tell the user that this one has no server or handler."
            raise AxError(errors.E_TOOL_UNAVAILABLE, f"call {name}", subject, recovery)

    def _refuse(self, attempt: Attempt, error: AxError) -> Attempt:
        attempt = replace(attempt, outcome=Outcome.REFUSED, key=None, error=error)
        # Nothing ran, so the refusal is still right if it cannot be stored.
        if error.code != errors.E_STORE:
            with contextlib.suppress(AxError, RecursionError):
                self.store.record(attempt)
        return attempt

    def _claim(
        self, attempt: Attempt, sending: Sending | None, has_handler: bool
    ) -> tuple[Attempt, IdemGuard | None]:
        """Claim the call's key. If `sending` is given, the call may be held back instead."""
        assert attempt.key
        try:
            # The check and the claim are one transaction, so that no equal call comes between.
            with self.store.writing() if sending else contextlib.nullcontext():
                if sending and attempt.key not in self.store:
                    checked = self.holds(attempt.run).check(attempt, sending, has_handler)
                    if checked.error:
                        return self._refuse(checked, checked.error), None
                with contextlib.suppress(Duplicate):
                    guard = claim(self.store.seen(attempt), attempt.key)
                    return replace(attempt, outcome=Outcome.UNKNOWN), guard
                if self.for_a_model:
                    self.store.bring_forward(attempt)
                return self.store.first_result(attempt), None
        except AxError as error:
            return self._refuse(attempt, error), None

    def _store_result(self, attempt: Attempt) -> Attempt:
        """Store the result. If that fails it is still returned, since this is its only copy."""
        try:
            self.store.settle(attempt)
        except AxError as error:
            remark = f"The result was not stored, so a replay would say `unknown`: {error.subject}"
            return replace(attempt, is_stored=False, remarks=(remark,))
        return attempt


def cancelled(attempt: Attempt) -> Attempt:
    """`attempt` with the error for a call that was cancelled after it was sent."""
    name = attempt.call.name
    return replace(attempt, error=outcome_unknown(name, "it was cancelled after it was sent"))


def _not_connected(name: str, label: str, snapshot: Snapshot) -> AxError:
    for finding in snapshot.live.get(label, ServerListing()).findings:
        if finding.code == "server-failed":
            return AxError(errors.E_TOOL_UNAVAILABLE, f"call {name}", finding.message, finding.fix)
    recovery = "Connect the server (`c` in the app, or --connect), then call again."
    subject = f"its server {label!r} is not connected"
    return AxError(errors.E_TOOL_UNAVAILABLE, f"call {name}", subject, recovery)


def _with_answer(attempt: Attempt, result: object) -> Attempt:
    error = None
    if isinstance(result, dict) and result.get("isError") is True and attempt.resolved:
        subject, recovery = (
            clip(answer_text(result), 2000),
            "Fix the cause that the tool's error names.",
        )
        error = AxError(errors.E_TOOL_FAILED, f"finish {attempt.resolved.name}", subject, recovery)
    return replace(attempt, outcome=Outcome.GRANTED, answer=result, error=error)


def _dry_run(call: ToolCall) -> str:
    return (
        f"This was a dry run: the arguments fit, but {call.name} is known only from a manifest, "
        "so nothing ran."
    )
