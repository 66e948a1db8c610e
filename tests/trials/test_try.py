import asyncio
import json
import signal
import subprocess
import sys
import time

import pytest
from aiohttp import web

from shelfscope.analysis.checks.probes import is_named
from shelfscope.prompts.response import ProviderError, Tokens, reply
from shelfscope.prompts.wire import FORMATS
from shelfscope.proxy.stand_in import stand_in
from shelfscope.trials.hosted_tools import without_hosted_tools
from tests.helpers import SAMPLE, SHELFSCOPE, eventually, tool, with_a
from tests.proxy.provider import KEY, question

SONNET = "anthropic:claude-sonnet-4-5"
USED = Tokens(1000, 10)
DEPLOY = reply("", [("read", {"path": "deploy"})], USED)


def in_turn(*responses):
    waiting = list(responses)
    return lambda received: waiting.pop(0)


def picks(done):
    return {pick["name"]: pick["count"] for pick in done.json["picks"]}


@pytest.mark.parametrize("wire", FORMATS)
def test_it_answers_describe_and_stops_at_the_first_pick(provider, cli, wire, store_path):
    def answer(received):
        if received.request.blocks[-1].role == "tool":
            return reply("", [("call", {"name": "mail_send", "args": {"to": 5}})], USED)
        return reply("Looking.", [("describe", {"name": "send an email"})], USED)

    seen = provider(answer)
    done = cli("try", "Tell Ann", SAMPLE, "--model", f"{wire}:m", "--samples", 2, "--json")
    pick = {"name": "mail_send", "count": 2, "misfits": 2, "low": 0.3424, "high": 1.0}
    assert done.json["picks"] == [pick]
    assert (done.status, len(seen), done.json["tokens"]["input"], done.json["cost"]) == (
        0,
        4,
        4000,
        None,
    )
    assert [block.text for block in seen[0].request.blocks] == [
        cli("render", SAMPLE).out,
        "Tell Ann",
    ]
    assert "mail_send" in seen[1].request.blocks[-1].text and "at http://127.0.0.1" in done.err
    trials = [run for run in cli("runs", SAMPLE, "--json").json if run["answered_by"] == "trial"]
    assert [run["turns"] for run in trials] == [4] and not store_path.exists()


def test_expect_needs_four_in_five_and_looking_around_is_no_miss(provider, cli):
    command = "try", "Ship it", SAMPLE, "--model", SONNET, "--steps", 1, "--expect", "deploy"
    none, looking = reply("No.", (), USED), reply("", [("describe", {"name": "x"})], USED)
    provider(in_turn(*[DEPLOY] * 4, none, *[DEPLOY] * 3, none, none, DEPLOY, *[looking] * 4))
    done = cli(*command)
    assert done.status == 0 and "deploy     4/5" in done.out and "$0.016 at list" in done.err
    done = cli(*command, "--json")
    assert (done.status, picks(done)) == (1, {"deploy": 3, None: 2})
    done = cli(*command)
    assert done.status == 0 and "undecided: it was still looking" in done.out
    assert "Close names: deploy" in cli(*command, "--expect", "depoly").err


@pytest.mark.parametrize(
    ("model", "cap", "requests"),
    [
        (SONNET, (), 2),
        (SONNET, ("--max-cost", "0.001"), 0),
        ("openai:m", (), 4),
        (SONNET, ("--max-tokens", 130_000), 1),
    ],
)
def test_a_cap_counts_the_requests_in_flight(provider, cli, model, cap, requests):
    seen = provider(lambda received: DEPLOY._replace(tokens=Tokens(120_000, 10)))
    done = cli("try", "Ship it", SAMPLE, "--model", model, "--samples", 20, *cap, "--json")
    assert (done.status, len(seen), done.json["samples"]) == (1, requests, requests)
    assert "could pass the cap" in done.err


