"""Claims lines that are mostly filled-in values, such as those that the body of a loop makes."""

import re
from collections.abc import Collection, Sequence

from shelfscope.prompts.attribution import SourceMap
from shelfscope.prompts.blame.fragments import Fragment
from shelfscope.prompts.blame.source_files import WORD, SourceFile
from shelfscope.prompts.context import Part

_LINE = re.compile(r"\S(?:.*\S)?")
# A template with this many letters of its own is known by them. The second is for a used file.
_DISTINCT_LETTERS, _DISTINCT_LETTERS_IF_USED = 12, 6
# Any other must be this near, in its file, to the line before or after it in the prompt.
_NEARBY_LINES = 12

_Span = tuple[int, int]
_Template = tuple[SourceFile, Fragment, bool]


def claim_filled_lines(
    block: SourceMap, sources: Sequence[SourceFile], words: set[str], used: Collection[str]
) -> None:
    """Claims the text around the values in each line that has the shape of a template's line."""
    claimants = {part.source for _, _, part in block.claims(0, len(block.text))}
    templates: list[_Template] = []
    for file in sources:
        least = _DISTINCT_LETTERS_IF_USED if file.path in used else _DISTINCT_LETTERS
        for fragment in file.templates:
            own = WORD.findall(" ".join(fragment.around_values))
            is_distinct = sum(map(len, own)) >= least and not file.is_copy
            if (is_distinct or file.path in claimants) and words.issuperset(own):
                templates.append((file, fragment, is_distinct))
    if not templates:
        return
    templates.sort(key=lambda each: -len("".join(each[1].around_values)))
    lines = [found.span() for found in _LINE.finditer(block.text)]
    # Each line that is claimed vouches for the next, first downwards and then upwards.
    for direction, ordered in ((1, lines), (-1, lines[::-1])):
        neighbour = None
        for line in ordered:
            if not block.claims(*line) or _has_free_text(block, line):
                _claim_line(block, line, templates, neighbour, direction)
            neighbour = _part_at(block, line)


def _has_free_text(block: SourceMap, line: _Span) -> bool:
    start, end = line
    return sum(min(b, end) - max(a, start) for a, b, _ in block.claims(*line)) < end - start


def _part_at(block: SourceMap, line: _Span) -> Part | None:
    return next((part for _, _, part in block.claims(*line)), None)


def _claim_line(
    block: SourceMap,
    line: _Span,
    templates: Sequence[_Template],
    neighbour: Part | None,
    direction: int,
) -> None:
    """Gives the line to the template that explains most of it, and of those to the nearest."""
    owners = {(part.source, part.line) for _, _, part in block.claims(*line)}
    text, fitting = block.text[line[0] : line[1]], []
    for file, fragment, is_distinct in templates:
        if owners - {(file.path, fragment.line)}:
            continue
        distance = _NEARBY_LINES + 1
        if neighbour and neighbour.line and neighbour.source == file.path:
            distance = (fragment.line - neighbour.line) * direction
        # Code may build a list above the text that it goes into. A template is in order.
        is_near = abs(distance) <= _NEARBY_LINES and (distance >= 0 or file.is_code)
        if (is_near or is_distinct or owners) and (spans := _fit(fragment.around_values, text)):
            rank = (-len("".join(fragment.around_values)), abs(distance))
            fitting.append((rank, spans, file.part(fragment.line, block.role)))
    if fitting:
        _, spans, part = min(fitting, key=lambda each: each[0])
        for start, end in spans:
            block.claim(line[0] + start, line[0] + end, part)


def _fit(around_values: Sequence[str], text: str) -> list[_Span]:
    """Where the template's own texts stand in `text`. Empty if `text` has another shape."""
    first, *middle, last = around_values
    end = len(text) - len(last)
    if not (text.startswith(first) and text.endswith(last)) or end < len(first):
        return []
    spans = [(0, len(first))]
    for piece in middle:
        at = text.find(piece, spans[-1][1], end)
        if at < 0:
            return []
        spans.append((at, at + len(piece)))
    return [(a, b) for a, b in (*spans, (end, len(text))) if text[a:b].strip()]
