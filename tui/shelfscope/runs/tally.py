"""A run that is read only for a listing. It keeps what a Summary counts, in the cheapest form."""

from collections import Counter
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Protocol

from shelfscope.runs.draft import Draft, RecordedResult
from shelfscope.runs.model import CallResult, Run, Tokens, Turn, reaches
from shelfscope.runs.summary import Summary, summarise, uses_of


class Used(Protocol):
    """Anything with the fields of Tokens."""

    @property
    def input(self) -> int: ...
    @property
    def output(self) -> int: ...
    @property
    def cache_read(self) -> int: ...
    @property
    def cache_write(self) -> int: ...


@dataclass(eq=False)
class Tally(Draft):
    """A reader may write to these directly, in place of calling `turn`, `ask` and `answer`.

    `made` has each call's name, what it reaches and its time, in milliseconds or in ISO 8601, in
    the order of `call_at`. `results` are by the call's id, and `used` by the turn's.
    """

    made: list[tuple[str, str | None, float | str | None]] = field(default_factory=list)
    results: dict[str, CallResult] = field(default_factory=dict)
    used: dict[str, Used] = field(default_factory=dict)

    def turn(self, turn: Turn) -> None:
        if not turn.id:
            super().turn(turn)
        elif turn.id not in self.used or turn.tokens.output >= self.used[turn.id].output:
            self.used[turn.id] = turn.tokens

    def ask(
        self, call_id: str, name: str, args: Any, at: Any, line: int, time_ms: float | None
    ) -> None:
        self.call_at[call_id] = len(self.call_at)
        self.made.append((name, reaches(name, args), time_ms))

    def answer(self, call_id: str, answer: RecordedResult) -> None:
        if call_id in self.call_at or call_id not in self.skipped:
            self.results[call_id] = answer.result

    def summary(self, run: Run, group: str) -> Summary:
        """`run` is what `finished` gave, which lacks all that was only counted."""
        results = [self.results.get(call_id, CallResult.UNANSWERED) for call_id in self.call_at]
        counts, made, used = Counter(results), self.made, self.used.values()
        if CallResult.REFUSED in counts:
            made = [m for m, r in zip(made, results, strict=True) if r is not CallResult.REFUSED]
        tokens = Tokens(*(sum(map(attrgetter(name), used)) for name in Tokens._fields))
        return summarise(run, group)._replace(
            turns=len(run.turns) + len(used),
            tokens=Tokens.total([run.tokens, tokens]),
            results={str(result): n for result, n in counts.items()},
            uses=uses_of(run, made),
            turn_ids=list(self.used),
        )
