"""Claims a prompt's text for the files of a folder. What no file holds is generated at run time."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from shelfscope.base import files
from shelfscope.base.encoding import decode
from shelfscope.base.findings import Unreadable
from shelfscope.catalog.tool_names import server_and_tool
from shelfscope.prompts.attribution import Framing, SourceMap, attribute
from shelfscope.prompts.blame.candidates import FILE_LIMIT, SIZE_LIMIT, candidates
from shelfscope.prompts.blame.fragments import DATA, Fragment, fragments
from shelfscope.prompts.context import GENERATED, Part
from shelfscope.prompts.request import Request, SentTool
from shelfscope.sources.entries import PartKind

# A shorter fragment could be in a prompt by chance, unless it is a whole line or starts one.
_DISTINCT_ANYWHERE, _DISTINCT_AS_LINE = 24, 9
# A short fragment counts if it is within this many lines of a distinct one.
_NEARBY_LINES = 12
# A saved request or a trace holds the prompt, but is not where it came from.
_IS_A_RECORD = re.compile(r'"(role|resourceSpans|evidence)"\s*:')
_IS_A_COPY = re.compile(
    r"(?i)(^|[/\\._-])(tests?|specs?|docs?|readme|dist|build|snapshots?)\b|_test\b"
)
_MARKDOWN = (".md", ".mdx", ".mdc", ".markdown")


class _File(NamedTuple):
    path: str
    text: str
    fragments: list[Fragment]

    def part(self, line: int) -> Part:
        folder, name = os.path.split(self.path)
        if name == "SKILL.md":
            return Part(PartKind.SKILL, os.path.basename(folder), self.path, line=line)
        kind = PartKind.INSTRUCTIONS if name.lower().endswith(_MARKDOWN) else PartKind.SYSTEM
        return Part(kind, name, self.path, line=line)

    def lines_with(self, pattern: str) -> list[int]:
        return [files.line_at(self.text, found.end()) for found in re.finditer(pattern, self.text)]


@lru_cache(maxsize=512)
def _parsed(path: str, data: bytes) -> _File:
    text = decode(data)
    is_record = path.endswith(".json") and _IS_A_RECORD.search(text)
    return _File(path, "", []) if is_record else _File(path, text, fragments(path, text))


def _opened(path: str) -> _File:
    try:
        return _parsed(path, files.read_bytes(path, SIZE_LIMIT))
    except Unreadable:
        return _File(path, "", [])


def _places(block: SourceMap, text: str) -> Iterator[int]:
    """Where `text` stands unclaimed, and not as part of a longer word."""
    at = block.find(text)
    while at >= 0:
        edges = block.text[max(at - 1, 0) : at + 1], block.text[at + len(text) - 1 :][:2]
        if not any(len(edge) == 2 and edge.isascii() and edge.isalnum() for edge in edges):
            yield at
        at = block.find(text, at + 1)


def _line_edges(text: str, start: int, end: int) -> tuple[bool, bool]:
    """Whether the stretch starts a line, and whether it ends one."""
    before = text[text.rfind("\n", 0, start) + 1 : start]
    return not before.strip(), not text[end : end + 80].partition("\n")[0].strip()


def _is_distinct(fragment: Fragment, block: SourceMap, at: int) -> bool:
    length = len(fragment.text.encode(errors="replace"))
    if length < _DISTINCT_AS_LINE or (fragment.text.isascii() and " " not in fragment.text):
        return False
    starts, ends = _line_edges(block.text, at, at + len(fragment.text))
    return length >= _DISTINCT_ANYWHERE or (starts and (ends or fragment.is_open))


class _FolderFraming(Framing):
    def __init__(self, folder: str, paths: Sequence[str]) -> None:
        self._folder, self._files = folder, [_opened(path) for path in paths]

    def _weight(self, file: _File) -> float:
        """Tests, docs and built files quote a prompt more often than they make it."""
        is_copy = _IS_A_COPY.search(os.path.relpath(file.path, self._folder))
        return 0.01 if is_copy and not file.path.endswith("SKILL.md") else 1

    def claim(self, blocks: Sequence[SourceMap]) -> None:
        first_message = [block for block in blocks if block.role == "user"][:1]
        markdown = [file for file in self._files if file.path.lower().endswith(_MARKDOWN)]
        for block in (*(block for block in blocks if block.role == "system"), *first_message):
            # Some agents put their instruction files and skills in the first message.
            self._claim_block(block, self._files if block.role == "system" else markdown)

    def _claim_block(self, block: SourceMap, sources: Sequence[_File]) -> None:
        """The file that has most of the block claims first. Short fragments come last."""

        def amount(file: _File, present: list[Fragment]) -> float:
            texts = {
                fragment.text for fragment in present if len(fragment.text) >= _DISTINCT_AS_LINE
            }
            return sum(map(len, texts)) * self._weight(file)

        found = [(f, [each for each in f.fragments if each.text in block.text]) for f in sources]
        found.sort(key=lambda pair: -amount(*pair))
        claimed: dict[str, list[tuple[int, int]]] = {file.path: [] for file, _ in found}
        for file, present in found:
            # A long fragment goes first, because a shorter one may be part of it.
            for fragment in sorted(present, key=lambda each: -len(each.text)):
                places = (
                    at for at in _places(block, fragment.text) if _is_distinct(fragment, block, at)
                )
                if (at := next(places, None)) is not None:
                    block.claim(at, at + len(fragment.text), file.part(fragment.line))
                    claimed[file.path].append((fragment.line, at))
        rest = [(file, each) for file, present in found if claimed[file.path] for each in present]
        for file, fragment in sorted(rest, key=lambda pair: -len(pair[1].text)):
            self._claim_nearby(block, file, fragment, claimed[file.path])

    def _claim_nearby(
        self, block: SourceMap, file: _File, fragment: Fragment, claimed: list[tuple[int, int]]
    ) -> None:
        """Claims a short or repeated fragment that is beside others of its file."""
        line, anchor = min(claimed, key=lambda pair: abs(pair[0] - fragment.line))
        is_name = file.path.endswith("SKILL.md") and fragment.text == file.part(1).name
        is_near = abs(line - fragment.line) <= _NEARBY_LINES
        is_near &= not fragment.is_open or any(map(str.isalnum, fragment.text))
        for at in sorted(_places(block, fragment.text), key=lambda at: abs(at - anchor)):
            end = at + len(fragment.text)
            starts, ends = _line_edges(block.text, at, end)
            # Joined literals continue one line of the prompt.
            starts |= is_near and at > 1 and not block.is_free(at - 2, at - 1)
            is_same_line = (
                line == fragment.line and "\n" not in block.text[min(at, anchor) : max(at, anchor)]
            )
            fits = (is_same_line and fragment.is_open and (ends or len(fragment.text) > 2)) or (
                starts and (ends or fragment.is_open) and (is_near or len(fragment.text) > 4)
            )
            if fits or (is_name and abs(at - anchor) < 200) or _is_distinct(fragment, block, at):
                block.claim(at, end, file.part(fragment.line))
                claimed.append((fragment.line, at))
                if not fragment.is_open:
                    return

    def unclaimed(self, block: SourceMap) -> Part:
        is_system = block.role == "system"
        return Part(PartKind.SYSTEM, GENERATED, None) if is_system else super().unclaimed(block)

    def tool_part(self, tool: SentTool) -> Part:
        """The line that defines its name, in the file that also holds its description."""
        scored = ((*self._definition(file, tool), file) for file in self._files)
        score, line, file = max(scored, key=lambda each: each[0], default=(0, 0, None))
        part = Part(PartKind.TOOL, tool.name, None, tool.text)
        return part._replace(source=file.path, line=line) if file and score else part

    def _definition(self, file: _File, tool: SentTool) -> tuple[float, int]:
        """How surely the file defines the tool, and at which line."""
        server, own_name = server_and_tool(tool.name)
        if server and "mcp" in os.path.basename(file.path).lower() and file.path.endswith(DATA):
            for line in file.lines_with(rf'"{re.escape(server)}"(?=\s*:)'):
                return 0.5, line
        # A client puts a server's label before its tools' names.
        names = [tool.name, own_name, tool.name.partition("_")[2]]
        opening = tool.description.strip()[:400]
        described = [
            each.line
            for each in file.fragments
            if each.text in opening and len(each.text) >= min(len(opening), _DISTINCT_ANYWHERE)
        ]
        for name in filter(None, names if described else names[:1]):
            if name not in file.text:
                continue
            word = re.escape(name)
            defined = file.lines_with(
                rf"""\b(def|function|class|const) +{word}\b|\bname["']? *[:=] *["']?{word}\b"""
            )
            if described:
                named = defined or file.lines_with(rf"\b{word}\b") or described
                line = min(named, key=lambda line: abs(line - described[0]))
                is_near = abs(line - described[0]) <= 2 * _NEARBY_LINES
                return 3 * self._weight(file), line if is_near else described[0]
            if defined and (not opening or "_" in name):
                return self._weight(file), defined[0]
        is_distinct = described and len(opening) >= _DISTINCT_ANYWHERE
        return (2 * self._weight(file), described[0]) if is_distinct else (0, 0)


def blame(request: Request, folder: str) -> tuple[tuple[Part, ...], str]:
    """The request's parts, and a note on how they were traced."""
    texts = [block.text for block in request.blocks if block.role == "system"]
    texts += [block.text[:100_000] for block in request.blocks if block.role == "user"][:1]
    texts += [tool.description[:400] for tool in request.tools]
    names = [tool.name for tool in request.tools]
    names += [server for server, _ in map(server_and_tool, names) if server]
    found = candidates(folder, texts, names)
    note = "Traced to the files as they are today, so text that was edited since has no source."
    if not found.is_complete:
        note += f" The folder is over {FILE_LIMIT:,} files or 256 MiB, so only part was searched."
    return attribute(request, framing=_FolderFraming(folder, found.files)), note


def with_lines(parts: Sequence[Part]) -> tuple[Part, ...]:
    """Adds its line to each part whose file is known, if the file still has its text."""
    return tuple(each for part in parts for each in _with_line(part) if each.text)


def _with_line(part: Part) -> list[Part]:
    if not part.source or part.line:
        return [part]
    file = _opened(part.source)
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
