"""Colours, and the only ways in which text gets onto the screen.

Outside text is always a rich `Text` made here, never a `str`, which Textual would read as markup.
Styles name the terminal's colours, and each theme says what those are.
"""

from rich.highlighter import JSONHighlighter
from rich.terminal_theme import TerminalTheme
from rich.text import Text
from textual.theme import Theme

from shelfscope.analysis.changes import Piece, marks
from shelfscope.core.jsontext import pretty
from shelfscope.core.text import one_line, visible

MUTED = "bright_black"
ACCENT = "cyan"
# Enough to read; the rest is still copied, and wrapping megabytes would stall the screen.
MOST_SHOWN = 12_000

WORDS = {
    "core": "blue",
    "hinted": "green",
    "bare": "yellow",
    "overflow": "magenta",
    "unadmitted": MUTED,
    "shadowed": MUTED,
    "refused": "red",
    "error": "red",
    "warning": "yellow",
    "note": "blue",
    "granted": "green",
    "duplicate": "yellow",
    "unknown": "magenta",
    "running": "blue",
    "answered": "green",
    "failed": "red",
    "no answer": "magenta",
    "fits": "green",
    "misfit": "red",
    "absent": MUTED,
    "same": "green",
    "changed": "yellow",
    "gone": "red",
    "whole": "green",
    "cut": "yellow",
    "name only": "magenta",
    "left out": "red",
    "at risk": "yellow",
    "connected": "green",
    "connecting": "yellow",
    "not connected": MUTED,
}

DARK = Theme(
    "shelfscope-dark",
    primary="#6cc4d4",
    accent="#e0b465",
    foreground="#d8dee6",
    background="#14181e",
    surface="#14181e",
    panel="#222933",
    dark=True,
)
LIGHT = Theme(
    "shelfscope-light",
    primary="#0b7285",
    accent="#9a6700",
    foreground="#24292f",
    background="#fbfaf7",
    surface="#fbfaf7",
    panel="#e9e7e1",
    dark=False,
)


def _terminal(*colours: str) -> TerminalTheme:
    back, fore, muted, *hues = ((rgb[0], rgb[1], rgb[2]) for rgb in map(bytes.fromhex, colours))
    return TerminalTheme(back, fore, [back, *hues, fore], [muted, *hues, fore])


# Background, foreground, muted, then red, green, yellow, blue, magenta and cyan.
DARK_ANSI = _terminal(
    "14181e", "d8dee6", "8894a4", "f07f84", "8fcf8a", "e0b465", "82aef0", "c9a0f0", "6cc4d4"
)
LIGHT_ANSI = _terminal(
    "fbfaf7", "24292f", "656d76", "c0262d", "1a7332", "8a5c00", "1b5fc1", "7d3cc0", "0b7285"
)

_JSON = JSONHighlighter()


def line(*parts: str | tuple[str, str] | Text) -> Text:
    """One line, from plain or `(text, style)` parts."""
    text = Text(end="")
    for part in parts:
        if isinstance(part, Text):
            text.append_text(part)
        else:
            content, style = (part, "") if isinstance(part, str) else part
            text.append(one_line(content[:MOST_SHOWN]), style)
    return text


def block(content: str, style: str = "") -> Text:
    """Any number of lines."""
    text = Text(visible(content[:MOST_SHOWN].removesuffix("\n")).expandtabs(4), style)
    if len(content) > MOST_SHOWN:
        text.append(f"\n… {len(content) - MOST_SHOWN:,} more characters; y copies them all", MUTED)
    return text


def word(name: str, width: int = 0) -> Text:
    """A standing, severity, outcome or verdict, in its colour."""
    return line((name.ljust(width), WORDS[name]))


def heading(title: str, note: str = "") -> Text:
    return line((title, f"bold {ACCENT}"), (f"  {note}" if note else "", MUTED))


def option(title: str, is_chosen: bool) -> Text:
    """One of a row of options. Brackets mark the chosen one, so it shows without colour."""
    return line((f"[{title}]", f"bold {ACCENT}") if is_chosen else f" {title} ")


def json_block(value: object) -> Text:
    text = block(pretty(value))
    _JSON.highlight(text)
    return text


def diff_block(pieces: tuple[Piece, ...]) -> Text:
    styles = {"same": "", "old": "red", "new": "green"}
    whole = Text.assemble(*((visible(marks(p)).replace("\t", " "), styles[p[0]]) for p in pieces))
    whole.rstrip()
    return whole[: MOST_SHOWN * 4]


def spread(left: Text, right: Text, width: int) -> Text:
    """`left` cut or padded so that `right` ends at `width`."""
    left = left.copy()
    left.truncate(max(width - right.cell_len - bool(right), 1), overflow="ellipsis", pad=True)
    return Text.assemble(left, " " if right else "", right, end="")


def column(text: Text, width: int) -> Text:
    return spread(text, Text(), width)


def gauge(used: int, limit: int, width: int) -> Text:
    filled = min(used * width // max(limit, 1), width)
    return line(("█" * filled, ACCENT), ("░" * (width - filled), MUTED))


def in_bytes(number: int) -> str:
    return f"{number:,} B"
