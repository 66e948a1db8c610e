"""The base of Page and Picker. It uses Textual's Line API to draw only the lines in view."""

from typing import NamedTuple

from rich.style import Style
from rich.text import Text
from textual import events
from textual.content import Content
from textual.geometry import Region
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from shelfscope.app import styled
from shelfscope.app.bindings import ExplainsKeys

# The margin of the chosen line, so that the choice shows without colour.
CURSOR = "▸ "
# What takes its place in a view that the arrow keys do not move now.
_RESTING_CURSOR = "· "


class Line(NamedTuple):
    """One line on screen. `margin` is drawn before the text."""

    text: Text
    is_chosen: bool = False
    margin: str = "  "


def _look_alike(one: Line | None, other: Line | None) -> bool:
    # Text's `==` ignores the base style.
    return one == other and (one and one.text.style) == (other and other.text.style)


class LineView(ExplainsKeys, ScrollView, can_focus=True):
    """A view of lines, of which one or a few are chosen."""

    COMPONENT_CLASSES = {"lines--chosen"}
    _styles_of_lines = (Style(), Style())
    _title = ""
    _steering_input: Widget | None = None

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._drawn: dict[int, Line | None] = {}

    @property
    def text_width(self) -> int:
        """The width that is left between the margin and the scrollbar."""
        return max(self.size.width - 3, 8)

    def on_mount(self) -> None:
        # A dialog takes the arrow keys, but leaves the focus where it is.
        self.app.screen_change_signal.subscribe(self, self._redraw)

    def _redraw(self, _cause: object) -> None:
        self.refresh()

    def steer_from(self, widget: Widget) -> None:
        """Show the cursor also while `widget` has the focus, as its arrow keys move this view."""
        self._steering_input = widget
        self.watch(widget, "has_focus", self._redraw, init=False)

    @property
    def _has_the_arrow_keys(self) -> bool:
        if not self.screen.is_active:
            return False
        return self.has_focus or bool(self._steering_input and self._steering_input.has_focus)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Resolve the styles once, not for each line.
        self._styles_of_lines = self.rich_style, self.get_component_rich_style("lines--chosen")
        return super().render_lines(crop)

    def line_at(self, index: int) -> Line | None:
        """The line at this index of the content, or None past its end."""
        raise NotImplementedError

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        line = self._drawn[y] = self.line_at(index)
        if line is None:
            return Strip.blank(self.size.width, self._styles_of_lines[0])
        style = self._styles_of_lines[line.is_chosen]
        margin = line.margin
        if margin == CURSOR and not self._has_the_arrow_keys:
            margin = _RESTING_CURSOR
        text = Text.assemble((margin, styled.ACCENT), line.text, end="")
        strip = Strip(text.render(self.app.console)).apply_style(style)
        return strip.adjust_cell_length(self.size.width, style)

    def refresh_what_changed(self) -> None:
        """Redraw only the lines that differ. A save usually changes few."""
        if not self.size.height:
            # A hidden widget keeps its cached lines, so invalidate them all.
            self.refresh()
        top = self.scroll_offset.y
        for y in range(self.size.height):
            if not _look_alike(self._drawn.get(y), self.line_at(top + y)):
                self.refresh_line(top + y)

    def set_title(self, title: str) -> None:
        """Setting a title draws the whole widget again, even if it is the same."""
        if title != self._title:
            self._title, self.border_title = title, Content(title)

    def reveal(self, line: int, height: int = 1) -> None:
        if self.size.height:
            region = Region(0, line, 1, min(height, self.size.height))
            self.scroll_to_region(region, animate=False, immediate=True, force=True)

    def line_under(self, event: events.Click) -> int | None:
        offset = event.get_content_offset(self)
        return None if offset is None else offset.y + self.scroll_offset.y
