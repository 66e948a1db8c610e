"""The `try` command, and `check --try`. Only these send a model a request of our own."""

import contextlib
import os
import shlex
from argparse import Namespace
from collections.abc import Coroutine, Iterator
from functools import partial
from typing import Any

from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.analysis.runs.locations import open_library
from shelfscope.base.errors import E_GATE_DENIED, AxError, invalid, nearest
from shelfscope.base.findings import Finding
from shelfscope.base.signals import handling_signals, run_async
from shelfscope.base.text import clip, count, table
from shelfscope.calls.store import Store
from shelfscope.cli import output
from shelfscope.cli.commands.context import host_environment
from shelfscope.cli.opening import opened, prices_of
from shelfscope.cli.run_lookup import find_run, folder_of
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.prices import dollars
from shelfscope.proxy.outbound import Outbound
from shelfscope.runs.library import split_turn
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.snapshot import Snapshot
from shelfscope.trials import again, probes
from shelfscope.trials.budget import Budget
from shelfscope.trials.endpoint import endpoint, split_model
from shelfscope.trials.samples import Trial, take_samples
from shelfscope.trials.sender import Sender
from shelfscope.trials.subject import HOST_NOTICE, OnCatalog, OnHost, Subject


def try_command(args: Namespace) -> int:
    """Run one trial. The exit status is 1 after an error or a cap, or if --expect is not met."""
    recorded = None
    if args.again:
        trial, sender, recorded = _again(args)
    else:
        subject = _subject(args, None)
        _check_expected_name(args, subject)
        trial, sender = Trial(subject.model), _sender(args, args.samples)
        _prepare(subject, sender)
        _run(subject.run(trial, args.subject, (args.samples, args.steps), sender), trial, sender)
    if args.json:
        spent = {"tokens": sender.budget.tokens._asdict(), "cost": sender.budget.cost}
        output.write_json(trial.to_json() | spent | ({"recorded": recorded} if args.again else {}))
    elif trial.samples:
        output.write("".join(_answers(trial, recorded)) if recorded is not None else "")
        output.write(_picks_table(trial))
    _say_spending(sender)
    if trial.stopped:
        output.say(f"shelfscope: {trial.stopped}")
    elif args.expect and not trial.passes(args.expect):
        rate = (
            f"{trial.rate(args.expect)} samples, under 80%"
            if trial.decided
            else "no decided sample"
        )
        output.say(f"shelfscope: {args.expect} was picked in {rate}.")
    return int(bool(trial.stopped or (args.expect and not trial.passes(args.expect))))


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


def _sender(args: Namespace, planned: int) -> Sender:
    folder = folder_of(args.paths)
    budget = Budget(prices_of(args), args.max_cost, args.max_tokens)
    writer = RecordingWriter(folder, "shelfscope try", Answerer.TRIAL)
    return Sender(budget, writer, args.timeout, planned, output.say)


def _run(work: Coroutine[Any, Any, None], trial: Trial | None, sender: Sender) -> bool:
    """Run the work, and return whether it finished. A signal ends it, and keeps what it has."""
    try:
        with sender.writer, handling_signals(lambda number: None):
            run_async(work)
    except KeyboardInterrupt:
        if trial:
            trial.stopped = AxError(E_GATE_DENIED, "go on", "it was interrupted", "Try again.")
        return False
    return True


def _again(args: Namespace) -> tuple[Trial, Sender, str]:
    name, turn = split_turn(args.again)
    with contextlib.closing(Store()) as store:
        of_any_host = Namespace(**vars(args) | {"everywhere": False, "host": "all"})
        run = find_run(open_library(store, in_parallel=True), name, of_any_host).run
        if turn is None and len(run.turns) > 1:
            subject = f"the run has {len(run.turns):,} turns"
            raise invalid("send the turn again", subject, f"Name one, as in {name}@0.")
        host_env = HostEnvironment(os.getcwd(), FileCache(), model=args.model)
        resend = again.resend(run, turn or 0, host_env)
        sender = _sender(args, args.samples)
        again.start_from_the_record(sender.budget, run, turn or 0, resend)
        recorded = again.recorded_answer(run, turn or 0)
    if args.edit:
        resend = resend._replace(body=again.edited(resend.body))
    flow, removed = resend.flow()
    if removed:
        output.say(f"Removed, because the provider itself would run them: {', '.join(removed)}.")
    trial = Trial(f"{resend.to.format}:{flow.request.prompt.model}")
    sender.budget.check_priced(flow.request.prompt.model or "")

    async def send() -> None:
        session = sender.session(Outbound(os.environ, reuses_connections=False))
        async with contextlib.aclosing(session):
            take = partial(again.sample_again, session, flow)
            await take_samples(trial, take, args.samples)

    _run(send(), trial, sender)
    return trial, sender, recorded


def _answers(trial: Trial, recorded: str) -> Iterator[str]:
    """The recorded answer and then the new ones, as lines. Equal answers are shown once."""
    answers = [sample.answer for sample in trial.samples]
    rows = [("recorded", recorded or "(the record holds no answer)")]
    rows += [(f"new {answers.count(a)}/{len(answers)}", a) for a in dict.fromkeys(answers)]
    for label, answer in rows:
        for n, line in enumerate(answer.split("\n")):
            yield f"{'' if n else label:<10}│ {line}\n"
    yield "\n"


def _picks_table(trial: Trial) -> str:
    rows = [
        (name or "(no call)", trial.rate(name), trial.fit_text(name)) for name, _ in trial.picks
    ]
    rows += [("", f"{times}", f"undecided: {why}") for why, times in trial.undecided]
    heading = f"{trial.model}, {count(len(trial.samples), 'sample')}\n"
    return heading + table([("PICK", "RATE", ""), *rows])


def _say_spending(sender: Sender) -> None:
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
    sender = _sender(args, len(unknown) * args.samples)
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

    _run(try_each(), None, sender)
    for ask, trial in trials.items():
        rates = probes.rates_text(trial) if trial else "not run"
        output.say(f"probe {clip(ask, 60)!r}: {rates}{'' if ask in unknown else ' (cached)'}")
    _say_spending(sender)
    findings = [
        found for probe in every for found in probes.probe_findings(probe, trials[probe.ask])
    ]
    return findings, all(trial and not trial.stopped for trial in trials.values())
