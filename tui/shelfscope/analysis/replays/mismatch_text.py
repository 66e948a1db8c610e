"""The words for a request that a replay refused."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher

from shelfscope.analysis.replays.masks import mask_for
from shelfscope.analysis.replays.places import Place, Places
from shelfscope.base.sequences import shared_length
from shelfscope.base.text import clip, count
from shelfscope.proxy.addons.replay import Mismatch
from shelfscope.proxy.matching import Difference

_MOST_LINES = 40
_MOST_LINES_OF_A_CHANGE = 8
_LONGEST_LINE = 240
_CONTEXT = 60


def mismatch_text(mismatch: Mismatch, folder: str, mask_syntax: Callable[[str], str]) -> str:
    """A short diff with the sources in `folder`, and a mask if only a clock or an id differs.

    `mask_syntax` turns one pattern into what the user has to type.
    """
    turn = mismatch.nearest
    if turn is None and mismatch.endpoint:
        return f"The agent sent a {mismatch.endpoint} that the recording does not hold."
    if turn is None:
        return "The agent sent a request after the recording's last."
    places = None
    if turn.endpoint:
        recorded = f"the recording's {turn.endpoint}"
    else:
        recorded = f"turn {turn.number} of {turn.run[:8]}"
        places = Places(mismatch.path, mismatch.body or {}, folder)
    heading = f"A request differs from {recorded} (- recorded, + now):"
    lines = difference_lines(mismatch.differences, places)
    return "\n".join([heading, *lines, *mask_advice(mismatch.differences, mask_syntax)])


def mask_advice(differences: Sequence[Difference], mask_syntax: Callable[[str], str]) -> list[str]:
    """A line with the mask that would allow these differences, or no line if words differ."""
    pattern = mask_for(differences)
    if pattern is None:
        return []
    return [f"Only a clock or an id differs. To allow that, add {mask_syntax(pattern)}"]


def difference_lines(differences: Sequence[Difference], places: Places | None = None) -> list[str]:
    """The differences as lines of a diff, cut short if there are many."""
    lines = [line for difference in differences for line in _diff_lines(difference, places)]
    return _cut_short(lines, _MOST_LINES)


def _cut_short(lines: list[str], most: int) -> list[str]:
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], f"… and {count(len(lines) - most, 'more line')}"]


def _diff_lines(difference: Difference, places: Places | None) -> Iterator[str]:
    """The changed lines of one value, each after the value's pointer and under its source."""
    old, new = difference.old_lines, difference.new_lines
    rows = places.of_rows(difference) if places else {}
    definition = places.of_definition(difference) if places else None
    for tag, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            continue
        removed, added = old[old_start:old_end], new[start:end]
        heading = _source_of(rows, start, end) or str(definition or "")
        if heading:
            yield heading
        for sign, lines, others in (("-", removed, added), ("+", added, removed)):
            shown = []
            for offset, line in enumerate(lines):
                other = others[offset] if offset < len(others) else ""
                text = f"{sign}{difference.pointer}: {_excerpt(line, other)}"
                place = rows.get(start + offset) if sign == "+" else None
                shown.append(f"{text}  ({place})" if place and str(place) != heading else text)
            yield from _cut_short(shown, _MOST_LINES_OF_A_CHANGE)


def _source_of(rows: Mapping[int, Place], start: int, end: int) -> str:
    """The source of these rows or, if they are deleted or untraced, their neighbours' source."""
    if own := next((rows[row] for row in range(start, end) if row in rows), None):
        return str(own)
    before = max((row for row in rows if row < start), default=None)
    after = min((row for row in rows if row >= end), default=None)
    if before is not None and after is not None and rows[before].file != rows[after].file:
        return f"between {rows[before]} and {rows[after]}"
    if before is not None:
        file, line = rows[before]
        return f"near {Place(file, line and line + start - before)}"
    return "" if after is None else f"near {rows[after]}"


def _excerpt(line: str, other: str) -> str:
    """The line or, if it is long, the stretch of it where it first differs from `other`."""
    start = shared_length(line, other) - _CONTEXT
    if len(line) > _LONGEST_LINE and start > 0:
        line = "…" + line[start:]
    return clip(line, _LONGEST_LINE)
