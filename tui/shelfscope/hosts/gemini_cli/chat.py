"""Gemini CLI's chats: one message per line, or in older releases one document."""

import contextlib
import os
import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from shelfscope.base.encoding import decode
from shelfscope.base.files import MANIFEST_LIMIT, SKILL_LIMIT, parse_json, read_bytes
from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import Record, amount, dig, record_of, records_of, text_of
from shelfscope.prompts.request import Block, Request
from shelfscope.prompts.response import Tokens
from shelfscope.prompts.wire import parse_request
from shelfscope.runs.draft import Draft, InMemory, RecordedResult, size_of
from shelfscope.runs.jsonl import OneRunReader
from shelfscope.runs.model import CallResult, EventKind, RecordedRequest, Turn, answer_text, moment
from shelfscope.runs.targets import CATALOG_TARGETS, TargetRules

_REFUSALS = (
    "Tool execution denied",
    "Tool execution blocked",
    "[Operation Cancelled]",
    "User did not allow",
)
# A chat has a stop reason only in the notice that the user was shown, which holds these words.
_STOP_NOTICES = {
    "truncated due to token limits": "MAX_TOKENS",
    "stopped due to safety reasons": "SAFETY",
    "stopped due to recitation policy": "RECITATION",
    "stopped due to unsupported language": "LANGUAGE",
    "stopped due to forbidden terms": "BLOCKLIST",
    "stopped due to prohibited content": "PROHIBITED_CONTENT",
    "stopped due to sensitive personally identifiable": "SPII",
    "stopped due to malformed function call": "MALFORMED_FUNCTION_CALL",
    "stopped due to image safety violations": "IMAGE_SAFETY",
    "stopped due to unexpected tool call": "UNEXPECTED_TOOL_CALL",
    "stopped due to prohibited image content": "IMAGE_PROHIBITED_CONTENT",
}


def _text(content: object) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(
        text_of(part.get("text")) for part in records_of(content) if not part.get("thought")
    )


