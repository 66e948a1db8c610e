"""Dividing text into parts, so that every character is in exactly one."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from shelfscope.prompts.context import Part
from shelfscope.prompts.request import Block


class SourceMap:
    """One block's text. The first claim to a character wins; a later one gets what is left."""

    def __init__(self, block: Block) -> None:
        self.role, self.text = block.role, block.text
        self._claims: list[tuple[int, int, Part]] = []

    def _gaps(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        at = bisect_right(self._claims, start, key=lambda claim: claim[1])
        while at < len(self._claims) and self._claims[at][0] < end:
            if start < self._claims[at][0]:
                yield start, self._claims[at][0]
            start, at = self._claims[at][1], at + 1
        if start < end:
            yield start, end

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
        for start, end in list(self._gaps(0, len(self.text))):
            self.claim(start, end, rest)
        parts: list[Part] = []
        for start, end, part in self._claims:
            text = self.text[start:end]
            if parts and (parts[-1][:3] == part[:3] or not text.strip()):
                parts[-1] = parts[-1]._replace(text=parts[-1].text + text)
            else:
                parts.append(part._replace(text=text))
        return parts


def claim_content(divisions: Sequence[SourceMap], part: Part) -> bool:
    """Claim a file's own text where it stands. Says whether it was found.

    Two files may hold the same words, so a place after the file's path comes first.
    """
    text = part.text.strip()
    places = [(division, division.text.find(part.source or "\0")) for division in divisions]
    places = [place for place in places if place[1] >= 0] or [(d, 0) for d in divisions]
    for division, start in places:
        at = division.find(text, start, whole_lines=True)
        if text and at >= 0:
            division.claim(at, at + len(text), part)
            return True
    return False
