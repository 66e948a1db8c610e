"""What a ranking returns, and `keywords`, the sprawling runtime's ranking."""

import heapq
import re
from collections.abc import Sequence
from typing import NamedTuple

from shelfscope.catalog.index import Listed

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
        hits = []
        for entry, label, text in self._rows:
            parts = tuple((w, 3 if w in label else 1) for w in words if w in label or w in text)
            if parts:
                hits.append(Hit(entry, sum(points for _, points in parts), parts))
        return heapq.nsmallest(limit, hits, key=lambda hit: (-hit.score, hit.entry.label))
