"""Finds where a tool or an output schema is defined, and each line of its descriptions."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from shelfscope.catalog.tool_names import server_and_tool
from shelfscope.prompts.blame.fragments import DATA, Fragment
from shelfscope.prompts.blame.literals import DISTINCT_ANYWHERE
from shelfscope.prompts.blame.source_files import WORD, SourceFile
from shelfscope.prompts.context import DescriptionLine, Part
from shelfscope.prompts.descriptions import descriptions_in
from shelfscope.prompts.output_schema import OutputSchema
from shelfscope.prompts.request import SentTool
from shelfscope.prompts.wire.values import loaded
from shelfscope.sources.entries import PartKind

# A name is the definition of a description within this many lines of it.
_NEARBY_LINES = 24
# A description that is wrapped in its file is known by this many characters from its start.
_OPENING_LENGTH = 32
# pydantic-ai puts such tags around the sections of a docstring.
_TAG = re.compile(r"</?(summary|description|returns|type)>")
_PARAMETER = re.compile(r"/properties/([^/]+)/(?:.*/)?description$")


class _Definition(NamedTuple):
    """A place that may define a tool. A higher `score` is surer."""

    score: float
    line: int
    file: SourceFile


class Definitions:
    """Traces the tools of one request. `used` are paths that the program is known to use."""

    def __init__(
        self, sources: Sequence[SourceFile], tools: Sequence[SentTool], used: Collection[str]
    ) -> None:
        self._sources, self._tools = sources, tools
        self._used = [file for file in sources if file.path in used]

    def tool_part(self, tool: SentTool) -> Part:
        """The line that defines its name, in the file that also holds its description."""
        part = Part(PartKind.TOOL, tool.name, None, tool.text, pointer=tool.pointer)
        return self._traced(part, tool.description)

    def schema_part(self, schema: OutputSchema) -> Part:
        part = Part(PartKind.OUTPUT_SCHEMA, schema.name, None, schema.text, pointer=schema.pointer)
        first = next((text for _, text in descriptions_in(schema.schema, "")), "")
        return self._traced(part, first)

    def _traced(self, part: Part, description: str) -> Part:
        described = list(descriptions_in(loaded(part.text), part.pointer))
        text = "\n".join(own for _, own in described)
        found = [_definition(file, part, description, text) for file in self._sources]
        best = max((each.score for each in found), default=0)
        tied = [each for each in found if best and each.score == best]
        if len(tied) > 1:
            tied = [each for each in tied if self._is_used(each.file)] or tied
            tied.sort(key=lambda each: self._likelihood(each.file), reverse=True)
        home = tied[0] if tied else None
        lines = (line for each in described for line in self._lines(*each, home))
        return part._replace(
            source=home.file.path if home else None,
            line=home.line if home else None,
            descriptions=tuple(lines),
            also=tuple((each.file.path, each.line) for each in tied[1:]),
        )

    def _is_used(self, file: SourceFile) -> bool:
        """Whether the program is known to use the file, or a file that imports it."""
        return file in self._used or any(_imports(user, file) for user in self._used)

    def _likelihood(self, file: SourceFile) -> tuple[int, bool]:
        """Orders namesakes by how many of the request's tools they name, and by their language."""
        is_same_language = any(_language(user) == _language(file) for user in self._used)
        return sum(tool.name in file.text for tool in self._tools), is_same_language

    def _lines(self, at: str, text: str, home: _Definition | None) -> Iterator[DescriptionLine]:
        """Each line of one description. The file that defines the tool is searched first."""
        parameter = _PARAMETER.search(at[max(at.rfind("/properties/"), 0) :])
        name = parameter[1] if parameter else ""
        others = sorted(self._sources, key=lambda file: (file.is_copy, not self._is_used(file)))
        previous = home.line if home else 1
        for row, written in enumerate(text.split("\n")):
            if not written.strip():
                continue
            line, wanted = DescriptionLine(at, row, written), _TAG.sub("", written).strip()
            for file in [home.file, *others] if home else others:
                is_home = home is not None and file is home.file
                is_distinct = len(wanted) >= DISTINCT_ANYWHERE or (name and name in file.text)
                if (is_home or is_distinct) and (numbers := _lines_holding(file, wanted)):
                    number = _nearest(file, numbers, previous if is_home else 1, name)
                    line = line._replace(source=file.path, line=number)
                    previous = number + 1 if is_home else previous
                    break
            yield line