class Chat(OneRunReader):
    """One session, or one sub-agent. Rewound messages still count, because they were paid for."""

    source = "gemini-cli"
    targets = CATALOG_TARGETS | TargetRules(
        {"activate_skill": ["name"], "invoke_agent": ["agent_name"]}
    )

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[tuple[object, ...]] = set()
        self._conversation: list[Block] = []
        self._turn_ids: dict[str, str] = {}
        self._history_start = 0
        # For each request, the part of the conversation that it held.
        self._histories: list[slice] = []
        self._is_replaying = False
        # Whether the latest message is an answer with no call, and a stop reason that came early.
        self._has_just_answered = False
        self._next_stop_reason = ""

    @staticmethod
    def recognises_start(start: bytes) -> bool:
        return b'"sessionId"' in start[:200] and b'"projectHash"' in start[:400]

    def follow(self, path: str, progress: Callable[[int], None]) -> None:
        if path.endswith(".json"):
            self.file, self.line = path, 1
            self.take(record_of(parse_json(decode(read_bytes(path, 16 * MANIFEST_LIMIT)))[0]), b"")
        else:
            super().follow(path, progress)

    def read(self, run: Draft, record: Record, time_ms: float | None) -> bool:
        if "projectHash" in record:
            self._read_header(run, record)
        if "$patch" in record or "$rewindTo" in record:
            self._is_replaying = False
        for message in records_of(record.get("messages") or dig(record, "$set", "messages")) or [
            record
        ]:
            kind, time_ms = message.get("type"), moment(message.get("timestamp"))
            if kind == "gemini":
                self._read_reply(run, message, time_ms)
            elif kind in ("user", "error") and self._is_new(message.get("id")):
                self._read_message(run, message, time_ms)
            elif kind == "info" and self._is_new(message.get("id")):
                self._read_notice(run, _text(message.get("content")))
        return record.get("type") in (None, "user", "gemini", "error")

    def _read_header(self, run: Draft, header: Record) -> None:
        run.id = text_of(header.get("sessionId")) or run.id
        folder = os.path.dirname(self.file)
        if header.get("kind") == "subagent":
            folder, run.parent = os.path.split(folder)
        # A fork copies its source's messages, so only the header's time tells the two apart.
        started = moment(header.get("startTime"))
        if started:
            run.started, self.has_start_time = started / 1000, True
        with contextlib.suppress(Unreadable):
            marker = os.path.join(os.path.dirname(folder), ".project_root")
            run.workspace = decode(read_bytes(marker, SKILL_LIMIT)).strip()

    def _is_new(self, *key: object) -> bool:
        """A message is written again, with the same id, each time it is updated."""
        is_new = tuple(map(str, key)) not in self._seen
        self._seen.add(tuple(map(str, key)))
        return is_new

    def _read_notice(self, run: Draft, text: str) -> None:
        """The notice of an early stop may be written before its answer, or after it."""
        reason = next((_STOP_NOTICES[words] for words in _STOP_NOTICES if words in text), "")
        if reason and self._has_just_answered:
            run.turns[-1] = replace(run.turns[-1], stop_reason=reason)
        elif reason:
            self._next_stop_reason = reason

    def _read_message(self, run: Draft, message: Record, time_ms: float | None) -> None:
        text, typed = _text(message.get("content")), _text(message.get("displayContent"))
        if message.get("type") == "error":
            run.add_text(EventKind.ERROR, self.line, text)
            return
        self._has_just_answered = False
        self._next_stop_reason = ""
        if "<state_snapshot>" in text:
            # The retained messages are now written again with new ids, until the old are removed.
            run.add_text(EventKind.COMPACTION, self.line, text)
            self._history_start, self._is_replaying = len(self._conversation), True
        elif not self._is_replaying and not text.startswith("<session_context>"):
            run.invoked += [(name, time_ms) for name in re.findall(r"\A/(\S+)", typed)]
            run.add_text(
                EventKind.USER, self.line, typed or text.rpartition("</loaded_context>")[2].lstrip()
            )
        self._conversation += parse_request(
            {"contents": [{"role": "user", "parts": message.get("content")}]}
        ).blocks

    def _read_reply(self, run: Draft, message: Record, time_ms: float | None) -> None:
        usage, own_id = record_of(message.get("tokens")), str(message.get("id"))
        turn_id = self._turn_ids.setdefault(own_id, f"{own_id}@{time_ms}")
        if turn_id in self.copied or (self._is_replaying and not usage):
            return
        self._is_replaying = False
        read, output = (
            amount(usage.get("cached")),
            amount(usage.get("output")) + amount(usage.get("thoughts")),
        )
        used = Tokens(max(amount(usage.get("input")) - read, 0), output, read)
        model = text_of(message.get("model"))
        turn = Turn(turn_id, self.line, time_ms, model, used, len(self._histories))
        run.add_turn(replace(turn, stop_reason=self._next_stop_reason))
        self._has_just_answered = not message.get("toolCalls")
        self._next_stop_reason = ""
        self._histories.append(slice(self._history_start, len(self._conversation)))
        for n, thought in enumerate(records_of(message.get("thoughts"))):
            if self._is_new(turn_id, n):
                run.add_text(
                    EventKind.REASONING,
                    self.line,
                    f"{thought.get('subject') or ''} {thought.get('description') or ''}".strip(),
                )
        text = _text(message.get("content"))
        if text and self._is_new(turn_id):
            run.add_text(EventKind.ASSISTANT, self.line, text)
            self._conversation.append(Block("assistant", text))
        for call in records_of(message.get("toolCalls")):
            call_id, args = text_of(call.get("id")), call.get("args", {})
            if self._is_new(turn_id, "call", call_id):
                run.add_call(
                    call_id, text_of(call.get("name")), args, InMemory(args), self.line, time_ms
                )
                self._conversation.append(
                    Block("assistant", f"{call.get('name')} {answer_text(args)}")
                )
            if call.get("status") in ("success", "error", "cancelled"):
                run.add_result(call_id, self._result(call))

    def _result(self, call: Record) -> RecordedResult:
        response = dig(
            next(iter(records_of(call.get("result"))), {}), "functionResponse", "response"
        )
        value = dig(response, "error") or dig(response, "output") or call.get("resultDisplay")
        text, result, fault = text_of(value), CallResult.OK, ""
        has_nonzero_exit = call.get("name") == "run_shell_command" and re.search(
            r"(?m)^Exit Code: -?[1-9]", text
        )
        if call["status"] == "cancelled" or (
            call["status"] == "error" and text.startswith(_REFUSALS)
        ):
            result = CallResult.REFUSED
        elif call["status"] == "error" or has_nonzero_exit:
            result = CallResult.FAILED
            if re.match('Tool ".*" not found', text):
                fault = "not-offered"
            elif text.startswith("params"):
                fault = "misfit-arguments"
        return RecordedResult(
            InMemory(value),
            self.line,
            result,
            size_of(value),
            moment(call.get("timestamp")),
            fault,
            text_of(call.get("agentId")),
        )

    def requests(self, turns: Sequence[Turn]) -> list[RecordedRequest | None]:
        return [self._request_of(turn) for turn in turns]

    def _request_of(self, turn: Turn) -> RecordedRequest | None:
        if turn.request is None:
            return None
        blocks = tuple(self._conversation[self._histories[turn.request]])
        missing = "the system prompt, the skills and the tools"
        return RecordedRequest(Request(blocks, (), turn.model), missing, has_listing=False)
