"""The colours of the dark and the light theme."""

from typing import NamedTuple

from rich.terminal_theme import TerminalTheme


class Palette(NamedTuple):
    """`named` says what styles mean by the terminal's colours, such as "red"."""

    primary: str
    accent: str
    text: str
    back: str
    panel: str
    named: TerminalTheme


def _named(*colours: str) -> TerminalTheme:
    """Background, foreground, muted, then red, green, yellow, blue, magenta and cyan."""
    back, fore, muted, *hues = ((rgb[0], rgb[1], rgb[2]) for rgb in map(bytes.fromhex, colours))
    return TerminalTheme(back, fore, [back, *hues, fore], [muted, *hues, fore])


_NAMED_ON_DARK = _named(
    "14181e", "d8dee6", "8894a4", "f07f84", "8fcf8a", "e0b465", "82aef0", "c9a0f0", "6cc4d4"
)
_NAMED_ON_LIGHT = _named(
    "fbfaf7", "24292f", "656d76", "c0262d", "1a7332", "8a5c00", "1b5fc1", "7d3cc0", "0b7285"
)
DARK = Palette("#6cc4d4", "#e0b465", "#d8dee6", "#14181e", "#222933", _NAMED_ON_DARK)
LIGHT = Palette("#0b7285", "#9a6700", "#24292f", "#fbfaf7", "#e9e7e1", _NAMED_ON_LIGHT)
