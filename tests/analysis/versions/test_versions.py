"""Runs share a version when the user's text in their prompts is the same."""

import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from shelfscope.analysis.listing.versions import cache
from shelfscope.analysis.listing.versions.comparison import Figures, comparison
from shelfscope.base.chance import chance_of_so_few
from shelfscope.runs.library import files
from shelfscope.runs.library.cache import SummaryCache
from shelfscope.runs.model import Answerer
from tests.analysis.versions.shop import RULES, Shop

SHORTER = (
    'rules.j2:7 "Refund a damaged order within 30 days." → "Refund a damaged order within 14 days."'
)


@pytest.fixture
def shop(ws):
    return Shop(ws)


@pytest.fixture(params=[True, False], ids=["remembered", "searched"])
def any_shop(ws, request):
    return Shop(ws, request.param)


def test_values_branches_and_loops_make_no_version(any_shop):
    for number in range(7):
        any_shop.talk(any_shop.render(vip=number > 3))
    assert any_shop.versions() == [(7, "")]


def test_a_number_in_a_rule_makes_a_version_and_one_may_come_back(any_shop):
    any_shop.talk()
    any_shop.talk(any_shop.render(vip=True))
    any_shop.edit("30 days", "14 days")
    for _ in range(3):
        any_shop.talk()
    assert any_shop.versions() == [(2, ""), (3, SHORTER)]
    any_shop.edit("14 days", "30 days")
    any_shop.talk()
    assert any_shop.versions() == [(3, ""), (3, SHORTER)]


def test_comments_logic_and_moved_lines_make_no_version(any_shop):
    never = "Never promise a date for a delivery.\n"
    any_shop.talk(any_shop.render(vip=True))
    for old, new in [
        ("Keep this short.", "Keep this\nvery short."),
        ("if vip", "if vip and name"),
        (RULES.splitlines(True)[6] + never, never + RULES.splitlines(True)[6]),
    ]:
        any_shop.edit(old, new)
        any_shop.talk()
    any_shop.edit("TEMPLATE", 'print("order", "The shop is open now")\nTEMPLATE', "agent.py")
    any_shop.talk()
    assert any_shop.versions() == [(5, "")]


def test_an_added_and_a_removed_line(shop):
    shop.talk()
    shop.edit("Never promise", "Be brief.\nNever promise")
    shop.talk()
    shop.edit("Never promise a date for a delivery.\n", "")
    shop.talk()
    assert [change for _, change in shop.versions()] == [
        "",
        'rules.j2:8 added "Be brief."',
        'rules.j2:9 removed "Never promise a date for a delivery."',
    ]


@pytest.mark.parametrize(
    "edit",
    [("30 days", "14 days"), ("Never", "Say sorry once only.\nNever"), ("Never promise", "{# #}")],
)
def test_a_server_that_has_not_read_the_edit_still_has_the_old_version(shop, edit):
    shop.talk()
    shop.edit(*edit)
    shop.talk(shop.render(RULES))
    shop.talk()
    assert [runs for runs, _ in shop.versions()] == [2, 1]


def test_an_included_file_and_retrieved_text(shop, ws):
    ws.write("parts/vip.j2", "Wrap every parcel in golden paper.\n")
    pages = ["Glazes are fired at a high heat for a day.", "Mugs hold a third of a litre each."]
    for number, page in enumerate(pages):
        ws.write(f"pages/{number}.md", page)
    shop.edit("{% endif %}", '{% include "parts/vip.j2" %}{% endif %}\n{{ page }}')
    shop.talk(shop.render(page=pages[0]))
    shop.talk(shop.render(page=pages[1], vip=True))
    shop.edit("a day", "two days", "pages/0.md")
    shop.talk(shop.render(page=(ws / "pages/0.md").read_text()))
    assert shop.versions() == [(3, "")]
    shop.edit("golden", "silver", "parts/vip.j2")
    shop.talk(shop.render(vip=True))
    assert shop.versions()[1][1].startswith('parts/vip.j2:1 "Wrap every parcel in golden')


CODE = '''\
BILLING = f"You settle the bills of {name}. Waive a fee of up to 5 euros."
TRIAGE = "You sort the messages that come to the shop by their urgency."
QUESTIONS = ["Why was I charged twice for one mug?"]
def weigh():
    """Weigh a pot on the scales of the shop."""
'''


