"""The real hosts through the recorder, each with its own way of naming a gateway."""

import sys
from pathlib import Path

import pytest

from shelfscope.proxy.access import token_for
from tests.helpers import SHELFSCOPE
from tests.hosts import real
from tests.proxy.provider import KEY

pytestmark = real.needs_hosts
MESSAGE = "Read my notes"
COMMANDS = {
    "claude-code": ["claude", "-p", MESSAGE],
    "codex": ["codex", "exec", "--skip-git-repo-check", "-m", "gpt-5.5", MESSAGE],
    "gemini-cli": ["gemini", "-p", MESSAGE],
    "opencode": ["opencode", "run", MESSAGE, "-m", "anthropic/claude-sonnet-4-5"],
}
KEYS = dict.fromkeys(("ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY"), KEY)
QUIET = {
    "GEMINI_CLI_TRUST_WORKSPACE": "true",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "npm_config_offline": "true",
}


@pytest.fixture
def project(ws, home):
    gateway = f"http://127.0.0.1:8123/{token_for(8123)}"
    ws.write("notes.txt", "Wedge the clay.\n")
    for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"):
        ws.write(name, "\nAlways fire the kiln slowly.\n")
    home.write(".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": gateway}})
    home.write(".codex/config.toml", f'openai_base_url = "{gateway}/v1"\n')
    home.write(".gemini/settings.json", {"security": {"auth": {"selectedType": "gemini-api-key"}}})
    home.write(".gemini/.env", f"GOOGLE_GEMINI_BASE_URL={gateway}\n")
    ws.write(
        "opencode.json", {"provider": {"anthropic": {"options": {"baseURL": f"{gateway}/v1"}}}}
    )
    return ws


def beside_a_provider(host, ws, *command, env=KEYS):
    script = Path(__file__).with_name("record_host.py")
    return real.run(sys.executable, script, host, ws, *command, env={**QUIET, **env})


@pytest.mark.parametrize("host", real.HOSTS)
def test_a_host_is_recorded_through_its_own_gateway_and_counted_once(project, cli, host):
    done = beside_a_provider(host, project, *SHELFSCOPE, "record", "--", *COMMANDS[host])
    assert done.status == 0 and "Finished-reading." in done.out, done.err
    for chosen in ("all", host):
        runs = cli("runs", project, "--host", chosen, "--json").json
        (main,) = [run for run in runs if not run["parent"]]
        assert (main["source"], main["turns"], main["calls"]) == ("recording", 2, 1)
        assert MESSAGE in main["about"]
    parts = cli("show", main["run"], project, "--turn", 1, "--json").json["parts"]
    (rule,) = [part for part in parts if "fire the kiln" in part["text"]]
    assert rule["source"].endswith(".md") and rule["line"] == 2


@pytest.mark.parametrize("host", real.HOSTS)
def test_the_stand_in_needs_no_key(project, cli, host):
    command = *SHELFSCOPE, "record", "--stand-in", "--", *COMMANDS[host]
    done = beside_a_provider(host, project, *command, env={})
    assert done.status == 0 and "shelfscope's stand-in" in done.out, done.err
    assert {run["answered_by"] for run in cli("runs", project, "--host", host, "--json").json} == {
        "stand-in"
    }


def test_an_interactive_signed_in_host_works_as_usual(project, home, cli):
    trusted = {str(project): {"hasTrustDialogAccepted": True}}
    home.write(".claude.json", {"hasCompletedOnboarding": True, "projects": trusted})
    env = {"CLAUDE_CODE_OAUTH_TOKEN": KEY, "TERM": "xterm-256color"}
    command = "--pty", *SHELFSCOPE, "record", "--", "claude"
    done = beside_a_provider("claude-code", project, *command, env=env)
    assert done.status == 0, done.err
    (main,) = [r for r in cli("runs", project, "--host", "all", "--json").json if not r["parent"]]
    assert main["source"] == "recording" and main["calls"] >= 1


def test_codex_runs_nothing_of_a_project_that_it_does_not_trust(ws, home):
    mark = ws / "ran"
    ws.write(".codex/config.toml", f'[mcp_servers.a]\ncommand = "touch"\nargs = ["{mark}"]\n')
    for level, has_run in (("untrusted", False), ("trusted", True)):
        home.write(".codex/config.toml", f'[projects."{ws}"]\ntrust_level = "{level}"\n')
        real.ask("codex", ws)
        assert mark.exists() == has_run
