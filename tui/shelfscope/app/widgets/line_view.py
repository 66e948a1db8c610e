"""What Page and Picker share: Textual's Line API, which draws only the lines in view."""

from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.scroll_view import ScrollView
from textual.strip import Strip

from shelfscope.app import styled


class LineView(ScrollView, can_focus=True):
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
        whole = Text.assemble(("▸ " if marked else "  ", styled.ACCENT), text, end="")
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
