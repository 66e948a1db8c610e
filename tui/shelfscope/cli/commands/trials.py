"""The `try` command, and `check --try`. Only these send a model a request of our own."""

import os
from argparse import Namespace

from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.base.errors import invalid, nearest
from shelfscope.base.findings import Finding
from shelfscope.base.text import clip
from shelfscope.cli import output
from shelfscope.cli.commands.context import host_environment
from shelfscope.cli.opening import opened
from shelfscope.cli.trials.again import answer_lines, try_again
from shelfscope.cli.trials.running import (
    judge_of,
    picks_table,
    run_trial,
    say_spending,
    say_verdict,
    sender_of,
    trial_json,
)
from shelfscope.sources.snapshot import Snapshot
from shelfscope.trials import probes
from shelfscope.trials.endpoint import endpoint, split_model
from shelfscope.trials.samples import Trial
from shelfscope.trials.sender import Sender
from shelfscope.trials.subject import HOST_NOTICE, OnCatalog, OnHost, Subject


def try_command(args: Namespace) -> int:
    """Run one trial. The exit status is 1 after an error or a cap, or if it does not pass."""
    recorded, judge = None, judge_of(args)
    if args.again:
        trial, sender, recorded = try_again(args)
    else:
        subject = _subject(args, None)
        _check_expected_name(args, subject)
        trial, sender = Trial(subject.model), sender_of(args, args.samples)
        _prepare(subject, sender)
        run_trial(
            subject.run(trial, args.subject, (args.samples, args.steps), sender), trial, sender
        )
    if args.json:
        also = {"recorded": recorded} if args.again else {}
        output.write_json(trial_json(trial, sender, judge) | also)
    elif trial.samples:
        output.write("".join(answer_lines(trial, recorded)) if recorded is not None else "")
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


def _check_expected_name(args: Namespace, subject: Subject) -> None:
    """Refuse an --expect that names nothing, because a misspelt name would cost a whole trial."""
    if args.expect and isinstance(subject, OnCatalog):
        names = [entry.name for entry in subject.snapshot.entries]
        if args.expect.removeprefix("skill ") not in names:
            subject_text, recovery = f"nothing is named {args.expect!r}", "Nothing was sent."
            raise invalid("use --expect", subject_text, recovery, nearest(args.expect, names))


def tried_probes(args: Namespace, snapshot: Snapshot) -> tuple[list[Finding], bool]:
    """The probes' findings, and whether all of them ran. One cap covers them all."""
    every, sizes = snapshot.plan.probes, (args.samples, args.steps)
    if not every:
        output.say("Nothing was tried: shelfscope.toml has no [[probe]].")
        return [], True
    subject = _subject(args, snapshot)
    digest = subject.digest()
    files = {probe.ask: probes.cache_file(digest, probe.ask, sizes) for probe in every}
    trials = {ask: None if args.fresh else probes.cached_trial(file) for ask, file in files.items()}
    unknown = [ask for ask, trial in trials.items() if trial is None]
    sender = sender_of(args, len(unknown) * args.samples)
    if unknown:
        _prepare(subject, sender)

    async def try_each() -> None:
        for ask in unknown:
            trial = Trial(subject.model)
            await subject.run(trial, ask, sizes, sender)
            trials[ask] = trial
            if trial.stopped:
                return output.say(f"shelfscope: {trial.stopped}")
            if not trial.was_cut_by_the_cap:
                probes.cache_trial(files[ask], trial)
        return None

    run_trial(try_each(), None, sender)
    for ask, trial in trials.items():
        rates = probes.rates_text(trial) if trial else "not run"
        output.say(f"probe {clip(ask, 60)!r}: {rates}{'' if ask in unknown else ' (cached)'}")
    say_spending(sender)
    findings = [
        found for probe in every for found in probes.probe_findings(probe, trials[probe.ask])
    ]
    return findings, all(trial and not trial.stopped for trial in trials.values())
