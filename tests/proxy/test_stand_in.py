"""The stand-in's answer has the shape that the request demands."""

import datetime
import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from shelfscope.prompts.wire import parse_request
from shelfscope.proxy.addons.script import STAND_IN_TEXT, Received, stand_in_answer


class Item(BaseModel):
    code: str = Field(max_length=3)
    parent: "Item | None"


class Verdict(BaseModel):
    kind: Literal["refund", "other"]
    items: list[Item] = Field(min_length=2)
    count: int = Field(gt=3)
    share: float = Field(gt=0, lt=1)
    day: datetime.date
    pair: tuple[int, bool]


SCHEMA = Verdict.model_json_schema()


def answer(path="/chat/completions", **body):
    return stand_in_answer(Received(path, "", b"", body, parse_request(body, path)))


def tools(*names):
    return [{"type": "function", "function": {"name": n, "parameters": SCHEMA}} for n in names]


def test_it_fits_the_output_schema():
    text = answer(response_format={"type": "json_schema", "json_schema": {"schema": SCHEMA}}).text
    assert Verdict.model_validate_json(text).count == 4


def test_it_fits_geminis_dialect():
    schema = {"type": "ARRAY", "minItems": "1", "items": {"type": "INTEGER"}}
    text = answer("/models/m:generateContent", generationConfig={"responseSchema": schema}).text
    assert text == "[0]"


def test_json_mode_gets_an_object():
    assert json.loads(answer(response_format={"type": "json_object"}).text)


@pytest.mark.parametrize(
    ("choice", "names", "called"),
    [
        ("required", ["final_result", "refund"], ["final_result"]),
        ("required", ["refund", "Verdict"], ["Verdict"]),
        ({"type": "function", "function": {"name": "grade"}}, ["grade", "refund"], ["grade"]),
        ("required", ["refund", "cancel"], []),
        ("auto", ["refund"], []),
        ("none", ["final_result"], []),
    ],
)
def test_it_calls_only_a_tool_that_it_has_to(choice, names, called):
    response = answer(tool_choice=choice, tools=tools(*names))
    assert [call.tool for call in response.calls] == called
    for call in response.calls:
        Verdict.model_validate_json(call.arguments)


def test_it_does_not_call_a_forced_tool_for_ever():
    call = {"id": "1", "type": "function", "function": {"name": "grade", "arguments": "{}"}}
    messages = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
    ]
    response = answer(tool_choice="required", tools=tools("grade"), messages=messages)
    assert (response.text, response.calls) == (STAND_IN_TEXT, [])
