"""Two widgets on Textual's Line API, which draws only the lines in view."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from shelfscope.app import look

_Item = TypeVar("_Item")


class _Lines(ScrollView, can_focus=True):
    """Two cells at the left hold the mark of the chosen line, so it shows without colour."""

    COMPONENT_CLASSES = {"lines--chosen"}
    _styles_of_lines = (Style(), Style())

    @property
    def room(self) -> int:
        return max(self.size.width - 3, 8)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Working a style out costs more than drawing a line with it.
        self._styles_of_lines = self.rich_style, self.get_component_rich_style("lines--chosen")
        return super().render_lines(crop)

    def strip(self, text: Text, chosen: bool, marked: bool) -> Strip:
        style = self._styles_of_lines[chosen]
        whole = Text.assemble(("▸ " if marked else "  ", look.ACCENT), text, end="")
        strip = Strip(whole.render(self.app.console)).apply_style(style)
        return strip.adjust_cell_length(self.size.width, style)

    def blank(self) -> Strip:
        return Strip.blank(self.size.width, self._styles_of_lines[0])

    def reveal(self, line: int, height: int = 1) -> None:
        if self.size.height:
            region = Region(0, line, 1, min(height, self.size.height))
            self.scroll_to_region(region, animate=False, immediate=True, force=True)

    def line_under(self, event: events.Click) -> int | None:
        offset = event.get_content_offset(self)
        return None if offset is None else offset.y + self.scroll_offset.y


class Row(NamedTuple):
    """A paragraph of a Page. `lead` stands before its first line and `right` after it."""

    text: Text
    right: Text | None = None
    key: Hashable = None
    lead: Text | None = None


def field(name: str, text: Text | str, width: int = 9) -> Row:
    body = look.block(text) if isinstance(text, str) else text
    return Row(body, lead=look.line((name.ljust(width), look.MUTED)))


class Page(_Lines):
    """Wrapped text that keeps its scroll position when it is replaced."""

    @dataclass
    class Clicked(Message):
        key: Hashable

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._rows: list[Row] = []
        self._lines: list[tuple[Text, Hashable, bool]] = []
        self._chosen: Hashable = None
        self._width = self._below = 0

    @property
    def plain(self) -> str:
        return "\n".join(text.plain.rstrip() for text, _, _ in self._lines)

    def show(self, rows: Iterable[Row | Text | None]) -> None:
        """None is an empty line."""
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
        if self.room != self._width:
            self._lay_out()
            self._reveal_chosen()

    def on_show(self) -> None:
        self.on_resize()

    def _lay_out(self) -> None:
        if not self.size.width:
            # Hidden: it is laid out when it is shown.
            self._width = 0
            return
        self._width, self._lines = self.room, []
        for text, right, key, lead in self._rows:
            indent = lead.cell_len if lead else 0
            width = max(self._width - indent - (right.cell_len + 1 if right else 0), 8)
            fits = "\n" not in text.plain and text.cell_len <= width
            for n, part in enumerate([text] if fits else text.wrap(self.app.console, width)):
                if not fits:
                    part.rstrip()
                if lead:
                    part = Text.assemble(" " * indent if n else lead, part)
                if right and not n:
                    part = look.spread(part, right, self._width)
                self._lines.append((part, key, not n))
        self.virtual_size = Size(0, len(self._lines))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        if y >= len(self._lines):
            return self.blank()
        text, key, is_first = self._lines[y]
        chosen = key is not None and key == self._chosen
        return self.strip(text, chosen, chosen and is_first)

    def on_click(self, event: events.Click) -> None:
        y = self.line_under(event)
        if y is not None and y < len(self._lines) and self._lines[y][1] is not None:
            self.post_message(self.Clicked(self._lines[y][1]))


class Picker(_Lines, Generic[_Item]):
    """One line an item, with a cursor. An item that is a `Text` is a heading, and is skipped."""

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
        self._cursor = 0
        self._draw, self._key = draw, key

    @property
    def current(self) -> _Item | None:
        item = self.items[self._cursor] if self._cursor < len(self.items) else None
        return None if isinstance(item, Text) else item

    def show(self, items: Sequence[_Item | Text]) -> None:
        """The cursor stays on its item if that is still there, and otherwise near where it was."""
        was, at = self.current, self._cursor
        self.items = items
        self.virtual_size = Size(0, len(items))
        now = self.current
        if was is not None and (now is None or self._key(now) != self._key(was)):
            key = self._key(was)
            at = self._index(lambda item: self._key(item) == key, at)
        self._cursor = self._nearest(at, 1)
        self.refresh()

    def find(self, test: Callable[[_Item], object]) -> bool:
        """Put the cursor on the first item that passes, with no message."""
        if (at := self._index(test, -1)) >= 0:
            self._go(at)
        return at >= 0

    def _index(self, test: Callable[[_Item], object], default: int) -> int:
        found = (
            n for n, item in enumerate(self.items) if not isinstance(item, Text) and test(item)
        )
        return next(found, default)

    def _nearest(self, at: int, step: int) -> int:
        at = max(min(at, len(self.items) - 1), 0)
        forward, backward = (
            range(at, len(self.items)),
            range(at, -1, -1) if self.items else range(0),
        )
        for way in (forward, backward)[::step]:
            for n in way:
                if not isinstance(self.items[n], Text):
                    return n
        return 0

    def _go(self, at: int) -> None:
        self._cursor = at
        self.reveal_cursor()
        self.refresh()

    def reveal_cursor(self) -> None:
        # The line above may be this item's heading.
        self.reveal(max(self._cursor - 1, 0), 2)

    def on_resize(self) -> None:
        self.reveal_cursor()

    def on_show(self) -> None:
        self.reveal_cursor()

    def action_move(self, by: int) -> None:
        self._go(self._nearest(self._cursor + by, 1 if by >= 0 else -1))
        self.post_message(self.Moved(self))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 1, 1))

    def action_pick(self) -> None:
        if self.current is not None:
            self.post_message(self.Picked(self))

    def on_click(self, event: events.Click) -> None:
        y = self.line_under(event)
        if y is not None and y < len(self.items) and not isinstance(self.items[y], Text):
            self.action_move(y - self._cursor)
            if event.chain > 1:
                self.action_pick()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        if y >= len(self.items):
            return self.blank()
        item = self.items[y]
        if isinstance(item, Text):
            return self.strip(item, False, False).crop_extend(
                1, self.size.width + 1, self.rich_style
            )
        return self.strip(self._draw(item, self.room), y == self._cursor, y == self._cursor)


def clickable(text: Text, action: str) -> Text:
    """`action` must be the app's own words: it is parsed."""
    text.stylize(Style(meta={"@click": action}))
    return text
