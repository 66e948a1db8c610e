"""Notices a conversation's history going wrong: a system prompt lost, or messages sent twice.

Each class sees a conversation's requests in order, and reads only the blocks that are new in each.
"""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from shelfscope.base.sequences import shared_length
from shelfscope.prompts.request import Block, BlockKind
from shelfscope.runs.threads.copies import SHORTEST_REPEAT, DoubledMessageWatch, TranscriptWatch
from shelfscope.runs.threads.outline import Outline, is_spoken

_ASKS_FOR_SUMMARY = re.compile(r"(?i)\b(summar\w+|title|compact\w*)\b")


class SystemPromptWatch:
    """Tells whether a request lacks the system prompt that the same agent had before."""

    def __init__(self) -> None:
        # The latest request that had a system prompt.
        self._last_with: Outline | None = None
        # Whether the provider holds a system message. It never holds `instructions`.
        self._is_held = False
        self._was_lost = False

    def is_lost_in(self, outline: Outline) -> bool:
        """Take the conversation's next request, and say whether its system prompt is gone."""
        as_message = any(block.message is not None for block in outline.system)
        has_message = as_message or outline.total.system_size > 0
        self._is_held = has_message or (self._is_held and outline.is_continuation)
        if has_message or any(block.text.strip() for block in outline.system):
            self._last_with = outline
            self._was_lost = False
            return False
        before = self._last_with
        if before is None or self._is_held or outline.total.gaps:
            return False
        # Once the system prompt is lost, no kind of request excuses that.
        if not self._was_lost and _is_another_job(before, outline):
            return False
        self._was_lost = _is_same_agent(before, outline) and not _has_moved(before, outline)
        return self._was_lost


def _is_same_agent(before: Outline, now: Outline) -> bool:
    """Whether `now` carries the conversation on, and is no hand-off to other tools or a model."""
    has_other_tools = now.setup.tools not in (None, before.setup.tools)
    goes_on = now.is_continuation or next(now.reply_starts(), None) is not None
    return goes_on and not has_other_tools and now.request.model == before.request.model


def _has_moved(before: Outline, now: Outline) -> bool:
    """Whether the system prompt is now in Gemini's cache, or in one of the first messages."""
    if "cachedContent" in now.request.settings:
        return True
    start = "".join(block.text for block in before.system[:1]).strip()[:200]
    return bool(start) and any(start in block.text for block in now.history[:4])


def _is_another_job(before: Outline, now: Outline) -> bool:
    """Whether `now` asks for a summary, or gives a new task to an agent without the tools."""
    if now.request.tools or not now.history or now.history[-1].role != "user":
        return False
    is_handed_over = bool(before.request.tools) and not now.is_continuation
    return is_handed_over or bool(_ASKS_FOR_SUMMARY.search(now.history[-1].text[:2000]))


def _identity(block: Block) -> tuple[str, str, str]:
    """What a block keeps when it is sent again. A client may rewrite a call's arguments."""
    is_named_call = block.kind is BlockKind.TOOL_CALL and block.call_id
    return block.role, block.call_id, "" if is_named_call else block.text.strip()


class _Entry(NamedTuple):
    """One block of a history. `repeated` is the size of all that is repeated up to here."""

    key: Hashable | None
    repeated: int


