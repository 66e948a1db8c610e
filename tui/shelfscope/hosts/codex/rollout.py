"""Codex's rollouts."""

import json
from collections.abc import Sequence

from shelfscope.core.jsontext import Record, record_of, text_of
from shelfscope.runs.jsonl import Answered, Asked, Draft, OneRunReader


class Rollout(OneRunReader):
    """One thread."""

    source = "codex"

    @staticmethod
    def recognises(record: Record) -> bool:
        kinds = ("session_meta", "response_item", "event_msg", "turn_context")
        return "payload" in record and record.get("type") in kinds

    def describe(self, run: Draft, record: Record) -> bool:
        payload = record_of(record.get("payload"))
        if record.get("type") == "session_meta" and not self._named and text_of(payload.get("id")):
            run.id, self._named = payload["id"], True
        if payload.get("type") == "user_message" and not run.about:
            run.about = text_of(payload.get("message"))[:200]
        return record.get("type") in ("session_meta", "response_item")

    def events(self, record: Record) -> Sequence[Asked | Answered]:
        payload = record_of(record.get("payload")) if record.get("type") == "response_item" else {}
        call_id, name = text_of(payload.get("call_id")), text_of(payload.get("name"))
        if (namespace := text_of(payload.get("namespace"))).startswith("mcp__"):
            name = f"{namespace.removesuffix('__')}__{name}"
        match payload.get("type"):
            case "function_call":
                return (Asked(call_id, name, _arguments(payload.get("arguments"))),)
            case "custom_tool_call":
                return (Asked(call_id, name, {"input": payload.get("input")}),)
            case "function_call_output" | "custom_tool_call_output":
                return (Answered(call_id, payload.get("output")),)
        return ()


def _arguments(given: object) -> object:
    """A model can write arguments that are not JSON; those stay the text that it wrote."""
    try:
        return json.loads(given or "{}") if isinstance(given, str) else given or {}
    except (ValueError, RecursionError):
        return given
