"""The lines that a model reads in a request, each with its source and its place in the body."""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import accumulate
from typing import NamedTuple

from shelfscope.analysis.runs.turn_context import TurnContexts, recorded_request
from shelfscope.base.jsontext import Record
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import DescriptionLine, Part
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.runs.model import Run
from shelfscope.trials.variants.pointers import strings_in, value_at
from shelfscope.trials.variants.variant import Variant

_LINE = re.compile(r"[^\n]+")
# In a tool's definition or an output schema, this is the prose. The rest is its structure.
_DESCRIPTION = "/description"
_SCHEMA_KEYS = ("response_format", "text", "output_format", "output_config", "generationConfig")


class LineKind(StrEnum):
    """Where in a request a line stands."""

    SYSTEM = "system"
    # Of a tool, of one of its parameters, or in the output schema.
    DESCRIPTION = "description"
    USER = "user"
    RESULT = "result"


_KIND_OF_ROLE = {"system": LineKind.SYSTEM, "user": LineKind.USER, "tool": LineKind.RESULT}


class Line(NamedTuple):
    """One line of a request, or the stretch of it that one line of a file supplied."""

    # The file and the line in it, as the run shows them. Each is None if it is not known.
    source: str | None
    line: int | None
    # The JSON pointer to the string that holds it, and its offset in that string.
    pointer: str
    start: int
    # It has no line break.
    text: str
    kind: LineKind
    # If it is part of a tool's definition: that tool, and the file and the line that define it.
    tool: str = ""
    definition: tuple[str | None, int | None] = (None, None)

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def numbers_in(self, file: str) -> list[int | None]:
        """The lines of `file` at which the run shows it. Empty if it is not from that file."""
        places = ((self.source, self.line), self.definition)
        return [number for source, number in places if source == file]


class _Origin(NamedTuple):
    """The file and the line that some text came from."""

    source: str | None = None
    line: int | None = None


class _Origins:
    """The origin of each character in a text that is divided into parts."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.text = "".join(part.text for part in parts)
        self._origins: list[_Origin] = []
        lengths = []
        for part in parts:
            # A part's line is that of its first text, after any line breaks that lead it.
            line = part.line and part.line - (len(part.text) - len(part.text.lstrip("\n")))
            for number, text in enumerate(part.text.split("\n")):
                self._origins.append(_Origin(part.source, part.line and (line or 0) + number))
                lengths.append(len(text) + 1)
            lengths[-1] -= 1
        self._starts = list(accumulate(lengths, initial=0))[:-1]

    def at(self, offset: int) -> _Origin:
        return self._origins[bisect_right(self._starts, offset) - 1] if self._starts else _Origin()


def lines_of_turn(run: Run, turn: int, variant: Variant, host_env: HostEnvironment) -> list[Line]:
    """The lines of a turn's recorded variant, with the sources that the run shows."""
    request = variant.request
    recorded = recorded_request(run, turn)._replace(request=request)
    context = TurnContexts(run, host_env).of(turn, recorded)
    return lines_of(variant.body, request, context.parts)


def lines_of(body: Record, request: Request, parts: Sequence[Part]) -> list[Line]:
    """Every line that is not blank, apart from what the model itself said.

    `request` is `body` parsed, and `parts` are that request's.
    """
    of_block: dict[int | None, list[Part]] = defaultdict(list)
    for part in parts:
        of_block[part.block].append(part)
    traced = {(x.pointer, x.row): x for part in parts for x in part.descriptions}
    lines: list[Line] = []
    for tool in request.tools:
        own = (part for part in of_block[None] if part.name == tool.name)
        definition = next((_Origin(part.source, part.line) for part in own), _Origin())
        strings = strings_in(value_at(body, tool.pointer), tool.pointer)
        for line in _description_lines(strings, traced, definition):
            # The tools of a namespace are definitions of their own.
            if not line.pointer.startswith(f"{tool.pointer}/tools/"):
                lines.append(line._replace(tool=tool.name, definition=definition))
    root = "/request" if isinstance(body.get("request"), dict) else ""
    for key in _SCHEMA_KEYS:
        strings = strings_in(value_at(body, root).get(key), f"{root}/{key}")
        lines += _description_lines(strings, traced, _Origin())
    for number, block in enumerate(request.blocks):
        if block.role in _KIND_OF_ROLE and block.kind in (BlockKind.TEXT, BlockKind.TOOL_RESULT):
            lines += _block_lines(body, block, of_block[number])
    return lines


def _description_lines(
    strings: Iterable[tuple[str, str]],
    traced: Mapping[tuple[str, int], DescriptionLine],
    definition: _Origin,
) -> Iterator[Line]:
    """The lines of the descriptions among `strings`. One not traced is at its `definition`."""
    for at, text in strings:
        if not at.endswith(_DESCRIPTION):
            continue
        start = 0
        for row, words in enumerate(text.split("\n")):
            found = traced.get((at, row))
            source, line = (found.source, found.line) if found and found.source else definition
            if words.strip():
                yield Line(source, line, at, start, words, LineKind.DESCRIPTION)
            start += len(words) + 1


def _block_lines(body: Record, block: Block, parts: Sequence[Part]) -> Iterator[Line]:
    kind, origins = _KIND_OF_ROLE[block.role], _Origins(parts)
    strings = list(strings_in(value_at(body, block.pointer), block.pointer))
    for at, text in strings:
        if text == block.text and at in (block.pointer, f"{block.pointer}/text"):
            return _lines_in(at, text, range(len(text)), origins, kind)
    # A result may be a JSON object, and not a string. An empty result has no text at all.
    is_object = block.kind is BlockKind.TOOL_RESULT and block.text
    quoted = [(at, text) for at, text in strings if is_object and _quoted(text) in block.text]
    return _quoted_lines(quoted, origins, kind)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _quoted_lines(
    strings: Sequence[tuple[str, str]], origins: _Origins, kind: LineKind
) -> Iterator[Line]:
    """The lines of strings that stand, in this order, in the JSON that `origins` covers."""
    searched_to = 0
    for at, text in strings:
        found = origins.text.find(_quoted(text), searched_to)
        if found < 0:
            yield from _lines_in(at, text, range(len(text)), _Origins([]), kind)
            continue
        offsets = list(accumulate((len(_quoted(char)) - 2 for char in text), initial=found + 1))
        searched_to = offsets[-1]
        yield from _lines_in(at, text, offsets, origins, kind)


def _lines_in(
    at: str, text: str, offsets: Sequence[int], origins: _Origins, kind: LineKind
) -> Iterator[Line]:
    """The lines of one string. `offsets` gives the place of each character in `origins`."""
    for found in _LINE.finditer(text):
        starts: list[tuple[int, _Origin]] = []
        for word in re.finditer(r"\w+|\S", found[0]):
            start = found.start() + word.start()
            origin = origins.at(offsets[start])
            if not starts or starts[-1][1] != origin:
                starts.append((start, origin))
        if kind is LineKind.SYSTEM:
            starts = _with_values_joined(starts)
        edges = [found.start(), *(start for start, _ in starts[1:]), found.end()]
        for (_, origin), start, end in zip(starts, edges, edges[1:], strict=False):
            yield Line(origin.source, origin.line, at, start, text[start:end], kind)


def _with_values_joined(starts: list[tuple[int, _Origin]]) -> list[tuple[int, _Origin]]:
    """A value that a template puts into a line belongs to that line, and is removed with it."""
    sourced: list[tuple[int, _Origin]] = []
    for start, origin in starts:
        if origin.source and (not sourced or sourced[-1][1] != origin):
            sourced.append((start, origin))
    return sourced or starts
