"""Chooses rows of the table of runs by the words that the user types."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from shelfscope.analysis.listing.rows import RunRow
from shelfscope.runs.summary import Summary

# A shorter word, such as an order's number, would match some ids by chance.
_MIN_ID_PREFIX = 4


class _Entry(NamedTuple):
    """A row with its texts in lower case. Each of `ids` has a space before it."""

    row: RunRow
    words: str
    ids: str


def project_name(run: Summary) -> str:
    """The name of the folder that the run ran in. It is empty if that is not recorded."""
    return os.path.basename((run.workspace or "").rstrip("/")) or run.workspace or ""


class RowFilter:
    """Some rows, prepared once so that each keystroke only has to compare strings."""

    def __init__(self, rows: Sequence[RunRow], with_projects: bool) -> None:
        self._entries = []
        for row in rows:
            texts = [row.title, row.agent, row.problems_text, *row.problems]
            if with_projects:
                texts.append(project_name(row.run))
            ids = "".join(f" {run.id}" for run in (row.run, *row.folded))
            self._entries.append(_Entry(row, "\n".join(texts).casefold(), ids.casefold()))

    def __len__(self) -> int:
        return len(self._entries)

    def matching(self, query: str) -> list[RunRow]:
        """The rows that have every word of `query` in their text, or as the start of an id."""
        entries = self._entries
        for word in query.casefold().split():
            if len(word) < _MIN_ID_PREFIX:
                entries = [entry for entry in entries if word in entry.words]
            else:
                prefix = f" {word}"
                entries = [entry for entry in entries if word in entry.words or prefix in entry.ids]
        return [entry.row for entry in entries]
