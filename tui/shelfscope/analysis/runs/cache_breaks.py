"""The turns that paid again for a prefix, and why."""

import itertools
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from shelfscope.analysis.runs.changed_lines import ChangedLines
from shelfscope.analysis.runs.gaps import has_gaps, holds_gap
from shelfscope.analysis.runs.turn_context import requests_in_order, system_length
from shelfscope.base.jsontext import compact
from shelfscope.base.sequences import shared_length
from shelfscope.base.text import clip, tokens
from shelfscope.prompts.request import Block, SentTool
from shelfscope.prompts.response import Tokens
from shelfscope.runs.model import Answerer, Event, EventKind, RecordedRequest, Run, Turn

# Providers cache in blocks, so a loss below this is rounding, unless it is most of the prefix.
_SMALLEST = 1024
# Anthropic looks for a cached prefix only this many blocks before a cache mark.
_LOOKBACK_BLOCKS = 20
# These models drop earlier thinking from the prompt when a new user message arrives.
_STRIPS_THINKING = re.compile(
    r"claude-(3|(sonnet|haiku)-4(-[0-5])?(-\d{8}|$)|opus-4(-[01])?(-\d{8}|$))"
)
_TOOL_SEARCH = re.compile("tool_?search", re.IGNORECASE)
_SETTING_COMMAND = re.compile(r"<command-name>/?(effort|fast|thinking)\b")


class BreakCause(StrEnum):
    """The first thing that accounts for a break."""

    TOOLS = "tools"
    SYSTEM = "system"
    MESSAGES = "messages"
    MODEL = "model"
    COMPACTION = "compaction"
    SETTINGS = "settings"
    RESUME = "resume"
    EXPIRED = "expired"
    UNKNOWN = "unknown"


class CacheBreak(NamedTuple):
    """`tokens` should have been read from the cache, and were paid for again."""

    cause: BreakCause
    tokens: int
    detail: str
    fix: str
    # The file and line of the text that changed, such as "agent.py:17", if it can be traced.
    source: str | None = None


def _lost(before: Tokens, now: Tokens, is_cached: bool) -> int:
    cached = before.cache_read + before.cache_write
    # A provider that reports no writes caches all that it is sent.
    expected = cached if before.cache_write or now.cache_write else before.sent
    lost = min(expected - now.cache_read, now.input + now.cache_write)
    has_shrunk = now.cache_read < cached or (
        is_cached and not now.cache_read and expected >= _SMALLEST
    )
    return lost if has_shrunk and lost > 0 and (lost >= _SMALLEST or 2 * lost >= expected) else 0


_FIXES = {
    BreakCause.TOOLS: "Offer the same tools, in the same order, for the whole run.",
    BreakCause.SYSTEM: "Move the text that changes into the newest message.",
    BreakCause.MESSAGES: "Only append to the conversation: never edit an earlier message.",
    BreakCause.MODEL: "Choose the model at the start, or give the other model a sub-agent.",
    BreakCause.SETTINGS: "Choose these settings at the start, and keep them for the whole run.",
    BreakCause.COMPACTION: "Smaller results, or a new run for each task, make compactions rarer.",
    BreakCause.RESUME: "A resume rebuilds the prompt. For a new task, a new run may cost less.",
    BreakCause.EXPIRED: "After a long pause, a new run may cost less than continuing.",
    BreakCause.UNKNOWN: "`shelfscope record` keeps every request, and so shows what changed.",
}


class Why(NamedTuple):
    """What accounts for a break. `fix` replaces the cause's usual one."""

    cause: BreakCause
    detail: str
    fix: str = ""
    # The name of the tool that changed, or the place of the first change in the system prompt.
    changed: str | int | None = None


class _Interval(NamedTuple):
    """Two neighbouring turns, their requests if they are recorded, and the events between them."""

    before: Turn
    now: Turn
    old: RecordedRequest | None
    new: RecordedRequest | None
    events: Sequence[Event]
    # The names of the tools that were called.
    called: Sequence[str]
    # The cache's lifetime in seconds, if this turn or an earlier one recorded it.
    life: int | None
    # Whether the model has reasoned since the last user message before these events.
    has_thought: bool

    @property
    def is_whole(self) -> bool:
        return bool(self.old and self.new and not (self.old.missing or self.new.missing))

    @property
    def has_lost_turn(self) -> bool:
        """Whether a damaged line held a turn between the two."""
        if not (self.old and self.new and has_gaps(self.new)):
            return False
        added = self.new.request.blocks[len(self.old.request.blocks) :]
        return any(holds_gap(block.text) for block in added)

    @property
    def pause(self) -> float:
        """The seconds between the two turns, or 0 if that is not known."""
        if self.has_lost_turn:
            return 0
        start, end = self.before.time_ms, self.now.time_ms
        return (end - start) / 1000 if start and end else 0

    def first(self, kind: EventKind) -> Event | None:
        return next((event for event in self.events if event.kind is kind), None)


