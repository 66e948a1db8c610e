"""The table of runs: one row for each run that a person started, with the rest folded into it."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from shelfscope.analysis.listing.titles import titles_of
from shelfscope.analysis.runs.money import cost_of_all
from shelfscope.prompts.prices import Prices, dollars
from shelfscope.runs.model import Answerer, CallResult
from shelfscope.runs.summary import Summary

SORT_KEYS = ("started", "cost", "turns")
# What Claude Code tells the sub-agents that it starts only to fill the cache.
_WARM_UP = "warmup"
# The problems that ended an answer. They come before the failed calls in a row.
_ENDINGS = {"cut-off": "cut off", "blocked": "blocked"}
# A row has a message or a count in place of these codes.
_SAID_OTHERWISE = ("provider-error", "repeated-failure", "unanswered-call")


class RunRow(NamedTuple):
    """One line of a listing. Its cost and problems include those of its sub-agents."""

    run: Summary
    title: str
    # Its sub-agents, side requests, warm-ups, forks and trials, oldest first.
    folded: list[Summary]
    cost: float | None
    # The codes of findings.
    problems: list[str]
    # What went wrong, such as "issue_refund failed". It is empty if nothing is known to have.
    problems_text: str
    agent: str
    # The run and those of the folded runs whose cost is in the row's. Forks and trials are not.
    counted: Sequence[Summary] = ()

    @property
    def cost_text(self) -> str:
        """The cost, or a question mark for an unknown price. A dash means that it has no tokens."""
        return dollars(self.cost) if self.run.spends or self.cost else "-"


def agent_of(run: Summary) -> str:
    """The host that the run ran in, or else the recorded program, or else its source."""
    if run.agent != run.source or not run.program:
        return run.agent
    return run.program.split()[-1].rpartition("/")[2]


def kind_of(run: Summary) -> str:
    """What a run that is folded away is, such as "fork". It is empty for an ordinary run."""
    if run.answered_by == Answerer.TRIAL:
        return "trial"
    if run.about.lower() == _WARM_UP:
        return "warm-up"
    if run.is_fork:
        return "fork"
    if run.is_side_request:
        return "side request"
    return "sub-agent" if run.parent else ""


def rows_of(
    runs: Sequence[Summary],
    prices: Prices,
    unfolded: bool = False,
    titles: Mapping[tuple[str, str], str] | None = None,
) -> list[RunRow]:
    """The rows of `runs`, in their order. With `unfolded`, each run has a row of its own.

    Otherwise a run is folded into the row of the run that it came from. A trial or a warm-up that
    came from none of `runs` is left out, unless there is nothing else to list. A caller that has
    filtered the runs passes the `titles` of all of them, which then do not depend on the filter.
    """
    if titles is None:
        titles = titles_of(runs)
    if unfolded:
        return [_row([run], [], titles.get(run.identity, run.about), prices) for run in runs]
    parents = _parents(runs)
    heads = []
    folded: dict[tuple[str, str], list[Summary]] = defaultdict(list)
    helpers: dict[tuple[str, str], list[Summary]] = defaultdict(list)
    for run in runs:
        *steps, head = _ancestry(run, parents)
        if not steps:
            heads.append(run)
            continue
        folded[head.identity].append(run)
        if not any(map(_is_paid_apart, steps)):
            helpers[head.identity].append(run)
    wanted = [run for run in heads if kind_of(run) not in ("trial", "warm-up")]
    return [
        _row(
            [run, *helpers.get(run.identity, ())],
            sorted(folded.get(run.identity, ()), key=lambda each: each.started),
            titles.get(run.identity, run.about),
            prices,
        )
        for run in wanted or heads
    ]


def whole_families(chosen: Iterable[Summary], runs: Sequence[Summary]) -> list[Summary]:
    """The `chosen` among `runs`, with the rest of each one's row: its parents and sub-agents."""
    parents = _parents(runs)

    def head_of(run: Summary) -> tuple[str, str]:
        line = _ancestry(run, parents)
        return next((each for each in line if _is_paid_apart(each)), line[-1]).identity

    heads = {head_of(run) for run in chosen}
    return [run for run in runs if head_of(run) in heads]


