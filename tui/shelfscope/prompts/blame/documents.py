"""Claims the lines that a tool's result or a message copies from a file of the project."""

import re
from collections.abc import Iterator, Sequence

from shelfscope.base import files
from shelfscope.prompts.attribution import SourceMap
from shelfscope.prompts.blame.fragments import unescaped
from shelfscope.prompts.blame.source_files import SourceFile
from shelfscope.prompts.request import Block

_LINE = re.compile(r"\S(?:.*\S)?")
# A JSON value, or Python's repr of a list, a dictionary or an object.
_IS_ENCODED = re.compile(r"""\s*(?:[\[{(]\s*)*(?:["']|\w+\(\w+=)""")
_STRING = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'""")
_PLAIN_OR_ESCAPE = re.compile(
    r"[^\\]+|\\u[dD][89abAB]\w\w\\u\w{4}|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\."
)
# What `cat -n`, `grep -n` and the hosts' own tools put before a line.
_LINE_NUMBER = re.compile(r"(?m)^(?: *L?\d+(?:\t|→|:(?!\d\d\b)| *[|│]|$)|[\w./-]+\.\w+[:-]\d+[:-])")
# The fewest characters in a row that are not chance: of prose in a result, and of anything else.
_SHORTEST_PROSE, _SHORTEST_OTHER = 24, 120
# A line that a file has many times, such as `}`, is tried in only this many places.
_MOST_PLACES = 20

_Line = tuple[int, int, str]


class ReadableResult:
    """A tool's result as the files would have it: with no JSON escapes and no line numbers.

    Claim the text of `block`, and then call `copy_claims_back`.
    """

    def __init__(self, original: SourceMap) -> None:
        self._original = original
        text = original.text
        # For each character of the readable text, where it starts in the original.
        self._starts: Sequence[int] = range(len(text) + 1)
        # Where the readable text has a line end in place of a string's quote.
        self._quotes: set[int] = set()
        if _IS_ENCODED.match(text) and text.rstrip().endswith(("}", "]", ")", '"')):
            text = self._decoded(text)
        text = _LINE_NUMBER.sub(lambda found: " " * len(found[0]), text)
        self.block = SourceMap(Block(original.role, text))

    def _decoded(self, text: str) -> str:
        """The strings of `text`, each on lines of its own."""
        pieces: list[str] = []
        starts: list[int] = []
        for string in _STRING.finditer(text):
            for found in _PLAIN_OR_ESCAPE.finditer(text, string.start() + 1, string.end() - 1):
                pieces.append(unescaped(found[0]))
                starts += range(found.start(), found.start() + len(pieces[-1]))
            self._quotes.add(len(starts))
            pieces.append("\n")
            starts.append(string.end() - 1)
        self._starts = [*starts, len(text)]
        return "".join(pieces)

    def copy_claims_back(self) -> None:
        """Each claim takes its line's number with it, and the blank lines after it."""
        text = self.block.text
        for start, end, part in self.block.claims(0, len(text)):
            line_start = text.rfind("\n", 0, start) + 1
            if not text[line_start:start].strip():
                start = line_start
            at = end
            while at < len(text) and text[at].isspace() and at not in self._quotes:
                at += 1
                if text[at - 1] == "\n":
                    end = at
            self._original.claim(self._starts[start], self._starts[end], part)


def claim_documents(block: SourceMap, sources: Sequence[SourceFile]) -> None:
    """Claims each run of lines that a file has in the same order. The longest run goes first."""
    lines = [(*found.span(), found[0]) for found in _LINE.finditer(block.text)]
    runs = [(file, run) for file in sources for run in _runs(lines, file, block.role)]
    runs.sort(key=lambda pair: (-sum(len(line[2]) for line, _ in pair[1]), pair[0].is_copy))
    for file, run in runs:
        for (start, end, _), number in run:
            block.claim(start, end, file.part(number, block.role))
    # A search may cut a passage out of the middle of a paragraph.
    shortest = _SHORTEST_PROSE * 2 if block.role == "tool" else _SHORTEST_OTHER
    for start, end, text in lines:
        if len(text) >= shortest and block.is_free(start, end):
            for file in sources:
                if file.is_prose and (at := file.text.find(text)) >= 0:
                    block.claim(start, end, file.part(files.line_at(file.text, at), block.role))
                    break


def _runs(lines: Sequence[_Line], file: SourceFile, role: str) -> Iterator[list[tuple[_Line, int]]]:
    """The runs that are too long to be chance, as each line with its number in the file."""
    shortest = _SHORTEST_PROSE if role == "tool" and file.is_prose else _SHORTEST_OTHER
    at = 0
    while at < len(lines):
        places = file.places_of_lines.get(lines[at][2], [])[:_MOST_PLACES]
        run = max((_run_from(lines, at, file, place) for place in places), key=len, default=[])
        length = sum(len(line[2]) for line, _ in run)
        is_whole_file = role == "tool" and len(run) == len(file.lines)
        if length >= (_SHORTEST_PROSE if is_whole_file else shortest):
            yield run
        at += max(len(run), 1)


def _run_from(
    lines: Sequence[_Line], at: int, file: SourceFile, place: int
) -> list[tuple[_Line, int]]:
    run = []
    while at < len(lines) and place < len(file.lines) and lines[at][2] == file.lines[place][1]:
        run.append((lines[at], file.lines[place][0]))
        at, place = at + 1, place + 1
    return run
