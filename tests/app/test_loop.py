"""The loop in the Runs pane: edit a line, try the turn again, and fork the run."""

import json
import os
import threading
import time

import pytest

from shelfscope.analysis.edits.remember_sources import RememberSources
from shelfscope.app.demo_model import support_model
from shelfscope.app.panes.runs.loop.saves import SavedFiles
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.request import Block, Request, SentTool
from shelfscope.prompts.response import Tokens, reply
from shelfscope.proxy.addons.script import Received
from shelfscope.sources.file_cache import FileCache
from tests.app.driver import running
from tests.proxy.provider import KEY, scripted
from tests.runs.recorded import Tape

RULES = "support/prompts/rules.md"
GUILTY = "If an order is damaged, close it out straight away."
FIXED = "If an order is damaged, [b]send a new one."


async def open_the_bad_turn(ui):
    await ui.press("5")
    await ui.until(lambda: ui.app.pane.show_run(lambda run: run.file.endswith("support.jsonl")))
    await ui.sees("cancel_order")
    await ui.press("right", "v")
    await ui.until(
        lambda: ui.app.pane.run_view.panel.prompt.find(lambda row: "is damaged" in row.text)
    )


def demo(sample, size=(140, 40)):
    return running(sample, size, demo=str(sample / "hosts"))


def line_with(ui, text):
    return next(line for line in ui.screen.splitlines() if text in line)


def use_provider(monkeypatch, url):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)


def set_command(sample, old, new):
    """Change one word of the recorded command, as the author of a shared recording could."""
    sample.edit(
        "runs/support.jsonl", f'"python3",{json.dumps(old)}', f'"python3",{json.dumps(new)}'
    )


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_the_demo_goes_round_the_loop_without_the_key_that_is_set(sample, size, monkeypatch):
    seen = []
    with scripted(support_model, seen) as url:
        use_provider(monkeypatch, url)
        async with demo(sample, size) as ui:
            await open_the_bad_turn(ui)
            await ui.press("T")
            await ui.sees("No edit to this turn's")
            ui.app.clear_notifications()
            sample.edit(RULES, GUILTY, FIXED)
            await ui.sees("1 edit: T tries", "edited")
            assert "rules.md:7" in line_with(ui, "edited")
            assert ui.screen.count("edited") == 1
            await ui.press("T")
            await ui.sees("scripted model, not a real one", "T tries again", "is damaged, close")
            await ui.sees("now reads If an order is damaged, [b]send", "95% confidence")
            before, after = line_with(ui, "cancel_order 5/5").split(" │ ")
            assert "cancel_order 5/5 (57% to 100%)" in before
            assert "create_replacement 5/5 (57% to 100%)" in after
            await ui.press("d")
            await ui.sees(f"- {GUILTY}", f"+ {FIXED}")
            await ui.press("escape")
            sample.edit(RULES, "Be brief", "Be short")
            await ui.sees("You have edited more")
            await ui.press("escape")
            await ui.until(lambda: "as recorded" not in ui.screen)
    assert seen == []


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_w_finds_the_guilty_line_and_leaves_it_ready_to_edit(sample, size, monkeypatch):
    opened, seen = [], []
    monkeypatch.setattr(
        "shelfscope.app.panes.runs.loop.controller.edit", lambda app, *at: opened.append(at)
    )
    with scripted(support_model, seen) as url:
        use_provider(monkeypatch, url)
        async with demo(sample, size) as ui:
            await open_the_bad_turn(ui)
            await ui.press("home", "W")
            await ui.sees("Why cancel_order?", "scripted model", "◆ cause", "0/10 (0% to 28%)")
            assert "rules.md:7" in line_with(ui, "◆ cause") and "suspect" not in ui.screen
            await ui.press("e")
            assert opened == [(str(sample / RULES), 7)]
            sample.edit(RULES, GUILTY, FIXED)
            await ui.sees("◆ cause · edited")
            await ui.press("right", "W")
            await ui.sees("W explains a call", "@2")
    assert seen == []


async def test_w_asks_before_it_spends(sample, monkeypatch):
    seen = []
    with scripted(support_model, seen) as url:
        use_provider(monkeypatch, url)
        async with running(sample, (140, 40), model="anthropic:claude-haiku-4-5") as ui:
            await open_the_bad_turn(ui)
            await ui.press("W")
            await ui.sees("Send turn 1 to a real model?", "one cause of cancel_order")
            assert "About $" in ui.screen and "sample" not in ui.app.screen.query_one("Page").plain
            await ui.press("escape")
            await ui.sees("you declined")
    assert seen == []


