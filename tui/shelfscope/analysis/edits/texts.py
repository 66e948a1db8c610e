"""Divides a request into texts, and turns a text's traced parts into spans and back."""

import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from blake3 import blake3

from shelfscope.prompts.attribution import attribute
from shelfscope.prompts.context import DescriptionLine, Part
from shelfscope.prompts.descriptions import descriptions_in
from shelfscope.prompts.edits.remembered import squashed
from shelfscope.prompts.request import Request
from shelfscope.prompts.wire.values import loaded
from shelfscope.runs.recordings.sources import Description, Span
from shelfscope.sources.entries import PartKind

# A word with a digit in it, such as a piece of a clock or an id.
_NUMBER = re.compile(r"(?<![\w-])[A-Za-z_-]*+\d[\w-]*+", re.ASCII)
_JSON_ESCAPE = re.compile(r'\\(["\\/nrt]|u[0-9a-fA-F]{4})')


def texts_of(request: Request) -> list[Part]:
    """One part for each tool, output schema and block, with no source."""
    return [part for part in attribute(request) if part.text]


def is_standing(text: Part) -> bool:
    """Whether this is a tool, a schema or a system prompt, and not part of the conversation."""
    return text.block is None or text.role == "system"


def can_have_source(text: Part) -> bool:
    """What the model said comes from no file."""
    return text.role != "assistant"


def shape_of(text: Part) -> str:
    """A digest that texts share if they differ only in words with digits."""
    name = text.name if text.block is None else text.role
    return blake3(f"{name}\0{_NUMBER.sub('0', text.text)}".encode(errors="replace")).hexdigest(6)


def sent_text(texts: Sequence[Part]) -> str:
    """All the text, `squashed`. One that may be JSON is there with its escapes undone too."""

    def unescaped(found: re.Match[str]) -> str:
        if found[1].startswith("u"):
            return chr(int(found[1][1:], 16))
        return " " if found[1] in "nrt" else found[1]

    written = [text.text for text in texts]
    written += [_JSON_ESCAPE.sub(unescaped, text) for text in written if "\\" in text]
    return "\0".join(map(squashed, written))


def parts_by_text(texts: Sequence[Part], parts: Sequence[Part]) -> Iterator[list[Part]]:
    """For each of a request's texts, those of its traced `parts` that make it up."""
    by_block = defaultdict(list)
    for part in parts:
        by_block[part.block].append(part)
    definitions = iter(by_block[None])
    for text in texts:
        if text.block is not None:
            yield by_block[text.block]
            continue
        own: list[Part] = []
        while sum(len(part.text) for part in own) < len(text.text):
            own.append(next(definitions, text))
        yield own


def stored_path(path: str, folder: str) -> str:
    """A path from `folder`, if it is in or above it, so that a project can be moved."""
    for base in (folder, os.path.realpath(folder)):
        holder = os.path.join(os.path.dirname(path), "")
        is_above = os.path.join(base, "").startswith(holder)
        if is_above or path.startswith(os.path.join(base, "")):
            return os.path.relpath(path, base).replace(os.sep, "/")
    return path


def full_path(stored: str, folder: str) -> str:
    """The reverse of `stored_path`. In an export, a path may also start at the home folder."""
    if stored.startswith("~/"):
        return os.path.normpath(os.path.expanduser(stored))
    return os.path.normpath(os.path.join(folder, stored))


def sources_named(part: Part) -> list[str]:
    """The files that a part's text came from. A tool's descriptions may be in several."""
    places = [part.source, *(each.source for each in part.descriptions)]
    return [path for path in places if path]


def spans_of(parts: Sequence[Part], folder: str, versions: Mapping[str, str]) -> tuple[Span, ...]:
    """The parts of one text, without their text. `versions` has the id of each kept file."""
    ends = [0, *(found.end() for found in _NUMBER.finditer("".join(p.text for p in parts)))]
    spans, end = [], 0
    for part in parts:
        end += len(part.text)
        numbers = bisect_right(ends, end) - 1
        descriptions = (
            Description(
                each.pointer.removeprefix(part.pointer),
                each.row,
                stored_path(each.source, folder),
                each.line,
                versions.get(each.source, ""),
            )
            for each in part.descriptions
            if each.source
        )
        span = Span(
            numbers=numbers,
            offset=end - ends[numbers],
            kind=part.kind.value,
            name=part.name,
            file=stored_path(part.source, folder) if part.source else "",
            line=part.line,
            version=versions.get(part.source or "", ""),
            owner=part.owner,
            descriptions=tuple(descriptions),
            also=tuple((stored_path(path, folder), line) for path, line in part.also),
        )
        spans.append(span)
    return tuple(spans)


def _description_lines(text: Part, span: Span, folder: str) -> Iterator[DescriptionLine]:
    traced = {(text.pointer + each.pointer, each.row): each for each in span.descriptions}
    for pointer, description in descriptions_in(loaded(text.text), text.pointer):
        for row, words in enumerate(description.split("\n")):
            if found := traced.get((pointer, row)):
                yield DescriptionLine(
                    pointer, row, words, full_path(found.file, folder), found.line
                )
            elif words.strip():
                yield DescriptionLine(pointer, row, words)


def parts_from(text: Part, spans: Sequence[Span], folder: str) -> Iterator[tuple[Part, Span]]:
    """The reverse of `spans_of`. Whatever the spans say, each character is in one part."""
    ends = [0, *(found.end() for found in _NUMBER.finditer(text.text))]
    kinds = {kind.value: kind for kind in PartKind}
    start = 0
    for place, span in enumerate(spans, 1):
        end = len(text.text)
        if place < len(spans) and 0 <= span.numbers < len(ends):
            end = min(ends[span.numbers] + span.offset, end)
        if end <= start:
            continue
        part = text._replace(
            kind=kinds.get(span.kind, text.kind),
            name=span.name,
            source=full_path(span.file, folder) if span.file else None,
            text=text.text[start:end],
            owner=span.owner,
            line=span.line,
            media_tokens=0 if start else text.media_tokens,
            descriptions=tuple(_description_lines(text, span, folder)) if span.descriptions else (),
            also=tuple((full_path(file, folder), line) for file, line in span.also),
        )
        yield part, span
        start = end
