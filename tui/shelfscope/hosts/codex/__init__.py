"""Codex."""

from collections.abc import Sequence

from shelfscope.hosts.codex import listing
from shelfscope.hosts.codex.rollout import Rollout
from shelfscope.hosts.protocol import Host, SkillListing
from shelfscope.runs.jsonl import Reader
from shelfscope.sources.skills import SkillDoc


class Codex(Host):
    """See docs/hosts.md for its rules."""

    title = "Codex"
    rules_date = "2026-12-25"

    def list_skills(self, skills: Sequence[SkillDoc], window: int | None) -> SkillListing:
        return listing.list_skills(skills, window)

    def run_formats(self) -> Sequence[type[Reader]]:
        return (Rollout,)


HOST = Codex()
