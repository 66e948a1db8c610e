"""Totals of many runs by day, week, project, agent, model, tool, skill, failure or prompt.

They come from the runs' summaries. Only the versions of a prompt need the records themselves.
"""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import NamedTuple

from shelfscope.analysis.listing.rows import agent_of
from shelfscope.analysis.runs.money import spend_cost
from shelfscope.prompts.bill import bar
from shelfscope.prompts.prices import Prices, dollars
from shelfscope.runs.asks import SESSION_COMMANDS
from shelfscope.runs.failure_messages import without_names
from shelfscope.runs.library.families import Families
from shelfscope.runs.summary import Summary, Use

GROUPINGS = ("day", "week", "project", "agent", "model", "tool", "skill", "failure", "prompt")
# These count calls. A run is in the row of each tool, skill or failure that it has.
GROUPINGS_OF_CALLS = ("tool", "skill", "failure")
# A limit in time does not cut a run in these.
GROUPINGS_OF_WHOLE_RUNS = (*GROUPINGS_OF_CALLS, "prompt")
# A summary keeps the times of its turns by the quarter of an hour.
_PERIOD_SECONDS = 900
# The Catalog's tool that calls another one, and the hosts' tools that start a sub-agent.
_TOOLS_OF_OTHER_TARGETS = frozenset({"call", "agent", "task", "spawn_agent", "invoke_agent"})


class GroupRow(NamedTuple):
    """One group and its totals. A sub-agent's figures count, but `runs` has only its parent.

    For a tool, a skill or a failure, `calls` and `failed` are its own, and `turns` and `cost` are
    those of its runs.
    """

    key: str
    # Newest first.
    runs: list[Summary]
    turns: int
    calls: int
    failed: int
    # What the turns with a known price cost. It is None if there are none.
    cost: float | None
    has_unpriced_turns: bool = False
    # Its size beside the largest group's, from 0 to 1.
    share: float = 0
    # For a version of the prompt: what differs from the version before, and how the two compare.
    change: str = ""
    note: str = ""

    @property
    def cost_text(self) -> str:
        """The cost, with a plus sign if it lacks some turns. A dash means that none has tokens."""
        if self.cost is None:
            return "?" if self.has_unpriced_turns else "-"
        return dollars(self.cost) + ("+" if self.has_unpriced_turns else "")

    def bar(self, width: int) -> str:
        """A bar that fills `width` columns for the largest group."""
        return bar(math.ceil(self.share * 1000), 1000, width)


@dataclass
class _Tally:
    """Totals while they are added up."""

    runs: dict[tuple[str, str], Summary] = field(default_factory=dict)
    turns: int = 0
    calls: int = 0
    failed: int = 0
    # None stands for turns of an unknown price.
    costs: list[float | None] = field(default_factory=list)

    def add(self, other: "_Tally") -> None:
        self.runs |= other.runs
        self.turns += other.turns
        self.calls += other.calls
        self.failed += other.failed
        self.costs += other.costs

    def row(self, key: str) -> GroupRow:
        runs = sorted(self.runs.values(), key=lambda run: run.started, reverse=True)
        known = [cost for cost in self.costs if cost is not None]
        cost = math.fsum(known) if known else None
        return GroupRow(key, runs, self.turns, self.calls, self.failed, cost, None in self.costs)


def group_runs(
    runs: Iterable[Summary],
    by: str,
    prices: Prices,
    since: float | None = None,
    until: float | None = None,
    folder: str = os.curdir,
    with_git: bool = False,
) -> list[GroupRow]:
    """The rows of one of the GROUPINGS: days, weeks and versions in order, others largest first.

    Turns before `since`, or from `until` on, are left out, except in the GROUPINGS_OF_WHOLE_RUNS.
    `folder` and `with_git` are as for `version_rows`.
    """
    families = Families({run.identity: run for run in runs}.values())
    if by == "prompt":
        return _with_shares(_version_rows(families, prices, folder, with_git), by)
    start = -math.inf if since is None else since - _PERIOD_SECONDS
    end = math.inf if until is None else until
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    failure_keys = _failure_keys(families.runs) if by == "failure" else {}
    for family in _members(families):
        if by in GROUPINGS_OF_CALLS:
            calls = [each for run in family for each in _calls_of(run, by, failure_keys)]
            _add_calls(tallies, family, calls, prices)
            continue
        for (period, model), part in _parts(family, prices).items():
            # A run with no turns has no model.
            if start < period < end and (part.turns or part.calls or by != "model"):
                tallies[_key(by, family[0], period, model)].add(part)
    rows = _with_shares([tally.row(key) for key, tally in sorted(tallies.items())], by)
    return rows if by in ("day", "week") else sorted(rows, key=lambda row: -row.share)


def total_of(rows: Sequence[GroupRow], by: str) -> GroupRow:
    """The sum of the rows, with each run once. Rows that share runs have no total turns or cost."""
    total = _Tally()
    for row in rows:
        total.add(_Tally({run.identity: run for run in row.runs}, 0, row.calls, row.failed))
        if by not in GROUPINGS_OF_CALLS:
            total.turns += row.turns
            total.costs += [row.cost] if row.cost is not None else []
            total.costs += [None] if row.has_unpriced_turns else []
    return total.row("Total")


