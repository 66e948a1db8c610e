"""Totals of many runs by day, week, project, agent, model, tool, skill or failure.

They come from the runs' summaries alone, so no run is opened.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

from shelfscope.analysis.runs.money import spend_cost
from shelfscope.prompts.prices import Prices, total_cost
from shelfscope.runs.library.families import Families
from shelfscope.runs.summary import Activity, Spend, Summary

GROUPINGS = ("day", "week", "project", "agent", "model", "tool", "skill", "failure", "prompt")
# These count calls. A run is in the row of each tool, skill or failure that it has.
GROUPINGS_OF_CALLS = ("tool", "skill", "failure")
_EIGHTHS = " ▏▎▍▌▋▊▉"


class GroupRow(NamedTuple):
    """One group and its totals. A sub-agent's figures count, but `runs` has only its parent."""

    key: str
    runs: list[Summary]
    turns: int
    calls: int
    failed: int
    cost: float | None
    # For a version of the prompt: what differs from the version before, and how the two compare.
    change: str = ""
    note: str = ""


@dataclass
class _Tally:
    """A group's totals while they are added up."""

    runs: dict[tuple[str, str], Summary] = field(default_factory=dict)
    turns: int = 0
    calls: int = 0
    failed: int = 0
    costs: list[float | None] = field(default_factory=list)


def group_runs(
    runs: Iterable[Summary],
    by: str,
    prices: Prices,
    since: float | None = None,
    until: float | None = None,
) -> list[GroupRow]:
    """The rows of one of the GROUPINGS. Turns before `since`, or from `until` on, are left out."""
    families = Families(runs)
    owners = {
        child.identity: run for run in families.top_level for child in families.descendants(run.id)
    }
    start = -math.inf if since is None else since
    end = math.inf if until is None else until
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    for run in families.runs:
        owner = owners.get(run.identity, run)
        activity = [part for part in run.activity if start - 900 < part.period < end]
        spends = [part for part in run.spends if start - 900 < part.period < end]
        if by in GROUPINGS_OF_CALLS:
            for key, calls, failed in _calls_of(run, by):
                tally = tallies[key]
                tally.runs[owner.identity] = owner
                tally.calls += calls
                tally.failed += failed
            continue
        key_of = _key_function(by, owner)
        for part in activity:
            tally = tallies[key_of(part)]
            tally.runs[owner.identity] = owner
            tally.turns += part.turns
            tally.calls += part.calls
            tally.failed += part.failed
        for spend in spends:
            tallies[key_of(spend)].costs.append(spend_cost(spend, prices))
    return [
        GroupRow(key, list(t.runs.values()), t.turns, t.calls, t.failed, total_cost(t.costs))
        for key, t in sorted(tallies.items())
    ]


def _key_function(by: str, owner: Summary) -> Callable[[Activity | Spend], str]:
    def key_of(part: Activity | Spend) -> str:
        day = date.fromtimestamp(part.period)
        if by == "day":
            return day.isoformat()
        if by == "week":
            return (day - timedelta(day.isoweekday() % 7)).isoformat()
        if by == "model":
            return part.model
        return (owner.workspace or "") if by == "project" else owner.agent

    return key_of


def _calls_of(run: Summary, by: str) -> Iterator[tuple[str, int, int]]:
    if by == "failure":
        for failure in run.failures:
            yield f"{failure.tool}: {failure.message}", failure.times, failure.times
        return
    for use in run.uses:
        if key := use.tool if by == "tool" else use.reaches:
            yield key, use.times, use.failed


def bar(row: GroupRow, rows: Sequence[GroupRow], width: int) -> str:
    """A bar for the row's cost beside the largest."""
    largest = max(other.cost or 0 for other in rows)
    full, rest = divmod(round((row.cost or 0) / (largest or 1) * width * 8), 8)
    return ("█" * full + _EIGHTHS[rest]).rstrip()
