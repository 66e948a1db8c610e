import json
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator

from shelfscope import AxError
from shelfscope.catalog.schema import helper_process, quick_check
from tests.helpers import resolve, with_a

DRAFT7 = "https://json-schema.org/draft-07/schema"


def fits(schema, args):
    try:
        return resolve(schema, args).args == args
    except AxError as error:
        assert "do not fit" in error.subject
        return False


def test_every_failure_has_its_path_and_the_schema_is_in_the_recovery():
    schema = with_a({"type": "array", "items": {"type": "integer"}}, required=["b"])
    with pytest.raises(AxError) as refusal:
        resolve(schema, {"a": [1, "2", True]})
    assert all(part in refusal.value.subject for part in ("$.a[1]", "$.a[2]", "'b' is a required"))
    assert json.dumps(schema, separators=(",", ":")) in refusal.value.recovery


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (with_a({"$ref": "#/$defs/n"}, **{"$defs": {"n": {"type": "integer"}}}), 1, "1"),
        (with_a({"$ref": "#"}), {"a": {}}, {"a": 1}),
        (with_a({"items": [{"type": "string"}]}, **{"$schema": DRAFT7}), ["x", 1], [1]),
        (with_a({"prefixItems": [{"type": "string"}]}), ["x", 1], [1]),
        (with_a({"pattern": r"^\p{L}+$"}), "é书", "a1"),
        (with_a({"pattern": r"^id\:"}), "id:4", "id4"),
        (with_a({"pattern": r"^\p{L}\:$"}), "é:", "p{L}:"),
        (with_a({"pattern": r"^[\w-.]+$"}), "a-b.c", "a b"),
        (with_a({"pattern": "^a$"}), "a", "a\n"),
        (with_a({"pattern": r"^\d$"}), "4", "٤"),
        (
            with_a({"patternProperties": {r"^\p{Lu}": {}}, "additionalProperties": False}),
            {"É": 1},
            {"é": 1},
        ),
        (
            with_a({"patternProperties": {r"^\p{Lu}": {}}, "unevaluatedProperties": False}),
            {"É": 1},
            {"é": 1},
        ),
        (with_a({"enum": [{"$ref": "nowhere"}]}), {"$ref": "nowhere"}, 1),
    ],
)
def test_references_dialects_and_patterns_are_judged_rightly(schema, good, bad):
    assert fits(schema, {"a": good})
    assert not fits(schema, {"a": bad})


@pytest.mark.parametrize(
    "schema",
    [
        with_a({"$ref": "#/$defs/gone"}),
        {"$ref": "#"},
        {"allOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": {"anyOf": [{"$ref": "#"}]}}},
        with_a({"type": "text"}),
        with_a({"items": [{"type": "string"}]}),
        with_a({"pattern": "("}),
        with_a({"pattern": "^(a+)+$"}),
        with_a({"$ref": "#/type"}),
    ],
)
def test_a_broken_or_endless_schema_is_blamed_and_the_next_call_works(schema):
    with pytest.raises(AxError, match="schema is broken"):
        resolve(schema, {"a": "a" * 60 + "!"})
    assert fits(with_a({"pattern": "^a"}), {"a": "a"})


def test_a_ref_touches_neither_the_network_nor_the_disk(tmp_path):
    (tmp_path / "s.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for ref in (
            f"http://127.0.0.1:{listener.getsockname()[1]}/s",
            (tmp_path / "s.json").as_uri(),
        ):
            with pytest.raises(AxError, match="schema is broken"):
                resolve(with_a({"$ref": ref}), {"a": 1})
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("name", "count", "verdict"), [("valid", 599, True), ("rejected", 1, False)]
)
def test_the_public_calls_get_their_known_verdicts(data, name, count, verdict):
    calls = map(json.loads, (data / f"calls/bfcl-{name}.jsonl").read_bytes().splitlines())
    assert [fits(call["tool"]["inputSchema"], call["arguments"]) for call in calls] == [
        verdict
    ] * count


leaves = st.sampled_from([True, None, -1, 2, 0.5, "string", "text", ["a"], ["a", "a"], [], {}])
keywords = st.sampled_from([*quick_check._RULES, "a"])


@given(
    st.recursive(
        leaves,
        lambda inner: st.dictionaries(keywords, inner | st.lists(inner, max_size=1), max_size=2),
    )
)
@settings(max_examples=500)
def test_a_schema_that_is_plain_at_a_glance_is_valid_in_every_dialect(schema):
    if quick_check.is_surely_sound(schema):
        for draft in (Draft4Validator, Draft7Validator, Draft202012Validator):
            assert draft(draft.META_SCHEMA).is_valid(schema)


@pytest.mark.parametrize(
    ("schema", "args"),
    [
        (
            {"patternProperties": {"^(a+)+$": {}}, "unevaluatedProperties": False},
            {"a" * 60 + "!": 1},
        ),
        (
            {
                "$schema": "https://json-schema.org/draft/2020-12/schema",
                "properties": {"next": {"$ref": "#"}, "a": {"pattern": "^(a+)+$"}},
            },
            {"next": {"a": "a" * 60 + "!"}},
        ),
    ],
)
def test_patterns_are_bounded_where_no_public_hook_of_jsonschema_reaches(schema, args):
    with pytest.raises(AxError, match="ran for more than a second"):
        resolve(schema, args)


def test_a_dead_helper_is_started_again_and_is_never_the_schemas_fault(monkeypatch):
    schema = with_a({"pattern": "^a"})
    assert fits(schema, {"a": "a"})
    helper_process._helper.kill()
    assert not fits(schema, {"a": "b"})

    helper_process._helper.kill()
    monkeypatch.setattr(helper_process, "_START", "raise SystemExit(1)")
    with pytest.raises(AxError, match="helper process") as refusal:
        resolve(schema, {"a": "a"})
    assert "broken" not in refusal.value.subject
