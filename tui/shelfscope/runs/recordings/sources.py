"""The `sources` lines of a recording, which say where the text of its requests came from.

Released files must keep opening, so only add fields with defaults, at the end.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from shelfscope.base.redaction import HIDDEN
from shelfscope.prompts.edits.nodes import Literal, Logic, Node, Piece, Texts
from shelfscope.prompts.edits.remembered import RememberedFile, squashed


class Description(Struct, array_like=True, frozen=True):
    """Where one line of a description in a tool or an output schema came from."""

    # The JSON pointer to the description from its tool or schema, and its line there, from 0.
    pointer: str
    row: int
    file: str
    line: int | None
    version: str


class Span(Struct, array_like=True, frozen=True, omit_defaults=True):
    """A stretch of a text, which starts where the one before it ends."""

    # It ends `offset` characters after the first `numbers` words that have a digit. So it fits a
    # text that differs only in such words, as one with a clock does.
    numbers: int
    offset: int
    kind: str
    name: str
    # Its file's path, from the run's folder if it can be.
    file: str = ""
    line: int | None = None
    # The id of that file's `Version`, if one was kept.
    version: str = ""
    owner: str = ""
    descriptions: tuple[Description, ...] = ()
    # Other files and lines that define the same tool.
    also: tuple[tuple[str, int], ...] = ()


class Trace(Struct, array_like=True, frozen=True):
    """Where a text came from, in the requests from `since_ms` on. With no spans, from no file."""

    shape: str
    since_ms: float = 0
    spans: tuple[Span, ...] = ()

    def version_ids(self) -> set[str]:
        """The versions that its text came from."""
        ids = {span.version for span in self.spans}
        ids.update(each.version for span in self.spans for each in span.descriptions)
        return ids - {""}


class Version(Struct, frozen=True):
    """A source file at one time. Its text is apart from it, in `Sources.texts`."""

    id: str
    since_ms: float
    file: RememberedFile
    # Whether it is the command's script, a module that it imports, or a file that they name.
    is_program: bool = False
    # Whether it was saved after the request, and before it could be read.
    is_late: bool = False


class Sources(Struct, omit_defaults=True):
    """The value of one line's `sources`. Each line adds to those before it."""

    command: list[str] = []
    commit: str = ""
    versions: list[Version] = []
    # For each version's id, the text of the pieces that were sent, by their place in the file.
    texts: dict[str, dict[int, str]] = {}
    traces: list[Trace] = []
    # Data files that the program names, but that changed while it ran, so it may write them.
    outputs: list[str] = []


class SourcesLine(Struct):
    """A whole line of a recording."""

    sources: Sources


def pieces_of(file: RememberedFile) -> Iterator[Piece]:
    """The pieces of a file, in the order by which `Sources.texts` numbers them."""
    return (piece for literal in file.literals() for piece in literal.pieces)


def with_texts(file: RememberedFile, texts: Mapping[int, str]) -> RememberedFile:
    """The file with just these pieces' text."""
    places = count()

    def filled(literal: Literal) -> Literal:
        pieces = (replace(piece, text=texts.get(next(places))) for piece in literal.pieces)
        return replace(literal, pieces=tuple(pieces))

    def filled_node(node: Node) -> Node:
        return node if isinstance(node, Logic) else Texts(tuple(map(filled, node.items)))

    return replace(file, nodes=tuple(map(filled_node, file.nodes)))


class SourceMemory:
    """All that the `sources` lines of one recording say."""

    def __init__(self) -> None:
        self.command: list[str] = []
        self.commit = ""
        self.versions: dict[str, Version] = {}
        self.texts: dict[str, dict[int, str]] = defaultdict(dict)
        self._outputs: set[str] = set()
        self._traces: dict[str, list[Trace]] = defaultdict(list)

    def add_line(self, line: bytes) -> None:
        """Take in a line of a recording. Raises a MsgspecError or ValueError if it is damaged."""
        # A path or a text may have a lone surrogate, which msgspec's parser refuses.
        self.add(msgspec.convert(json.loads(line), SourcesLine, str_keys=True).sources)

    def add(self, sources: Sources) -> None:
        for version in sources.versions:
            if any(isinstance(node, Texts) and not node.items for node in version.file.nodes):
                raise ValueError("a list of texts is empty")
        self.command = sources.command or self.command
        self._outputs.update(sources.outputs)
        self.commit = sources.commit or self.commit
        self.versions.update((version.id, version) for version in sources.versions)
        for version_id, texts in sources.texts.items():
            self.texts[version_id].update(texts)
        for trace in sources.traces:
            self._traces[trace.shape].append(trace)

    @property
    def whole_command(self) -> list[str] | None:
        """The command that was recorded, or None if it is unknown or some of it was hidden."""
        is_whole = self.command and not any(HIDDEN in word for word in self.command)
        return list(self.command) if is_whole else None

    def trace(self, shape: str, time_ms: float) -> Trace | None:
        """Where a text came from in a request of that time, or None if it was never traced."""
        traces = self._traces.get(shape, [])
        in_force = [trace for trace in traces if trace.since_ms <= time_ms] or traces[:1]
        return in_force[-1] if in_force else None

    def program_at(self, time_ms: float) -> list[Version]:
        """The version of each of the program's own files at that time."""
        found: dict[str, Version] = {}
        for version in list(self.versions.values()):
            is_first = version.file.file not in found
            if version.is_program and (is_first or version.since_ms <= time_ms):
                found[version.file.file] = version
        return [version for file, version in found.items() if file not in self._outputs]

    def file(self, version: Version) -> RememberedFile:
        """A version with the text that was sent."""
        return with_texts(version.file, self.texts.get(version.id, {}))

    def excerpt(self, traces: Iterable[Trace], versions: Iterable[Version], sent: str) -> Sources:
        """One line with only these, and only the text that is in `sent`, which is `squashed`."""
        by_id = {version.id: version for version in versions}
        texts = {
            version_id: {n: text for n, text in pieces.items() if squashed(text) in sent}
            for version_id, pieces in self.texts.items()
            if version_id in by_id
        }
        in_order = sorted(set(traces), key=lambda trace: (trace.since_ms, trace.shape))
        kept = [version for version in self.versions.values() if version.id in by_id]
        return Sources(self.command, self.commit, kept, texts, in_order, sorted(self._outputs))