def _language(file: SourceFile) -> str:
    suffix = os.path.splitext(file.path)[1]
    return ".js" if re.fullmatch(r"\.[cm]?[jt]sx?", suffix) else suffix


def _imports(user: SourceFile, file: SourceFile) -> bool:
    """Whether `user` imports `file` by its path from their common folder."""
    if not user.is_code or (file.is_code and _language(user) != _language(file)):
        return False
    common = os.path.commonpath([os.path.dirname(user.path), os.path.dirname(file.path)])
    steps = os.path.splitext(os.path.relpath(file.path, common))[0].split(os.sep)
    module = r"(?:[./]| import )".join(map(re.escape, steps))
    pattern = rf"(?m)^.*\b(?:import|from|require|open)\b.*\b{module}\b"
    return steps[-1] in user.text and re.search(pattern, user.text) is not None


def _lines_holding(file: SourceFile, wanted: str) -> list[int]:
    """The lines on which this line of a description starts, by the surest test that finds any."""
    longest_word = max(WORD.findall(wanted[:_OPENING_LENGTH])[:3], key=len, default="")
    if not wanted or longest_word not in file.text:
        return []
    opening = wanted[:_OPENING_LENGTH]

    def starts_it(fragment: Fragment) -> bool:
        """A docstring puts the parameter's name first, and may wrap the rest."""
        own = fragment.text.rpartition(": ")[2]
        return opening in fragment.text or (len(own) >= 12 and wanted.startswith(own))

    return (
        [f.line for f in file.fragments if f.text == wanted or f.text.endswith(f": {wanted}")]
        or [f.line for f in file.fragments if len(wanted) >= 12 and starts_it(f)]
        or [f.line for f in file.fragments if len(f.text) >= DISTINCT_ANYWHERE and f.text in wanted]
    )


def _nearest(file: SourceFile, numbers: Sequence[int], start: int, parameter: str) -> int:
    """Of lines with the same text, the nearest to `start` that is beside the parameter's name."""
    if len(set(numbers)) == 1:
        return numbers[0]
    named = set(file.lines_with(rf"\b{re.escape(parameter)}\b")) if parameter else set()
    beside = [n for n in numbers if n in named]
    beside = beside or [n for n in numbers if not named.isdisjoint(range(n - 3, n))]
    return min(beside or numbers, key=lambda n: n - start if n >= start else 4 * (start - n))


def _definition(file: SourceFile, part: Part, description: str, all_text: str) -> _Definition:
    """How surely the file defines the part, and at which line. `all_text` has every description."""
    server, own_name = server_and_tool(part.name)
    if server and "mcp" in os.path.basename(file.path).lower() and file.path.endswith(DATA):
        for line in file.lines_with(rf'"{re.escape(server)}"(?=\s*:)'):
            return _Definition(0.5, line, file)
    # A client puts a server's label before its tools' names.
    names = [part.name, own_name, part.name.partition("_")[2]]
    opening = _TAG.sub("", description).strip()[:400]
    shortest = min(len(opening.partition("\n")[0].strip()), DISTINCT_ANYWHERE)
    present = file.fragments_in(opening, set(WORD.findall(opening)))
    described = [each.line for each in present if len(each.text) >= shortest]
    for name in filter(None, names if described else names[:1]):
        if name not in file.text:
            continue
        word = re.escape(name)
        defined = file.lines_with(
            rf"""\b(def|function|func|fn|class|const) +{word}\b"""
            rf"""|\b(name|title)["']? *[:=] *["']?{word}\b"""
        )
        if described:
            named = defined or file.lines_with(rf"\b{word}\b") or described
            line, start = min(
                ((line, start) for line in named for start in described),
                key=lambda pair: abs(pair[0] - pair[1]),
            )
            # Of two namesakes, the one that has more of the descriptions is surer.
            rows = [row.strip() for row in all_text.split("\n") if row.strip()]
            share = sum(row in file.text for row in rows) / max(len(rows), 1)
            score = (3 + bool(defined) / 100 + share) * file.weight
            return _Definition(score, line if abs(line - start) <= _NEARBY_LINES else start, file)
        if defined and (not opening or "_" in name or part.kind is PartKind.OUTPUT_SCHEMA):
            return _Definition(file.weight, defined[0], file)
    if described and len(opening) >= DISTINCT_ANYWHERE and shortest >= DISTINCT_ANYWHERE:
        return _Definition(2 * file.weight, described[0], file)
    return _Definition(0, 0, file)
