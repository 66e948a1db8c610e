"""How a changed request differs from the recorded one, line by line and with each line's source."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from shelfscope.base.jsontext import Record
from shelfscope.trials.variants.lines import Line
from shelfscope.trials.variants.pointers import strings_in, value_at


class ChangedLine(NamedTuple):
    """A line that only one of the two requests has.

    `source` and `line` are those of the recorded line. For an added line, they are those of the
    line that it replaces, or else of the nearest line before or after it: see `relation`.
    """

    is_added: bool
    text: str
    pointer: str
    source: str | None = None
    line: int | None = None
    # "after" or "before", if the line was inserted.
    relation: str = ""


class Hunk(NamedTuple):
    """A span of one string of the recorded body, and the lines that take its place."""

    pointer: str
    start: int
    old: list[str]
    new: list[str]

    @property
    def end(self) -> int:
        return self.start + sum(len(text) + 1 for text in self.old)

    @property
    def growth(self) -> int:
        """How many characters longer it makes the string."""
        return sum(len(text) + 1 for text in self.new) - (self.end - self.start)

    def covers(self, line: Line) -> bool:
        """Whether a recorded line is among those that it replaces."""
        return line.pointer == self.pointer and self.start <= line.start < self.end


def hunks_between(recorded: Record, edited: Record) -> Iterator[Hunk]:
    """The changes to the strings of a body. Edits never change its structure."""
    for at, text in strings_in(recorded):
        if (now := value_at(edited, at)) == text:
            continue
        old, new = text.split("\n"), now.split("\n")
        for tag, first, last, new_first, new_last in SequenceMatcher(
            None, old, new, autojunk=False
        ).get_opcodes():
            start = sum(len(each) + 1 for each in old[:first])
            before, after = old[first:last], new[new_first:new_last]
            if tag == "replace" and len(before) == len(after):
                for one, other in zip(before, after, strict=True):
                    yield Hunk(at, start, [one], [other])
                    start += len(one) + 1
            elif tag != "equal":
                yield Hunk(at, start, before, after)


def edited_lines(recorded: Record, edited: Record, lines: Sequence[Line]) -> list[ChangedLine]:
    """The lines that edits removed and added. `lines` are those of the recorded body."""
    sourced: dict[str, list[Line]] = defaultdict(list)
    for line in lines:
        if line.source:
            sourced[line.pointer].append(line)
    hunks = hunks_between(recorded, edited)
    return [each for hunk in hunks for each in _changed_lines(hunk, sourced[hunk.pointer])]


def _changed_lines(hunk: Hunk, sourced: Sequence[Line]) -> Iterator[ChangedLine]:
    start = hunk.start
    removed = []
    for text in hunk.old:
        own = (line for line in sourced if start <= line.start < start + len(text))
        changed = ChangedLine(False, text, hunk.pointer)
        if line := _first_changed(list(own), hunk.new):
            changed = changed._replace(source=line.source, line=line.line)
        removed.append(changed)
        start += len(text) + 1
    yield from removed
    place = next((each for each in removed if each.source), None) or _neighbour(hunk, sourced)
    yield from (place._replace(is_added=True, text=text) for text in hunk.new)


def _first_changed(own: Sequence[Line], new: Sequence[str]) -> Line | None:
    """Several lines of a file may make one line of a prompt. This is the first that changed."""
    changed = (line for line in own if not any(line.text in each for each in new))
    return next(changed, own[-1] if own else None)


def _neighbour(hunk: Hunk, sourced: Sequence[Line]) -> ChangedLine:
    """The place of inserted lines, which is beside the nearest line that has a source."""
    if not sourced:
        return ChangedLine(True, "", hunk.pointer)
    line = min(
        sourced, key=lambda each: min(abs(hunk.start - 1 - each.end), abs(each.start - hunk.end))
    )
    relation = "after" if line.start < hunk.start else "before"
    return ChangedLine(True, "", hunk.pointer, line.source, line.line, relation)


def removed_lines(lines: Sequence[Line]) -> list[ChangedLine]:
    """Lines that were left out, each once."""
    return [ChangedLine(False, x.text, x.pointer, x.source, x.line) for x in dict.fromkeys(lines)]
