"""Tells which runs are of one agent, so that their prompts are versions of each other."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from shelfscope.analysis.listing.versions.loose_lines import without_values
from shelfscope.analysis.listing.versions.sent import SentPrompt
from shelfscope.runs.summary import Summary

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d\u3040-\u9fff]+")
# The share of the shorter prompt that two must have in common to be one agent's.
_LEAST_SHARED = 0.6
# A prompt is compared with so many of the latest different prompts of each agent.
_MOST_COMPARED = 5


class PromptedRun(NamedTuple):
    """A run, its prompt, and the folder that its sources' paths start at."""

    run: Summary
    prompt: SentPrompt
    folder: str


class _Likeness(NamedTuple):
    """What a prompt is recognised by."""

    program: str
    opening: str
    files: frozenset[str]
    tools: frozenset[str]
    first_line: frozenset[str]
    lines: frozenset[str]
    words: frozenset[str]

    @classmethod
    def of(cls, each: PromptedRun) -> "_Likeness":
        prompt = each.prompt
        lines = [without_values(line) for line in prompt.system.splitlines() if line.strip()]
        return cls(
            each.run.program,
            prompt.opening,
            frozenset(source.file for source in prompt.sources),
            frozenset(prompt.tools),
            frozenset(_WORD.findall("".join(lines[:1]))),
            frozenset(lines),
            frozenset(_WORD.findall(" ".join(lines))),
        )


def _are_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    """Whether most of the shorter is in the other. Long words and lines count for more."""
    shorter = min(sum(map(len, one)), sum(map(len, other)))
    return one == other or sum(map(len, one & other)) >= _LEAST_SHARED * shorter > 0


def _is_same_agent(one: _Likeness, other: _Likeness) -> bool:
    has_same_opening = bool(one.opening) and one.opening == other.opening
    if one.tools and other.tools and not one.tools & other.tools:
        # An agent whose tools were all renamed still has its prompt.
        return has_same_opening and one.program == other.program and one.lines == other.lines
    if one.program and other.program and one.program != other.program:
        # Such as a server and a command that run one agent.
        return has_same_opening and one.files == other.files and one.tools == other.tools
    if has_same_opening:
        return True
    if not one.lines and not other.lines:
        # Without a system prompt, only the tools tell. Those of each were compared above.
        return bool(one.tools) == bool(other.tools)
    if one.opening and other.opening:
        # The prompt has been moved or renamed, if it still starts in the same way.
        return one.first_line == other.first_line and _are_alike(one.lines, other.lines)
    has_same_start = _are_alike(one.first_line, other.first_line)
    if has_same_start and (
        one.first_line == other.first_line or _are_alike(one.words, other.words)
    ):
        return True
    return len(one.lines & other.lines) > 1 and _are_alike(one.lines, other.lines)


def by_agent(runs: Sequence[PromptedRun]) -> list[list[PromptedRun]]:
    """Each agent's runs, in the order given. A host is one agent in each folder."""
    agents: list[list[PromptedRun]] = []
    # By folder and host: each agent's different prompts, and its runs.
    known: dict[tuple[str, str], list[tuple[list[_Likeness], list[PromptedRun]]]]
    known = defaultdict(list)
    for each in runs:
        host = each.run.agent if each.prompt.is_host else ""
        likeness = _Likeness.of(each)
        for seen, own in known[each.folder, host]:
            if host or any(_is_same_agent(likeness, other) for other in seen[-_MOST_COMPARED:]):
                own.append(each)
                if likeness not in seen[-_MOST_COMPARED:]:
                    seen.append(likeness)
                break
        else:
            agents.append([each])
            known[each.folder, host].append(([likeness], agents[-1]))
    return agents
