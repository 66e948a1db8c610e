"""The recorder under a provider that hangs, floods or babbles. Earlier turns are never lost."""

import asyncio
import contextlib
import json
import random
import threading

import pytest
from aiohttp import web

from shelfscope.prompts.response import Tokens, reply
from shelfscope.proxy.stand_in import stand_in
from tests.helpers import SAMPLE, eventually
from tests.proxy.provider import Recorder, post, question, serving


def after_one_good_turn(chunks, arrived, hangs=False):
    good = stand_in(lambda received: reply("Fine.", (), Tokens(10, 2)))

    async def handler(http):
        arrived.append(http)
        if len(arrived) == 1:
            return await good(http)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        for chunk in chunks:
            await response.write(chunk)
        await (asyncio.Future() if hangs else asyncio.sleep(0))
        return response

    return serving(handler)


def turns(cli, file):
    runs = cli("runs", file, "--json").json
    return [turn for run in runs for turn in cli("show", run["run"], file, "--json").json["turns"]]


@pytest.mark.parametrize(
    "chunks",
    [[b"x" * 2**20] * 70, [b"data: {\xff\n\ndata: [1]\n\nevent: \0\n\n"], []],
    ids=["a flood", "babble", "nothing"],
)
def test_a_bad_stream_reaches_the_client_and_is_a_turn_with_an_error(ws, cli, chunks):
    file = ws / "run.jsonl"
    with after_one_good_turn(chunks, []) as url, Recorder(ws, url, "--out", file) as recorder:
        post(f"{recorder.anthropic}/v1/messages", question())
        assert post(f"{recorder.anthropic}/v1/messages", question("More"))[2] == b"".join(chunks)
    assert sorted(bool(turn["error"]) for turn in turns(cli, file)) == [False, True]
    assert "Traceback" not in recorder.err and file.stat().st_size < 2**20


def test_a_signal_while_the_provider_hangs_ends_the_recorder_with_both_turns(ws, cli):
    file, arrived = ws / "run.jsonl", []

    def ask(text):
        with contextlib.suppress(Exception):
            post(f"{recorder.anthropic}/v1/messages", question(text))

    with (
        after_one_good_turn([b": ping\n\n"], arrived, hangs=True) as url,
        Recorder(ws, url, "--out", file) as recorder,
    ):
        ask("First")
        threading.Thread(target=ask, args=("Second",), daemon=True).start()
        eventually(lambda: arrived[1:])
    assert sorted(bool(turn["error"]) for turn in turns(cli, file)) == [False, True]


@pytest.mark.parametrize("seed", range(12))
def test_a_recording_with_any_value_changed_is_read_without_a_crash(ws, cli, seed):
    chance = random.Random(seed)
    lines = list(map(json.loads, (SAMPLE / "runs/triage.jsonl").read_text().splitlines()))
    for line in chance.sample([lines[0], *lines[4:]], 8):
        values = [None, -1, 0, 1e300, 2**70, "", "\0", "x" * 99, [], [[0, 10**9]], {}]
        line[chance.choice(list(line))] = chance.choice(values)
    file = ws.write("run.jsonl", "".join(f"{json.dumps(line)}\n" for line in lines))
    listed = cli("runs", file, "--json")
    assert "reader-failed" not in listed.err and sum(run["turns"] for run in listed.json) >= 3
    for run in listed.json[:3]:
        for flags in ((), ("--turn", run["turns"] - 1, "--text"), ("--html", ws / "page.html")):
            assert cli("show", run["run"], file, *flags).status == 0
