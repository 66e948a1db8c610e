"""A page of wrapped text."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.message import Message

from shelfscope.app.rows import Row
from shelfscope.app.widgets.line_view import CURSOR, Line, LineView


def _is_same(one: Row, other: Row) -> bool:
    # Text's `==` ignores the base style.
    return one == other and one.text.style == other.text.style


class Page(LineView):
    """Wrapped text that keeps its scroll position when it is replaced."""

    @dataclass
    class Clicked(Message):
        key: Hashable

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._rows: list[Row] = []
        self._wrapped: list[tuple[Row, list[Text]]] = []
        self._lines: list[tuple[Text, Hashable, bool]] = []
        self._chosen: Hashable = None
        self._width = self._below = 0

    @property
    def plain(self) -> str:
        return "\n".join(text.plain.rstrip() for text, _, _ in self._lines)

    def show(self, rows: Iterable[Row | Text | None]) -> None:
        """Replace the content. None is an empty line."""
        fresh = [row if isinstance(row, Row) else Row(row or Text()) for row in rows]
        if fresh != self._rows:
            self._rows = fresh
            self._lay_out()

    def choose(self, key: Hashable, below: int = 0) -> None:
        """Mark the row with this key, and bring it into view with some lines `below` it."""
        if key != self._chosen:
            self._chosen, self._below = key, below
            self._reveal_chosen()
            self.refresh()

    def _reveal_chosen(self) -> None:
        found = [n for n, line in enumerate(self._lines) if line[1] == self._chosen]
        if found and self._chosen is not None:
            self.reveal(found[0], len(found) + self._below)

    def on_resize(self) -> None:
        if self.text_width != self._width:
            self._lay_out()
            self._reveal_chosen()

    def on_show(self) -> None:
        self.on_resize()

    def _lay_out(self) -> None:
        if not self.size.width:
            # Hidden: it is laid out when it is shown.
            self._width = 0
            return
        earlier = self._wrapped if self._width == self.text_width else []
        self._width, self._wrapped = self.text_width, []
        for n, row in enumerate(self._rows):
            if n < len(earlier) and _is_same(earlier[n][0], row):
                self._wrapped.append(earlier[n])
            else:
                self._wrapped.append((row, list(row.wrapped(self._width, self.app.console))))
        self._lines = [
            (text, row.key, n == 0) for row, texts in self._wrapped for n, text in enumerate(texts)
        ]
        self.virtual_size = Size(0, len(self._lines))
        self.refresh_what_changed()

    def line_at(self, index: int) -> Line | None:
        if index >= len(self._lines):
            return None
        text, key, is_first = self._lines[index]
        if key is None or key != self._chosen:
            return Line(text)
        return Line(text, True, CURSOR) if is_first else Line(text, True)

    def on_click(self, event: events.Click) -> None:
        y = self.line_under(event)
        if y is not None and y < len(self._lines) and self._lines[y][1] is not None:
            self.post_message(self.Clicked(self._lines[y][1]))
