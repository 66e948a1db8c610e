"""Finding a text in one run: in its messages, its calls and their results."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shelfscope.analysis.listing.byte_filter import BLANK
from shelfscope.base.jsontext import MAX_DEPTH, Record, dig, pruned, text_of
from shelfscope.base.redaction import HIDDEN
from shelfscope.base.secrets import secret_spans
from shelfscope.base.text import clip, visible
from shelfscope.runs.model import Event, EventKind, Run

# The kinds of step that come before the turn whose request first holds them.
_SENT_NEXT = (EventKind.USER, EventKind.CONTEXT, EventKind.SUMMARY)
# The kinds of step whose text is shelfscope's own, or a host's bookkeeping.
_NOT_SEARCHED = (EventKind.TURN, EventKind.RESUME, EventKind.INTERRUPT)
# The sources in which a compaction's text is the model's summary.
_SUMMARY_IN_COMPACTION = ("codex", "gemini-cli")
_ENVELOPE = {"content", "structuredContent", "isError", "_meta"}
_MEDIA = ("image", "input_image", "audio", "document")
_MEDIA_KEYS = {"source", "data", "image_url"}
# These blocks of a message are searched with their calls.
_SEARCHED_ELSEWHERE = ("tool_use", "tool_result")
_STEPS_AT_A_TIME = 256
# A line of context has so many characters before its match, and at most so many in all.
_BEFORE = 30
_LINE_LENGTH = 160
# Secrets are looked for at most this far around a match, which covers the longest private key.
_SECRET_REACH = 8000
# Any other secret lies on one line, and the name that tells of it is at most this far before that.
_LABEL_REACH = 400


class Hit(NamedTuple):
    """A message, a call or a result that holds the text."""

    # The turn that it belongs to. It is None only if the run has no turns.
    turn: int | None
    # One line around the first match, which is safe to print and has no secrets.
    text: str
    # For a call or its result, the call's index among the run's calls.
    call: int | None = None
    # "result", or the kind of its step, such as "user", "assistant" or "call".
    kind: str = ""
    # The index of its step among the run's events.
    event: int = 0


class _Match(NamedTuple):
    """A text, and where a match starts and ends in it."""

    passage: str
    start: int
    end: int


def hits_in(
    run: Run, text: str, pause: Callable[[], None] = lambda: None, most_lines: int | None = None
) -> list[Hit]:
    """The places where `run` holds `text`, ignoring case, in the order of its timeline.

    Hiding secrets is most of the work for a common word, so hits after `most_lines` get no line.
    """
    wanted = _pattern(text)
    hits: list[Hit] = []
    for index, kind, passage in _passages(run, pause):
        match = _first_match(wanted, passage) or _first_match(wanted, _without_escapes(passage))
        if match:
            line = _context(*match) if most_lines is None or len(hits) < most_lines else ""
            event = run.events[index]
            call = event.at if event.kind is EventKind.CALL else None
            hits.append(Hit(_turn_of(run, event), line, call, kind, index))
    return hits


def _pattern(text: str) -> re.Pattern[str]:
    """Matches `text` in a case-folded passage, with any white space between its words."""
    words = re.split(f"{BLANK}+", text.casefold())
    # One blank is enough before the first word, and a long row of them would be slow to try.
    start, words = ("", words) if words[0] else (BLANK, words[1:])
    return re.compile(start + f"{BLANK}+".join(map(re.escape, words)))


def _turn_of(run: Run, event: Event) -> int | None:
    """The turn that answers a user's message, or else the turn that the step is part of."""
    if not run.turns:
        return None
    turn = event.turn + 1 if event.kind in _SENT_NEXT else event.turn
    return min(max(turn, 0), len(run.turns) - 1)


def _passages(run: Run, pause: Callable[[], None]) -> Iterator[tuple[int, str, str]]:
    """Each text to search, after the index of its step and its kind."""
    steps = [(n, event) for n, event in enumerate(run.events) if _is_searched(run, event)]
    for start in range(0, len(steps), _STEPS_AT_A_TIME):
        pause()
        batch = steps[start : start + _STEPS_AT_A_TIME]
        positions = []
        for _, event in batch:
            if event.kind is EventKind.CALL:
                call = run.calls[event.at]
                positions += [call.asked_at, call.answered_at]
            else:
                positions.append(event.at)
        values = iter(run.fetch(positions))
        for index, event in batch:
            if event.kind is EventKind.CALL:
                arguments = _unescaped_json(pruned(next(values) or {}, MAX_DEPTH))
                yield index, "call", f"{run.calls[event.at].name} {arguments}"
                yield index, "result", _result_text(next(values))
            else:
                yield index, str(event.kind), _message_text(next(values))


