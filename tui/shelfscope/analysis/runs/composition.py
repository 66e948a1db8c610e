"""What the context is made of at each turn, in tokens."""

import operator
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from shelfscope.base.text import bytes_per_token, size
from shelfscope.prompts.context import TokenScale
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
_SAID_TO_THE_MODEL = (EventKind.USER, EventKind.CONTEXT, EventKind.SUMMARY, EventKind.HOOK)


class _Growth(NamedTuple):
    """The tokens that a turn added to the conversation, and the bytes of its new texts."""

    tokens: float
    messages: int
    results: int


def _scale_of_results(steps: Sequence[_Growth]) -> float:
    """Large results weigh the most, because little else is in their turns' growth. 0 if none."""
    with_results = [step for step in steps if step.results]
    weighted = sum(
        step.results**2 * step.tokens / (step.messages + step.results) for step in with_results
    )
    return weighted / (sum(step.results**2 for step in with_results) or 1)


def token_scale(run: Run) -> TokenScale:
    """The one scale by which all the texts of a run are sized.

    The first counted turn gives it for the standing prompt, and the growth of the count gives it
    for the conversation. A record with no sizes gets the model's typical figure.
    """
    counted = [turn for turn in run.turns if turn.tokens.sent]
    known = [(turn.tokens.sent, turn.sizes) for turn in counted if turn.sizes and any(turn.sizes)]
    if not known:
        model = next((turn.model for turn in (*counted, *run.turns) if turn.model), None)
        typical = 1 / bytes_per_token(model)
        return TokenScale(typical, typical, typical)
    first_sent, (_, _, *first_said) = known[0]
    standing = first_sent / sum(known[0][1])
    steps = [_Growth(standing * sum(first_said), *first_said)]
    for (sent_before, before), (sent, now) in pairwise(known):
        system, tools, messages, results = map(operator.sub, now, before)
        step = _Growth(sent - sent_before - standing * (system + tools), messages, results)
        if step.tokens > 0 and messages >= 0 and results >= 0:
            steps.append(step)
    per_result_byte = _scale_of_results(steps) or standing
    # The messages get the rest, which includes each turn's framing and any hidden reasoning.
    rest = sum(step.tokens - step.results * per_result_byte for step in steps)
    message_bytes = sum(step.messages for step in steps)
    per_message_byte = rest / message_bytes if rest > 0 and message_bytes else standing
    return TokenScale(standing, per_message_byte, per_result_byte)


def _scaled(sizes: tuple[float, ...], total: int) -> list[int]:
    """Whole numbers in the proportions of `sizes`. The largest takes what rounding leaves."""
    parts = [int(each * total / (sum(sizes) or 1)) for each in sizes]
    parts[sizes.index(max(sizes))] += total - sum(parts)
    return parts


def _conversation_sizes(run: Run, scale: TokenScale) -> Iterator[tuple[float, float]]:
    """The tokens of the messages and of the results before each turn, from the timeline."""
    messages = results = 0.0
    for event in run.events:
        if event.kind is EventKind.TURN:
            yield messages, results
            messages += run.turns[event.turn].tokens.output
        elif event.kind is EventKind.CALL:
            results += run.calls[event.at].size * scale.results
        elif event.kind in _SAID_TO_THE_MODEL:
            messages += event.size * scale.messages
        elif event.kind is EventKind.COMPACTION:
            results, messages = 0, messages * event.is_microcompact


def _share_of_tools(run: Run, fixed: int, scale: TokenScale) -> int:
    """Where the record has no definitions, they are counted with the system prompt."""
    tools = run.tools_at(run.turns[0]) or ()
    byte_count = sum(size(tool.text) for tool in tools if not tool.is_deferred)
    return min(round(byte_count * scale.standing), fixed)


def _from_sizes(sizes: tuple[int, ...], sent: int, scale: TokenScale, put_in: int) -> Layers:
    """The standing prompt is sized by the scale, and the conversation gets the rest."""
    system, tools, messages, results = sizes
    put_in = put_in if messages >= put_in else 0
    fixed = round((system + tools + put_in) * scale.standing)
    tool_tokens = round(tools * scale.standing)
    said = ((messages - put_in) * scale.messages, results * scale.results)
    total = sent or fixed + round(sum(said))
    if fixed > total:
        return Layers(*_scaled((fixed - tool_tokens, tool_tokens, *said), total))
    return Layers(fixed - tool_tokens, tool_tokens, *_scaled(said, total - fixed))


def composition(run: Run, put_in: int = 0) -> list[Layers]:
    """One for each turn.

    `put_in` is the bytes of its own context that a host put among the first messages. They count
    with the system prompt.
    """
    scale = token_scale(run)
    found, fixed, tools, has_sizes = [], 0, 0, False
    for turn, sizes in zip(run.turns, _conversation_sizes(run, scale), strict=False):
        sent = turn.tokens.sent
        if turn.sizes and any(turn.sizes):
            found.append(_from_sizes(turn.sizes, sent, scale, put_in))
            fixed, tools = found[-1].fixed, found[-1].tools
            has_sizes = True
            continue
        if sent and not fixed and not has_sizes:
            # What the first counted turn sent besides the conversation is sent with every turn.
            fixed = max(sent - round(sum(sizes)), 1)
            tools = _share_of_tools(run, fixed, scale)
        system = 0 if turn.has_lost_system else fixed - tools
        standing = _scaled((system, tools), min(system + tools, sent))
        found.append(Layers(*standing, *_scaled(sizes, sent - sum(standing))))
    return found


def compacted_turns(run: Run) -> list[int]:
    """The first turn after each compaction."""
    after = (event.turn + 1 for event in run.events if event.kind is EventKind.COMPACTION)
    return list(takewhile(lambda turn: turn < len(run.turns), after))
