"""Codex's listing of skills, and its budget. Skills that share a name are all listed."""

import math
from collections.abc import Callable, Sequence

from shelfscope.core.text import size
from shelfscope.hosts.protocol import Fate, SkillListing, Status, cut_at, unless_malformed
from shelfscope.sources.skills import SkillDoc

_CAP = 1024


def list_skills(skills: Sequence[SkillDoc], window: int | None) -> SkillListing:
    """The budget is 2% of the window in tokens, or else 8,000 characters."""
    budget, unit = 8000, "characters"
    if window:
        budget, unit = max(window * 2 // 100, 1), "tokens"
    listed = sorted((skill for skill in skills if skill.description), key=lambda s: s.name)
    capped = [_capped(skill.description) for skill in listed]

    def cost(n: int, characters: int) -> int:
        about = f"{capped[n][:characters]} ".lstrip()
        line = f"- {listed[n].name}: {about}(file: {listed[n].file})\n"
        return math.ceil(size(line) / 4) if window else len(line)

    lengths = [len(text) for text in capped]
    needed = sum(cost(n, length) for n, length in enumerate(lengths))
    shares = lengths if needed <= budget else _deal(lengths, cost, budget)
    undescribed = Fate(Status.LEFT_OUT, "", "it has no description in front matter")
    fates = dict.fromkeys((skill.file for skill in skills), undescribed)
    for skill, share in zip(listed, shares, strict=True):
        fates[skill.file] = unless_malformed(skill, _fate(skill.description, share))
    return SkillListing(budget, needed, unit, fates)


def _capped(text: str) -> str:
    return text if len(text) <= _CAP else text[: _CAP - 3] + "..."


def _fate(text: str, share: int | None) -> Fate:
    if share is None:
        return Fate(Status.LEFT_OUT, text, "the names alone do not fit")
    if len(text) > _CAP:
        share = min(share, _CAP - 3)
    return cut_at(text, share, f"keeps at least {share:,} of {len(text):,} characters")


def _deal(lengths: list[int], cost: Callable[[int, int], int], budget: int) -> list[int | None]:
    """How many characters of its description each skill gets; None if it gets no line at all."""
    costs = [cost(n, 0) for n in range(len(lengths))]
    if sum(costs) > budget:
        lines: list[int | None] = []
        for least in costs:
            lines.append(0 if least <= budget else None)
            budget -= least if least <= budget else 0
        return lines
    left, shares = budget - sum(costs), [0] * len(lengths)
    hungry = list(range(len(lengths)))
    while hungry:
        fed = []
        for n in hungry:
            if shares[n] < lengths[n] and (more := cost(n, shares[n] + 1) - costs[n]) <= left:
                shares[n], costs[n], left = shares[n] + 1, costs[n] + more, left - more
                fed.append(n)
        hungry = fed
    return list(shares)
