import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from shelfscope import Catalog, load
from shelfscope.catalog.catalog import Settings
from tests.helpers import meta

TOOLS = {
    "mail_send": "Deliver a message to someone.",
    "getWeatherForecast": "Tomorrow's outlook.",
    "repo.list-branches": "Shows refs.",
    "translate": "把文档翻译成中文。",
    "shelve": "本を棚にファイルする。",
    "search": "Looks things up.",
}


def build(ranking="bm25", tools=TOOLS):
    catalog = Catalog(Settings(ranking=ranking))
    for name, disclosure in tools.items():
        catalog.admit_tool(meta(name, disclosure))
    catalog.admit_tool(
        meta("pay", "Pays.", {"properties": {"ibanCode": {"description": "Bank account"}}})
    )
    return catalog


def found(catalog, asked):
    return [hit.entry.name for hit in catalog.look_up(asked).hits]


@pytest.mark.parametrize(
    ("asked", "first"),
    [
        ("delivering messages", "mail_send"),
        ("weather", "getWeatherForecast"),
        ("branch", "repo.list-branches"),
        ("iban", "pay"),
        ("bank accounts", "pay"),
        ("翻译", "translate"),
        ("ファイル", "shelve"),
        ("棚", "shelve"),
        ("mail_sned", "mail_send"),
        ("mailsend", "mail_send"),
        ("wether today", "getWeatherForecast"),
        ("tranlsate", "translate"),
        ("MAIL_SEND", "mail_send"),
    ],
)
def test_bm25_finds(asked, first):
    assert found(build(), asked)[0] == first


@pytest.mark.parametrize("name", ["mail_send", "search"])
def test_a_name_given_exactly_is_always_listed(name):
    crowd = {f"mail_send_search_{n}": "mail send search urgent letters" for n in range(30)}
    assert name in found(build(tools=TOOLS | crowd), f"urgent letters with `{name}`.")


@given(st.text())
@example('" OR name:* NEAR(a b) AND -x ^y')
@example("\x00 \ud800 ー ゙ ²")
def test_any_query_is_safe_and_each_score_is_the_sum_of_its_parts(asked):
    for ranking in ("bm25", "keywords"):
        hits = build(ranking).look_up(asked + " mail").hits
        assert 0 < len(hits) <= 8
        assert all(hit.score == pytest.approx(sum(p for _, p in hit.parts)) for hit in hits)


def test_keywords_scores_three_for_the_label_and_one_for_the_text_with_ties_by_label():
    catalog = build("keywords", {"b_mail": "x", "a_mail": "mail", "c": "E-mails it.", "d": "none"})
    hits = catalog.look_up("MAIL!").hits
    assert [(hit.entry.name, hit.score) for hit in hits] == [("a_mail", 3), ("b_mail", 3), ("c", 1)]


@pytest.mark.parametrize(("name", "at_1", "at_8"), [("metatool", 0.39, 0.61), ("bfcl", 0.77, 0.96)])
def test_recall_on_the_public_sets(data, name, at_1, at_8):
    catalog = load(data / "retrieval" / name / "tools.json").catalog
    queries = list(
        map(json.loads, (data / "retrieval" / name / "queries.jsonl").read_bytes().splitlines())
    )
    results = [(query["expect"], found(catalog, query["ask"])) for query in queries]
    assert sum(names[:1] == [expect] for expect, names in results) / len(queries) >= at_1
    assert sum(expect in names for expect, names in results) / len(queries) >= at_8
