"""A request's body, or a log of them, as a run; and what makes providers answer 400."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfscope.prompts.request_rules import request_findings
from shelfscope.prompts.wire import FORMATS
from shelfscope.prompts.wire.content import ContentReader
from tests.helpers import jsonl
from tests.proxy.provider import question

ASK = {"role": "user", "content": "How hot?"}
USE = {"type": "tool_use", "id": "t1", "name": "read_temp", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "t1", "content": "900"}
CALLS, ANSWERS = {"role": "assistant", "content": [USE]}, {"role": "user", "content": [RESULT]}
THINKS = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, USE]}
THINKING = {"type": "enabled", "budget_tokens": 1024}
MARKED = {"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}}
CHAT_CALL = {"role": "assistant", "tool_calls": [{"id": "t1", "function": {"name": "f"}}]}
CHAT_RESULT = {"role": "tool", "tool_call_id": "t1", "content": ""}
SYSTEM = {"role": "system", "content": "Fire pots."}
ITEM, OUTPUT = ({"type": f"function_call{end}", "call_id": "t1"} for end in ("", "_output"))
PART_CALL = {"role": "model", "parts": [{"functionCall": {"name": "f"}}]}
PART_RESULT = {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {}}}]}
PART_TEXT = {"role": "user", "parts": [{"text": "Hi"}]}


def claude(*messages, **more):
    return {"model": "claude-sonnet-4-5", "max_tokens": 9, "messages": list(messages), **more}


def chat(*messages):
    return {"model": "gpt-4o", "messages": list(messages)}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (claude(ASK, CALLS, ANSWERS), []),
        (claude(ANSWERS), [("orphan-result", "/messages/0")]),
        (claude(ASK, CALLS, ASK), [("unanswered-call", "/messages/1")]),
        (claude(ASK, CALLS, ASK, ANSWERS), [("unanswered-call", "/messages/2")]),
        (claude(ASK, CALLS, ANSWERS, thinking=THINKING), [("missing-thinking", "/messages/1")]),
        (claude(ASK, THINKS, ANSWERS, CALLS, ANSWERS, thinking=THINKING), []),
        (claude(ASK, CALLS, ANSWERS, thinking={"type": "adaptive"}), []),
        (claude({"role": "user", "content": ""}), [("empty-content", "/messages/0")]),
        (claude(ASK, {"role": "assistant", "content": ""}), []),
        (
            claude({"role": "user", "content": [{"type": "text", "text": " "}]}),
            [("empty-content", "/messages/0/content/0")],
        ),
        (claude({"role": "user", "content": [MARKED] * 4}), []),
        (
            claude({"role": "user", "content": [MARKED] * 5}),
            [("cache-marks", "/messages/0/content/4")],
        ),
        (chat(ASK, CHAT_CALL, CHAT_RESULT), []),
        (claude(ASK, CHAT_CALL, CHAT_RESULT), []),
        (chat(ASK, CHAT_RESULT), [("orphan-result", "/messages/1")]),
        (chat(ASK, CHAT_CALL), [("unanswered-call", "/messages/1")]),
        (chat(ASK, {"role": "assistant", "content": None}), [("empty-content", "/messages/1")]),
        (chat(SYSTEM, ASK, SYSTEM), [("repeated-system", "/messages/2")]),
        ({"model": "m", "input": [ITEM, ASK, OUTPUT]}, []),
        ({"model": "m", "input": [ITEM]}, [("unanswered-call", "/input/0")]),
        ({"model": "m", "input": [OUTPUT]}, [("orphan-result", "/input/0")]),
        ({"model": "m", "input": [OUTPUT], "previous_response_id": "r"}, []),
        ({"contents": [PART_TEXT, PART_CALL, PART_RESULT]}, []),
        ({"contents": [PART_TEXT, PART_CALL, PART_TEXT]}, [("unanswered-call", "/contents/1")]),
        ({"contents": [{"role": "user", "parts": []}]}, [("empty-content", "/contents/0")]),
        (
            {"model": "gemini-3-pro", "contents": [PART_TEXT, PART_CALL, PART_RESULT]},
            [("missing-thinking", "/contents/1")],
        ),
    ],
)
def test_show_and_check_point_at_what_a_provider_refuses(ws, cli, body, expected):
    file = ws.write("body.json", body)
    checked = cli("check", file, "--json")
    for rows in (cli("show", file, "--json").json["findings"], checked.json):
        assert [(row["code"], row["pointer"]) for row in rows] == expected
    assert checked.status == any(row["severity"] == "error" for row in checked.json)
    is_served = "thinking" in body or not expected or expected[0][0] == "repeated-system"
    assert checked.status == (0 if is_served else 1)


def test_a_finding_has_the_line_of_its_message_and_the_tools_stay_a_manifest(ws, cli):
    tools = [{"name": "read_temp", "description": "Reads.", "input_schema": {"type": "object"}}]
    file = ws.write("body.json", claude(ASK, CALLS, ASK, tools=tools))
    (finding,) = cli("check", file, "--json").json
    assert file.read_text().splitlines()[finding["line"]].strip() == '"role": "assistant",'
    assert "read_temp" in cli("list", file).out


def test_a_log_is_one_run_with_each_call_and_each_fault_once(ws, cli):
    usage = {"input_tokens": 7, "output_tokens": 2}
    refusal = {"error": {"type": "invalid_request_error", "message": "No. " * 100 + "Never."}}
    empty = {"role": "user", "content": []}
    file = ws.write(
        "log.jsonl",
        jsonl(
            {"request": claude(ASK), "response": {"content": [USE], "usage": usage}},
            {"request": claude(ASK, CALLS, ANSWERS, empty), "response": refusal, "status": 400},
            {"request": claude(ASK, CALLS, ANSWERS, empty), "response": refusal, "status": 400},
        ),
    )
    run = cli("show", file, "--json").json
    assert [[call["outcome"] for call in turn["calls"]] for turn in run["turns"]] == [
        ["ok"],
        [],
        [],
    ]
    assert (run["tokens"]["input"], run["turns"][0]["error"]) == (7, None)
    assert run["turns"][1]["error"].endswith(refusal["error"]["message"])
    assert [(f["code"], f["line"]) for f in run["findings"]] == [
        ("empty-content", 2),
        ("provider-error", 2),
    ]
    assert "Never." in cli("show", file).out


def test_with_no_responses_the_calls_come_from_the_next_request(ws, cli):
    file = ws.write("log.jsonl", jsonl(claude(ASK), claude(ASK, CALLS, ANSWERS)))
    first, second = cli("show", file, "--json").json["turns"]
    assert ([call["bytes"] for call in first["calls"]], second["calls"]) == ([3], [])


def test_a_turns_parts_are_scaled_to_the_providers_count(ws, cli):
    pair = {
        "request": claude(ASK, system="Hot. " * 40),
        "response": {"usage": {"input_tokens": 999}},
    }
    context = cli("show", f"{ws.write('pair.json', pair)}@0", "--json").json
    assert (
        context["tokens"] == 999 == pytest.approx(sum(p["tokens"] for p in context["parts"]), 0.02)
    )


def test_a_request_that_is_not_valid_json_is_an_error_with_its_line(ws, cli):
    file = ws.write("body.json", json.dumps(claude(ASK), indent=1).replace("9,", "9"))
    for command in ("show", "check"):
        done = cli(command, file)
        assert done.status == 1 and "body.json:4" in done.out + done.err


KEYS = st.sampled_from(
    ["messages", "input", "contents", "role", "content", "parts", "type", "tool_calls", "system"]
)
WORDS = st.sampled_from(
    ["user", "assistant", "tool", "tool_use", "tool_result", "text", "", None, 1]
)
VALUES = st.recursive(WORDS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))


@given(st.dictionaries(KEYS, VALUES), st.sampled_from(list(FORMATS.values())))
def test_every_pointer_is_into_the_body(body, wire):
    for finding in request_findings(wire.parse_request(body, "", ContentReader()), body, wire):
        assert finding.pointer.split("/")[1] in body


@pytest.mark.parametrize("used", [100, 100.0, "100"])
def test_a_log_as_an_array_with_counts_in_any_spelling(ws, cli, used):
    response = {"content": [{"type": "text", "text": "Hi."}], "usage": {"input_tokens": used}}
    file = ws.write("log.jsonl", [{"request": question(system="Be brief."), "response": response}])
    assert cli("show", file, "--json").json["tokens"]["input"] == 100


@pytest.mark.parametrize(
    "name, saved, cause",
    [
        ("r.json", "```json\n{1}\n```", "a Markdown fence"),
        ("r.json", "// copied\n{1}", "a comment"),
        ("r.jsonl", "{0}\r{0}\r", "CR alone"),
        ("r.json", "", "is empty"),
    ],
)
def test_a_request_that_was_saved_badly_has_its_cause_named(ws, cli, name, saved, cause):
    text = saved.format(json.dumps(question()), json.dumps(question(), indent=2))
    done = cli("show", ws.write(name, text))
    assert done.status == 1 and cause in done.err
