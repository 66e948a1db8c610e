"""Printing the progress and the result of `try --find-cause`."""

import shlex
from collections.abc import Iterator

from shelfscope.base.text import count, table
from shelfscope.cli import output
from shelfscope.trials.causes.experiment import Experiment
from shelfscope.trials.causes.wording import Shown, activity_of, conclusion_of, place_of, rates_of


class ProgressLines:
    """Says what a search is doing, each time that changes."""

    def __init__(self, experiment: Experiment, shown: Shown) -> None:
        self._experiment = experiment
        self._shown = shown
        self._said = ""

    def __call__(self) -> None:
        activity = activity_of(self._experiment, self._shown)
        # The notice of the cost comes with the first request, and so before any progress.
        if activity != self._said and self._experiment.requests:
            self._said = activity
            output.say(f"  {activity} {count(self._experiment.requests, 'request')} so far.")


def result_text(experiment: Experiment, turn_name: str, shown: Shown) -> Iterator[str]:
    """The conclusion, each cause with its place, the rates, and what to do next."""
    yield conclusion_of(experiment, shown) + "\n"
    causes = experiment.lines(experiment.progress.causes)
    if causes:
        yield "\n" + table([(place_of(c, shown), "│", c.first.text.strip()) for c in causes])
    if rates := rates_of(experiment):
        rows = [(label, str(rate)) for label, rate in rates]
        yield "\n" + table([("REQUEST", "RATE (95% INTERVAL)"), *rows])
    if any(cause.first.source for cause in causes):
        command = f"shelfscope try --again {shlex.quote(turn_name)} --with-edits"
        yield f"\nEdit the file, and prove the fix: {command}\n"
