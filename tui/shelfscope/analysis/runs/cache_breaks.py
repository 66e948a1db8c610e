"""The turns that paid again for a prefix, and why."""

import itertools
import os
from collections.abc import Mapping, Sequence
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from shelfscope.core.text import clip
from shelfscope.prompts.request import SentTool
from shelfscope.prompts.response import Tokens
from shelfscope.runs.model import EventKind, RecordedRequest, Run, Turn

# Providers cache in blocks, so a loss below this is rounding, unless it is most of the prefix.
_SMALLEST = 1024


class BreakCause(StrEnum):
    """The first thing that accounts for a break."""

    TOOLS = "tools"
    SYSTEM = "system"
    MESSAGES = "messages"
    MODEL = "model"
    COMPACTION = "compaction"
    EXPIRED = "expired"
    UNKNOWN = "unknown"


class CacheBreak(NamedTuple):
    """`tokens` should have been read from the cache, and were paid for again."""

    cause: BreakCause
    tokens: int
    detail: str


def _lost(before: Tokens, now: Tokens, is_cached: bool) -> int:
    cached = before.cache_read + before.cache_write
    # A provider that reports no writes caches all that it is sent.
    expected = cached if before.cache_write or now.cache_write else before.sent
    lost = min(expected - now.cache_read, now.input + now.cache_write)
    has_shrunk = now.cache_read < cached or (
        is_cached and not now.cache_read and expected >= _SMALLEST
    )
    return lost if has_shrunk and lost > 0 and (lost >= _SMALLEST or 2 * lost >= expected) else 0


def _life(turn: Turn) -> int:
    """In seconds. Where the record does not say, the longest that is usual for the provider."""
    if turn.cache_life:
        return turn.cache_life
    if "claude" in turn.model:
        return 300
    return 1800 if turn.model.startswith("gpt") else 3600


def _tools_change(old: Sequence[SentTool], new: Sequence[SentTool]) -> str | None:
    # A deferred tool's definition is loaded into the conversation, not into the prefix.
    before, after = ({t.name: t.text for t in tools if not t.is_deferred} for tools in (old, new))
    changes = {
        "added": after.keys() - before.keys(),
        "removed": before.keys() - after.keys(),
        "reworded": {name for name in before.keys() & after.keys() if before[name] != after[name]},
    }
    for how, names in changes.items():
        if names:
            return f"{how}: {clip(', '.join(sorted(names)), 200)}"
    return "the same tools were reordered" if list(before) != list(after) else None


def _first_change(old: RecordedRequest, new: RecordedRequest) -> tuple[BreakCause, str] | None:
    tools = _tools_change(old.request.tools, new.request.tools)
    if tools:
        return BreakCause.TOOLS, tools
    systems = [
        list(itertools.takewhile(lambda b: b.role == "system", r.request.blocks))
        for r in (old, new)
    ]
    is_whole = not (old.missing or new.missing)
    for n, (was, now) in enumerate(zip(old.request.blocks, new.request.blocks, strict=False)):
        if was.content != now.content:
            at = len(os.path.commonprefix([was.text, now.text]))  # noqa: RUF071
            detail = (
                f"{was.text[max(at - 20, 0) : at + 40]!r} became "
                f"{now.text[max(at - 20, 0) : at + 40]!r}"
            )
            if n < max(map(len, systems)):
                return BreakCause.SYSTEM, detail
            return (BreakCause.MESSAGES, detail) if is_whole else None
    return None


def cache_breaks(
    run: Run, known: Mapping[int, CacheBreak] = MappingProxyType({})
) -> dict[int, CacheBreak]:
    """By turn. `known` is an earlier answer for the same run, when it was shorter."""
    paid = [(n, turn) for n, turn in enumerate(run.turns) if turn.tokens.sent]
    is_cached = any(turn.tokens.cache_read for _, turn in paid)
    pairs = [
        (a, b, _lost(a[1].tokens, b[1].tokens, is_cached)) for a, b in itertools.pairwise(paid)
    ]
    broken = [(a, b, lost) for a, b, lost in pairs if lost and b[0] not in known]
    breaks = dict(known)
    if not broken:
        return breaks
    compacted = {event.turn for event in run.events if event.kind is EventKind.COMPACTION}
    requests = iter(run.requests([turn for a, b, _ in broken for _, turn in (a, b)]))
    for ((first, before), (n, now), lost), old, new in zip(broken, requests, requests, strict=True):
        pause = (now.time_ms - before.time_ms) / 1000 if now.time_ms and before.time_ms else None
        change = _first_change(old, new) if old and new else None
        cause, detail = BreakCause.UNKNOWN, "the record does not hold all that was sent"
        if not compacted.isdisjoint(range(first, n)):
            cause, detail = BreakCause.COMPACTION, "a summary replaced the conversation"
        elif before.model and now.model and before.model != now.model:
            cause, detail = BreakCause.MODEL, f"{before.model} became {now.model}"
        elif change:
            cause, detail = change
        elif pause and pause > _life(before):
            cause, detail = (
                BreakCause.EXPIRED,
                f"{pause / 60:,.0f} minutes passed, and the cache lives {_life(before) // 60}",
            )
        elif old and new and not (old.missing or new.missing):
            detail = "nothing that was sent had changed"
        if cause is BreakCause.UNKNOWN and pause is not None:
            detail += f"; only {pause:,.0f} s passed, so it had not expired"
        breaks[n] = CacheBreak(cause, lost, detail)
    return breaks
