"""A turn's price follows the model that answered, its address, and the response's usage."""

import contextlib
import re
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price, extract_usage

from shelfscope.analysis.runs.locations import open_library
from shelfscope.analysis.runs.money import turn_cost, turn_rates
from shelfscope.prompts.prices import Prices, Sale
from shelfscope.prompts.response import Billing, Tokens, reply
from shelfscope.prompts.wire import FORMATS, format_of, whole_response
from shelfscope.runs.summary import summarise
from tests.helpers import DATA, jsonl
from tests.proxy.provider import Recorder, post, question, scripted

HI = [{"role": "user", "content": "hi"}]
USED = Tokens(100_000, 10_000)
AZURE = "https://my.openai.azure.com/openai/v1"
GROQ = "https://api.groq.com/openai/v1"
SONNET = "claude-sonnet-4-6"


def logged(url, request, response):
    return {"request": {"url": url, "body": request}, "response": {"status": 200, "body": response}}


def chat(base, asked, answering, **usage):
    choice = {"message": {"content": "ok"}, "finish_reason": "stop"}
    usage |= {"prompt_tokens": USED.input, "completion_tokens": USED.output}
    response = {"model": answering, "choices": [choice], "usage": usage}
    return logged(f"{base}/chat/completions", {"model": asked, "messages": HI}, response)


def listed(model, provider=None, **counts):
    usage = Usage(**{"input_tokens": USED.input, "output_tokens": USED.output} | counts)
    return float(calc_price(usage, model, provider_id=provider).total_price)


@pytest.fixture
def cost_of(ws, cli):
    """The cost of a log of one exchange, on which the turn, the run and the listing agree."""

    def cost(record):
        file = ws.write("log.jsonl", jsonl(record))
        shown = cli("show", file, "--json").json
        others = [shown["turns"][0]["cost"], cli("runs", file, "--json").json[0]["cost"]]
        assert others == pytest.approx([shown["cost"]] * 2)
        return shown["cost"]

    return cost


@pytest.mark.parametrize(
    ("base", "asked", "answering", "priced_as"),
    [
        (AZURE, "support-bot", "gpt-4o-2024-11-20", ["gpt-4o"]),
        (AZURE, "gpt-4", "gpt-4o-mini-2024-07-18", ["gpt-4o-mini"]),
        (AZURE, "gpt-4", "unheard-of", None),
        (GROQ, "x", "openai/gpt-oss-120b", ["openai/gpt-oss-120b", "groq"]),
        ("https://api.cerebras.ai/v1", "x", "gpt-oss-120b", ["gpt-oss-120b", "cerebras"]),
        ("https://api.cerebras.ai/v1", "deepseek-r1", "deepseek-r1", None),
        ("https://gateway.example/v1", "gpt-4o", "unheard-of", ["gpt-4o"]),
        ("http://127.0.0.1:4000/v1", "smart", "gpt-4o", ["gpt-4o"]),
        ("http://127.0.0.1:8080/v1", "gpt-4o", "granite.gguf", None),
        ("http://127.0.0.1:8000/v1", "gpt-oss-120b", "gpt-oss-120b", None),
        ("http://localhost:11434/v1", "gpt-4o", "gpt-4o", None),
    ],
)  # fmt: skip
def test_the_answering_model_and_its_address_decide(cost_of, base, asked, answering, priced_as):
    expected = priced_as and pytest.approx(listed(*priced_as))
    assert cost_of(chat(base, asked, answering)) == expected


@pytest.mark.parametrize("model", ["openai/gpt-4o", "unheard-of"])
def test_a_stated_cost_is_preferred(cost_of, model):
    assert cost_of(chat("https://openrouter.ai/api/v1", model, model, cost=7.5)) == 7.5


def test_a_users_price_may_name_the_deployment():
    prices = Prices({"support-bot": {"input": 10, "output": 0}})
    sale = Sale("support-bot", answering_model="gpt-4o", upstream=AZURE)
    assert prices.billed(sale, USED) == 1


def messages(**usage):
    response = {"model": SONNET, "content": [], "stop_reason": "end_turn"}
    response["usage"] = {"input_tokens": USED.input, "output_tokens": USED.output, **usage}
    request = {"model": SONNET, "max_tokens": 9, "messages": HI}
    return logged("https://api.anthropic.com/v1/messages", request, response)


def test_a_compaction_and_an_advisor_are_paid_at_their_own_models_prices(cost_of):
    counts = {"input_tokens": USED.input, "output_tokens": USED.output}
    steps = [
        {"type": "compaction", **counts},
        {"type": "advisor_message", "model": "claude-opus-4-6", **counts},
        {"type": "message", **counts},
    ]
    expected = 2 * listed(SONNET) + listed("claude-opus-4-6")
    assert cost_of(messages(iterations=steps)) == pytest.approx(expected)


@pytest.mark.parametrize("hour", [0, 20_000, 50_000])
def test_the_usage_says_how_much_is_cached_for_an_hour(cost_of, hour):
    split = {"ephemeral_1h_input_tokens": hour, "ephemeral_5m_input_tokens": 50_000 - hour}
    record = messages(cache_creation_input_tokens=50_000, cache_creation=split)
    counts = {"input_tokens": 150_000, "cache_write_tokens": 50_000, "cache_write_1h_tokens": hour}
    assert cost_of(record) == pytest.approx(listed(SONNET, **counts))


