import copy
import json
import pickle
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfscope import AxError, Duplicate, IdemGuard, IdemKey, ToolCall, claim
from tests.helpers import ROOT, RUN

VECTORS = [
    json.loads(line) for line in (ROOT / "tests/data/idem-keys.jsonl").read_bytes().splitlines()
]
keys = st.builds(IdemKey.derive, st.uuids(), st.integers(0, 2**64 - 1), st.binary())
KEY = IdemKey.derive(UUID(RUN), 0, b"probe{}")


@pytest.mark.parametrize("vector", VECTORS)
def test_actions_and_keys_match_the_vectors(vector):
    action = ToolCall("any id", vector["name"], vector["args"]).action()
    assert action == vector["action"].encode()
    assert str(IdemKey.derive(UUID(vector["run"]), vector["seq"], action)) == vector["key"]


@given(st.sets(keys), keys)
def test_a_fresh_key_is_granted(seen, key):
    seen.discard(key)
    before = set(seen)
    assert claim(seen, key).key == key
    assert seen == before | {key}


@given(keys, st.sets(keys))
def test_a_granted_key_is_refused_from_then_on(key, others):
    seen = set()
    for each in [key, *(others - {key})]:
        claim(seen, each)
        before = set(seen)
        with pytest.raises(Duplicate) as refusal:
            claim(seen, key)
        assert (refusal.value.key, seen) == (key, before)


@given(keys, keys)
def test_keys_parse_back_and_order_as_their_text_does(a, b):
    assert IdemKey.parse(str(a)) == a
    assert (a < b) == (str(a) < str(b))


@pytest.mark.parametrize(
    "text", ["", str(KEY).upper(), f"{KEY}\n", f" {KEY}", str(KEY)[:-1], "idem2-" + "0" * 32]
)
def test_parse_takes_nothing_else(text):
    with pytest.raises(AxError):
        IdemKey.parse(text)


@pytest.mark.parametrize(
    "forge",
    [lambda g: IdemGuard(g.key), copy.copy, copy.deepcopy, pickle.dumps, lambda g: IdemKey()],
)
def test_only_claim_makes_a_guard_and_there_is_no_default_key(forge):
    with pytest.raises(TypeError):
        forge(claim(set(), KEY))


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "\ud800", {1: 2}, b"bytes"])
def test_arguments_with_no_exact_form_are_refused(value):
    with pytest.raises(AxError, match="E_INVALID_ARGS"):
        ToolCall("c", "t", {"a": value}).action()


def test_floats_keep_their_shortest_form():
    assert ToolCall("c", "t", {"b": 1.0, "a": 0.1}).action() == b't{"a":0.1,"b":1.0}'
