"""Claude Code's transcripts."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, TypedDict

import msgspec

from shelfscope.core.jsontext import Record, dig, record_of, records_of, text_of
from shelfscope.hosts.claude_code.requests import rebuilt_requests
from shelfscope.prompts.request import SentTool, parse_request
from shelfscope.runs.draft import Draft, InMemory, RecordedResult, amount, plain_words, size_of
from shelfscope.runs.jsonl import OneRunReader
from shelfscope.runs.model import CallResult, EventKind, Tokens, Turn, answer_text
from shelfscope.sources.formats.settings_file import read_config

_COMMAND = re.compile(r"<command-name>/?(.*?)</command-name>")
_REFUSALS = (
    "The user doesn't want to",
    "Claude requested permissions",
    "[Request interrupted",
    "Permission to use",
    "File is in a directory that is denied",
    "File is covered by a Read deny rule",
)
_TOLD = (
    "skill_listing",
    "instructions",
    "deferred_tools_delta",
    "agent_listing_delta",
    "mcp_instructions_delta",
    "prompt_snapshot",
)
_LIVES = {"5m": 300, "1h": 3600}


class _Started(TypedDict, total=False):
    agentId: Any


# The decoder passes over every other key without building its value, which is most of a line.
_Line = TypedDict(  # noqa: UP013
    "_Line",
    {
        "type": Any, "subtype": Any, "uuid": Any, "sessionId": Any, "timestamp": Any, "cwd": Any,
        "message": Any, "content": Any, "attachment": Any, "error": Any, "isMeta": Any,
        "isCompactSummary": Any, "isApiErrorMessage": Any, "compactMetadata": Any,
        "requestId": Any, "requestRef": Any, "requestSessionId": Any, "forkedFrom": Any,
        "promptCacheRequested": Any, "toolDenialKind": Any, "toolCallEnded": Any,
        "toolInputInvalid": Any, "toolUseResult": _Started | str | list[Any] | None,
        "id": Any, "shapeHash": Any, "customTitle": Any,
    },
    total=False,
)  # fmt: skip


def error_start(content: object) -> str:
    """The first words of a result that is an error."""
    return answer_text(content)[:200].removeprefix("<tool_use_error>")


def error_result(start: str, denial: object) -> CallResult:
    """`denial` is the line's `toolDenialKind`, which older releases do not write."""
    return CallResult.REFUSED if denial or start.startswith(_REFUSALS) else CallResult.FAILED


