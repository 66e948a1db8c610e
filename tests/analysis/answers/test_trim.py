import json
import re
import tomllib
from pathlib import Path

import pytest
import tomli_w

from shelfscope.sources.formats.settings_file import with_added
from tests.analysis.answers.setups import history, plugin, transcript
from tests.app.driver import running
from tests.helpers import WIRE_SERVER
from tests.hosts import real

LONG = "Weighs out a glaze from its recipe, and checks each material against the stock. " * 4
RULES = f"# Kiln\n\nFire slowly. {LONG}\n\n```sh\n# no heading\n```\n\n## Glaze\n\nSieve twice.\n"


def plan(cli, ws, *flags):
    found = cli("trim", ws, "--host", "claude-code", "--json", *flags).json
    return found, {cut["name"]: cut for cut in found["cuts"]}


def test_a_saving_is_true_when_the_budget_refills_and_the_total_is_worked_out_together(
    ws, home, cli
):
    for name in ("kiln", "wheel"):
        plugin(home, name, [f"s{n}" for n in range(60)], LONG)
    ws.skill(".claude/skills/used", LONG)
    history(home, ws, ("Skill", {"skill": "used"}))
    before = sorted(Path(ws).rglob("*"))
    found, cuts = plan(cli, ws)
    assert (cuts["kiln"]["used"], cuts["used"]["used"]) == (0, 5)
    assert sorted(found["unused"]["names"]) == ["kiln", "wheel"]
    assert cuts["kiln"]["refilled"] > 30 and "kiln:s1" not in cuts
    assert found["unused"]["tokens"] > 2 * (cuts["kiln"]["tokens"] + cuts["wheel"]["tokens"])
    # Five turns in four days, nine tenths of it read from the cache.
    assert found["unused"]["monthly_cost"] == pytest.approx(
        found["unused"]["tokens"] * 37.5 * 0.645e-6, 0.01
    )
    assert (
        "skills get their descriptions back" in cli("trim", ws).out
        and sorted(Path(ws).rglob("*")) == before
    )
    apply(cuts["kiln"])
    assert plan(cli, ws)[0]["tokens"] == pytest.approx(
        found["tokens"] - cuts["kiln"]["tokens"], abs=1
    )


def test_sections_count_their_imports_and_what_is_unknown_is_not_zero(ws, cli):
    ws.write("CLAUDE.md", RULES + "@more.md\n")
    ws.write("more.md", LONG * 3)
    ws.write(".mcp.json", {"mcpServers": {"shed": {"command": "x"}}})
    found, cuts = plan(cli, ws)
    assert list(cuts) == ["CLAUDE.md: Glaze", "more.md", "CLAUDE.md: Kiln", "shed"]
    assert cuts["CLAUDE.md: Kiln"]["how"] == "Delete lines 1 to 8 of CLAUDE.md"
    assert (cuts["shed"]["tokens"], cuts["shed"]["used"], found["unused"]["names"]) == (
        None,
        None,
        [],
    )


async def test_marking_a_row_updates_the_screen_and_writes_nothing(ws, home):
    plugin(home, "kiln", ["blend", "fire"], LONG)
    ws.skill(".claude/skills/mix", "Mixes a glaze from its recipe.")
    history(home, ws, ("Skill", {"skill": "mix"}))
    async with running(ws, host="claude-code") as ui:
        await ui.sees("[ ] kiln plugin", "never used", "3 in full")
        await ui.sees("rivals kiln:", "5 times in 5 runs")
        await ui.press("1", "space")
        await ui.sees("[x] kiln", "1 off: saves 2", "2 off", "1 in full")
        assert "plugin kiln" not in ui.screen
        await ui.press("down", "space", "C")
        assert json.loads(ui.app.clipboard.partition(": ")[2]) == {
            "enabledPlugins": {"kiln@shed": False},
            "skillOverrides": {"mix": "off"},
        }
        ws.skill(".claude/skills/new")
        await ui.sees("[ ] new", "2 off: saves", "3 off")
    assert not (ws / ".claude/settings.local.json").exists()


def apply(cut):
    """Does what the cut's `how` says."""
    if cut["settings"]:
        file, is_toml = Path(cut["file"]), cut["file"].endswith(".toml")
        file.parent.mkdir(parents=True, exist_ok=True)
        load, dump = (tomllib.loads, tomli_w.dumps) if is_toml else (json.loads, json.dumps)
        added = (
            load(cut["how"].partition(": ")[2]) if cut["how"].startswith("Add") else cut["settings"]
        )
        return file.write_text(
            dump(with_added(load(file.read_text()) if file.exists() else {}, added))
        )
    file = Path(cut["source"])
    if cut["kind"] == "hook":
        return file.write_text(json.dumps(json.loads(file.read_text()) | {"hooks": {}}))
    if found := re.match(r"Delete lines (\d+) to (\d+)", cut["how"]):
        lines = file.read_text().splitlines(keepends=True)
        return file.write_text("".join(lines[: int(found[1]) - 1] + lines[int(found[2]) :]))
    return file.unlink()


