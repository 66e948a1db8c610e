"""Summaries of runs: the figures that a listing needs, without the text."""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from shelfscope.base.findings import Finding
from shelfscope.base.text import size
from shelfscope.prompts.response import Tokens
from shelfscope.runs.grouping import Grouping
from shelfscope.runs.model import ANY_AGENT, Answerer, Call, CallResult, Run, Turn

# Times are kept by the quarter of an hour, because a day starts at one in every time zone.
_PERIOD_SECONDS = 900
_HOUR = 3600


class Use(NamedTuple):
    """How often a run made one kind of call. `tool` is empty if the user ran a skill by name."""

    tool: str
    reaches: str | None
    times: int
    last: float
    failed: int = 0


class Spend(NamedTuple):
    """The tokens of a run's turns that have the same prices."""

    # The start of the quarter of an hour in which the run started, in Unix seconds.
    period: int
    model: str
    is_hour_cache: bool
    answered_by: str
    # Each turn's tokens, the smallest prompt first. A prompt's size decides its tier of prices.
    turns: list[Tokens]


class Summary(NamedTuple):
    """One run in a listing. `group` is what must be read to open it: a file or a ledger folder."""

    id: str
    source: str
    file: str
    group: str
    started: float
    about: str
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
    # The codes of the findings that need no analysis.
    problems: list[str]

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


def spend_key(run: Run, turn: Turn) -> tuple[int, str, bool, str]:
    """All that decides a turn's rates, but for its size. These are the first fields of a Spend."""
    period = int(run.started) // _PERIOD_SECONDS * _PERIOD_SECONDS
    return period, turn.model, turn.cache_life == _HOUR, turn.answered_by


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
        self._turns = Grouping[Turn, tuple[int, str, bool, str]]()
        self._tokens: dict[tuple[int, str, bool, str], tuple[list[Tokens], Tokens]] = {}
        # By the tool, what it reaches, the result, the fault, and whether it is unresolved.
        self._calls = Grouping[Call, tuple[str, str | None, CallResult, str, bool]]()

    def _take_in(self, run: Run) -> None:
        """Bring the groups up to date with `run`."""
        for key in self._turns.update(run.turns, lambda new: [spend_key(run, t) for t in new]):
            self._tokens[key] = _paid_tokens(self._turns.groups.get(key, ()))
        call_key = attrgetter("name", "reaches", "result", "fault", "is_unresolved")
        self._calls.update(run.calls, lambda new: map(call_key, new))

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

    def _problems(self, run: Run) -> list[str]:
        # A listing does not check requests, and their findings are those with a pointer.
        codes = {problem.code for problem in run.problems if problem.pointer is None}
        codes.update(fault for _, _, _, fault, _ in self._calls.groups if fault)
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
            about=run.about,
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
            is_side_request=run.is_side_request,
            spends=[Spend(*key, each) for key, (each, _) in sorted(self._tokens.items()) if each],
            program=run.program,
            problems=self._problems(run),
            tools=_tools(run),
            agent=run.host or run.source,
            session=run.session,
            answered_by=run.answered_by,
            first_tokens=next((turn.tokens.sent for turn in run.turns if turn.tokens.sent), 0),
        )


def summarise(run: Run, group: str) -> Summary:
    """The figures of `run` that a listing needs."""
    return Summariser().summarise(run, group)
