"""A context's cost, summed by source."""

import math
from collections import defaultdict
from typing import NamedTuple

from shelfscope.core.text import count, size
from shelfscope.prompts.context import GENERATED, Context, Part
from shelfscope.sources.entries import PartKind

_PLURALS = {PartKind.SKILL: "skill", PartKind.COMMAND: "command", PartKind.AGENT: "agent"}
_EIGHTHS = " ▏▎▍▌▋▊▉"


class Charge(NamedTuple):
    """One line of the bill. `file` is set if it is for one file."""

    title: str
    bytes: int
    tokens: int
    parts: tuple[Part, ...]
    file: str | None = None


def _payer(part: Part, host: str | None) -> str:
    if part.owner:
        return part.owner
    if part.kind is PartKind.MESSAGE:
        return "messages"
    if part.kind is PartKind.OTHER:
        return "not recognised"
    if part.kind is PartKind.HOOK:
        return "hooks"
    if part.source is None:
        return f"{host} itself" if host else GENERATED
    return _PLURALS.get(part.kind, part.source)


def bill(context: Context) -> list[Charge]:
    """Largest first. The charges add up to the context's bytes."""
    groups = defaultdict(list)
    for part in context.parts:
        groups[_payer(part, None if context.is_any_agent else context.title)].append(part)
    charges, tokens_of = [], context.token_counter()
    for payer, parts in groups.items():
        amount = sum(size(part.text) for part in parts)
        charge = Charge(payer, amount, tokens_of(parts), tuple(parts))
        if payer in _PLURALS.values():
            charge = charge._replace(title=count(len({part.source for part in parts}), payer))
        elif payer == parts[0].source:
            charge = charge._replace(file=payer)
        charges.append(charge)
    return sorted(charges, key=lambda charge: (-charge.tokens, -charge.bytes))


def bar(amount: int, largest: int, width: int) -> str:
    """`largest` fills `width` cells. Anything above nothing shows."""
    eighths = math.ceil(amount * width * 8 / max(largest, 1))
    return ("█" * (eighths // 8) + _EIGHTHS[eighths % 8]).rstrip()
