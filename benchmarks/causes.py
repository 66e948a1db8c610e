"""The search for a cause, against scripted models with planted causes among 200 lines."""

import asyncio
import random
import statistics
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import report
from shelfscope.trials.causes.search import Outcome, Search, Suspect

LINES, SEEDS = 200, 500


class Result(NamedTuple):
    outcome: Outcome
    planted: set[int]
    named: set[int]
    requests: int


async def _search(seed: int, causes: int, rate: float, background: float) -> Result:
    rng = random.Random(seed)
    suspects, file, section = [], 0, 0
    for number in range(LINES):
        file += rng.random() < 0.03
        section += rng.random() < 0.12
        suspects.append(Suspect(int(number >= 170), str(file), section, rng.randint(20, 90)))
    planted = set(rng.sample(range(LINES), causes))
    asked: dict[object, bool] = {}

    async def model(removed: frozenset[int], series: int, numbers: range) -> list[bool | None]:
        chance = rate if planted - removed or not planted else background
        return [asked.setdefault((removed, series, n), rng.random() < chance) for n in numbers]

    progress = await Search(suspects, model).run()
    return Result(progress.outcome, planted, set(progress.causes), len(asked))


def searches(causes: int, rate: float, background: float, seeds: int = SEEDS) -> list[Result]:
    """The model shows the behaviour at `rate` while any planted line is there, or if none is."""
    return [asyncio.run(_search(seed, causes, rate, background)) for seed in range(seeds)]


def causes(scratch: Path) -> None:
    for name, planted, rate, background, most in (
        ("one cause", 1, 1, 0, 120),
        ("two redundant causes", 2, 1, 0, 240),
        ("one cause, 90% against 5%", 1, 0.9, 0.05, 240),
        ("no cause", 0, 1, 0, 60),
        ("no cause, 90%", 0, 0.9, 0, 60),
    ):
        results = searches(planted, rate, background)
        right = sum(len(each.named & each.planted) for each in results)
        named = sum(len(each.named) for each in results)
        requests = [each.requests for each in results]
        note = f"median {statistics.median(requests):.0f}; "
        note += f"{sum(n <= most for n in requests) / SEEDS:.1%} within the target; "
        if planted:
            note += f"precision {right / named:.1%}, recall {right / (planted * SEEDS):.1%}"
        else:
            note += f"a false cause in {sum(bool(each.named) for each in results) / SEEDS:.1%}"
        report(f"{name}: the most requests", max(requests), "", most, note)
