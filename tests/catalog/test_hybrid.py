"""Ranking by meaning, with the model that .ci/run fetched."""

import os

import pytest

from tests.helpers import tool

MODEL = os.environ.get("SHELFSCOPE_TEST_MODEL", "")
TOOLS = [
    tool("forecast", "Rain and temperature for a city."),
    tool("pay", "Transfer money."),
    tool("rain", "Play a sound."),
]


def test_without_the_model_a_finding_says_what_to_run_and_bm25_serves(ws, cli):
    ws.write("tools.json", TOOLS)
    done = cli("describe", "money", ws, "--ranking", "hybrid", "--json")
    assert ([hit["name"] for hit in done.json["hits"]], "fetch-model" in done.err) == (
        ["pay"],
        True,
    )


@pytest.mark.skipif(not MODEL, reason="SHELFSCOPE_TEST_MODEL is not set: see .ci/run")
def test_meaning_finds_what_words_miss_and_a_save_embeds_only_what_changed(ws, monkeypatch):
    from shelfscope.catalog.search import embedding

    ws.write("tools.json", TOOLS)
    ws.config(f'[catalog]\nranking = "hybrid"\nmodel = "{MODEL}"')
    view = ws.load().view
    first = view.look_up("do I need an umbrella tomorrow").hits[0]
    assert (first.entry.name, [name for name, _ in first.parts]) == (
        "forecast",
        ["meaning", "words"],
    )
    assert view.look_up("Rain").hits[0].entry.name == "rain"
    embedded, vector = [], embedding.Embedder.vector
    monkeypatch.setattr(
        embedding.Embedder, "vector", lambda s, text: embedded.append(text) or vector(s, text)
    )
    embedding.embedder.cache_clear()
    ws.edit("tools.json", "Transfer", "Send")
    ws.load().view.look_up("cash")
    assert embedded == ["pay: Send money.", "cash"]


def test_a_missed_probe_names_what_beat_it_and_the_words_it_lacks(ws, cli):
    ws.write("tools.json", TOOLS)
    ws.config('[[probe]]\nask = "rain in cities, transfers"\nexpect = "pay"\nwithin = 1')
    (finding,) = cli("check", ws, "--json").json
    assert "first is forecast" in finding["message"]
    assert finding["message"].endswith("it lacks the words rain, cities")
