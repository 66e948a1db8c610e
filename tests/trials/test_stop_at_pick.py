"""A host trial's addons, with a plain request in the host's place."""

import asyncio
import contextlib
import os

import pytest

from shelfscope.prompts.prices import Prices
from shelfscope.prompts.request import Block, Request, SentTool
from shelfscope.prompts.response import ProviderError, reply
from shelfscope.prompts.wire import FORMATS
from shelfscope.proxy.finished import answer_of
from shelfscope.proxy.outbound import Outbound
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.trials.cap.budget import Budget
from shelfscope.trials.endpoint import Endpoint
from shelfscope.trials.on_host.stop_at_pick import FirstStep, StopAtPick
from shelfscope.trials.samples import Sample
from shelfscope.trials.sender import Sender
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


def through_the_addon(ws, wire, tools_called):
    """Acts as a host. Gives the calls that reached it, the sample, and the provider's requests."""
    waiting, seen, reached = list(tools_called), [], []
    kinds = {"look": None, "shell": FirstStep("No output."), "rival": FirstStep("Loaded.", "rival")}

    def answer(received):
        return reply("So.", [(tool, {}) for tool in waiting.pop(0)])

    async def run(url, writer):
        def pick(call, prompt):
            return kinds.get(call.tool, Sample(call.tool))

        stop = StopAtPick("a-host", pick, 6, lambda name: name == "wanted")
        sender = Sender(Budget(Prices({})), writer, 60, 1, lambda text: None)
        to, blocks = Endpoint(wire, "m", url, {}), [Block("user", "Go.")]
        tools = (SentTool("look", "", "", {"type": "object"}),)
        async with contextlib.aclosing(sender.session(Outbound({}), stop)) as session:
            while not stop.result.done():
                request = Request(tuple(blocks), tools, is_streamed=True, max_tokens=99)
                flow = await session.run(to.flow(*to.encode(request)))
                for call in [] if flow.is_withheld else answer_of(flow).calls:
                    reached.append(call.tool)
                    result = call._replace(role="tool", kind="tool result", text="Seen.")
                    blocks += [call, result]
        return stop.result.result()

    with scripted(answer, seen) as url, RecordingWriter(os.fspath(ws), "t", Answerer.TRIAL) as out:
        return reached, asyncio.run(run(url, out)), seen


@pytest.mark.parametrize("wire", FORMATS)
def test_a_first_step_gets_a_stand_in_result_and_never_reaches_the_host(ws, wire):
    script = [["shell"], ["look"], ["rival", "look"], ["wanted"]]
    reached, result, seen = through_the_addon(ws, wire, script)
    assert (reached, result.pick) == (["look"], "wanted") and result.called("shell")
    assert [step.strip() for step in result.came_first] == ["shell", "rival"]
    results = [block.text for block in seen[-1].request.blocks if block.role == "tool"]
    for text, expected in zip(results, ["No output.", "Seen.", "Loaded.", "skipped"], strict=True):
        assert expected in text


@pytest.mark.parametrize(
    ("script", "pick", "is_decided"),
    [
        ([["rival"], []], "rival", True),
        ([["rival"], ["wipe"]], "rival", True),
        ([["shell", "wanted"]], "wanted", True),
        ([["shell"]] * 6, None, False),
    ],
)
def test_another_skill_is_the_pick_unless_the_wanted_one_follows(ws, script, pick, is_decided):
    reached, result, _ = through_the_addon(ws, "anthropic", script)
    assert (reached, result.pick, not result.undecided) == ([], pick, is_decided)
