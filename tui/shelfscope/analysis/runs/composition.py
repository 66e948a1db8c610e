"""What the context is made of at each turn, in tokens."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from shelfscope.base.text import bytes_per_token
from shelfscope.runs.model import EventKind, Run


class Layers(NamedTuple):
    """They add up to the provider's count where there is one. The split is an estimate."""

    system: int = 0
    tools: int = 0
    messages: int = 0
    results: int = 0

    @property
    def fixed(self) -> int:
        """What is sent with every turn."""
        return self.system + self.tools


LAYER_NAMES = ("system", "tools", "messages", "tool results")


def _scaled(sizes: tuple[float, ...], total: int) -> list[int]:
    parts = [int(size * total / (sum(sizes) or 1)) for size in sizes]
    return [total - sum(parts[1:]), *parts[1:]]


def _conversation_sizes(run: Run) -> Iterator[tuple[float, float]]:
    """The tokens of the messages and of the results before each turn, from the timeline."""
    per_token = bytes_per_token(run.turns[0].model)
    messages = results = 0.0
    for event in run.events:
        if event.kind is EventKind.TURN:
            yield messages, results
            messages += run.turns[event.turn].tokens.output
        elif event.kind is EventKind.CALL:
            results += run.calls[event.at].size / per_token
        elif event.kind in (EventKind.USER, EventKind.SUMMARY, EventKind.HOOK):
            messages += event.size / per_token
        elif event.kind is EventKind.COMPACTION:
            results, messages = 0, messages * event.is_microcompact


def _share_of_tools(run: Run, fixed: int) -> int:
    """Where the record has no definitions, they are counted with the system prompt."""
    tools = run.tools_at(run.turns[0]) or ()
    size = sum(len(tool.text) for tool in tools if not tool.is_deferred)
    return min(round(size / bytes_per_token(run.turns[0].model)), fixed)


def composition(run: Run) -> list[Layers]:
    """One for each turn."""
    if not run.turns:
        return []
    found, fixed, tools = [], 0, 0
    for turn, sizes in zip(run.turns, _conversation_sizes(run), strict=False):
        sent = turn.tokens.sent
        if turn.sizes and any(turn.sizes):
            total = sent or round(sum(turn.sizes) / bytes_per_token(turn.model))
            found.append(Layers(*_scaled(turn.sizes, total)))
            fixed, tools = found[-1].fixed, found[-1].tools
            continue
        if sent and not fixed:
            # What the first counted turn sent besides the conversation is sent with every turn.
            fixed = max(sent - round(sum(sizes)), 1)
            tools = _share_of_tools(run, fixed)
        standing = _scaled((fixed - tools, tools), min(fixed, sent))
        found.append(Layers(*standing, *_scaled(sizes, sent - sum(standing))))
    return found


def compacted_turns(run: Run) -> list[int]:
    """The first turn after each compaction."""
    after = (event.turn + 1 for event in run.events if event.kind is EventKind.COMPACTION)
    return list(takewhile(lambda turn: turn < len(run.turns), after))
