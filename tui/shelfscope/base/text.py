"""Measuring text, and making outside text safe to look at."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

BYTES_PER_TOKEN = 4.5

# Controls, bidi marks, zero-width and tag characters, and lone surrogates. The joiners U+200C and
# U+200D are not here: Persian and emoji are spelled with them.
HIDDEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2064"
    "\u2066-\u2069\ud800-\udfff\ufeff\U000e0000-\U000e007f]"
)


def size(text: str) -> int:
    """The length of `text` in UTF-8 bytes."""
    return len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))


@lru_cache(maxsize=64)
def bytes_per_token(model: str | None) -> float:
    """A typical figure for prompts and schemas. docs/context-cost.md has the ranges."""
    name = (model or "").lower()
    if not re.search("claude|opus|sonnet|haiku", name):
        return BYTES_PER_TOKEN
    # A name with no version is an alias for the newest model of its family.
    version = re.search(r"(?<![\d[])(\d)(?:[-.](\d))?(?!\d)", name)
    is_older = (int(version[1]), int(version[2] or 0)) < (4, 7) if version else "haiku" in name
    return 4.2 if is_older else 2.85


def tokens(byte_count: int, model: str | None = None) -> int:
    """An estimate, to be labelled as one."""
    return round(byte_count / bytes_per_token(model))


def first_line(text: str) -> str:
    """The first line that is not blank, trimmed."""
    return text.lstrip().partition("\n")[0].partition("\r")[0].strip()


def snake_case(name: str) -> str:
    """In lower case, with one underscore for each run of other marks. Hosts differ in those."""
    return re.sub("[^a-z0-9]+", "_", name.lower())


def shared_start(texts: Sequence[str]) -> str:
    """The longest text that all of these start with."""
    first, last = min(texts, default=""), max(texts, default="")
    if last.startswith(first):
        return first
    return first[: next(n for n, character in enumerate(first) if character != last[n])]


def split_lines(text: str) -> list[str]:
    """The lines with their ends. Unlike in `str.splitlines`, only LF ends one."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def visible(text: str) -> str:
    """`text` with each hidden character spelled out, so a terminal shows it and obeys none."""
    return HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """Like `visible`, with line ends and tabs spelled out too."""
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def clip(text: str, most: int) -> str:
    """At most `most` characters, with an ellipsis if it is cut."""
    return text if len(text) <= most else text[: most - 1] + "…"


def clip_middle(text: str, most: int) -> str:
    """For a name or a path, whose end tells it from its neighbours."""
    start = (most - 1) // 2
    return text if len(text) <= most else f"{text[:start]}…{text[len(text) - (most - 1 - start) :]}"


def count(number: int, noun: str, plural: str = "") -> str:
    """Such as "1 tool" or "1,200 tools"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _columns_taken(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def table(rows: Iterable[Sequence[str]]) -> str:
    """Aligned columns; the last is left ragged. rich's Table is too slow for 10,000 rows."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    aligned = list(zip(*cells, strict=True))[:-1]
    widths = [min(max(map(_columns_taken, column)), 48) for column in aligned]

    def pad(cell: str, width: int) -> str:
        return cell + " " * (width - _columns_taken(cell))

    return "".join("  ".join([*map(pad, row, widths), row[-1]]).rstrip() + "\n" for row in cells)