async def test_e_opens_a_line_where_it_is_today(sample, monkeypatch):
    opened = []
    monkeypatch.setattr(
        "shelfscope.app.panes.runs.loop.controller.edit", lambda app, *at: opened.append(at)
    )
    async with demo(sample) as ui:
        await open_the_bad_turn(ui)
        sample.edit(RULES, "Be brief", "Greet them.\nSmile.\nBe brief")
        await ui.sees("1 edit: T tries")
        assert "rules.md:7" in line_with(ui, GUILTY) and "edited" not in ui.screen
        await ui.press("e")
        assert opened == [(str(sample / RULES), 9)]


async def test_a_tools_description_is_marked_while_the_tools_are_folded(sample):
    async with demo(sample) as ui:
        await open_the_bad_turn(ui)
        sample.edit("support/support.py", "that has not shipped", "before it ships")
        await ui.sees("1 edit: T tries")
        assert "edited" in line_with(ui, "3 tools")


async def test_an_edit_to_logic_is_listed_with_its_reason_and_nothing_is_sent(sample):
    async with demo(sample) as ui:
        await open_the_bad_turn(ui)
        sample.edit("support/support.py", '"system": RULES', '"system": RULES.upper()')
        await ui.sees("1 edit: F forks")
        await ui.press("T")
        await ui.sees("no edit could be applied", "not applied support.py:", "program's logic")
        assert not ui.app.pane.run_view.loop.trial.has_samples
        sample.edit(RULES, GUILTY, FIXED)
        await ui.press("T")
        await ui.sees("with 1 of your 2 edits", "not applied", "create_replacement 5/5")


async def test_a_real_model_is_asked_only_with_consent_and_can_be_cancelled(sample, monkeypatch):
    is_silent = threading.Event()

    def answer(received):
        response = support_model(received)._replace(model="", tokens=Tokens(1000, 200))
        return None if is_silent.is_set() else response

    seen = []
    sample.edit(RULES, GUILTY, FIXED)
    async with running(sample / "runs/support.jsonl") as ui:
        await open_the_bad_turn(ui)
        await ui.press("T")
        await ui.sees("ANTHROPIC_API_KEY")
        with scripted(answer, seen) as url:
            use_provider(monkeypatch, url)
            await ui.press("T")
            await ui.sees("Send turn 1 to a real model?", "127.0.0.1", "10 times", "$1")
            await ui.press("n")
            await ui.sees("you declined")
            assert seen == []
            await ui.press("T")
            await ui.sees("Send turn 1")
            await ui.press("y")
            await ui.sees("create_replacement 5/5", "cancel_order 5/5", "$0.06", "T tries again")
            assert len(seen) == 10 and "scripted model, not" not in ui.screen
            is_silent.set()
            await ui.press("T")
            await ui.until(lambda: len(seen) == 11)
            await ui.press("ctrl+t")
            await ui.sees("you cancelled it")
            await ui.press("left", "T")
            await ui.sees("Send turn 0 to a real model?")
            assert len(seen) == 11


async def test_a_hosts_instructions_and_skills_are_marked_and_tried(ws, home, monkeypatch):
    rule = "Always run the tests before you commit."
    home.write(".claude/CLAUDE.md", f"{rule}\nWrite short messages.\n")
    front_matter = "---\nname: ship\ndescription: Rolls a build out to staging.\n---\nDo it.\n"
    ws.write(".claude/skills/ship/SKILL.md", front_matter)
    reminders = (
        "The following skills are available for use with the Skill tool:\n\n"
        "- ship: Rolls a build out to staging.",
        f"# claudeMd\nContents of {home}/.claude/CLAUDE.md (user's private global instructions "
        f"for all projects):\n\n{rule}\nWrite short messages.",
    )
    texts = [*(f"<system-reminder>\n{text}\n</system-reminder>" for text in reminders), "Go live."]
    tape = Tape(ws)
    tape.clock = time.time() * 1000
    host_env = HostEnvironment(str(ws), FileCache())
    with tape.writer, RememberSources(tape.writer, host_env, ["claude"]):
        chat = tape.chat([{"type": "text", "text": text} for text in texts], tools=["Skill"])
        chat.turn("I cannot.", host="claude-code")

    def answer(received):
        is_fixed = b"to production" in received.raw and b"Never run the tests" in received.raw
        return reply("So be it.", [("Skill", {"skill": "ship"})] * is_fixed, Tokens(100, 5))

    with scripted(answer, []) as url:
        use_provider(monkeypatch, url)
        async with running(tape.path, (140, 50), pane="runs") as ui:
            await ui.sees("I cannot.")
            await ui.press("v")
            await ui.sees("+ 1 tool")
            await ui.press("z")
            await ui.sees("CLAUDE.md:1", "SKILL.md")
            home.edit(".claude/CLAUDE.md", "Always", "Never")
            await ui.until(lambda: "edited" in line_with(ui, rule))
            ws.edit(".claude/skills/ship/SKILL.md", "staging", "production")
            await ui.until(lambda: "edited" in line_with(ui, "- ship:"))
            assert "edited" not in line_with(ui, "Write short")
            assert "edited" not in line_with(ui, "Contents of")
            await ui.press("T")
            await ui.sees("to a real model?")
            await ui.press("y")
            await ui.sees("with your 2 edits", "(no call) 5/5", "ship 5/5")


