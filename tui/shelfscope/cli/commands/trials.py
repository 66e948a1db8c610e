"""The `try` command, and `check --try`. Only these send a model a request of our own."""

import os
from argparse import Namespace

from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.analysis.checks.probes import is_named
from shelfscope.base.errors import E_CONFIG, AxError, invalid, nearest
from shelfscope.base.findings import Finding
from shelfscope.cli import output
from shelfscope.cli.commands.context import host_environment
from shelfscope.cli.opening import opened
from shelfscope.cli.trials.again import try_again
from shelfscope.cli.trials.probes import run_probes
from shelfscope.cli.trials.running import (
    announce_subject,
    judge_of,
    picks_table,
    run_trial,
    say_spending,
    say_verdict,
    sender_of,
    trial_json,
)
from shelfscope.sources.snapshot import Snapshot
from shelfscope.trials.endpoint import endpoint, split_model
from shelfscope.trials.samples import Judge, Trial
from shelfscope.trials.subject import OnCatalog, OnHost, Subject


def try_command(args: Namespace) -> int:
    """Run one trial. The exit status is 1 after an error or a cap, or if it does not pass."""
    if args.again:
        status: int = try_again(args)
        return status
    subject, judge = _subject(args, None), judge_of(args)
    _check_names(judge, subject)
    trial, sender = Trial(subject.model), sender_of(args, args.samples)
    announce_subject(subject, sender)
    sizes = args.samples, args.steps
    run_trial(subject.run(trial, args.subject, sizes, sender, judge=judge), trial, sender)
    if args.json:
        output.write_json(trial_json(trial, sender, judge))
    elif trial.samples:
        output.write(picks_table(trial))
    say_spending(sender)
    return say_verdict(trial, judge)


def tried_probes(args: Namespace, snapshot: Snapshot) -> tuple[list[Finding], bool]:
    """The probes' findings, and whether all of them ran."""
    plan = snapshot.plan
    if not (args.host or args.model) and (plan.probes or not plan.turn_probes):
        subject = "only a probe with a `turn` knows its own model"
        fix = "Say whom to ask: --model FORMAT:NAME, or --host NAME."
        raise AxError(E_CONFIG, "try the probes", subject, fix)
    if not (plan.probes or plan.turn_probes):
        output.say("Nothing was tried: shelfscope.toml has no [[probe]].")
        return [], True
    return run_probes(args, plan, _subject(args, snapshot) if plan.probes else None)


def _subject(args: Namespace, snapshot: Snapshot | None) -> Subject:
    """The host that `--host` names, or else the Catalog on `--model`."""
    if args.host:
        return OnHost(HostBuilder.from_files(args.host, host_environment(args)))
    to = endpoint(*split_model(args.model), os.environ)
    return OnCatalog(snapshot or opened(args), to)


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
