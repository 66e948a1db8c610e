"""Works out what an edited stretch would be in the request, from how the old one was sent."""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from rapidfuzz.distance import Postfix, Prefix

from shelfscope.prompts.edits.matching import Landmarks, Match, Span
from shelfscope.prompts.edits.patterns import GROUP, MARK, CannotApply, Pattern
from shelfscope.prompts.edits.targets import Replacement

# What a program does to the white space of a text before it sends it.
Layout = Callable[[str], str]

NEW_VALUE = "it uses a value that this part of the request does not show"
_UNSURE = "it is not clear where a value ends and the text beside it starts"


class Edge(Enum):
    """What is beside a stretch, which decides what becomes of its outer white space."""

    # More of the same text, or a tag that leaves white space alone.
    INNER = auto()
    # The end of the literal, where many programs strip white space and many do not.
    OUTER = auto()
    # Something that is known to strip it.
    STRIPPED = auto()


class StretchEdit(NamedTuple):
    """An old stretch and its new form."""

    old: Pattern
    new: Pattern
    edges: tuple[Edge, Edge]
    # The layout to use unless the old stretch shows another. None if it is not known.
    usual_layout: Layout | None


class Rewrite(NamedTuple):
    """The replacements for one match."""

    replacements: list[Replacement]
    # Whether white space at an edge changed too, and that change had to be left out.
    lacks_margin: bool


def as_it_is(text: str) -> str:
    return text


def dedented(indent: int, text: str) -> str:
    """Remove `indent` characters from each line but the first, as `textwrap.dedent` would."""
    if re.search(rf"\n[ \t]{{0,{max(indent - 1, 0)}}}\S", text) and indent:
        raise CannotApply("a line is indented less than the others, which moves them all")
    return re.sub(rf"\n[ \t]{{{indent}}}", "\n", re.sub(r"\n[ \t]+(?=\n)", "\n", text))


def indented(indent: int, text: str) -> str:
    """Put `indent` spaces before each line but the first and the empty ones."""
    return re.sub(r"\n(?!\n)", "\n" + " " * indent, text)


def _with_crlf(text: str) -> str:
    return text.replace("\n", "\r\n")


def _layouts(old: Pattern, usual: Layout | None) -> Iterator[Layout]:
    """The layouts to try. Several may fit the old text, so the likeliest come first."""
    if usual:
        yield usual
    yield as_it_is
    indents = [len(indent) for indent in re.findall(r"\n([ \t]*)\S", old.body)]
    for indent in range(min(indents, default=0), 0, -1):
        yield partial(dedented, indent)
    for indent in range(1, 17):
        yield partial(indented, indent)
    yield _with_crlf
    yield lambda text: re.sub(r"[ \t]*\n[ \t]*", "\n", text)
    yield lambda text: re.sub(r"\s+", " ", text)


def rewrite(edit: StretchEdit, match: Match, landmarks: Landmarks) -> Rewrite:
    """What to replace in the request. Raises CannotApply."""
    old, new, text = edit.old, edit.new, match.target.text
    lead, trail = new.lead, new.trail
    if not new.body:
        # All of it is deleted. What white space is left counts first as the old lead.
        lead = old.lead if new.text.startswith(old.lead) else new.text
        trail = new.text[len(lead) :]
    old_body, new_body, spans = old.body, new.body, list(match.spans)
    first_part = 0
    # A value at an edge has no known end. Unless the edit is beyond it, it can stay out.
    if spans[0] is None:
        head = old_body[: len(old.groups[0]) + len(old.parts[1]) - len(old.parts[1].lstrip())]
        if new_body.startswith(head) and lead == old.lead:
            old_body, new_body = old_body[len(head) :], new_body[len(head) :]
            spans, first_part = spans[1:], 1
        else:
            spans[0] = _value_start(old, match, landmarks)
    if spans[-1] is None:
        tail = old.parts[-2][len(old.parts[-2].rstrip()) :] + old.groups[-1]
        if new_body.endswith(tail) and trail == old.trail:
            old_body, new_body = old_body[: -len(tail)], new_body[: -len(tail)]
            spans = spans[:-1]
        else:
            spans[-1] = _value_end(old, match, landmarks)
    layout, places = _layout_of(edit, old_body, new_body, text, [span for span in spans if span])
    unsure = {index - first_part for index in match.unsure}
    replacements = _replacements(layout(old_body), layout(new_body), text, places, unsure)
    start, end = places[0][0], places[-1][1]
    if edit.edges[0] is Edge.INNER and old.lead[:1] != lead[:1] and "\n" in old.lead[:1] + lead[:1]:
        raise CannotApply("a template may or may not drop the line end after a tag")
    ends = _with_crlf if layout is _with_crlf else as_it_is
    before = _new_margin(text[:start][::-1], ends(old.lead)[::-1], ends(lead)[::-1], edit.edges[0])
    after = _new_margin(text[end:], ends(old.trail), ends(trail), edit.edges[1])
    if before and before != (0, ""):
        replacements.append(Replacement(start - before[0], start, before[1][::-1]))
    if after and after != (0, ""):
        replacements.append(Replacement(end, end + after[0], after[1]))
    narrowed = [_narrowed(each, text) for each in _joined(replacements)]
    return Rewrite(narrowed, lacks_margin=before is None or after is None)


