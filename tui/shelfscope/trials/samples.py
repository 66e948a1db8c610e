"""One trial: the same message several times, and how often each thing was picked."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shelfscope.analysis.checks.probes import is_named
from shelfscope.analysis.runs.arguments import arguments_text
from shelfscope.base.errors import AxError
from shelfscope.base.text import clip
from shelfscope.prompts.response import Response
from shelfscope.runs.draft import parsed_arguments

SAMPLES, STEPS = 5, 3
# The share of the decided samples that must pick what is expected.
PASS_RATE = 0.8
_AT_ONCE = 3
CUT_OFF = ("max_tokens", "length", "incomplete", "MAX_TOKENS", "max_output_tokens")
CUT_BY_CAP = "its answer was cut off at an output limit that was lowered to keep under"


class Sample(NamedTuple):
    """What a model did with a message, once.

    `pick` is None for an answer with no call. `undecided` says why there is no verdict.
    `misfit` says why the arguments do not fit, and `answer` is the last response, in words.
    """

    pick: str | None = None
    misfit: str = ""
    undecided: str = ""
    answer: str = ""


# Takes one sample, given its number.
Sampler = Callable[[int], Awaitable[Sample]]


def answer_in_words(response: Response) -> str:
    """Its text, and then each call on a line."""
    calls = (f"→ {c.tool} {arguments_text(parsed_arguments(c.arguments))}" for c in response.calls)
    return "\n".join(filter(None, [response.text.strip(), *calls]))


def without_call(response: Response) -> Sample:
    """An answer that was cut off might still have come to a call."""
    why = "its answer was cut off" if response.stop_reason in CUT_OFF else ""
    return Sample(undecided=why, answer=answer_in_words(response))


def still_looking(response: Response, steps: int) -> Sample:
    """For a sample that has used all its steps."""
    why = f"it was still looking around after --steps {steps}"
    return Sample(undecided=why, answer=answer_in_words(response))


@dataclass
class Trial:
    """The samples of one message on one model.

    `stopped` is the error or the cap that ended it early. That is never a miss.
    """

    model: str
    samples: list[Sample] = field(default_factory=list)
    stopped: AxError | None = None

    @property
    def decided(self) -> list[Sample]:
        return [sample for sample in self.samples if not sample.undecided]

    @property
    def picks(self) -> list[tuple[str | None, int]]:
        return Counter(sample.pick for sample in self.decided).most_common()

    @property
    def undecided(self) -> list[tuple[str, int]]:
        return Counter(s.undecided for s in self.samples if s.undecided).most_common()

    @property
    def was_cut_by_the_cap(self) -> bool:
        return any(sample.undecided.startswith(CUT_BY_CAP) for sample in self.samples)

    def times(self, name: str) -> int:
        return sum(is_named(sample.pick, name) for sample in self.decided)

    def rate(self, name: str | None) -> str:
        """Such as "4/5"."""
        times = dict(self.picks).get(None, 0) if name is None else self.times(name)
        return f"{times}/{len(self.decided)}"

    def passes(self, expected: str) -> bool:
        return bool(self.decided) and self.times(expected) >= PASS_RATE * len(self.decided) - 1e-9

    def misfits(self, name: str | None) -> list[str]:
        return [sample.misfit for sample in self.decided if sample.pick == name and sample.misfit]

    def fit_text(self, name: str | None) -> str:
        misfits = self.misfits(name)
        if misfits:
            return f"arguments did not fit in {len(misfits)}: {clip(misfits[0], 160)}"
        return "" if name is None else "arguments fit"

    def to_json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "samples": len(self.samples),
            "picks": [
                {"name": n, "count": c, "misfits": len(self.misfits(n))} for n, c in self.picks
            ],
            "undecided": [{"reason": reason, "count": c} for reason, c in self.undecided],
            "answers": [sample.answer for sample in self.samples],
            "error": self.stopped and self.stopped.to_json(),
        }


async def take_samples(trial: Trial, take: Sampler, number: int) -> None:
    """The first goes alone, to warm the cache. After an error no new one starts."""
    waiting = iter(range(number))

    async def work(turns: Sequence[int]) -> None:
        for _, n in zip(turns, waiting, strict=False):
            if trial.stopped:
                return
            try:
                trial.samples.append(await take(n))
            except AxError as error:
                trial.stopped = trial.stopped or error

    await work(range(1))
    async with asyncio.TaskGroup() as group:
        for _ in range(_AT_ONCE):
            group.create_task(work(range(number)))
