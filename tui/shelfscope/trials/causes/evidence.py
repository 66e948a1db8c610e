"""How many samples it takes to tell whether a behaviour is there, and what they then show."""

from collections.abc import Awaitable, Callable
from math import ceil, log
from typing import NamedTuple

from shelfscope.base.chance import chance_of_so_few

# Gives, for the samples with these numbers, whether each shows the behaviour. None is undecided.
Samples = Callable[[range], Awaitable[list[bool | None]]]

# A behaviour is steady if it is more like the first of these rates than the second.
_STEADY, _COIN_TOSS = 0.9, 0.5
_FOR_A_HIT = log(_STEADY / _COIN_TOSS)
_FOR_A_MISS = log((1 - _STEADY) / (1 - _COIN_TOSS))
# The evidence that settles it: odds of about 100 to 1 for, and 400 to 1 against.
_SURE, _SURE_NOT = 4.6, -6.0
_FEWEST_FOR_BASELINE, _MOST_FOR_BASELINE = 8, 40
_LEAST_STEADY_RATE = 0.7
# The chance below which a difference between two rates is taken to be real.
_SIGNIFICANT = 0.005


class Tally(NamedTuple):
    """How often a behaviour showed in some decided samples."""

    hits: int = 0
    samples: int = 0

    @property
    def misses(self) -> int:
        return self.samples - self.hits

    @property
    def rate(self) -> float:
        return self.hits / self.samples if self.samples else 0.0

    def plus(self, results: list[bool | None]) -> "Tally":
        hits = results.count(True)
        return Tally(self.hits + hits, self.samples + hits + results.count(False))

    def opposite(self) -> "Tally":
        """The tally of not showing the behaviour."""
        return Tally(self.misses, self.samples)


def _steadiness(tally: Tally) -> float:
    return tally.hits * _FOR_A_HIT + tally.misses * _FOR_A_MISS


def is_steady(tally: Tally) -> bool:
    """Whether the behaviour shows often enough that its absence would mean something."""
    has_enough = tally.samples >= _FEWEST_FOR_BASELINE
    return has_enough and tally.rate >= _LEAST_STEADY_RATE and _steadiness(tally) > 0


async def measure_baseline(samples: Samples, either_way: bool = False) -> Tally:
    """Sample until the behaviour is plainly steady or plainly not.

    With `either_way`, its steady absence is as good as its steady presence.
    """
    tally, taken = Tally(), 0
    while taken < _MOST_FOR_BASELINE:
        evidence = _steadiness(tally)
        if either_way:
            evidence = max(evidence, _steadiness(tally.opposite()))
        if tally.samples >= _FEWEST_FOR_BASELINE and not _SURE_NOT < evidence < _SURE:
            break
        # The first goes alone, to warm the provider's cache and to show an error early.
        needed = min(max(ceil((_SURE - evidence) / _FOR_A_HIT), 1), 4) if taken else 1
        tally = tally.plus(await samples(range(taken, taken + needed)))
        taken += needed
    return tally


async def has_stopped(samples: Samples, lead: int) -> bool:
    """Sample until the misses are `lead` ahead of the hits, or the hits that far ahead."""
    tally, taken = Tally(), 0
    while abs(tally.misses - tally.hits) < lead and taken < 3 * lead:
        needed = lead - abs(tally.misses - tally.hits)
        tally = tally.plus(await samples(range(taken, taken + needed)))
        taken += needed
    return tally.misses > tally.hits


def is_clearly_lower(lower: Tally, higher: Tally) -> bool:
    """Whether one rate is at most half of another, and that is no chance, by Fisher's test."""
    return lower.rate <= higher.rate / 2 and chance_of_so_few(*lower, *higher) < _SIGNIFICANT
