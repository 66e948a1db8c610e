"""Summaries of runs: the figures that a listing needs, without the text."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from shelfscope.base.errors import AxError
from shelfscope.base.findings import Finding
from shelfscope.base.redaction import Redactor
from shelfscope.base.text import clip, size
from shelfscope.prompts.response import Billing, Tokens
from shelfscope.runs.abandoned_calls import abandoned_calls
from shelfscope.runs.failure_messages import failure_message
from shelfscope.runs.failure_series import has_repeated_failure
from shelfscope.runs.grouping import Grouping
from shelfscope.runs.model import (
    ANY_AGENT,
    Answerer,
    Call,
    CallResult,
    Event,
    EventKind,
    Run,
    Turn,
    answer_text,
)
from shelfscope.runs.stop_reasons import stop_codes

# Times are kept by the quarter of an hour, because a day starts at one in every time zone.
_PERIOD_SECONDS = 900
_HOUR = 3600
# So many characters of a provider's error are kept.
_ERROR_LENGTH = 80


class Use(NamedTuple):
    """How often a run made one kind of call. `tool` is empty if the user ran a skill by name."""

    tool: str
    reaches: str | None
    times: int
    last: float
    failed: int = 0


class Spend(NamedTuple):
    """The tokens of a run's turns that have the same prices, in one quarter of an hour."""

    # The start of the quarter of an hour, in Unix seconds.
    period: int
    model: str
    is_hour_cache: bool
    answered_by: str
    # As in `Turn`.
    answering_model: str
    upstream: str
    billing: Billing | None
    # Each turn's tokens, the smallest prompt first. A prompt's size decides its tier of prices.
    turns: list[Tokens]


SpendKey = tuple[int, str, bool, str, str, str, Billing | None]


class Activity(NamedTuple):
    """What one model did in a run, in the quarter of an hour that starts at `period`."""

    period: int
    model: str
    turns: int
    calls: int
    failed: int


class Failure(NamedTuple):
    """How often a tool failed with one message, which is short and has no paths or numbers."""

    tool: str
    message: str
    times: int


class Summary(NamedTuple):
    """One run in a listing. `group` is what must be read to open it: a file or a ledger folder."""

    id: str
    source: str
    file: str
    group: str
    started: float
    # When its last turn was asked for, in Unix seconds.
    last_active: float
    about: str
    # As in `Run`.
    asks: list[str]
    mode: str | None
    workspace: str | None
    parent: str | None
    parent_call: str
    turns: int
    tokens: Tokens
    results: dict[str, int]
    verified: bool
    passed_over: dict[str, int]
    uses: list[Use]
    turn_ids: list[str]
    # The host that it ran in, or else its source.
    agent: str
    session: str
    answered_by: str
    # The tokens of its first answered turn, by which a second record of it is recognised.
    first_tokens: int
    is_fork: bool
    is_side_request: bool
    spends: list[Spend]
    # For an agent that is no host, the size of each tool that it offered.
    tools: dict[str, int]
    # The recorded command's name and script.
    program: str
    # The codes of the findings that need no analysis, such as a provider's error.
    problems: list[str]
    # The last error from the provider, short and without secrets.
    error: str
    activity: list[Activity]
    failures: list[Failure]
    # For a trial, when each of its requests was sent, in Unix seconds.
    trial_times: list[float]

    @property
    def identity(self) -> tuple[str, str]:
        return self.id, self.file

    @property
    def is_use(self) -> bool:
        """False if a stand-in or a replay answered, or if the run was one of our own trials."""
        return self.answered_by in (Answerer.PROVIDER, Answerer.SCRIPTED)

    @property
    def calls(self) -> int:
        return sum(self.results.values())


class FileSummary(NamedTuple):
    """What a listing needs of one group. `is_known` is false if no reader recognised it."""

    runs: list[Summary]
    problems: list[Finding]
    is_known: bool = True


def _period(run: Run, time_ms: float | None) -> int:
    """The start of the quarter of an hour of `time_ms`, or else of the run's start."""
    seconds = time_ms / 1000 if time_ms and 0 < time_ms < 1e13 else run.started
    return int(seconds) // _PERIOD_SECONDS * _PERIOD_SECONDS


