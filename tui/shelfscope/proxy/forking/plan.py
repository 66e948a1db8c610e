"""Which part of a recording a fork answers from, and which calls the agent will then repeat."""

from collections.abc import Sequence
from typing import NamedTuple

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.text import count
from shelfscope.prompts.request import Block
from shelfscope.prompts.response import Response
from shelfscope.prompts.wire import format_of
from shelfscope.proxy.addons.replay import RecordedTurn, recorded_turns
from shelfscope.runs.exchange import StoredExchange, response_of
from shelfscope.runs.model import Run
from shelfscope.runs.recordings.lines import ForkPoint


class ForkPlan(NamedTuple):
    """A recording, divided at the turn from which a fork is live. Turns come oldest first."""

    point: ForkPoint
    # Every run of the recording, by its id.
    runs: dict[str, Run]
    # The turns that are answered from the recording: all that were sent before the point.
    kept: Sequence[RecordedTurn]
    # The turn at the point, and all that were sent after it.
    later: Sequence[RecordedTurn]
    # The requests before the point that ask for no turn, such as for embeddings.
    others: Sequence[RecordedTurn]

    def repeated_calls(self) -> list[tuple[RecordedTurn, Block]]:
        """Each call that a kept answer asks for, after its turn."""
        return [(turn, call) for turn in self.kept for call in recorded_answer(turn.stored).calls]


def plan_fork(run: Run, turn: int, in_file: Sequence[Run]) -> ForkPlan:
    """Plan a fork of `run`, one of a recording's runs. Raises an AxError if it cannot be made."""
    if turn >= len(run.turns):
        subject = f"{run.id[:8]} has {count(len(run.turns), 'turn')}, so there is no turn {turn}"
        recovery = f"Turns count from 0. `shelfscope show {run.id[:8]}` lists them."
        raise AxError(E_CONFIG, "fork", subject, recovery)
    turns = recorded_turns(in_file)
    place = next(n for n, each in enumerate(turns) if (each.run, each.number) == (run.id, turn))
    if any(each.body.get("conversation") for each in turns[:place]):
        subject = "the provider keeps this run's `conversation`, which cannot be wound back"
        raise AxError(E_CONFIG, "fork", subject, "Record the agent again from its start.")
    time_ms = turns[place].exchange.time_ms or 0
    others = [
        RecordedTurn("", 0, stored)
        for stored in run.contents.other_exchanges()
        if (stored.exchange.time_ms or 0) < time_ms
    ]
    runs = {each.id: each for each in in_file}
    return ForkPlan(ForkPoint(run.id, turn), runs, turns[:place], turns[place:], others)


def recorded_answer(stored: StoredExchange) -> Response:
    """The model's answer in a recorded turn."""
    wire = format_of({}, stored.exchange.path)
    return response_of(stored.exchange, wire, stored.raw_response() or b"")
