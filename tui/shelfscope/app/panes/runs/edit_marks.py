"""Says, for a line of a recorded prompt, whether it has been edited since and where it is today."""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from shelfscope.prompts.sections import PromptLine, Section


class Today(NamedTuple):
    """What has become of a recorded line."""

    is_edited: bool
    line: int


def has_edits(section: Section) -> bool:
    """Whether the user has changed or deleted any of the section's text."""
    return any(part.edited for part in section.parts)


class LinesToday:
    """Looks up the lines of one section. Each takes after the stretch of text that it is in."""

    def __init__(self, section: Section) -> None:
        # For each file, what has become of the stretches that start at each line.
        self._stretches: dict[str, dict[int, Today]] = defaultdict(dict)
        for part in section.parts:
            if part.source and part.line:
                start, known = part.line, self._stretches[part.source]
                # Which line of a definition was edited is not known, so its heading has the mark.
                is_edited = part.edited and section.group != "tools"
                if is_edited or start not in known:
                    known[start] = Today(is_edited, part.line_today or start)
        self._starts = {file: sorted(known) for file, known in self._stretches.items()}

    def of(self, line: PromptLine) -> Today:
        number = line.line or 1
        starts = self._starts.get(line.file or "", [])
        index = bisect_right(starts, number) - 1
        if line.file is None or line.line is None or index < 0:
            return Today(False, number)
        stretch = self._stretches[line.file][starts[index]]
        return stretch._replace(line=stretch.line + number - starts[index])
