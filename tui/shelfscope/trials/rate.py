"""A share of the samples, with its 95% interval."""

import math
from typing import NamedTuple

# 95% of a normal distribution lies within this many standard deviations of its mean.
_Z = 1.959964


class Rate(NamedTuple):
    """How many of the decided samples showed something. It prints as "4/5 (38% to 96%)"."""

    hits: int
    samples: int

    @property
    def low(self) -> float:
        """The lower end of Wilson's score interval, from 0 to 1."""
        if not self.hits:
            return 0.0
        centre = self.hits + _Z**2 / 2
        spread = _Z * math.sqrt(self.hits * (self.samples - self.hits) / self.samples + _Z**2 / 4)
        return (centre - spread) / (self.samples + _Z**2)

    @property
    def high(self) -> float:
        """The upper end of the interval, which mirrors the lower end for the misses."""
        return 1 - Rate(self.samples - self.hits, self.samples).low

    @property
    def fraction_text(self) -> str:
        return f"{self.hits}/{self.samples}"

    @property
    def interval_text(self) -> str:
        return f"{self.low:.0%} to {self.high:.0%}"

    def __str__(self) -> str:
        return f"{self.fraction_text} ({self.interval_text})"
