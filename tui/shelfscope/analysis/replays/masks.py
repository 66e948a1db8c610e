"""Finds the mask that would let a request match, if only clocks and ids differ."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shelfscope.proxy.matching import MASKED, Difference

_DAY = "(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
_MONTH = (
    "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    "|Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)"
)
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_TIME = r"\d\d?:\d\d(?::\d\d)?(?:\.\d+)?"
# The shapes of values that change by themselves. The first that fits is taken.
_SHAPES = (
    _UUID,
    rf"\d{{4}}-\d\d-\d\d[T ]{_TIME}(?:Z|[+-]\d\d:?\d\d)?",
    r"\d{4}-\d\d-\d\d",
    r"\d{1,4}/\d\d?/\d{1,4}",
    rf"{_TIME} ?[AaPp][Mm]",
    _TIME,
    rf"{_DAY},? {_MONTH} +\d\d?",
    rf"{_DAY},? \d\d? {_MONTH}",
    rf"{_DAY},? \d{{4}}-\d\d-\d\d",
    rf"{_MONTH} +\d\d?",
    rf"\d\d? {_MONTH}",
    # Seconds since 1970, or a finer unit.
    r"1\d{9}(?:\d{3}){0,3}(?:\.\d+)?",
    r"[0-9a-f]{8,}",
    r"(?=[A-Za-z]*\d)[A-Za-z0-9]{8,}",
    # A plain number counts only after a label that says what it is.
    r"\d+(?:\.\d+)?",
)
_ANY_SHAPE = "|".join(f"({shape})" for shape in _SHAPES)
_VALUE = re.compile(rf"(?<![A-Za-z0-9])(?:{_ANY_SHAPE})(?![A-Za-z0-9])")
_NAMES_AN_ID = re.compile(
    r"(?:(?i:(?<![a-z])(?:p?id|uuid|nonce|clock|timestamp|now))|[a-z]Id|(?:^|[Cc]urrent )[Tt]ime)"
    r"(?: is)?\W*$"
)
_LABEL = re.compile(r"(?:\w+\W*){1,3}$")
_LONGEST_LABEL = 60


class _Value(NamedTuple):
    """A value that may be a clock or an id, and the text since the value before it."""

    before: str
    text: str


def mask_for(differences: Sequence[Difference]) -> str | None:
    """A pattern that hides every difference, or None if anything else differs too."""
    found: dict[str, None] = {}
    for difference in differences:
        # A date in a model's name is its version.
        is_model = difference.pointer == "path" or difference.pointer.endswith("/model")
        if is_model or len(difference.old_lines) != len(difference.new_lines):
            return None
        for old, new in zip(difference.old_lines, difference.new_lines, strict=True):
            if old != new:
                found.update(dict.fromkeys(_line_masks(old, new)))
    if not found:
        return None
    mask = "|".join(found)
    if any(each.startswith("^") for each in found):
        mask = "(?m)" + mask
    for each in differences:
        if re.sub(mask, MASKED, each.old or "") != re.sub(mask, MASKED, each.new or ""):
            return None
    return mask


def _values(line: str) -> list[_Value]:
    values, position = [], 0
    for found in _VALUE.finditer(line):
        values.append(_Value(line[position : found.start()], found[0]))
        position = found.end()
    return values


def _line_masks(old_line: str, new_line: str) -> Iterator[str]:
    """A mask for each stretch of values, with no word between them, in which one differs."""
    olds, news = _values(old_line), _values(new_line)
    if [each.before for each in olds] != [each.before for each in news]:
        return
    stretches: list[list[tuple[_Value, _Value]]] = []
    for old, new in zip(olds, news, strict=True):
        if not stretches or re.search(r"[^\W_]", old.before):
            stretches.append([])
        stretches[-1].append((old, new))
    for stretch in stretches:
        if any(old != new for old, new in stretch) and (mask := _stretch_mask(stretch)):
            yield mask


def _stretch_mask(stretch: Sequence[tuple[_Value, _Value]]) -> str | None:
    before = stretch[0][0].before
    label = _LABEL.search(before[-_LONGEST_LABEL:])
    mask = _escaped(label[0]) if label else "^" + _escaped(before)
    for place, (old, new) in enumerate(stretch):
        shape = _shape_of(old, new)
        if shape is None and old != new:
            return None
        if place:
            mask += _escaped(old.before)
        mask += shape or _escaped(old.text)
    return mask


def _shape_of(old: _Value, new: _Value) -> str | None:
    """The pattern that both values fit, or None if they may be amounts or words."""
    texts = old.text, new.text
    shape = next((s for s in _SHAPES if all(re.fullmatch(s, text) for text in texts)), None)
    if _NAMES_AN_ID.search(old.before[-_LONGEST_LABEL:]):
        return shape
    if shape in _SHAPES[-3:]:
        # With no label to say so, an id must look random: it mixes letters and digits.
        mixes = [len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", text)) for text in texts]
        is_hex = shape == _SHAPES[-3]
        return shape if sum(mixes) >= (2 if is_hex else 5) else None
    return shape


def _escaped(text: str) -> str:
    """Text as a pattern that is easy to read, and has no quote to end a string that holds it."""
    escaped = re.sub(r"[.^$*+?{}\[\]\\|()]", r"\\\g<0>", text)
    return re.sub(r"""["'\x00-\x1f\x7f]""", lambda found: f"\\x{ord(found[0]):02x}", escaped)
