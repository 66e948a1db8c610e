"""Formats a diff as a pull-request comment. Text from files appears only inside code fences."""

import re

from shelfscope.analysis.changes.comparison import Comparison
from shelfscope.analysis.changes.word_diff import Piece
from shelfscope.base.text import one_line

# GitHub refuses a comment of over 65,536 characters.
_MAX_CHARS, _MAX_SECTION_CHARS = 50_000, 12_000


def _as_diff(pieces: tuple[Piece, ...]) -> str:
    lines: list[list[Piece]] = [[]]
    for side, text in pieces:
        first, *rest = text.split("\n")
        lines[-1].append((side, first))
        lines += [[(side, more)] for more in rest]
    rows = []
    for line in lines:
        old, new = (
            "".join(text for side, text in line if side != other) for other in ("new", "old")
        )
        changed = [f"{mark} {text}" for mark, text in (("-", old), ("+", new)) if text.strip()]
        rows += changed if old != new else [f"  {old}"]
    return "\n".join(rows).rstrip()


def comment(found: Comparison) -> str:
    """The comment's Markdown, truncated to GitHub's size limit."""
    text, scope = f"### {found.headline()}\n", found.scope and f"\n{found.scope}\n"
    # What was not compared comes first, so that it is never cut off.
    sections = found.sections()
    for title, pieces in [sections.pop(), *sections] if found.not_compared else sections:
        if len(text) > _MAX_CHARS:
            return text + "\nMore changes are not shown. Run `shelfscope diff`.\n" + scope
        body = _as_diff(pieces)
        if len(body) > _MAX_SECTION_CHARS:
            body = body[:_MAX_SECTION_CHARS] + "\n  … `shelfscope diff` shows the rest"
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
        heading = one_line(title).replace("`", "'")
        text += f"\n**`{heading}`**\n\n{fence}diff\n{body}\n{fence}\n"
    return text + scope
