"""Decides which places of a request a stretch was sent to, when several have the same text."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from shelfscope.base.jsontext import Record
from shelfscope.prompts.edits.changes import stretches_of, tags_of
from shelfscope.prompts.edits.matching import (
    DISTINCT,
    Landmarks,
    Match,
    lines_from,
    matches_of,
    stands_alone,
)
from shelfscope.prompts.edits.nodes import Literal
from shelfscope.prompts.edits.patterns import CannotApply, Pattern
from shelfscope.prompts.edits.remembered import RememberedFile
from shelfscope.prompts.edits.targets import targets_in

_TWINS = "the same text stands in several places of the source, so it is not clear which was sent"
_LEAST_WEIGHT = 6


class Place(NamedTuple):
    """A stretch of a remembered file: its literal, and its number there."""

    file: str
    literal: Literal
    number: int

    def is_at(self, other: "Place") -> bool:
        return self.literal is other.literal and self.number == other.number


class Locator:
    """Finds the stretches of some remembered files in one request's body."""

    def __init__(self, body: Record, files: Sequence[RememberedFile]) -> None:
        self.targets = targets_in(body)
        self._files = files
        # By the `id` of an old literal: its form today.
        self.today: dict[int, Literal] = {}
        # By the `id` of an old literal: today's file, as far as the line where that now starts.
        self.text_before: dict[int, str] = {}

    @cached_property
    def _known(self) -> list[tuple[Place, Pattern]]:
        """Every stretch whose text was all remembered."""
        return [
            (Place(file.file, literal, number), pattern)
            for file in self._files
            for literal in file.literals()
            for number, stretch in enumerate(stretches_of(literal))
            if (pattern := Pattern.of(stretch)) and pattern.weight
        ]

    @cached_property
    def landmarks(self) -> Landmarks:
        # A single word may be a name or a key, which is in the prompt only by chance.
        return Landmarks([pattern for _, pattern in self._known if " " in pattern.text])

    def find(self, pattern: Pattern, place: Place) -> list[Match]:
        """Where `pattern`, which is all or part of the stretch at `place`, was sent.

        Raises CannotApply if another stretch has the same text, and the two cannot be told apart.
        """
        is_prose = " " in pattern.text or not pattern.text.isascii() or place.literal.is_docstring
        if pattern.weight < DISTINCT and not (is_prose and pattern.weight >= _LEAST_WEIGHT):
            return []
        matches = matches_of(pattern, self.targets)
        if pattern.weight < DISTINCT:
            matches = [
                match
                for match in matches
                if stands_alone(pattern, match, self.landmarks) or self._is_a_value(match)
            ]
        twins = []
        for other_place, other in self._known if matches else ():
            if other_place.is_at(place) or not any(pattern.anchor in c for c in other.cores):
                continue
            if other.cores == pattern.cores:
                twins.append(other_place)
            elif other.weight > pattern.weight:
                taken = matches_of(other, self.targets)
                matches = [match for match in matches if not any(map(match.overlaps, taken))]
        # A user or a tool may quote the system prompt, and that does not change with the file.
        matches = [match for match in matches if match.target.is_standing] or matches
        return self._own_of(matches, place, twins) if twins and matches else matches

    def _is_a_value(self, match: Match) -> bool:
        """Whether a match is exactly what was filled into another known stretch."""
        text, (start, end) = match.target.text, match.extent
        templates = (p for _, p in self._known if p.groups and p.weight >= DISTINCT)
        return any(
            text[left[1] : right[0]].strip() == text[start:end]
            for template in templates
            for other in matches_of(template, [match.target])
            for left, right in pairwise(other.spans)
            if left and right and left[1] <= start and end <= right[0]
        )

    def _own_of(self, matches: list[Match], place: Place, twins: list[Place]) -> list[Match]:
        """Of equal descriptions, each is of the tool and the parameter named last before it."""
        chosen = []
        for each in (place, *twins):
            before = self.text_before.get(id(each.literal), "")

            def nearness(match: Match, before: str = before) -> tuple[int, int]:
                path = match.target.path
                parameter = str(path[-2]) if "properties" in path else match.target.tool
                return before.rfind(match.target.tool or "\0"), before.rfind(parameter)

            best = max(matches, key=nearness)
            if each.file != place.file or min(nearness(best)) < 0:
                raise CannotApply(_TWINS)
            chosen.append(best)
        if len({id(match) for match in chosen}) < len(chosen):
            raise CannotApply(_TWINS)
        return chosen[:1]

    def tags_in(self, literal: Literal) -> list[str]:
        """The text of an old literal's tags. Only today's file has that, as they are never sent."""
        return [tag.text or "" for tag in tags_of(self.today[id(literal)])]

    def find_between_tags(self, pattern: Pattern, place: Place) -> list[Match]:
        """Like `find`, for a whole stretch. The tags beside it may help to find it."""
        tags = ["", *self.tags_in(place.literal), ""]
        opening, closing = tags[place.number : place.number + 2]
        is_loop = bool(
            re.match(r"\W+(for|each)\b", opening) and re.match(r"\W+(endfor|each)", closing)
        )
        is_block = is_loop or bool(re.match(r"\W+(if|elif|else)\b", opening))
        has_lines = is_block and "\n" in pattern.text and (is_loop or pattern.weight > 0)
        if has_lines and pattern.weight < DISTINCT:
            found = self._find_lines(pattern, place, is_loop)
            if found:
                return found
        return self.find(pattern, place)

    def _find_lines(self, pattern: Pattern, place: Place, is_loop: bool) -> list[Match]:
        """Find a block of a template that has little text of its own, by the text before it."""
        stretches = [Pattern.of(stretch) for stretch in stretches_of(place.literal)]
        earlier = [p for p in stretches[: place.number] if p is None or p.body]
        later = [p for p in stretches[place.number + 1 :] if p and p.weight >= _LEAST_WEIGHT]
        if not earlier or earlier[-1] is None or earlier[-1].weight < _LEAST_WEIGHT:
            return []
        openings = matches_of(earlier[-1], self.targets)
        if len(openings) != 1:
            return []
        target, start = openings[0].target, openings[0].extent[1]
        if openings[0].spans[-1] is None:
            start += len(target.text[start:].partition("\n")[0])
        following = (m.extent[0] for each in later for m in matches_of(each, [target]))
        end = min((at for at in following if at >= start), default=len(target.text))
        found = lines_from(pattern, target, start, end)
        return found if is_loop else found[:1]
