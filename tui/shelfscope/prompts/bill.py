"""A context's cost, summed by source."""

import math
import os
from collections import Counter, defaultdict
from typing import NamedTuple

from shelfscope.base.text import count, size
from shelfscope.prompts.context import GENERATED, Context, Part
from shelfscope.sources.entries import PartKind
from shelfscope.sources.plan import is_within

_PLURALS = {PartKind.SKILL: "skill", PartKind.COMMAND: "command", PartKind.AGENT: "agent"}
_RESULTS = "results of "
# A result that is this share of the context gets a line of its own.
_LARGE_RESULT = 0.03
_EIGHTHS = " ▏▎▍▌▋▊▉"


class Charge(NamedTuple):
    """One line of the bill. `file` is set if it is for one file."""

    title: str
    bytes: int
    tokens: int
    parts: tuple[Part, ...]
    file: str | None = None


def _payer(part: Part, context: Context) -> str:
    if part.owner:
        return part.owner
    if part.role == "tool":
        return f"{_RESULTS}{part.call.partition(' ')[0] or 'a tool'}"
    if part.kind is PartKind.MESSAGE:
        return "messages"
    if part.kind is PartKind.OUTPUT_SCHEMA:
        return "output schema"
    if part.kind is PartKind.OTHER:
        return "not recognised"
    if part.kind is PartKind.HOOK:
        return "hooks"
    if part.source is None:
        return GENERATED if context.is_any_agent else f"{context.title} itself"
    if part.kind not in _PLURALS or not context.home:
        return _PLURALS.get(part.kind, part.source)
    is_personal = part.source.startswith(os.path.join(context.home, "."))
    is_personal &= context.folder == context.home or not is_within(part.source, context.folder)
    return f"{'personal' if is_personal else 'project'} {_PLURALS[part.kind]}"


def bill(context: Context) -> list[Charge]:
    """Largest first. The charges add up to the context's bytes."""
    groups, large = defaultdict(list), context.bytes * _LARGE_RESULT
    block_sizes: Counter[int | None] = Counter()
    for part in context.parts:
        block_sizes[part.block] += size(part.text)
    for part in context.parts:
        if part.role == "tool" and block_sizes[part.block] >= large:
            groups[f"result of {part.call or 'a tool'}", part.block].append(part)
        else:
            groups[_payer(part, context), None].append(part)
    charges, tokens_of = [], context.token_counter()
    for (payer, _), parts in groups.items():
        amount = sum(size(part.text) for part in parts)
        charge = Charge(payer, amount, tokens_of(parts), tuple(parts))
        if parts[0].kind in _PLURALS and parts[0].source and not parts[0].owner:
            charge = charge._replace(title=count(len({part.source for part in parts}), payer))
        elif payer.startswith(_RESULTS):
            results = count(len({part.block for part in parts}), "result")
            charge = charge._replace(title=payer.replace("results", results, 1))
        elif payer == parts[0].source:
            charge = charge._replace(file=payer)
        charges.append(charge)
    return sorted(charges, key=lambda charge: (-charge.tokens, -charge.bytes))


def bar(amount: int, largest: int, width: int) -> str:
    """`largest` fills `width` cells. Anything above nothing shows."""
    eighths = math.ceil(amount * width * 8 / max(largest, 1))
    return ("█" * (eighths // 8) + _EIGHTHS[eighths % 8]).rstrip()
