"""Takes samples of a variant, either fresh or from a series that is kept in the cache folder."""

import asyncio
import contextlib
import json
import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import msgspec
from blake3 import blake3

from shelfscope.base.errors import AxError
from shelfscope.base.files import replace_file
from shelfscope.base.own_folders import in_cache
from shelfscope.proxy.addons.save import Save
from shelfscope.proxy.flow import Flow
from shelfscope.proxy.outbound import Outbound
from shelfscope.proxy.session import Addon, Session
from shelfscope.trials.again import sample_again
from shelfscope.trials.rate import Rate
from shelfscope.trials.samples import CUT_BY_CAP, Judge, Sample, Trial, take_samples
from shelfscope.trials.sender import Sender
from shelfscope.trials.variants.variant import Variant


class Measurement(NamedTuple):
    """How often a variant showed a behaviour, and the samples behind that rate."""

    rate: Rate
    trial: Trial


def open_session(sender: Sender, answerer: Addon | None = None) -> Session:
    """A Session under the sender's cap. With an `answerer`, it can reach no provider at all."""
    if answerer:
        return Session([answerer, Save(sender.writer)])
    return sender.session(Outbound(os.environ, reuses_connections=False))


class _Series:
    """The numbered samples of one request to one upstream, each in a file of its own."""

    def __init__(self, flow: Flow, number: int) -> None:
        betas = flow.request.header("anthropic-beta")
        identity = json.dumps([flow.upstream, flow.request.path, betas, flow.request.json, number])
        self._folder = in_cache("samples", blake3(identity.encode()).hexdigest(16))

    def _file(self, n: int) -> str:
        return os.path.join(self._folder, f"{n}.json")

    def saved(self, n: int) -> Sample | None:
        """Sample `n`, or None if it was never taken or its file is damaged."""
        with (
            contextlib.suppress(OSError, ValueError, msgspec.ValidationError),
            open(self._file(n), "rb") as file,
        ):
            return msgspec.convert(json.load(file), Sample)
        return None

    def save(self, n: int, sample: Sample) -> None:
        """Keep sample `n`, unless the cap cut it short. A failure only costs another request."""
        if sample.undecided.startswith(CUT_BY_CAP):
            return
        with contextlib.suppress(OSError, AxError):
            os.makedirs(self._folder, 0o700, exist_ok=True)
            replace_file(self._file(n), json.dumps(sample).encode())


async def measure(
    variant: Variant,
    judge: Judge,
    session: Session,
    samples: int,
    *,
    trial: Trial | None = None,
    series: int | None = None,
    is_enough: Callable[[Rate], bool] | None = None,
    on_change: Callable[[], None] = lambda: None,
) -> Measurement:
    """Add up to `samples` samples to `trial`, or to a new one, and judge them all.

    With no `series`, every sample is fresh. In a series, each sample is taken only once and is
    saved as it comes, so work that was stopped goes on from there. Two series share no sample.
    With `is_enough`, samples are taken one at a time, until it is true of the rate so far.
    An error or a cap ends up in the trial's `stopped`.
    """
    filled = trial or Trial(variant.model)
    flow, _ = variant.resend().flow()
    kept = None if series is None else _Series(flow, series)

    async def take(first: int, n: int) -> Sample:
        sample = kept.saved(first + n) if kept else None
        if sample is None:
            sample = await sample_again(session, flow, first + n)
            if kept:
                kept.save(first + n, sample)
        # The trial has the sample by the time that this is called.
        asyncio.get_running_loop().call_soon(on_change)
        return sample

    for batch in [1] * samples if is_enough else [samples]:
        if filled.stopped or (is_enough and is_enough(judge.rate(filled))):
            break
        await take_samples(filled, partial(take, len(filled.samples)), batch)
    return Measurement(judge.rate(filled), filled)


async def numbered_samples(
    variant: Variant,
    session: Session,
    series: int | None,
    numbers: range,
    on_sent: Callable[[], None],
) -> list[Sample]:
    """The samples with these numbers in a series. Raises the AxError of an error or a cap.

    With no series they are all fresh. `on_sent` is called for each that was not saved already.
    """
    flow, _ = variant.resend().flow()
    kept = None if series is None else _Series(flow, series)
    saved = {n: kept and kept.saved(n) for n in numbers}
    samples = [sample for sample in saved.values() if sample]
    missing = [n for n, sample in saved.items() if not sample]

    async def take(index: int) -> Sample:
        sample = await sample_again(session, flow, missing[index])
        if kept:
            kept.save(missing[index], sample)
        on_sent()
        return sample

    trial = Trial(variant.model)
    await take_samples(trial, take, len(missing))
    if trial.stopped:
        raise trial.stopped
    return samples + trial.samples
