import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelfscope.base.errors import AxError, invalid
from shelfscope.calls.misfits import misfit_in
from shelfscope.catalog.schema.arguments import DO_NOT_FIT, FIT_THIS_SCHEMA, check_fit

SCHEMA = {
    "type": "object",
    "properties": {
        "cone": {"type": "integer", "minimum": 1, "description": "How\nhot"},
        "glaze": {"anyOf": [{"enum": ["ash", "tin"]}, {"type": "null"}]},
        "pots": {"type": "array", "items": {"$ref": "#/$defs/pot"}},
    },
    "required": ["cone"],
    "additionalProperties": False,
    "$defs": {
        "pot": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    },
}


def misfit(schema, args):
    with pytest.raises(AxError) as raised:
        check_fit("fire", json.dumps(schema), args)
    return misfit_in(raised.value)


def test_each_problem_names_its_argument_in_plain_words():
    assert set(misfit(SCHEMA, {"pots": [{}, "a; b"], "kiln": 1}).problems) == {
        "`cone` is required, and is missing",
        "`pots[0].name` is required, and is missing",
        "`pots[1]` must be of type object, but is 'a; b'",
        "the tool takes no 'kiln'",
    }
    assert misfit(SCHEMA, {"cone": 0}).problems == ["`cone`: 0 is less than the minimum of 1"]


def test_the_schema_becomes_a_line_for_each_argument():
    assert misfit(SCHEMA, {}).arguments == [
        ("cone", "integer, required, minimum 1", "How hot"),
        ("glaze", 'one of "ash" "tin" or null', ""),
        ("pots", "array of object", ""),
        ("pots[].name", "string, required", ""),
    ]


def test_a_schema_that_holds_itself_is_cut_short_and_says_so():
    node = {"properties": {name: {"$ref": "#/$defs/node"} for name in "abcdefgh"}}
    arguments = misfit({**node, "required": ["a"], "$defs": {"node": node}}, {}).arguments
    assert (len(arguments), arguments[-1].rules) == (61, "and more")


def test_a_broken_schema_is_no_misfit():
    assert misfit({"type": "pot"}, {}) is None


KEYS = st.sampled_from(["type", "properties", "items", "required", "anyOf", "enum", "$ref", "a"])
JSON = st.recursive(
    st.none() | st.booleans() | st.sampled_from(["array", "#/properties/a", "a"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(JSON)
def test_any_schema_in_a_stored_error_can_be_shown(value):
    schema = json.dumps({"properties": {"a": value}})
    found = misfit_in(invalid("call fire", DO_NOT_FIT + "$: no", FIT_THIS_SCHEMA + schema))
    assert (found.problems, found.arguments[0].name) == (["no"], "a")


def test_the_call_command_prints_lines_and_its_json_keeps_the_schema(sample, cli):
    text = cli("call", 'mail_send {"to": 1}', sample).out
    assert "seq      0 (the call number)" in text
    assert text.index("`to` must be of type string") < text.index("  cc           array of string")
    assert '{"type"' not in text
    error = json.loads(cli("call", 'mail_send {"to": 1}', sample, "--json").out)["error"]
    assert '{"type":"object"' in error["recovery"]
