"""Finds where a stretch of a source file stands in a request, whatever its white space there."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shelfscope.prompts.edits.patterns import Pattern
from shelfscope.prompts.edits.targets import Target

Span = tuple[int, int]

# A pattern of this weight is not in a request by chance. A lighter one must fill its line.
DISTINCT = 20
# A core of this length is enough to tell where a neighbouring value ends.
_LANDMARK = 8
_LINE_OPENING = re.compile(r"(?:\A|\n)[ \t]*(?:[-*•>#]+ +|\d+[.)] +|[^\n]{0,80}: +|<\w+>)?\Z")
_LINE_CLOSING = re.compile(r"[ \t\r]*(?:\n|\Z|</\w+>)")


class Match(NamedTuple):
    """Where a pattern stands in a target."""

    target: Target
    # The span of each core. It is None where a value at the pattern's edge has no known end.
    spans: tuple[Span | None, ...]
    # The cores that could also stand elsewhere, because a neighbouring value has the same text.
    unsure: frozenset[int] = frozenset()

    @property
    def extent(self) -> Span:
        known = [span for span in self.spans if span]
        return known[0][0], known[-1][1]

    def overlaps(self, other: "Match") -> bool:
        """Whether the two claim some of the same text. One may stand in a value of the other."""
        spans = [(a, b) for a in self.spans if a for b in other.spans if b]
        return self.target is other.target and any(a[0] < b[1] and b[0] < a[1] for a, b in spans)


class Landmarks:
    """The openings and endings of all the stretches that are known to have been sent."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self._openings = {p.cores[0][:60] for p in patterns if len(p.cores[0]) >= _LANDMARK}
        self._endings = {p.cores[-1][-60:] for p in patterns if len(p.cores[-1]) >= _LANDMARK}

    def next_start(self, target: Target, offset: int) -> int:
        """Where the next known text starts, or else the end of the target."""
        index = target.squashed_index(offset)
        places = [at for text in self._openings if (at := target.squashed.find(text, index)) >= 0]
        return target.span_of(min(places), 1)[0] if places else len(target.text)

    def previous_end(self, target: Target, offset: int) -> int:
        """Where the last known text before `offset` ends, or else the start of the target."""
        index = target.squashed_index(offset)
        found = ((target.squashed.rfind(text, 0, index), text) for text in self._endings)
        ends = [at + len(text) for at, text in found if at >= 0]
        return target.span_of(max(ends) - 1, 1)[1] if ends else 0


def matches_of(pattern: Pattern, targets: Sequence[Target]) -> list[Match]:
    """Every place that has the pattern's cores in their order."""
    anchor = pattern.anchor
    if not anchor:
        return []
    index = pattern.cores.index(anchor)
    found = []
    for target in targets:
        if anchor in target.squashed:
            for span in _places(pattern, index, target, 0, len(target.text)):
                if match := _around(pattern, index, span, target):
                    found.append(match)
    return found


def stands_alone(pattern: Pattern, match: Match, landmarks: Landmarks) -> bool:
    """Whether a match fills its line, or has only other known text beside it."""
    target, (start, end) = match.target, match.extent
    before = target.text[max(start - 100, 0) : start]
    opens = match.spans[0] is None or bool(_LINE_OPENING.search(before))
    opens = opens or not target.text[landmarks.previous_end(target, start) : start].strip()
    # Text that ends in a space expects something to be joined to it.
    closes = match.spans[-1] is None or pattern.trail == " "
    closes = closes or bool(_LINE_CLOSING.match(target.text, end))
    return opens and (closes or not target.text[end : landmarks.next_start(target, end)].strip())