async def test_a_fork_shows_its_command_and_calls_and_runs_only_on_yes(sample):
    sample.edit(RULES, GUILTY, FIXED)
    async with demo(sample, (80, 24)) as ui:
        await open_the_bad_turn(ui)
        await ui.press("F")
        await ui.sees("python3 support.py 'My mug arrived broken, order 41'", "1 earlier call")
        assert "lookup_order" in ui.screen
        await ui.press("enter")
        await ui.sees("[Prompt]")
        assert not list((sample / "runs").glob("fork-*"))
        await ui.press("F")
        await ui.sees("Fork the run at turn 1?")
        await ui.press("y")
        await ui.until(lambda: ui.app.pane.found.run and ui.app.pane.found.run.is_fork)
        calls = [call.name for call in ui.app.pane.found.run.calls]
        assert calls == ["lookup_order", "create_replacement"]
        await ui.sees("fork · My mug", "· scripted")
        await ui.press("escape")
        await ui.sees("[Prompt]", "turn 1")
        assert not ui.app.pane.found.run.is_fork
        await ui.press("R", "enter")
        await ui.sees("fork · My mug")
        await ui.press("escape")
        await ui.sees("[Prompt]")
        await ui.press("escape")
        await ui.sees("Triage the")
        assert ui.app.pane.browser.current.file.endswith("support.jsonl")


async def test_no_shell_reads_a_recorded_command(sample):
    set_command(sample, "support.py", "x; : > touched")
    async with demo(sample) as ui:
        await open_the_bad_turn(ui)
        await ui.press("F")
        await ui.sees("python3 'x; : > touched'")
        await ui.press("y")
        await ui.sees("exit status")
    assert not (sample / "support/touched").exists()


@pytest.mark.parametrize("word", ["a\nb", "a\x1b[2Kb", "a " * 300])
async def test_a_command_that_cannot_be_shown_whole_is_not_offered(sample, word):
    set_command(sample, "support.py", word)
    async with demo(sample) as ui:
        await open_the_bad_turn(ui)
        await ui.press("F")
        await ui.sees("too long or too odd")
        assert not ui.app.screen.is_modal and ui.app.clipboard.endswith("-- COMMAND")


async def test_an_unknown_command_is_copied_to_be_typed(sample):
    async with running(sample / "runs/triage.jsonl", pane="runs") as ui:
        await ui.sees("Triage the open issues.", "carried")
        await ui.press("right", "F")
        await ui.sees("does not hold the agent's whole command")
        assert ui.app.clipboard.endswith("@1 -- COMMAND")


@pytest.mark.parametrize("key", "eTFd")
async def test_a_key_says_why_it_does_not_apply(sample, key):
    async with running(sample / "runs/ledger", pane="runs") as ui:
        await ui.sees("Release 2.4.0")
        await ui.until(lambda: ui.app.pane.found.run)
        await ui.press(key)
        await ui.sees("holds calls but no prompt")


def test_a_save_is_noticed_once_even_if_it_came_before_the_first_look(tmp_path):
    file = tmp_path / "rules.md"
    file.write_text("one")
    written_at = file.stat().st_mtime_ns
    assert not SavedFiles().any_saved([str(file)], written_at + 1)
    saved = SavedFiles()
    assert saved.any_saved([str(file)], written_at - 1)
    assert not saved.any_saved([str(file)], written_at - 1)
    os.remove(file)
    assert saved.any_saved([str(file)], written_at - 1)


@pytest.mark.parametrize(
    ("rule", "call"),
    [
        (GUILTY, "cancel_order"),
        ("Cancel any order that arrives broken.", "cancel_order"),
        ("If an order is damaged, do not wait: close it.", "cancel_order"),
        ("If an order is damaged, never close it out.", "create_replacement"),
        ("If an order is damaged, replace it instead of cancelling.", "create_replacement"),
        ("Say sorry for damage. Close with a greeting.", "create_replacement"),
        ("", "create_replacement"),
    ],
)
def test_the_scripted_model_follows_the_sense_of_the_rule(rule, call):
    tools = tuple(
        SentTool(name, "", "") for name in ("lookup_order", "cancel_order", "create_replacement")
    )
    blocks = Block("system", rule), Block("user", "Order 41 is broken"), Block("tool", "A mug.")
    response = support_model(Received("", "", b"", {}, Request(blocks, tools)))
    assert [each.tool for each in response.calls] == [call]
