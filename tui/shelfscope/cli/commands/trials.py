"""The `try` command. Only this and `check --try` send a model a request of our own."""

from argparse import Namespace

from shelfscope.analysis.checks.probes import is_named
from shelfscope.base.errors import invalid, nearest
from shelfscope.cli import output
from shelfscope.cli.trials.again import try_again
from shelfscope.cli.trials.running import (
    judge_of,
    picks_table,
    run_trial,
    say_spending,
    say_verdict,
    sender_of,
    trial_json,
)
from shelfscope.cli.trials.subjects import prepare, subject_of
from shelfscope.trials.samples import Judge, Trial
from shelfscope.trials.subject import OnCatalog, Subject


def try_command(args: Namespace) -> int:
    """Run one trial. The exit status is 1 after an error or a cap, or if it does not pass."""
    if args.again:
        status: int = try_again(args)
        return status
    subject, judge = subject_of(args, None), judge_of(args)
    _check_names(judge, subject)
    trial, sender = Trial(subject.model), sender_of(args, args.samples)
    prepare(subject, sender)
    sizes = args.samples, args.steps
    run_trial(subject.run(trial, args.subject, sizes, sender, judge=judge), trial, sender)
    if args.json:
        output.write_json(trial_json(trial, sender, judge))
    elif trial.samples:
        output.write(picks_table(trial))
    say_spending(sender)
    return say_verdict(trial, judge)


def _check_names(judge: Judge, subject: Subject) -> None:
    """Refuse a name that nothing has. Misspelt, --expect would cost a trial and --never pass."""
    if not isinstance(subject, OnCatalog):
        return
    snapshot = subject.snapshot
    names = [*(entry.name for entry in snapshot.entries), *snapshot.view.doors]
    given = [("--expect", judge.expect), *(("--never", name) for name in judge.never)]
    for flag, name in given:
        if name and not any(is_named(known, name) for known in names):
            cause = f"nothing is named {name!r}"
            raise invalid(f"use {flag}", cause, "Nothing was sent.", nearest(name, names))