def spend_key(run: Run, turn: Turn) -> SpendKey:
    """All that decides a turn's cost, but for its tokens. These are the first fields of a Spend."""
    billing, is_hour_cache = turn.billing, turn.cache_life == _HOUR
    if billing and billing.is_hour_cache is not None:
        is_hour_cache = billing.is_hour_cache
    return (
        _period(run, turn.time_ms),
        turn.model,
        is_hour_cache,
        turn.answered_by,
        turn.answering_model,
        turn.upstream,
        billing,
    )


def _failure_keys(run: Run, calls: Sequence[Call]) -> list[tuple[str, str] | None]:
    """The tool and the message of each call that failed, and None for each other call."""
    keys: list[tuple[str, str] | None] = [None] * len(calls)
    failed = [n for n, call in enumerate(calls) if call.result is CallResult.FAILED]
    answers: list[object] = [None] * len(failed)
    # A damaged answer must not cost the whole listing. Opening the run reports it.
    with contextlib.suppress(AxError):
        answers = run.fetch([calls[n].answered_at for n in failed]) if failed else []
    for n, answer in zip(failed, answers, strict=True):
        keys[n] = calls[n].name, failure_message(answer_text(answer or ""))
    return keys


def _paid_tokens(turns: Sequence[Turn]) -> tuple[list[Tokens], Tokens]:
    """The tokens of the turns that record any, the smallest prompt first; and their total."""
    each = sorted([turn.tokens for turn in turns if any(turn.tokens)], key=attrgetter("sent"))
    return each, Tokens.total(each)


def _tools(run: Run) -> dict[str, int]:
    turns = (*run.turns[:1], *run.turns[-1:]) if (run.host or run.source) in ANY_AGENT else ()
    return {tool.name: size(tool.text) for turn in turns for tool in run.tools_at(turn) or ()}


