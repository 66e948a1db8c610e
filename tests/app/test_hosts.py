import re

import pytest

from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import likeliest_host
from shelfscope.sources.file_cache import FileCache
from tests.app.driver import running


@pytest.mark.parametrize("size", [(140, 40), (80, 24)])
async def test_the_switch_shows_a_prediction_that_follows_each_save(ws, home, size):
    ws.skill(".claude/skills/review", "Checks a change.")
    ws.write("CLAUDE.md", "Be [/kind] \x1b[2J.")
    async with running(ws, size) as ui:
        await ui.press("o")
        await ui.sees(
            "[Claude Code", "predicted", "- review: Checks a change.", "Be [/kind] \\x1b[2J"
        )
        home.skill(".claude/skills/review", "Mine.")
        await ui.sees("- review: Mine.", "1 left out")
        await ui.press("d")
        await ui.sees("Knock-on effects", "review: in full → left out")
        await ui.press("6")
        await ui.sees("hidden by ~/.claude/skills/review")
        await ui.press("1", "escape", "o")
        await ui.sees("[Codex", "3 left out")
        await ui.press("2", "3", "escape", "4", "escape", "5", "1", "o", "o", "o")
        await ui.sees("[Catalog", "sent each turn")


async def test_a_host_starts_only_after_a_yes_and_the_question_returns_with_a_new_hook(
    ws, fake_host
):
    ws.skill(".claude/skills/sow", "Sows seeds in rows.")
    async with running(ws, host="claude-code") as ui:
        await ui.sees("predicted")
        await ui.press("a")
        await ui.sees("Ask Claude Code?", "no hook and no server")
        await ui.press("n")
        assert fake_host() == []
        await ui.press("a")
        await ui.sees("Ask Claude Code?")
        await ui.press("y")
        await ui.sees("captured from 9.9.9")
        ws.skill(".claude/skills/sow", "Sows beans in rows.")
        await ui.until(lambda: ui.state.under_host.capture and ui.state.under_host.change)
        assert list(ui.state.under_host.change.parts) == ["skill sow"]

        started = fake_host()
        ws.write(
            ".claude/settings.json", {"hooks": {"Stop": [{"hooks": [{"command": "rm -r kiln"}]}]}}
        )
        await ui.sees("has changed", "Stop hook  rm -r kiln")
        await ui.press("n", "2")
        await ui.sees("predicted", "Files cannot tell")
        assert fake_host() == started


async def test_a_missing_host_is_said_and_the_prediction_stays(ws):
    async with running(ws, host="codex") as ui:
        await ui.sees("No file of yours reaches Codex")
        await ui.press("a")
        await ui.sees("`codex` is not on PATH", "predicted")


async def test_describe_under_a_host_says_what_enter_starts_or_that_there_is_no_search(ws):
    async with running(ws, host="gemini-cli") as ui:
        await ui.press("3")
        await ui.sees("Gemini CLI has no tool search")
        ui.app.controllers.hosts.set_host("codex")
        await ui.sees("Enter starts Codex against a stand-in")
        await ui.press(*"kiln", "enter")
        await ui.sees("`codex` is not on PATH")


def test_the_app_opens_on_the_host_last_used_here_else_the_first_set_up(ws, home):
    def chosen():
        return likeliest_host(HostEnvironment(str(ws), FileCache()))

    assert chosen() is None
    home.write(".codex/config.toml", "")
    assert chosen() == "codex"
    ws.write("GEMINI.md", "Hi.")
    assert chosen() == "gemini-cli"
    home.write(f".claude/projects/{re.sub('[^A-Za-z0-9]', '-', str(ws))}/a.jsonl", "")
    assert chosen() == "claude-code"
