"""Claude Code."""

from collections.abc import Sequence

from shelfscope.hosts.claude_code import listing
from shelfscope.hosts.claude_code.transcript import Transcript
from shelfscope.hosts.protocol import Host, SkillListing
from shelfscope.runs.jsonl import Reader
from shelfscope.sources.skills import SkillDoc


class ClaudeCode(Host):
    """See docs/hosts.md for its rules."""

    title = "Claude Code"
    rules_date = "2026-12-25"

    def list_skills(self, skills: Sequence[SkillDoc], window: int | None) -> SkillListing:
        return listing.list_skills(skills, window)

    def run_formats(self) -> Sequence[type[Reader]]:
        return (Transcript,)


HOST = ClaudeCode()