def _members(families: Families) -> Iterator[list[Summary]]:
    """Each top-level run, followed by its sub-agents and side requests. No run comes twice."""
    left = {run.identity: run for run in families.runs}
    # Damaged records can name each other as parents, so that none of them is at the top.
    for head in (*families.top_level, *families.runs):
        if head.identity in left:
            family = head, *families.descendants(head.id)
            yield [left.pop(run.identity) for run in family if run.identity in left]


def _parts(family: Sequence[Summary], prices: Prices) -> dict[tuple[int, str], _Tally]:
    """What a run and its sub-agents did, by the quarter of an hour and the model."""
    head = family[0]
    parts: dict[tuple[int, str], _Tally] = defaultdict(lambda: _Tally({head.identity: head}))
    for run in family:
        for activity in run.activity:
            part = parts[activity.period, activity.model]
            part.turns += activity.turns
            part.calls += activity.calls
            part.failed += activity.failed
        for spend in run.spends:
            parts[spend.period, spend.model].costs.append(spend_cost(spend, prices))
    start = int(head.started) // _PERIOD_SECONDS * _PERIOD_SECONDS
    return parts or {(start, ""): _Tally({head.identity: head})}


def _whole(families: Iterable[Sequence[Summary]], prices: Prices) -> _Tally:
    """All that some runs and their sub-agents did."""
    whole = _Tally()
    for family in families:
        for part in _parts(family, prices).values():
            whole.add(part)
    return whole


def _key(by: str, head: Summary, period: int, model: str) -> str:
    if by == "model":
        return model or "(model not recorded)"
    if by == "project":
        return head.workspace or "(folder not recorded)"
    if by == "agent":
        return agent_of(head)
    day = date.fromtimestamp(period)
    if by == "week":
        # A week starts on Sunday, as ccusage's does.
        day -= timedelta(day.isoweekday() % 7)
    return day.isoformat()


def _add_calls(
    tallies: dict[str, _Tally],
    family: Sequence[Summary],
    calls: Iterable[tuple[str, int, int]],
    prices: Prices,
) -> None:
    """Add a run's calls to their groups, and its turns and cost once to each of those."""
    keys = set()
    for key, times, failed in calls:
        keys.add(key)
        tallies[key].calls += times
        tallies[key].failed += failed
    if keys:
        whole = replace(_whole([family], prices), calls=0, failed=0)
        for key in keys:
            tallies[key].add(whole)


def _failure_keys(runs: Iterable[Summary]) -> dict[tuple[str, str], str]:
    """The key of each tool's each message. Messages that differ only in a name share one."""
    messages: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        for failure in run.failures:
            messages[failure.tool].add(failure.message)
    keys: dict[tuple[str, str], str] = {}
    for tool, own in messages.items():
        merged = without_names(own)
        keys |= {(tool, m): f"{tool}: {merged.get(m, m) or '(no message)'}" for m in own}
    return keys


def _calls_of(
    run: Summary, by: str, failure_keys: Mapping[tuple[str, str], str]
) -> Iterator[tuple[str, int, int]]:
    """Each key that the run has, with its number of calls and of those that failed."""
    if by == "failure":
        for tool, message, times in run.failures:
            yield failure_keys[tool, message], times, times
        return
    for use in run.uses:
        if key := use.tool if by == "tool" else _skill_of(use):
            yield key, use.times, use.failed


def _skill_of(use: Use) -> str:
    """The skill that a use opened. It is empty if it opened a tool, an agent or another file."""
    tool, target = use.tool.rpartition("__")[2].lower(), use.reaches or ""
    if tool in _TOOLS_OF_OTHER_TARGETS or (not tool and target in SESSION_COMMANDS):
        return ""
    if tool != "read":
        return target
    # Any tool of this name has its path as its target, whether or not that is a skill.
    folder, _, name = target.rpartition("/")
    if name == "SKILL.md":
        return folder.rpartition("/")[2]
    return "" if folder or "." in name else name


def _version_rows(
    families: Families, prices: Prices, folder: str, with_git: bool
) -> list[GroupRow]:
    # It is slow to import, and no other grouping needs it.
    from shelfscope.analysis.listing.versions.rows import version_rows

    by_head = {family[0].identity: family for family in _members(families)}
    rows = []
    for version in version_rows(families, prices, folder, with_git):
        row = _whole((by_head[run.identity] for run in version.runs), prices).row(version.key)
        rows.append(row._replace(change=version.change, note=version.note))
    return rows


def _with_shares(rows: Sequence[GroupRow], by: str) -> list[GroupRow]:
    """The rows with their shares: of calls, or of the cost, or of turns if nothing has a cost."""
    sizes: list[float]
    if by in GROUPINGS_OF_CALLS:
        sizes = [row.calls for row in rows]
    elif any(row.cost for row in rows):
        sizes = [row.cost or 0 for row in rows]
    else:
        sizes = [row.turns for row in rows]
    largest = max(sizes, default=0) or 1
    return [row._replace(share=size / largest) for row, size in zip(rows, sizes, strict=True)]
