"""The app's first screen, with no Textual.

The words are the widgets' own. The layout follows the stylesheets, and a test holds the two
screens equal. The tabs, the key hints, the switches and the scrollbars come with the app.
"""

from collections.abc import Hashable, Iterable

from rich.console import Console
from rich.text import Text

from shelfscope.app.opening import blocks
from shelfscope.app.opening.blocks import Block, Painter
from shelfscope.app.panes import resident_rows
from shelfscope.app.rows import (
    LEAST_WIDTH_WITH_LIST,
    Line,
    Row,
    as_row,
    chosen_line,
    heading_line,
    room_in,
)
from shelfscope.app.state import State
from shelfscope.app.tour_line import tour_line
from shelfscope.app.widgets.entry_detail import detail_rows
from shelfscope.app.widgets.header_line import header_line
from shelfscope.app.widgets.list_sides import (
    Item,
    Side,
    is_good_to_start_on,
    server_line,
    subject_of,
)
from shelfscope.core.text import one_line
from shelfscope.mcp.server_state import ServerState
from shelfscope.sources.entries import Entry
from shelfscope.sources.plan import ServerSpec

_TABS_HEIGHT, _TOP_HEIGHT = 2, 2


def picture(state: State, console: Console, paths_seen: int = 0, has_tour: bool = False) -> Block:
    """One line for each of the console's. Before there is a Snapshot, the parts are empty."""
    painter, (width, height) = Painter(console), console.size
    header = [painter.line(header_line(state, width, paths_seen), width, blocks.BAR)]
    below = _tour(painter, width) if has_tour else []
    below += painter.blank(width, 1, blocks.BAR)
    return header + _Body(state, painter).drawn(width, height - 1 - len(below)) + below


def _tour(painter: Painter, width: int) -> Block:
    lines = Row(tour_line()).wrapped(width - 2, painter.console)
    return [painter.line(Text.assemble(" ", line), width, blocks.TINTED) for line in lines]


def _starting_place(items: list[Item | Text]) -> int | None:
    places = {n: item for n, item in enumerate(items) if not isinstance(item, Text)}
    good = (n for n, item in places.items() if is_good_to_start_on(item))
    return next(good, min(places, default=None))


class _Body:
    """The list with its box of details, beside the Resident pane."""

    def __init__(self, state: State, painter: Painter) -> None:
        self._state, self._painter = state, painter
        context = state.under_host.context if state.under_host else None
        self._side = Side(state.snapshot, context, None) if state.snapshot else None
        self._items = self._side.grouped(self._side.entries, "") if self._side else []
        self._cursor = _starting_place(self._items)
        item = None if self._cursor is None else self._items[self._cursor]
        self._chosen = None if isinstance(item, Text) else subject_of(item)

    def drawn(self, width: int, height: int) -> Block:
        if width < LEAST_WIDTH_WITH_LIST:
            return self._pane(width, height, gap=0)
        list_width, detail_height = min(width * 33 // 100, 60), height * 35 // 100
        left = self._list(list_width, height - detail_height)
        left += self._detail(list_width, detail_height)
        right = self._pane(width - list_width, height, gap=1)
        return [one + other for one, other in zip(left, right, strict=True)]

    def _list(self, width: int, height: int) -> Block:
        shown = height - 2
        top = max((self._cursor or 0) + 1 - shown, 0)
        places = range(len(self._items))[top : top + shown]
        lines = [self._list_line(n, room_in(width - 2)) for n in places]
        inside = self._painter.view(lines, width - 2, shown, blocks.CHOSEN_IN_FOCUS)
        title = f"{self._side.title} {len(self._side.entries):,}" if self._side else "Catalog"
        return self._painter.boxed(inside, width, blocks.BORDER_IN_FOCUS, title, "/ filter")

    def _list_line(self, place: int, room: int) -> Line:
        assert self._side
        item = self._items[place]
        if isinstance(item, Text):
            return heading_line(item)
        if isinstance(item, ServerSpec):
            text = server_line(item, ServerState.NOT_CONNECTED, room)
        else:
            text = self._side.line(item, room)
        return chosen_line(text) if place == self._cursor else Line(text)

    def _detail(self, width: int, height: int) -> Block:
        side, chosen = self._side, self._chosen
        rows = detail_rows(self._state, side, chosen, None) if side and chosen else ()
        title = one_line(chosen.label) if chosen else ""
        inside = self._page(rows, width - 2, height - 2)
        return self._painter.boxed(inside, width, blocks.BORDER, title, "")

    def _pane(self, width: int, height: int, gap: int) -> Block:
        state, painter = self._state, self._painter
        page_height = height - _TABS_HEIGHT - _TOP_HEIGHT - gap - 1
        if state.snapshot is None:
            return painter.blank(width, height)
        if state.under_host:
            from shelfscope.app.panes.host_resident_rows import headline, last_save, prompt_rows

            top, bottom = headline(state.under_host.context), last_save(None)
            page = self._page(prompt_rows(state.under_host, width), width, page_height)
        else:
            top = resident_rows.figures(state.snapshot)
            bottom = resident_rows.last_edit(state.built)
            key = resident_rows.key_of(self._chosen) if isinstance(self._chosen, Entry) else None
            rows = resident_rows.text_rows(state.snapshot, state.paths)
            page = self._page(rows, width, page_height, key)
        return [
            *painter.blank(width, _TABS_HEIGHT),
            *painter.label(top, width, _TOP_HEIGHT + gap),
            *page,
            *painter.label(bottom, width, 1),
        ]

    def _page(
        self, rows: Iterable[Row | Text | None], width: int, height: int, key: Hashable = None
    ) -> Block:
        """Scrolled just far enough to show the row with this key."""
        lines: list[Line] = []
        top, is_seeking = 0, key is not None
        for row in map(as_row, rows):
            texts = list(row.wrapped(room_in(width), self._painter.console))
            if is_seeking and row.key == key:
                top, is_seeking = max(len(lines) + min(len(texts) - height, 0), 0), False
                lines += [chosen_line(text, n == 0) for n, text in enumerate(texts)]
            else:
                lines += map(Line, texts)
            if not is_seeking and len(lines) >= top + height:
                break
        return self._painter.view(lines[top:], width, height)
