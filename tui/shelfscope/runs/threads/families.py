"""Links a conversation to the one that it serves, as a sub-agent or as a side request."""

import re
from collections.abc import Sequence
from itertools import takewhile

from shelfscope.base.jsontext import record_of
from shelfscope.prompts.request import BlockKind
from shelfscope.runs.draft import parsed_arguments, plain_words
from shelfscope.runs.threads.outline import Outline
from shelfscope.runs.threads.thread import Thread

# Shorter text than this could be in two conversations by chance.
_SHORTEST_QUOTE = 12
# A system prompt that asks for a name for the conversation, which it need not quote.
_ASKS_FOR_TITLE = re.compile(
    r"(?i)\b(title|topic)\b.{0,60}\b(chat|conversation|session)\b"
    r"|\b(chat|conversation|session)\b.{0,60}\b(title|topic)\b"
)


def quotes(text: str, quote: str) -> bool:
    """Whether `text` holds `quote`, and that is too long to be chance."""
    return len(quote.strip()) >= _SHORTEST_QUOTE and quote.strip() in text


def link_new(thread: Thread, recent: Sequence[Thread]) -> None:
    """Find the parent of a conversation that has just started, or the side requests before it."""
    if _link_by_task(thread, recent):
        return
    is_adjacent = True
    for other in recent:
        for side, main in ((thread, other), (other, thread)):
            if side.run.parent is None and _is_side_request(side, main, is_adjacent):
                side.run.parent = main.run.id
                side.run.is_side_request = True
                side.run.about = f"side request: {plain_words(side.opening)}"
        is_adjacent = is_adjacent and (other.run.parent is not None or _is_housekeeping(other))


def _link_by_task(thread: Thread, recent: Sequence[Thread]) -> bool:
    """A sub-agent's task is an argument of a call that is still open. True if one was found."""
    taken = {other.run.parent_call for other in recent}
    for other in recent:
        calls = [block for block in other.answer if block.kind is BlockKind.TOOL_CALL]
        for block, call in zip(calls, other.run.calls[-len(calls) :], strict=False):
            arguments = record_of(parsed_arguments(block.arguments)).values()
            is_task = any(
                quotes(thread.opening, argument) or thread.opening.strip() == argument
                for argument in arguments
                if isinstance(argument, str)
            )
            if is_task and call.id not in taken and thread.opening != other.opening:
                thread.run.parent = other.run.id
                thread.run.parent_call = call.id
                return True
    return False


def link_by_results(thread: Thread, outline: Outline, recent: Sequence[Thread]) -> None:
    """A conversation that ran during a call, and whose answer is its result, is its sub-agent.

    `outline` is the next request of `thread`, and `recent` has the latest conversation first.
    """
    run = thread.run
    if not run.turns:
        return
    results = list(takewhile(lambda block: block.role != "assistant", reversed(outline.history)))
    for other in takewhile(lambda other: other is not thread, recent):
        child, answer = other.run, "".join(block.text for block in other.answer)
        has_started_since = (child.turns[0].request or 0) > (run.turns[-1].request or 0)
        if has_started_since and not (child.parent_call or child.is_fork):
            for result in results:
                if result.call_id and quotes(result.text, answer):
                    child.parent = run.id
                    child.parent_call = result.call_id
                    if child.is_side_request:
                        child.is_side_request = False
                        child.about = child.asks.first_title()


def _is_housekeeping(thread: Thread) -> bool:
    """Whether a request asks for a conversation's title, or for one token to probe a quota."""
    first = thread.latest
    asks_for_title = any(_ASKS_FOR_TITLE.search(block.text[:300]) for block in first.system)
    return asks_for_title or first.request.max_tokens == 1


def _is_side_request(side: Thread, main: Thread, is_adjacent: bool) -> bool:
    """Whether `side` is one request, with another system prompt and no tools, about `main`.

    `is_adjacent` says that no other conversation came between the two.
    """
    if side.setup.tools is not None or side.setup.is_like(main.setup) or len(side.run.turns) > 1:
        return False
    if main.run.parent or (main.setup.tools is None and len(main.run.turns) < 2):
        return False
    if side.run.session and main.run.session:
        return side.run.session == main.run.session
    if is_adjacent and _is_housekeeping(side):
        return True
    asked = plain_words(main.opening.strip().rpartition("\n")[2]).removesuffix("…")
    return bool(asked) and asked in " ".join(side.opening.split())
