"""Runs the `[[probe]]`s on a real model. A finished trial is cached by its prompt's hash."""

import contextlib
import json
import os
import shlex
from collections.abc import Iterator

from blake3 import blake3

from shelfscope.analysis.checks.probe_findings import failed, skipped
from shelfscope.analysis.checks.probes import is_named
from shelfscope.base.errors import AxError
from shelfscope.base.files import replace_file
from shelfscope.base.findings import Finding, Severity, shown
from shelfscope.base.own_folders import in_cache
from shelfscope.base.text import clip
from shelfscope.sources.plan import Probe
from shelfscope.trials.samples import Judge, Sample, Trial


def cache_file(prompt_digest: str, message: str, judge: Judge, sizes: tuple[int, int]) -> str:
    """Where the trial of this message on this prompt is kept."""
    depends_on = [Sample._fields, prompt_digest, message, judge.expect, judge.never, sizes]
    key = blake3(json.dumps(depends_on).encode()).hexdigest(16)
    return in_cache("trials", f"{key}.json")


def cached_trial(file: str) -> Trial | None:
    """None if there is none, or if the file is damaged."""
    with contextlib.suppress(OSError, ValueError, TypeError), open(file, "rb") as opened:
        model, samples = json.load(opened)
        return Trial(model, [Sample(*sample) for sample in samples])
    return None


def cache_trial(file: str, trial: Trial) -> None:
    """A cache that cannot be written only costs another trial."""
    with contextlib.suppress(OSError, AxError):
        os.makedirs(os.path.dirname(file), 0o700, exist_ok=True)
        replace_file(file, json.dumps([trial.model, trial.samples]).encode())


def rates_text(trial: Trial) -> str:
    """Such as "deploy 4/5 (38% to 96%), no call 1/5 (4% to 62%)"."""
    parts = [f"{name or 'no call'} {trial.rate(name)}" for name, _ in trial.picks]
    parts += [f"{n} undecided: {why}" for why, n in trial.undecided]
    parts += [f"first in {n}: {step}" for step, n in trial.came_first]
    return ", ".join(parts) or "no sample"


def probe_findings(probe: Probe, trial: Trial | None) -> Iterator[Finding]:
    """The findings of a probe's trial. One that has no result gets a finding that says so."""
    if trial is None or trial.stopped or not trial.decided:
        why = "was not run" if trial is None else f"has no result ({rates_text(trial)})"
        if probe.turn:
            fix = "Remove what stopped it, such as a cap that is too low, and run it again."
            yield skipped(probe, why, fix, Severity.ERROR)
        else:
            fix = "Run it again with a higher cap, or with more --steps."
            yield skipped(probe, why, fix, Severity.WARNING)
        return
    if probe.expect and not Judge(probe.expect).passes(trial):
        yield _lost_to_a_rival(probe, trial)
    if probe.says and not Judge(says=probe.says).passes(trial):
        said = f"/{clip(probe.says.pattern, 80)}/"
        rate = Judge(says=probe.says).rate(trial)
        how = f"must say {said}, which {trial.model} did in {rate} samples"
        fix = "Say in the prompt what the answer must hold, or correct `says`."
        yield failed(probe, how, _fix_for(probe, fix), wrong_pick=said)
    for name in probe.never:
        rate = Judge(never=[name]).rate(trial)
        if rate.hits:
            how = f"must never pick {name}, but {trial.model} did in {rate} samples"
            fix = f"Say in the description of {name} when not to use it."
            yield failed(probe, how, _fix_for(probe, fix), wrong_pick=name)


def _lost_to_a_rival(probe: Probe, trial: Trial) -> Finding:
    rival = next(name for name, _ in trial.picks if not is_named(name, probe.expect))
    rate = Judge(probe.expect).rate(trial)
    how = (
        f"expects {probe.expect}, which {trial.model} picked in {rate} "
        f"samples; {rival or 'an answer with no call'} won {trial.rate(rival)}"
    )
    fix = f"Say in the description of {probe.expect} when to use it"
    if rival:
        fix += f", and how it differs from {rival}"
    return failed(probe, how, _fix_for(probe, f"{fix}."))


def _fix_for(probe: Probe, fix_for_a_message: str) -> str:
    """A turn's fault may be anywhere in its prompt, so its fix is the command that shows where."""
    if probe.turn is None:
        return fix_for_a_message
    turn = shlex.quote(f"{shown(probe.turn.file, os.getcwd())}@{probe.turn.number}")
    return f"Correct the prompt. `shelfscope try --again {turn} --with-edits` shows your edits."
