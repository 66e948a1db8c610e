"""The verdict's lines for the standing prompt, and for the user's own files in it."""

from collections.abc import Iterator, Sequence

from shelfscope.analysis.runs.evidence import Evidence, VerdictLine
from shelfscope.analysis.runs.spending.own_files import OwnShare
from shelfscope.base.text import clip_middle, count
from shelfscope.hosts import registry
from shelfscope.prompts.prices import total_cost
from shelfscope.runs.model import ANY_AGENT

_FILES_NAMED = 3
# A prompt whose size varies by less than this share is given one size.
_STEADY = 0.05


def _named(shares: Sequence[OwnShare]) -> str:
    """Such as "CLAUDE.md 900, 3 project skills 210"."""
    names = [f"{clip_middle(title, 32)} {tokens:,}" for title, tokens in shares[:_FILES_NAMED]]
    if others := shares[_FILES_NAMED:]:
        names.append(f"others {sum(share.tokens for share in others):,}")
    return ", ".join(names)


def _size_text(sizes: Sequence[int]) -> str:
    if min(sizes) < max(sizes) * (1 - _STEADY):
        return f"{min(sizes):,} to {max(sizes):,} tokens"
    return count(sizes[0], "token")


def _turns_text(evidence: Evidence, turns: Sequence[int]) -> str:
    total = len(evidence.run.turns)
    if len(turns) == total:
        return f"all {total:,} turns"
    sized = sum(map(any, evidence.layers))
    if len(turns) == sized:
        return f"the {count(sized, 'turn')} with a recorded size"
    if sized == total:
        return f"{len(turns):,} of {total:,} turns"
    return f"{len(turns):,} of the {sized:,} turns that record a size"


def verdict_lines(evidence: Evidence, shares: Sequence[OwnShare]) -> Iterator[VerdictLine]:
    """One line for the prompt. Under a host, the user's files get another, and share no token."""
    run, layers = evidence.run, evidence.layers
    sized = [n for n, each in enumerate(layers) if each.fixed]
    if not sized:
        return
    # Only the turns that the provider counted have a cost.
    counted = [n for n in sized if run.turns[n].tokens.sent]
    own = sum(share.tokens for share in shares)
    is_apart = bool(own) and (run.host or run.source) in registry.names()
    # A host sends its own text first.
    rest = [max(each.fixed - own, 0) if is_apart else each.fixed for each in layers]
    if is_apart:
        text = f"Your own files are {own:,} tokens of the prompt: {_named(shares)}"
        sizes = {n: layers[n].fixed - rest[n] for n in sized}
        cost = total_cost(evidence.cost_without_break(n, rest[n], sizes[n]) for n in counted)
        advice = "Shorten the largest, or move what is seldom needed into a skill."
        yield VerdictLine("prompt", text, sized[0], sum(sizes.values()), cost, advice)
    if len(layers) < 2 or not any(rest):
        return

    lost = {n for n, turn in enumerate(run.turns) if turn.has_lost_system}
    with_system = [n for n, each in enumerate(layers) if each.system and n not in lost]
    with_tools = [n for n, each in enumerate(layers) if each.tools]
    turns = with_system or with_tools
    # Only a record of whole requests tells the tools from the system prompt.
    is_told_apart = run.source in ANY_AGENT and any(turn.sizes for turn in run.turns)
    start = "The rest of the" if is_apart else "The"
    if is_told_apart and with_system and with_tools and with_system != with_tools:
        size = _size_text([rest[n] for n in sized])
        text = (
            f"{start} system prompt went with {_turns_text(evidence, with_system)}, and the tools "
            f"with {_turns_text(evidence, with_tools)}: {size} a turn"
        )
    else:
        subject = "system prompt and tools" if with_system else "tools"
        size = _size_text([rest[n] for n in turns])
        text = f"{start} {subject}, {size}, went with {_turns_text(evidence, turns)}"
    cost = total_cost(evidence.cost_without_break(n, 0, rest[n]) for n in counted)
    advice = ""
    if own and not is_apart:
        advice = f"Your own files are {own:,} of them: {_named(shares)}."
    yield VerdictLine("prompt", text, turns[0], sum(rest), cost, advice)
