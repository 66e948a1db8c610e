"""Rectangles of text that look like the app's widgets, in the dark theme."""

from collections.abc import Sequence

from rich.color import Color, blend_rgb
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.palettes import DARK
from shelfscope.app.rows import Line

Block = list[list[Segment]]


def _faded(colour: str, strength: float) -> Color:
    back, front = (Color.parse(name).get_truecolor() for name in (DARK.back, colour))
    return Color.from_triplet(blend_rgb(back, front, strength))


# As the stylesheets have them.
PLAIN = Style(color=DARK.text, bgcolor=DARK.back)
BAR = Style(bgcolor=DARK.panel)
TINTED = Style(bgcolor=_faded(DARK.primary, 0.25))
CHOSEN = Style(bgcolor=_faded(DARK.text, 0.09))
CHOSEN_IN_FOCUS = TINTED + Style(bold=True)
BORDER = Style(color=_faded(DARK.text, 0.2))
BORDER_IN_FOCUS = Style(color=DARK.primary)
_SUBTITLE = Style(color=_faded(DARK.text, 0.6))


class Painter:
    """Each line that it gives has exactly the width asked for."""

    def __init__(self, console: Console) -> None:
        self.console = console

    def line(self, text: Text, width: int, style: Style = PLAIN) -> list[Segment]:
        style = PLAIN + style
        # Rendering leaves out a Text's own style, as it does in the app.
        parts = [
            Segment(part.text, _in_the_palette(style + part.style))
            for part in Text.assemble(text, end="").render(self.console)
        ]
        return Segment.adjust_line_length(parts, width, style)

    def blank(self, width: int, height: int, style: Style = PLAIN) -> Block:
        return [self.line(Text(), width, style)] * height

    def label(self, text: Text, width: int, height: int) -> Block:
        """Lines above or below a page, which are cut and not wrapped."""
        cut = [Line(styled.column(line, width - 3)) for line in text.split()]
        return self.view(cut, width, height)

    def view(self, lines: Sequence[Line], width: int, height: int, chosen: Style = CHOSEN) -> Block:
        drawn = [
            self.line(line.with_margin(), width, chosen if line.is_chosen else PLAIN)
            for line in lines[:height]
        ]
        return drawn + self.blank(width, height - len(drawn))

    def boxed(self, inside: Block, width: int, border: Style, title: str, subtitle: str) -> Block:
        def caption(words: str, style: Style) -> Text:
            text = Text(words, style)
            text.truncate(width - 6, overflow="ellipsis")
            return Text.assemble(" ", text, " ") if words else Text()

        above, below = caption(title, PLAIN), caption(subtitle, _SUBTITLE)
        top = Text.assemble("╭─", above, "─" * (width - 3 - above.cell_len), "╮")
        bottom = Text.assemble("╰", "─" * (width - 3 - below.cell_len), below, "─╯")
        side = self.line(Text("│"), 1, border)
        return [
            self.line(top, width, border),
            *(side + line + side for line in inside),
            self.line(bottom, width, border),
        ]


def _in_the_palette(style: Style) -> Style:
    assert style.color
    return style + Style(color=Color.from_triplet(style.color.get_truecolor(DARK.named)))
