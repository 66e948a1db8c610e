"""Drives the pages of a trial, a prompt and a diff in Chromium."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from shelfscope.runs.library import RunLibrary, Scope
from tests.html.conftest import DESKTOP, PHONE
from tests.html.test_page import data_of
from tests.html.test_run_in_browser import assert_at, assert_fits, texts
from tests.runs.recorded import Tape
from tests.variants.test_edit_and_try import FIXED, GUILTY


def try_again(*flags):
    """It needs a process of its own, because Playwright holds this thread's event loop."""
    command = [sys.executable, "-m", "shelfscope", "try", "--again", "run.jsonl@0", *flags]
    subprocess.run(command, check=True, capture_output=True)


def newest_trial(shop):
    runs = RunLibrary().listing(Scope(folder=str(shop.folder), with_recordings=True))
    return next(run.id for run in runs if run.answered_by == "trial")


def assert_before_and_after(page):
    before, after = ".samples:first-child", ".samples:last-child"
    assert texts(page, f"{before} h3")[0].startswith("Before, as recorded 5 samples")
    assert texts(page, f"{before} .rate") == [
        "cancel_order 5/5 (57% to 100%)",
        "create_replacement 0/5 (0% to 43%)",
    ]
    assert texts(page, f"{after} .rate") == [
        "cancel_order 0/5 (0% to 43%)",
        "create_replacement 5/5 (57% to 100%)",
    ]


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_a_trial_shows_its_edit_and_the_rates_before_and_after(shop, page_of, visit, size):
    shop.edit("rules.md", GUILTY, FIXED)
    try_again("--with-edits")
    page = visit(page_of("show", newest_trial(shop)), size=size)
    assert_before_and_after(page)
    assert texts(page, ".edit .text-line.removed") == [f"rules.md:2 -{GUILTY}"]
    assert texts(page, ".edit .text-line.added") == [f"+{FIXED}"]
    assert texts(page, "ins") == ["send the customer a replacement"]
    assert not page.get_by_text("What you asked for").count()
    expect(page.locator("#only-problems")).to_be_disabled()
    if size == PHONE:
        assert_fits(page)


def test_a_run_shows_the_trials_of_its_own_turns(shop, page_of, visit):
    other = Tape(shop.folder, "other.jsonl")
    other.chat("Something else.").turn("Done.")
    try_again("--without", "rules.md:2")
    assert data_of(page_of("show", other.path))["trials"] == []
    page = visit(page_of("show", "run.jsonl"))
    assert_before_and_after(page)
    assert texts(page, ".edit .text-line.removed") == [f"rules.md:2 -{GUILTY}"]
    assert {"rules.md", "tone.md"} <= set(texts(page, ".token-bars span"))
    page.get_by_role("link", name="Trial of turn 0").click()
    assert_at(page, 0)
    assert texts(page, ".turn .flag") == ["tried again"]


def test_a_turn_sent_as_recorded_has_no_after(shop, page_of, visit):
    try_again()
    page = visit(page_of("show", newest_trial(shop)))
    assert texts(page, ".samples h3") == ["As recorded 5 samples of claude-sonnet-4-5"]


def test_the_search_for_a_cause_shows_each_change_that_it_tried(shop, page_of, visit):
    try_again("--find-cause")
    page = visit(page_of("show", newest_trial(shop)))
    assert texts(page, ".trial .rate")[0].startswith("cancel_order")
    page.locator(".trial > details > summary", has_text="create_replacement").last.click()
    expect(page.locator(".edit .text-line.removed", has_text=GUILTY)).to_be_visible()


def test_a_hosts_files_each_have_their_own_lines(ws, page_of, visit):
    ws.write(".git/HEAD", "ref: refs/heads/main\n")
    ws.write("CLAUDE.md", "# Mine\nBe brief.")
    ws.write("CLAUDE.local.md", "Use my own kiln.\nFire it slowly.")
    page = visit(page_of("context", ws, "--host", "claude-code"), size=PHONE)
    assert texts(page, "#prompt .text-line") == [
        "CLAUDE.md:1 # Mine",
        "CLAUDE.md:2 Be brief.",
        "CLAUDE.local.md:1 Use my own kiln.",
        "CLAUDE.local.md:2 Fire it slowly.",
    ]
    page.locator("#search").fill("slowly")
    page.keyboard.press("Enter")
    expect(page.locator("#prompt mark")).to_be_in_viewport()
    assert_fits(page)


def test_a_diff_names_both_sides_and_the_source_of_a_change(ws, page_of, visit):
    ws.write("old/CLAUDE.md", "# Rules\nFire the kiln on Monday.\n")
    ws.write("new/CLAUDE.md", "# Rules\nFire the kiln on Friday.\n")
    page = visit(page_of("diff", ws / "old", ws / "new", "--host", "claude-code"), size=PHONE)
    assert texts(page, ".side span") == [f"the folder {ws / name}" for name in ("old", "new")]
    change = page.locator(".diff", has_text="Friday")
    expect(change.locator("h2")).to_contain_text("CLAUDE.md")
    assert texts(page, "del") == ["Monday"] and texts(page, "ins") == ["Friday"]
    assert_fits(page)


def test_a_diff_of_turns_names_them(sample, page_of, monkeypatch):
    monkeypatch.chdir(sample / "runs")
    sides = data_of(page_of("diff", "triage.jsonl@19", "triage.jsonl@20"))["sides"]
    assert sides == {"before": "turn 19 of triage.jsonl", "after": "turn 20 of triage.jsonl"}
