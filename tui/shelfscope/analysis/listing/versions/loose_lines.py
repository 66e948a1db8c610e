"""Tells a prompt's wording from its values by the texts alone, for lines that no file explains."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise

_VALUE = re.compile(
    "|".join(
        [
            # A date, a time of day, and an e-mail address.
            r"\b\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:T[\d:.+Z-]+)?",
            r"\b\d\d?:\d\d[\d:.+Z-]*(?: ?[AaPp][Mm]\b)?",
            r"(?:\b\d\d?\w{0,2} )?\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*,? "
            r"\d+\w{0,2}(?:,? \d{4})?",
            r"(?<![\w.+-])[\w.+-]+@[\w.-]+\w",
            # An id: a long word with a digit, or a number after a word that announces one.
            r"(?<![\w-])(?=[\w-]*\d)(?!\d+-[a-z]+\b)[\w-]{6,}(?:\.\d+)?",
            r"(?i:(?:#|\b(?:id|order|ticket|account|customer|user|session):? #?)[\w-]*\d[\w-]*)",
        ]
    )
)
_WORD = re.compile(r"[^\W\d_][\w'’-]*")
_VALUES_IN_A_ROW = re.compile(r"…(?:[ ,]*…)+")
_DIGITS = re.compile(r"\d+")
# A line is wording if it stays, and stays away, for at least so many runs at a time.
_SHORTEST_STAY = 3
# The share of a piece's words that an edited form of it still has.
_LEAST_KEPT = 0.5


@lru_cache(maxsize=8192)
def without_values(line: str) -> str:
    """The line with an ellipsis in place of each clock, id and name."""
    text = _VALUE.sub("…", " ".join(line.split()))

    def unless_name(found: re.Match[str]) -> str:
        word, before = found[0], text[: found.start()].rstrip(" -*#")
        is_name = word[0].isupper() and not word.isupper() and before and before[-1] not in ".!?"
        return "…" if is_name else word

    return _VALUES_IN_A_ROW.sub("…", _WORD.sub(unless_name, text))


def edited_form(piece: str, lines: Sequence[str]) -> tuple[str, str] | None:
    """The line that has most of the piece's words, and the words that stand for the piece there."""
    wanted = piece.split()
    best, found = _LEAST_KEPT * len(wanted), None
    for line in lines:
        words = line.split()
        if len(set(wanted).intersection(words)) <= best:
            continue
        *blocks, _ = SequenceMatcher(None, wanted, words, autojunk=False).get_matching_blocks()
        kept = sum(block.size for block in blocks)
        if kept > best:
            start = max(blocks[0].b - blocks[0].a, 0)
            end = blocks[-1].b + len(wanted) - blocks[-1].a
            best, found = kept, (line, " ".join(words[start:end]))
    return found


def seldom_changes(values: Sequence[object]) -> bool:
    """Whether the value is usually the same from one run to the next, or is edited only once.

    That edit may have been taken back.
    """
    changes = sum(before != after for before, after in pairwise(values))
    is_taken_back = changes == 2 and values[0] == values[-1]
    return is_taken_back or changes <= max(1, len(values) / 2)


def steady_lines(runs: Sequence[Collection[str]]) -> set[str]:
    """The lines that are wording, given each run's lines in the order of time.

    Retrieved text comes and goes from run to run. Wording stays until it is edited.
    """
    places: dict[str, list[int]] = defaultdict(list)
    by_shape: dict[str, list[str]] = defaultdict(list)
    for number, lines in enumerate(runs):
        for line in lines:
            places[line].append(number)
            by_shape[_DIGITS.sub("0", line)].append(line)
    steady = set()
    for line, numbers in places.items():
        gaps = [after - before - 1 for before, after in pairwise(numbers) if after > before + 1]
        stays_long = len(numbers) >= _SHORTEST_STAY * (len(gaps) + 1)
        if stays_long and all(gap >= _SHORTEST_STAY for gap in gaps):
            steady.add(line)
    for forms in by_shape.values():
        # A line that every run has once, and in which only a number changes.
        if len(forms) == len(runs) and seldom_changes(forms):
            steady.update(forms)
    return steady
