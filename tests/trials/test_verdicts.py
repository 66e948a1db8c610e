"""Rates, judges, answers that give no verdict, passing errors, and a trial's row in Runs."""

import re

import pytest
from aiohttp import web

from shelfscope.prompts.response import Tokens, reply
from shelfscope.proxy.stand_in import stand_in
from shelfscope.trials.rate import Rate
from shelfscope.trials.samples import Judge, Sample, Trial
from tests.helpers import SAMPLE

SONNET = "anthropic:claude-sonnet-4-5"
USED = Tokens(1000, 10)
DEPLOY = reply("", [("read", {"path": "deploy"})], USED)


@pytest.mark.parametrize(
    ("rate", "text"),
    [
        (Rate(4, 5), "4/5 (38% to 96%)"),
        (Rate(10, 10), "10/10 (72% to 100%)"),
        (Rate(0, 5), "0/5 (0% to 43%)"),
        (Rate(0, 0), "0/0 (0% to 100%)"),
    ],
)
def test_a_rate_has_wilsons_interval(rate, text):
    assert str(rate) == text


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (("--never", "mail_send"), 1),
        (("--never", "changelog"), 0),
        (("--never", "mail_snd"), 1),
        (("--says", "^On it"), 0),
        (("--says", 'Zoë "Z"'), 0),
        (("--says", '"to": "Zo'), 0),
        (("--says", "sorry"), 1),
        (("--expect", "deploy", "--never", "mail_send"), 1),
    ],
)
def test_never_and_says_read_all_of_an_answer(provider, cli, flags, status):
    mail = "call", {"name": "mail_send", "args": {"to": 'Zoë "Z"'}}
    provider(lambda received: reply("On it.", [("read", {"path": "deploy"}), mail], USED))
    assert cli("try", "Ship", SAMPLE, "--model", SONNET, "--samples", 1, *flags).status == status


def test_an_undecided_sample_neither_passes_nor_hides_a_forbidden_call():
    unknown, quiet = Sample(undecided="why"), Sample(said=["yes"])
    assert not Judge(never=["wipe"]).passes(Trial("m", [unknown]))
    assert not Judge(never=["wipe"]).passes(Trial("m", [quiet, unknown._replace(calls=["wipe"])]))
    assert Judge(says=re.compile("yes")).passes(Trial("m", [quiet, unknown]))


def answering(status, body):
    async def handler(http):
        return web.json_response(body, status=status)

    return handler


REFUSAL = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}


@pytest.mark.parametrize(
    ("wire", "status", "body", "cause"),
    [
        ("anthropic", 200, {"content": [], "stop_reason": "refusal"}, "refused"),
        (
            "openai",
            200,
            {"choices": [{"message": {"refusal": "No."}, "finish_reason": "stop"}]},
            "refused",
        ),
        ("openai-responses", 200, {"status": "completed", "output": [REFUSAL]}, "refused"),
        ("gemini", 200, {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "malformed"),
        ("gemini", 200, {"promptFeedback": {"blockReason": "SAFETY"}}, "blocked"),
        ("openai", 400, {"error": {"code": "content_filter", "message": "No."}}, "blocked"),
        ("openai", 400, {"error": {"code": "tool_use_failed", "message": "No."}}, "malformed"),
    ],
)
def test_an_answer_that_says_nothing_of_the_pick_is_undecided(
    provider, cli, wire, status, body, cause
):
    provider(handler=answering(status, body))
    done = cli("try", "Ship", SAMPLE, "--model", f"{wire}:m", "--samples", 2, "--json")
    (undecided,) = done.json["undecided"]
    assert (done.json["picks"], undecided["count"]) == ([], 2) and cause in undecided["reason"]


async def overloaded_stream(http):
    text = 'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error"}}\n\n'
    return web.Response(text=text, content_type="text/event-stream")


@pytest.mark.parametrize(
    ("model", "fails", "said"),
    [
        (SONNET, answering(500, {"error": {"message": "oops"}}), "answered 500"),
        (SONNET, overloaded_stream, "answered overloaded_error"),
        ("gemini:g", answering(429, {"error": {"details": [{"retryDelay": "1s"}]}}), "Waiting 1 s"),
    ],
)
def test_a_passing_error_is_tried_again(provider, cli, model, fails, said):
    handlers = [fails, stand_in(lambda received: DEPLOY)]

    async def handler(http):
        return await handlers.pop(0)(http)

    provider(handler=handler)
    done = cli("try", "Ship", SAMPLE, "--model", model, "--samples", 1, "--expect", "deploy")
    assert done.status == 0 and said in done.err


def test_a_trial_is_one_run_with_all_its_turns_and_no_false_findings(provider, cli):
    def answer(received):
        if received.request.blocks[-1].role == "tool":
            return DEPLOY._replace(tokens=Tokens(10, 10, 9000))
        return reply("", [("describe", {"name": "ship"})], Tokens(10, 10, 5000))

    provider(answer)
    spent = cli("try", "Ship it", SAMPLE, "--model", SONNET, "--json").json["cost"]
    (row,) = (run for run in cli("runs", SAMPLE, "--json").json if run["answered_by"] == "trial")
    assert (row["turns"], row["cost"], row["about"]) == (10, pytest.approx(spent), "Ship it")
    shown = cli("show", row["run"], SAMPLE)
    assert shown.out.count("read deploy") == 5
    assert not re.search("cache broke|unchanged", shown.out)
    assert cli("show", row["run"], SAMPLE, "--json").json["findings"] == []
