"""The `hybrid` ranking: mostly what the words mean, and a little of BM25."""

from collections.abc import Sequence

import numpy as np

from shelfscope.catalog.index import Listed
from shelfscope.catalog.search.bm25 import Bm25
from shelfscope.catalog.search.embedding import embedder
from shelfscope.catalog.search.terms import CAMEL

_MEANING, _WORDS = 0.85, 0.15
_CANDIDATES = 32


def _text(entry: Listed) -> str:
    name = CAMEL.sub(" ", entry.name).translate(str.maketrans("_-.", "   "))
    return f"{name}: {entry.disclosure}"


class Hybrid(Bm25):
    """`model` is a folder. A name that is asked for still comes first."""

    def __init__(self, entries: Sequence[Listed], model: str) -> None:
        super().__init__(entries)
        self._embedder = embedder(model)
        self._vectors = self._embedder.vectors([_text(entry) for entry in self._entries] or [""])

    def _parts(self, asked: str, kept: set[int]) -> dict[str, dict[int, float]]:
        if not self._entries or not asked.strip():
            return {}
        words = np.zeros(len(self._entries))
        for points in super()._parts(asked, kept).values():
            words[np.fromiter(points, int)] += np.fromiter(points.values(), float)
        words *= _WORDS / (words.max() or 1)
        # Unlike `@`, this starts no threads, which cost more than they save here.
        meaning = _MEANING * np.einsum("ij,j->i", self._vectors, self._embedder.vector(asked))
        rows = kept.union(np.argsort(-(meaning + words), kind="stable")[:_CANDIDATES].tolist())
        return {
            name: {row: float(part[row]) for row in rows}
            for name, part in (("meaning", meaning), ("words", words))
        }
