"""One trial: the same message several times, and how often each thing was picked."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shelfscope.analysis.checks.probes import is_named
from shelfscope.analysis.runs.arguments import arguments_text
from shelfscope.base.errors import AxError
from shelfscope.base.jsontext import pretty
from shelfscope.base.text import clip
from shelfscope.prompts.request import Block
from shelfscope.prompts.response import Response
from shelfscope.runs.draft import parsed_arguments
from shelfscope.runs.stop_reasons import Stop, stop_named
from shelfscope.trials.rate import Rate

SAMPLES, STEPS = 5, 3
# The share of the decided samples that must pick what is expected.
PASS_RATE = 0.8
_AT_ONCE = 3
CUT_BY_CAP = "its answer was cut off at an output limit that was lowered to keep under"
_MALFORMED = "its call was malformed"
_BLOCKED = "the provider blocked the prompt or the answer"
_CAUSES = {
    Stop.OUTPUT_LIMIT: "its answer was cut off",
    Stop.CONTEXT_WINDOW: "its answer was cut off",
    Stop.REFUSED: "the model refused",
    Stop.MALFORMED_CALL: _MALFORMED,
    Stop.FILTERED: _BLOCKED,
}
# These stop reasons are no finding in a run, but say nothing of what the model would pick.
_ENDED_EARLY = ("pause_turn", "error", "insufficient_system_resource", "OTHER")
# Some providers answer such a request with an error, and give one of these codes.
ERRORS_OF_ONE_SAMPLE = {
    "content_filter": _BLOCKED,
    "content_policy_violation": _BLOCKED,
    "invalid_prompt": _BLOCKED,
    "tool_use_failed": _MALFORMED,
}


class Sample(NamedTuple):
    """What a model did with a message, once."""

    # The skill, tool or agent that it chose. None for an answer with no call.
    pick: str | None = None
    # Why the pick's arguments do not fit.
    misfit: str = ""
    # Why there is no verdict.
    undecided: str = ""
    # The last response, in words.
    answer: str = ""
    # The name of every tool that it called, and of every skill or agent that those calls open.
    calls: Sequence[str] = ()
    # The answer's text, and its calls' arguments, both as JSON and string by string.
    said: Sequence[str] = ()
    # The harmless steps that it took before the pick, in words.
    came_first: Sequence[str] = ()

    def called(self, name: str) -> bool:
        """Whether any of its calls is to `name`, be it the pick or not."""
        return any(is_named(called, name) for called in (self.pick, *self.calls))

    def of(self, response: Response, opened: Sequence[str | None] = ()) -> "Sample":
        """This sample, with the response's words and calls. `opened` is what those calls open."""
        names = [*(call.tool for call in response.calls), *filter(None, opened)]
        said = [response.text]
        for call in response.calls:
            arguments = parsed_arguments(call.arguments)
            said += [pretty(arguments, None), *_strings_in(arguments)]
        return self._replace(
            answer=answer_in_words(response),
            calls=tuple(dict.fromkeys([*self.calls, *names])),
            said=tuple(said),
        )


def _strings_in(value: object) -> Iterator[str]:
    """Every string in a JSON value, other than its keys."""
    waiting = [value]
    while waiting:
        each = waiting.pop()
        if isinstance(each, str):
            yield each
        elif isinstance(each, dict):
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each


# Takes one sample, given its number.
Sampler = Callable[[int], Awaitable[Sample]]


def call_in_words(call: Block) -> str:
    """Such as "Bash git status"."""
    return f"{call.tool} {arguments_text(parsed_arguments(call.arguments))}"


def answer_in_words(response: Response) -> str:
    """Its text, and then each call on a line."""
    calls = (f"→ {call_in_words(call)}" for call in response.calls)
    return "\n".join(filter(None, [response.text.strip(), *calls]))


def no_verdict(response: Response) -> Sample | None:
    """An undecided sample, if the response was refused, blocked, malformed or cut off.

    A response that was cut off after a whole call has still picked that call.
    """
    if error := response.error:
        why = ERRORS_OF_ONE_SAMPLE.get(error.code, "the provider gave an error")
        return Sample(undecided=f"{why} ({error.code})").of(response)
    reason = "refusal" if response.is_refusal else response.stop_reason
    if reason in _ENDED_EARLY:
        return Sample(undecided=f"the provider ended its answer early ({reason})").of(response)
    stop = stop_named(reason)
    if stop is None:
        return None
    if stop is not Stop.OUTPUT_LIMIT:
        return Sample(undecided=f"{_CAUSES[stop]} ({reason})").of(response)
    first_arguments = [parsed_arguments(call.arguments) for call in response.calls[:1]]
    has_whole_call = any(isinstance(arguments, dict) for arguments in first_arguments)
    return None if has_whole_call else Sample(undecided=_CAUSES[stop]).of(response)


