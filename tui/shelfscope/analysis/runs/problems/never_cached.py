"""A cache that never hits, and what it would have saved."""

import os
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

from shelfscope.analysis.runs.cache_breaks import BreakCause, Why, counts_one_prompt, prompt_change
from shelfscope.analysis.runs.changed_lines import ChangedLines
from shelfscope.analysis.runs.evidence import Evidence, VerdictLine
from shelfscope.analysis.runs.money import turn_rates
from shelfscope.base.findings import Finding, Severity
from shelfscope.base.text import count
from shelfscope.prompts.caching import CacheRules, automatic_mark, cache_rules
from shelfscope.prompts.prices import Prices, Rates, dollars
from shelfscope.prompts.request import Request
from shelfscope.prompts.response import Tokens
from shelfscope.runs.model import Answerer, Run, Turn

# Of a long run, only this many pairs of neighbouring requests are compared, evenly spread.
_MOST_COMPARED = 12
# A smaller saving, in dollars, is only a note.
_WORTH_A_WARNING = 0.01
_WHAT_CHANGES = {
    BreakCause.TOOLS: ("the tools change", "Offer the same tools, in the same order, every time."),
    BreakCause.SYSTEM: (
        "the system prompt changes",
        "Move the text that changes into the newest message.",
    ),
    BreakCause.MESSAGES: (
        "an earlier message changes",
        "Only append to the conversation: never edit or drop an earlier message.",
    ),
}
_ADD_A_MARK = 'Add `"cache_control": {"type": "ephemeral"}` to the request, or to its last block.'


class _Miss(NamedTuple):
    """Why a run's cache never hit."""

    reason: str
    fix: str
    # The tokens that each turn could have read from the cache, by the turn's number.
    readable: dict[int, int]
    # The first change in the prompt, and the request that has it, if that is the reason.
    change: tuple[Why, Request] | None = None


_misses: WeakKeyDictionary[Run, _Miss | None] = WeakKeyDictionary()


def findings(
    run: Run, folder: str = "", rates: Sequence[Rates | None] | None = None
) -> Iterator[Finding]:
    """The finding, if the run's cache never hit for a reason that its requests show.

    A changed line is traced in `folder`, or else in the current one. Without each turn's `rates`,
    list prices are used.
    """
    miss = _miss_of(run)
    if miss is None:
        return
    saving = _saving(run, miss, turn_rates(run, Prices()) if rates is None else rates)
    if saving is not None and saving <= 0:
        return
    message = f"nothing was read from the cache in {count(len(run.turns), 'turn')}: {miss.reason}"
    if miss.change:
        why, request = miss.change
        message += f": {why.detail}"
        lines = ChangedLines(run, folder or os.getcwd())
        source = None if why.changed is None else lines.of(request, why.changed)
        message += f" ({source})" if source else ""
    message += f". A cache would have served about {sum(miss.readable.values()):,} tokens"
    message += "" if saving is None else f", and saved about {dollars(saving)}"
    severity = Severity.WARNING if (saving or 0) >= _WORTH_A_WARNING else Severity.NOTE
    line = run.turns[min(miss.readable)].line
    yield Finding(severity, "never-cached", run.file, line, message, miss.fix)


def verdict_lines(evidence: Evidence) -> Iterator[VerdictLine]:
    """The line's cost is what a cache would have saved."""
    miss = _miss_of(evidence.run)
    if miss is None:
        return
    saving = _saving(evidence.run, miss, evidence.rates)
    if saving is None or saving > 0:
        text = f"The cache never hit: {miss.reason}"
        text += "" if saving is None else f". It would have saved about {dollars(saving)}"
        amount = sum(miss.readable.values())
        yield VerdictLine("never-cached", text, min(miss.readable), amount, saving, miss.fix)


def _saving(run: Run, miss: _Miss, rates: Sequence[Rates | None]) -> float | None:
    """What the run paid, less what it would pay if each turn wrote what the next one reads."""
    paid = [n for n, turn in enumerate(run.turns) if turn.tokens.sent]
    saving = 0.0
    for n, following in zip(paid, [*paid[1:], -1], strict=True):
        used, rate = run.turns[n].tokens, rates[n]
        if rate is None:
            return None
        read = miss.readable.get(n, 0)
        written = max(miss.readable.get(following, 0) - read, 0)
        cached = Tokens(used.sent - read - written, used.output, read, written)
        saving += rate.cost(used) - rate.cost(cached)
    return saving


def _miss_of(run: Run) -> _Miss | None:
    if run not in _misses:
        _misses[run] = _find_miss(run)
    return _misses[run]


def _could_reuse(before: Turn, now: Turn, rules: CacheRules) -> bool:
    """Whether a cache that one turn wrote would still be there for the next."""
    if not (counts_one_prompt(before) and counts_one_prompt(now)):
        return False
    pause = (now.time_ms - before.time_ms) / 1000 if now.time_ms and before.time_ms else 0
    is_real = before.answered_by == now.answered_by == Answerer.PROVIDER
    return is_real and before.model == now.model and pause <= (before.cache_life or rules.life)


