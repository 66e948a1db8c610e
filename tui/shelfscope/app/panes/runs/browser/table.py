"""A Picker whose lines are divided into columns, and the line of headings above it."""

from collections.abc import Callable, Hashable, Sequence
from itertools import takewhile
from typing import NamedTuple, TypeVar

from rich.text import Text
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from shelfscope.app import styled
from shelfscope.app.widgets.picker import Picker

_Item = TypeVar("_Item")
# A table with less room than this has smaller gaps, and may leave columns out.
_MIN_ROOMY_WIDTH = 100


class Column(NamedTuple):
    """One column. `sort` names the order that a click on its heading chooses, if there is one."""

    heading: str
    width: int
    sort: str = ""
    is_number: bool = False


def _joined(cells: Sequence[Text], columns: Sequence[Column], gap: int) -> Text:
    """One line, in which each of the cells is cut or padded to its column. No number is cut."""
    for cell, column in zip(cells, columns, strict=True):
        if column.is_number:
            cell.pad_left(max(column.width - cell.cell_len, 0))
        else:
            cell.truncate(column.width, overflow="ellipsis", pad=True)
    return Text(" " * gap, end="").join(cells)


class Table(Picker[_Item]):
    """Items in columns, which are fitted to the width. Only the lines in view are drawn."""

    class Resized(Message):
        """The columns have moved, so the headings must be drawn again."""

    def __init__(self, key: Callable[[_Item], Hashable], id: str) -> None:
        super().__init__(self._draw_item, key, id)
        # The names of the orders that it can be put in.
        self.sorts: Sequence[str] = ()
        self.sort = ""
        self.is_reversed = False
        # What is typed in the filter.
        self.words = ""
        self._drawn_columns: Sequence[Column] = ()
        self._drawn_gap = 0

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        # The RunBrowser takes Enter, so that the next key already reaches the table that it opens.
        return action != "pick"

    @property
    def is_roomy(self) -> bool:
        return self.text_width >= _MIN_ROOMY_WIDTH

    @property
    def gap(self) -> int:
        """The number of blank cells between two columns."""
        return 2 if self.is_roomy else 1

    def fill(self) -> None:
        """Show the items that pass the filter, in the chosen order."""
        raise NotImplementedError

    def columns(self) -> list[Column]:
        """The columns at the present width."""
        raise NotImplementedError

    def cell(self, item: _Item, column: Column) -> Text:
        """What the item has in this column."""
        raise NotImplementedError

    def describe(self, item: _Item) -> list[Text]:
        """Up to two lines about the item under the cursor, with what its row had no room for."""
        raise NotImplementedError

    def on_resize(self) -> None:
        self.fill()
        self.post_message(self.Resized())

    def filter_by(self, words: str) -> None:
        """Filter anew. If the cursor's item is left out, the cursor goes to the top."""
        was = self.current
        self.words = words
        self.fill()
        now = self.current
        if was is None or now is None or self._key(was) != self._key(now):
            self.go_to_top()
        self.go_to_current()

    def sort_by(self, sort: str) -> None:
        """Choose an order. Choosing the present one reverses it.

        The cursor follows its item, unless it is on the first row: there it stays, so that the
        start of the new order is in view.
        """
        is_at_top = self.cursor == self._nearest(0, 1)
        self.is_reversed = sort == self.sort and not self.is_reversed
        self.sort = sort
        self.reorder()
        self.fill()
        if is_at_top:
            self.go_to_top()
        self.go_to_current()

    def reorder(self) -> None:
        """Called when the order has changed, for a table that keeps its items sorted."""

    def has_words(self, *texts: str) -> bool:
        """Whether each word of the filter is in one of the texts."""
        text = "\n".join(texts).casefold()
        return all(word in text for word in self.words.casefold().split())

    def marked(self, content: str, style: str = "") -> Text:
        """The content, with the words of the filter underlined."""
        text = styled.line((content, style))
        if words := self.words.split():
            text.highlight_words(words, "bold underline", case_sensitive=False)
        return text

    def notice(self, fact: str, advice: str = "") -> list[Text]:
        """The lines of an empty table: why it is empty, and what to try."""
        return [Text(), *self.wrapped(styled.line(fact)), *self.wrapped(styled.muted(advice))]

    def reveal_cursor(self) -> None:
        # The lines of text below a row may belong to it, and the cursor cannot go to them.
        below = self.items[self.cursor + 1 : self.cursor + self.size.height]
        texts = list(takewhile(lambda item: isinstance(item, Text), below))
        self.reveal(self.cursor, 1 + len(texts))
        super().reveal_cursor()

    def refresh_what_changed(self) -> None:
        # A filter or an order changes most lines, so comparing them would only draw them twice.
        self.refresh()

    def room_beside(self, columns: Sequence[Column]) -> int:
        """The width that these columns leave for one more."""
        return self.text_width - sum(column.width + self.gap for column in columns)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Fit the columns once, not for each line.
        self._drawn_columns = self.columns()
        self._drawn_gap = self.gap
        return super().render_lines(crop)

    def _draw_item(self, item: _Item, width: int) -> Text:
        columns = self._drawn_columns
        return _joined([self.cell(item, column) for column in columns], columns, self._drawn_gap)

    def row_of(self, item: _Item) -> Text:
        """An item's cells as a line that the cursor skips, such as that of a total."""
        columns = self.columns()
        cells = [self.cell(item, column) for column in columns]
        return styled.line(" ", _joined(cells, columns, self.gap))

    def headings(self) -> Text:
        """The line of headings. An arrow marks the one that the table is sorted by."""
        cells = []
        for column in self.columns():
            text = styled.line((column.heading, f"bold {styled.MUTED}"))
            if column.sort and column.sort == self.sort:
                arrow = "↑" if self.is_reversed else "↓"
                text = styled.line((column.heading + arrow, f"bold {styled.ACCENT}"))
            cells.append(text)
        return _joined(cells, self.columns(), self.gap)

    def sort_at(self, x: int) -> str:
        """The order of the column that is `x` cells from the left. It is empty if it has none."""
        for column in self.columns():
            x -= column.width + self.gap
            if x < 0:
                return column.sort
        return ""

    def wrapped(self, text: Text, indent: int = 1) -> list[Text]:
        """The lines of a sentence between the rows. The cursor skips them."""
        lines = text.wrap(self.app.console, max(self.text_width - indent, 8))
        return [styled.line(" " * indent, line) for line in lines]

    def show_in_place(self, items: Sequence[_Item | Text]) -> None:
        """Show new items. If the list is scrolled, the cursor's row stays where it is on screen."""
        top = self.scroll_offset.y
        row_on_screen = self.cursor - top
        self.show(items)
        if 0 <= row_on_screen < self.size.height:
            if top:
                self.scroll_to(y=self.cursor - row_on_screen, animate=False, immediate=True)
            self.reveal_cursor()

    def go_to_top(self) -> None:
        """Put the cursor on the first row."""
        self.go_to(self._nearest(0, 1))

    def go_to_current(self) -> None:
        """Scroll to the cursor, and again when the new number of lines has been laid out."""
        self.reveal_cursor()
        self.call_after_refresh(self.reveal_cursor)
