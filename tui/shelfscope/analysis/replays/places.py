"""Says which file and line each line of a refused request came from."""

import os
from collections import defaultdict
from typing import NamedTuple

from shelfscope.base.jsontext import Record
from shelfscope.prompts.blame.framing import blame
from shelfscope.prompts.context import Part
from shelfscope.prompts.wire import parse_request
from shelfscope.proxy.matching import Difference


class Place(NamedTuple):
    """A line of a file. `file` is the path from the folder that was searched."""

    file: str
    line: int | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Places:
    """The sources of one request's text, in the files of `folder` as they are today."""

    def __init__(self, path: str, body: Record, folder: str) -> None:
        self._folder = folder
        # For the pointer to each block or description, the place of each row that has one.
        self._rows: dict[str, dict[int, Place]] = defaultdict(dict)
        self._definitions: dict[str, Place] = {}
        next_rows: dict[str, int] = defaultdict(int)
        for part in blame(parse_request(body, path), folder)[0]:
            if part.is_definition or part.descriptions:
                self._add_definition(part)
            else:
                self._add_text(part, next_rows[part.pointer])
                next_rows[part.pointer] += part.text.count("\n")

    def of_rows(self, difference: Difference) -> dict[int, Place]:
        """The places of the new value's lines, by their row in it, counted from 0."""
        if difference.new is None:
            return {}
        pointer = difference.pointer
        # A block's text is the block itself, or one of these keys in it.
        parent, _, key = pointer.rpartition("/")
        if pointer not in self._rows and key in ("text", "content", "output"):
            pointer = parent
        return self._rows.get(pointer, {})

    def of_definition(self, difference: Difference) -> Place | None:
        """Where the tool or the output schema that holds this value is defined."""
        pointer = difference.pointer
        while pointer and pointer not in self._definitions:
            pointer = pointer.rpartition("/")[0]
        return self._definitions.get(pointer)

    def _add_definition(self, part: Part) -> None:
        if part.source:
            self._definitions[part.pointer] = self._place(part.source, part.line)
        for each in part.descriptions:
            if each.source:
                self._rows[each.pointer][each.row] = self._place(each.source, each.line)

    def _add_text(self, part: Part, first_row: int) -> None:
        if not part.source:
            return
        for offset, text in enumerate(part.text.split("\n")):
            if text.strip():
                place = self._place(part.source, part.line and part.line + offset)
                self._rows[part.pointer].setdefault(first_row + offset, place)

    def _place(self, source: str, line: int | None) -> Place:
        return Place(os.path.relpath(os.path.join(self._folder, source), self._folder), line)
