"""What a fork compares: a request's conversation, without the prompt that the user is editing."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from shelfscope.base.sequences import shared_length
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.proxy.matching import Difference, Matcher

# What hosts put into messages: instruction files, reminders, lists of skills, the environment.
_INJECTED = re.compile(
    r"<(system-reminder|session_context|hook_context|environment_context|user_instructions)>"
    r".*?</\1>|\A# AGENTS\.md instructions.*</INSTRUCTIONS>",
    re.DOTALL,
)
# The ids and timings that hosts add to a tool's result, which are new each time.
_HOSTS_BOOKKEEPING = re.compile(
    r"^agentId: .*|<usage>(?s:.*?)</usage>|^Chunk ID: \w+|^Wall time:? [\d.]+ seconds"
    r"|Process Group PGID: \d+|^task_id: ses_\w+",
    re.MULTILINE,
)


class Said(NamedTuple):
    """One block of a conversation, as it is compared. `data` is an image's or a file's."""

    role: str
    text: str
    data: str = ""


class Conversation:
    """What the user, the model and the tools have said in one request.

    `said` leaves out the system prompt, the tools, the settings, reasoning and what a host injects.
    `pointers` has the JSON pointer of each of its items.
    """

    def __init__(self, request: Request, said: Sequence[Said], pointers: Sequence[str]) -> None:
        self.request = request
        self.said = tuple(said)
        self.pointers = pointers

    @cached_property
    def _setup_words(self) -> set[str]:
        """The tools' names and the system prompt's words. Digits are left out, as a clock's are."""
        system = " ".join(block.text for block in self.request.blocks if block.role == "system")
        return {*re.findall(r"[^\W\d]+", system), *(tool.name for tool in self.request.tools)}

    def likeness(self, other: "Conversation") -> float:
        """How alike the two system prompts and lists of tools are, from 0 to 1."""
        either = self._setup_words | other._setup_words
        return len(self._setup_words & other._setup_words) / len(either) if either else 1.0

    def difference(self, new: "Conversation") -> Difference | None:
        """The first place where `new` says something else, or None if it says the same."""
        if self.said == new.said:
            return None
        index = shared_length(self.said, new.said)
        pointers = new.pointers if index < len(new.said) else self.pointers
        return Difference(pointers[index], self._text_at(index), new._text_at(index))

    def _text_at(self, index: int) -> str | None:
        return self.said[index].text if index < len(self.said) else None


class ConversationReader:
    """Reads requests as conversations. Give it the recorded ones first, as a Matcher needs."""

    def __init__(self, matcher: Matcher, is_host: bool) -> None:
        self._matcher = matcher
        self._is_host = is_host
        # Each block is worked on once, however many requests repeat it.
        self._known: dict[tuple[str, str, str], Said] = {}

    def read(self, request: Request) -> Conversation:
        said: list[Said] = []
        pointers: list[str] = []
        if request.previous_response_id:
            said.append(Said("provider", request.previous_response_id))
            pointers.append("/previous_response_id")
        for block in _results_in_order(request.blocks):
            if block.role == "system" or block.kind is BlockKind.REASONING:
                continue
            item = self._said(block)
            if item.text or item.data or block.role == "tool":
                said.append(item)
                pointers.append(block.pointer)
        return Conversation(request, said, pointers)

    def _said(self, block: Block) -> Said:
        key = block.role, block.text, block.data
        if key not in self._known:
            text = block.text
            if block.role != "assistant":
                text = _INJECTED.sub("", text)
            if block.role == "tool" and self._is_host:
                text = _HOSTS_BOOKKEEPING.sub("", text)
            # The data of the model's own block is only a signature.
            data = "" if block.role == "assistant" else block.data
            self._known[key] = Said(block.role, self._matcher.text(text.strip()), data)
        return self._known[key]


def _results_in_order(blocks: Sequence[Block]) -> Iterator[Block]:
    """The blocks, with results in the order of their calls. Parallel tools end in any order."""
    calls = [block.call_id for block in blocks if block.kind is BlockKind.TOOL_CALL]
    places = {call_id: place for place, call_id in enumerate(calls)}
    for role, group in groupby(blocks, key=lambda block: block.role):
        if role == "tool":
            yield from sorted(group, key=lambda block: places.get(block.call_id, 0))
        else:
            yield from group
