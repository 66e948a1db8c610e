"""Drives a run's page in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from shelfscope.prompts.response import Tokens, reply
from tests.html.conftest import PHONE
from tests.html.test_page import HOSTILE, SECRET
from tests.runs.recorded import Tape


@pytest.fixture
def triage(sample, page_of):
    return page_of("show", sample / "runs/triage.jsonl")


@pytest.fixture
def long(ws, page_of):
    """A run of 80 turns, in which every fourth call fails without saying "failed"."""
    tape = Tape(ws)
    chat = tape.chat("Weigh everything.")
    for n in range(80):
        chat.turn(f"Step {n}.", [("weigh", {"path": f"{n}.txt"})])
        chat.results("No such pot." if n % 4 == 3 else f"{n} g", is_error=n % 4 == 3)
    chat.turn("Done.")
    return page_of("show", tape.path)


def address(page):
    return page.evaluate("location.hash")


def heading(page, turn):
    return page.locator(f'#timeline a[href="#turn-{turn}"]')


def assert_at(page, turn):
    expect(page.locator("#turn-label")).to_have_text(f"turn {turn}")
    expect(heading(page, turn)).to_be_in_viewport(ratio=0.9)


def focused(page):
    return " ".join(page.locator(":focus").inner_text().split())


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def test_a_link_a_reload_and_back_keep_the_place(triage, visit):
    page = visit(triage)
    page.get_by_text("The cache broke at turn 20").click()
    assert address(page) == "#turn-20"
    assert_at(page, 20)
    page.get_by_role("button", name="Changes").click()
    page.reload()
    assert_at(page, 20)
    expect(page.get_by_text("Changes at turn 20, since turn 19")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("Prompt at turn 20")).to_be_visible()
    page.go_back()
    expect(page.locator("#title")).to_be_in_viewport()
    page.go_forward()
    assert_at(page, 20)
    page.goto(f"{triage.as_uri()}#turn-7")
    assert_at(page, 7)


@pytest.mark.parametrize(
    ("given", "turn"), [("#turn-999", 29), ("#nonsense", 0), ("#agent-9-turn-1", 0)]
)
def test_an_address_that_names_no_turn_still_opens(triage, visit, given, turn):
    expect(visit(triage, given).locator("#turn-label")).to_have_text(f"turn {turn}")


def test_the_focus_follows_a_jump_and_the_prompt_is_a_few_tabs_away(long, visit):
    page = visit(long, "#turn-58")
    top = page.locator("#timeline").bounding_box()["y"]
    assert abs(heading(page, 58).bounding_box()["y"] - top) < 3
    assert page.locator("#main").bounding_box()["y"] == pytest.approx(0, abs=1)
    expect(heading(page, 58)).to_be_focused()
    page.keyboard.press("Tab")
    assert "Step 58." in focused(page)
    for _ in range(3):
        page.keyboard.press("Tab")
    expect(page.locator("#prompt")).to_be_focused()


def test_arrows_move_by_turn_and_by_row_and_back_skips_them(long, visit):
    page = visit(long)
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    expect(heading(page, 3)).to_be_focused()
    page.keyboard.press("Control+ArrowRight")
    page.keyboard.press("ArrowUp")
    assert "weigh 2.txt" in focused(page) and address(page) == "#turn-2"
    page.keyboard.press("Enter")
    expect(page.locator("#timeline").get_by_text("2 g", exact=True)).to_be_visible()
    page.go_back()
    assert address(page) == "" and page.url == long.as_uri()


def test_a_search_finds_every_failed_call_and_its_hits_can_be_followed(long, visit):
    page = visit(long)
    page.keyboard.press("/")
    page.keyboard.type("FAILED")
    expect(page.locator("#hit-count")).to_have_text("20 hits")
    assert texts(page, "#hits .label") == [f"turn {n}" for n in range(3, 80, 4)]
    page.keyboard.press("Shift+Enter")
    assert_at(page, 79)
    page.get_by_role("button", name="Previous hit").click()
    expect(page.locator("#hit-count")).to_have_text("19 of 20")
    expect(page.locator("#timeline mark")).to_be_in_viewport()
    page.locator("#hits .row").nth(10).click()
    page.keyboard.press("n")
    assert_at(page, 47)
    page.locator("#search").fill("")
    assert_at(page, 47)
    assert address(page) == "#turn-47" and not page.locator("mark").count()
    page.locator("#search").fill("(.*")
    expect(page.locator("#hit-count")).to_have_text("0 hits")


def test_a_hit_in_a_later_system_prompt_opens_that_line(triage, visit):
    page = visit(triage)
    page.locator("#search").fill("Time: 12:01")
    page.locator("#hits .row", has_text="system prompt").click()
    assert address(page) == "#turn-20/prompt"
    expect(page.locator("#prompt mark")).to_be_in_viewport()


def test_the_filter_leaves_only_the_problems_and_n_visits_them(long, visit):
    page = visit(long, "#turn-3")
    page.keyboard.press("x")
    expect(page.locator("#only-problems")).to_have_text("Only problems (20)")
    kinds = texts(page, "#timeline .kind:visible")
    assert kinds == [kind for n in range(3, 80, 4) for kind in (f"turn {n}", "failed")]
    for key in "nnnN":
        page.keyboard.press(key)
    assert "weigh 7.txt" in focused(page)
    page.keyboard.press("x")
    assert_at(page, 7)
    expect(heading(page, 8)).to_be_visible()


def test_changes_lead_with_the_edit_and_its_source(triage, visit):
    page = visit(triage, "#turn-20")
    page.keyboard.press("v")
    assert address(page) == "#turn-20/changes"
    assert texts(page, "#prompt .kind") == ["changed", "new", "new"]
    assert texts(page, "#prompt .changed .text-line.removed") == ["agent/agent.py:22 -Time: 12:00"]
    assert texts(page, "#prompt ins") == ["01"]


def test_changes_show_settings_order_a_rewritten_history_and_a_hidden_secret(ws, page_of, visit):
    tape = Tape(ws)
    chat = tape.chat("Go.", f"Use {SECRET}", tools=("weigh", "fire"))
    for n in range(3):
        chat.turn("", [("weigh", {"path": f"{n}.txt"})]).results(f"{n} g")
    chat.body["tools"].reverse()
    chat.body["model"] = "claude-haiku-4-5"
    chat.body["system"] = f"Use {SECRET[:-1]}3"
    chat.body["messages"][2]["content"][0]["content"] = "[cleared]"
    chat.turn("Done.")
    page = visit(page_of("show", tape.path), "#turn-3/changes")
    assert texts(page, "#prompt .kind") == ["moved", *["changed"] * 3, "new", "new"]
    assert texts(page, "#prompt .text-line.removed") == ["-0 g", '-model: "claude-sonnet-4-5"']
    expect(page.get_by_text("such as a hidden secret")).to_be_visible()


def test_each_part_has_the_figure_that_show_gives(sample, triage, cli, visit):
    page = visit(triage)
    for turn in (0, 19, 20, 29):
        page.goto(f"{triage.as_uri()}#turn-{turn}")
        expect(page.get_by_text(f"Prompt at turn {turn}")).to_be_visible()
        printed = cli("show", sample / "runs/triage.jsonl", "--turn", turn, "--text").out
        sizes = re.findall(r"(?m)^── .*\(about ([\d,]+) tokens\)$", printed)
        assert texts(page, "#prompt .facts") == [f"≈{size} tokens" for size in sizes]


def test_a_later_prompt_is_put_together_from_its_changes_and_all_can_be_opened(ws, page_of, visit):
    tape = Tape(ws)
    chat, rules = tape.chat("Go."), [f"Rule {n}." for n in range(20)]
    for n in range(3):
        lines = [*rules[:10], f"It is minute {n}.", *rules[10:]]
        chat.body["system"] = "\n".join(lines)
        chat.turn("", [("weigh", {"path": f"{n}.txt"})]).results(f"{n} g")
    page = visit(page_of("show", tape.path), "#turn-2")
    assert texts(page, "#prompt .text") == [*lines, "1 g"]
    page.locator("#search").fill("minute 2")
    page.keyboard.press("Enter")
    assert texts(page, "#prompt mark") == ["minute 2"]
    page.locator(".prompt-pane").get_by_text("Open or close all").click()
    assert {"Go.", "0 g", "1 g"} <= set(texts(page, "#prompt .text:visible"))
    page.locator(".prompt-pane").get_by_text("Open or close all").click()
    assert not page.locator("#prompt details[open]").count()


def test_a_sub_agents_turn_has_a_cost_a_prompt_and_an_address(triage, visit):
    page = visit(triage, "#turn-8")
    page.locator("#timeline summary", has_text="sub-agent").click()
    turn = page.locator('a[href="#agent-1-turn-1"]')
    expect(turn).to_contain_text("$0.00")
    turn.click()
    page.reload()
    expect(turn).to_be_focused()
    expect(page.get_by_text("Prompt at sub-agent 1, turn 1")).to_be_visible()
    assert not any("label_issue" in title for title in texts(page, "#prompt summary"))


def test_a_written_file_reads_as_text_and_all_text_stays_text(ws, page_of, visit):
    tape = Tape(ws)
    chat = tape.chat(HOSTILE, HOSTILE)
    chat.turn(HOSTILE, [("Write", {"path": "a.py", "content": f'say("hi")\n{HOSTILE}'})])
    chat.results(HOSTILE).turn("Done.")
    page = visit(page_of("show", tape.path), "#turn-1/changes")
    page.keyboard.press("z")
    expect(page.locator("#timeline .text", has_text="say(")).to_contain_text('say("hi")\n</script>')
    page.locator("#search").fill("<img")
    page.keyboard.press("Enter")
    shown = page.locator("body").inner_text()
    assert "<img src=x" in shown and "\u202e" not in shown and not page.locator("img").count()


def test_it_shows_what_each_message_cost_and_why_an_answer_stopped(ws, page_of, visit):
    tape = Tape(ws)
    chat = tape.chat("First job.").turn("Done.", tokens=Tokens(9000, 10))
    chat.say("Second job.")
    tape.add(chat.body, reply("It was", (), Tokens(9100, 99))._replace(stop_reason="max_tokens"))
    page = visit(page_of("show", tape.path))
    page.locator("a.verdict", has_text="Second job.").click()
    assert_at(page, 1)
    assert texts(page, ".turn.chosen .flag") == ["cut off"]
    assert "Second job." in texts(page, ".chosen .line")


def test_a_run_with_no_turns_shows_its_calls(sample, page_of, visit):
    page = visit(page_of("show", *(sample / "runs/ledger").iterdir()))
    page.keyboard.press("ArrowRight")
    page.keyboard.press("z")
    assert page.locator("#timeline .text:visible").count() and not page.locator("#prompt").count()


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_it_works_on_a_phone(triage, visit):
    page = visit(triage, size=PHONE)
    assert_fits(page)
    assert page.locator("#title").bounding_box()["width"] > 300
    page.get_by_text("edit_file of calc.py failed 5 times").tap()
    assert_at(page, 10)
    expect(page.locator("#prompt")).to_be_hidden()
    page.get_by_role("button", name="Prompt").tap()
    expect(page.get_by_text("You are a triage bot")).to_be_in_viewport()
    page.get_by_role("button", name="Next turn").tap()
    assert address(page) == "#turn-11/prompt"
    assert_fits(page)
    page.locator("#search").fill("build.log")
    page.locator("#hits .row", has_text="turn 7").tap()
    assert_at(page, 7)
    assert_fits(page)


def test_it_follows_the_system_theme_until_the_button_is_pressed(triage, visit):
    page = visit(triage, color_scheme="dark")

    def red_of_background():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    assert red_of_background() < 40
    page.get_by_role("button", name="Light or dark").click()
    assert red_of_background() > 220