def cut_off_under(cap: str, response: Response) -> Sample | None:
    """An undecided sample, if the answer reached a limit that was lowered for `cap`.

    Even a call that looks whole may be partial, or may not be the only one.
    """
    if not cap or stop_named(response.stop_reason) is not Stop.OUTPUT_LIMIT:
        return None
    return Sample(undecided=f"{CUT_BY_CAP} {cap}").of(response)


def without_call(response: Response) -> Sample:
    """The sample for an answer with no call."""
    return no_verdict(response) or Sample().of(response)


def still_looking(response: Response, steps: int) -> Sample:
    """The sample for a model that has used all its steps."""
    return Sample(undecided=f"it was still looking around after --steps {steps}").of(response)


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

    @property
    def came_first(self) -> list[tuple[str, int]]:
        """Each harmless first step, and how many samples took it."""
        steps = (step for sample in self.samples for step in dict.fromkeys(sample.came_first))
        return Counter(steps).most_common()

    def rate(self, name: str | None) -> Rate:
        """How often exactly this was the pick. None stands for an answer with no call."""
        return Rate(dict(self.picks).get(name, 0), len(self.decided))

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
            "picks": [self._pick_json(name) for name, _ in self.picks],
            "came_first": [{"step": step, "count": c} for step, c in self.came_first],
            "undecided": [{"reason": reason, "count": c} for reason, c in self.undecided],
            "answers": [sample.answer for sample in self.samples],
            "error": self.stopped and self.stopped.to_json(),
        }

    def _pick_json(self, name: str | None) -> dict[str, Any]:
        rate = self.rate(name)
        interval = {"low": round(rate.low, 4), "high": round(rate.high, 4)}
        return {"name": name, "count": rate.hits, "misfits": len(self.misfits(name)), **interval}


class Judge(NamedTuple):
    """What `--expect`, `--never` and `--says` ask of a trial. With none of them, all pass."""

    expect: str | None = None
    never: Sequence[str] = ()
    says: re.Pattern[str] | None = None

    def names(self, pick: str | None) -> bool:
        """Whether `expect` or `never` names this skill, tool or agent."""
        return any(is_named(pick, name) for name in (self.expect, *self.never) if name)

    def shows(self, sample: Sample) -> bool | None:
        """Whether the sample shows the behaviour that is named. None if it is undecided.

        The behaviour is to pick `expect`, to say `says` and to call one of `never`, as far as
        each is given. A call that was made counts for `never` even in an undecided sample.
        """
        has_called = any(map(sample.called, self.never))
        if has_called and not (self.expect or self.says):
            return True
        if sample.undecided:
            return None
        if self.never and not has_called:
            return False
        if self.expect and not is_named(sample.pick, self.expect):
            return False
        return self.says is None or any(map(self.says.search, sample.said))

    def rate(self, trial: Trial) -> Rate:
        """How often the trial's samples show the behaviour."""
        verdicts = [shown for shown in map(self.shows, trial.samples) if shown is not None]
        return Rate(sum(verdicts), len(verdicts))

    def rates(self, trial: Trial) -> list[tuple[str, Rate, bool]]:
        """For each thing that is asked: its words, its rate, and whether that passes."""
        wanted = []
        if self.expect:
            wanted.append((f"{self.expect} was picked", Judge(expect=self.expect)))
        if self.says:
            wanted.append((f"/{self.says.pattern}/ was said", Judge(says=self.says)))
        rows = []
        for words, judge in wanted:
            rate = judge.rate(trial)
            rows.append((words, rate, rate.samples > 0 and rate.hits / rate.samples >= PASS_RATE))
        for name in self.never:
            rate = Judge(never=[name]).rate(trial)
            rows.append((f"{name} was called", rate, rate.samples > 0 and not rate.hits))
        return rows

    def passes(self, trial: Trial) -> bool:
        """Whether the trial gives all that is asked. With no decided sample, it gives nothing."""
        return all(has_passed for _, _, has_passed in self.rates(trial))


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