def test_geminis_images_have_their_own_price(cost_of):
    model = "gemini-2.5-flash-image"
    usage = {
        "promptTokenCount": USED.input,
        "candidatesTokenCount": USED.output,
        "candidatesTokensDetails": [{"modality": "IMAGE", "tokenCount": 9000}],
    }
    url = f"https://gateway.example/v1beta/models/{model}:generateContent"
    record = logged(url, {"contents": [{"parts": [{"text": "a cat"}]}]}, {"usageMetadata": usage})
    assert cost_of(record) == pytest.approx(listed(model, output_image_tokens=9000))


def test_a_cheaper_service_costs_less():
    flex = Billing(service=(("service_tier", "flex"),))
    assert Prices().billed(Sale("gpt-5"), USED, flex) == pytest.approx(listed("gpt-5") / 2)


def test_a_turn_pays_for_its_hour_and_a_forecast_for_the_dearest():
    model, prices = "deepseek-v4-pro", Prices()
    today = datetime.now(UTC).replace(minute=45)
    moments = [today.replace(hour=hour) for hour in range(24)]
    usage = Usage(input_tokens=USED.input, output_tokens=USED.output)
    each = [float(calc_price(usage, model, genai_request_timestamp=m).total_price) for m in moments]
    assert [prices.billed(Sale(model, m.timestamp()), USED) for m in moments] == pytest.approx(each)
    assert prices.cost(model, USED) == pytest.approx(max(each))


def stream_without_usage(**request):
    event = '{"choices": [{"delta": {"content": "%s"}, "finish_reason": "stop"}]}' % ("ok " * 400)
    request |= {"model": "gpt-4o", "messages": HI, "stream": True}
    return logged("/v1/chat/completions", request, f"data: {event}\n\ndata: [DONE]\n\n")


@pytest.mark.parametrize(
    ("request_has", "advice"),
    [({}, "stream_usage=True"), ({"stream_options": {"include_usage": True}}, "server sent no")],
)
def test_a_stream_with_no_usage_gets_a_finding_with_an_estimate(ws, cli, request_has, advice):
    file = ws.write("log.jsonl", jsonl(stream_without_usage(**request_has)))
    shown = cli("show", file, "--json").json
    (finding,) = shown["findings"]
    assert (finding["code"], shown["cost"]) == ("no-usage", None)
    assert re.search(r"an estimated \d tokens in and [23]\d\d out", finding["message"])
    assert advice in finding["fix"]
    (run,) = open_library().open_files([str(file)])
    assert summarise(run, "").problems == ["no-usage"]


def test_the_summary_of_record_marks_its_estimate_and_gives_the_setting(ws):
    with scripted(lambda received: reply("ok " * 400)) as url, Recorder(ws, url) as recorder:
        post(f"{recorder.openai}/chat/completions", question(model="gpt-4o", stream=True))
    estimate = r"no usage reported \(an estimate: about \d tokens in and \d+ out, \$0\.00\d+ at"
    assert re.search(estimate, recorder.err)
    assert "stream_usage=True" in recorder.err


CASSETTES = DATA / "runs" / "cassettes"
FLAVOURS = {
    "anthropic": ("anthropic", "default"),
    "gemini": ("default",),
    "openai": ("chat", "default"),
    "openai-responses": ("responses",),
}


def extracted(run, turn):
    """What genai-prices reads in a turn's response. None if it cannot, or would miss some of it."""
    stored = run.exchange_at(turn)
    wire = format_of(stored.body().value, stored.exchange.path)
    body = whole_response(wire, stored.raw_response())
    usage = body.get("usage") or {}
    counted = usage.get("prompt_tokens", 0) + usage.get("completion_tokens", 0)
    is_in_total_only = "prompt_tokens" in usage and usage.get("total_tokens", 0) > counted
    billing = turn.billing or Billing()
    if billing.steps or billing.stated_cost or is_in_total_only or "num_cached_tokens" in usage:
        return None
    name = next(name for name, each in FORMATS.items() if each is wire)
    for flavour in FLAVOURS[name]:
        with contextlib.suppress(LookupError, ValueError):
            return extract_usage(body, provider_api_url=turn.upstream, api_flavor=flavour)
    return None


@pytest.mark.skipif(not CASSETTES.is_dir(), reason="../shared/data is absent")
def test_real_traffic_has_the_tokens_and_costs_that_the_price_list_reads_in_it():
    compared = 0
    for run in open_library().open_files([str(file) for file in CASSETTES.glob("*.yaml")]):
        for turn, rates in zip(run.turns, turn_rates(run, Prices()), strict=True):
            if any(turn.tokens) and (theirs := extracted(run, turn)):
                when = datetime.fromtimestamp(
                    turn.time_ms / 1000 if turn.time_ms else run.started, UTC
                )
                cost = float(theirs.calc_price(genai_request_timestamp=when).total_price)
                counts = theirs.usage.input_tokens, theirs.usage.output_tokens
                assert (turn.tokens.sent, turn.tokens.output) == counts, run.file
                assert turn_cost(turn, rates) == pytest.approx(cost), run.file
                compared += 1
    assert compared


def test_a_users_price_holds_for_every_service():
    flex = Billing(service=(("service_tier", "flex"),))
    assert Prices({"gpt-5": {"input": 10, "output": 0}}).billed(Sale("gpt-5"), USED, flex) == 1


def test_a_whole_response_that_was_logged_without_its_usage_gets_no_finding(ws, cli):
    record = chat("/v1", "gpt-4o", "gpt-4o")
    del record["response"]["body"]["usage"]
    assert cli("show", ws.write("log.jsonl", jsonl(record)), "--json").json["findings"] == []
