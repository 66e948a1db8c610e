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


def _has_spare_result(outline: Outline, tool: str) -> bool:
    """Whether more results follow the latest message that calls `tool` than it has such calls."""
    results, calls = set(), 0
    for block in reversed(outline.history[-_NEAREST_BLOCKS:]):
        if calls and block.role != "assistant":
            break
        if block.tool == tool and block.role == "tool":
            results.add(result_key(block))
        calls += block.tool == tool and block.kind is BlockKind.TOOL_CALL
    return 0 < calls < len(results)


class ResultWatch:
    """Adds to a run each call that its requests answer twice."""

    def __init__(self, run: Draft) -> None:
        self._run = run
        # The first result of each call, by the call's index.
        self._first: dict[int, str] = {}
        self._answered_twice: set[str] = set()
        self._tools_answered_twice: set[str] = set()
        # Some servers give all the calls of an answer one id, so its results cannot be told apart.
        self.shared_ids: set[str] = set()

    def note(self, seq: int, text: str, line: int) -> None:
        """Note a result for the call with the index `seq`."""
        first = self._first.setdefault(seq, text)
        if not _is_sent_again(first, text) and self._run.calls[seq].id not in self.shared_ids:
            self._add_second(seq, text, line)

    def note_unmatched(
        self, tool: str, text: str, line: int, outline: Outline, is_retry: bool
    ) -> None:
        """Note a result that names only its tool, as in Gemini's format, when no call waits."""
        recent = self._run.calls[-_NEAREST_BLOCKS:]
        calls = [call for call in recent if call.name == tool and call.seq in self._first]
        if not calls:
            return
        firsts = (self._first[call.seq] for call in calls if call.turn == calls[-1].turn)
        is_changed = is_retry and not any(_is_sent_again(first, text) for first in firsts)
        if is_changed or _has_spare_result(outline, tool):
            self._add_second(calls[-1].seq, text, line)

    def explains(self, subjects: Sequence[str]) -> bool:
        """Whether a result that seems to have no call is a second one that was noted.

        The rules for Gemini's requests name a result by its tool, and the others by its call's id.
        """
        tools = (subject.removesuffix(" (another)") for subject in subjects)
        is_by_tool = not self._tools_answered_twice.isdisjoint(tools)
        return is_by_tool or not self._answered_twice.isdisjoint(subjects)

    def _add_second(self, seq: int, text: str, line: int) -> None:
        call = self._run.calls[seq]
        # A host runs each call once, and may report on its progress in further results.
        if call.id not in self._answered_twice and not self._run.host:
            self._answered_twice.add(call.id)
            self._tools_answered_twice.add(call.name)
            self._run.second_results.append(SecondResult(seq, line, self._first[seq], text))


def _is_sent_again(first: str, text: str) -> bool:
    """Whether `text` is the result `first`. A request that was too long has it shortened."""
    is_shortened = len(first) > _LONG_RESULT and len(text) < 0.9 * len(first)
    return is_shortened or text.strip() == first.strip()