class Transcript(OneRunReader):
    """One session, or one sub-agent."""

    source = "claude-code"
    decoder = msgspec.json.Decoder(_Line)

    def __init__(self) -> None:
        super().__init__()
        self.session = ""
        self.line_ids: set[str] = set()
        self.turn_ids: dict[str, str] = {}
        self._told: tuple[Any, ...] = ()
        self._shapes: dict[str, Any] = {}
        self._shape_of: dict[str, str] = {}

    @staticmethod
    def recognises(record: Record) -> bool:
        return "type" in record and bool({"sessionId", "leafUuid", "parentUuid"} & record.keys())

    def read(self, run: Draft, record: Record, time_ms: float | None) -> bool:
        kind, uuid = record.get("type"), record.get("uuid")
        if record.get("sessionId") != self.session:
            self._name(run, text_of(record.get("sessionId")))
        if "workspace" not in run.facts and text_of(record.get("cwd")):
            run.facts["workspace"] = record["cwd"]
        if type(uuid) is str:
            if uuid in self.line_ids:
                self.passed_over["(repeated line)"] += 1
                return True
            self.line_ids.add(uuid)
        origin = record.get("requestSessionId") or dig(record.get("forkedFrom"), "sessionId")
        if origin and origin != self.session:
            run.facts.setdefault("parent", str(origin))
            self._skip(run, record)
        elif kind == "assistant":
            self._assistant(run, record, time_ms)
        elif kind == "user":
            self._user(run, record, time_ms)
        else:
            return self.read_other(run, record)
        return True

    def _name(self, run: Draft, session: str) -> None:
        """A sub-agent's file holds its parent's id, and a resumed session begins with its old."""
        stem = next(iter(self.drafts))
        if not session:
            return
        if stem.startswith("agent-"):
            meta = read_config(self.file.removesuffix(".jsonl") + ".meta.json")
            run.facts |= {"parent": session, "parent_call": text_of(meta.get("toolUseId"))}
        elif not self.session or session == stem:
            run.id = session
        self.session = session

    def _skip(self, run: Draft, record: Record) -> None:
        self.passed_over["(copied line)"] += 1
        # What was typed before a copied line was copied with it.
        run.invoked.clear()
        run.skipped.update(
            text_of(b.get("id")) for b in records_of(dig(record, "message", "content"))
        )

    def _assistant(self, run: Draft, record: Record, time_ms: float | None) -> None:
        message = record_of(record.get("message"))
        content, model = message.get("content"), text_of(message.get("model"))
        if record.get("isApiErrorMessage") or model == "<synthetic>":
            said = EventKind.ERROR if record.get("isApiErrorMessage") else EventKind.ASSISTANT
            run.say(said, self.line, answer_text(content))
            return
        # One message spans several lines. A copy in another file keeps its first line's time.
        own_id = f"{message.get('id') or record.get('uuid') or self.line}/{record.get('requestId')}"
        turn_id = self.turn_ids.setdefault(own_id, f"{own_id}@{record.get('timestamp')}")
        if turn_id in self.copied:
            self._skip(run, record)
            return
        usage = record_of(message.get("usage"))
        used = Tokens(
            amount(usage.get("input_tokens")),
            amount(usage.get("output_tokens")),
            amount(usage.get("cache_read_input_tokens")),
            amount(usage.get("cache_creation_input_tokens")),
        )
        life = _LIVES.get(text_of(record.get("promptCacheRequested")), 300)
        if record_of(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"):
            life = 3600
        request = text_of(record.get("requestRef")), self._told
        is_traceable = time_ms or record.get("requestId") or message.get("id")
        run.turn(
            Turn(turn_id if is_traceable else "", self.line, time_ms, model, used, request, life)
        )
        if type(content) is str:
            run.say(EventKind.ASSISTANT, self.line, content, self.at("message", "content"))
        for n, block in enumerate(content if type(content) is list else ()):
            kind = type(block) is dict and block.get("type")
            if kind == "tool_use" and text_of(block.get("id")) not in run.call_at:
                at = self.at("message", "content", n, "input") if "input" in block else InMemory({})
                run.ask(
                    text_of(block.get("id")),
                    text_of(block.get("name")),
                    block.get("input"),
                    at,
                    self.line,
                    time_ms,
                )
            elif kind in ("text", "thinking"):
                said = EventKind.ASSISTANT if kind == "text" else EventKind.REASONING
                run.say(
                    said,
                    self.line,
                    text_of(block.get(kind)),
                    self.at("message", "content", n, kind),
                )

    def _user(self, run: Draft, record: Record, time_ms: float | None) -> None:
        content = record_of(record.get("message")).get("content")
        texts = [content] if type(content) is str else []
        for n, block in enumerate(content if type(content) is list else ()):
            if type(block) is dict and block.get("type") == "tool_result":
                run.answer(
                    text_of(block.get("tool_use_id")), self._result(record, block, n, time_ms)
                )
            else:
                texts.append(text_of(dig(block, "text")))
        if texts and not record.get("isMeta") and not record.get("isCompactSummary"):
            text = "\n".join(texts)
            run.invoked += [(name, time_ms) for name in _COMMAND.findall(text[:2000])]
            run.say(EventKind.USER, self.line, text, self.at("message", "content"))

    def _result(
        self, record: Record, block: Record, n: int, time_ms: float | None
    ) -> RecordedResult:
        content, result, fault = block.get("content"), CallResult.OK, ""
        if block.get("is_error") is True:
            start = error_start(content)
            result = error_result(start, record.get("toolDenialKind"))
            if (
                record.get("toolCallEnded") == "target_unavailable"
                or "No such tool available" in start
            ):
                fault = "not-offered"
            elif record.get("toolInputInvalid") or start.startswith("InputValidationError"):
                fault = "misfit-arguments"
        agent = text_of(dig(record.get("toolUseResult"), "agentId"))
        at = self.at("message", "content", n, "content") if "content" in block else None
        return RecordedResult(
            at, self.line, result, size_of(content), time_ms, fault, agent and f"agent-{agent}"
        )

    def read_other(self, run: Draft, record: Record) -> bool:
        kind, subtype = record.get("type"), record.get("subtype")
        attached = record_of(record.get("attachment"))
        attached_kind = text_of(attached.get("type"))
        if subtype == "compact_boundary":
            about = record_of(record.get("compactMetadata"))
            run.say(
                EventKind.COMPACTION,
                self.line,
                f"{about.get('trigger', '')} at {amount(about.get('preTokens')):,} tokens".strip(),
            )
        elif subtype in ("error", "api_error", "api_refusal"):
            run.say(
                EventKind.ERROR,
                self.line,
                answer_text(dig(record, "error", "message") or record.get("content") or subtype),
            )
        elif attached_kind.startswith("hook_"):
            said = (
                attached.get("content")
                or attached.get("stderr")
                or attached.get("blockingError")
                or attached_kind
            )
            run.say(EventKind.HOOK, self.line, f"{attached.get('hookName')}: {answer_text(said)}")
        elif attached_kind in _TOLD:
            self._told += (self.at(),)
        elif kind == "api-request-shape":
            self._shapes[text_of(record.get("shapeHash"))] = self.at("shape", "tools")
        elif kind == "api-request":
            self._shape_of[text_of(record.get("id"))] = text_of(record.get("shapeHash"))
        elif kind == "custom-title":
            run.facts["about"] = plain_words(text_of(record.get("customTitle")))
        else:
            return kind == "api-request-blob"
        return True

    def facts(self, draft: Draft) -> dict[str, Any]:
        @lru_cache(maxsize=8)
        def tools_in(shape: str) -> Sequence[SentTool]:
            return parse_request({"tools": self.fetch([self._shapes[shape]])[0]}).tools

        def tools_at(turn: Turn) -> Sequence[SentTool] | None:
            shape = self._shape_of.get(turn.request[0], "")
            return tools_in(shape) if shape in self._shapes else None

        return {"requests": partial(rebuilt_requests, self.file, self.fetch), "tools_at": tools_at}
