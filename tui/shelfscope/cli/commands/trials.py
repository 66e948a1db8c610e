"""The `try` command, and `check --try`. Only these send a model a request of our own."""

import os
from argparse import Namespace

from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.analysis.checks.probes import is_named
from shelfscope.base.errors import invalid, nearest
from shelfscope.base.findings import Finding
from shelfscope.base.text import clip
from shelfscope.cli import output
from shelfscope.cli.commands.context import host_environment
from shelfscope.cli.opening import opened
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
from shelfscope.sources.plan import Probe
from shelfscope.sources.snapshot import Snapshot
from shelfscope.trials import probes
from shelfscope.trials.endpoint import endpoint, split_model
from shelfscope.trials.samples import Judge, Trial
from shelfscope.trials.sender import Sender
from shelfscope.trials.subject import HOST_NOTICE, OnCatalog, OnHost, Subject


def try_command(args: Namespace) -> int:
    """Run one trial. The exit status is 1 after an error or a cap, or if it does not pass."""
    if args.again:
        status: int = try_again(args)
        return status
    subject, judge = _subject(args, None), judge_of(args)
    _check_names(judge, subject)
    trial, sender = Trial(subject.model), sender_of(args, args.samples)
    _prepare(subject, sender)
    sizes = args.samples, args.steps
    run_trial(subject.run(trial, args.subject, sizes, sender, judge=judge), trial, sender)
    if args.json:
        output.write_json(trial_json(trial, sender, judge))
    elif trial.samples:
        output.write(picks_table(trial))
    say_spending(sender)
    return say_verdict(trial, judge)


def _subject(args: Namespace, snapshot: Snapshot | None) -> Subject:
    if args.host:
        return OnHost(HostBuilder.from_files(args.host, host_environment(args)))
    to = endpoint(*split_model(args.model), os.environ)
    return OnCatalog(snapshot or opened(args), to)


def _prepare(subject: Subject, sender: Sender) -> None:
    """Say what a host may do, or refuse a cap that cannot be kept. A host names its model later."""
    if isinstance(subject, OnCatalog):
        sender.budget.check_priced(subject.to.model)
    else:
        output.say(HOST_NOTICE)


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


def _probe_judge(probe: Probe, subject: Subject) -> Judge:
    """What a probe's samples depend on. Only under a host does one go on past another skill."""
    return Judge(probe.expect, probe.never) if isinstance(subject, OnHost) else Judge()


def tried_probes(args: Namespace, snapshot: Snapshot) -> tuple[list[Finding], bool]:
    """The probes' findings, and whether all of them ran. One cap covers them all."""
    every, sizes = snapshot.plan.probes, (args.samples, args.steps)
    if not every:
        output.say("Nothing was tried: shelfscope.toml has no [[probe]].")
        return [], True
    subject = _subject(args, snapshot)
    digest = subject.digest()
    asked = {probe: (probe.ask, _probe_judge(probe, subject)) for probe in every}
    files = {key: probes.cache_file(digest, *key, sizes) for key in asked.values()}
    trials = {key: None if args.fresh else probes.cached_trial(file) for key, file in files.items()}
    unknown = [key for key, trial in trials.items() if trial is None]
    sender = sender_of(args, len(unknown) * args.samples)
    if unknown:
        _prepare(subject, sender)

    async def try_each() -> None:
        for ask, judge in unknown:
            trial = Trial(subject.model)
            await subject.run(trial, ask, sizes, sender, judge=judge)
            trials[ask, judge] = trial
            if trial.stopped:
                return output.say(f"shelfscope: {trial.stopped}")
            if not trial.was_cut_by_the_cap:
                probes.cache_trial(files[ask, judge], trial)
        return None

    run_trial(try_each(), None, sender)
    for (ask, judge), trial in trials.items():
        rates = probes.rates_text(trial) if trial else "not run"
        cached = "" if (ask, judge) in unknown else " (cached)"
        output.say(f"probe {clip(ask, 60)!r}: {rates}{cached}")
    say_spending(sender)
    findings = [
        found for probe in every for found in probes.probe_findings(probe, trials[asked[probe]])
    ]
    return findings, all(trial and not trial.stopped for trial in trials.values())
