"""Runs the search for a cause on one recorded turn, by asking a model for variants of it."""

from collections.abc import Callable
from typing import Any

from shelfscope.base.errors import E_GATE_DENIED, AxError, invalid
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.proxy.session import Session
from shelfscope.runs.model import Run
from shelfscope.trials.causes.evidence import Tally
from shelfscope.trials.causes.search import Progress, Search, likely_requests
from shelfscope.trials.causes.suspects import SuspectLine, suspects_among
from shelfscope.trials.rate import Rate
from shelfscope.trials.samples import CUT_BY_CAP, Judge
from shelfscope.trials.variants.lines import lines_of_turn
from shelfscope.trials.variants.measuring import numbered_samples
from shelfscope.trials.variants.removal import without_lines
from shelfscope.trials.variants.variant import Variant


def recorded_behaviour(run: Run, turn: int) -> Judge:
    """To make the turn's first call again. Raises an AxError if the turn has no call."""
    for call in run.calls:
        if call.turn == turn:
            return Judge(never=[call.reaches or call.name])
    recovery = "Name the behaviour with --says REGEX, --expect NAME or --never NAME."
    raise invalid("find the cause", f"turn {turn} has no recorded call", recovery)


class Experiment:
    """The search for what makes a model show the behaviour that `judge` names. It runs no tool.

    If the judge expects a pick that the model fails to make, it is for what stands in the way.
    Samples are cached, so the same experiment goes on where it was stopped, unless it has another
    `first_series`. With None, nothing is cached.
    """

    def __init__(
        self,
        run: Run,
        turn: int,
        variant: Variant,
        judge: Judge,
        host_env: HostEnvironment,
        first_series: int | None = 0,
    ) -> None:
        self.variant = variant
        self.judge = judge
        is_host = (run.host or run.source) in registry.names()
        self.suspects = suspects_among(lines_of_turn(run, turn, variant, host_env), is_host)
        self.progress = Progress()
        # How many requests it has sent, and how many samples it has used, cached ones included.
        self.requests = 0
        self.samples = 0
        # Why a sample was undecided, if the latest such one says.
        self.undecided = ""
        # The error or the cap that ended it early.
        self.stopped: AxError | None = None
        self._first_series = first_series

    @property
    def likely_requests(self) -> int:
        return likely_requests(len(self.suspects))

    @property
    def behaviour(self) -> str:
        """Such as "calls cancel_order"."""
        judge, is_absent = self.judge, self.progress.is_inverted
        words = [f"calls {' or '.join(judge.never)}"] if judge.never else []
        if judge.expect:
            words.append(f"{'does not pick' if is_absent else 'picks'} {judge.expect}")
        if judge.says:
            words.append(f"{'does not say' if is_absent else 'says'} /{judge.says.pattern}/")
        return (" or " if is_absent else " and ").join(words)

    def lines(self, indexes: list[int]) -> list[SuspectLine]:
        """The suspects that a list of `progress` names."""
        return [self.suspects[index] for index in indexes]

    async def run(self, session: Session, on_progress: Callable[[], None] = lambda: None) -> None:
        """Search until it has an outcome, or until an error or a cap sets `stopped`."""

        def count_request() -> None:
            self.requests += 1
            on_progress()

        async def take(removed: frozenset[int], series: int, numbers: range) -> list[bool | None]:
            places = [place for each in self.lines(sorted(removed)) for place in each.places]
            variant = self.variant.with_body(without_lines(self.variant.body, places))
            kept = None if self._first_series is None else self._first_series + series
            samples = await numbered_samples(variant, session, kept, numbers, count_request)
            self.samples += len(samples)
            for sample in samples:
                self.undecided = sample.undecided or self.undecided
                if sample.undecided.startswith(CUT_BY_CAP):
                    raise AxError(E_GATE_DENIED, "go on", sample.undecided, "Raise the cap.")
            return [self.judge.shows(sample) for sample in samples]

        may_invert = not self.judge.never
        suspects = [each.suspect for each in self.suspects]
        search = Search(suspects, take, may_invert, lambda progress: on_progress())
        self.progress = search.progress
        try:
            await search.run()
        except AxError as error:
            self.stopped = error

    def to_json(self) -> dict[str, Any]:
        """What `try --find-cause --json` prints, apart from the spending."""

        def tally(of: Tally) -> dict[str, Any]:
            rate = Rate(*of)
            return rate._asdict() | {"low": round(rate.low, 4), "high": round(rate.high, 4)}

        def places(indexes: list[int]) -> list[dict[str, Any]]:
            return [
                {
                    "source": each.first.source,
                    "line": each.first.line,
                    "pointer": each.first.pointer,
                    "text": each.first.text.strip(),
                }
                for each in self.lines(indexes)
            ]

        progress = self.progress
        return {
            "behaviour": self.behaviour,
            "outcome": progress.outcome,
            "baseline": tally(progress.baseline),
            "without": tally(progress.without),
            "control": tally(progress.control),
            "causes": places(progress.causes),
            "narrowed": places(progress.narrowed),
            "lines": len(self.suspects),
            "requests": self.requests,
            "error": self.stopped and self.stopped.to_json(),
        }