def _tools_change(old: Sequence[SentTool], new: Sequence[SentTool]) -> Why | None:
    if old == new:
        return None
    # A deferred tool's definition is loaded into the conversation, not into the prefix.
    before, after = ({t.name: t.text for t in tools if not t.is_deferred} for tools in (old, new))
    changes = {
        "added": after.keys() - before.keys(),
        "removed": before.keys() - after.keys(),
        "reworded": {name for name in before.keys() & after.keys() if before[name] != after[name]},
    }
    for how, names in changes.items():
        if names:
            detail = f"{how}: {clip(', '.join(sorted(names)), 200)}"
            return Why(BreakCause.TOOLS, detail, changed=min(names))
    is_reordered = list(before) != list(after)
    return Why(BreakCause.TOOLS, "the same tools were reordered") if is_reordered else None


def _compaction(interval: _Interval) -> Why | None:
    event, summary = interval.first(EventKind.COMPACTION), interval.first(EventKind.SUMMARY)
    if event is None:
        return None
    if event.is_microcompact:
        detail = f"a microcompact at line {event.line} cleared old tool results"
        return Why(BreakCause.COMPACTION, detail)
    paid = interval.now.tokens.input + interval.now.tokens.cache_write
    own = tokens(summary.size, interval.now.model) if summary else paid
    if summary is None or 2 * own >= paid:
        return Why(BreakCause.COMPACTION, f"a compaction at line {event.line} replaced the history")
    detail = (
        f"a summary replaced the conversation, but it is only about {own:,} tokens (line "
        f"{summary.line}); the rest is standing text sent again behind it (line {summary.line + 1})"
    )
    fix = "Trim skills, instructions and tools: that lowers the cost of each compaction."
    return Why(BreakCause.COMPACTION, detail, fix)


def _model(interval: _Interval) -> Why | None:
    was, now = interval.before.model, interval.now.model
    return Why(BreakCause.MODEL, f"{was} became {now}") if was and now and was != now else None


def _first_change(old: Sequence[Block], new: Sequence[Block]) -> int | None:
    """The index of the first block whose content differs. A cache mark that moved is no change."""
    index = shared_length(old, new)
    while index < min(len(old), len(new)):
        if old[index].content != new[index].content:
            return index
        index = shared_length(old, new, index + 1)
    return None


def _changed_prompt(interval: _Interval) -> Why | None:
    return prompt_change(interval.old, interval.new) if interval.old and interval.new else None


def prompt_change(earlier: RecordedRequest, later: RecordedRequest) -> Why | None:
    """The first change to what the earlier request sent, or None if the later only adds to it."""
    old, new = earlier.request, later.request
    # A tool that only a damaged line held would seem to have been added or removed.
    is_damaged = has_gaps(earlier) or has_gaps(later)
    if not is_damaged and (tools := _tools_change(old.tools, new.tools)):
        return tools
    index = _first_change(old.blocks, new.blocks)
    if index is None:
        return None
    texts = old.blocks[index].text, new.blocks[index].text
    if is_damaged and any(map(holds_gap, texts)):
        return None
    at = shared_length(*texts)
    start = max(at - 20, texts[0].rfind("\n", 0, at) + 1)
    before, after = (t[start : at + 1] + t[at + 1 : at + 40].partition("\n")[0] for t in texts)
    detail = f"{before!r} became {after!r}"
    if index < max(system_length(old.blocks), system_length(new.blocks)):
        at += sum(len(block.text) for block in new.blocks[:index])
        return Why(BreakCause.SYSTEM, detail, changed=at)
    is_held_by_provider = old.previous_response_id or new.previous_response_id
    if is_held_by_provider or earlier.missing or later.missing:
        return None
    return Why(BreakCause.MESSAGES, detail)


def _settings(interval: _Interval) -> Why | None:
    old, new = (side.request.settings if side else {} for side in (interval.old, interval.new))
    for key in sorted({*old, *new}) if interval.old and interval.new else ():
        if old.get(key) != new.get(key):
            was, now = (clip(compact(side.get(key)), 80) for side in (old, new))
            return Why(BreakCause.SETTINGS, f"`{key}` changed from {was} to {now}")
    for event in interval.events:
        if command := _SETTING_COMMAND.search(event.text):
            return Why(BreakCause.SETTINGS, f"/{command[1]} was used at line {event.line}")
    return None


def _expired(interval: _Interval) -> Why | None:
    passed, model = f"{interval.pause / 60:,.0f} minutes passed", interval.before.model
    life, how = interval.life, "the cache lives"
    if life is None and "claude" in model:
        life, how = 300, "by default the cache lives"
    elif life is None and re.search(r"gpt-(5\.[6-9]|[6-9])", model):
        life, how = 1800, "by default the cache lives"
    elif life is None and "gemini" not in model:
        life, how = 300, "an idle cache may go after"
    if life and interval.pause > life:
        return Why(BreakCause.EXPIRED, f"{passed}, and {how} {life // 60}")
    return None


def _resume(interval: _Interval) -> Why | None:
    event = interval.first(EventKind.RESUME)
    return event and Why(BreakCause.RESUME, f"the run was resumed at line {event.line}")


