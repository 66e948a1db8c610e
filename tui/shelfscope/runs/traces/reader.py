"""Turns a trace's spans into runs."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from shelfscope.base.files import MANIFEST_LIMIT, read_bytes
from shelfscope.base.findings import Severity
from shelfscope.base.jsontext import Record, text_of
from shelfscope.base.text import count
from shelfscope.prompts.request import Request, SentTool
from shelfscope.prompts.request_rules import request_findings
from shelfscope.prompts.response import ProviderError, Response
from shelfscope.prompts.wire.content import ContentReader, read_message
from shelfscope.runs.draft import Draft, InMemory, RecordedResult, parsed_arguments, size_of
from shelfscope.runs.failures import reads_as_failure
from shelfscope.runs.jsonl import Reader
from shelfscope.runs.model import CallResult, RecordedRequest, Turn
from shelfscope.runs.threads.sorting import Threads
from shelfscope.runs.threads.thread import Thread
from shelfscope.runs.traces import conventions
from shelfscope.runs.traces.conventions import kind_of, response_id, tokens_of
from shelfscope.runs.traces.duplicates import requests_once
from shelfscope.runs.traces.langfuse import observations_in, read_observations
from shelfscope.runs.traces.otlp import Span, read_spans

_MODEL_ATTRIBUTES = ("usage.", "llm.", "ai.", "prompt", "input.messages", "request.model")


def _recorded(span: Span, reader: ContentReader) -> RecordedRequest | None:
    system, messages, tools, _ = conventions.content_of(span)
    if (system, messages, tools) == (None, None, None):
        return None
    body = {"system": system, "messages": messages, "tools": tools}
    request = reader.read(body, "system", "messages")._replace(model=conventions.model_of(span))
    has_system = any(block.role == "system" for block in request.blocks)
    parts = {"system prompt": has_system or None, "messages": messages, "tools": tools}
    return RecordedRequest(request, ", ".join(f"the {k}" for k, v in parts.items() if v is None))


class Telemetry(Reader):
    """A run is a conversation, or else a trace and those that continue it.

    An agent that a tool started gets a run of its own.
    """

    source = "opentelemetry"
    is_from_any_agent = True
    # What to tell the user of a file in which no request is found.
    expected = f"A model call's span is expected to have {conventions.EXPECTED}."

    def __init__(self) -> None:
        super().__init__()
        self._threads = Threads(lambda: self._draft_of(self._requests[-1]))
        # The span of each request. The last is the one that is being threaded.
        self._requests: list[Span] = []
        self._content = ContentReader()
        self._thread_of: dict[str, Thread] = {}
        self._conversation_ids: dict[str, str] = {}
        self._call_ids: dict[Span, str] = {}
        self._executed: set[tuple[str, int]] = set()

    @staticmethod
    def recognises_start(start: bytes) -> bool:
        return b'"resourceSpans"' in start or b'"resourceLogs"' in start

    def read_spans(self, data: bytes) -> tuple[list[Span], list[int]]:
        """The spans by their start, and the lines that are not JSON. Raises Unreadable."""
        return read_spans(data)

    def follow(self, path: str, progress: Callable[[int], None]) -> None:
        """Spans are written as they end, not as they start, so the file is always read whole."""
        self.file, data = path, read_bytes(path, 16 * MANIFEST_LIMIT)
        spans, bad_lines = self.read_spans(data)
        for self.line in bad_lines:
            self.bad_line(b"?")
        for span in reversed(spans):
            if own := text_of(span.first("conversation.id")):
                self._conversation_ids[span.trace] = own
        requests, unread = set(requests_once(spans)), []
        for span in spans:
            kind = kind_of(span)
            if span in requests:
                self._model_call(span)
            elif kind == "tool":
                self._tool_call(span)
            elif kind not in ("model", "agent"):
                self.skip(kind or "(other span)")
                is_about_a_model = any(key.startswith(_MODEL_ATTRIBUTES) for key in span.attributes)
                if not requests or (is_about_a_model and not kind):
                    unread.append(span)
        if unread or not spans:
            self.line = unread[0].line if unread else 1
            message = f"{count(len(unread), 'span')} of {len(spans):,} could not be understood"
            self.report(
                Severity.WARNING,
                "unknown-spans",
                message if spans else "it has no spans",
                self.expected,
            )
        progress(len(data))

    def _group_of(self, span: Span) -> tuple[str, Span | None]:
        """The id of the span's run, and the tool's span that started that run, if one did."""
        chain = [span, *span.ancestors()]
        own = next(filter(None, (text_of(s.first("conversation.id")) for s in chain)), "")
        group = own or self._conversation_ids.get(span.trace, span.trace)
        for n, above in enumerate(chain[1:], 1):
            is_nested_tool = kind_of(span) == "tool" and "agent" not in map(kind_of, chain[:n])
            if kind_of(above) == "tool" and not is_nested_tool:
                agent = next((s for s in reversed(chain[:n]) if kind_of(s) == "agent"), above)
                is_own = own and own != self._conversation_ids.get(span.trace)
                return own if is_own else agent.id, above
        return group, None

    def _draft_of(self, span: Span) -> Draft:
        group, tool = self._group_of(span)
        if group in self._thread_of:
            return self._thread_of[group].run
        if group not in self.drafts:
            run = self.draft(group)
            run.started = span.start_ms / 1000
            if tool:
                run.parent = self._draft_of(tool).id
                run.parent_call = self._call_ids.get(tool, "")
        return self.drafts[group]

    def _model_call(self, span: Span) -> None:
        group, tool = self._group_of(span)
        recorded, output = _recorded(span, self._content), conventions.content_of(span).output
        request = recorded.request if recorded else Request()
        request = request._replace(max_tokens=conventions.max_tokens(span))
        messages = output if isinstance(output, list) else [output]
        blocks = (b for message in messages for b in read_message(message, "assistant", ""))
        error = ProviderError(0, "", span.error) if span.error else None
        response = Response(
            tuple(blocks),
            tokens_of(span),
            conventions.answering_model(span),
            response_id(span),
            conventions.stop_reason(span),
            error,
        )
        duration_ms = round(span.end_ms - span.start_ms, 3)
        model = conventions.model_of(span)
        number = len(self._requests)
        self._requests.append(span)
        turn = Turn("", span.line, span.start_ms, model, request=number, duration_ms=duration_ms)
        thread = self._thread_of.get(group)
        if thread is None and (tool or group != span.trace or group in self.drafts):
            thread = self._threads.start(request)
        thread = self._thread_of[group] = self._threads.add(turn, request, response, known=thread)
        is_accepted = not error and bool(response.blocks or response.tokens.output)
        found = request_findings(request, checked=thread.repeated, is_accepted=is_accepted)
        thread.report(f._replace(file=self.file, line=span.line) for f in found)

    def _tool_call(self, span: Span) -> None:
        tool = conventions.tool_of(span)
        outer = next(takewhile(lambda s: kind_of(s) != "agent", span.ancestors()), None)
        if outer in self._call_ids and conventions.tool_of(outer).name == tool.name:
            # A second instrumentation wrote a span for the same call.
            self._call_ids[span] = self._call_ids[outer]
            return
        run = self._draft_of(span)
        if not run.turns and tool.call_id:
            # With no root span, a tool's span is a trace of its own.
            owner = next((d for d in self.drafts.values() if tool.call_id in d.call_index), run)
            if owner is not run and not run.calls:
                del self.drafts[run.id]
                run = owner
        waiting = (
            call.id
            for call in run.calls[-64:]
            if call.name == tool.name and call.turn == len(run.turns) - 1
            if (run.id, call.seq) not in self._executed
        )
        call_id = tool.call_id if tool.call_id in run.call_index else next(waiting, "")
        if not call_id:
            call_id, args = tool.call_id or span.id, parsed_arguments(tool.args)
            run.add_call(call_id, tool.name, args, InMemory(args), span.line, span.start_ms)
        self._call_ids[span] = call_id
        self._executed.add((run.id, run.call_index[call_id]))
        call = run.calls[run.call_index[call_id]]
        has_failed = tool.has_failed or reads_as_failure(tool.result, call)
        outcome = CallResult.FAILED if has_failed else CallResult.OK
        result = RecordedResult(InMemory(tool.result), span.line, outcome, size_of(tool.result))
        result.took_ms = round(span.end_ms - span.start_ms, 3)
        run.add_result(call_id, result)

    def request(self, number: int) -> RecordedRequest | None:
        return _recorded(self._requests[number], self._content)

    def tools(self, number: int) -> Sequence[SentTool] | None:
        recorded = self.request(number)
        return recorded.request.tools if recorded and "tools" not in recorded.missing else None


class LangfuseExport(Telemetry):
    """The traces or observations that Langfuse exports. Each observation is a span."""

    source = "langfuse"
    expected = "Export a trace with its observations. A model call is one of type GENERATION."

    @staticmethod
    def recognises_start(start: bytes) -> bool:
        return False

    @staticmethod
    def recognises(record: Record) -> bool:
        return any(observations_in(record))

    def read_spans(self, data: bytes) -> tuple[list[Span], list[int]]:
        return read_observations(data)
