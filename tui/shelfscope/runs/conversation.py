"""Builds a run's timeline from its requests and responses, where each request repeats the rest."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby, takewhile

from msgspec.structs import replace

from shelfscope.base.findings import Finding
from shelfscope.base.text import size
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.prompts.response import ProviderError, Response
from shelfscope.runs.draft import Draft, InMemory, RecordedResult, parsed_arguments, plain_words
from shelfscope.runs.model import CallResult, EventKind, Turn

_LIFETIMES = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43_200, "24h": 86_400}

# OpenAI's formats have no flag for a failed call, so frameworks say so in the result's first words.
_ERROR_START = re.compile(
    r'Error( \w+ \w+|: )|Traceback \(most|An error occurred while running|\{"error": ?["{]'
    r"|(?s:.*?)^(Process exited with|Exit) code:? [1-9]",
    re.MULTILINE,
)


def error_text(error: ProviderError) -> str:
    """The provider's whole message, after the status and the code if there are any."""
    status = str(error.status) if error.status >= 400 else ""
    lead = " ".join(dict.fromkeys(filter(None, (status, error.code))))
    return f"{lead}: {error.message}" if lead else error.message


def _cache_life(request: Request) -> int | None:
    """The shortest lifetime that the request asks for, in seconds."""
    asked = [block.cache_mark for block in request.blocks] + [t.cache_mark for t in request.tools]
    asked.append(str(request.settings.get("prompt_cache_retention")))
    return min((_LIFETIMES[name] for name in asked if name in _LIFETIMES), default=None)


def _sizes(request: Request) -> tuple[int, int, int, int]:
    by_role = Counter[str]()
    for block in request.blocks:
        by_role[block.role] += len(block.text) + 4 * block.media_tokens
    tools = sum(len(tool.text) for tool in request.tools if not tool.is_deferred)
    return by_role["system"], tools, by_role["user"] + by_role["assistant"], by_role["tool"]


def _title(request: Request) -> str:
    """The last text before the model's first answer: a host puts its own context before that."""
    opening = takewhile(lambda block: block.role in ("system", "user"), request.blocks)
    texts = [b.text for b in opening if b.role == "user" and b.kind is BlockKind.TEXT]
    return next(filter(None, map(plain_words, reversed(texts))), "")


class Conversation:
    """Adds to `run` only what is new in each request.

    With `owns_history`, the messages that the first request repeats are part of the run too.
    """

    def __init__(self, run: Draft, owns_history: bool = False) -> None:
        self.run = run
        self._owns_history = owns_history
        self._has_reply = False
        # The previous request's size in blocks, and its blocks after the model's last one.
        self._length = 0
        self._tail: list[tuple[str, str, str, str]] = []
        self._reported: set[tuple[str, tuple[str, ...]]] = set()

    def add(self, turn: Turn, request: Request, response: Response | None) -> None:
        """`turn` has the line, the times and the reader's handle. The rest is filled in here."""
        if not self.run.about:
            self.run.about = _title(request)
        self._add_blocks(self._new_blocks(request), turn)
        answer = response or Response()
        model = request.model or answer.model or turn.model
        life = _cache_life(request)
        sizes = None if self.run.summary_only or request.previous_response_id else _sizes(request)
        facts = {"model": model, "tokens": answer.tokens, "cache_life": life, "sizes": sizes}
        self.run.add_turn(replace(turn, **facts))
        self._add_blocks(answer.blocks, turn)
        self._has_reply = bool(answer.blocks)
        if answer.error:
            self.run.add_text(EventKind.ERROR, turn.line, error_text(answer.error))

    def report(self, findings: Iterable[Finding]) -> None:
        """A fault in the history is in every later request too, and is reported once."""
        for finding in findings:
            if (finding.code, finding.subject) not in self._reported:
                self._reported.add((finding.code, finding.subject))
                self.run.problems.append(finding)

    def _new_blocks(self, request: Request) -> Sequence[Block]:
        blocks = [block for block in request.blocks if block.role != "system"]
        end = max((n + 1 for n, block in enumerate(blocks) if block.role == "assistant"), default=0)
        start, tail = end, [block.content for block in blocks[end:]]
        if len(blocks) - len(tail) == self._length - len(self._tail) and not self._has_reply:
            # A retry, perhaps with a message added.
            start += len(self._tail) if tail[: len(self._tail)] == self._tail else 0
        elif not self.run.turns and self._owns_history:
            start = 0
        elif self.run.turns and not self._has_reply:
            # The last response was not recorded, but this request repeats it.
            while start and blocks[start - 1].role == "assistant":
                start -= 1
        self._length, self._tail = len(blocks), tail
        return blocks[start:]

    def _add_blocks(self, blocks: Iterable[Block], turn: Turn) -> None:
        run = self.run
        for call_id, group in groupby(blocks, _result_key):
            if call_id is not None:
                self._add_result(list(group), turn)
                continue
            for block in group:
                if block.kind is BlockKind.TOOL_CALL and self._is_known(block):
                    continue
                if block.kind is BlockKind.TOOL_CALL:
                    args = parsed_arguments(block.arguments)
                    name = block.call_id or f"call-{len(run.calls)}"
                    time_ms = turn.time_ms and turn.time_ms + (turn.duration_ms or 0)
                    run.add_call(name, block.tool, args, InMemory(args), turn.line, time_ms)
                elif block.kind is BlockKind.REASONING:
                    run.add_text(EventKind.REASONING, turn.line, block.text)
                else:
                    kind = EventKind.ASSISTANT if block.role == "assistant" else EventKind.USER
                    run.add_text(kind, turn.line, block.text)

    def _is_known(self, call: Block) -> bool:
        """A trace may have told of the call already, in the tool's own span."""
        seq = self.run.call_index.get(call.call_id)
        return seq is not None and self.run.calls[seq].turn == len(self.run.turns) - 1

    def _add_result(self, blocks: Sequence[Block], turn: Turn) -> None:
        run, first = self.run, blocks[0]
        call_id, text = first.call_id, "\n".join(block.text for block in blocks)
        if call_id not in run.call_index:
            # Gemini's calls may have no id, and a client may make one up for the result.
            waiting = (c.id for c in run.calls[-64:] if c.name == first.tool and not c.answered)
            call_id = next(waiting, call_id)
        known = run.calls[run.call_index[call_id]] if call_id in run.call_index else None
        if known is None:
            # The request's own findings cover a result that has no call.
            return
        has_failed = first.is_error or known.failed or _reads_as_error(text)
        outcome = CallResult.FAILED if has_failed else CallResult.OK
        result = RecordedResult(InMemory(text), turn.line, outcome, size(text), turn.time_ms)
        run.add_result(call_id, replace(result, took_ms=known.took_ms))


def _reads_as_error(text: str) -> bool:
    return bool(_ERROR_START.match(text, 0, 300)) or text.endswith("Fix the errors and try again.")


def _result_key(block: Block) -> str | None:
    """The same for all the blocks of one tool result, and None for any other block."""
    if block.role != "tool":
        return None
    return block.call_id or block.pointer.partition("/functionResponse")[0]
