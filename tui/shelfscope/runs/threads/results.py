"""Splits a request's blocks into tool results, and notices a call that gets two."""

import re
from collections.abc import Hashable, Sequence

from shelfscope.prompts.request import Block, BlockKind
from shelfscope.runs.draft import Draft
from shelfscope.runs.model import SecondResult
from shelfscope.runs.threads.outline import Outline

# Anthropic puts several results in one message, each with content of its own.
_RESULT_IN_MESSAGE = re.compile(r".*?/content/\d+(?=/content)|.*?/function_?[rR]esponse")
_LONG_RESULT = 1000
# The call for a new result is looked for among this many blocks before the new ones.
_NEAREST_BLOCKS = 64


def result_key(block: Block) -> Hashable | None:
    """The same for all the blocks of one tool result, and None for any other block."""
    if block.role != "tool":
        return None
    place = _RESULT_IN_MESSAGE.match(block.pointer)
    return block.call_id, block.message, place[0] if place else ""


def with_tool_names(new: Sequence[Block], outline: Outline) -> list[Block]:
    """A request's new blocks, with the name of its call's tool on each result that lacks it."""
    recent = outline.history[-len(new) - _NEAREST_BLOCKS :]
    tools = {block.call_id: block.tool for block in recent if block.kind is BlockKind.TOOL_CALL}
    return [
        block._replace(tool=tools.get(block.call_id, ""))
        if block.role == "tool" and not block.tool
        else block
        for block in new
    ]


class ResultWatch:
    """Adds to a run each call that its requests answer with two different texts."""

    def __init__(self, run: Draft) -> None:
        self._run = run
        # The first result of each call, by the call's index.
        self._first: dict[int, str] = {}
        self.answered_twice: set[str] = set()
        # Some servers give all the calls of an answer one id, so its results cannot be told apart.
        self.shared_ids: set[str] = set()

    def note(self, seq: int, text: str, line: int) -> None:
        """Note a result for the call with the index `seq`."""
        call_id, first = self._run.calls[seq].id, self._first.setdefault(seq, text)
        # A client whose request was too long tries again with the same result, shortened.
        is_shortened = len(first) > _LONG_RESULT and len(text) < 0.9 * len(first)
        is_excused = is_shortened or call_id in self.shared_ids or call_id in self.answered_twice
        # A host runs each call once, and may report on its progress in further results.
        if text.strip() != first.strip() and not is_excused and not self._run.host:
            self.answered_twice.add(call_id)
            self._run.second_results.append(SecondResult(seq, line, first, text))
