"""A page's prompts, stored so that the page grows only by what is new at each turn."""

from collections.abc import Callable, Sequence

from shelfscope.base.jsontext import Record
from shelfscope.base.sequences import shared_length
from shelfscope.prompts.sections import Section, section_margins

# A line of a section: its margin and its text.
_Line = tuple[str, str]


class PagePrompts:
    """The `sections` and `prompts` of a page's data. page.js puts each prompt together again.

    A prompt has two lists of sections' numbers, `standing` and `conversation`. Each item is a
    number, or a pair [start, end] that stands for that stretch of the same list one prompt earlier.
    A section with a `base` also has the first `head` and the last `tail` lines of that section.
    """

    def __init__(self, shown: Callable[[str], str]) -> None:
        self.sections: list[Record] = []
        self.prompts: list[Record] = []
        self._shown = shown
        self._standing: Sequence[int] = []
        self._conversation: Sequence[int] = []
        # The number and the lines of the latest whole system section with each count of lines.
        self._bases: dict[int, tuple[int, list[_Line]]] = {}

    def add_section(self, section: Section) -> None:
        """Sections are numbered in the order that they are added."""
        own = section.lines()
        lines = list(zip(section_margins(own, self._shown), (x.text for x in own), strict=True))
        record: Record = {
            "title": section.title,
            "group": section.group,
            "size": f"≈{section.tokens:,} tokens",
        }
        if section.group == "system" and (shared := self._shared_with_base(lines)):
            record |= shared
            lines = lines[shared["head"] : len(lines) - shared["tail"]]
        margins = [margin for margin, _ in lines]
        record["text"] = "\n".join(text for _, text in lines)
        record["margin"] = margins if any(margins) else []
        self.sections.append(record)

    def _shared_with_base(self, lines: list[_Line]) -> Record:
        """Which lines a system prompt shares with an earlier one. Empty if it is stored whole."""
        number, base = self._bases.get(len(lines), (0, []))
        # A secret is found by what stands around it. So the lines beside a change are stored with
        # it, and a text with a private key, which spans many lines, is stored whole.
        head = max(shared_length(base, lines) - 1, 0)
        tail = max(shared_length(base[::-1], lines[::-1]) - 1, 0)
        is_mostly_shared = len(lines) / 2 < head + tail < len(lines)
        if is_mostly_shared and not any("PRIVATE KEY" in text for _, text in lines):
            return {"base": number, "head": head, "tail": tail}
        self._bases[len(lines)] = len(self.sections), lines
        return {}

    def add_prompt(
        self, standing: Sequence[int], conversation: Sequence[int], notes: Sequence[str]
    ) -> None:
        """Adds the next turn's prompt, as the numbers of its sections."""
        self.prompts.append(
            {
                "standing": _as_changes(self._standing, standing),
                "conversation": _as_changes(self._conversation, conversation),
                "notes": notes,
            }
        )
        self._standing, self._conversation = standing, conversation


def _as_changes(before: Sequence[int], now: Sequence[int]) -> list[int | list[int]]:
    """`now`, with a pair [start, end] in place of each stretch that `before` has too."""
    position = shared_length(before, now)
    items: list[int | list[int]] = [[0, position]] if position else []
    # Where each of the other numbers first stands in `before`.
    places = {before[n]: n for n in reversed(range(position, len(before)))}
    while position < len(now):
        start = places.get(now[position])
        length = 0 if start is None else shared_length(before[start:], now[position:])
        items.append(now[position] if start is None or length == 1 else [start, start + length])
        position += max(length, 1)
    return items
