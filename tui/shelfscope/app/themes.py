"""The dark and the light theme."""

from textual.theme import Theme

from shelfscope.app import palettes


def _theme(name: str, palette: palettes.Palette) -> Theme:
    return Theme(
        f"shelfscope-{name}",
        palette.primary,
        accent=palette.accent,
        foreground=palette.text,
        background=palette.back,
        surface=palette.back,
        panel=palette.panel,
        dark=name == "dark",
        variables={"footer-key-foreground": palette.primary},
    )


DARK = _theme("dark", palettes.DARK)
LIGHT = _theme("light", palettes.LIGHT)
