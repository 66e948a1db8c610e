"""Claude Code's transcripts."""

import os
from collections.abc import Sequence
from typing import Any

from shelfscope.base.jsontext import Record, amount, dig, record_of, text_of
from shelfscope.hosts.claude_code.requests import RequestPlace, rebuilt_requests
from shelfscope.hosts.claude_code.transcript_lines import (
    CacheCreation,
    ContentBlock,
    Line,
    Message,
    ToolUseResult,
    Usage,
    decoded,
)
from shelfscope.hosts.claude_code.typed_commands import skills_typed
from shelfscope.hosts.second_results import note_second_result
from shelfscope.prompts.request import SentTool
from shelfscope.prompts.response import Tokens
from shelfscope.prompts.wire import parse_request
from shelfscope.runs.draft import Draft, InMemory, RecordedResult, plain_words, size_of
from shelfscope.runs.jsonl import Reader
from shelfscope.runs.model import CallResult, EventKind, RecordedRequest, Turn, answer_text, moment
from shelfscope.runs.targets import CATALOG_TARGETS, TargetRules
from shelfscope.sources.formats.settings_file import read_config

_REFUSALS = (
    "The user doesn't want to",
    "Claude requested permissions",
    "[Request interrupted",
    "Permission to use",
    "File is in a directory that is denied",
    "File is covered by a Read deny rule",
)
_PROMPT_ATTACHMENTS = (
    "skill_listing",
    "instructions",
    "deferred_tools_delta",
    "agent_listing_delta",
    "mcp_instructions_delta",
    "prompt_snapshot",
)
_TEXT_BLOCKS = {"text": EventKind.ASSISTANT, "thinking": EventKind.REASONING}


def _failure(line: Line, content: object) -> tuple[CallResult, str]:
    """The outcome and fault code of an error result. Older releases record only its text."""
    text = answer_text(content)[:200].removeprefix("<tool_use_error>")
    is_refused = line.tool_denial_kind or text.startswith(_REFUSALS)
    outcome = CallResult.REFUSED if is_refused else CallResult.FAILED
    if line.tool_call_ended == "target_unavailable" or "No such tool available" in text:
        return outcome, "not-offered"
    if line.tool_input_invalid or text.startswith("InputValidationError"):
        return outcome, "misfit-arguments"
    return outcome, ""