class RepeatWatch:
    """Measures how much of a request the model has been given already.

    A request that holds the whole history repeats itself if an exchange is in it more often than it
    took place. One that continues what the provider holds repeats whatever it sends of that.
    """

    def __init__(self) -> None:
        self._history: Sequence[Block] = ()
        self._entries: list[_Entry] = []
        # How often each exchange is in the latest history, and how often it ended a request.
        self._counts: Counter[Hashable] = Counter()
        self._took_place: Counter[Hashable] = Counter()
        # How often the model really gave each text, or each call's id.
        self._said: Counter[str] = Counter()
        # The last request that the provider accepted, and the answers and results that it holds.
        self._accepted: Outline | None = None
        self._held: set[Hashable] = set()
        self._held_twice = 0
        # The ids of the calls that wait for a result. A server may have used them before.
        self._awaited: set[str] = set()
        # The latest request, until it gets an answer.
        self._unanswered: Outline | None = None
        self._doubled_messages = DoubledMessageWatch()
        self._transcript = TranscriptWatch()

    def repeated_size(self, outline: Outline) -> int:
        """Take the conversation's next request, and give the size of what the model reads twice."""
        doubled = self._doubled_messages.doubled_size(outline, self._unanswered)
        self._unanswered = outline
        if outline.is_continuation and self._accepted:
            return self._held_twice + max(self._resent_size(outline, self._accepted), doubled)
        if outline.total.gaps:
            return 0
        return max(self._doubled_size(outline), doubled) + self._transcript.copied_size(outline)

    def note_answer(self, outline: Outline, answer: Sequence[Block], repeated_size: int) -> None:
        """Note that the provider accepted the request, and so now holds it with its answer."""
        if not outline.is_continuation:
            self._held.clear()
        known = shared_length(self._accepted.history, outline.history) if self._accepted else 0
        if answer:
            self._unanswered = None
            results = (block for block in outline.blocks_from(known) if block.call_id)
            self._held.update(map(_identity, (*results, *answer)))
        self._said.update({block.call_id or block.text.strip() for block in answer})
        self._awaited = {block.call_id for block in answer if block.kind is BlockKind.TOOL_CALL}
        self._accepted = outline
        self._held_twice = repeated_size

    def _resent_size(self, outline: Outline, accepted: Outline) -> int:
        """The size of what a request sends although the provider holds it."""
        before, history = accepted.history, outline.history
        start = shared_length(before, history)
        # The same message alone is a user who repeats it, or a retry.
        if not (before and start == len(before) < len(history)):
            start = 0
        known = [
            block
            for block in outline.blocks_from(start)
            if block.role == "assistant" or block.call_id not in self._awaited
            if _identity(block) in self._held
        ]
        totals = outline.totals[start - 1] if start else None
        opening_size = totals.message_size + totals.result_size if totals else 0
        if not known and opening_size < SHORTEST_REPEAT:
            return 0
        return opening_size + sum(len(block.text) for block in known)

    def _doubled_size(self, outline: Outline) -> int:
        """The size of the exchanges that the history has more often than they took place."""
        history, entries = outline.history, self._entries
        shared = shared_length(self._history, history)
        if not self._history:
            self._credit_earlier(history)
        else:
            last_reply = next(outline.reply_starts(), len(history))
            self._took_place.update({_key_at(history, n) for n in range(last_reply, len(history))})
        self._counts.subtract(entry.key for entry in entries[shared:])
        del entries[shared:]
        repeated = entries[-1].repeated if entries else 0
        for index in range(shared, len(history)):
            block, key = history[index], _key_at(history, index)
            self._counts[key] += 1
            if key is not None and self._counts[key] > 1:
                said = self._said[block.call_id or block.text.strip()]
                if self._counts[key] > max(said, self._took_place[key]):
                    before = _spoken_before(history, index)
                    repeated += len(block.text) + len(before.text if before else "")
            entries.append(_Entry(key, repeated))
        self._history = history
        return repeated

    def _credit_earlier(self, history: Sequence[Block]) -> None:
        """Trust the history that a first request brings, unless it plainly starts over."""
        keys = [key for n in range(len(history)) if (key := _key_at(history, n)) is not None]
        opening = keys[:2]
        starts_over = len(set(opening)) == 2 and any(
            keys[n : n + 2] == opening for n in range(2, len(keys))
        )
        self._took_place.update(set(keys) if starts_over else keys)


def _spoken_before(history: Sequence[Block], index: int) -> Block | None:
    backwards = map(history.__getitem__, range(index - 1, -1, -1))
    return next(filter(is_spoken, backwards), None)


def _key_at(history: Sequence[Block], index: int) -> Hashable | None:
    """What identifies the exchange that this block completes, if it completes one.

    That is a result with its call's id, or the start of an answer with the block before it.
    """
    block = history[index]
    if block.role not in ("assistant", "tool") or not is_spoken(block):
        return None
    before = _spoken_before(history, index)
    if before is None:
        return None
    if block.role == "tool":
        is_further_piece = before.role == "tool" and before.call_id == block.call_id
        return _identity(block) if block.call_id and not is_further_piece else None
    return None if before.role == "assistant" else (_identity(before), _identity(block))
