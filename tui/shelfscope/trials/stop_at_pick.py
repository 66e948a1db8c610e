"""The StopAtPick addon, which ends a host's sample before any call that acts can reach it."""

import asyncio
from collections.abc import Callable

from shelfscope.prompts.request import Block, BlockKind, Request
from shelfscope.prompts.response import Response
from shelfscope.proxy.finished import answer_of
from shelfscope.proxy.flow import Flow, own_error
from shelfscope.proxy.session import Addon
from shelfscope.trials.hosted_tools import without_hosted_tools
from shelfscope.trials.samples import Sample, no_verdict, still_looking, without_call
from shelfscope.trials.sender import cut_off_by_the_cap

# Says what a call picks, or gives None if the host may run the call.
Pick = Callable[[Block, Request], Sample | None]


class StopAtPick(Addon):
    """Holds each response, and withholds the one that decides the sample, and all after it.

    `result` is set to the sample, or to the error that ended it. `model` is the one that the host
    asked for, and `in_flight` are the turns that wait for the provider.
    """

    def __init__(self, host: str, pick: Pick, most_steps: int) -> None:
        self.result: asyncio.Future[Sample] = asyncio.Future()
        self.model = ""
        self.in_flight: set[Flow] = set()
        self._host = host
        self._pick = pick
        self._most_steps = most_steps
        self._steps = 0

    async def request(self, flow: Flow) -> None:
        if not flow.request.is_turn:
            return
        if self.result.done():
            flow.is_withheld = True
            return
        try:
            body, removed = without_hosted_tools(flow.request.json)
        except ValueError as error:
            flow.response = own_error(400, str(error))
            return
        # Even a web search is removed, because nothing limits the input that it adds to the bill.
        if removed:
            flow.request = flow.request.with_json(body)
        flow.host = self._host
        flow.is_held = True
        self.in_flight.add(flow)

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
        if sample := cut_off_by_the_cap(flow) or self._sample_of(prompt, answer):
            flow.is_withheld = True
            if not self.result.done():
                self.result.set_result(sample)

    def done(self, flow: Flow) -> None:
        self.in_flight.discard(flow)
        if flow.refusal:
            # The host would retry after an error.
            flow.is_withheld = True
            if not self.result.done():
                self.result.set_exception(flow.refusal)

    def _sample_of(self, prompt: Request, answer: Response) -> Sample | None:
        """The sample that this answer decides, or None if the host may go on."""
        if undecided := no_verdict(answer):
            return undecided
        if not answer.calls:
            return without_call(answer)
        found = [sample for call in answer.calls if (sample := self._pick(call, prompt))]
        if any(block.kind is BlockKind.UNKNOWN for block in answer.blocks):
            found.append(Sample(undecided="its answer had a part that could be a call"))
        if found:
            decided = [sample for sample in found if not sample.undecided]
            return (decided or found)[0].of(answer, [sample.pick for sample in found])
        if self._steps >= self._most_steps:
            return still_looking(answer, self._most_steps)
        return None
