"""`check --try`: runs every probe on a real model, under one cap."""

import contextlib
import json
import os
from argparse import Namespace
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple

from shelfscope.analysis.checks.probe_findings import skipped
from shelfscope.analysis.checks.probed_turns import open_turn
from shelfscope.base.errors import AxError
from shelfscope.base.findings import Finding, Severity
from shelfscope.base.text import clip, count
from shelfscope.cli import output
from shelfscope.cli.trials.running import (
    announce_subject,
    announce_variant,
    run_trial,
    say_spending,
    sender_of,
)
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.runs.model import Run
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.plan import Plan, Probe, ProbedTurn
from shelfscope.trials import again, probes
from shelfscope.trials.samples import Judge, Trial
from shelfscope.trials.sender import Sender
from shelfscope.trials.subject import OnHost, Subject
from shelfscope.trials.variants.in_checkout import turn_today
from shelfscope.trials.variants.measuring import measure, open_session
from shelfscope.trials.variants.variant import Variant


class _Job(NamedTuple):
    """How to get a probe's trial. Probes with the same `cache_file` share one."""

    probe: Probe
    cache_file: str
    model: str
    # Says what there is to know before anything is sent, or raises an AxError.
    prepare: Callable[[Sender], None]
    fill: Callable[[Trial, Sender], Awaitable[None]]
    # What follows the probe's name in its line of results.
    remark: str = ""
    # Why the agent's own request may differ from the one that is tried.
    doubts: Sequence[str] = ()


def run_probes(args: Namespace, plan: Plan, subject: Subject | None) -> tuple[list[Finding], bool]:
    """The probes' findings, and whether all of them ran. Those with an `ask` go to `subject`."""
    jobs = _message_jobs(args, plan.probes, subject) if subject else []
    findings = []
    for probe in plan.turn_probes:
        assert probe.turn is not None
        try:
            jobs.append(_turn_job(args, probe, probe.turn))
        except AxError as error:
            why = f"was not run: {error.subject}"
            findings.append(skipped(probe, why, error.recovery, Severity.ERROR))
    trials = _run(args, jobs)
    for job in jobs:
        findings += probes.probe_findings(job.probe, trials[job.cache_file])
        if job.doubts:
            findings.append(_not_fully_checked(job))
    return findings, all(trial and not trial.stopped for trial in trials.values())


def _message_jobs(args: Namespace, asking: Sequence[Probe], subject: Subject) -> list[_Job]:
    """The jobs of the probes that have an `ask`."""
    sizes = args.samples, args.steps
    digest, get_ready = subject.digest(), partial(announce_subject, subject)

    def job(probe: Probe) -> _Job:
        # Only under a host does a sample go on past another skill, and so depend on the names.
        judge = Judge(probe.expect, probe.never) if isinstance(subject, OnHost) else Judge()

        async def fill(trial: Trial, sender: Sender) -> None:
            await subject.run(trial, probe.ask, sizes, sender, judge=judge)

        file = probes.cache_file(digest, probe.ask, judge, sizes)
        return _Job(probe, file, subject.model, get_ready, fill)

    return [job(probe) for probe in asking]


def _turn_job(args: Namespace, probe: Probe, turn: ProbedTurn) -> _Job:
    """The job of a probe that has a `turn`. Raises an AxError if the turn cannot be sent."""
    named = open_turn(turn)
    if named.notice:
        output.say(named.notice)
    # With --host, --model is the host's.
    model = None if args.host else args.model
    host_env = HostEnvironment(os.path.dirname(probe.file), FileCache(), model=model)
    today = turn_today(named.run, turn.number, host_env)
    flow, _ = today.variant.resend().flow()
    request = flow.request
    sent = [flow.upstream, request.path, request.header("anthropic-beta"), request.json]
    return _Job(
        probe,
        cache_file=probes.cache_file(json.dumps(sent), "", Judge(), (args.samples, 1)),
        model=today.variant.model,
        prepare=partial(announce_variant, today.variant),
        fill=partial(_sample_turn, named.run, turn.number, today.variant, args.samples),
        remark=f" with {count(today.applied, 'edit')}" if today.applied else " as recorded",
        doubts=today.doubts,
    )


async def _sample_turn(
    run: Run, turn: int, variant: Variant, samples: int, trial: Trial, sender: Sender
) -> None:
    again.start_from_the_record(sender.budget, run, turn, variant.unchanged)
    async with contextlib.aclosing(open_session(sender)) as session:
        await measure(variant, Judge(), session, samples, trial=trial)


def _run(args: Namespace, jobs: Sequence[_Job]) -> dict[str, Trial | None]:
    """Get and print each job's trial, by its cache file. It is None if it was not run."""
    files = [job.cache_file for job in jobs]
    trials = {file: None if args.fresh else probes.cached_trial(file) for file in files}
    unknown = {job.cache_file: job for job in jobs if trials[job.cache_file] is None}
    sender = sender_of(args, len(unknown) * args.samples)
    for get_ready in dict.fromkeys(job.prepare for job in unknown.values()):
        get_ready(sender)

    async def try_each() -> None:
        for file, job in unknown.items():
            trial = Trial(job.model)
            await job.fill(trial, sender)
            trials[file] = trial
            if trial.stopped:
                output.say(f"shelfscope: {trial.stopped}")
                return
            if trial.decided and not trial.was_cut_by_the_cap:
                probes.cache_trial(file, trial)

    run_trial(try_each(), None, sender)
    lines = []
    for job in jobs:
        trial = trials[job.cache_file]
        rates = probes.rates_text(trial) if trial else "not run"
        cached = "" if job.cache_file in unknown else " (cached)"
        lines.append(f"probe {clip(job.probe.title, 60)!r}{job.remark}: {rates}{cached}")
    for line in dict.fromkeys(lines):
        output.say(line)
    say_spending(sender)
    return trials


def _not_fully_checked(job: _Job) -> Finding:
    why = f"was not checked against what the agent sends today: {clip('; '.join(job.doubts), 600)}"
    fix = "Record the agent again with `shelfscope record`, and export that run for this probe."
    return skipped(job.probe, why, fix, Severity.ERROR)