def _find_miss(run: Run) -> _Miss | None:
    paid = [n for n, turn in enumerate(run.turns) if turn.tokens.sent]
    if len(paid) < 2 or run.tokens.cache_read or run.is_partial:
        return None
    last = run.turns[paid[-1]]
    rules = cache_rules(last.answering_model or last.model)
    if rules is None:
        return None
    pairs = [(a, b) for a, b in pairwise(paid) if _could_reuse(run.turns[a], run.turns[b], rules)]
    compared = pairs[:: -(-len(pairs) // _MOST_COMPARED)] if pairs else []
    changes, requests = [], []
    for pair in compared:
        old, new = run.requests([run.turns[n] for n in pair])
        if old is None or new is None or old.missing or new.missing:
            return None
        changes.append(prompt_change(old, new))
        requests.append(new.request)
    if not requests:
        return None

    repeated = {b: min(run.turns[a].tokens.sent, run.turns[b].tokens.sent) for a, b in pairs}
    cacheable = {n: amount for n, amount in repeated.items() if amount >= rules.minimum}
    # A trace leaves out the marks, so only a request as it was sent shows that it has none.
    is_as_sent = run.exchange_at(last) is not None
    has_no_mark = not (run.tokens.cache_write or any(turn.has_cache_mark for turn in run.turns))
    lacks_mark = rules.needs_mark and is_as_sent and has_no_mark

    first = changes[0]
    is_always_changed = first and len(pairs) > 1 and all(changes)
    if first and is_always_changed and cacheable:
        # A change among the messages leaves the tools and the system prompt to be cached.
        standing = _standing_tokens(run.turns[pairs[0][1]])
        if first.cause is not BreakCause.MESSAGES or standing < rules.minimum or not has_no_mark:
            what, fix = _WHAT_CHANGES[first.cause]
            reason = f"{what} in every request"
            reason += " that was compared" if len(compared) < len(pairs) else ""
            if lacks_mark:
                reason, fix = (
                    f"no request has `cache_control`, and {reason}",
                    f"{fix} {_ADD_A_MARK}",
                )
            return _Miss(reason, fix, cacheable, (first, requests[0]))
    if lacks_mark:
        readable = _despite(changes, run, cacheable, rules)
        return _Miss("no request has `cache_control`", _ADD_A_MARK, readable) if readable else None
    if rules.needs_mark and is_as_sent and not (has_no_mark or run.tokens.cache_write):
        sent = run.turns[compared[-1][1]].tokens.sent
        return _under_minimum(_marked_tokens(requests[-1], sent), rules, repeated, cacheable)
    return None


def _standing_tokens(turn: Turn) -> int:
    """The share of a turn's tokens that its tools and system prompt have."""
    if not turn.sizes or not any(turn.sizes):
        return 0
    return turn.tokens.sent * sum(turn.sizes[:2]) // sum(turn.sizes)


def _despite(
    changes: Sequence[Why | None], run: Run, cacheable: dict[int, int], rules: CacheRules
) -> dict[int, int]:
    """What a mark alone would let each turn read, given the changes that were seen."""
    causes = [change.cause for change in changes if change]
    if BreakCause.MESSAGES in causes:
        standing = {n: min(_standing_tokens(run.turns[n]), most) for n, most in cacheable.items()}
        cacheable = {n: amount for n, amount in standing.items() if amount >= rules.minimum}
    kept = len(changes) - sum(cause is not BreakCause.MESSAGES for cause in causes)
    return {n: amount * kept // len(changes) for n, amount in cacheable.items() if kept}


def _marked_tokens(request: Request, sent: int) -> int:
    """About how many of the `sent` tokens come before the request's last cache mark."""
    if automatic_mark(request):
        return sent
    pieces = [(len(tool.text), tool.cache_mark) for tool in request.tools if not tool.is_deferred]
    pieces += [(len(b.text) + 4 * b.media_tokens, b.cache_mark) for b in request.blocks]
    total = marked = 0
    for size, mark in pieces:
        total += size
        marked = total if mark else marked
    return sent * marked // max(total, 1)


def _under_minimum(
    marked: int, rules: CacheRules, repeated: dict[int, int], cacheable: dict[int, int]
) -> _Miss | None:
    """The miss of a run whose mark comes too early, if it does."""
    if not 0 < marked < rules.minimum:
        return None
    reason = (
        f"the marked prefix has about {marked:,} tokens, "
        f"under this model's minimum of {rules.minimum:,}"
    )
    if cacheable:
        return _Miss(reason, "Move the mark to the last block of the request.", cacheable)
    fix = "Put more of the standing text before the mark, or use a model with a lower minimum."
    return _Miss(reason, fix, {n: min(amount, marked) for n, amount in repeated.items()})
