"""The dark and the light theme."""

from rich.terminal_theme import TerminalTheme
from textual.theme import Theme


def _ansi(*colours: str) -> TerminalTheme:
    """Background, foreground, muted, then red, green, yellow, blue, magenta and cyan."""
    back, fore, muted, *hues = ((rgb[0], rgb[1], rgb[2]) for rgb in map(bytes.fromhex, colours))
    return TerminalTheme(back, fore, [back, *hues, fore], [muted, *hues, fore])


# The colours that names such as "red" stand for in each theme.
DARK_ANSI = _ansi(
    "14181e", "d8dee6", "8894a4", "f07f84", "8fcf8a", "e0b465", "82aef0", "c9a0f0", "6cc4d4"
)
LIGHT_ANSI = _ansi(
    "fbfaf7", "24292f", "656d76", "c0262d", "1a7332", "8a5c00", "1b5fc1", "7d3cc0", "0b7285"
)


def _theme(name: str, colours: TerminalTheme, *, panel: str) -> Theme:
    """A theme whose borders, banners and notices have the same colours as its text."""
    back, red, green, yellow, _, _, cyan, fore = (colours.ansi_colors[n].hex for n in range(8))
    return Theme(
        f"shelfscope-{name}",
        primary=cyan,
        accent=yellow,
        warning=yellow,
        error=red,
        success=green,
        foreground=fore,
        background=back,
        surface=back,
        panel=panel,
        dark=name == "dark",
    )


DARK = _theme("dark", DARK_ANSI, panel="#222933")
LIGHT = _theme("light", LIGHT_ANSI, panel="#e9e7e1")