def test_literals_descriptions_and_two_agents_in_one_file(shop, ws):
    def billing(name, euros=5, where="shop", message="Why was I charged twice for one mug?"):
        description = f"Weigh a pot on the scales of the {where}."
        tool = {"name": "weigh", "description": description, "input_schema": {"type": "object"}}
        system = f"You settle the bills of {name}. Waive a fee of up to {euros} euros."
        shop.talk(system, tools=[tool], message=message)

    ws.write("agent.py", CODE)
    billing("Ada")
    shop.talk("You sort the messages that come to the shop by their urgency.")
    shop.edit("one mug", "a teapot", "agent.py")
    billing("bo", message="Why was I charged twice for a teapot?")
    shop.edit("5 euros", "9 euros", "agent.py")
    billing("Fay", 9)
    shop.edit("scales of the shop", "scales of the yard", "agent.py")
    billing("Gus", 9, "yard")
    assert [(row.key, len(row.runs), row.change[:10]) for row in shop.rows()] == [
        ("agent.py v1", 2, ""),
        ("agent.py v2", 1, "agent.py:1"),
        ("agent.py v3", 1, "agent.py:5"),
        ("agent.py (agent 2) v1", 1, ""),
    ]


def test_git_knows_the_versions_of_a_record_without_sources(ws):
    shop = Shop(ws, remembers=False)
    git = ["git", "-C", ws, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *command], check=True)
    shop.talk()
    shop.edit("Never promise a date for a delivery.", "Sign as the potter, always.")
    shop.talk()
    change = 'rules.j2:8 "Never promise a date for a delivery." → "Sign as the potter, always."'
    assert shop.versions(with_git=True) == [(1, ""), (1, change)]
    assert "Inferred from the text: 1 " in shop.rows()[0].note


def test_with_no_files_the_texts_tell_the_versions(ws):
    shop = Shop(ws, remembers=False)
    os.remove(ws / "rules.j2")
    for number in range(8):
        days = "30 days" if number < 5 else "14 days"
        shop.talk(shop.render(RULES.replace("30 days", days), vip=number % 2))
    shop.talk("Translate each message into plain English for the staff.", tools=["look_up"])
    assert shop.versions() == [(5, ""), (3, SHORTER.removeprefix("rules.j2:7 ")), (1, "")]


def test_rates_are_compared_without_trials_replays_or_stand_ins(shop):
    for _ in range(5):
        shop.talk(fails=True)
    shop.edit("30 days", "14 days")
    shop.talk()
    assert shop.rows()[1].note.startswith(
        "Since rules.j2:7 changed, issue_refund failed in 0 of 1 run, from 5 of 5.\n"
        "There are too few runs to tell."
    )
    for answerer in (Answerer.TRIAL, Answerer.REPLAY, Answerer.STAND_IN):
        shop.talk(fails=True, answerer=answerer)
    for _ in range(4):
        shop.talk()
    first, second, trials = shop.rows()
    assert "failed in 0 of 5 runs, from 5 of 5.\nThat is unlikely to be chance." in second.note
    assert "2.0 turns (2.0), 0.00 failed calls (1.00)." in second.note
    assert "leave out 2 runs" in second.note
    assert (len(first.runs), len(second.runs), trials.key) == (5, 7, "(trials)")


def test_fishers_test_on_the_lady_who_tasted_tea():
    assert chance_of_so_few(0, 4, 4, 4) == pytest.approx(1 / 70)
    assert chance_of_so_few(1, 4, 3, 4) == pytest.approx(17 / 70)


@pytest.mark.parametrize("way", ["deleted", "overwritten"])
def test_the_cache_spares_a_second_reading_and_forgets_a_run_that_is_gone(shop, monkeypatch, way):
    monkeypatch.setattr(files, "_MIN_BYTES_TO_CACHE", 0)
    shop.talk(shop.render(name="Quillon"))
    shop.talk()
    first = shop.versions()
    monkeypatch.setattr(cache, "read_prompts", None)
    assert shop.versions() == first
    assert b"Quillon" in Path(SummaryCache().path).read_bytes()
    if way == "deleted":
        os.remove(shop.files.pop(0))
    else:
        os.replace(shop.files.pop(), shop.files[0])
    shop.runs()
    assert b"Quillon" not in Path(SummaryCache().path).read_bytes()