def _value_start(old: Pattern, match: Match, landmarks: Landmarks) -> Span:
    """Where the value that opens a stretch starts: after the known text before it."""
    text, end = match.target.text, match.extent[0]
    between = text[landmarks.previous_end(match.target, end) : end].lstrip()
    if "\n" in between.rstrip() and not old.parts[1].startswith("\n"):
        raise CannotApply(_UNSURE)
    return end - len(between), end - len(between)


def _value_end(old: Pattern, match: Match, landmarks: Landmarks) -> Span:
    """Where the value that closes a stretch ends: before the known text after it."""
    text, start = match.target.text, match.extent[1]
    limit = landmarks.next_start(match.target, start)
    between = text[start:limit]
    # After a label, a value of several lines may be other text that nothing is known of.
    if "\n" in between.strip() and not old.parts[-2].rstrip(" \t").endswith("\n"):
        raise CannotApply(_UNSURE)
    is_own_space = limit == len(text) and not old.trail
    end = limit if is_own_space else start + len(between.rstrip())
    return end, end


def _layout_of(
    edit: StretchEdit, old_body: str, new_body: str, text: str, spans: list[Span]
) -> tuple[Layout, list[Span]]:
    """The layout that the old text was sent in, and the exact span of each of its parts."""
    for layout in _layouts(edit.old, edit.usual_layout):
        places = []
        try:
            parts = GROUP.split(layout(old_body))[::2]
        except CannotApply:
            continue
        for part, (start, end) in zip(parts, spans, strict=True):
            start -= len(part) - len(part.lstrip())
            end += len(part) - len(part.rstrip())
            if text[max(start, 0) : end] != part:
                break
            places.append((start, end))
        else:
            if "\n" not in old_body and text.startswith("\r\n", places[-1][1]):
                return _with_crlf, places
            if "\n" in old_body or "\n" not in new_body:
                return layout, places
            if edit.usual_layout is None:
                raise CannotApply("it is not known how the program indents or joins a second line")
            return edit.usual_layout, places
    raise CannotApply("the program changes this text's white space in a way that is not known")


def _replacements(
    old_body: str, new_body: str, text: str, places: list[Span], unsure: set[int]
) -> list[Replacement]:
    """Replace only the parts that changed, so that an edit within a value can be made too."""
    old, new = GROUP.split(old_body), GROUP.split(new_body)
    if old[1::2] == new[1::2]:
        changed = [n for n in range(len(places)) if old[2 * n] != new[2 * n]]
        if unsure.intersection(changed):
            raise CannotApply(_UNSURE)
        return [Replacement(*places[n], new[2 * n]) for n in changed]
    if unsure:
        raise CannotApply(_UNSURE)
    values = _values(old[1::2], text, places)

    def filled(found: re.Match[str]) -> str:
        if found[0] not in values:
            raise CannotApply(NEW_VALUE)
        return values[found[0]]

    new_text = GROUP.sub(
        lambda group: values[group[0]] if group[0] in values else re.sub(MARK, filled, group[0]),
        new_body,
    )
    return [Replacement(places[0][0], places[-1][1], new_text)]


def _values(groups: list[str], text: str, places: list[Span]) -> dict[str, str]:
    """What each mark and each group stood for, unless it stood for different things."""
    seen: dict[str, set[str]] = {}
    for group, before, after in zip(groups, places, places[1:], strict=False):
        value = text[before[1] : after[0]]
        seen.setdefault(group, set()).add(value)
        separators = set(re.split(MARK, group)[1:-1])
        if len(separators) == 1 and (separator := separators.pop()):
            marks, own_values = group.split(separator), value.split(separator)
            if len(marks) == len(own_values):
                for mark, own in zip(marks, own_values, strict=True):
                    seen.setdefault(mark, set()).add(own)
    return {name: values.pop() for name, values in seen.items() if len(values) == 1}


def _new_margin(beyond: str, old: str, new: str, edge: Edge) -> tuple[int, str] | None:
    """How much of the text `beyond` a stretch to remove, and what to put there.

    `old` and `new` are the stretch's white space on that side. All three read outwards. The result
    is None if the request does not show whether that white space is sent.
    """
    if old == new or edge is Edge.STRIPPED:
        return 0, ""
    if edge is Edge.INNER:
        while old and new and old[-1] == new[-1]:
            old, new = old[:-1], new[:-1]
        return (len(old), new) if beyond.startswith(old) else None
    if old and beyond == old:
        return len(old), new
    return (0, "") if old and not beyond[:1].isspace() else None


def _narrowed(replacement: Replacement, text: str) -> Replacement:
    """The replacement without what it leaves the same, so that another can be made beside it."""
    start, end, new = replacement
    head = Prefix.similarity(text[start:end], new)
    tail = Postfix.similarity(text[start + head : end], new[head:])
    return Replacement(start + head, end - tail, new[head : len(new) - tail])


def _joined(replacements: list[Replacement]) -> list[Replacement]:
    """Replacements that touch become one, so that their order is kept."""
    joined: list[Replacement] = []
    for each in sorted(replacements, key=lambda replacement: replacement[:2]):
        if joined and joined[-1].end == each.start:
            joined[-1] = Replacement(joined[-1].start, each.end, joined[-1].text + each.text)
        else:
            joined.append(each)
    return joined
