"""Makes one changed request from the user's edits and from what they want left out."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from shelfscope.base.errors import AxError, invalid
from shelfscope.base.jsontext import Record
from shelfscope.base.text import clip
from shelfscope.trials.variants.difference import (
    ChangedLine,
    Hunk,
    edited_lines,
    hunks_between,
    removed_lines,
)
from shelfscope.trials.variants.lines import Line
from shelfscope.trials.variants.removal import without_lines, without_tools
from shelfscope.trials.variants.selection import Selection
from shelfscope.trials.variants.variant import Variant


class Change(NamedTuple):
    """A changed request, the lines in which it differs, and the tools that it lacks."""

    variant: Variant
    lines: list[ChangedLine]
    tools: list[str]


def change_of(
    recorded: Variant,
    lines: Sequence[Line],
    edited: Record,
    left_out: Selection,
    edited_files: Collection[str] = (),
) -> Change:
    """The `edited` body without what is `left_out`, which was chosen from the recorded `lines`.

    With no edits, `edited` is the recorded body. A line that is left out goes even if it has been
    edited, and a whole file takes its new lines with it. `edited_files` are the sources with an
    applied edit. Raises an AxError if such text cannot be told from the edited text around it.
    """
    hunks = list(hunks_between(recorded.body, edited))
    moved = [now for line in left_out.lines for now in _after_edits(line, hunks, left_out.lines)]
    for hunk in hunks:
        if left_out.files and _is_inserted_by(hunk, lines, set(left_out.files), edited_files):
            moved += _new_lines(hunk, hunks, next(x for x in lines if x.pointer == hunk.pointer))
    variant = recorded.with_body(without_lines(edited, moved))
    names = list(dict.fromkeys(tool.name for tool in left_out.tools))
    if names:
        tools = [tool for tool in variant.request.tools if tool.name in names]
        variant = variant.with_body(without_tools(variant.body, tools))
    gone = {(line.pointer, line.text) for line in (*left_out.lines, *moved)}
    edits = edited_lines(recorded.body, edited, lines)
    shown = [line for line in edits if (line.pointer, line.text) not in gone]
    return Change(variant, shown + removed_lines(left_out.lines), names)


def _shifted(at: str, offset: int, hunks: Sequence[Hunk]) -> int:
    """Where an offset of a recorded string is in the edited one."""
    earlier = (hunk for hunk in hunks if hunk.pointer == at and hunk.end <= offset)
    return offset + sum(hunk.growth for hunk in earlier)


def _new_start(hunk: Hunk, hunks: Sequence[Hunk]) -> int:
    """Where a hunk's new lines start in the edited string."""
    return _shifted(hunk.pointer, hunk.start, [other for other in hunks if other is not hunk])


def _new_lines(hunk: Hunk, hunks: Sequence[Hunk], like: Line) -> Iterator[Line]:
    """A hunk's new lines in the edited body. `like` is any line of the same string."""
    start = _new_start(hunk, hunks)
    for text in hunk.new:
        if text.strip():
            yield like._replace(start=start, text=text)
        start += len(text) + 1


def _after_edits(line: Line, hunks: Sequence[Hunk], left_out: Sequence[Line]) -> Iterator[Line]:
    """What a recorded line has become in the edited body. It is nothing if it was deleted."""
    hunk = next((hunk for hunk in hunks if hunk.covers(line)), None)
    if hunk is None:
        yield line._replace(start=_shifted(line.pointer, line.start, hunks))
        return
    old, new = "\n".join(hunk.old), "\n".join(hunk.new)
    chosen = set(filter(hunk.covers, left_out))
    if sum(_length(each.text) for each in chosen) == _length(old) or not new.strip():
        yield from _new_lines(hunk, hunks, line)
    elif old.count(line.text) == new.count(line.text) == 1:
        yield line._replace(start=_new_start(hunk, hunks) + new.index(line.text))
    else:
        raise _entangled(line.text)


def _is_inserted_by(
    hunk: Hunk, lines: Sequence[Line], files: set[str], edited_files: Collection[str]
) -> bool:
    """Whether the hunk only adds lines, and one of `files` is the edited file beside them."""
    if "".join(hunk.old).strip():
        return False
    sourced = [line for line in lines if line.source and line.pointer == hunk.pointer]
    before = [line.source for line in sourced if line.start < hunk.start][-1:]
    after = [line.source for line in sourced if line.start >= hunk.start][:1]
    beside = {source for source in (*before, *after) if source in edited_files}
    if beside & files and beside - files:
        raise _entangled(" ".join(hunk.new))
    return bool(beside & files)


def _entangled(text: str) -> AxError:
    return invalid(
        f"leave out {clip(text, 60)!r}",
        "it was edited together with the lines beside it",
        "Nothing was sent. Delete it in the file, or leave out those lines too.",
    )


def _length(text: str) -> int:
    """How many characters of a text are not white space."""
    return len("".join(text.split()))