@pytest.mark.parametrize(
    ("failing", "verdict"),
    [
        ((1, 35, 9, 40), "in 1 of 35 runs, from 9 of 40. That is unlikely to be chance."),
        ((9, 40, 1, 35), "in 9 of 40 runs, from 1 of 35. That is unlikely to be chance."),
        ((7, 35, 9, 40), "in 7 of 35 runs, from 9 of 40. That may be chance."),
        ((0, 3, 9, 40), "in 0 of 3 runs, from 9 of 40. There are too few runs to tell."),
        ((0, 3, 0, 40), "in 3 runs, as in 40 before. There are too few runs to tell."),
        ((0, 30, 0, 40), "no tool failed in 30 runs, as in 40 before."),
    ],
)
def test_a_difference_is_told_from_chance(failing, verdict):
    now, before = (
        Figures(runs, runs, failed, None, +Counter(issue_refund=failed))
        for failed, runs in (failing[:2], failing[2:])
    )
    assert f"{verdict} Per run" in comparison(now, before, "rules.j2:7").replace("\n", " ")


def test_an_edit_without_sources_names_no_line_that_was_added_later(ws):
    shop = Shop(ws, remembers=False)
    ws.write("rules.j2", "Refund a damaged order within 30 days.\nNever promise a delivery date.\n")
    shop.talk()
    shop.edit("30", "14")
    shop.talk()
    shop.edit("14", "30")
    shop.edit("date.\n", "date.\nAlways be brief.\n")
    shop.talk()
    assert shop.versions()[1] == (1, SHORTER.replace(":7", ":1"))


def test_two_descriptions_on_one_line_of_code_change_apart(any_shop, ws):
    code = 'TOOL = ("Refund an order in full.", "The order number.")\n'
    ws.write("agent.py", (ws / "agent.py").read_text() + code)

    def talk(times, text):
        schema = {"type": "object", "properties": {"id": {"type": "string", "description": text}}}
        tool = {"name": "refund", "description": "Refund an order in full.", "input_schema": schema}
        for _ in range(times):
            any_shop.talk(tools=[tool])

    talk(3, "The order number.")
    any_shop.edit("The order number.", "The number on the receipt.", "agent.py")
    talk(1, "The number on the receipt.")
    change = 'agent.py:2 "The order number." → "The number on the receipt."'
    assert any_shop.versions() == [(3, ""), (1, change)]


def test_without_a_system_prompt_the_tools_tell_agents_apart(shop):
    for tools in ([], ["weigh"], ["glaze"], ["weigh"]):
        shop.talk("", tools=tools)
    assert shop.versions() == [(1, ""), (2, ""), (1, "")]


def test_a_prompt_from_a_database_is_divided_by_its_text(shop, ws):
    os.remove(ws / "rules.j2")
    for number in range(6):
        shop.talk(shop.render(RULES.replace("30", "30" if number < 3 else "14")))
    assert shop.versions() == [(3, ""), (3, SHORTER.removeprefix("rules.j2:7 "))]
    assert "Inferred from the text" in shop.rows()[1].note


def test_chinese_without_sources_is_one_agent_whatever_the_name(ws):
    shop = Shop(ws, remembers=False)
    ws.write("rules.j2", "你是陶器店的助手。客户是{{ name }}。\n三十天内可以退款。\n")
    for days in ("三十", "十四", "三十"):
        for name in ("李明", "王芳", "张伟"):
            shop.talk(shop.render(name=name).replace("三十", days))
    assert [row.key for row in shop.rows()] == ["agent.py v1", "agent.py v2"]


def test_one_tool_among_many_must_stand_out_more():
    others = Counter(weigh=1, glaze=1, fire=1)
    now = Figures(35, 35, 4, None, others + Counter(issue_refund=1))
    before = Figures(40, 40, 12, None, others + Counter(issue_refund=9))
    assert "in 1 of 35 runs, from 9 of 40.\nThat may be chance." in comparison(now, before, "it")


def test_after_a_return_the_next_version_is_compared_with_the_one_that_came_back(shop):
    shop.talk()
    for edit in (("30", "14"), ("14", "30"), ("30", "60")):
        shop.edit(*edit)
        shop.talk()
    _, second, third = shop.rows()
    assert third.change == SHORTER.replace("14", "60")
    assert "It is compared with v1." in third.note and "compared" not in second.note
