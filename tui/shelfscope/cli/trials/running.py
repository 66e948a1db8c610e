"""Running a trial from the command line, and printing what it found and spent."""

import shlex
from argparse import Namespace
from collections.abc import Coroutine
from typing import Any

from shelfscope.base.errors import E_GATE_DENIED, AxError
from shelfscope.base.signals import handling_signals, run_async
from shelfscope.base.text import count, table
from shelfscope.cli import output
from shelfscope.cli.opening import prices_of
from shelfscope.cli.run_lookup import folder_of
from shelfscope.prompts.prices import dollars
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.trials.budget import Budget
from shelfscope.trials.samples import Trial
from shelfscope.trials.sender import Sender


def sender_of(args: Namespace, planned: int) -> Sender:
    folder = folder_of(args.paths)
    budget = Budget(prices_of(args), args.max_cost, args.max_tokens)
    writer = RecordingWriter(folder, "shelfscope try", Answerer.TRIAL)
    return Sender(budget, writer, args.timeout, planned, output.say)


def run_trial(work: Coroutine[Any, Any, None], trial: Trial | None, sender: Sender) -> bool:
    """Run the work, and return whether it finished. A signal ends it, and keeps what it has."""
    try:
        with sender.writer, handling_signals(lambda number: None):
            run_async(work)
    except KeyboardInterrupt:
        if trial:
            trial.stopped = AxError(E_GATE_DENIED, "go on", "it was interrupted", "Try again.")
        return False
    return True


def picks_table(trial: Trial) -> str:
    rows = [
        (name or "(no call)", trial.rate(name), trial.fit_text(name)) for name, _ in trial.picks
    ]
    rows += [("", f"{times}", f"undecided: {why}") for why, times in trial.undecided]
    heading = f"{trial.model}, {count(len(trial.samples), 'sample')}\n"
    return heading + table([("PICK", "RATE", ""), *rows])


def say_spending(sender: Sender) -> None:
    used, cost, writer = sender.budget.tokens, sender.budget.cost, sender.writer
    if any(used):
        price = "cost unknown" if cost is None else f"{dollars(cost)} at list prices"
        output.say(f"{used.sent:,} tokens in and {used.output:,} out; {price}.")
    if uncounted := sender.budget.uncounted:
        output.say(
            f"That takes the worst case for {count(uncounted, 'request')} with no full count."
        )
    if writer.written:
        output.say(f"Open it: shelfscope {shlex.quote(output.here(writer.path))}")
    for cause in writer.lost:
        output.say(f"The trial could not be recorded: {cause}")
