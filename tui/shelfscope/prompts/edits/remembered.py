"""What is kept of a source file, so that a later edit to it can be told and applied."""

from collections.abc import Iterator

from blake3 import blake3
from msgspec import Struct
from msgspec.structs import replace

from shelfscope.base.findings import Unreadable
from shelfscope.prompts.edits.changes import opcodes
from shelfscope.prompts.edits.nodes import Literal, Logic, Node, Piece, Texts
from shelfscope.prompts.edits.scanning import nodes_of


def squashed(text: str) -> str:
    """The text with no white space, which programs add and remove as they build a prompt."""
    return "".join(text.split())


def digest_of(text: str) -> str:
    """What tells whether a whole file has changed."""
    return blake3(text.encode(errors="replace")).hexdigest(8)


class RememberedFile(Struct, frozen=True):
    """A source file as it was. It has text only where that was sent, and else short digests."""

    # Its path from the run's folder, or else an absolute one.
    file: str
    digest: str
    nodes: tuple[Node, ...]

    def literals(self) -> Iterator[Literal]:
        for node in self.nodes:
            if isinstance(node, Texts):
                yield from node.items


def remember(file: str, text: str, sent: str) -> RememberedFile:
    """The file with this `text`. `sent` is all the text of its requests, and must be `squashed`."""
    position = 0

    def kept(piece: Piece) -> Piece:
        # A piece usually follows the one before it, so looking there first keeps a long file quick.
        nonlocal position
        core = squashed(piece.text or "")
        found = sent.find(core, position)
        if found < 0:
            found = sent.find(core, 0, position + len(core))
        if found < 0:
            return replace(piece, text=None)
        position = found
        return piece

    def only_sent(node: Node) -> Node:
        if isinstance(node, Logic):
            return node
        return Texts(tuple(replace(i, pieces=tuple(map(kept, i.pieces))) for i in node.items))

    try:
        nodes = tuple(map(only_sent, nodes_of(file, text)))
    except Unreadable:
        nodes = ()
    return RememberedFile(file, digest_of(text), nodes)


class LineHistory:
    """What has become of each line of a remembered file. `today` is None if the file is gone."""

    def __init__(self, old: RememberedFile, today: str | None) -> None:
        self._edited: set[int] = set()
        self._moved_to: dict[int, int] = {}
        if today is not None and digest_of(today) == old.digest:
            return
        before = _keys_and_lines(old.nodes)
        after = _keys_and_lines(remember(old.file, today or "", "").nodes)
        for change, was, now in opcodes([key for key, _ in before], [key for key, _ in after]):
            for offset, (_, line) in enumerate(before[was.start : was.stop]):
                index = min(now.start + offset, max(now.stop - 1, now.start), len(after) - 1)
                self._moved_to.setdefault(line, after[index][1] if after else 1)
                if change != "equal":
                    self._edited.add(line)

    def is_edited(self, line: int) -> bool:
        """Whether the line was changed or deleted. One that only moved is not edited."""
        return line in self._edited

    def line_today(self, line: int) -> int:
        """Where the line is now or, if it was deleted, what stands in its place."""
        return self._moved_to.get(line, line)


def _keys_and_lines(nodes: tuple[Node, ...]) -> list[tuple[str, int]]:
    found = []
    for node in nodes:
        if isinstance(node, Logic):
            found.append((node.key, node.line))
        else:
            found += [(piece.key, piece.line) for item in node.items for piece in item.pieces]
    return found
