"""A prompt for reading: a section for each tool and block, with each line's source."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from shelfscope.base.jsontext import pretty
from shelfscope.base.text import split_lines
from shelfscope.prompts.context import GENERATED, Context, Part
from shelfscope.prompts.descriptions import descriptions_in
from shelfscope.prompts.wire.content import GAP_TEXT
from shelfscope.prompts.wire.values import loaded
from shelfscope.sources.entries import PartKind

# The kinds of part whose lines follow one another in their file.
_COPIED_KINDS = (PartKind.SYSTEM, PartKind.INSTRUCTIONS, PartKind.MESSAGE)
_DESCRIPTION_KEY = re.compile(r' *"description": "')


class PromptLine(NamedTuple):
    """`origin` names where a line with no file came from. It is empty in a message."""

    text: str
    file: str | None = None
    line: int | None = None
    origin: str = ""

    def margin(self, shown: Callable[[str], str]) -> str:
        """Such as "agent.py:17"."""
        if self.file is None:
            return self.origin
        return f"{shown(self.file)}:{self.line}" if self.line else shown(self.file)


class Section(NamedTuple):
    """`group` is `tools`, `system` or `messages`. `own` names the origin of text with no file."""

    title: str
    group: str
    tokens: int
    parts: tuple[Part, ...]
    own: str

    @property
    def cache_mark(self) -> str:
        """The lifetime that a cache mark at its end asks for, or else empty."""
        return self.parts[-1].cache_mark

    def lines(self) -> list[PromptLine]:
        """A line that is partly filled in at run time is shown under the file that has the rest."""
        found: list[PromptLine] = []
        for part in self.parts:
            for line in self._lines_of(part):
                if found and not found[-1].text.endswith("\n"):
                    before = found.pop()
                    chosen = before if before.file or not line.file else line
                    line = chosen._replace(text=before.text + line.text)
                found.append(line)
        return [line._replace(text=line.text.rstrip("\r\n")) for line in found]

    def _lines_of(self, part: Part) -> Iterator[PromptLine]:
        origin = "" if part.kind is PartKind.MESSAGE else part.owner or self.own
        if _is_json(part):
            yield from _lines_of_definition(part, origin)
            return
        # The lines of a listed skill are not the lines of its file.
        is_skills_body = part.kind is PartKind.SKILL and self.own == GENERATED
        follows_file = is_skills_body or part.kind in _COPIED_KINDS
        number = part.line
        for line in split_lines(part.text):
            yield (
                PromptLine(line, part.source, number, origin) if line.strip() else PromptLine(line)
            )
            if number and follows_file and (line.strip() or number != part.line):
                number += 1


def _is_json(part: Part) -> bool:
    return part.is_definition or part.kind is PartKind.OUTPUT_SCHEMA


def _lines_of_definition(part: Part, origin: str) -> Iterator[PromptLine]:
    """A tool or a schema as indented JSON, with a line for each line of a traced description."""
    value = loaded(part.text) or part.text
    traced = {(each.pointer, each.row): each for each in part.descriptions if each.source}
    described = descriptions_in(value, part.pointer)
    for line in split_lines(pretty(value)):
        own = PromptLine(line, part.source, part.line, origin)
        opening = _DESCRIPTION_KEY.match(line)
        if not (opening and traced):
            yield own
            continue
        pointer, text = next(described)
        rows = [pretty(row)[1:-1] for row in text.split("\n")]
        ending = line[line.rindex('"') :]
        for n, row in enumerate(rows):
            before = " " * len(opening[0]) if n else opening[0]
            shown = before + row + (ending if n == len(rows) - 1 else "\\n\n")
            if found := traced.get((pointer, n)):
                yield PromptLine(shown, found.source, found.line, origin)
            else:
                yield PromptLine(shown, origin=origin if row.strip() else "")
    for source, number in part.also:
        yield PromptLine("\n")
        yield PromptLine(
            "(This file defines it too, and may be the one that was used.)\n", source, number
        )


def section_margins(lines: Sequence[PromptLine], shown: Callable[[str], str]) -> list[str]:
    """Each line's margin, left blank where it is the same as the one above."""
    margins = [line.margin(shown) for line in lines]
    return ["" if own == above else own for above, own in pairwise(["", *margins])]


def _title(first: Part) -> tuple[str, str]:
    if first.is_definition:
        return f"tool {first.name}", "tools"
    if first.kind is PartKind.OUTPUT_SCHEMA:
        return "output schema", "tools"
    if first.text == GAP_TEXT:
        return "gap in the recording", "system" if first.role == "system" else "messages"
    if first.role in ("system", ""):
        return "system prompt", "system"
    if first.role == "tool":
        return f"result of {first.call or 'a tool'}", "messages"
    return (f"call to {first.call}" if first.call else first.role), "messages"


def sections(context: Context) -> list[Section]:
    """In the order of a provider's cache: the tools, and then the blocks."""
    own, tokens_of = GENERATED if context.is_any_agent else context.title, context.token_counter()

    def key(numbered: tuple[int, Part]) -> object:
        n, part = numbered
        return ("tool", n) if _is_json(part) else part.block

    groups: Iterator[Sequence[Part]] = (
        [part for _, part in group] for _, group in groupby(enumerate(context.parts), key)
    )
    found = []
    for parts in groups:
        title, group = _title(parts[0])
        if parts[-1].cache_mark:
            title += f" · {cache_mark_text(parts[-1].cache_mark)}"
        found.append(Section(title, group, tokens_of(parts), tuple(parts), own))
    return found


def cache_mark_text(lifetime: str) -> str:
    """How a heading says that the prompt is to be cached up to its section's end."""
    return f"cache mark, {lifetime}"
