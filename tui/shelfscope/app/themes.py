"""The dark and the light theme."""

from typing import Any

from rich.terminal_theme import TerminalTheme
from textual.theme import Theme


def _theme(name: str, primary: str, accent: str, text: str, back: str, panel: str) -> Theme:
    colours: dict[str, Any] = {"foreground": text, "background": back, "surface": back}
    colours |= {"accent": accent, "panel": panel, "variables": {"footer-key-foreground": primary}}
    return Theme(f"shelfscope-{name}", primary, dark=name == "dark", **colours)


DARK = _theme("dark", "#6cc4d4", "#e0b465", "#d8dee6", "#14181e", "#222933")
LIGHT = _theme("light", "#0b7285", "#9a6700", "#24292f", "#fbfaf7", "#e9e7e1")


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
