"""A list to choose from, of any length."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.message import Message

from shelfscope.app.widgets.line_view import CURSOR, Line, LineView

_Item = TypeVar("_Item")


class Picker(LineView, Generic[_Item]):
    """One line for each item, with a cursor. A `Text` item is a heading, which the cursor skips."""

    BINDINGS = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "page(-1000000)", show=False),
        Binding("end", "page(1000000)", show=False),
        Binding("enter", "pick", show=False),
    ]

    @dataclass
    class Moved(Message):
        picker: "Picker[Any]"

    @dataclass
    class Picked(Message):
        picker: "Picker[Any]"

    def __init__(
        self,
        draw: Callable[[_Item, int], Text],
        key: Callable[[_Item], Hashable],
        id: str | None = None,
    ) -> None:
        super().__init__(id=id)
        self.items: Sequence[_Item | Text] = ()
        self.cursor = 0
        self._draw, self._key = draw, key

    @property
    def current(self) -> _Item | None:
        item = self.items[self.cursor] if self.cursor < len(self.items) else None
        return None if isinstance(item, Text) else item

    def show(self, items: Sequence[_Item | Text]) -> None:
        """The cursor stays on its item if that is still there, and otherwise near where it was."""
        was, at = self.current, self.cursor
        self.items = items
        self.virtual_size = Size(0, len(items))
        now = self.current
        if was is not None and (now is None or self._key(now) != self._key(was)):
            key = self._key(was)
            at = self._index(lambda item: self._key(item) == key, at)
        before, self.cursor = self.cursor, self._nearest(at, 1)
        if self.cursor != before:
            self.reveal_cursor()
        self.refresh_what_changed()

    def find(self, test: Callable[[_Item], object]) -> bool:
        """Move the cursor to the first item that passes `test`, without posting `Moved`."""
        at = self._index(test, -1)
        if at >= 0:
            self.go_to(at)
        return at >= 0

    def _index(self, test: Callable[[_Item], object], default: int) -> int:
        found = (
            n for n, item in enumerate(self.items) if not isinstance(item, Text) and test(item)
        )
        return next(found, default)

    def _nearest(self, at: int, step: int) -> int:
        """The closest index that is not a heading, looking first in the direction of `step`."""
        at = max(min(at, len(self.items) - 1), 0)
        forward = range(at, len(self.items))
        backward = range(at, -1, -1) if self.items else range(0)
        for indexes in (forward, backward)[::step]:
            for n in indexes:
                if not isinstance(self.items[n], Text):
                    return n
        return 0

    def go_to(self, at: int) -> None:
        self.cursor = max(at, 0)
        self.reveal_cursor()
        self.refresh()

    def reveal_cursor(self) -> None:
        # The line above may be this item's heading.
        self.reveal(max(self.cursor - 1, 0), 2)

    def on_resize(self) -> None:
        self.reveal_cursor()

    def on_show(self) -> None:
        self.reveal_cursor()

    def action_move(self, by: int) -> None:
        self.go_to(self._nearest(self.cursor + by, 1 if by >= 0 else -1))
        self.post_message(self.Moved(self))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 1, 1))

    def action_pick(self) -> None:
        if self.current is not None:
            self.post_message(self.Picked(self))

    def on_click(self, event: events.Click) -> None:
        y = self.line_under(event)
        if y is not None and y < len(self.items) and not isinstance(self.items[y], Text):
            self.action_move(y - self.cursor)
            if event.chain > 1:
                self.action_pick()

    def line_at(self, index: int) -> Line | None:
        if index >= len(self.items):
            return None
        item = self.items[index]
        if isinstance(item, Text):
            return Line(item, margin=" ")
        text = self._draw(item, self.text_width)
        return Line(text, True, CURSOR) if index == self.cursor else Line(text)


class DetailedPicker(Picker[_Item]):
    """A Picker whose chosen item is explained beside it, so scrolling takes the cursor along."""

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.call_after_refresh(self._keep_cursor_in_view)

    def _keep_cursor_in_view(self) -> None:
        top = self.scroll_offset.y
        in_view = range(top, min(top + self.size.height, len(self.items)))
        choices = [n for n in in_view if not isinstance(self.items[n], Text)]
        if choices and self.cursor not in in_view:
            self.cursor = choices[0] if self.cursor < top else choices[-1]
            self.refresh()
            self.post_message(self.Moved(self))
