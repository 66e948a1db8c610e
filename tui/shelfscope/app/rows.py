"""What pages and lists are made of: rows of text, and the lines that they wrap into."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from shelfscope.app import styled

# On a narrower screen the list is folded away.
LEAST_WIDTH_WITH_LIST = 112


class Line(NamedTuple):
    """`margin` stands before the text: a mark on the chosen line, so it shows without colour."""

    text: Text
    is_chosen: bool = False
    margin: str = "  "

    def with_margin(self) -> Text:
        return Text.assemble((self.margin, styled.ACCENT), self.text, end="")


def chosen_line(text: Text, is_first: bool = True) -> Line:
    """A line of the chosen row. The first has the mark."""
    return Line(text, True, "▸ ") if is_first else Line(text, True)


def heading_line(text: Text) -> Line:
    """A heading in a list stands out to the left."""
    return Line(text, margin=" ")


def room_in(width: int) -> int:
    """What a view of this width leaves for text, between the margin and the scrollbar."""
    return max(width - 3, 8)


class Row(NamedTuple):
    """A paragraph of a Page. `lead` stands before its first line and `right` after it."""

    text: Text
    right: Text | None = None
    key: Hashable = None
    lead: Text | None = None

    def wrapped(self, room: int, console: Console) -> Iterator[Text]:
        text, right, _, lead = self
        indent = lead.cell_len if lead else 0
        width = max(room - indent - (right.cell_len + 1 if right else 0), 8)
        fits = "\n" not in text.plain and text.cell_len <= width
        for n, part in enumerate([text] if fits else text.wrap(console, width)):
            if not fits:
                part.rstrip()
            if lead:
                part = Text.assemble(" " * indent if n else lead, part)
            if right and not n:
                part = styled.spread(part, right, room)
            yield part


def as_row(row: Row | Text | None) -> Row:
    """None is an empty line."""
    return row if isinstance(row, Row) else Row(row or Text())


def field(name: str, text: Text | str, width: int = 9) -> Row:
    """A name, and its value beside it."""
    body = styled.block(text) if isinstance(text, str) else text
    return Row(body, lead=styled.padded(name, width, styled.MUTED))
