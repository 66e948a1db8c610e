"""Claude Code's listing of skills, and its budget."""

from collections.abc import Sequence

from shelfscope.hosts.protocol import Fate, SkillListing, Status, cut_at, unless_malformed
from shelfscope.sources.skills import SkillDoc

_CAP = 1536


def list_skills(skills: Sequence[SkillDoc], window: int | None) -> SkillListing:
    """The budget is 1% of the window, at four characters a token."""
    budget = window * 4 // 100 if window else 8000
    fates: dict[str, Fate] = {}
    winners: dict[str, SkillDoc] = {}
    listed: dict[SkillDoc, str] = {}
    for skill in skills:
        text = f"{skill.description or skill.disclosure} {skill.when_to_use}".strip()
        winner = winners.setdefault(skill.name, skill)
        if winner is not skill:
            fates[skill.file] = Fate(Status.LEFT_OUT, text, f"hidden by {winner.file}")
        elif not skill.for_model:
            fates[skill.file] = Fate(Status.LEFT_OUT, text, "disable-model-invocation is true")
        else:
            listed[skill] = text
    names = sum(len(f"- {skill.name}\n") for skill in listed)
    needed = names + sum(len(f": {text[:_CAP]}") for text in listed.values())
    for skill, text in listed.items():
        if needed <= budget:
            fate = cut_at(text, _CAP, f"cut at {_CAP:,} characters")
        elif names + len(f": {text[:_CAP]}") > budget:
            fate = Fate(Status.NAME_ONLY, text, "beside all the names, its description cannot fit")
        else:
            note = f"{needed - budget:,} characters must go, from the least used skills"
            fate = Fate(Status.AT_RISK, text[_CAP:], note)
        fates[skill.file] = unless_malformed(skill, fate)
    return SkillListing(budget, needed, "characters", fates)
