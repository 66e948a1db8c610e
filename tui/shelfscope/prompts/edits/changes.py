"""Compares a remembered file with today's: which literals changed, and where the logic did."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from shelfscope.prompts.edits.nodes import Literal, Logic, Node, Piece, PieceKind, Texts

# The pieces of a literal between two of its tags. A stretch is sent whole or not at all.
Stretch = tuple[Piece, ...]
# Among more lines than this, it takes too long to try every pair of those that often repeat.
_MOST_TO_PAIR = 2000


class Hunk(NamedTuple):
    """Neighbouring pieces that changed, as ranges of the old and of the new stretch."""

    old: range
    new: range
    # The first line that changed: today's, or the old one if text was only deleted.
    line: int


class FileChanges(NamedTuple):
    """How a file differs from what was remembered of it."""

    # Each old text or list of texts with today's, whether or not it changed.
    pairs: list[tuple[Texts, Texts]]
    # The first line of each change that is more than a change of text.
    logic_lines: list[int]


def file_changes(old: Sequence[Node], new: Sequence[Node]) -> FileChanges:
    """Pair the literals of two versions of a file, by the logic around them."""
    changes = FileChanges([], [])
    for is_equal, before, after in _aligned(old, new, [n.key for n in old], [n.key for n in new]):
        if is_equal:
            changes.pairs.extend(_texts_of(before, after))
            continue
        # Within what differs, any literal may be the new form of any other.
        shapes = ([n.key if isinstance(n, Logic) else "" for n in side] for side in (before, after))
        has_as_many = _count_texts(before) == _count_texts(after)
        for is_same_shape, olds, news in _aligned(before, after, *shapes):
            pairs = _texts_of(olds, news) if is_same_shape else []
            if is_same_shape and (has_as_many or all(_are_alike(*pair) for pair in pairs)):
                changes.pairs.extend(pairs)
            else:
                changes.logic_lines.append((news or olds)[0].line)
    return changes


def _aligned(
    old: Sequence[Node], new: Sequence[Node], old_keys: list[str], new_keys: list[str]
) -> Iterator[tuple[bool, Sequence[Node], Sequence[Node]]]:
    for change, old_range, new_range in opcodes(old_keys, new_keys):
        before, after = old[old_range.start : old_range.stop], new[new_range.start : new_range.stop]
        yield change == "equal", before, after


def opcodes(old: Sequence[object], new: Sequence[object]) -> Iterator[tuple[str, range, range]]:
    """The ranges that are equal and those that differ. The shared ends are set aside first."""
    shortest = min(len(old), len(new))
    start = next((n for n in range(shortest) if old[n] != new[n]), shortest)
    end = next((n for n in range(shortest - start) if old[-n - 1] != new[-n - 1]), shortest - start)
    yield "equal", range(start), range(start)
    old_rest, new_rest = old[start : len(old) - end], new[start : len(new) - end]
    matcher = SequenceMatcher(None, old_rest, new_rest, autojunk=len(new_rest) > _MOST_TO_PAIR)
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        old_range = range(start + old_start, start + old_end)
        yield change, old_range, range(start + new_start, start + new_end)
    yield "equal", range(len(old) - end, len(old)), range(len(new) - end, len(new))


def _texts_of(old: Sequence[Node], new: Sequence[Node]) -> list[tuple[Texts, Texts]]:
    pairs = zip(old, new, strict=True)
    return [(a, b) for a, b in pairs if isinstance(a, Texts) and isinstance(b, Texts)]


def _count_texts(nodes: Sequence[Node]) -> int:
    return sum(isinstance(node, Texts) for node in nodes)


def _are_alike(old: Texts, new: Texts) -> bool:
    """Whether two texts share at least half of their words."""
    before, after = (
        {word for item in side.items for p in item.pieces for word in (p.text or "").split()}
        for side in (old, new)
    )
    return 2 * len(before & after) >= max(len(before), len(after), 1)


def stretches_of(literal: Literal) -> list[Stretch]:
    """The literal's stretches. It has one more than it has tags, and some may be empty."""
    stretches: list[list[Piece]] = [[]]
    for piece in literal.pieces:
        if piece.kind is PieceKind.TAG:
            stretches.append([])
        else:
            stretches[-1].append(piece)
    return [tuple(stretch) for stretch in stretches]


def tags_of(literal: Literal) -> list[Piece]:
    """The tags that divide the literal into stretches."""
    return [piece for piece in literal.pieces if piece.kind is PieceKind.TAG]


def changed_tags(old: Literal, new: Literal) -> list[Piece]:
    """The conditions, loops, includes and comments of a template that differ, in order.

    A comment that only has new words does not count, unless the request shows that it was sent.
    """
    before, after = tags_of(old), tags_of(new)
    sends_comments = any(tag.is_comment and tag.text is not None for tag in before)

    def keys(tags: list[Piece]) -> list[str]:
        return ["" if tag.is_comment and not sends_comments else tag.key for tag in tags]

    changed = []
    for change, old_range, new_range in opcodes(keys(before), keys(after)):
        if change != "equal":
            changed += [after[n] for n in new_range] + [before[n] for n in old_range]
    return changed


def hunks_of(old: Stretch, new: Stretch) -> list[Hunk]:
    """The changes within a stretch, also those of white space alone."""
    ranges: list[tuple[bool, range, range]] = []
    for change, old_range, new_range in opcodes([p.key for p in old], [p.key for p in new]):
        if change != "equal":
            ranges.append((True, old_range, new_range))
            continue
        for n, m in zip(old_range, new_range, strict=True):
            differs = old[n].text is not None and _margins(old[n]) != _margins(new[m])
            ranges.append((differs, range(n, n + 1), range(m, m + 1)))
    hunks = []
    for differs, group in groupby(ranges, key=lambda each: each[0]):
        run = list(group)
        if differs:
            old_range = range(run[0][1].start, run[-1][1].stop)
            new_range = range(run[0][2].start, run[-1][2].stop)
            line = _first_line(
                old[old_range.start : old_range.stop], new[new_range.start : new_range.stop]
            )
            hunks.append(Hunk(old_range, new_range, line))
    return hunks


def _margins(piece: Piece) -> tuple[str, str]:
    text = piece.text or ""
    return text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]


def _first_line(old: Stretch, new: Stretch) -> int:
    """Prefer a line whose words changed to one that only gained or lost its line end."""
    for side, other in ((new, old), (old, new)):
        keys = {piece.key for piece in other}
        for piece in side:
            if piece.key not in keys and (piece.text is None or piece.text.strip()):
                return piece.line
    return (new or old)[0].line
