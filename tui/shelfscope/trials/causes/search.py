"""The search for the smallest set of lines whose removal stops a behaviour.

It knows nothing of requests or models. It is given suspects, and a way to take samples of the
request without some of them.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from math import ceil, log2
from typing import NamedTuple

from shelfscope.trials.causes.evidence import (
    Tally,
    has_stopped,
    is_clearly_lower,
    is_steady,
    measure_baseline,
)

# A removal is judged once one kind of sample is this far ahead. A second try is more careful.
_LEADS = (3, 5)
_CONFIRMING, _MOST_CONFIRMING = 10, 30
# How many parts are tried alone, if removing everything does not clear the way for a pick.
_MOST_PARTS_TRIED = 8
# A search that would name more lines than this has been misled, or has no small answer.
MOST_CAUSES = 8


class Suspect(NamedTuple):
    """One line that could be removed. Give them in the order of their files."""

    # Lower tiers are searched first.
    tier: int
    # Neighbours with an equal `file`, and then an equal `section`, stay together longest.
    file: str
    section: int
    size: int


class Outcome(StrEnum):
    """How a search ended. It is `stopped` until it has ended by itself."""

    FOUND = "found"
    NOT_FOUND = "not-found"
    UNSTABLE = "unstable"
    STOPPED = "stopped"


class Stage(StrEnum):
    """What a search is doing."""

    BASELINE = "measuring the unchanged request"
    SEARCHING = "removing text"
    CONFIRMING = "confirming"


# Takes samples of the request without some suspects, given by their indexes. The number is that of
# a series: equal arguments mean the same samples, and another series means fresh ones.
Sampler = Callable[[frozenset[int], int, range], Awaitable[list[bool | None]]]


@dataclass
class Progress:
    """All that a search knows so far. If a cap stops it, this says how far it had come."""

    outcome: Outcome = Outcome.STOPPED
    stage: Stage = Stage.BASELINE
    # Whether the search is for what keeps the model from the behaviour. The tallies then count
    # the samples that lack it.
    is_inverted: bool = False
    baseline: Tally = field(default_factory=Tally)
    # The smallest set so far whose removal stopped the behaviour, and the set now being removed.
    narrowed: list[int] = field(default_factory=list)
    trying: list[int] = field(default_factory=list)
    causes: list[int] = field(default_factory=list)
    # Fresh samples without the causes, and without as much other text instead.
    without: Tally = field(default_factory=Tally)
    control: Tally = field(default_factory=Tally)


def likely_requests(suspects: int) -> int:
    """About how many requests it takes to find one cause of a steady behaviour."""
    removals = 1 + ceil(1.5 * (log2(max(suspects, 1)) + 1))
    return 9 + removals * _LEADS[0] + 2 * _CONFIRMING


class Search:
    """One search. `progress` is kept up to date, and `on_progress` is called when it changes.

    With `may_invert`, a behaviour that is steadily absent is searched too: for what is in its way.
    """

    def __init__(
        self,
        suspects: Sequence[Suspect],
        sampler: Sampler,
        may_invert: bool = False,
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> None:
        self.progress = Progress()
        self._suspects = suspects
        self._sampler = sampler
        self._may_invert = may_invert
        self._on_progress = on_progress
        self._lead = _LEADS[0]

    async def run(self) -> Progress:
        """Search to the end. Whatever the sampler raises is passed on."""
        progress = self.progress
        progress.baseline = await measure_baseline(partial(self._take, [], 0), self._may_invert)
        if self._may_invert and is_steady(progress.baseline.opposite()):
            progress.is_inverted = True
            progress.baseline = progress.baseline.opposite()
        outcome = Outcome.UNSTABLE
        for attempt, lead in enumerate(_LEADS if is_steady(progress.baseline) else (), 1):
            self._lead = lead
            progress.stage = Stage.SEARCHING
            progress.narrowed = await self._first_that_stops()
            if not progress.narrowed:
                outcome = Outcome.NOT_FOUND
                break
            found = await self._narrow(progress.narrowed, [], MOST_CAUSES)
            if found is None:
                continue
            progress.narrowed = await self._pruned(found)
            if await self._confirm(progress.narrowed, series=attempt):
                progress.causes = progress.narrowed
                outcome = Outcome.FOUND
                break
        progress.outcome = outcome
        progress.trying = []
        self._on_progress(progress)
        return progress

    async def _take(self, removed: Sequence[int], series: int, numbers: range) -> list[bool | None]:
        self.progress.trying = list(removed)
        self._on_progress(self.progress)
        results = await self._sampler(frozenset(removed), series, numbers)
        if self.progress.is_inverted:
            return [None if result is None else not result for result in results]
        return results

    async def _stops(self, removed: list[int]) -> bool:
        has_ended = await has_stopped(partial(self._take, removed, 0), self._lead)
        if has_ended and not 0 < len(self.progress.narrowed) <= len(removed):
            self.progress.narrowed = sorted(removed)
        return has_ended

    async def _first_that_stops(self) -> list[int]:
        """A set whose removal stops the behaviour: the first tier, or else more. Empty if none."""
        self.progress.narrowed = []
        removed: list[int] = []
        for tier in sorted({suspect.tier for suspect in self._suspects}):
            removed = removed + [n for n, each in enumerate(self._suspects) if each.tier == tier]
            if await self._stops(removed):
                return removed
        if not self.progress.is_inverted or len(removed) < 2:
            return []
        # Removing everything also removes whatever asks for the pick, so try parts by themselves.
        parts = deque(self._split(removed))
        for _ in range(_MOST_PARTS_TRIED):
            if not parts:
                break
            part = parts.popleft()
            if await self._stops(part):
                return part
            parts += self._split(part) if len(part) > 1 else ()
        return []

    def _split(self, indexes: list[int]) -> tuple[list[int], list[int]]:
        """Two parts, divided between files if it can be, else between sections, else lines."""

        def preference(at: int) -> tuple[bool, bool, bool, float]:
            before, after = self._suspects[indexes[at - 1]], self._suspects[indexes[at]]
            same_file = before.file == after.file
            same_section = same_file and before.section == after.section
            return before.tier == after.tier, same_file, same_section, abs(at - len(indexes) / 2)

        at = min(range(1, len(indexes)), key=preference)
        return indexes[:at], indexes[at:]

    async def _narrow(self, indexes: list[int], gone: list[int], most: int) -> list[int] | None:
        """The fewest of `indexes` that stop the behaviour, if `gone` is removed too.

        The result is None if that takes more than `most` of them.
        """
        if len(indexes) == 1:
            return indexes
        first, second = self._split(indexes)
        for part in (first, second):
            if await self._stops(gone + part):
                return await self._narrow(part, gone, most)
        # Each part has a cause that is enough by itself, so each is searched without the other.
        in_first = await self._narrow(first, gone + second, most - 1) if most > 1 else None
        if in_first is None:
            return None
        in_second = await self._narrow(second, gone + in_first, most - len(in_first))
        return None if in_second is None else in_first + in_second

    async def _pruned(self, causes: list[int]) -> list[int]:
        """Drop each line that need not be removed. An unlucky sample may have let one in."""
        for index in list(causes):
            others = [other for other in causes if other != index]
            if others and await self._stops(others):
                causes = others
        return causes

    async def _confirm(self, causes: list[int], series: int) -> bool:
        """Compare fresh samples without the causes with samples without other text instead."""
        progress, other_text = self.progress, self._like(causes)
        progress.stage = Stage.CONFIRMING
        progress.without = progress.control = Tally()
        for start in range(0, _MOST_CONFIRMING, _CONFIRMING):
            numbers = range(start, start + _CONFIRMING)
            progress.without = progress.without.plus(await self._take(causes, series, numbers))
            progress.control = progress.control.plus(await self._take(other_text, series, numbers))
            if is_clearly_lower(progress.without, progress.control):
                return True
            if progress.without.rate >= progress.control.rate:
                break
        return False

    def _like(self, causes: list[int]) -> list[int]:
        """As many other lines, of about the same sizes, and from other sections if there are any.

        A neighbour may be part of the same instruction, and so be no fair control.
        """
        chosen: list[int] = []
        for cause in (self._suspects[index] for index in causes):

            def unlikeness(index: int, cause: Suspect = cause) -> tuple[bool, bool, int]:
                other = self._suspects[index]
                is_neighbour = (other.file, other.section) == (cause.file, cause.section)
                return other.tier != cause.tier, is_neighbour, abs(other.size - cause.size)

            free = [n for n in range(len(self._suspects)) if n not in causes and n not in chosen]
            chosen += [min(free, key=unlikeness)] if free else []
        return chosen
