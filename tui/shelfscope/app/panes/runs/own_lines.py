"""Tells the user's own lines of a prompt from the host's, which are mostly in the way."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from shelfscope.prompts.context import GENERATED
from shelfscope.prompts.sections import PromptLine, Section
from shelfscope.sources.entries import PartKind

# A shorter stretch of a host's text takes hardly more room than the row that would stand for it.
_FEWEST_HIDDEN = 3


def is_from_host(section: Section) -> bool:
    """Whether a host, such as Claude Code, built the section."""
    return section.own != GENERATED


def has_own_text(section: Section) -> bool:
    """Whether any of the section's text comes from the user's files or hooks."""
    return any(
        part.is_users_own or any(line.source for line in part.descriptions)
        for part in section.parts
    )


def own_test(section: Section) -> Callable[[PromptLine], bool]:
    """A test of whether a line of this section comes from the user's files or hooks."""
    files = {part.source for part in section.parts if part.is_users_own}
    files |= {line.source for part in section.parts for line in part.descriptions}
    files.discard(None)
    hooks = (part for part in section.parts if part.kind is PartKind.HOOK)
    hook_lines = {line for part in hooks for line in part.text.splitlines() if line.strip()}
    return lambda line: line.file in files or line.text in hook_lines


def stretches(
    lines: Sequence[PromptLine], is_wanted: Callable[[PromptLine], bool]
) -> Iterator[tuple[bool, list[PromptLine]]]:
    """The lines in stretches that are wanted or not. A blank line goes with the line above it."""
    wanted = False
    judged = []
    for line in lines:
        if line.text.strip():
            wanted = is_wanted(line)
        judged.append((wanted, line))
    for wanted, stretch in groupby(judged, lambda pair: pair[0]):
        yield wanted, [line for _, line in stretch]


def shortened(
    lines: Sequence[PromptLine], is_wanted: Callable[[PromptLine], bool]
) -> Iterator[list[PromptLine] | int]:
    """The stretches to show. A long one that is not wanted is replaced by its number of lines."""
    for wanted, stretch in stretches(lines, is_wanted):
        yield stretch if wanted or len(stretch) < _FEWEST_HIDDEN else len(stretch)