def _tool_search(interval: _Interval) -> Why | None:
    fix = "Load the tools that the task needs at the start, or all in one search."
    for name in filter(_TOOL_SEARCH.search, interval.called):
        return Why(BreakCause.TOOLS, f"a call to {name} loaded more tools", fix)
    return None


def _anthropic_rules(interval: _Interval) -> Why | None:
    if "claude" not in interval.now.model:
        return None
    added = 2 * len(interval.called) + sum(
        event.kind is EventKind.ASSISTANT for event in interval.events
    )
    if interval.old and interval.new and interval.is_whole:
        # A mark among the new blocks shortens the distance.
        blocks = interval.new.request.blocks[len(interval.old.request.blocks) - 1 :]
        added = next((n for n, block in enumerate(blocks) if block.cache_mark), len(blocks) - 1)
    if added > _LOOKBACK_BLOCKS:
        detail = f"{added} blocks were added, and the cache looks back only {_LOOKBACK_BLOCKS}"
        return Why(BreakCause.MESSAGES, detail, "Make fewer calls at once, or add a cache mark.")
    if (
        _STRIPS_THINKING.search(interval.now.model)
        and (interval.first(EventKind.USER) or interval.first(EventKind.CONTEXT))
        and interval.has_thought
    ):
        detail = "this model drops its earlier thinking when a new user message arrives"
        return Why(BreakCause.MESSAGES, detail, "Newer models keep their thinking, and the cache.")
    return None


def _why(interval: _Interval) -> Why:
    """What the record shows comes before what the provider's rules suggest."""
    rules = _compaction, _model, _changed_prompt, _settings, _expired, _resume, _tool_search
    for rule in (*rules, _anthropic_rules):
        if why := rule(interval):
            return why
    why = Why(BreakCause.UNKNOWN, "the record does not hold all that was sent")
    if interval.is_whole:
        fix = "A provider may drop a cache at any time."
        why = Why(BreakCause.UNKNOWN, "nothing that was sent had changed", fix)
    if interval.pause > 0:
        known = (
            "so it had not expired" if interval.life else "and the cache's lifetime is not recorded"
        )
        why = why._replace(detail=f"{why.detail}; {interval.pause:,.0f} s passed, {known}")
    return why


def _intervals(run: Run, pairs: Sequence[tuple[int, int]]) -> Iterator[_Interval]:
    """What lies between each pair of turns. The pairs are in order, so the run is read once."""
    # Where breaks follow each other, one request ends an interval and starts the next.
    requests = requests_in_order(run, sorted({turn for pair in pairs for turn in pair}))
    previous_last, new = None, None
    life, has_thought = None, False
    turns_read = events_read = 0
    for first, last in pairs:
        for turn in run.turns[turns_read : first + 1]:
            life = turn.cache_life or life
        start, end = (bisect_left(run.events, n, key=lambda e: e.turn) for n in (first, last))
        for event in run.events[events_read:start]:
            if event.kind in (EventKind.USER, EventKind.CONTEXT, EventKind.REASONING):
                has_thought = event.kind is EventKind.REASONING
        turns_read, events_read = first + 1, start
        events = run.events[start:end]
        old = new if first == previous_last else next(requests)
        previous_last, new = last, next(requests)
        yield _Interval(
            run.turns[first],
            run.turns[last],
            old,
            new,
            events,
            [run.calls[event.at].name for event in events if event.kind is EventKind.CALL],
            life,
            has_thought or any(event.kind is EventKind.REASONING for event in events),
        )


def counts_one_prompt(turn: Turn) -> bool:
    """Whether a turn's tokens are those of its prompt, with no further steps by the provider."""
    return not (turn.billing and turn.billing.steps)


def cache_breaks(
    run: Run, known: Mapping[int, CacheBreak] = MappingProxyType({}), folder: str = ""
) -> dict[int, CacheBreak]:
    """The run's cache breaks, by turn. `known` are those found when it was shorter.

    A changed prompt is traced to a line in the run's folder, or else in `folder`.
    """
    if run.answered_by == Answerer.TRIAL:
        # Each sample starts afresh, so one turn does not continue the one before it.
        return {}
    paid = [n for n, turn in enumerate(run.turns) if turn.tokens.sent]
    is_cached = any(turn.tokens.cache_read for turn in run.turns)
    broken = {
        (first, last): lost
        for first, last in itertools.pairwise(paid)
        if (lost := _lost(run.turns[first].tokens, run.turns[last].tokens, is_cached))
        if last not in known
        if counts_one_prompt(run.turns[first]) and counts_one_prompt(run.turns[last])
    }
    breaks = dict(known)
    sources = ChangedLines(run, folder)
    for ((_, last), lost), interval in zip(
        broken.items(), _intervals(run, list(broken)), strict=True
    ):
        cause, detail, fix, changed = _why(interval)
        source = (
            sources.of(interval.new.request, changed)
            if interval.new and changed is not None
            else None
        )
        detail += f" ({source})" if source else ""
        breaks[last] = CacheBreak(cause, lost, detail, fix or _FIXES[cause], source)
    return breaks