class Summariser:
    """Summarises one run again and again as it grows, and looks only at what is new in it."""

    def __init__(self) -> None:
        self._turns = Grouping[Turn, SpendKey]()
        self._tokens: dict[SpendKey, tuple[list[Tokens], Tokens]] = {}
        # By the tool, what it reaches, the result, the fault, and whether it is unresolved.
        self._calls = Grouping[Call, tuple[str, str | None, CallResult, str, bool]]()
        # By the period, the model, and the result.
        self._calls_in_time = Grouping[Call, tuple[int, str, CallResult]]()
        self._failures = Grouping[Call, tuple[str, str]]()
        self._errors = Grouping[Event, EventKind]()
        self._has_repeated_failure = False

    def _take_in(self, run: Run) -> None:
        """Bring the groups up to date with `run`."""

        def time_key(call: Call) -> tuple[int, str, CallResult]:
            turn = run.turns[call.turn] if 0 <= call.turn < len(run.turns) else Turn("", 0)
            return _period(run, turn.time_ms or call.time_ms), turn.model, call.result

        for key in self._turns.update(run.turns, lambda new: [spend_key(run, t) for t in new]):
            self._tokens[key] = _paid_tokens(self._turns.groups.get(key, ()))
        call_key = attrgetter("name", "reaches", "result", "fault", "is_unresolved")
        self._calls.update(run.calls, lambda new: map(call_key, new))
        self._calls_in_time.update(run.calls, lambda new: map(time_key, new))
        if self._failures.update(run.calls, lambda new: _failure_keys(run, new)):
            # A damaged call must not cost the whole listing. Opening the run reports it.
            with contextlib.suppress(AxError):
                self._has_repeated_failure = has_repeated_failure(run)
        self._errors.update(
            run.events, lambda new: [e.kind if e.kind is EventKind.ERROR else None for e in new]
        )

    def _spends(self) -> list[Spend]:
        spends = [Spend(*key, each) for key, (each, _) in self._tokens.items() if each]
        return sorted(spends, key=attrgetter("period", "model", "is_hour_cache", "answered_by"))

    def _results(self) -> dict[str, int]:
        results: Counter[str] = Counter()
        for (_, _, result, _, _), calls in self._calls.groups.items():
            results[str(result)] += len(calls)
        return dict(results)

    def _uses(self, run: Run) -> list[Use]:
        """The run's uses of tools and skills. A refused call never ran, so it is not a use."""
        uses: dict[tuple[str, str | None], Use] = {}

        def add(tool: str, reaches: str | None, times: int, failed: int, ms: float | None) -> None:
            use = uses.get((tool, reaches), Use(tool, reaches, 0, 0))
            last = max(use.last, ms / 1000 if ms else run.started)
            uses[tool, reaches] = Use(tool, reaches, use.times + times, last, use.failed + failed)

        for (name, reaches, result, _, is_unresolved), calls in self._calls.groups.items():
            if result is not CallResult.REFUSED and not is_unresolved:
                failed = len(calls) if result is CallResult.FAILED else 0
                add(name, reaches, len(calls), failed, calls[-1].time_ms)
        for skill, time_ms in run.invoked:
            add("", skill, 1, 0, time_ms)
        return list(uses.values())

    def _activity(self) -> list[Activity]:
        turns: Counter[tuple[int, str]] = Counter()
        calls: Counter[tuple[int, str]] = Counter()
        failed: Counter[tuple[int, str]] = Counter()
        for (period, model, *_), some_turns in self._turns.groups.items():
            turns[period, model] += len(some_turns)
        for (period, model, result), some_calls in self._calls_in_time.groups.items():
            calls[period, model] += len(some_calls)
            if result is CallResult.FAILED:
                failed[period, model] += len(some_calls)
        return [Activity(*key, turns[key], calls[key], failed[key]) for key in turns | calls]

    def _last_error(self) -> str:
        errors = self._errors.groups.get(EventKind.ERROR)
        if not errors:
            return ""
        return clip(" ".join(Redactor()(errors[-1].text).split()), _ERROR_LENGTH)

    def _problems(self, run: Run) -> list[str]:
        # A listing does not check requests, and their findings are those with a pointer.
        codes = {problem.code for problem in run.problems if problem.pointer is None}
        codes.update(fault for _, _, _, fault, _ in self._calls.groups if fault)
        if self._errors.groups:
            codes.add("provider-error")
        codes.update(stop_codes(run.turns))
        if any(map(attrgetter("has_lost_system"), run.turns)):
            codes.add("system-lost")
        if any(map(attrgetter("repeated_size"), run.turns)):
            codes.add("history-repeated")
        if any(billing and billing.estimate for *_, billing in self._turns.groups):
            codes.add("no-usage")
        if run.second_results:
            codes.add("duplicate-result")
        if run.orphans:
            codes.add("orphan-result")
        if self._has_repeated_failure:
            codes.add("repeated-failure")
        groups = self._calls.groups.items()
        waiting = [c for key, calls in groups if key[2] is CallResult.UNANSWERED for c in calls]
        if abandoned_calls(run, waiting):
            codes.add("unanswered-call")
        return sorted(codes)

    def summarise(self, run: Run, group: str) -> Summary:
        """The figures of `run` that a listing needs."""
        self._take_in(run)
        return Summary(
            id=run.id,
            source=run.source,
            file=run.file,
            group=group,
            started=run.started,
            last_active=_last_active(run),
            about=run.about,
            asks=list(run.asks),
            mode=run.mode,
            workspace=run.workspace,
            parent=run.parent,
            parent_call=run.parent_call,
            turns=len(run.turns),
            tokens=Tokens.total(total for _, total in self._tokens.values()),
            results=self._results(),
            verified=run.verified,
            passed_over=dict(run.passed_over),
            uses=self._uses(run),
            turn_ids=list(filter(None, map(attrgetter("id"), run.turns))),
            is_fork=run.is_fork,
            trial_times=_trial_times(run),
            is_side_request=run.is_side_request,
            spends=self._spends(),
            program=run.program,
            problems=self._problems(run),
            error=self._last_error(),
            activity=self._activity(),
            failures=[Failure(*key, len(calls)) for key, calls in self._failures.groups.items()],
            tools=_tools(run),
            agent=run.host or run.source,
            session=run.session,
            answered_by=run.answered_by,
            first_tokens=next((turn.tokens.sent for turn in run.turns if turn.tokens.sent), 0),
        )


def summarise(run: Run, group: str) -> Summary:
    """The figures of `run` that a listing needs."""
    return Summariser().summarise(run, group)


def _last_active(run: Run) -> float:
    times = (turn.time_ms for turn in reversed(run.turns))
    return max(run.started, next((ms / 1000 for ms in times if ms and 0 < ms < 1e13), 0))


def _trial_times(run: Run) -> list[float]:
    if run.answered_by != Answerer.TRIAL:
        return []
    return [turn.time_ms / 1000 for turn in run.turns if turn.time_ms]
