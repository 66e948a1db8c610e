"""Says how the runs of one version of a prompt went, beside those of the version before."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from shelfscope.analysis.listing.filters import has_failed_request
from shelfscope.analysis.listing.rows import kind_of
from shelfscope.analysis.runs.money import cost_of_all
from shelfscope.base.chance import chance_of_so_few
from shelfscope.base.text import count
from shelfscope.prompts.prices import Prices, dollars
from shelfscope.runs.library.families import Families
from shelfscope.runs.summary import Summary

# The chance below which a difference in either direction is taken to be real.
_SIGNIFICANT = 0.05
# With fewer runs than this on either side, even a large difference can hide behind chance.
_ENOUGH_RUNS = 20
_TOO_FEW = "There are too few runs to tell."


class Figures(NamedTuple):
    """The figures of a version's real runs, each with its sub-agents."""

    runs: int
    turns: int
    failed: int
    cost: float | None
    # For each tool, the number of runs in which it failed.
    failing: Counter[str]
    # The number of runs in which a request got no whole answer.
    with_failed_request: int = 0


def figures_of(runs: Sequence[Summary], families: Families, prices: Prices) -> Figures:
    """Trials, replays and stand-ins are left out. So are forks, which repeat their parent."""
    real = [[run, *families.descendants(run.id)] for run in runs if run.is_use and not run.is_fork]
    members = [run for family in real for run in family]
    failing: Counter[str] = Counter()
    for family in real:
        failing.update({failure.tool for run in family for failure in run.failures})
    turns = sum(run.turns for run in members)
    failed = sum(failure.times for run in members for failure in run.failures)
    # Hosts cut their own warm-ups short, which is no problem of the run.
    with_failed_request = sum(
        any(has_failed_request(run) and kind_of(run) != "warm-up" for run in family)
        for family in real
    )
    cost = cost_of_all(members, prices)
    return Figures(len(real), turns, failed, cost, failing, with_failed_request)


def _chance(tool: str, now: Figures, before: Figures) -> float:
    """How often chance alone would put the tool's two rates this far apart, either way."""
    one, other = (now.failing[tool], now.runs), (before.failing[tool], before.runs)
    return min(2 * chance_of_so_few(*one, *other), 2 * chance_of_so_few(*other, *one), 1)


def _for_each_run(figures: Figures) -> tuple[str, str, str]:
    return (
        "cost unknown" if figures.cost is None else dollars(figures.cost / figures.runs),
        f"{figures.turns / figures.runs:.1f}",
        f"{figures.failed / figures.runs:.2f}",
    )


def comparison(now: Figures, before: Figures | None, subject: str) -> str:
    """A few lines on a version. `subject` names what changed since the version `before`."""
    if not now.runs:
        return "" if before is None else _TOO_FEW
    cost, turns, failed = _for_each_run(now)
    if before is None or not before.runs:
        text = f"Per run: {cost}, {turns} turns, {failed} failed calls."
        return text if before is None else f"{text}\nThe version before has no real run. {_TOO_FEW}"
    old_cost, old_turns, old_failed = _for_each_run(before)
    if now.cost is not None or before.cost is not None:
        cost += f" (was {old_cost})"
    return (
        f"Since {subject} changed, {_failures(now, before)}\n{_failed_requests(now, before)}"
        f"Per run: {cost}, {turns} turns ({old_turns}), {failed} failed calls ({old_failed})."
    )


def _failed_requests(now: Figures, before: Figures) -> str:
    """A line on the runs that got no whole answer, if any. Such a run may fail in no tool."""
    if not (now.with_failed_request or before.with_failed_request):
        return ""
    return (
        f"An answer was cut off, blocked or an error in {now.with_failed_request:,} of "
        f"{count(now.runs, 'run')}, from {before.with_failed_request:,} of {before.runs:,}.\n"
    )


def _failures(now: Figures, before: Figures) -> str:
    """The tool whose failures changed most surely, and whether that can be told from chance."""
    tools = sorted(now.failing | before.failing)
    runs = count(now.runs, "run")
    has_enough = min(now.runs, before.runs) >= _ENOUGH_RUNS
    if not tools:
        text = f"no tool failed in {runs}, as in {before.runs:,} before."
        return text if has_enough else f"{text}\n{_TOO_FEW}"

    def doubt(tool: str) -> tuple[float, float]:
        difference = now.failing[tool] / now.runs - before.failing[tool] / before.runs
        return _chance(tool, now, before), -abs(difference)

    tool = min(tools, key=doubt)
    text = (
        f"{tool} failed in {now.failing[tool]:,} of {runs}, "
        f"from {before.failing[tool]:,} of {before.runs:,}."
    )
    # Among several tools, the one that stands out most is more likely to do so by chance.
    if _chance(tool, now, before) * len(tools) < _SIGNIFICANT:
        return f"{text}\nThat is unlikely to be chance."
    return f"{text}\nThat may be chance." if has_enough else f"{text}\n{_TOO_FEW}"
