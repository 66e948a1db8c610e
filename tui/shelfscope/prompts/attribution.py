"""Traces a request's text to the files that it came from. Every character is in one part.

The files' own text is matched first, and a host's framing second. So when there is no host, or a
host changes its framing, a file's text is still traced.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from shelfscope.prompts.context import GENERATED, Part
from shelfscope.prompts.output_schema import OutputSchema, output_schema
from shelfscope.prompts.request import Block, Request, SentTool
from shelfscope.sources.entries import PartKind


class SourceMap:
    """One block's text. The first claim to a character wins; a later one gets what is left."""

    def __init__(self, block: Block) -> None:
        self.role, self.text, self._block = block.role, block.text, block
        self._claims: list[tuple[int, int, Part]] = []

    def _gaps(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        at = bisect_right(self._claims, start, key=lambda claim: claim[1])
        while at < len(self._claims) and self._claims[at][0] < end:
            if start < self._claims[at][0]:
                yield start, self._claims[at][0]
            start, at = self._claims[at][1], at + 1
        if start < end:
            yield start, end

    def free_stretches(self) -> list[tuple[int, int]]:
        """The start and the end of each stretch that nobody has claimed."""
        return list(self._gaps(0, len(self.text)))

    def claims(self, start: int, end: int) -> list[tuple[int, int, Part]]:
        """The claims that overlap this stretch, in order."""
        first = bisect_right(self._claims, start, key=lambda claim: claim[1])
        last = bisect_left(self._claims, end, key=lambda claim: claim[0])
        return self._claims[first:last]

    def is_free(self, start: int, end: int) -> bool:
        return list(self._gaps(start, end)) == [(start, end)]

    def claim(self, start: int, end: int, part: Part) -> None:
        for gap in list(self._gaps(start, end)):
            at = bisect_right(self._claims, gap[0], key=lambda claim: claim[1])
            self._claims.insert(at, (*gap, part))

    def matches(
        self, pattern: str, start: int = 0, end: int | None = None
    ) -> Iterator[re.Match[str]]:
        """The matches that start in unclaimed text: a file may quote the host's own framing."""
        for found in re.compile(pattern, re.MULTILINE).finditer(
            self.text, start, end or len(self.text)
        ):
            if self.is_free(found.start(), found.start() + 1):
                yield found

    def claim_all(self, pattern: str, part: Part) -> None:
        for found in self.matches(pattern):
            self.claim(*found.span(), part)

    def find(self, text: str, start: int = 0, *, whole_lines: bool = False) -> int:
        """Where `text` first stands unclaimed, or -1."""
        at = self.text.find(text, start)
        while at >= 0:
            around = self.text[max(at - 1, 0) : at] + self.text[at + len(text) : at + len(text) + 1]
            if self.is_free(at, at + len(text)) and not (whole_lines and around.strip()):
                break
            at = self.text.find(text, at + 1)
        return at

    def parts(self, rest: Part) -> list[Part]:
        """In order, with `rest` for what nobody claimed. Blank gaps join the part before them."""
        for start, end in self.free_stretches():
            self.claim(start, end, rest)
        parts: list[Part] = []
        for start, end, part in self._claims:
            text = self.text[start:end]
            if parts and (_continues(parts[-1], part) or not text.strip()):
                parts[-1] = parts[-1]._replace(text=parts[-1].text + text)
            elif parts and part.name == GENERATED and text[0] in "\n ":
                # The white space after a file's text is that file's.
                own = text.lstrip()
                parts[-1] = parts[-1]._replace(text=parts[-1].text + text.removesuffix(own))
                parts.append(part._replace(text=own))
            else:
                parts.append(part._replace(text=text))
        if parts:
            parts[0] = parts[0]._replace(media_tokens=self._block.media_tokens)
        return parts


def _continues(before: Part, part: Part) -> bool:
    """Parts are joined only if each line of the result is still the next line of the file."""
    line = before.line and before.line + before.text.lstrip("\n").count("\n")
    return before[:3] == part[:3] and line == part.line


class Framing:
    """What is known about the text that a program puts around the files. By default, nothing."""

    def tool_part(self, tool: SentTool) -> Part:
        """Where a tool's definition came from."""
        return Part(PartKind.TOOL, tool.name, None, tool.text)

    def schema_part(self, schema: OutputSchema) -> Part:
        """Where the output schema came from."""
        return Part(PartKind.OUTPUT_SCHEMA, schema.name, None, schema.text)

    def claim_result(self, block: SourceMap) -> None:
        """Claim the text of a tool's result."""

    def claim(self, blocks: Sequence[SourceMap]) -> None:
        """Claim the lists, headings and tags in the system and user blocks."""

    def unclaimed(self, block: SourceMap) -> Part:
        """The part for whatever is left in a block."""
        kind = PartKind.SYSTEM if block.role == "system" else PartKind.MESSAGE
        return Part(kind, block.role, None)


def attribute(
    request: Request, files: Sequence[Part] = (), framing: Framing | None = None
) -> tuple[Part, ...]:
    """The request as parts: its tools, its output schema if it has one, and then its blocks.

    Each of `files` holds one file's text.
    """
    framing = framing or Framing()
    maps = {n: SourceMap(b) for n, b in enumerate(request.blocks) if b.role in ("system", "user")}
    prompt = list(maps.values())
    for file in files:
        _claim_file(sorted(prompt, key=lambda block: block.role != "user"), file)
    framing.claim(prompt)
    parts = [framing.tool_part(tool)._replace(pointer=tool.pointer) for tool in request.tools]
    if schema := output_schema(request):
        parts.append(framing.schema_part(schema)._replace(pointer=schema.pointer))
    for n, block in enumerate(request.blocks):
        if n in maps:
            own = maps[n].parts(framing.unclaimed(maps[n]))
        else:
            said = SourceMap(block)
            if block.role == "tool" and not block.media_tokens:
                framing.claim_result(said)
            own = said.parts(Part(PartKind.MESSAGE, block.role, None))
        parts += (part._replace(block=n, role=block.role, pointer=block.pointer) for part in own)
    return tuple(parts)


def _claim_file(blocks: Sequence[SourceMap], file: Part) -> None:
    """Two files may hold the same text, so a match after the file's path is preferred."""
    text = file.text.strip()
    places = [(block, block.text.find(file.source or "\0")) for block in blocks]
    for block, start in [place for place in places if place[1] >= 0] or [(b, 0) for b in blocks]:
        at = block.find(text, start, whole_lines=True)
        if text and at >= 0:
            block.claim(at, at + len(text), file)
            return
