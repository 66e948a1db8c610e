"""Finds the file and the lines in which a changed text was edited."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from shelfscope.analysis.changes.word_diff import GAP, DiffLine, Piece, diff_lines
from shelfscope.prompts.sections import PromptLine

_MOST_LINES = 4
# So many characters around an edit are looked for in a source that lacks the whole line.
_EXCERPT = 14


class Place(NamedTuple):
    """A file as the user is to see it, and the first line of each edit that could be found."""

    file: str
    lines: tuple[int, ...] = ()

    def __str__(self) -> str:
        if not self.lines:
            return self.file
        first, *others = self.lines
        if not others:
            return f"{self.file}:{first}"
        word = "line" if len(others) == 1 else "lines"
        return f"{self.file}:{first} (also {word} {', '.join(map(str, others[:_MOST_LINES]))})"


def edited_lines(pieces: Sequence[Piece], text: str, first_line: int = 1) -> tuple[int, ...]:
    """The lines of `text` at which the diff's first few edits start. It never guesses one.

    `text` is the new source. The prompt may hold it with other indents, or inside other text.
    """
    lines = [line.strip() for line in text.split("\n")]
    found: dict[int, None] = {}
    for _, hunk in zip(range(_MOST_LINES), _hunks(pieces), strict=False):
        index = _by_whole_lines(hunk, lines)
        if index is None:
            index = _by_added_words(hunk, lines)
        if index is not None:
            found[first_line + index] = None
    return tuple(found)


def place_in_prompt(
    pieces: Sequence[Piece], lines: Sequence[PromptLine], shown: Callable[[str], str]
) -> Place | None:
    """The source of the first edit, among the traced lines of the prompt that has the new text."""
    text = "\n".join(line.text.replace("\n", " ") for line in lines)
    edited = [lines[index] for index in edited_lines(pieces, text, first_line=0)] if lines else []
    file = edited[0].file if edited else None
    if file is None:
        return None
    return Place(shown(file), tuple(e.line for e in edited if e.file == file and e.line))


def _hunks(pieces: Sequence[Piece]) -> Iterator[list[DiffLine]]:
    """Each run of changed lines, with the unchanged lines around it."""
    for is_gap, group in groupby(pieces, key=GAP.__eq__):
        lines = [] if is_gap else diff_lines(group)
        if any(line.sign != " " for line in lines):
            yield lines


def _by_whole_lines(hunk: Sequence[DiffLine], lines: Sequence[str]) -> int | None:
    """The index of the edit, if the hunk's new lines are in the source exactly once."""
    wanted = [line.text.strip() for line in hunk if line.sign != "-"]
    starts = [
        n
        for n, line in enumerate(lines)
        if any(wanted) and line == wanted[0] and lines[n : n + len(wanted)] == wanted
    ]
    if len(starts) != 1:
        return None
    lead = next(n for n, line in enumerate(hunk) if line.sign != " ")
    # Text that is removed from the end leaves no line of its own.
    return starts[0] + min(lead, len(wanted) - 1)


def _by_added_words(hunk: Sequence[DiffLine], lines: Sequence[str]) -> int | None:
    """The index of the only line that has the first new line, or the text around its edit."""
    added = next((line for line in hunk if line.sign == "+" and line.text.strip()), None)
    if added is None:
        return None
    # The edit starts after the first stretch, unless that one has changed itself.
    first, is_changed = added.stretches[0]
    at = 0 if is_changed else len(first)
    # The prompt may put text of its own before or after the source's, so each side is tried.
    excerpts = [
        added.text[max(at - back, 0) :][:length]
        for length in (2 * _EXCERPT, _EXCERPT)
        for back in (length // 2, 0)
    ]
    for wanted in (added.text, *(each for each in excerpts if len(each.strip()) > _EXCERPT // 2)):
        holders = [n for n, line in enumerate(lines) if wanted.strip() in line]
        if len(holders) == 1:
            return holders[0]
    return None
