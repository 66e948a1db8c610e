"""Notices messages that a request has twice: side by side, or in its system prompt as well."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice

from shelfscope.prompts.request import Block, BlockKind
from shelfscope.runs.threads.outline import Outline

# A user may well type something shorter than this twice.
SHORTEST_REPEAT = 12
# The search for a transcript ends after so many messages in a row that it does not have.
_MOST_MISSES = 3
# A conversation's first request must have so many messages in its system prompt.
_FEWEST_AT_START = 4


def _is_message(block: Block) -> bool:
    is_text = block.kind is BlockKind.TEXT and bool(block.text.strip())
    return is_text and block.role in ("user", "assistant")


def is_doubled_at(history: Sequence[Block], index: int) -> bool:
    """Whether this block is a user's message that repeats the block right before it."""
    if not 0 < index < len(history):
        return False
    before, block = history[index - 1], history[index]
    is_pair = before.role == block.role == "user" and _is_message(block)
    # A host repeats its own reminders, which start with a tag.
    return is_pair and before.text.strip() == block.text.strip() and block.text[0] != "<"


class DoubledMessageWatch:
    """Measures the user's messages that a client adds twice.

    A user may send one twice too. So it must happen to the opening message, or happen again.
    """

    def __init__(self) -> None:
        self._indexes: set[int] = set()
        self._times = 0
        self._is_fault = False

    def doubled_size(self, outline: Outline, unanswered: Outline | None) -> int:
        """Take the next request. `unanswered` is the one before it, if that got no answer."""
        history = outline.history
        start = len(history)
        while start and history[start - 1].role != "assistant":
            start -= 1
        is_opening = not start and not outline.is_continuation
        # A message that got no answer is rightly sent again.
        start = max(start, len(unanswered.history) if unanswered else 0)
        new = [n for n in range(start + 1, len(history)) if is_doubled_at(history, n)]
        self._indexes = {n for n in (*self._indexes, *new) if is_doubled_at(history, n)}
        size = sum(len(history[n].text) for n in self._indexes)
        self._times += bool(new)
        self._is_fault |= self._times > 1 or (is_opening and size >= SHORTEST_REPEAT)
        return size if self._is_fault else 0


def _spellings(text: str) -> Iterator[str]:
    """A text as it is, and as JSON and a Python repr write it."""
    yield text
    escaped = json.dumps(text), json.dumps(text, ensure_ascii=False), repr(text)
    yield from {each[1:-1] for each in escaped} - {text}


def system_text(blocks: Sequence[Block]) -> str:
    """The text of the system blocks among `blocks`."""
    return "\n".join(block.text for block in blocks if block.role == "system")


def messages_in(system: str, history: Sequence[Block]) -> Iterator[Block]:
    """The latest messages of `history` that `system` has in the same order, the last one first."""
    end, misses = len(system), 0
    for block in filter(_is_message, reversed(history)):
        places = (system.rfind(text, 0, end) for text in _spellings(block.text.strip()))
        place = next((place for place in places if place >= 0), None)
        if place is not None:
            end, misses = place, 0
            yield block
        elif (misses := misses + 1) == _MOST_MISSES:
            return


class TranscriptWatch:
    """Measures the messages that a client also writes into the system prompt."""

    def __init__(self) -> None:
        self._before: Outline | None = None
        self._is_fault = False

    def copied_size(self, outline: Outline) -> int:
        """Take the conversation's next request."""
        before, self._before = self._before, outline
        if not self._is_fault and before and before.setup.system == outline.setup.system:
            return 0
        found = messages_in(system_text(outline.system), outline.history)
        latest = list(islice(found, _FEWEST_AT_START))
        if {block.role for block in latest} != {"user", "assistant"}:
            return 0
        size = sum(len(block.text) for block in (*latest, *found))
        if before is None:
            self._is_fault = len(latest) == _FEWEST_AT_START and size >= 4 * SHORTEST_REPEAT
        elif not self._is_fault and size >= 2 * SHORTEST_REPEAT:
            # An answer that the prompt had before the model gave it is an example, or a script.
            answer = next(block for block in latest if block.role == "assistant")
            self._is_fault = not any(messages_in(system_text(before.system), [answer]))
        return size if self._is_fault else 0
