"""A row of a page, and how it wraps."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from shelfscope.analysis.changes.coloured import diff_text
from shelfscope.analysis.changes.word_diff import Piece
from shelfscope.app import styled

_MOST_DIFF_LINES = 3000


class Row(NamedTuple):
    """A paragraph of a Page. `lead` and `right` are drawn on either side of its first line."""

    text: Text
    right: Text | None = None
    key: Hashable = None
    lead: Text | None = None

    def wrapped(self, total_width: int, console: Console) -> Iterator[Text]:
        text, right, _, lead = self
        indent = lead.cell_len if lead else 0
        width = max(total_width - indent - (right.cell_len + 1 if right else 0), 8)
        fits = "\n" not in text.plain and text.cell_len <= width
        for n, part in enumerate([text] if fits else text.wrap(console, width)):
            if not fits:
                part.rstrip()
            if lead:
                part = Text.assemble(" " * indent if n else lead, part)
            if right and not n:
                part = styled.spread(part, right, total_width)
            yield part


def field(name: str, text: Text | str, width: int = 9) -> Row:
    """A name, and its value beside it."""
    body = styled.block(text) if isinstance(text, str) else text
    return Row(body, lead=styled.padded(name, width, styled.MUTED))


def diff_rows(pieces: Iterable[Piece]) -> Iterator[Row]:
    """Each line of a diff, with its sign in the margin."""
    lines = diff_text(pieces)
    for text in islice(lines, _MOST_DIFF_LINES):
        yield Row(text[2 : styled.MOST_SHOWN], lead=text[:2])
    if rest := sum(1 for _ in lines):
        yield Row(styled.muted(f"… {rest:,} more lines"))
