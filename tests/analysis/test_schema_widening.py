"""A schema that is only widened, or spelled another way, breaks no old call."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from shelfscope.analysis.changes.schemas import schema_changes
from shelfscope.analysis.changes.widening import Widening
from tests.helpers import with_a

TEXT, NULL = {"type": "string"}, {"type": "null"}
TREE = {"type": "object", "properties": {"below": {"$ref": "#/$defs/A"}}}


def through_a_reference(schema):
    return with_a({"$ref": "#/$defs/A"}) | {"$defs": {"A": schema}}


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        (with_a(TEXT, required=["a"]), with_a({"anyOf": [TEXT, NULL], "default": None}), False),
        (with_a({"anyOf": [TEXT, NULL]}), with_a({"type": ["string", "null"]}), False),
        (with_a({"anyOf": [TEXT, NULL]}), with_a(TEXT), True),
        (with_a(TEXT), through_a_reference(TEXT), False),
        (through_a_reference(TEXT), with_a(TEXT), False),
        (with_a(TEXT), through_a_reference(NULL), True),
        (through_a_reference(TEXT), through_a_reference(NULL), True),
        (through_a_reference(TREE), through_a_reference(TREE | {"type": ["object"]}), False),
        (through_a_reference(TREE), through_a_reference(TREE | {"required": ["below"]}), True),
        (with_a({"const": "x"}), with_a({"enum": ["x", "y"]}), False),
        (with_a({"enum": ["x"]}), with_a({"enum": ["x"], **TEXT}), False),
        (with_a({"exclusiveMinimum": 0}), with_a({"minimum": 0}), False),
        (with_a({"minimum": 0}), with_a({"exclusiveMinimum": 0}), True),
        (with_a({"nullable": True, **TEXT}), with_a(TEXT), True),
        (with_a({"nullable": True, **TEXT}), with_a({"type": ["string", "null"]}), False),
    ],
)
def test_a_change_is_marked_by_what_it_means(old, new, breaks):
    assert any(change.breaks for change in schema_changes(old, new)) is breaks


VALUES = [None, True, 0, 1, 2, 0.5, "", "x", "xy", [], [1], ["x"], [1, "x"]]
kinds = st.sampled_from(["string", "integer", "number", "null", "array", "boolean"])
rules = {
    "type": kinds | st.lists(kinds, min_size=1, max_size=2, unique=True),
    "enum": st.lists(st.sampled_from(VALUES), min_size=1, max_size=2),
    "const": st.sampled_from(VALUES),
    **dict.fromkeys(("minimum", "exclusiveMinimum", "maximum", "maxLength"), st.integers(0, 2)),
}
plain = st.lists(st.sampled_from(list(rules)), max_size=2).flatmap(
    lambda keys: st.fixed_dictionaries({key: rules[key] for key in keys})
)
schemas = st.recursive(
    plain,
    lambda inner: st.tuples(
        plain,
        st.builds(dict, anyOf=st.lists(inner, min_size=1, max_size=2))
        | st.builds(dict, items=inner),
    ).map(lambda pair: pair[0] | pair[1]),
    max_leaves=3,
)


@given(st.lists(schemas, min_size=4, max_size=4))
@settings(max_examples=200)
def test_what_is_called_wider_takes_every_value_that_the_other_took(some):
    taken = [{n for n, v in enumerate(VALUES) if Draft202012Validator(s).is_valid(v)} for s in some]
    for old, before in zip(some, taken, strict=True):
        for new, after in zip(some, taken, strict=True):
            assert before <= after or not Widening(old, new).holds(old, new)
