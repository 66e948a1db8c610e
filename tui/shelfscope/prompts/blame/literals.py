"""Claims a block's text for the literals and templates that it was put together from."""

from collections.abc import Collection, Iterator, Sequence

from shelfscope.prompts.attribution import SourceMap
from shelfscope.prompts.blame.filled_lines import claim_filled_lines
from shelfscope.prompts.blame.fragments import Fragment
from shelfscope.prompts.blame.source_files import WORD, SourceFile

# A shorter fragment could be in a prompt by chance, unless it is a whole line or starts one.
DISTINCT_ANYWHERE, _DISTINCT_AS_LINE = 24, 9
# A person may type a short sentence that some file holds too, but hardly this much.
_TOO_LONG_FOR_CHANCE = 80
# A short fragment counts if it is within this many lines of a distinct one.
_NEARBY_LINES = 12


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
    return length >= DISTINCT_ANYWHERE or (starts and (ends or fragment.is_open))


def _amount(present: Sequence[Fragment]) -> int:
    """The bytes of these fragments, without those that are too short to tell anything."""
    sizes = (len(text.encode(errors="replace")) for text in {each.text for each in present})
    return sum(size for size in sizes if size >= _DISTINCT_AS_LINE)


def _is_more_than_chance(
    block: SourceMap, file: SourceFile, present: Sequence[Fragment], is_used: bool
) -> bool:
    """Whether the file made part of a message or a result, and does not merely share words."""
    if block.role == "system":
        return True
    if block.role == "tool":
        return _amount(present) >= (_DISTINCT_AS_LINE if is_used else _DISTINCT_AS_LINE * 2)
    if file.is_copy:
        return False

    def is_whole(fragment: Fragment) -> bool:
        """Whether it is not just a phrase inside a sentence."""
        edges = (
            _line_edges(block.text, at, at + len(fragment.text))
            for at in _places(block, fragment.text)
        )
        return any(all(own) or (fragment.is_open and any(own)) for own in edges)

    amount = _amount([each for each in present if is_whole(each)])
    if _amount(present) >= _TOO_LONG_FOR_CHANCE:
        return True
    if file.is_prose and not any(each.is_open for each in present):
        # Notes quote what users ask. A file that is the message has little else in it.
        return amount >= max(len(file.text) / 2, _DISTINCT_AS_LINE * 2)
    is_template = any(each.is_open for each in present)
    return amount >= (_DISTINCT_AS_LINE if is_used and is_template else _DISTINCT_AS_LINE * 2)


def claim_literals(block: SourceMap, sources: Sequence[SourceFile], used: Collection[str]) -> None:
    """The file that has most of the block claims first. Short fragments come last.

    `used` has the paths of the files that the program is known to use.
    """
    free = "\n".join(block.text[start:end] for start, end in block.free_stretches())
    if not free.strip():
        return
    words = set(WORD.findall(free))
    found = [(file, file.fragments_in(free, words)) for file in sources]
    found = [pair for pair in found if _is_more_than_chance(block, *pair, pair[0].path in used)]
    found.sort(key=lambda pair: (-_amount(pair[1]) * pair[0].weight, pair[0].path not in used))
    claimed: dict[str, list[tuple[int, int]]] = {file.path: [] for file, _ in found}
    for file, present in found:
        # A long fragment goes first, because a shorter one may be part of it.
        for fragment in sorted(present, key=lambda each: -len(each.text)):
            places = (
                at for at in _places(block, fragment.text) if _is_distinct(fragment, block, at)
            )
            if (at := next(places, None)) is not None:
                block.claim(at, at + len(fragment.text), file.part(fragment.line, block.role))
                claimed[file.path].append((fragment.line, at))
    claim_filled_lines(block, sources, words, used)
    rest = [(file, each) for file, present in found if claimed[file.path] for each in present]
    for file, fragment in sorted(rest, key=lambda pair: -len(pair[1].text)):
        _claim_nearby(block, file, fragment, claimed[file.path])
    # A short heading that was claimed just now may stand above a loop.
    claim_filled_lines(block, sources, words, used)


def _claim_nearby(
    block: SourceMap, file: SourceFile, fragment: Fragment, claimed: list[tuple[int, int]]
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
            block.claim(at, end, file.part(fragment.line, block.role))
            claimed.append((fragment.line, at))
            if not fragment.is_open:
                return
