"""What Page and Picker share: Textual's Line API, which draws only the lines in view."""

from rich.style import Style
from textual import events
from textual.content import Content
from textual.geometry import Region
from textual.scroll_view import ScrollView
from textual.strip import Strip

from shelfscope.app.rows import Line, room_in


def _look_alike(one: Line | None, other: Line | None) -> bool:
    # Texts are equal whatever their own styles.
    return one == other and (one and one.text.style) == (other and other.text.style)


class LineView(ScrollView, can_focus=True):
    """A view of lines, of which one or a few are chosen."""

    COMPONENT_CLASSES = {"lines--chosen"}
    _styles_of_lines = (Style(), Style())
    _title = ""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._drawn: dict[int, Line | None] = {}

    @property
    def room(self) -> int:
        return room_in(self.size.width)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Working a style out costs more than drawing a line with it.
        self._styles_of_lines = self.rich_style, self.get_component_rich_style("lines--chosen")
        return super().render_lines(crop)

    def line_at(self, index: int) -> Line | None:
        """What stands at this line of the content, if anything."""
        raise NotImplementedError

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        line = self._drawn[y] = self.line_at(index)
        if line is None:
            return Strip.blank(self.size.width, self._styles_of_lines[0])
        style = self._styles_of_lines[line.is_chosen]
        strip = Strip(line.with_margin().render(self.app.console)).apply_style(style)
        return strip.adjust_cell_length(self.size.width, style)

    def refresh_what_changed(self) -> None:
        """Drawing is most of the time that a save takes, and a save changes few lines."""
        if not self.size.height:
            # It is hidden, and keeps the lines that it last drew.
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