def _is_paid_apart(run: Summary) -> bool:
    """Whether the run is an experiment on its parent, and no part of the parent's work."""
    return run.is_fork or run.answered_by == Answerer.TRIAL


def _parents(runs: Sequence[Summary]) -> dict[tuple[str, str], Summary]:
    """Each run's parent, by the run's identity. Of runs with one id, it is that of its own file."""
    by_id = {run.id: run for run in reversed(runs)}
    by_identity = {run.identity: run for run in runs}
    return {
        run.identity: by_identity.get((run.parent, run.file), by_id[run.parent])
        for run in runs
        if run.parent and run.parent in by_id
    }


def _ancestry(run: Summary, parents: Mapping[tuple[str, str], Summary]) -> list[Summary]:
    """The run, its parent, and so on. Damaged records that name each other stand alone."""
    line = [run]
    seen = {run.id}
    while parent := parents.get(line[-1].identity):
        if parent.id in seen:
            return [run]
        seen.add(parent.id)
        line.append(parent)
    return line


def _row(counted: list[Summary], folded: list[Summary], title: str, prices: Prices) -> RunRow:
    """The row of the first of `counted`. The others are its sub-agents and side requests."""
    run = counted[0]
    cost = cost_of_all(counted, prices)
    # Hosts cut their own warm-ups short, which is no problem of the run.
    working = [run, *(each for each in counted[1:] if kind_of(each) != "warm-up")]
    codes = sorted({code for each in working for code in each.problems})
    problems_text = _problems_text(working, codes)
    return RunRow(run, title, folded, cost, codes, problems_text, agent_of(run), counted)


def _problems_text(runs: Sequence[Summary], codes: Sequence[str]) -> str:
    """What went wrong in a run and its sub-agents, the gravest first."""
    parts = [words for code, words in _ENDINGS.items() if code in codes]
    if "provider-error" in codes:
        parts.insert(0, next((run.error for run in runs if run.error), "provider error"))
    failed: Counter[str] = Counter()
    for run in runs:
        for failure in run.failures:
            failed[failure.tool] += failure.times
    parts += [_times(f"{tool} failed", times) for tool, times in failed.most_common()]
    parts += [code for code in codes if code not in _ENDINGS and code not in _SAID_OTHERWISE]
    if refused := sum(run.results.get(CallResult.REFUSED, 0) for run in runs):
        parts.append(f"{refused:,} refused")
    # A trial stops at the model's pick, so its calls are not meant to be answered.
    real = [run for run in runs if run.answered_by != Answerer.TRIAL]
    if unanswered := sum(run.results.get(CallResult.UNANSWERED, 0) for run in real):
        parts.append(f"{unanswered:,} unanswered")
    return ", ".join(parts)


def _times(text: str, times: int) -> str:
    return text if times == 1 else f"{text} \N{MULTIPLICATION SIGN}{times:,}"


def sorted_rows(rows: Iterable[RunRow], key: str) -> list[RunRow]:
    """The rows by one of SORT_KEYS: the newest, dearest or longest first. Ties go newest first."""
    newest_first = sorted(rows, key=lambda row: row.run.started, reverse=True)
    if key == "cost":
        return sorted(newest_first, key=lambda row: (row.cost is None, -(row.cost or 0)))
    if key == "turns":
        return sorted(newest_first, key=lambda row: -row.run.turns)
    return newest_first


def date_text(started: float, now: float | None = None) -> str:
    """A local time such as "Dec 29 14:02". One of another year is such as "Dec 29 2024"."""
    then = time.localtime(started)
    is_this_year = then.tm_year == time.localtime(now).tm_year
    return time.strftime("%b %d %H:%M" if is_this_year else "%b %d %Y", then)