def lines_from(pattern: Pattern, target: Target, start: int, end: int) -> list[Match]:
    """The pattern again and again from `start`, as a loop writes it, with one line to a value."""
    parts = [_with_margins(part) if part else "()" for part in pattern.parts]
    regex = re.compile(r"\s*" + r"[^\n]*?".join(parts) + r"(?=[ \t\r]*(?:\n|\Z))")
    found = []
    while (each := regex.match(target.text, start, end)) and each[0].strip():
        spans = tuple(each.span(n + 1) for n in range(len(parts)))
        inner = range(1, len(spans) - 1)
        unsure = [n for n in inner if _stands_again(pattern, n, target, spans)]
        found.append(Match(target, spans, frozenset(unsure)))
        start = each.end()
    return found


def _with_margins(part: str) -> str:
    core = r"\s+".join(map(re.escape, part.split()))
    before = r"\s+" if part[0].isspace() else ""
    after = r"\s+" if part[-1].isspace() else ""
    return f"{before}({core}){after}"


def _places(pattern: Pattern, index: int, target: Target, start: int, end: int) -> Iterator[Span]:
    """Each span between two offsets that has one core, with white space where its part has."""
    core, last = pattern.cores[index], target.squashed_index(end)
    at = target.squashed.find(core, target.squashed_index(start), last)
    while at >= 0:
        span = target.span_of(at, len(core))
        if _fits(pattern, index, target.text, span):
            yield span
        at = target.squashed.find(core, at + 1, last)


def _last_place(pattern: Pattern, index: int, target: Target, end: int) -> Span | None:
    """The last of a core's `_places` before an offset."""
    core, last = pattern.cores[index], target.squashed_index(end)
    while (at := target.squashed.rfind(core, 0, last)) >= 0:
        span = target.span_of(at, len(core))
        if _fits(pattern, index, target.text, span):
            return span
        last = at + len(core) - 1
    return None


def _fits(pattern: Pattern, index: int, text: str, span: Span) -> bool:
    part, (start, end) = pattern.parts[index], span
    before, after = text[max(start - 1, 0) : start], text[end : end + 1]
    if (part[0].isspace() and before.strip()) or (part[-1].isspace() and after.strip()):
        return False
    is_first, is_last = index == 0, index == len(pattern.parts) - 1
    if (is_first and _joins(before, part[0])) or (is_last and _joins(part[-1], after)):
        return False
    # A short ending, such as a full stop, may be in the value before it too.
    ends_line = is_last and "\n" in pattern.trail and len(pattern.cores[index]) < _LANDMARK
    return not ends_line or bool(_LINE_CLOSING.match(text, end))


def _joins(one: str, other: str) -> bool:
    """Whether two characters are of one word."""
    return bool(one and other) and (one + other).isascii() and (one + other).isalnum()


def _around(pattern: Pattern, anchor: int, span: Span, target: Target) -> Match | None:
    """The match that has its anchor at `span`, and each other core as near to it as can be."""
    spans: list[Span | None] = [None] * len(pattern.cores)
    spans[anchor] = span
    start, end = span
    for index in range(anchor + 1, len(spans)):
        if pattern.cores[index]:
            place = next(_places(pattern, index, target, end, len(target.text)), None)
            if place is None:
                return None
            spans[index], end = place, place[1]
    for index in reversed(range(anchor)):
        if pattern.cores[index]:
            place = _last_place(pattern, index, target, start)
            if place is None:
                return None
            spans[index], start = place, place[0]
    short = (n for n, core in enumerate(pattern.cores) if 0 < len(core) < DISTINCT and n != anchor)
    unsure = frozenset(n for n in short if _stands_again(pattern, n, target, spans))
    return Match(target, tuple(spans), unsure)


def _stands_again(
    pattern: Pattern, index: int, target: Target, spans: Sequence[Span | None]
) -> bool:
    """Whether a core fits in a second place between its neighbours, or else on its line."""
    text = target.text
    start, end = spans[index] or (0, 0)
    before = spans[index - 1] if index else None
    after = spans[index + 1] if index + 1 < len(spans) else None
    line_end = text.find("\n", end)
    first = before[1] if before else text.rfind("\n", 0, start) + 1
    last = after[0] if after else len(text) if line_end < 0 else line_end
    return len(list(_places(pattern, index, target, first, last))) > 1