def _is_searched(run: Run, event: Event) -> bool:
    if event.kind is EventKind.COMPACTION:
        return run.source in _SUMMARY_IN_COMPACTION
    return event.kind not in _NOT_SEARCHED


def _message_text(message: object) -> str:
    """The text of a message, which may be recorded with its role and its calls."""
    return _content_text(message.get("content") if isinstance(message, dict) else message)


def _result_text(result: object) -> str:
    """The text of a result, without the envelope that MCP puts around it."""
    if not isinstance(result, dict) or not result.keys() <= _ENVELOPE:
        return _content_text(result)
    texts = [_content_text(result.get("content")), _plain(result.get("structuredContent"))]
    return "\n".join(filter(None, texts))


def _content_text(content: object) -> str:
    """The text of a list of blocks, or of any other value."""
    if isinstance(content, list) and all(dig(block, "type") for block in content):
        return "\n".join(filter(None, map(_block_text, content)))
    return _plain(content)


def _block_text(block: Record) -> str:
    """A block's words, without its media. What is no known block is a tool's own data."""
    kind = text_of(block["type"])
    if kind.endswith("text") or kind == "thinking":
        return text_of(block.get("text") or block.get("thinking"))
    if kind == "resource" and "resource" in block:
        return text_of(dig(block, "resource", "text"))
    if kind in _MEDIA and block.keys() & _MEDIA_KEYS:
        return ""
    return "" if kind in _SEARCHED_ELSEWHERE else _plain(block)


def _plain(value: object) -> str:
    """A text as it is, and any other value as JSON in which nothing is escaped."""
    if value is None:
        return ""
    return value if isinstance(value, str) else _unescaped_json(pruned(value, MAX_DEPTH))


def _unescaped_json(value: object) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, dict):
        members = [f'"{key}": {_unescaped_json(item)}' for key, item in value.items()]
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_unescaped_json, value)) + "]"
    return json.dumps(value)


def _without_escapes(passage: str) -> str:
    """What a passage says, if it is itself JSON with escapes, as many results are. Else empty."""
    if "\\" not in passage or not passage.lstrip().startswith(("{", "[", '"')):
        return ""
    try:
        return _plain(json.loads(passage))
    except (ValueError, RecursionError):
        return ""


def _first_match(wanted: re.Pattern[str], passage: str) -> _Match | None:
    """Where the passage first has a match, once its case is folded."""
    folded = passage.casefold()
    found = wanted.search(folded)
    if not found:
        return None
    start, end = found.span()
    if len(folded) != len(passage):
        # Some letters fold to several, as ß does to ss, which moves all that follows them.
        def folded_length(length: int) -> int:
            return len(passage[:length].casefold())

        lengths = range(len(passage) + 1)
        start = bisect_right(lengths, start, key=folded_length) - 1
        end = bisect_left(lengths, end, key=folded_length)
    return _Match(passage, start, end)


def _context(passage: str, start: int, end: int) -> str:
    """The match with what is around it on its line."""
    line_start = passage.rfind("\n", 0, start) + 1
    line_end = passage.find("\n", end)
    if line_end < 0:
        line_end = len(passage)
    first = max(line_start, min(start - _BEFORE, line_end - _LINE_LENGTH // 2))
    last = min(line_end, first + _LINE_LENGTH)
    line = " ".join(_without_secrets(passage, first, last).split())
    opening = "…" if first > line_start else ""
    ending = "…" if last < line_end else ""
    return clip(visible(f"{opening}{line}{ending}"), _LINE_LENGTH)


def _reach_of_secrets(passage: str, first: int, last: int) -> tuple[int, int]:
    """Where the text starts and ends that decides whether a part of the passage has a secret."""
    start, end = max(first - _SECRET_REACH, 0), last + _SECRET_REACH
    if "private" in passage[start:end].lower():
        # A private key has many lines, and only its first says what it is.
        return start, end
    line_start = passage.rfind("\n", start, first)
    line_end = passage.find("\n", last, end)
    return max(start, line_start - _LABEL_REACH), end if line_end < 0 else line_end + 1


def _without_secrets(passage: str, first: int, last: int) -> str:
    """A part of the passage. A secret is hidden even if the part has only a piece of it."""
    offset, limit = _reach_of_secrets(passage, first, last)
    spans = secret_spans(passage[offset:limit])
    pieces: list[str] = []
    position = first
    for start, end in sorted((offset + span.start, offset + span.end) for span in spans):
        if end > position and start < last:
            if start >= position or not pieces:
                pieces += [passage[position:start], HIDDEN]
            position = end
    return "".join([*pieces, passage[position:last]])
