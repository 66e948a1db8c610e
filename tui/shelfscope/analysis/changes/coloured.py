"""A diff for a terminal: whole lines with a sign in the margin, and the changed words stand out."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from shelfscope.analysis.changes.word_diff import Piece, diff_lines
from shelfscope.base.text import visible

_COLOURS = {"-": "red", "+": "green", " ": ""}


def diff_text(pieces: Iterable[Piece]) -> Iterator[Text]:
    """One Text for each line. Its first two characters are the margin."""
    for sign, stretches in diff_lines(pieces):
        line = Text()
        line.append(f"{sign} ", _COLOURS[sign])
        is_edited = not all(changed for _, changed in stretches)
        for text, changed in stretches:
            emphasis = " bold underline" if changed and is_edited else ""
            line.append(visible(text).replace("\t", "    "), _COLOURS[sign] + emphasis)
        yield line
