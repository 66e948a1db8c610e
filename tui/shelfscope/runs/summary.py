"""Summaries of runs: the figures that a listing needs, without the text."""

from collections import Counter, defaultdict
from typing import NamedTuple

from shelfscope.base.findings import Finding
from shelfscope.base.text import size
from shelfscope.prompts.prices import tier_of
from shelfscope.prompts.response import Tokens
from shelfscope.runs.model import ANY_AGENT, Answerer, CallResult, Run


class Use(NamedTuple):
    """How often a run made one kind of call. `tool` is empty if the user ran a skill by name."""

    tool: str
    reaches: str | None
    times: int
    last: float


class Spend(NamedTuple):
    """The tokens of all of a run's turns that have the same rates."""

    model: str
    tier: int
    is_hour_cache: bool
    tokens: Tokens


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


def _uses(run: Run) -> list[Use]:
    """A refused call never ran, so it is not a use."""
    times: dict[tuple[str, str | None], list[float | None]] = defaultdict(list)
    refused = CallResult.REFUSED
    for call in run.calls:
        if call.result is not refused and not call.is_unresolved:
            times[call.name, call.reaches].append(call.time_ms)
    for skill, time_ms in run.invoked:
        times["", skill].append(time_ms)
    return [
        Use(*key, len(each), each[-1] / 1000 if each[-1] else run.started)
        for key, each in times.items()
    ]


def _spends(run: Run) -> list[Spend]:
    groups = defaultdict(list)
    for turn in run.turns:
        if any(turn.tokens):
            groups[turn.model, tier_of(turn.tokens.sent), turn.cache_life == 3600].append(
                turn.tokens
            )
    return [Spend(*key, Tokens.total(each)) for key, each in groups.items()]


def _tools(run: Run) -> dict[str, int]:
    turns = (*run.turns[:1], *run.turns[-1:]) if (run.host or run.source) in ANY_AGENT else ()
    return {tool.name: size(tool.text) for turn in turns for tool in run.tools_at(turn) or ()}


def summarise(run: Run, group: str) -> Summary:
    """The figures of `run` that a listing needs."""
    results = Counter([call.result for call in run.calls])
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
        tokens=run.tokens,
        results={str(result): n for result, n in results.items()},
        verified=run.verified,
        passed_over=dict(run.passed_over),
        uses=_uses(run),
        turn_ids=[turn.id for turn in run.turns if turn.id],
        is_fork=run.is_fork,
        is_side_request=run.is_side_request,
        spends=_spends(run),
        tools=_tools(run),
        agent=run.host or run.source,
        session=run.session,
        answered_by=run.answered_by,
        first_tokens=next((turn.tokens.sent for turn in run.turns if turn.tokens.sent), 0),
    )
