"""Findings about single calls: not offered, not answered, or answered twice."""

import pytest

from tests.helpers import jsonl
from tests.runs.test_show import result, said, turn

CALL_CODES = {"not-offered", "unanswered-call", "misfit-arguments", "duplicate-result"}
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Ok."}]}
ASKED = {"type": "function_call", "call_id": "c1", "name": "refund", "arguments": "{}"}
USER = {"role": "user", "content": "Go."}


def exchange(name, output, **request):
    response = {"id": name, "status": "completed", "output": output}
    body = {"model": "gpt-5", "input": [USER]} | request
    return {"url": "/v1/responses", "request": body, "response": response}


def findings(ws, cli, *exchanges):
    run = cli("show", ws.write("log.jsonl", jsonl(*exchanges)), "--json").json
    return {f["code"]: f["message"] for f in run["findings"] if f["code"] in CALL_CODES}


@pytest.mark.parametrize(
    ("item", "tool", "codes"),
    [
        ({"type": "web_search_call"}, "web_search_preview", set()),
        ({"type": "code_interpreter_call", "code": "1"}, "code_interpreter", set()),
        ({"type": "mcp_call", "name": "ask", "output": "4"}, "mcp", set()),
        ({"type": "tool_search_call", "execution": "server"}, "tool_search", set()),
        ({"type": "computer_call"}, "computer_use_preview", {"unanswered-call"}),
        (ASKED, "web_search", {"not-offered", "unanswered-call"}),
    ],
)
def test_only_the_agents_own_calls_need_an_offer_and_a_result(ws, cli, item, tool, codes):
    first = exchange("r1", [item | {"id": "c1"}, SAID], tools=[{"type": tool}])
    second = exchange("r2", [SAID], input="Thanks.", previous_response_id="r1")
    assert findings(ws, cli, first, second).keys() == codes


def test_anthropics_server_tools_have_other_names_than_their_offer(ws, cli):
    tool = {"type": "code_execution_20250825", "name": "code_execution"}
    body = {"model": "claude-sonnet-4-5", "max_tokens": 99, "messages": [USER], "tools": [tool]}
    used = {"type": "server_tool_use", "id": "s1", "name": "bash_code_execution", "input": {}}
    response = {"content": [used], "stop_reason": "pause_turn"}
    assert not findings(ws, cli, {"url": "/v1/messages", "request": body, "response": response})


def test_a_tool_may_come_from_a_stored_prompt_or_a_tool_search(ws, cli):
    assert not findings(ws, cli, exchange("r1", [ASKED], prompt={"id": "pmpt_1"}))
    search = {"type": "tool_search_call", "call_id": "s1", "execution": "client", "arguments": {}}
    tools = [{"type": "function", "name": "refund"}]
    found = {"type": "tool_search_output", "call_id": "s1", "tools": tools}
    assert not findings(ws, cli, exchange("r1", [ASKED], input=[USER, search, found]))


def test_a_call_with_two_results_probably_ran_twice(ws, cli):
    tools = [{"type": "function", "name": "refund"}]
    results = [
        {"type": "function_call_output", "call_id": "c1", "output": f"refund {n}"} for n in (7, 8)
    ]
    first = exchange("r1", [ASKED], tools=tools)
    second = exchange("r2", [SAID], tools=tools, input=[USER, ASKED, *results])
    message = "refund (c1) has two results, so it probably ran twice: 'refund 7', then 'refund 8'"
    assert findings(ws, cli, first, second) == {"duplicate-result": message}


def test_a_call_that_was_cut_off_is_not_blamed_on_its_tool(ws, cli):
    tools = [{"type": "function", "name": "refund", "parameters": {"required": ["order"]}}]
    history, exchanges = [USER], []
    for n in range(5):
        asked = ASKED | {"call_id": f"c{n}"}
        exchanges.append(exchange(f"r{n}", [asked], tools=tools, input=list(history)))
        cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        exchanges[-1]["response"] |= cut
        output = {"type": "function_call_output", "call_id": f"c{n}", "output": "Error: no order"}
        history += [asked, output]
    assert not findings(ws, cli, *exchanges)
    shown = cli("show", ws / "log.jsonl").out
    assert "refund failed 4 times" in shown
    assert "error message" not in shown


