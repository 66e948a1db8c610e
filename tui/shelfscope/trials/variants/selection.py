"""Finds the lines and the tools that `--without` names in a turn."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shelfscope.base.errors import AxError, invalid, nearest
from shelfscope.prompts.request import SentTool
from shelfscope.trials.variants.lines import Line

_WITH_LINES = re.compile(r"(.+):(\d{1,9})(?:-(\d{1,9}))?", re.DOTALL)
_FORMS = "WHAT is FILE, FILE:LINE, FILE:LINE-LINE or tool:NAME."


class Selection(NamedTuple):
    """What to leave out of a request. `files` are those that were named as a whole."""

    lines: list[Line]
    tools: list[SentTool]
    files: list[str]


def select(
    names: Iterable[str], lines: Sequence[Line], tools: Sequence[SentTool], folder: str
) -> Selection:
    """What `names` stand for. Raises an AxError for one that names nothing in the turn.

    A file is named by its path from the current folder or from the run's `folder`, or else by the
    end of its path.
    """
    chosen = Selection([], [], [])
    every = (source for line in lines for source in (line.source, line.definition[0]))
    sources = list(dict.fromkeys(filter(None, every)))
    for name in names:
        if name.startswith("tool:"):
            chosen.tools.extend(_tools_named(name, tools))
        elif found := _WITH_LINES.fullmatch(name):
            source = _source_named(name, found[1], sources, folder)
            numbers = range(int(found[2]), int(found[3] or found[2]) + 1)
            chosen.lines.extend(_lines_at(name, lines, source, numbers))
        else:
            chosen.files.append(_source_named(name, name, sources, folder, tools))
            chosen.lines.extend(line for line in lines if line.numbers_in(chosen.files[-1]))
    return chosen


def _refusal(name: str, why: str, advice: str, nearby: Iterable[str] = ()) -> AxError:
    return invalid(f"leave out {name}", why, f"Nothing was sent. {advice}", nearby)


def _tools_named(name: str, tools: Sequence[SentTool]) -> list[SentTool]:
    wanted = name.removeprefix("tool:")
    if found := [tool for tool in tools if tool.name == wanted]:
        return found
    known = [tool.name for tool in tools]
    near = [f"tool:{each}" for each in nearest(wanted, known) or known[:5]]
    raise _refusal(name, "the turn has no such tool", "`show RUN@N` lists its tools.", near)


def _source_named(
    name: str, file: str, sources: Sequence[str], folder: str, tools: Sequence[SentTool] = ()
) -> str:
    path = os.path.expanduser(file)
    real = {os.path.realpath(os.path.join(folder, source)): source for source in sources}
    for start in (os.getcwd(), folder):
        if source := real.get(os.path.realpath(os.path.join(start, path))):
            return source
    ending = os.sep + os.path.normpath(path)
    found = [source for source in sources if (os.sep + source).endswith(ending)]
    if len(found) == 1:
        return found[0]
    shown = [source.removeprefix(folder + os.sep) for source in found or sources]
    if found:
        raise _refusal(name, "several of the turn's files have that name", "Give its path.", shown)
    near = nearest(file, [*shown, *(f"tool:{tool.name}" for tool in tools)]) or shown[:5]
    raise _refusal(name, "no text of the turn comes from such a file", _FORMS, near)


def _lines_at(name: str, lines: Sequence[Line], source: str, wanted: range) -> list[Line]:
    """The lines from these lines of a file. A tool's first line stands for its descriptions."""
    if not wanted:
        raise _refusal(name, "the range ends before it starts", _FORMS)
    numbered = [(n, line) for line in lines for n in line.numbers_in(source) if n]
    if found := [line for number, line in numbered if number in wanted]:
        return list(dict.fromkeys(found))
    numbers = {number for number, _ in numbered}
    closest = sorted(sorted(numbers, key=lambda number: abs(number - wanted.start))[:3])
    near = [f"{name.rpartition(':')[0]}:{number}" for number in closest]
    advice = "Line numbers are those that `show RUN@N` gives."
    raise _refusal(name, "no text of the turn comes from there", advice, near)