def test_the_first_sample_goes_alone_and_retry_after_is_honoured(provider, cli):
    began, overlaps, running, answer = [], [], set(), stand_in(lambda received: DEPLOY)

    async def handler(http):
        began.append(time.monotonic())
        if len(began) == 1:
            return web.json_response(
                {"error": {"message": "slow"}}, status=429, headers={"Retry-After": "1"}
            )
        running.add(id(http))
        await asyncio.sleep(0.3)
        overlaps.append(len(running))
        running.remove(id(http))
        return await answer(http)

    provider(handler=handler)
    assert picks(cli("try", "Ship it", SAMPLE, "--model", SONNET, "--json")) == {"deploy": 5}
    assert began[1] - began[0] >= 1 and overlaps[0] == 1 < max(overlaps)


def streaming(*chunks, then=None):
    async def handler(http):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        for chunk in chunks:
            await response.write(chunk)
        await (asyncio.Future() if then == "hang" else asyncio.sleep(0))
        return response

    return handler


@pytest.mark.parametrize(
    ("handler", "cause"),
    [
        (
            stand_in(lambda r: reply()._replace(error=ProviderError(401, "", f"bad {KEY}"))),
            "key was refused",
        ),
        (stand_in(lambda r: reply()._replace(error=ProviderError(429, "", "quota"))), "rate limit"),
        (streaming(b": ping\n\n", then="hang"), "timeout"),
        (streaming(b'data: {"type": "message_start"}\n\n'), "stream ended before"),
        (streaming(*[b"x" * 2**20] * 17), "over 16 MiB"),
    ],
)
def test_an_error_names_its_cause_and_is_no_miss(provider, cli, handler, cause):
    provider(handler=handler)
    seconds = 2 if cause == "timeout" else 60
    done = cli("try", "Ship it", SAMPLE, "--model", SONNET, "--timeout", seconds, "--json")
    assert (done.status, done.json["picks"], done.json["samples"]) == (1, [], 0)
    assert cause in done.err and KEY not in done.err + done.out


def test_a_missing_key_or_format_is_named(cli):
    assert "OPENAI_API_KEY is not set" in cli("try", "Hi", SAMPLE, "--model", "openai:m").err
    assert "FORMAT is one of" in cli("try", "Hi", SAMPLE, "--model", "gpt-5").err


def test_again_sends_the_body_without_hosted_tools_after_an_edit(provider, ws, cli, monkeypatch):
    seen = provider(lambda received: reply("New.", [("weigh", {"a": "x"})], USED))
    own = {"name": "weigh", "input_schema": with_a({"type": "integer"})}
    tools = [own, {"type": "code_execution_20250825", "name": "code_execution"}]
    body = question("no", system="Be brief. \nTime: 2026-01-01\n", tools=tools, mcp_servers=[{}])
    log = {
        "request": body,
        "response": {"type": "message", "content": [{"type": "text", "text": "Old."}]},
    }
    file = ws.write("log.jsonl", json.dumps(log))
    edit = "import sys, pathlib; f = pathlib.Path(sys.argv[-1]); "
    edit += "f.write_text(f.read_text().replace(*sys.argv[1:3]))"
    monkeypatch.setenv("EDITOR", f'{sys.executable} -c "{edit}" brief kind')
    done = cli("try", "--again", f"{file}@0", "--edit", "--samples", 2)
    assert seen[0].body == question("no", system="Be kind. \nTime: 2026-01-01\n", tools=[own])
    assert "recorded  │ Old.\nnew 2/2   │ New." in done.out and "did not fit in 2" in done.out
    assert "mcp_servers, code_execution" in done.err
    monkeypatch.setenv("EDITOR", f'{sys.executable} -c "{edit}" model: "model: ["')
    done = cli("try", "--again", file, "--edit")
    assert done.status == 2 and "Your edit is kept" in done.err and len(seen) == 2
    cli("try", "--again", file, "--model", "gemini:g", "--samples", 1)
    assert seen[2].path.endswith("/g:generateContent") and seen[2].request.blocks[-1].text == "no"


