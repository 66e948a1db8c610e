"""Predictions, which need no host. test_differential.py holds the same rules against real ones."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

HOSTS = ("claude-code", "codex", "gemini-cli", "opencode")


def rows(cli, ws, *flags):
    return {row["name"]: row for row in cli("hosts", ws, "--json", *flags).json["skills"]}


def entries(cli, ws, host, *flags):
    return cli("context", ws, "--host", host, "--json", *flags).json["entries"]


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        ("---\nname: s\ndescription: Sows.\n---\n", "whole,name only,whole,whole"),
        ("\ufeff---\nname: s\ndescription: Sows.\n---\n", "whole,left out,whole,whole"),
        (
            "---\r\nname: s\r\ndescription: Use when: sowing\r\n---\r\n",
            "whole,name only,whole,whole",
        ),
        ("---\ndescription: Sows.\n---\n", "whole,name only,left out,left out"),
        ("---\nname: s\ndescription: A\ndescription: B\n---\n", "whole,left out,whole,left out"),
        ("---\nname: s\ndescription: " + "x" * 1600 + "\n---\n", "cut,name only,whole,whole"),
        ("---\nname: s\ndescription: A\npaths: '*.c'\n---\n", "left out,name only,whole,whole"),
        ("# Sows\n", "whole,left out,left out,left out"),
    ],
)
def test_a_skill_in_no_hosts_folder_is_judged_as_if_it_were_installed(ws, cli, text, statuses):
    ws.write("s/SKILL.md", text)
    assert ",".join(rows(cli, ws)["s"][host]["status"] for host in HOSTS) == statuses


def test_each_loss_has_its_reason_and_its_fix(ws, home, cli):
    ws.skill(".agents/skills/deploy")
    ws.skill(".claude/skills/review")
    home.skill(".claude/skills/review")
    ws.skill(".claude/skills/group/nested")
    ws.write(".claude/skills/flat.md", "Flat.")
    found = {
        (e["name"], e["status"]): (e["reason"], e["fix"]) for e in entries(cli, ws, "claude-code")
    }
    assert found["deploy", "left out"] == (
        "Claude Code does not read .agents/skills",
        "Link it into .claude/skills.",
    )
    assert found["review", "left out"][0] == "hidden by ~/.claude/skills/review"
    assert found["nested", "left out"][1] == "Move it to .claude/skills/nested/SKILL.md."
    assert found["flat", "left out"][1] == "Move it to .claude/skills/flat/SKILL.md."
    assert {e["status"] for e in entries(cli, ws, "opencode") if e["name"] == "review"} == {
        "at risk"
    }


def test_plugins_name_their_skills_and_only_the_installed_version_counts(ws, home, cli):
    for name in ("kiln", "wheel"):
        ws.write(f"{name}/.claude-plugin/plugin.json", {"name": name})
        ws.skill(f"{name}/skills/setup")
    listed = cli("hosts", ws, "--json").json["skills"]
    assert {(row["claude-code"]["name"], row["claude-code"]["status"]) for row in listed} == {
        ("kiln:setup", "whole"),
        ("wheel:setup", "whole"),
    }

    for version in ("1.0.0", "1.1.0"):
        home.skill(f".claude/plugins/cache/m/p/{version}/skills/mix", f"Version {version}.")
    home.write(".claude/settings.json", {"enabledPlugins": {"p@m": True}})
    home.write(
        ".claude/plugins/installed_plugins.json",
        {"plugins": {"p@m": [{"installPath": "~/.claude/plugins/cache/m/p/1.1.0"}]}},
    )
    home.write(".claude/plugins/known_marketplaces.json", {"m": {"installLocation": "~/m"}})
    home.write("m/.claude-plugin/marketplace.json", {"plugins": [{"name": "p"}]})
    assert [(e["name"], e["shown"]) for e in entries(cli, ws, "claude-code")] == [
        ("p:mix", "Version 1.1.0.")
    ]


def test_over_budget_claude_code_keeps_the_descriptions_of_the_most_used(ws, home, cli):
    for n in range(10):
        ws.skill(f".claude/skills/s{n}", "x" * 1000)
    home.write(".claude.json", {"skillUsage": {"s7": {"usageCount": 3, "lastUsedAt": 1}}})
    small = entries(cli, ws, "claude-code", "--model", "claude-sonnet-4-6")
    assert [e["name"] for e in small if e["status"] != "name only"] == ["s7"]
    assert {e["status"] for e in entries(cli, ws, "claude-code")} == {"whole"}
    ws.config("[hosts]\ncontext_window = 200_000")
    assert cli("hosts", ws, "--json").json["hosts"]["claude-code"]["budget"] == 8000


def test_codex_points_to_the_file_that_hides_a_skill(ws, cli):
    ws.skill(".agents/skills/s")
    ws.write(".agents/skills/s/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n")
    assert (
        "`allow_implicit_invocation` at .agents/skills/s/agents/openai.yaml:2"
        in rows(cli, ws)["s"]["codex"]["note"]
    )


def test_the_bill_is_largest_first_and_a_limit_fails_the_command(ws, cli):
    ws.write("CLAUDE.md", "Be kind.\n" * 100)
    ws.skill(".claude/skills/s")
    done = cli("context", ws, "--host", "claude-code")
    assert re.search(
        r"predicted, by the rules of 2\.1.*CLAUDE.md +899 +315 +█{24}\n1 project skill ",
        done.out,
        re.DOTALL,
    )
    assert [
        cli("context", ws, "--host", "claude-code", "--max-tokens", n).status for n in (322, 321)
    ] == [0, 1]


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "x", "~", "a@b", "\0"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(
                ["x", "a@b", "command", "hooks", "enabled", "paths", "url", "type", "args", "skill"]
            ),
            inner,
            max_size=3,
        )
    ),
    max_leaves=8,
)
KEYS = (
    "mcpServers mcp hooks skills enabledPlugins plugins skillOverrides env model projects "
    "permission tools context instructions plugin agent"
)


@given(st.dictionaries(st.sampled_from(KEYS.split()), json_values, max_size=6))
def test_odd_settings_never_break_a_prediction(ws, home, cli, values):
    for name in (
        ".claude/settings.json",
        ".claude.json",
        ".claude/plugins/installed_plugins.json",
        ".gemini/settings.json",
        ".config/opencode/opencode.json",
    ):
        home.write(name, values)
    ws.write(".mcp.json", values)
    ws.skill(".agents/skills/x")
    assert [cli("context", ws, "--host", host).status for host in HOSTS] == [0] * 4


def test_a_broken_settings_file_is_named_with_its_line(ws, cli):
    ws.write(".claude/settings.json", '{\n"model": "x",\noops}')
    assert "settings.json:3: error bad-json" in cli("context", ws, "--host", "claude-code").err


@pytest.mark.parametrize(("length", "shown"), [(1024, "x" * 1024), (1025, "x" * 1021 + "...")])
def test_codex_cuts_a_description_at_1024_characters(ws, home, cli, length, shown):
    home.write(".codex/config.toml", "[features]\nomit_skill_descriptions = false\n")
    ws.skill(".agents/skills/long", "x" * length)
    assert [entry["shown"] for entry in entries(cli, ws, "codex")] == [shown]
