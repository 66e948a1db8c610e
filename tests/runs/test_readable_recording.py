"""A test's recording is plain text that a reviewer can read, and that reads back the same."""

import difflib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfscope.prompts.response import Tokens, reply
from shelfscope.prompts.wire import FORMATS, read_response, write_response
from shelfscope.runs.exchange import Exchange
from shelfscope.runs.recordings.readable import WholeExchange, readable_recording
from shelfscope.runs.recordings.streams import events_of, stream_of
from tests.runs.recorded import read
from tests.runs.test_recording_format import KEYS, VALUES

RULES = [f"Rule {n}: treat pots of size {n} with care." for n in range(40)]


def conversation(rules, is_streamed=False, turns=20):
    messages, exchanges = [], []
    for n in range(turns):
        messages.append({"role": "user", "content": f"How much does pot {n} weigh, roughly?"})
        system = "\n".join([*rules[:-20], f"The time is now 12:{n:02}.", *rules[-20:]])
        body = {"model": "m", "system": system, "messages": messages, "stream": is_streamed}
        text = f"Pot {n} weighs about two kilos.\nIt was weighed this morning, pot {n} was."
        response = reply(text, (), Tokens(9, 9))._replace(id=f"msg_{n}")
        kind, data = write_response(FORMATS["anthropic"], response, is_streamed)
        exchange = Exchange(path="/v1/messages", status=200, content_type=kind, upstream="http://a")
        exchanges.append(WholeExchange(exchange, json.dumps(body).encode(), data))
        messages.append({"role": "assistant", "content": text})
    return exchanges


def text_of(exchanges):
    return readable_recording("id", "..", "test_pots", exchanges)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_each_line_stands_once_and_the_run_reads_back(ws, cli, is_streamed):
    exchanges = conversation(RULES, is_streamed)
    text = text_of(exchanges)
    assert all(text.count(line) == 1 for line in [*RULES, "Pot 7 weighs about two kilos."])
    assert len(json.loads(text)) == 21
    (run,) = read(ws.write("pots.json", text))
    for turn, sent in zip(run.turns, exchanges, strict=True):
        stored, wire = run.exchange_at(turn), FORMATS["anthropic"]
        assert stored.body().value == json.loads(stored.raw_request()) == json.loads(sent.request)
        assert read_response(wire, stored.raw_response()) == read_response(wire, sent.response)
        assert stored.exchange.upstream == "http://a"
    assert len(cli("show", ws / "pots.json", "--json").json["turns"]) == 20
    assert [row["turns"] for row in cli("runs", ws / "pots.json", "--json").json] == [20]


@pytest.mark.parametrize("new", [["Rule 5: be bold."], [RULES[5], "And be bold as well."], []])
def test_a_one_line_change_is_a_small_diff(new):
    before, after = (text_of(conversation(r)) for r in (RULES, [*RULES[:5], *new, *RULES[6:]]))
    diff = difflib.ndiff(before.splitlines(), after.splitlines())
    assert 1 <= sum(line[0] in "+-" for line in diff) <= 2


def test_a_stream_keeps_its_fragments_and_its_text_can_be_read():
    words = ["The ", "blue ", "tea", "pot."]
    delta = {"type": "response.output_text.delta", "output_index": 0}
    sent = [delta | {"delta": word, "sequence_number": n} for n, word in enumerate(words, 3)]
    stream = stream_of([*sent, "[DONE]"])
    events = events_of(stream.decode())
    assert len(events) == 2 and events[0]["delta"] == "The blue teapot."
    assert stream_of(events) == stream


@given(st.lists(st.dictionaries(KEYS, VALUES), min_size=1, max_size=3), st.binary())
def test_any_bodies_read_back(tmp_path_factory, bodies, data):
    exchange = Exchange(path="/v1/files", status=200)
    sent = [WholeExchange(exchange, json.dumps(body).encode(), b"\xff" + data) for body in bodies]
    file = tmp_path_factory.mktemp("any") / "any.json"
    file.write_text(text_of([*conversation(RULES, turns=1), *sent]), "utf-8")
    stored = read(file)[0].contents.other_exchanges()
    assert [json.loads(each.raw_request()) for each in stored] == bodies
    assert {each.raw_response() for each in stored} == {b"\xff" + data}


def test_a_merge_conflict_costs_one_turn_and_names_its_line(ws):
    lines = text_of(conversation(RULES, turns=5)).split("\n")
    at = next(n for n, line in enumerate(lines) if '"number":3' in line) + 1
    (run,) = read(ws.write("pots.json", "\r\n".join([*lines[:at], "<<<<<<< HEAD", *lines[at:]])))
    assert (len(run.turns), run.is_partial, run.problems[0].line) == (4, True, at + 1)
