"""Names the file and line behind a change in a prompt."""

import os
from itertools import takewhile

from shelfscope.base.findings import shown
from shelfscope.hosts import registry
from shelfscope.prompts.context import Part
from shelfscope.prompts.request import Request
from shelfscope.runs.model import Run

# Each search reads the folder. A prompt that changes at every turn does so for the same reason.
_MOST_SEARCHES = 5


class ChangedLines:
    """For one run. A host's own prompt is in none of the user's files, so it is skipped."""

    def __init__(self, run: Run, folder: str) -> None:
        self._folder = run.workspace if run.workspace and os.path.isdir(run.workspace) else folder
        self._searches_left = 0 if (run.host or run.source) in registry.names() else _MOST_SEARCHES
        self._known: dict[str, str | None] = {}

    def of(self, request: Request, changed: str | int) -> str | None:
        """`changed` is a tool's name, or a position in the system prompt. Gives "agent.py:17"."""
        system = tuple(takewhile(lambda block: block.role == "system", request.blocks))
        text = "".join(block.text for block in system)
        key = changed if isinstance(changed, str) else text[: text.rfind("\n", 0, changed) + 1]
        if key not in self._known and self._folder and self._searches_left:
            from shelfscope.prompts.blame.framing import blame

            self._searches_left -= 1
            parts = blame(request._replace(blocks=system, settings={}), self._folder)[0]
            tools, prompt = parts[: len(request.tools)], parts[len(request.tools) :]
            named = (part for part in tools if part.name == changed)
            part = next(named, None) if isinstance(changed, str) else _at(prompt, changed)
            file = part and part.source and shown(part.source, self._folder)
            self._known[key] = f"{file}:{part.line}" if part and file else None
        return self._known.get(key)


def _at(parts: tuple[Part, ...], position: int) -> Part | None:
    """A value that was filled in has no source, so the text beside it on its line stands for it."""
    text = "".join(part.text for part in parts)
    line_start, start, on_line = text.rfind("\n", 0, position) + 1, 0, []
    for part in parts:
        end = start + len(part.text)
        if part.line and end > line_start and "\n" not in text[position:start]:
            line = part.line + text[start:line_start].lstrip("\n").count("\n")
            on_line.append((start > position, -start, part._replace(line=line)))
        start = end
    return min(on_line, key=lambda each: each[:2])[2] if on_line else None
