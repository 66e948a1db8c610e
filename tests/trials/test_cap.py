"""The caps, against a provider that keeps its own bill."""

import asyncio
import contextlib

import pytest
from aiohttp import web
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from shelfscope.prompts.prices import Prices
from shelfscope.prompts.response import Tokens, reply
from shelfscope.prompts.wire import FORMATS, format_of, write_response
from shelfscope.proxy.outbound import Outbound
from shelfscope.proxy.session import Session
from shelfscope.trials.cap.budget import Budget
from shelfscope.trials.cap.input_bound import InputBound
from shelfscope.trials.endpoint import Endpoint
from shelfscope.trials.retry import Retry
from tests.helpers import SAMPLE
from tests.proxy.provider import question, serving
from tests.runs.recorded import Tape

SONNET = "claude-sonnet-4-5"
PRICES = {"m": {"input": 3.0, "output": 15.0, "cache_read": 0.3, "cache_write": 3.75}}


def request_of(wire, text, limit, answers, thinking):
    messages = [{"role": "user", "content": text}]
    if wire == "anthropic":
        body = {"model": "m", "messages": messages, "max_tokens": (limit or 4096) + thinking}
        return "/v1/messages", body | (
            {"thinking": {"budget_tokens": thinking}} if thinking else {}
        )
    if wire == "gemini":
        config = {"candidate_count": answers, "thinkingConfig": {"thinkingBudget": thinking}}
        config |= {"max_output_tokens": limit} if limit else {}
        body = {"contents": [{"parts": [{"text": text}]}], "generation_config": config}
        return "/v1beta/models/m:generateContent", body
    if wire == "openai":
        body = {"model": "m", "messages": messages, "n": answers, "max_tokens": limit}
        return "/chat/completions", body
    return "/responses", {"model": "m", "input": text, "max_output_tokens": limit}


def longest_output(body):
    if config := body.get("generation_config"):
        limit = config.get("max_output_tokens") or config.get("maxOutputTokens") or 200_000
        return (limit + config["thinkingConfig"]["thinkingBudget"]) * config["candidate_count"]
    limit = body.get("max_tokens") or body.get("max_output_tokens") or 200_000
    return limit * body.get("n", 1)


class Biller:
    """Bills each request as soon as it arrives, and then ends it in the next of `fates`."""

    def __init__(self, fates, sent):
        self.fates, self.sent, self.bill, self.bodies = list(fates), sent, [], []

    async def handle(self, http):
        body, fate = await http.json(), self.fates.pop(0) if self.fates else "long"
        self.bodies.append(body)
        if fate == "busy":
            return web.json_response({"error": "busy"}, status=429, headers={"Retry-After": "0"})
        used = Tokens(0, 5 if fate == "short" else longest_output(body), 0, self.sent)
        self.bill.append(used)
        if fate == "gateway":
            return web.json_response({"error": "timeout"}, status=504)
        if fate == "hang up":
            http.transport.close()
        await asyncio.sleep(1 if fate == "slow" else 0.002)
        wire = format_of(body, http.path)
        answer = reply("Yes.", (), Tokens() if fate == "no usage" else used)
        if wire is not FORMATS["anthropic"] and fate != "no usage":
            self.bill[-1] = Tokens(used.sent, used.output)
            answer = answer._replace(tokens=self.bill[-1])
        kind, data = write_response(wire, answer, fate == "broken")
        return web.Response(
            body=data[: len(data) // 3] if fate == "broken" else data, content_type=kind
        )


def send(url, budget, wire, path, body, times):
    """Sends them all at once, and cancels those that are still there after a while."""

    async def run():
        session = Session([Retry(0.15, lambda text: None), budget], Outbound({}))
        flow = Endpoint(wire, "m", url, {}).flow(path, body)
        async with contextlib.aclosing(session):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0.25):
                    await asyncio.gather(*(session.run(flow.copy()) for _ in range(times)))

    asyncio.run(run())


FATES = ["short", "long", "busy", "gateway", "hang up", "slow", "no usage", "broken"]


# Each example starts a server, so shrinking a failure would take minutes.
@settings(max_examples=120, phases=[Phase.generate], report_multiple_bugs=False)
@given(
    wire=st.sampled_from(list(FORMATS)),
    text=st.builds(str.__mul__, st.sampled_from(["a ", "語\n"]), st.sampled_from([1, 9000])),
    limit=st.sampled_from([None, 100, 4000, 32_000]),
    answers=st.integers(1, 3),
    thinking=st.sampled_from([0, 1024, 20_000]),
    fates=st.lists(st.sampled_from(FATES), max_size=6),
    cents=st.sampled_from([1, 5, 20, 100]),
    is_priced=st.booleans(),
)
def test_the_bill_never_passes_the_cap(
    wire, text, limit, answers, thinking, fates, cents, is_priced
):
    biller = Biller(fates, len(text.encode()))
    prices = Prices(PRICES if is_priced else {})
    budget = Budget(prices, cents / 100) if is_priced else Budget(prices, None, cents * 1000)
    with serving(biller.handle) as url:
        send(url, budget, wire, *request_of(wire, text, limit, answers, thinking), times=6)
    if is_priced:
        assert sum(prices.cost("m", used) for used in biller.bill) <= cents / 100
    else:
        assert sum(map(sum, biller.bill)) <= cents * 1000
    for body in biller.bodies:
        if "thinking" in body:
            assert 1024 <= body["thinking"]["budget_tokens"] < body["max_tokens"]