def test_only_the_last_call_of_a_cut_off_answer_is_excused(ws, cli):
    tools = [{"type": "function", "name": "refund"}]
    cut = exchange("r1", [ASKED | {"name": "invented", "call_id": "c0"}, ASKED], tools=tools)
    cut["response"]["incomplete_details"] = {"reason": "max_output_tokens"}
    assert findings(ws, cli, cut).keys() == {"not-offered"}


@pytest.mark.parametrize(
    ("second", "is_error", "codes"),
    [("refund 8", False, {"duplicate-result"}), ("refund 7", False, set()), ("No", True, set())],
)
def test_claude_code_ran_a_call_twice_if_it_worked_twice(ws, cli, second, is_error, codes):
    start = said(0, "Go."), turn(1, calls=[("c1", "mcp__shop__refund", {})])
    results = result(2, "c1", "refund 7"), result(3, "c1", second, is_error)
    assert findings(ws, cli, *start, *results).keys() == codes


@pytest.mark.parametrize(
    ("kind", "codes"), [("function_call", {"duplicate-result"}), ("custom_tool_call", set())]
)
def test_only_a_script_of_codex_may_have_several_outputs(ws, cli, kind, codes):
    outputs = [{"type": f"{kind}_output", "call_id": "c1", "output": f"{n}"} for n in (7, 8)]
    items = ASKED | {"type": kind}, *outputs
    lines = [{"type": "response_item", "payload": item} for item in items]
    start = {"type": "session_meta", "payload": {"id": "s1"}}
    assert findings(ws, cli, start, *lines).keys() == codes


def gemini_exchange(contents, *parts):
    response = {"candidates": [{"content": {"role": "model", "parts": list(parts)}}]}
    return {
        "url": "/v1beta/models/gemini-2.5-pro:generateContent",
        "request": {"contents": contents},
        "response": response if parts else {"error": {"code": 503, "message": "Busy."}},
    }


def refunds(*numbers):
    parts = [{"functionResponse": {"name": "refund", "response": {"id": n}}} for n in numbers]
    return {"role": "user", "parts": parts}


OK = {"role": "model", "parts": [{"text": "Ok."}]}


@pytest.mark.parametrize(
    ("calls", "endings", "is_twice"),
    [
        (1, [[refunds(7, 8)]], True),
        (1, [[refunds(7, 7)]], True),
        (1, [[refunds(7), refunds(8)]], True),
        (1, [[refunds(7)], [refunds(8)]], True),
        (1, [[refunds(7)], [refunds(7), OK, refunds(8)]], True),
        (2, [[refunds(7, 8, 9)]], True),
        (1, [[refunds(7)], [refunds(7)]], False),
        (1, [[refunds("long " * 400)], [refunds("long")]], False),
        (2, [[refunds(7, 8)], [refunds(7, 8)]], False),
    ],
)
def test_a_second_result_is_noticed_without_call_ids(ws, cli, calls, endings, is_twice):
    asked = [{"functionCall": {"name": "refund", "args": {"order": n}}} for n in range(calls)]
    start = [{"role": "user", "parts": [{"text": "Go."}]}, {"role": "model", "parts": asked}]
    log = [gemini_exchange(start[:1], *asked)]
    for ending in endings:
        is_answered = ending is endings[-1] or OK in endings[-1]
        log.append(gemini_exchange(start + ending, *OK["parts"] * is_answered))
    shown = cli("show", ws.write("log.jsonl", jsonl(*log)), "--json").json
    codes = [f["code"] for f in shown["findings"] if f["code"].endswith("-result")]
    assert codes == ["duplicate-result"] * is_twice