class Transcript(Reader):
    """One session, or one sub-agent."""

    source = "claude-code"
    line_type = Line
    targets = CATALOG_TARGETS | TargetRules(
        {
            "Skill": ["skill", "command"],
            "Agent": ["subagent_type"],
            "Task": ["subagent_type"],
            "mcp__*__call": ["name"],
            "mcp__*__read": ["path"],
        }
    )

    def __init__(self) -> None:
        super().__init__()
        self._run: Draft | None = None
        self._session = self._version = ""
        self._has_start_time = False
        self._line_ids: set[str] = set()
        self._turn_ids: dict[str, str] = {}
        self._last_reply: tuple[object, ...] = ()
        self._prompt_attachments: tuple[Any, ...] = ()
        self._shapes: dict[str, Any] = {}
        self._shape_of: dict[str, str] = {}
        self._tools_by_shape: dict[str, Sequence[SentTool]] = {}
        self._request_places: list[RequestPlace] = []

    @staticmethod
    def recognises(record: Record) -> bool:
        return "type" in record and bool({"sessionId", "leafUuid", "parentUuid"} & record.keys())

    def take(self, record: Line, line: bytes) -> None:
        run = self._run or self._start_run()
        if record.session_id != self._session and record.session_id:
            self._set_session(run, record.session_id)
        if not self._has_start_time and (time_ms := moment(record.timestamp)):
            run.started, self._has_start_time = time_ms / 1000, True
        if run.workspace is None and record.cwd:
            run.workspace = record.cwd
        if record.version != self._version and record.version:
            if self._version:
                run.add_text(EventKind.RESUME, self.line, f"resumed in release {record.version}")
            self._version = record.version
        if record.uuid is not None:
            if record.uuid in self._line_ids:
                self.passed_over["(repeated line)"] += 1
                return
            self._line_ids.add(record.uuid)
        origin = record.request_session_id or (
            record.forked_from and dig(record.forked_from, "sessionId")
        )
        if origin and origin != self._session:
            if run.parent is None:
                run.parent = str(origin)
                run.is_fork = True
            self._skip_copy(run, record.message or Message())
        elif record.type == "assistant":
            self._read_assistant(run, record, record.message or Message())
        elif record.type == "user":
            self._read_user(run, record, record.message or Message())
        else:
            self._read_other(run, record)

    def _start_run(self) -> Draft:
        self._run = self.draft(os.path.basename(self.file).partition(".json")[0])
        return self._run

    def _set_session(self, run: Draft, session: str) -> None:
        """A sub-agent's lines have its parent's id. A resumed session starts with its old id."""
        file_stem = next(iter(self.drafts))
        if file_stem.startswith("agent-"):
            meta = read_config(self.file.removesuffix(".jsonl") + ".meta.json")
            run.parent = session
            run.parent_call = text_of(meta.get("toolUseId"))
            run.is_fork = False
        elif not self._session or session == file_stem:
            run.id = session
        self._session = session

    def _skip_copy(self, run: Draft, message: Message) -> None:
        self.passed_over["(copied line)"] += 1
        # Any slash command before a copied line was copied too.
        run.invoked.clear()
        if not isinstance(message.content, str):
            run.copied_calls.update(block.id for block in message.content)

    def _read_assistant(self, run: Draft, line: Line, message: Message) -> None:
        content = message.content
        if line.is_api_error_message or message.model == "<synthetic>":
            kind = EventKind.ERROR if line.is_api_error_message else EventKind.ASSISTANT
            run.add_text(kind, self.line, _text(content))
            return
        # Each block of a reply has a line of its own, which usually repeats the same usage.
        reply_id = message.id or line.uuid or self.line
        reply = reply_id, line.request_id, message.usage, message.stop_reason
        if reply != self._last_reply:
            turn = self._turn(run, line, message, f"{reply_id}/{line.request_id}")
            if turn.id in self.copied:
                self._skip_copy(run, message)
                return
            run.add_turn(turn)
            self._last_reply = reply
        if isinstance(content, str):
            run.add_text(EventKind.ASSISTANT, self.line, content, self.at("message", "content"))
            return
        for n, block in enumerate(content):
            if block.type == "tool_use" and block.id not in run.call_index:
                self._read_call(run, line, block, n)
            elif not run.summary_only and block.type in _TEXT_BLOCKS:
                text = text_of(decoded(block.text or block.thinking))
                at = self.at("message", "content", n, block.type)
                run.add_text(_TEXT_BLOCKS[block.type], self.line, text, at)

    def _turn(self, run: Draft, line: Line, message: Message, reply_id: str) -> Turn:
        usage, turn_id = message.usage or Usage(), ""
        if line.timestamp or line.request_id or message.id:
            # A copy in another file has the same ids, and the same time on its first line.
            turn_id = self._turn_ids.setdefault(reply_id, f"{reply_id}@{line.timestamp}")
        tokens = Tokens(
            usage.input_tokens,
            usage.output_tokens,
            usage.cache_read_input_tokens,
            usage.cache_creation_input_tokens,
        )
        writes, cache_seconds = usage.cache_creation or CacheCreation(), None
        if line.prompt_cache_requested == "1h" or writes.ephemeral_1h_input_tokens:
            cache_seconds = 3600
        elif line.prompt_cache_requested == "5m" or writes.ephemeral_5m_input_tokens:
            cache_seconds = 300
        request = None
        if not run.summary_only:
            request = len(self._request_places)
            self._request_places.append(RequestPlace(line.request_ref, self._prompt_attachments))
        time_ms = moment(line.timestamp)
        return Turn(
            turn_id,
            self.line,
            time_ms,
            message.model,
            tokens,
            request,
            cache_seconds,
            stop_reason=message.stop_reason or "",
        )

    def _read_call(self, run: Draft, line: Line, block: ContentBlock, n: int) -> None:
        args = None
        if not run.summary_only or self.targets.may_have_target(block.name, bytes(block.input)):
            args = decoded(block.input)
        at = self.at("message", "content", n, "input") if block.input else InMemory({})
        run.add_call(block.id, block.name, args, at, self.line, moment(line.timestamp))

    def _read_user(self, run: Draft, line: Line, message: Message) -> None:
        content, is_typed = message.content, isinstance(message.content, str)
        for n, block in enumerate(() if isinstance(content, str) else content):
            if block.type == "tool_result":
                result = self._result(run, line, block, n)
                note_second_result(run, self, block.tool_use_id, result)
                run.add_result(block.tool_use_id, result)
            else:
                is_typed = True
        if line.is_compact_summary:
            run.add_text(
                EventKind.SUMMARY, self.line, _text(content), self.at("message", "content")
            )
        elif is_typed and not line.is_meta:
            text = _text(content)
            for name in skills_typed(text):
                run.invoked.append((name, moment(line.timestamp)))
            run.add_text(EventKind.USER, self.line, text, self.at("message", "content"))

    def _result(self, run: Draft, line: Line, block: ContentBlock, n: int) -> RecordedResult:
        result = RecordedResult(None, self.line)
        if block.is_error is True:
            result.result, result.fault = _failure(line, decoded(block.content))
        if block.content:
            result.at = self.at("message", "content", n, "content")
        if not run.summary_only:
            result.size, result.time_ms = size_of(decoded(block.content)), moment(line.timestamp)
            if isinstance(line.tool_use_result, ToolUseResult) and line.tool_use_result.agent_id:
                result.child = f"agent-{line.tool_use_result.agent_id}"
        return result

    def _read_other(self, run: Draft, line: Line) -> None:
        attached = line.attachment
        if line.subtype == "compact_boundary":
            about = record_of(line.compact_metadata)
            text = f"{about.get('trigger', '')} at {amount(about.get('preTokens')):,} tokens"
            run.add_text(EventKind.COMPACTION, self.line, text.strip())
            run.history_start = 0 if about.get("preservedSegment") else self.line
        elif line.subtype == "microcompact_boundary":
            saved = amount(dig(line.microcompact_metadata, "tokensSaved"))
            run.add_microcompact(self.line, f"microcompact of {saved:,} tokens")
        elif line.subtype in ("error", "api_error", "api_refusal"):
            inner = dig(line.error, "error", "error", "message") or dig(
                line.error, "error", "message"
            )
            error = (
                dig(line.error, "message")
                or inner
                or line.error
                or decoded(line.content)
                or line.subtype
            )
            run.add_text(EventKind.ERROR, self.line, answer_text(error))
        elif attached and attached.type.startswith("hook_"):
            outputs = map(decoded, (attached.content, attached.stderr, attached.blocking_error))
            text = answer_text(next(filter(None, outputs), attached.type))
            if attached.hook_name == "SessionStart:resume":
                run.add_text(EventKind.RESUME, self.line, "the session was resumed")
            run.add_text(EventKind.HOOK, self.line, f"{attached.hook_name}: {text}")
        elif attached and attached.type in _PROMPT_ATTACHMENTS:
            self._prompt_attachments += (self.at(),)
        elif line.type == "api-request-shape":
            self._shapes[line.shape_hash] = self.at("shape", "tools")
        elif line.type == "api-request":
            self._shape_of[line.id] = line.shape_hash
        elif line.type == "custom-title":
            run.about = plain_words(line.custom_title)
        elif line.type != "api-request-blob":
            self.passed_over[line.type or "None"] += 1

    def requests(self, turns: Sequence[Turn]) -> list[RecordedRequest | None]:
        places = [
            RequestPlace("", ()) if turn.request is None else self._request_places[turn.request]
            for turn in turns
        ]
        return rebuilt_requests(self.file, self.fetch, places)

    def tools(self, number: int) -> Sequence[SentTool] | None:
        shape = self._shape_of.get(self._request_places[number].request_id, "")
        if shape in self._shapes and shape not in self._tools_by_shape:
            (listed,) = self.fetch([self._shapes[shape]])
            self._tools_by_shape[shape] = parse_request({"tools": listed}).tools
        return self._tools_by_shape.get(shape)


def _text(content: list[ContentBlock] | str) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(text_of(decoded(b.text)) for b in content if b.type != "tool_result")
