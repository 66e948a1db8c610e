"""Gives a turn's parts as they were traced at the time, and marks the lines edited since."""

from collections.abc import Iterator
from itertools import groupby

from shelfscope.analysis.edits.old_sources import OldSources, read_source
from shelfscope.analysis.edits.texts import full_path, parts_from
from shelfscope.base.findings import Unreadable
from shelfscope.base.text import split_lines
from shelfscope.prompts.context import Part
from shelfscope.prompts.edits.remembered import LineHistory
from shelfscope.runs.recordings.sources import Span, Trace, Version
from shelfscope.sources.entries import PartKind

# The kinds of part whose lines follow one another in their file.
_COPIED_KINDS = (PartKind.SYSTEM, PartKind.INSTRUCTIONS, PartKind.MESSAGE)


class EditMarker:
    """Compares the old sources of one request with today's files, each of which it reads once.

    `edited_lines` gathers the path and the old number of each line that it found to be edited.
    """

    def __init__(self, old: OldSources, folder: str, is_host: bool) -> None:
        self._versions, self._folder, self._is_host = old.memory.versions, folder, is_host
        self._histories: dict[str, LineHistory] = {}
        self.edited_lines: set[tuple[str, int]] = set()

    def parts(self, text: Part, trace: Trace) -> list[Part]:
        """One text as parts, divided so that only its edited lines are marked."""
        if not trace.spans:
            return [text]
        pairs = parts_from(text, trace.spans, self._folder)
        return [each for part, span in pairs for each in self._marked(part, span)]

    def _history(self, version: Version) -> LineHistory:
        if version.id not in self._histories:
            try:
                today = read_source(full_path(version.file.file, self._folder))
            except Unreadable:
                today = None
            self._histories[version.id] = LineHistory(version.file, today)
        return self._histories[version.id]

    def _is_edited(self, version_id: str, line: int | None) -> bool:
        version = self._versions.get(version_id)
        if version is None or line is None or not self._history(version).is_edited(line):
            return False
        self.edited_lines.add((full_path(version.file.file, self._folder), line))
        return True

    def _marked(self, part: Part, span: Span) -> Iterator[Part]:
        version = self._versions.get(span.version)
        is_skills_body = part.kind is PartKind.SKILL and not self._is_host
        if version and part.line and (part.kind in _COPIED_KINDS or is_skills_body):
            yield from self._line_by_line(part, part.line, version)
            return
        edited = [self._is_edited(each.version, each.line) for each in span.descriptions]
        if version and part.line:
            lines = [part.line] if part.block is None else _lines_of_value(version, part.line)
            edited += [self._is_edited(version.id, line) for line in lines]
            part = self._moved(part, part.line, version)
            if any(edited) and part.source and part.block is not None:
                self.edited_lines.add((part.source, lines[0]))
        yield part._replace(edited=any(edited))

    def _moved(self, part: Part, line: int, version: Version) -> Part:
        today = self._history(version).line_today(line)
        return part._replace(line=line, line_today=None if today == line else today)

    def _line_by_line(self, part: Part, first: int, version: Version) -> Iterator[Part]:
        """Divide a part into runs of lines that are all edited or not, and moved equally far."""
        numbered: list[tuple[tuple[bool, int], int, str]] = []
        number, blank_start = first, ""
        for text in split_lines(part.text):
            if text.strip():
                shift = self._history(version).line_today(number) - number
                state = (self._is_edited(version.id, number), shift)
                numbered.append((state, number, blank_start + text))
                blank_start = ""
            elif numbered:
                numbered.append((numbered[-1][0], number, text))
            else:
                # A part's line is that of its first words.
                blank_start += text
                continue
            number += 1
        if not numbered:
            yield part
        for (is_edited, _), group in groupby(numbered, key=lambda row: row[0]):
            _, numbers, texts = zip(*group, strict=True)
            own = part._replace(text="".join(texts), edited=is_edited)
            yield self._moved(own, numbers[0], version)
            part = part._replace(media_tokens=0)


def _lines_of_value(version: Version, line: int) -> list[int]:
    """A key's line in front matter, and the lines of its value, such as a skill's description."""
    value = next((each for each in version.file.literals() if line <= each.line <= line + 1), None)
    return [line, *(piece.line for piece in value.pieces)] if value else [line]