def test_probes_name_the_rival_and_an_unchanged_one_costs_nothing(provider, ws, cli):
    for name in ("deploy", "release"):
        ws.skill(f"skills/{name}", f"Use to {name} a build to the shop's own servers.")
    ws.write("tools/tools.json", [tool("wipe")])
    ws.config(
        '[[probe]]\nask = "ship"\nexpect = "release"\n[[probe]]\nask = "hi"\nnever = ["deploy"]'
    )
    seen = provider(lambda received: DEPLOY)
    command = "check", ws, "--try", "--model", SONNET, "--samples", 2, "--json"
    for flags, requests in (((), 4), ((), 4), (("--fresh",), 8)):
        done = cli(*command, *flags)
        first, second = (f["message"] for f in done.json if f["code"] == "probe-failed")
        assert "0/2 (0% to 66%) samples; deploy won 2/2 (34% to 100%)" in first
        assert "must never pick deploy" in second
        assert (done.status, len(seen)) == (1, requests)
    ws.skill("skills/release", "Use to ship a build to the shop's own servers.")
    done = cli(*command, "--max-cost", 0)
    assert done.status == 1 and [f["code"] for f in done.json].count("probe-skipped") == 2
    assert "`never` in 1 probe" in cli("check", ws).err and len(seen) == 8


def test_an_answer_that_was_cut_off_is_undecided(provider, cli):
    provider(lambda received: reply("Let me", (), USED)._replace(stop_reason="max_tokens"))
    done = cli("try", "Ship it", SAMPLE, "--model", SONNET, "--samples", 1, "--json")
    assert (done.json["picks"], done.json["undecided"][0]["count"]) == ([], 1)


def test_geminis_and_openais_own_tools_are_removed():
    functions = {"functionDeclarations": [{"name": "weigh"}]}
    body, removed = without_hosted_tools(
        {"tools": [functions | {"codeExecution": {}}, {"urlContext": {}}]}
    )
    assert (body, removed) == ({"tools": [functions]}, ["codeExecution", "urlContext"])
    hosted = {"tools": [{"type": "mcp", "server_label": "a"}], "tool_choice": {"type": "mcp"}}
    assert without_hosted_tools(hosted) == ({}, ["mcp"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_the_samples_so_far(provider, cli, ws, number):
    arrived, answer = [], stand_in(lambda received: DEPLOY)

    async def handler(http):
        arrived.append(http)
        return await (asyncio.Future() if arrived[1:] else answer(http))

    provider(handler=handler)
    command = [*SHELFSCOPE, "try", "Ship it", SAMPLE, "--model", SONNET, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as trying:
        eventually(lambda: arrived[1:])
        trying.send_signal(number)
        out, err = trying.communicate(timeout=30)
    assert (trying.returncode, json.loads(out)["samples"]) == (1, 1) and b"Traceback" not in err
    assert any(
        row["tokens"]["input"] == 1000 for row in cli("runs", ws, "--everywhere", "--json").json
    )


@pytest.mark.parametrize(
    ("found", "wanted", "expected"),
    [
        ("pottery:mix-glaze", "skill mix-glaze", True),
        ("mcp__kiln__fireUp", "fireUp", True),
        ("mcp__kiln__fire", "kiln_fire", True),
        ("mcp_kiln_fire", "kiln_fire", True),
        ("mcp__kiln__fire", "mcp__kiln__fire", True),
        ("Bash", "bash", True),
        ("mcp__kiln__fire", "kiln", False),
        ("misfire", "fire", False),
        (None, "fire", False),
    ],
)
def test_a_pick_is_known_by_any_of_its_names(found, wanted, expected):
    assert is_named(found, wanted) is expected


def test_an_answer_with_no_usage_counts_at_its_estimate(provider, cli):
    async def handler(http):
        arrived.append(http)
        return web.json_response({"choices": [{"message": {}, "finish_reason": "stop"}]})

    arrived = []
    provider(handler=handler)
    command = "try", "Ship it", SAMPLE, "--model", "openai:m", "--json"
    each = sum(cli(*command, "--samples", 1).json["tokens"].values())
    assert each > 300
    done = cli(*command, "--samples", 9, "--max-tokens", 2 * each + 1)
    assert (done.status, done.json["samples"], len(arrived)) == (1, 2, 3)
