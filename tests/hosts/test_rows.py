"""Every file that a user would expect to load has a row, and the installed release is known."""

import os
import sys
from pathlib import Path

import pytest

from tests.helpers import WIRE_SERVER, Folder, jsonl
from tests.hosts import real

SERVER = {"mcpServers": {"kiln": {"command": "kiln"}}}
SKILL = "---\nname: a\ndescription: Mixes a glaze.\n{}\n---\n"


def hook(event):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": "true"}]}]}}


@pytest.mark.parametrize(
    ("host", "files", "name", "reason", "finding"),
    [
        ("claude-code", {"src/CLAUDE.md": "a"}, "src/CLAUDE.md", "below src is read", None),
        ("codex", {"src/AGENTS.md": "a"}, "src/AGENTS.md", "starts in or below src", None),
        (
            "claude-code",
            {"CLAUDE.md": "a\n@~/t.md", "~/t.md": "b"},
            "~/t.md",
            "not approved",
            ("instructions-not-sent", 2),
        ),
        (
            "gemini-cli",
            {"GEMINI.md": "@./no.md"},
            "no.md",
            "no such file",
            ("instructions-not-sent", 1),
        ),
        ("claude-code", {"claude.md": "a"}, "claude.md", "exactly", ("instructions-not-sent", 1)),
        (
            "codex",
            {"~/AGENTS.md": "a"},
            "~/AGENTS.md",
            "does not read",
            ("instructions-not-sent", 1),
        ),
        (
            "codex",
            {".codex/AGENTS.md": "a"},
            ".codex/AGENTS.md",
            "does not read",
            ("instructions-not-sent", 1),
        ),
        ("gemini-cli", {"AGENTS.md": "a"}, "AGENTS.md", "gets none", ("no-instructions", 1)),
        ("gemini-cli", {"AGENTS.md": "a", "GEMINI.md": "b"}, "AGENTS.md", "does not read", None),
        (
            "claude-code",
            {".claude/settings.json": hook("SessionStrat")},
            "SessionStrat hook",
            "no event",
            ("bad-hook", 3),
        ),
        (
            "gemini-cli",
            {".gemini/settings.json": hook("PreToolUse")},
            "PreToolUse hook",
            "no event",
            ("bad-hook", 3),
        ),
        (
            "claude-code",
            {".claude/skills/a/SKILL.md": SKILL.format("hooks:\n  SessionStart: []")},
            "SessionStart hook",
            "once it is used",
            ("bad-hook", 5),
        ),
        (
            "gemini-cli",
            {"~/.gemini/agents/a.md": SKILL.format("tools: [glob, Bash]")},
            "a",
            "tools: `Bash`",
            ("host-drops", 4),
        ),
        (
            "claude-code",
            {"~/.claude/settings.json": SERVER},
            "mcp__kiln__*",
            "does not read",
            ("bad-server", 2),
        ),
        (
            "opencode",
            {"opencode.json": SERVER},
            "kiln_*",
            "does not read `mcpServers`",
            ("bad-server", 2),
        ),
        ("codex", {".mcp.json": SERVER}, "mcp__kiln__*", "does not read", None),
    ],
)
def test_what_does_not_load_has_its_reason(ws, home, cli, host, files, name, reason, finding):
    for path, content in files.items():
        (home if path.startswith("~") else ws).write(path.removeprefix("~/"), content)
    entries = cli("context", ws, "--host", host, "--json").json["entries"]
    (row,) = [entry for entry in entries if entry["name"] == name]
    assert row["status"] == "left out" and reason in row["reason"]
    found = [(f["code"], f["line"]) for f in cli("check", ws, "--host", host, "--json").json]
    assert found == ([finding] if finding else [])


def test_a_misspelt_key_is_named_and_a_key_of_ones_own_is_not(ws, cli):
    ws.write("a/SKILL.md", SKILL.format("user_invocable: false\nowner: me"))
    ws.write(".claude/settings.json", {"enabledPlugin": {}, "theme": "dark"})
    found = cli("check", ws, "--host", "claude-code", "--json").json
    assert {f["fix"] for f in found} == {"Write `user-invocable`.", "Write `enabledPlugins`."}


@pytest.mark.parametrize(
    "command",
    [
        "servers --host codex",
        "context --host codex",
        "context --host codex --ask",
        "hosts",
        "check --host codex",
        "runs --usage --host codex",
    ],
)
def test_a_settings_file_that_does_not_parse_fails_the_command(ws, home, cli, command):
    home.write(".codex/config.toml", '[mcp_servers.a]\nenv={MY_TOKEN="hunter2-hunter2" B="1"}\n')
    done = cli(*command.split(), ws)
    said = done.out + done.err
    assert done.status and "config.toml:2" in said
    assert "hunter2" not in said and "No server is declared" not in said


@pytest.mark.parametrize("sign", ["package", "run"])
@pytest.mark.parametrize(("release", "status"), [("0.172.0", "at risk"), ("0.177.3", "name only")])
def test_the_installed_release_is_found_without_starting_it(ws, home, cli, sign, release, status):
    if sign == "package":
        home.write("lib/package.json", {"name": "@openai/codex", "version": release})
        program = home.write("lib/bin/codex.js", "never run")
        program.chmod(0o755)
        Path(os.environ["PATH"], "codex").symlink_to(program)
    else:
        home.write(".codex/sessions/rollout-1.jsonl", jsonl({"payload": {"cli_version": release}}))
    ws.skill(".agents/skills/mix")
    context = cli("context", ws, "--host", "codex", "--json").json
    assert context["entries"][0]["status"] == status
    assert any("seems to be 0.172.0" in n for n in context["notes"]) == (status == "at risk")


@pytest.mark.parametrize(
    ("flag", "said"), [("crash", "failed"), ("slow", "too slow"), ("none", "has no tools")]
)
def test_a_missing_server_is_said_to_be_failed_slow_or_empty(ws, cli, fake_host, flag, said):
    args = [str(WIRE_SERVER), str(ws.acts_file), flag]
    ws.write(".mcp.json", {"mcpServers": {"kiln": {"command": sys.executable, "args": args}}})
    entries = cli("context", ws, "--host", "claude-code", "--ask", "--json").json["entries"]
    (reason,) = [entry["reason"] for entry in entries if entry["name"] == "mcp__kiln__*"]
    assert [word for word in ("failed", "too slow", "has no tools") if word in reason] == [said]


@real.needs_hosts
def test_codex_sends_the_tools_that_it_sends_to_openai(ws):
    assert any("web__run" in part["text"] for part in real.ask("codex", ws)["parts"])


def test_the_installed_version_of_a_plugin_wins_in_the_catalog(home, cli):
    cache = Folder(home / ".claude/plugins/cache/studio/pots")
    files = {version: cache.skill(f"{version}/skills/mix") for version in ("1.0", "1.1", "1.2")}
    installed = {"plugins": {"pots@studio": [{"installPath": str(cache / "1.1")}]}}
    home.write(".claude/plugins/installed_plugins.json", installed)
    rows = cli("list", home / ".claude", "--json").json
    assert [row["source"] for row in rows if row["standing"] == "hinted"] == [str(files["1.1"])]
