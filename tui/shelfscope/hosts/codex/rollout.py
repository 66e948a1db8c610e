"""Codex's rollouts."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from shelfscope.base.jsontext import Record, amount, dig, record_of, records_of, strings_of, text_of
from shelfscope.hosts.codex.copied_lines import CopiedLines
from shelfscope.hosts.second_results import note_second_result
from shelfscope.prompts.request import Block, in_namespace
from shelfscope.prompts.response import Tokens
from shelfscope.prompts.wire import parse_request
from shelfscope.runs.draft import (
    Draft,
    InMemory,
    RecordedResult,
    parsed_arguments,
    plain_words,
    size_of,
)
from shelfscope.runs.jsonl import OneRunReader
from shelfscope.runs.model import CallResult, EventKind, RecordedRequest, Turn
from shelfscope.runs.targets import CATALOG_TARGETS, TargetRules

_CALLS = (
    "function_call",
    "custom_tool_call",
    "local_shell_call",
    "tool_search_call",
    "web_search_call",
    "image_generation_call",
)
_EXIT = re.compile(
    r'^(?:Process exited with code|Exit code:) (-?\d+)|"exit_code": ?(-?\d+)', re.MULTILINE
)
_REFUSED = re.compile(
    r"Rejected\(|rejected by (the )?user|user (rejected|cancelled)"
    r"|tool call cancelled|aborted by user"
)
_INCOMPLETE = re.compile(r"Incomplete response returned, reason: (\w+)")
_INJECTED_PREFIXES = (
    "# AGENTS.md",
    "<environment_context",
    "<user_instructions",
    "<skill>",
    "<turn_aborted",
    "<subagent",
)
_FAILED_STATUSES = ("failed", "declined")
_MAX_CALLS_IN_SCRIPT = 50


def _tokens(usage: Record) -> Tokens:
    read, written = (
        amount(usage.get("cached_input_tokens")),
        amount(usage.get("cache_write_input_tokens")),
    )
    return Tokens(
        max(amount(usage.get("input_tokens")) - read - written, 0),
        amount(usage.get("output_tokens")),
        read,
        written,
    )


class Rollout(OneRunReader):
    """One thread. A turn opens with the model's first item, and closes with its usage."""

    source = "codex"
    targets = CATALOG_TARGETS | TargetRules(
        {"spawn_agent": ["agent_type"], "mcp__*__call": ["name"], "mcp__*__read": ["path"]},
        folder_arguments=["workdir"],
    )

    def __init__(self) -> None:
        super().__init__()
        self._meta: Record | None = None
        self._fork = CopiedLines()
        self._model = ""
        self._items: list[Any] = []
        self._history_start = 0
        # For each request, the part of the items that it held.
        self._histories: list[slice] = []
        self._is_open = self._is_counted = self._has_records = False
        self._total: object = None
        self._last_script_call: int | None = None
        self._outcomes: dict[str, tuple[CallResult, str]] = {}

    @staticmethod
    def recognises(record: Record) -> bool:
        kinds = ("session_meta", "response_item", "event_msg", "turn_context")
        return "payload" in record and record.get("type") in kinds

    def read(self, run: Draft, record: Record, time_ms: float | None) -> bool:
        kind, payload = record.get("type"), record_of(record.get("payload"))
        is_from_parent = self._fork.is_copied(record, time_ms)
        if kind == "response_item":
            if not is_from_parent:
                self._read_item(run, payload, time_ms)
            # A snapshot is Codex's checkpoint for undo, and is no message to the model.
            if payload.get("type") != "ghost_snapshot":
                self._items.append(self.at("payload"))
        elif kind == "session_meta":
            self._read_meta(run, payload)
        elif kind == "turn_context":
            self._model = text_of(payload.get("model"))
        elif is_from_parent:
            self._total = dig(payload, "info", "total_token_usage") or self._total
            self.passed_over["(copied line)"] += 1
        elif kind == "token_usage_record":
            self._has_records = True
            self._record_usage(
                run, record_of(payload.get("usage")), text_of(payload.get("response_id")), time_ms
            )
        elif kind == "compacted":
            run.add_text(EventKind.COMPACTION, self.line, text_of(payload.get("message")))
            kept = range(len(records_of(payload.get("replacement_history"))))
            self._history_start = len(self._items)
            self._items += [self.at("payload", "replacement_history", n) for n in kept]
        else:
            return kind == "event_msg" and self._read_event(run, payload, time_ms)
        return True

    def _read_meta(self, run: Draft, meta: Record) -> None:
        """Only the first `session_meta` counts: a sub-agent's file repeats its parent's next."""
        if self._meta is None:
            self._meta, run.id = meta, text_of(meta.get("id")) or run.id
            spawned_by = dig(meta, "source", "subagent", "thread_spawn", "parent_thread_id")
            parent = meta.get("parent_thread_id") or spawned_by or meta.get("forked_from_id")
            run.workspace = text_of(meta.get("cwd")) or None
            run.parent = text_of(parent) or None
            run.is_fork = bool(parent) and not (meta.get("parent_thread_id") or spawned_by)

    def _open_turn(self, run: Draft, time_ms: float | None) -> None:
        if not self._is_open:
            run.add_turn(Turn("", self.line, time_ms, self._model, request=len(self._histories)))
            self._histories.append(slice(self._history_start, len(self._items)))
            self._is_open, self._is_counted = True, False

    def _record_usage(self, run: Draft, usage: Record, turn_id: str, time_ms: float | None) -> None:
        if turn_id and (
            turn_id in self.copied or any(turn.id == turn_id for turn in run.turns[-50:])
        ):
            return
        # Older releases report a request's usage only after its calls have been answered.
        if self._is_counted or not run.turns:
            self._is_open = False
            self._open_turn(run, time_ms)
        run.turns[-1] = replace(run.turns[-1], id=turn_id, tokens=_tokens(usage))
        self._is_open, self._is_counted = False, True

    def _read_event(self, run: Draft, payload: Record, time_ms: float | None) -> bool:
        kind, item = payload.get("type"), record_of(payload.get("item"))
        if kind == "token_count":
            total = dig(payload, "info", "total_token_usage")
            # A fork starts with its parent's last count.
            is_inherited = not run.turns and dig(self._meta, "forked_from_id")
            if total and total != self._total and not (self._has_records or is_inherited):
                self._record_usage(
                    run, record_of(dig(payload, "info", "last_token_usage")), "", time_ms
                )
            self._total = total or self._total
        elif kind in ("error", "stream_error"):
            self._read_error(run, payload, time_ms)
        elif kind == "turn_aborted":
            run.add_text(EventKind.INTERRUPT, self.line, text_of(payload.get("reason")))
        elif kind == "user_message":
            run.about = run.about or plain_words(text_of(payload.get("message")))
        elif kind == "item_completed" or str(kind).endswith("_end"):
            self._read_call_end(run, item or payload, time_ms)
        else:
            return False
        return True

    def _read_error(self, run: Draft, error: Record, time_ms: float | None) -> None:
        """A rollout has a stop reason only in its error for an incomplete answer."""
        message = text_of(error.get("message"))
        if found := _INCOMPLETE.search(f"{message} {text_of(error.get('additional_details'))}"):
            self._open_turn(run, time_ms)
            run.turns[-1] = replace(run.turns[-1], stop_reason=found[1])
            self._is_open = False
        run.add_text(EventKind.ERROR, self.line, message)

    def _read_call_end(self, run: Draft, item: Record, time_ms: float | None) -> None:
        """Only these events give a call's status, and the calls that a script made."""
        call_id, given = (
            text_of(item.get("call_id") or item.get("id")),
            record_of(item.get("result")),
        )
        has_failed = (
            item.get("status") in _FAILED_STATUSES
            or item.get("exit_code")
            or item.get("success") is False
        )
        has_failed = (
            has_failed or "Err" in given or given.get("isError") or dig(given, "Ok", "isError")
        )
        result = CallResult.FAILED if has_failed else CallResult.OK
        if item.get("status") == "declined":
            result = CallResult.REFUSED
        children = strings_of(
            item.get("receiver_thread_ids")
            or item.get("agent_thread_id")
            or item.get("new_thread_id")
        )
        self._outcomes[call_id] = result, next(iter(children), "")
        if call_id not in run.call_index and item.get("type") in (
            "CommandExecution",
            "McpToolCall",
        ):
            name, args = "exec_command", {"cmd": " ".join(strings_of(item.get("command"))[-1:])}
            if item["type"] == "McpToolCall":
                name = re.sub(r"\W", "_", f"mcp__{item.get('server')}__{item.get('tool')}")
                args = record_of(item.get("arguments"))
            run.add_call(call_id, name, args, InMemory(args), self.line, time_ms)
            self._mark_script_call(run)
            key = next(
                (key for key in ("aggregated_output", "result", "error") if item.get(key)), None
            )
            at = self.at("payload", "item", key) if key else None
            run.add_result(
                call_id, RecordedResult(at, self.line, result, size_of(item.get(key or "")))
            )
        elif (
            call_id in run.call_index and run.calls[run.call_index[call_id]].result is CallResult.OK
        ):
            seq = run.call_index[call_id]
            run.calls[seq] = replace(
                run.calls[seq], result=result, child=self._outcomes[call_id][1]
            )

    def _mark_script_call(self, run: Draft) -> None:
        """A script made the last call. If both name the same skill, count only the inner call."""
        inner = run.calls[-1]
        self._last_script_call = inner.seq
        for outer in run.calls[-_MAX_CALLS_IN_SCRIPT:-1] if inner.reaches else ():
            if outer.result is CallResult.UNANSWERED and outer.reaches == inner.reaches:
                run.calls[outer.seq] = replace(outer, reaches=None)

    def _read_item(self, run: Draft, item: Record, time_ms: float | None) -> None:
        kind, role = text_of(item.get("type")), item.get("role")
        if kind.endswith("_output"):
            self._read_output(run, item, time_ms)
            self._is_open = False
        elif kind in _CALLS:
            self._open_turn(run, time_ms)
            self._read_call(run, item, kind, time_ms)
        elif kind == "reasoning" or role == "assistant":
            self._open_turn(run, time_ms)
            key, event_kind = (
                ("summary", EventKind.REASONING)
                if kind == "reasoning"
                else ("content", EventKind.ASSISTANT)
            )
            run.add_text(event_kind, self.line, _text(item.get(key)), self.at("payload", key))
        elif kind == "agent_message":
            # The body is encrypted, so only its header can be shown.
            self._is_open = False
            run.about = run.about or plain_words(f"task {text_of(item.get('recipient'))}")
            run.add_text(EventKind.USER, self.line, _text(item.get("content")))
        elif role == "user":
            text, self._is_open = _text(item.get("content")), False
            run.invoked += [
                (name, time_ms) for name in re.findall(r"\A<skill>\s*<name>(.*?)</name>", text)
            ]
            if not text.lstrip().startswith(_INJECTED_PREFIXES):
                run.add_text(EventKind.USER, self.line, text, self.at("payload", "content"))

    def _read_call(self, run: Draft, item: Record, kind: str, time_ms: float | None) -> None:
        call_id = text_of(item.get("call_id") or item.get("id"))
        name = in_namespace(
            text_of(item.get("namespace")), text_of(item.get("name")) or kind.removesuffix("_call")
        )
        args = parsed_arguments(item.get("arguments", item.get("action")))
        if kind == "custom_tool_call":
            args = {"input": item.get("input")}
        elif kind == "image_generation_call":
            args = {"prompt": item.get("revised_prompt")}
        run.add_call(call_id, name, args, InMemory(args), self.line, time_ms)
        if kind in ("web_search_call", "image_generation_call"):
            # The provider runs these, so no result follows.
            result = CallResult.FAILED if item.get("status") == "failed" else CallResult.OK
            run.add_result(call_id, RecordedResult(InMemory(item.get("status")), self.line, result))

    def _read_output(self, run: Draft, item: Record, time_ms: float | None) -> None:
        call_id, key = text_of(item.get("call_id")), "tools" if "tools" in item else "output"
        result, child = self._outcomes.pop(call_id, (CallResult.OK, ""))
        start, fault = _text(item.get(key)), ""
        # A command's output may contain anything, so only the header before it is examined.
        head = start if start.startswith('{"output"') else start[:400].partition("\nOutput:")[0]
        exits = [int(first or second) for first, second in _EXIT.findall(head)]
        if head.startswith("unsupported call"):
            fault = "not-offered"
        elif head.startswith("failed to parse function arguments"):
            fault = "misfit-arguments"
        if (
            fault
            or any(exits[-1:])
            or re.match(r"Script failed|\w+ failed|apply_patch verification", head)
        ):
            result = CallResult.FAILED
        if not exits and _REFUSED.search(start[:600] if result is CallResult.FAILED else head[:80]):
            result = CallResult.REFUSED
        last, self._last_script_call = self._last_script_call, None
        is_refused = result is CallResult.REFUSED
        if is_refused and last is not None and run.calls[last].result is CallResult.FAILED:
            # The script ended at the call that was refused.
            run.calls[last] = replace(run.calls[last], result=result)
        at = self.at("payload", key) if key in item else None
        recorded = RecordedResult(
            at, self.line, result, size_of(item.get(key)), time_ms, fault, child
        )
        # A script, which is a custom tool, may send several outputs as it goes.
        if item.get("type") == "function_call_output":
            note_second_result(run, self, call_id, recorded)
        run.add_result(call_id, recorded)

    def requests(self, turns: Sequence[Turn]) -> list[RecordedRequest | None]:
        return [self._request_of(turn) for turn in turns]

    def _request_of(self, turn: Turn) -> RecordedRequest | None:
        if turn.request is None:
            return None
        meta = self._meta or {}
        items = self.fetch(self._items[self._histories[turn.request]])
        sent = parse_request({"input": items, "model": turn.model})
        missing = ["what came before the fork"] if "history_base" in meta else []
        if not sent.tools:
            missing.append("the tools")
            base = text_of(dig(meta, "base_instructions", "text") or meta.get("instructions"))
            if base:
                sent = sent._replace(blocks=(Block("system", base), *sent.blocks))
        has_listing = any("Available skills" in block.text for block in sent.blocks)
        return RecordedRequest(sent, ", ".join(missing), has_listing)


def _text(content: object) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(
        text_of(part.get("text")) for part in records_of(content) or [record_of(content)]
    )
