"""A file that a prompt may come from, divided into lines and fragments."""

import os
import re
from collections import defaultdict
from functools import cached_property, lru_cache

from shelfscope.base import files
from shelfscope.base.encoding import decode
from shelfscope.base.findings import Unreadable
from shelfscope.prompts.blame.candidates import SIZE_LIMIT
from shelfscope.prompts.blame.fragments import CODE, DATA, Fragment, fragments
from shelfscope.prompts.context import Part
from shelfscope.sources.entries import PartKind

WORD = re.compile(r"[A-Za-z0-9]+")
_MARKDOWN = (".md", ".mdx", ".mdc", ".markdown")
_IS_A_COPY = re.compile(
    r"(?i)(^|[/\\._-])(tests?|specs?|docs?|readme|dist|build|snapshots?)\b|_test\b|(^|/)test_"
)
_RECORD_KEYS = re.compile(r"""["'](role|resourceSpans|evidence)["']\s*:""")
_CASSETTE_KEY = re.compile(r"(?m)^(http_)?interactions:")
_RECORD_PATH = re.compile(
    r"(?i)(^|[/\\])(logs?|cassettes|recordings|transcripts)[/\\]|(^|[/\\._-])logs?([._-]\d[^/]*)?\.\w+$"
)
# A line that starts with a date and a time, or a line of a prompt as shelfscope prints it.
_LOG_LINE = re.compile(r"(?m)^\W?\d{4}-\d\d-\d\d[T ]\d\d:\d\d|^\S+:\d+ +│ ")


def _is_record(name: str, text: str) -> bool:
    """Whether this is a saved request, trace or log. It holds a prompt, but did not make it."""
    if name.lower().endswith(CODE):
        return False
    if _RECORD_PATH.search(name):
        return True
    if name.lower().endswith(".json"):
        return bool(_RECORD_KEYS.search(text))
    if name.lower().endswith(DATA):
        return bool(_CASSETTE_KEY.search(text))
    if name.lower().endswith(".txt"):
        is_dump = text.lstrip().startswith(("{", "[")) and _RECORD_KEYS.search(text)
        return bool(is_dump) or len(_LOG_LINE.findall(text)) > text.count("\n") / 10
    return False


class SourceFile:
    """A file's text. `name` is its path from the folder that is searched."""

    def __init__(self, path: str, name: str, text: str) -> None:
        self.path = path
        self.text = "" if _is_record(name, text) else text
        self.is_code = path.lower().endswith(CODE)
        self.is_prose = not path.lower().endswith((*CODE, *DATA))
        # Tests, docs and built files quote a prompt more often than they make it.
        self.is_copy = bool(_IS_A_COPY.search(name)) and not path.endswith("SKILL.md")
        self.weight = 0.01 if self.is_copy else 1.0

    @cached_property
    def fragments(self) -> list[Fragment]:
        return fragments(self.path, self.text)

    @cached_property
    def _longest_words(self) -> list[str]:
        return [max(WORD.findall(each.text), key=len, default="") for each in self.fragments]

    def fragments_in(self, text: str, words: set[str]) -> list[Fragment]:
        """Its fragments that `text` holds. `words` are those of `text`, which spare most scans."""
        return [
            fragment
            for fragment, word in zip(self.fragments, self._longest_words, strict=True)
            if (not word or word in words) and fragment.text in text
        ]

    @cached_property
    def templates(self) -> list[Fragment]:
        """Its lines that have placeholders, and some text of their own."""
        return [each for each in self.fragments if "".join(each.around_values).strip()]

    @cached_property
    def lines(self) -> list[tuple[int, str]]:
        """The number and the stripped text of each line that is not blank."""
        stripped = map(str.strip, self.text.split("\n"))
        return [(number, line) for number, line in enumerate(stripped, 1) if line]

    @cached_property
    def places_of_lines(self) -> dict[str, list[int]]:
        """Where each text stands in `lines`."""
        places = defaultdict(list)
        for place, (_, line) in enumerate(self.lines):
            places[line].append(place)
        return dict(places)

    def part(self, line: int, role: str = "system") -> Part:
        """The part for text from this line, in a block of this role."""
        folder, name = os.path.split(self.path)
        is_markdown = name.lower().endswith(_MARKDOWN)
        # Some agents put their instruction files and skills in a user's message.
        if role == "tool" or (role == "user" and not is_markdown):
            return Part(PartKind.MESSAGE, role, self.path, line=line)
        if name == "SKILL.md":
            return Part(PartKind.SKILL, os.path.basename(folder), self.path, line=line)
        kind = PartKind.INSTRUCTIONS if is_markdown else PartKind.SYSTEM
        return Part(kind, name, self.path, line=line)

    def lines_with(self, pattern: str) -> list[int]:
        return [files.line_at(self.text, found.end()) for found in re.finditer(pattern, self.text)]


@lru_cache(maxsize=512)
def _parsed(path: str, folder: str, data: bytes) -> SourceFile:
    name = os.path.relpath(path, folder) if folder else os.path.basename(path)
    return SourceFile(path, name, decode(data))


def opened(path: str, folder: str = "") -> SourceFile:
    """The file as it is now. One that cannot be read has no text."""
    try:
        return _parsed(path, folder, files.read_bytes(path, SIZE_LIMIT))
    except Unreadable:
        return SourceFile(path, "", "")
