"""Claims a prompt's text for the files of a folder. What no file holds is generated at run time."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property

from shelfscope.base import files
from shelfscope.catalog.tool_names import server_and_tool
from shelfscope.prompts.attribution import Framing, SourceMap, attribute
from shelfscope.prompts.blame.candidates import FILE_LIMIT, FolderIndex, index_of
from shelfscope.prompts.blame.definitions import Definitions
from shelfscope.prompts.blame.documents import ReadableResult, claim_documents
from shelfscope.prompts.blame.literals import claim_literals
from shelfscope.prompts.blame.source_files import SourceFile, opened
from shelfscope.prompts.context import GENERATED, Part
from shelfscope.prompts.output_schema import OutputSchema, output_schema
from shelfscope.prompts.request import Request, SentTool
from shelfscope.sources.entries import PartKind

# How many files are compared with a system prompt or the tools, and how many with a message.
_MOST_FOR_PROMPT, _MOST_FOR_MESSAGE = 150, 20
# Files are looked up by this many characters from the start of a message.
_SEARCHED_LENGTH = 100_000


class FolderFraming(Framing):
    """Traces one request to the files of a folder."""

    def __init__(self, request: Request, folder: str, used: Collection[str] = ()) -> None:
        self._request, self._folder, self._used = request, folder, set(used)

    @cached_property
    def index(self) -> FolderIndex:
        return index_of(self._folder)

    def _sources(self, texts: Sequence[str], names: Sequence[str], most: int) -> list[SourceFile]:
        """The files that may hold these texts, and those that the program is known to use."""
        paths = dict.fromkeys([*self.index.search(texts, names, most), *sorted(self._used)])
        return [opened(path, self._folder) for path in paths]

    def claim(self, blocks: Sequence[SourceMap]) -> None:
        for block in blocks:
            if block.role == "system":
                claim_literals(block, self._sources([block.text], (), _MOST_FOR_PROMPT), self._used)
                claims = block.claims(0, len(block.text))
                self._used.update(part.source for _, _, part in claims if part.source)
        for block in blocks:
            if block.role != "system":
                self._claim_message(block)

    def claim_result(self, block: SourceMap) -> None:
        readable = ReadableResult(block)
        self._claim_message(readable.block)
        readable.copy_claims_back()

    def _claim_message(self, block: SourceMap) -> None:
        sources = self._sources([block.text[:_SEARCHED_LENGTH]], (), _MOST_FOR_MESSAGE)
        claim_documents(block, sources)
        claim_literals(block, sources, self._used)

    def unclaimed(self, block: SourceMap) -> Part:
        is_system = block.role == "system"
        return Part(PartKind.SYSTEM, GENERATED, None) if is_system else super().unclaimed(block)

    @cached_property
    def _definitions(self) -> Definitions:
        tools, schema = self._request.tools, output_schema(self._request)
        named: list[SentTool | OutputSchema] = [*tools, *([schema] if schema else [])]
        names = [each.name for each in named]
        names += [server for server, _ in map(server_and_tool, names) if server]
        sources = self._sources([each.text for each in named], names, _MOST_FOR_PROMPT)
        return Definitions(sources, tools, self._used)

    def tool_part(self, tool: SentTool) -> Part:
        part = self._definitions.tool_part(tool)
        if part.source and not part.also:
            self._used.add(part.source)
        return part

    def schema_part(self, schema: OutputSchema) -> Part:
        return self._definitions.schema_part(schema)


def blame(
    request: Request, folder: str, used: Collection[str] = ()
) -> tuple[tuple[Part, ...], str]:
    """The request's parts, and a note on how they were traced.

    `used` has the paths of files that the program is known to use, such as its script or the
    sources of its earlier requests. They settle ties, and their short templates are trusted.
    """
    framing = FolderFraming(request, folder, used)
    parts = attribute(request, framing=framing)
    note = "Traced to the files as they are today, so text that was edited since has no source."
    if not framing.index.is_complete:
        note += f" The folder is over {FILE_LIMIT:,} files or 256 MiB, so only part was searched."
    return parts, note


def with_lines(parts: Sequence[Part]) -> tuple[Part, ...]:
    """Adds its line to each part whose file is known, if the file still has its text."""
    return tuple(each for part in parts for each in _with_line(part) if each.text)


def _with_line(part: Part) -> list[Part]:
    if not part.source or part.line:
        return [part]
    file = opened(part.source)
    if part.kind is not PartKind.INSTRUCTIONS:
        label = re.escape(part.owner.removeprefix("server ") or part.name)
        is_entry = part.kind in (PartKind.SKILL, PartKind.COMMAND, PartKind.AGENT)
        lines = file.lines_with(r"(?m)^description\b" if is_entry else rf'["\.]{label}["\]]')
        return [part._replace(line=next(iter(lines), None))]
    # A host puts a heading of its own before the file, and may drop its front matter.
    for own in map(str.strip, (file.text, part.text, part.text.lstrip().partition("\n")[2])):
        if own and own in part.text and own in file.text:
            at, line = part.text.index(own), files.line_at(file.text, file.text.index(own))
            return [
                part._replace(text=part.text[:at]),
                part._replace(text=part.text[at:], line=line),
            ]
    return [part]
