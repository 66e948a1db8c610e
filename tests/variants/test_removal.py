import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelfscope.prompts.attribution import attribute
from shelfscope.prompts.context import Part
from shelfscope.prompts.request import Block, BlockKind, Request, SentTool
from shelfscope.prompts.wire import FORMATS, format_of
from shelfscope.prompts.wire.content import ContentReader
from shelfscope.sources.entries import PartKind
from shelfscope.trials.variants.lines import lines_of
from shelfscope.trials.variants.pointers import strings_in, value_at
from shelfscope.trials.variants.removal import NO_TEXT, without_lines, without_tools

MARK = {"type": "ephemeral"}
SCHEMA = {"type": "object", "properties": {"description": {"description": "What it looks like."}}}
REQUEST = Request(
    (
        Block("system", "Be kind.\n\nBe brief.\n"),
        Block("system", "Use grams."),
        Block("user", "A reminder."),
        Block("user", "Weigh it.\nPlease."),
        Block("assistant", "I will."),
        Block("assistant", "weigh {}", BlockKind.TOOL_CALL, call_id="c1", tool="weigh"),
        Block("tool", 'It is "40".\nIt is cracked.', BlockKind.TOOL_RESULT, call_id="c1"),
    ),
    tuple(SentTool(name, f"To {name} a pot.\nSlow.", "", SCHEMA) for name in ("weigh", "fire")),
    "m1",
)


def parsed(body):
    return format_of(body).parse_request(body, "", ContentReader())


def lines(body, parts=None):
    return lines_of(body, parsed(body), parts or attribute(parsed(body)))


def without(body, *texts):
    return without_lines(body, [line for line in lines(body) if line.text in texts])


def lacking(body, *names):
    return without_tools(body, [tool for tool in parsed(body).tools if tool.name in names])


def text(words, **more):
    return {"type": "text", "text": words, **more}


@pytest.mark.parametrize("wire", FORMATS)
def test_every_format_lists_the_same_lines_with_their_places(wire):
    _, body = FORMATS[wire].encode_request(REQUEST)
    found = lines(body)
    described = ["To fire a pot.", "Slow.", "What it looks like."]
    assert sorted(line.text for line in found if line.tool == "fire") == sorted(described)
    assert [(line.kind, line.text) for line in found if not line.tool] == [
        *(("system", each) for each in ("Be kind.", "Be brief.", "Use grams.")),
        *(("user", each) for each in ("A reminder.", "Weigh it.", "Please.")),
        *(("result", each) for each in ('It is "40".', "It is cracked.")),
    ]
    assert all(value_at(body, x.pointer)[x.start : x.end] == x.text for x in found)


@pytest.mark.parametrize("wire", FORMATS)
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sets(st.integers(0, 13)) | st.just(set(range(14))))
def test_any_lines_can_go_and_the_request_stays_valid(wire, chosen):
    _, body = FORMATS[wire].encode_request(REQUEST)
    original, every = copy.deepcopy(body), lines(body)
    result = without_lines(body, [every[n] for n in chosen])
    assert body == original
    left = [line.text for line in lines(result) if line.text != NO_TEXT]
    assert left == [line.text for n, line in enumerate(every) if n not in chosen]
    assert all(each.strip() for _, each in strings_in(result))
    assert json.dumps(result).count("[]") == json.dumps(body).count("[]")
    blocks = parsed(result).blocks
    roles = list(dict.fromkeys(block.role for block in blocks if block.role != "system"))
    assert roles == ["user", "assistant", "tool"] and blocks[-1].call_id == "c1"
    assert [tool.name for tool in parsed(result).tools] == ["weigh", "fire"]


def test_a_cache_mark_and_unknown_blocks_stay():
    odd = {"type": "new_kind", "x": 1}
    body = {
        "system": [text("One."), text("Two."), text("Three.", cache_control=MARK), text("Four.")],
        "messages": [{"role": "user", "content": [text("Hi.", cache_control=MARK), odd]}],
    }
    assert without(body, "Three.", "Hi.") == {
        "system": [text("One."), text("Two.", cache_control=MARK), text("Four.")],
        "messages": [{"role": "user", "content": [odd | {"cache_control": MARK}]}],
    }


def test_a_line_of_a_template_goes_with_its_value_and_a_joined_literal_goes_alone():
    pieces = [("Hello ", 1), ("Bob", None), (".\n", 1), ("Be kind. ", 4), ("Be brief.\nGo.", 5)]
    body = {"system": "".join(words for words, _ in pieces), "messages": []}
    parts = [Part(PartKind.SYSTEM, "", n and "a.py", words, line=n, block=0) for words, n in pieces]
    found = lines(body, parts)
    shown = [(1, "Hello Bob."), (4, "Be kind. "), (5, "Be brief."), (6, "Go.")]
    assert [(line.line, line.text) for line in found] == shown
    assert without_lines(body, [found[0], found[2]])["system"] == "Be kind. \nGo."


@pytest.mark.parametrize("wire", FORMATS)
def test_a_tool_goes_and_the_last_one_takes_the_list_with_it(wire):
    _, body = FORMATS[wire].encode_request(REQUEST)
    assert [tool.name for tool in parsed(lacking(body, "weigh")).tools] == ["fire"]
    demanding = body | {"tool_choice": "required", "parallel_tool_calls": True, "toolConfig": {}}
    del body["tools"]
    assert lacking(demanding, "weigh", "fire") == body


def allowing(*names):
    return {"type": "allowed_tools", "tools": [{"type": "function", "name": n} for n in names]}


@pytest.mark.parametrize(
    ("choice", "left"),
    [
        ({"type": "tool", "name": "weigh"}, None),
        ({"type": "tool", "name": "fire"}, {"type": "tool", "name": "fire"}),
        ({"type": "function", "function": {"name": "weigh"}}, None),
        ("required", "required"),
        (allowing("weigh", "fire"), allowing("fire")),
        (allowing("weigh"), None),
    ],
)
def test_no_choice_names_a_tool_that_is_gone(choice, left):
    body = FORMATS["openai"].encode_request(REQUEST)[1] | {"tool_choice": choice}
    assert lacking(body, "weigh").get("tool_choice") == left


def test_gemini_allows_only_tools_that_are_left():
    calling = {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["weigh"]}}
    body = FORMATS["gemini"].encode_request(REQUEST)[1] | {"toolConfig": calling}
    assert lacking(body, "weigh")["toolConfig"] == {}
    assert lacking({"request": body}, "fire")["request"]["toolConfig"] == calling


def test_a_search_result_does_not_refer_to_a_tool_that_is_gone():
    _, body = FORMATS["anthropic"].encode_request(REQUEST)
    body["messages"][-1]["content"][0]["content"] = [
        {"type": "tool_reference", "tool_name": "fire"}
    ]
    assert lacking(body, "fire")["messages"][-1]["content"][0]["content"] == [text(NO_TEXT)]
