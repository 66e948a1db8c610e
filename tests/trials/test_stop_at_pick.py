"""A host trial's addons, with a plain request in the host's place."""

import asyncio
import contextlib
import os

from shelfscope.prompts.prices import Prices
from shelfscope.prompts.response import ProviderError, reply
from shelfscope.proxy.outbound import Outbound
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.trials.budget import Budget
from shelfscope.trials.endpoint import Endpoint
from shelfscope.trials.samples import Sample
from shelfscope.trials.sender import Sender
from shelfscope.trials.stop_at_pick import StopAtPick
from tests.proxy.provider import question, scripted

OWN_TOOL = {"name": "look", "input_schema": {"type": "object"}}
HOSTED_TOOL = {"type": "code_execution_20250825", "name": "code_execution"}


def sample(ws, answers, requests):
    """Gives whether each response was withheld, the result, and what the provider was sent."""
    waiting, seen = list(answers), []

    def pick(call, prompt):
        return None if call.tool == "look" else Sample(call.tool)

    async def run(url, writer):
        stop = StopAtPick("a-host", pick, most_steps=3)
        sender = Sender(Budget(Prices({})), writer, 60, 1, lambda text: None)
        flow = Endpoint("anthropic", "m", url, {}).flow(
            "/v1/messages", question(tools=[OWN_TOOL, HOSTED_TOOL])
        )
        async with contextlib.aclosing(sender.session(Outbound({}), stop)) as session:
            withheld = [(await session.run(flow.copy())).is_withheld for _ in range(requests)]
        assert not stop.in_flight
        return withheld, stop.result.exception() or stop.result.result()

    with (
        scripted(lambda received: waiting.pop(0), seen) as url,
        RecordingWriter(os.fspath(ws), "test", Answerer.TRIAL) as writer,
    ):
        return *asyncio.run(run(url, writer)), seen


def test_a_call_that_acts_is_withheld_and_nothing_is_sent_after_it(ws):
    busy = reply()._replace(error=ProviderError(529, "", "Busy"))
    answers = [busy, reply("", [("look", {})]), reply("", [("look", {}), ("wipe", {})])]
    withheld, result, seen = sample(ws, answers, requests=3)
    assert (withheld, result.pick) == ([False, True, True], "wipe")
    assert [received.body["tools"] for received in seen] == [[OWN_TOOL]] * 3


def test_an_error_ends_the_sample_and_never_reaches_the_host(ws):
    refused = reply()._replace(error=ProviderError(401, "", "Bad key"))
    withheld, result, seen = sample(ws, [refused], requests=2)
    assert (withheld, len(seen)) == ([True, True], 1) and "key was refused" in result.recovery
