"""What a ranking returns, and `keywords`, the sprawling runtime's ranking."""

import heapq
import re
from collections.abc import Sequence
from typing import NamedTuple

from shelfscope.core.index import Listed

MOST_HITS = 8
WORD = re.compile(r"[^\W_]+")


class Hit(NamedTuple):
    """`parts` says where the score came from: a word of the query, and the points it gave."""

    entry: Listed
    score: float
    parts: tuple[tuple[str, float], ...]


class Keywords:
    """A word scores 3 as a substring of the label, else 1 as a substring of the disclosure."""

    def __init__(self, entries: Sequence[Listed]) -> None:
        self._rows = [(entry, entry.label.lower(), entry.disclosure.lower()) for entry in entries]

    def search(self, asked: str, limit: int) -> list[Hit]:
        words = [word.lower() for word in WORD.findall(asked)]
        points = [
            [3 if word in label else int(word in text) for _, label, text in self._rows]
            for word in words
        ]
        scores = [sum(row) for row in zip(*points, strict=True)]
        best = heapq.nsmallest(
            limit,
            (row for row, score in enumerate(scores) if score),
            key=lambda row: (-scores[row], self._rows[row][0].label),
        )
        return [
            Hit(
                self._rows[row][0],
                scores[row],
                tuple(
                    (w, given[row]) for w, given in zip(words, points, strict=True) if given[row]
                ),
            )
            for row in best
        ]
