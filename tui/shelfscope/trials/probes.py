"""Runs the `[[probe]]`s on a real model. A finished trial is cached by its prompt's hash."""

import contextlib
import json
import os
from collections.abc import Iterator

from blake3 import blake3

from shelfscope.analysis.checks.probes import subject_of
from shelfscope.base.errors import AxError
from shelfscope.base.files import replace_file
from shelfscope.base.findings import Finding, Severity
from shelfscope.base.own_folders import in_cache
from shelfscope.base.text import clip
from shelfscope.sources.plan import Probe
from shelfscope.trials.samples import Sample, Trial, is_named


def cache_file(prompt_digest: str, message: str, sizes: tuple[int, int]) -> str:
    """Where the trial of this message on this prompt is kept."""
    key = blake3(json.dumps([prompt_digest, message, sizes]).encode()).hexdigest(16)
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
    """Such as "deploy 4/5, no call 1/5"."""
    picks = [f"{name or 'no call'} {trial.rate(name)}" for name, _ in trial.picks]
    return (
        ", ".join([*picks, *(f"{n} undecided: {why}" for why, n in trial.undecided)]) or "no sample"
    )


def probe_findings(probe: Probe, trial: Trial | None) -> Iterator[Finding]:
    """A probe that did not finish, or that the model never decided, neither passes nor fails."""
    start, subject = f"the probe {clip(probe.ask, 80)!r}", subject_of(probe)
    if trial is None or trial.stopped or not trial.decided:
        why = "was not run" if trial is None else f"has no result ({rates_text(trial)})"
        fix = "Run it again with a higher cap, or with more --steps."
        yield Finding(
            Severity.WARNING,
            "probe-skipped",
            probe.file,
            probe.line,
            f"{start} {why}",
            fix,
            subject=subject,
        )
        return
    failed = Finding(
        Severity.ERROR, "probe-failed", probe.file, probe.line, "", "", subject=subject
    )
    if probe.expect and not trial.passes(probe.expect):
        rival = next(name for name, _ in trial.picks if not is_named(name, probe.expect))
        yield failed._replace(
            message=f"{start} expects {probe.expect}, which {trial.model} picked in "
            f"{trial.rate(probe.expect)} samples; {rival or 'an answer with no call'} won "
            f"{trial.rate(rival)}",
            fix=f"Say in the description of {probe.expect} when to use it"
            + (f", and how it differs from {rival}." if rival else "."),
        )
    for name in filter(trial.times, probe.never):
        yield failed._replace(
            message=f"{start} must never pick {name}, but {trial.model} did in "
            f"{trial.rate(name)} samples",
            fix=f"Say in the description of {name} when not to use it.",
            subject=(*subject, name),
        )
