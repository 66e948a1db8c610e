"""Chooses runs by their time, their tools and whether something failed in them."""

import math

from shelfscope.runs.model import CallResult
from shelfscope.runs.summary import Summary

# A summary keeps the times of its turns by the quarter of an hour.
_PERIOD_SECONDS = 900
# The findings that mean that a request got no whole answer.
_FAILED_ANSWERS = frozenset({"provider-error", "cut-off", "blocked"})


def was_active(run: Summary, since: float | None, until: float | None) -> bool:
    """Whether the run started, or had a turn, from `since` on and before `until`."""
    start = -math.inf if since is None else since
    end = math.inf if until is None else until
    if run.started >= start:
        return run.started < end
    if run.last_active < start:
        return False
    return any(start - _PERIOD_SECONDS < part.period < end for part in run.activity)


def crosses_limit(run: Summary, since: float | None, until: float | None) -> bool:
    """Whether the run started before `since`, or had a turn from `until` on."""
    if since is not None and run.started < since:
        return True
    return until is not None and run.last_active >= until


def has_called(run: Summary, name: str) -> bool:
    """Whether the run called the tool or skill `name`. An MCP tool's own name is enough."""
    wanted = name.strip().casefold()
    for use in run.uses:
        tool = use.tool.casefold()
        if wanted in (tool, (use.reaches or "").casefold()) or tool.endswith(f"__{wanted}"):
            return True
    return False


def has_gone_wrong(run: Summary) -> bool:
    """Whether a call failed, the provider gave an error, or an answer was cut off or blocked."""
    return bool(run.results.get(CallResult.FAILED)) or has_failed_request(run)


def has_failed_request(run: Summary) -> bool:
    """Whether the provider gave an error, or an answer was cut off or blocked."""
    return not _FAILED_ANSWERS.isdisjoint(run.problems)
