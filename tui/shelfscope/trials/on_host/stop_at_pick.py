"""The StopAtPick addon, which ends a host's sample before any call that acts can reach it."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple

from shelfscope.base.text import clip
from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.prompts.response import Response
from shelfscope.proxy.finished import answer_of
from shelfscope.proxy.flow import Flow, HttpRequest, own_error
from shelfscope.proxy.session import Addon
from shelfscope.trials.hosted_tools import without_hosted_tools
from shelfscope.trials.on_host.stand_in_steps import StandInSteps
from shelfscope.trials.samples import Sample, call_in_words, no_verdict, still_looking
from shelfscope.trials.sender import cut_off_by_the_cap

_NOT_ALONE = "This call was skipped. Make it again, in a turn of its own."


class FirstStep(NamedTuple):
    """A call that is no pick yet, and must not run. The model gets `result` in its place.

    `skill` is the skill that it loads, if any. That is the pick unless a wanted one follows.
    """

    result: str
    skill: str | None = None


# Says what a call picks, or that it is a first step. It gives None if the host may run the call.
Pick = Callable[[Block, Request], Sample | FirstStep | None]


class StopAtPick(Addon):
    """Holds each response, and withholds the one that decides the sample, and all after it.

    A response with a first step never reaches the host either: the request is sent again, with
    that response and its stand-in results added.

    `result` is set to the sample, or to the error that ended it. `model` is the one that the host
    asked for, and `in_flight` has each turn that waits for the provider, with the host's request.
    `is_wanted` says whether a pick is one that the user asked about.
    """

    def __init__(
        self,
        host: str,
        pick: Pick,
        most_steps: int,
        is_wanted: Callable[[str | None], bool] = lambda name: False,
    ) -> None:
        self.result: asyncio.Future[Sample] = asyncio.Future()
        self.model = ""
        self.in_flight: dict[Flow, HttpRequest] = {}
        self._host = host
        self._pick = pick
        self._most_steps = most_steps
        self._is_wanted = is_wanted
        self._steps = 0
        self._stand_ins = StandInSteps()
        # What the earlier steps called, and the first skill that one of them loaded.
        self._so_far = Sample()

    async def request(self, flow: Flow) -> None:
        if not flow.request.is_turn:
            return
        if self.result.done():
            flow.is_withheld = True
            return
        from_host = flow.request
        try:
            # Even a web search is removed, because nothing limits the input that it adds.
            body, _ = without_hosted_tools(from_host.json)
        except ValueError as error:
            flow.response = own_error(400, str(error))
            return
        if from_host.prompt.tools:
            body = self._stand_ins.added_to(body)
        if body != from_host.json:
            flow.request = from_host.with_json(body)
        flow.host = self._host
        flow.is_held = True
        self.in_flight[flow] = from_host

    async def response(self, flow: Flow) -> None:
        if flow not in self.in_flight or not flow.answered_by or flow.is_retried:
            return
        prompt = flow.request.prompt
        answer = answer_of(flow)
        # A request with no tools is the host's own, such as for a route or a title.
        if not (prompt.tools or answer.calls):
            return
        self._steps += 1
        self.model = prompt.model or answer.model
        found = [self._pick(call, prompt) for call in answer.calls]
        sample = cut_off_by_the_cap(flow) or no_verdict(answer) or self._sample_of(answer, found)
        if sample:
            flow.is_withheld = True
            if not self.result.done():
                calls = (*self._so_far.calls, *sample.calls)
                came_first = self._so_far.came_first
                self.result.set_result(sample._replace(calls=calls, came_first=came_first))
        elif any(found):
            texts = [step.result if isinstance(step, FirstStep) else _NOT_ALONE for step in found]
            results = list(zip(answer.calls, texts, strict=True))
            self._stand_ins.add(self.in_flight[flow], flow, results)
            flow.is_retried = True
            # The next step is a new request, which has all its own tries.
            flow.tries = 0

    def done(self, flow: Flow) -> None:
        from_host = self.in_flight.pop(flow, None)
        if from_host and flow.is_retried:
            flow.request = from_host
        if flow.refusal:
            # The host would retry after an error.
            flow.is_withheld = True
            if not self.result.done():
                self.result.set_exception(flow.refusal)

    def _sample_of(
        self, answer: Response, found: Sequence[Sample | FirstStep | None]
    ) -> Sample | None:
        """The sample that this answer decides, or None if it goes on. `found` is for each call."""
        picks = [each for each in found if isinstance(each, Sample)]
        skills = [each.skill for each in found if isinstance(each, FirstStep) and each.skill]
        opened = [*(sample.pick for sample in picks), *skills]
        other_skill = self._so_far.pick or next(iter(skills), None)
        if wanted := [sample for sample in picks if self._is_wanted(sample.pick)]:
            return wanted[0].of(answer, opened)
        if picks:
            return (Sample(other_skill) if other_skill else picks[0]).of(answer, opened)
        if any(block.kind is BlockKind.UNKNOWN for block in answer.blocks):
            return Sample(undecided="its answer had a part that could be a call").of(answer, opened)
        if not answer.calls:
            return Sample(other_skill).of(answer)
        steps = [
            clip(call_in_words(c), 120)
            for c, is_step in zip(answer.calls, found, strict=True)
            if is_step
        ]
        self._so_far = Sample(
            other_skill, calls=self._so_far.calls, came_first=(*self._so_far.came_first, *steps)
        ).of(answer, opened)
        if self._steps < self._most_steps:
            return None
        return self._so_far if other_skill else still_looking(answer, self._most_steps)
