"""Claude Code transcripts and Codex rollouts. Each file is one run."""

import json
import os
from collections.abc import Sequence

from shelfscope.runs.jsonl import (
    Answered,
    Asked,
    Reader,
    Record,
    moment,
    record_of,
    records_of,
    text_of,
)
from shelfscope.runs.model import Run


class _Transcript(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._named = self._timed = False

    def describe(self, run: Run, record: Record) -> bool:
        """Take what the line says about the run. False if it is of a type that is not read."""
        raise NotImplementedError

    def take(self, record: Record | None, line: bytes) -> None:
        if record is None:
            self.bad_line(line)
            return
        run = self.run(os.path.splitext(os.path.basename(self.file))[0])
        time_ms = moment(record.get("timestamp"))
        if time_ms and 0 < time_ms < 10**13 and not self._timed:
            run.started, self._timed = time_ms / 1000, True
        if not self.describe(run, record):
            self.passed_over[str(record.get("type"))] += 1
        self.add_events(run, record, time_ms)


class ClaudeCode(_Transcript):
    source = "claude-code"

    @staticmethod
    def recognises(record: Record) -> bool:
        return "type" in record and bool({"sessionId", "leafUuid", "parentUuid"} & record.keys())

    def describe(self, run: Run, record: Record) -> bool:
        session, stem = text_of(record.get("sessionId")), next(iter(self.runs))
        # A sub-agent's file holds its parent's id, and a resumed session starts with its old one.
        if session and not stem.startswith("agent-") and (not self._named or session == stem):
            run.id, self._named = session, True
        if record.get("type") == "user" and not run.about and not record.get("isMeta"):
            content = _content(record)
            texts = [text_of(content), *(text_of(b.get("text")) for b in records_of(content))]
            run.about = "".join(texts)[:200]
        return record.get("type") in ("user", "assistant")

    def events(self, record: Record) -> Sequence[Asked | Answered]:
        events: list[Asked | Answered] = []
        for block in records_of(_content(record)):
            kinds = record.get("type"), block.get("type")
            if kinds == ("assistant", "tool_use"):
                call_id, name = text_of(block.get("id")), text_of(block.get("name"))
                events.append(Asked(call_id, name, block.get("input", {})))
            elif kinds == ("user", "tool_result"):
                call_id, failed = text_of(block.get("tool_use_id")), block.get("is_error") is True
                events.append(Answered(call_id, block.get("content"), failed))
        return events


def _content(record: Record) -> object:
    return record_of(record.get("message")).get("content")


class Codex(_Transcript):
    source = "codex"

    @staticmethod
    def recognises(record: Record) -> bool:
        kinds = ("session_meta", "response_item", "event_msg", "turn_context")
        return "payload" in record and record.get("type") in kinds

    def describe(self, run: Run, record: Record) -> bool:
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
