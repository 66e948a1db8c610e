"""The dark and the light theme."""

from rich.terminal_theme import TerminalTheme
from textual.theme import Theme

DARK = Theme(
    "shelfscope-dark",
    primary="#6cc4d4",
    accent="#e0b465",
    foreground="#d8dee6",
    background="#14181e",
    surface="#14181e",
    panel="#222933",
    dark=True,
    variables={"footer-key-foreground": "#6cc4d4"},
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
    variables={"footer-key-foreground": "#0b7285"},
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
