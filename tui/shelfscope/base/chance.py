"""Fisher's exact test, which tells a difference between two rates from chance."""

from math import comb


def chance_of_so_few(hits: int, samples: int, other_hits: int, other_samples: int) -> float:
    """How often the first group would have no more hits than this, if the two were alike."""
    all_hits = hits + other_hits
    ways = sum(comb(samples, n) * comb(other_samples, all_hits - n) for n in range(hits + 1))
    return ways / comb(samples + other_samples, all_hits)
