"""Reads a trial of a recorded turn back from the recording of its samples."""

from collections.abc import Iterable
from typing import NamedTuple

from shelfscope.proxy.forking.plan import recorded_answer
from shelfscope.runs.exchange import TriedTurn
from shelfscope.runs.model import Run
from shelfscope.trials.again import sample_of
from shelfscope.trials.samples import ERRORS_OF_ONE_SAMPLE, Trial, cut_off_under


class SampledRequest(NamedTuple):
    """One request of a trial, with its samples. `run` and `turn` locate the first of them."""

    run: Run
    turn: int
    is_changed: bool
    trial: Trial


def tried_turn(run: Run) -> TriedTurn | None:
    """The turn that this run's requests are samples of, if its recording says."""
    stored = run.exchange_at(run.turns[0]) if run.turns else None
    return stored.exchange.tried if stored else None


def sampled_requests(runs: Iterable[Run]) -> list[SampledRequest]:
    """The different requests that a trial sent: the recorded one, and then the changed ones.

    A trial is several `runs` if it changed the user's first message. The settings do not tell two
    requests apart, because a cap may lower the output limit from one sample to the next.
    """
    found: dict[object, SampledRequest] = {}
    for run in runs:
        for n, turn in enumerate(run.turns):
            (recorded,) = run.requests([turn])
            if not (recorded and recorded.stored and (tried := recorded.stored.exchange.tried)):
                continue
            request, response = recorded.request, recorded_answer(recorded.stored)
            # Such an error was retried, or else it ended the trial. It is no sample.
            if response.error and response.error.code not in ERRORS_OF_ONE_SAMPLE:
                continue
            blocks = tuple(block.content for block in request.blocks)
            key = tried.is_changed, blocks, tuple(tool.text for tool in request.tools)
            first = SampledRequest(run, n, tried.is_changed, Trial(turn.model))
            sample = cut_off_under(tried.lowered_for, response) or sample_of(response, request)
            found.setdefault(key, first).trial.samples.append(sample)
    return sorted(found.values(), key=lambda each: each.is_changed)
