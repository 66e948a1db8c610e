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
from shelfscope.trials.cap.budget import Budget
from shelfscope.trials.samples import PASS_RATE, Judge, Trial
from shelfscope.trials.sender import Sender
from shelfscope.trials.subject import HOST_NOTICE, OnCatalog, Subject
from shelfscope.trials.variants.variant import Variant


def sender_of(args: Namespace, planned: int) -> Sender:
    folder = folder_of(args.paths)
    budget = Budget(prices_of(args), args.max_cost, args.max_tokens)
    writer = RecordingWriter(folder, "shelfscope try", Answerer.TRIAL)
    return Sender(budget, writer, args.timeout, planned, output.say)


def announce_subject(subject: Subject, sender: Sender) -> None:
    """Say what a host may do, or refuse a cap that cannot be kept. A host names its model later."""
    if isinstance(subject, OnCatalog):
        sender.budget.check_priced(subject.to.model)
    else:
        output.say(HOST_NOTICE)


def announce_variant(variant: Variant, sender: Sender) -> None:
    """Say what the request must go without. Raises an AxError if the cap cannot be kept for it."""
    resend = variant.resend()
    if resend.note:
        output.say(resend.note)
    flow, removed = resend.flow()
    if removed:
        output.say(f"Removed, because the provider itself would run them: {', '.join(removed)}.")
    sender.budget.check_priced(flow.request.prompt.model or "")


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


def judge_of(args: Namespace) -> Judge:
    """The Judge for `--expect`, `--never` and `--says`."""
    return Judge(args.expect, tuple(args.never), args.says)


def picks_table(trial: Trial) -> str:
    """A row for each pick and each cause of no verdict, and then the steps that came first."""
    rows = [
        (name or "(no call)", str(trial.rate(name)), trial.fit_text(name))
        for name, _ in trial.picks
    ]
    rows += [("", f"{times}", f"undecided: {why}") for why, times in trial.undecided]
    heading = f"{trial.model}, {count(len(trial.samples), 'sample')}\n"
    first = (f"First, in {count(n, 'sample')}: {step}\n" for step, n in trial.came_first)
    return heading + table([("PICK", "RATE (95% INTERVAL)", ""), *rows]) + "".join(first)


def trial_json(trial: Trial, sender: Sender, judge: Judge) -> dict[str, Any]:
    """What `try --json` prints: the trial, what it spent, and how it was judged."""
    checks = [
        {"check": words, **rate._asdict(), "low": rate.low, "high": rate.high, "passed": passed}
        for words, rate, passed in judge.rates(trial)
    ]
    spent = {"tokens": sender.budget.tokens._asdict(), "cost": sender.budget.cost}
    return trial.to_json() | spent | {"checks": checks}


def say_stopped(error: AxError) -> None:
    """Say what ended a trial early. A cap or a signal is no fault, so it has no error's code."""
    if error.action == "go on":
        output.say(f"Stopped: {error.subject}. {error.recovery}")
    else:
        output.say(f"shelfscope: {error}")


def say_verdict(trial: Trial, judge: Judge) -> int:
    """Say what stopped the trial, or else how it was judged. Return the exit status."""
    if trial.stopped:
        say_stopped(trial.stopped)
        return 1
    for words, rate, has_passed in judge.rates(trial):
        if has_passed:
            output.say(f"Passed: {words} in {rate} samples.")
        elif not rate.samples:
            output.say(f"shelfscope: no decided sample shows whether {words}.")
        elif words.endswith(" was called"):
            output.say(f"shelfscope: {words} in {rate} samples, and must never be.")
        else:
            output.say(f"shelfscope: {words} in {rate} samples, under {PASS_RATE:.0%}.")
    return 0 if judge.passes(trial) else 1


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
