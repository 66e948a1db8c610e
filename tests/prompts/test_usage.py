"""The tokens, the billing and the errors that are read from each provider's responses."""

import json

import pytest

from shelfscope.prompts.response import Tokens
from shelfscope.prompts.wire import FORMATS, read_response


def whole(wire, status=200, **body):
    return read_response(FORMATS[wire], json.dumps(body).encode(), status)


def streamed(wire, *events):
    data = [event if isinstance(event, str) else json.dumps(event) for event in events]
    return read_response(FORMATS[wire], "".join(f"data: {each}\n\n" for each in data).encode())


CACHED = {"prompt_tokens_details": {"cached_tokens": 30}}
THINKING = {"completion_tokens_details": {"reasoning_tokens": 7}}


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"total_tokens": 110, **CACHED, **THINKING}, Tokens(70, 10, 30)),
        ({"num_cached_tokens": 30}, Tokens(70, 10, 30)),
        ({"prompt_cache_hit_tokens": 30}, Tokens(70, 10, 30)),
        # The cache, the thinking, both, or the audio is only in the total.
        ({"total_tokens": 140, **CACHED}, Tokens(100, 10, 30)),
        ({"total_tokens": 117, **CACHED}, Tokens(70, 17, 30)),
        ({"total_tokens": 147, **CACHED, **THINKING}, Tokens(100, 17, 30)),
        ({"total_tokens": 160, "prompt_tokens_details": {"audio_tokens": 50}}, Tokens(150, 10)),
        ({"prompt_tokens_details": {"cached_tokens": 300}}, Tokens(100, 10, 300)),
        (
            {"prompt_tokens_details": {"cached_tokens": 90, "cache_write_tokens": 90}},
            Tokens(10, 10, 90),
        ),
    ],
)
def test_each_token_of_a_compatible_server_counts_once(more, expected):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, **more}
    assert whole("openai", usage=usage).tokens == expected


@pytest.mark.parametrize(
    ("usage", "dollars"),
    [
        ({"cost": 0.25}, 0.25),
        ({"cost": 0}, 0),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2.25),
        ({"cost": 0, "is_byok": True}, None),
        ({"cost": {"total_cost": 0.5}}, 0.5),
        ({"cost_in_usd_ticks": 5_000_000_000}, 0.5),
        ({"cost": -1}, None),
        ({"cost": "free"}, None),
    ],
)
@pytest.mark.parametrize("wire", ["openai", "openai-responses", "anthropic"])
def test_a_stated_cost_is_read(wire, usage, dollars):
    billing = whole(wire, usage=usage).billing
    assert (billing and billing.stated_cost) == dollars


def test_groq_streams_its_usage_in_a_field_of_its_own():
    said = {"choices": [{"delta": {"content": "hi"}}]}
    last = {"x_groq": {"usage": {"prompt_tokens": 9, "completion_tokens": 2}}}
    response = streamed("openai", said, last, "[DONE]")
    assert (response.tokens, response.has_ended) == (Tokens(9, 2), True)
    assert not streamed("openai", said).has_ended


def test_a_streamed_compaction_counts():
    usage = {"output_tokens": 5, "iterations": [{"type": "compaction", "input_tokens": 900}]}
    response = streamed(
        "anthropic",
        {"type": "message_start", "message": {"usage": {"input_tokens": 20}}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
    )
    assert response.tokens == Tokens(920, 5)


def test_a_stream_says_why_it_stopped():
    details = {"incomplete_details": {"reason": "max_output_tokens"}}
    cut = streamed("openai-responses", {"type": "response.incomplete", "response": details})
    blocked = streamed("gemini", {"promptFeedback": {"blockReason": "SAFETY"}})
    assert (cut.stop_reason, blocked.stop_reason) == ("max_output_tokens", "SAFETY")


@pytest.mark.parametrize("raw", ["Bad schema", json.dumps({"error": {"message": "Bad schema"}})])
def test_an_error_has_the_cause_that_openrouter_passes_on(raw):
    error = {"message": "Provider returned error", "metadata": {"raw": raw}}
    assert whole("openai", 400, error=error).error.message == "Provider returned error: Bad schema"


def test_a_call_that_the_provider_ran_is_marked():
    content = [{"type": kind, "id": kind, "name": "x"} for kind in ("server_tool_use", "tool_use")]
    assert [call.is_hosted for call in whole("anthropic", content=content).calls] == [True, False]


def test_code_that_gemini_or_groq_ran_is_no_call_that_awaits_a_result():
    parts = [{"executableCode": {"code": "2+2"}}, {"codeExecutionResult": {"output": "4"}}]
    message = {"content": "4", "executed_tools": [{"type": "python", "arguments": "2+2"}]}
    assert not whole("gemini", candidates=[{"content": {"parts": parts}}]).calls
    assert not whole("openai", choices=[{"message": message}]).calls