def recorded(folder, body, sent, path="/v1/messages"):
    tape = Tape(folder)
    tape.add(body, reply("Old.", (), Tokens(sent, 10)), path)
    return f"{tape.path}@0"


def test_short_answers_take_five_samples_with_the_body_unchanged(provider, tmp_path, cli):
    seen = provider(lambda received: reply("Yes.", (), Tokens(20_000, 10)))
    body = question("word " * 16_000, model=SONNET, max_tokens=32_000)
    turn = recorded(tmp_path, body, 20_000)
    done = cli("try", "--again", turn, "--json")
    assert (done.status, done.json["samples"]) == (0, 5)
    assert [received.body for received in seen] == [body] * 5


def test_an_answer_that_our_limit_cut_off_is_undecided_and_says_why(provider, tmp_path, cli):
    def answer(received):
        used = Tokens(10, received.body["max_tokens"])
        return reply("", [("weigh", {})], used)._replace(stop_reason="max_tokens")

    seen = provider(answer)
    turn = recorded(tmp_path, question(model=SONNET, max_tokens=32_000), 10)
    done = cli("try", "--again", turn, "--max-cost", "0.10", "--json")
    assert (done.status, len(seen), done.json["picks"]) == (1, 1, [])
    assert 0.09 < done.json["cost"] <= 0.10
    assert "--max-cost $0.10" in done.json["undecided"][0]["reason"]


@pytest.mark.parametrize(
    ("path", "body", "sent"),
    [
        ("/v1/messages", question(model=SONNET), 150_000),
        ("/v1/responses", {"model": "gpt-5", "input": "Hi", "previous_response_id": "r"}, 250_000),
        ("/v1/responses", {"model": "gpt-5", "input": "Hi", "previous_response_id": "r"}, 0),
        (
            "/v1beta/models/gemini-2.5-pro:generateContent",
            {"contents": [], "cachedContent": "c"},
            0,
        ),
    ],
)
def test_input_that_is_too_large_or_unknown_is_not_sent(provider, tmp_path, cli, path, body, sent):
    seen = provider()
    done = cli("try", "--again", recorded(tmp_path, body, sent, path), "--max-cost", "0.10")
    assert (done.status, seen) == (1, []) and "could pass the cap" in done.err


def test_stored_input_that_was_recorded_as_small_is_sent(provider, tmp_path, cli):
    seen = provider()
    body = {"model": "gpt-5", "input": "Hi", "previous_response_id": "r"}
    turn = recorded(tmp_path, body, 900, "/v1/responses")
    assert cli("try", "--again", turn, "--max-cost", "0.10").status == 0 and len(seen) == 5
    assert 9000 < seen[0].body["max_output_tokens"] < 10_000


def test_a_cost_cap_is_refused_for_a_model_with_no_price(provider, cli):
    seen = provider()
    done = cli("try", "Hi", SAMPLE, "--model", "openai:m", "--max-cost", 1)
    assert (done.status, seen) == (2, []) and "[prices]" in done.err and "--max-tokens" in done.err


@pytest.mark.parametrize(
    ("model", "key"), [("mistral-small", "max_tokens"), ("gpt-5", "max_completion_tokens")]
)
def test_a_chat_server_gets_the_limit_under_the_key_that_it_honours(provider, cli, model, key):
    seen = provider()
    cli("try", "Hi", SAMPLE, "--model", f"openai:{model}", "--samples", 1)
    assert [name for name in seen[0].body if name.startswith("max_")] == [key]


def test_a_variant_is_bounded_by_the_count_and_the_lines_that_it_adds():
    bound, lines = InputBound(SONNET), [f"Rule {n} is a long rule." for n in range(2000)]
    assert bound.most(question(system="\n".join(lines))) > 45_000
    bound.learn(question(system="\n".join(lines)), 12_000)
    assert bound.most(question(system="\n".join(lines[5:]))) == 12_000
    assert 12_500 <= bound.most(question(system="\n".join([*lines, "x" * 500]))) < 12_600


def test_a_pdf_that_was_never_counted_may_fill_the_window():
    source = {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0="}
    assert InputBound(SONNET).most(question([{"type": "document", "source": source}])) >= 200_000


def test_a_cost_that_the_response_states_counts_towards_the_cap():
    async def handle(http):
        choice = {"message": {"content": "Yes."}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 5, "completion_tokens": 5, "cost": 0.75}
        return web.json_response({"choices": [choice], "usage": usage})

    async def ask(url):
        session = Session([budget], Outbound({}))
        async with contextlib.aclosing(session):
            await session.run(Endpoint("openai", "m", url, {}).flow("/chat/completions", body))

    budget, body = Budget(Prices(PRICES)), question(model="m")
    with serving(handle) as url:
        asyncio.run(ask(url))
    assert budget.cost == 0.75
