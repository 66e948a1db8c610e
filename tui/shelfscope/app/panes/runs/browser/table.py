"""A Picker whose lines are divided into columns, and the line of headings above it."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.widgets.picker import Picker
from shelfscope.prompts.prices import dollars

_Item = TypeVar("_Item")
# A table with less room than this has smaller gaps, and may leave columns out.
_MIN_ROOMY_WIDTH = 100


class Column(NamedTuple):
    """One column. `sort` names the order that a click on its heading chooses, if there is one."""

    heading: str
    width: int
    sort: str = ""
    is_number: bool = False


class Table(Picker[_Item]):
    """Items in columns, which are fitted to the width. Only the lines in view are drawn."""

    def __init__(self, key: Callable[[_Item], Hashable], id: str) -> None:
        super().__init__(self._draw_item, key, id)
        # The names of the orders that it can be put in. The first is the usual one.
        self.sorts: Sequence[str] = ()
        self.sort = ""
        self.is_reversed = False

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

    def columns(self) -> list[Column]:
        """The columns at the present width."""
        raise NotImplementedError

    def cell(self, item: _Item, column: Column) -> Text:
        """What the item has in this column."""
        raise NotImplementedError

    def describe(self, item: _Item) -> list[Text]:
        """Up to two lines about the item under the cursor, with what its row had no room for."""
        raise NotImplementedError

    def room_beside(self, columns: Sequence[Column]) -> int:
        """The width that these columns leave for one more."""
        return self.text_width - sum(column.width + self.gap for column in columns)

    def _fitted(self, text: Text, column: Column) -> Text:
        if column.is_number and text.cell_len < column.width:
            return styled.line(" " * (column.width - text.cell_len), text)
        return styled.column(text, column.width)

    def _draw_item(self, item: _Item, width: int) -> Text:
        cells = [self._fitted(self.cell(item, column), column) for column in self.columns()]
        return Text(" " * self.gap, end="").join(cells)

    def headings(self) -> Text:
        """The line of headings. An arrow marks the one that the table is sorted by."""
        cells = []
        for column in self.columns():
            text = styled.line((column.heading, f"bold {styled.MUTED}"))
            if column.sort and column.sort == self.sort:
                arrow = "↑" if self.is_reversed else "↓"
                text = styled.line((column.heading + arrow, f"bold {styled.ACCENT}"))
            cells.append(self._fitted(text, column))
        return Text(" " * self.gap, end="").join(cells)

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


def cost_cell(cost: float | None) -> Text:
    """A cost. An unknown one is muted."""
    return styled.line((dollars(cost), styled.MUTED if cost is None else ""))
