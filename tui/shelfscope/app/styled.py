"""Helpers that make styled text. All text reaches the screen through them.

Text from files and servers must be a rich `Text`, because Textual reads a `str` as markup.
Styles use ANSI colour names, which each theme maps to its own colours.
"""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.highlighter import JSONHighlighter
from rich.style import Style
from rich.text import Text

from shelfscope.base.errors import AxError
from shelfscope.base.jsontext import pretty
from shelfscope.base.text import one_line, visible
from shelfscope.catalog.index import Standing
from shelfscope.sources.entries import OFF, STATE_NAMES, Status

MUTED = "bright_black"
ACCENT = "cyan"
# Longer text is cut on screen, since wrapping megabytes would stall it. Copying gets all of it.
MOST_SHOWN = 12_000
MOST_READ = 1_000_000

_BY_COLOUR = {
    "green": ("granted", "ok", "fits", "same", "connected"),
    "yellow": ("warning", "duplicate", "changed", "edited", "connecting", "unknown", "unanswered"),
    "red": ("refused", "error", "failed", "misfit", "gone"),
    "blue": ("note", "running"),
    MUTED: ("absent", "own", "not connected"),
}
_STATES_BY_COLOUR: dict[str, tuple[Standing | Status, ...]] = {
    "green": (Standing.CORE, Status.WHOLE),
    "blue": (Standing.HINTED,),
    "yellow": (Standing.BARE, Status.NAME_ONLY, Status.CUT, Status.AT_RISK),
    "magenta": (Standing.OVERFLOW,),
    "red": (Standing.REFUSED, Status.LEFT_OUT),
    MUTED: (Standing.UNADMITTED, Standing.SHADOWED),
}
# The colour of each word. An entry's state can be looked up by its value or by its name.
WORDS = {word: colour for colour, words in _BY_COLOUR.items() for word in words} | {OFF: MUTED}
WORDS |= {
    word: colour
    for colour, states in _STATES_BY_COLOUR.items()
    for state in states
    for word in (state, STATE_NAMES[state])
}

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


def muted(text: str) -> Text:
    """One line in the muted colour."""
    return line((text, MUTED))


def block(content: str, style: str = "") -> Text:
    """Any number of lines."""
    text = Text(visible(content[:MOST_SHOWN].removesuffix("\n")).expandtabs(4), style)
    if len(content) > MOST_SHOWN:
        text.append(f"\n… {len(content) - MOST_SHOWN:,} more characters; C copies them all", MUTED)
    return text


def padded(text: str, width: int, style: str = "") -> Text:
    """At least `width` cells. A CJK character takes two."""
    return line((text + " " * (width - cell_len(text)), style))


def word(name: str, width: int = 0) -> Text:
    """An entry's state by its name, or a severity, outcome or verdict, in its colour."""
    if isinstance(name, Standing | Status):
        name = STATE_NAMES[name]
    return padded(name, width, WORDS.get(name, "bold"))


def error_line(error: AxError) -> Text:
    """What failed, and what to do about it."""
    return line((f"Cannot {error.action}: {error.subject}. ", "red"), error.recovery)


def heading(title: str, note: str = "") -> Text:
    """A title, with a muted note after it."""
    return line((title, f"bold {ACCENT}"), (f"  {note}" if note else "", MUTED))


def option(title: str, is_chosen: bool) -> Text:
    """One of a row of options. Brackets mark the chosen one, so it shows without colour."""
    return line((f"[{title}]", f"bold {ACCENT}") if is_chosen else f" {title} ")


def json_block(value: object) -> Text:
    """Indented and highlighted JSON."""
    text = block(pretty(value))
    _JSON.highlight(text)
    return text


def whole(content: str, style: str = "") -> Iterator[Text]:
    """A long text for a page that shows it all, in paragraphs that are quick to wrap."""
    for text in content[:MOST_READ].removesuffix("\n").split("\n"):
        yield from (block(text[n : n + 2000], style) for n in range(0, len(text) or 1, 2000))
    if len(content) > MOST_READ:
        yield muted(f"… {len(content) - MOST_READ:,} more characters; C copies them all")


def spread(left: Text, right: Text, width: int) -> Text:
    """`left` cut or padded so that `right` ends at `width`."""
    left = left.copy()
    left.truncate(max(width - right.cell_len - bool(right), 1), overflow="ellipsis", pad=True)
    return Text.assemble(left, " " if right else "", right, end="")


def column(text: Text, width: int) -> Text:
    """`text` cut or padded to `width` cells."""
    return spread(text, Text(), width)


def gauge(used: int, limit: int, width: int) -> Text:
    """A bar that shows `used` out of `limit`."""
    filled = min(used * width // max(limit, 1), width)
    return line(("█" * filled, ACCENT), ("░" * (width - filled), MUTED))


def in_bytes(number: int) -> str:
    """Such as "1,024 B"."""
    return f"{number:,} B"


def clickable(text: Text, action: str) -> Text:
    """Textual parses `action`, so it must never hold text from a file or a server."""
    text.stylize(Style(meta={"@click": action}))
    return text