def set_up(host, ws, home, model):
    """One thing of each kind. Gives their names, with one of the host's own tools."""
    ws.write({"claude-code": "CLAUDE.md", "gemini-cli": "GEMINI.md"}.get(host, "AGENTS.md"), RULES)
    for name in ("mix", "kept"):
        ws.skill(f"{'.claude' if host == 'claude-code' else '.agents'}/skills/{name}", LONG)
    real.declare_server(host, ws, home, "shed", WIRE_SERVER, ws.acts_file)
    agent = f"---\nname: tester\ndescription: {LONG.strip()}\n---\nTest.\n"
    if host == "claude-code":
        plugin(home, "kiln", ["blend"], LONG)
        ws.write(".claude/agents/tester.md", agent)
        hook = [{"hooks": [{"type": "command", "command": f"echo {LONG}"}]}]
        ws.write(".claude/settings.json", {"hooks": {"SessionStart": hook}})
        home.write(
            ".claude.json",
            {
                "mcpServers": {
                    "mine": json.loads((ws / ".mcp.json").read_text())["mcpServers"]["shed"]
                }
            },
        )
        return "mix", "shed", "mine", "tester", "kiln", "SessionStart hook", "Workflow", "dataviz"
    if host == "gemini-cli":
        home.write(".gemini/agents/tester.md", agent)
        home.write(
            ".gemini/extensions/kiln/gemini-extension.json", {"name": "kiln", "version": "1.0.0"}
        )
        home.skill(".gemini/extensions/kiln/skills/blend", LONG)
        return "mix", "shed", "tester", "kiln", "web_fetch"
    if host == "opencode":
        ws.write(".opencode/agents/tester.md", agent)
        return "mix", "shed", "tester", "webfetch"
    home.write(".codex/plugins/cache/shed/kiln/1/.codex-plugin/plugin.json", {"name": "kiln"})
    home.skill(".codex/plugins/cache/shed/kiln/1/skills/blend", LONG)
    home.write(
        ".codex/agents/tester.toml",
        f'name = "tester"\ndescription = "{LONG}"\ndeveloper_instructions = "Test."',
    )
    with (home / ".codex/config.toml").open("a") as file:
        file.write('[plugins."kiln@shed"]\nenabled = true\n')
    # gpt-5.5 has a search tool, and defers the tool that lists the agents.
    return "mix", "shed", "kiln", "web_search" if model else "tester"


@real.needs_hosts
@pytest.mark.parametrize("host, model", [*((h, "") for h in real.HOSTS), ("codex", "gpt-5.5")])
def test_each_kind_of_advice_works_on_the_real_host(ws, home, host, model):
    names = set_up(host, ws, home, model)
    flags = ("--model", model) if model else ()
    done = real.shelfscope("trim", ws, "--host", host, "--ask", "--json", *flags)
    cuts = [c for c in done.json["cuts"] if c["name"] in names or c["name"].endswith(": Kiln")]
    assert len(cuts) == len(names) + 1 and all(cut["tokens"] for cut in cuts), done.json["cuts"]
    for cut in cuts:
        apply(cut)
    after = real.ask(host, ws, *flags)
    left = {(part["name"], part["owner"].partition(" ")[2]) for part in after["parts"]}
    assert {*names, "SessionStart"}.isdisjoint(name for pair in left for name in pair)
    text = "".join(part["text"] for part in after["parts"])
    assert (
        "Sieve twice" in text
        and "Fire slowly" not in text
        and "tester" not in text
        and "kept" in text
    )
    # A host also drops the headings around what is gone.
    saved, promised = done.json["tokens"] - after["tokens"], sum(cut["tokens"] for cut in cuts)
    assert 0.9 * promised <= saved <= promised + 1200, (saved, promised)


def test_sections_are_never_called_unused_and_keep_the_front_matter(ws, home, cli):
    ws.write("CLAUDE.md", "---\nowner: me\n---\nFire slowly.\n# Glaze\nSieve twice.\n")
    transcript(home, ws, ("Bash", {}))
    found, cuts = plan(cli, ws)
    assert (found["runs"], found["unused"]["names"]) == (1, [])
    assert cuts["CLAUDE.md"]["how"] == "Delete line 4 of CLAUDE.md"


async def test_sections_are_deleted_from_the_last_so_that_line_numbers_hold(ws):
    ws.write("CLAUDE.md", RULES)
    async with running(ws, host="claude-code") as ui:
        await ui.sees("[ ] CLAUDE.md: Kiln")
        await ui.press("1", "space", "down", "space", "C")
        assert re.findall(r"lines (\d+)", ui.app.clipboard) == ["9", "1"]
