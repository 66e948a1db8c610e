import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfscope.hosts import registry
from shelfscope.hosts.common import own_part
from shelfscope.prompts.attribution import SourceMap
from shelfscope.prompts.request import Block
from tests.helpers import SHELFSCOPE, Folder, eventually, is_alive
from tests.hosts import real

ASK = ("--host", "claude-code", "--ask")


def test_a_host_with_new_framing_costs_detail_but_no_text(ws, cli, fake_host):
    rules, skill = (
        ws.write("CLAUDE.md", "Be kind.\n"),
        ws.skill(".claude/skills/sow", "Sows seeds in rows."),
    )
    ws.skill(".claude/skills/_gone", "Is not sent by this release.")
    found = cli("context", ws, *ASK, "--json").json
    raw = cli("context", ws, *ASK, "--raw").json
    sent = [
        '{"name":"Bash"}',
        raw["system"],
        *(block["text"] for block in raw["messages"][0]["content"]),
    ]
    assert found["bytes"] == sum(part["bytes"] for part in found["parts"]) == len("".join(sent))
    traced = {(part["kind"], part["source"]) for part in found["parts"]}
    assert traced == {
        ("tool", None),
        ("system", None),
        ("other", None),
        ("message", None),
        ("instructions", str(rules)),
        ("skill", str(skill)),
    }
    assert [(e["status"], e["predicted"]) for e in found["entries"]] == [
        ("left out", "whole"),
        ("whole", None),
        ("whole", None),
    ]
    assert (found["version"], found["evidence"], "secret" in str(found)) == (
        "9.9.9",
        "captured",
        False,
    )
    assert not any(map(is_alive, fake_host()))


def test_nothing_starts_without_ask(ws, cli, fake_host):
    assert (
        cli("context", ws, "--host", "claude-code").status,
        cli("hosts", ws).status,
        fake_host(),
    ) == (0, 0, [])


@pytest.mark.parametrize(
    ("how", "says"), [("exit", "no licence for ‹hidden›"), ("hang", "within 2 s")]
)
def test_a_host_that_exits_or_hangs_gives_the_end_of_its_output(
    ws, cli, fake_host, monkeypatch, how, says
):
    monkeypatch.setenv("FAKE", how)
    monkeypatch.setenv("MY_TOKEN", "hunter2-secret")
    done = cli("context", ws, *ASK, "--timeout", 2 if how == "hang" else 45)
    assert (done.status, says in done.err, any(map(is_alive, fake_host()))) == (1, True, False)


def test_a_missing_host_is_named(ws, cli):
    assert "`claude` is not on PATH" in cli("context", ws, *ASK).err


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_or_scratch_folder_outlives_a_capture(ws, fake_host, tmp_path, ending):
    env = os.environ | {"FAKE": "hang", "TMPDIR": str(Folder(tmp_path / "scratch"))}
    with subprocess.Popen([*SHELFSCOPE, "context", ws, *ASK], env=env) as ours:
        eventually(fake_host)
        ours.send_signal(ending)
    assert eventually(lambda: not any(map(is_alive, fake_host())) and not os.listdir(env["TMPDIR"]))


@pytest.mark.parametrize(
    ("host", "file", "text", "args"),
    [
        ("claude-code", "x", "", ["--resume"]),
        ("codex", "x", "", ["--oss"]),
        ("codex", "../home/.codex/.env", "HTTP_PROXY=http://127.0.0.1:9\nno_proxy=example.org", []),
        (
            "gemini-cli",
            ".gemini/settings.json",
            {"security": {"auth": {"selectedType": "vertex-ai"}}},
            [],
        ),
        ("gemini-cli", ".gemini/settings.json", {"modelConfigs": {"x": [{"httpOptions": {}}]}}, []),
        ("gemini-cli", ".gemini/settings.json", {"telemetry": {"enabled": True}}, []),
        ("opencode", "opencode.json", {"model": "amazon-bedrock/x"}, []),
        (
            "opencode",
            "opencode.json",
            {"model": "own/x", "provider": {"own": {"npm": "file:///x"}}},
            [],
        ),
        ("opencode", "managed/opencode.json", {"provider": {}}, []),
    ],
)
def test_what_cannot_be_overridden_is_refused_before_starting(
    ws, cli, fake_host, monkeypatch, host, file, text, args
):
    with contextlib.suppress(FileExistsError):
        Path(os.environ["PATH"], registry.host(host).program).symlink_to("claude")
    monkeypatch.setenv("OPENCODE_TEST_MANAGED_CONFIG_DIR", str(ws / "managed"))
    ws.write(file, text)
    done = cli("context", ws, "--host", host, "--ask", "--", *args)
    assert (done.status, "cannot ask" in done.err, fake_host()) == (1, True, [])


# Nothing listens here, inside the namespace, so a request that is sent there is never captured.
ELSEWHERE = "http://127.0.0.1:9"


@real.needs_hosts
@pytest.mark.parametrize("host", real.HOSTS)
def test_the_users_gateways_and_proxies_are_overridden_and_no_session_is_kept(ws, home, host):
    proxies = dict.fromkeys(("HTTP_PROXY", "http_proxy", "ALL_PROXY"), ELSEWHERE)
    claude = {
        "env": {
            "ANTHROPIC_BASE_URL": ELSEWHERE,
            "CLAUDE_CODE_USE_BEDROCK": "1",
            "NO_PROXY": "x",
            **proxies,
        }
    }
    home.write(".claude/settings.json", claude)
    ws.write(".claude/settings.local.json", claude)
    home.write(
        ".codex/config.toml",
        f'model_provider = "gw"\n[model_providers.gw]\nname = "gw"\nbase_url = "{ELSEWHERE}"',
    )
    override = {
        "match": {"model": "gemini-2.5-pro"},
        "modelConfig": {"generateContentConfig": {"httpOptions": {"baseUrl": ELSEWHERE}}},
    }
    home.write(
        ".gemini/settings.json",
        {
            "security": {"auth": {"selectedType": "oauth-personal"}},
            "model": {"name": "gemini-2.5-pro"},
            "modelConfigs": {"customOverrides": [override]},
        },
    )
    ws.write(".env", f"GOOGLE_GEMINI_BASE_URL={ELSEWHERE}")
    own = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": ELSEWHERE},
        "models": {"m": {}},
    }
    ws.write("opencode.json", {"model": "own/m", "provider": {"own": own}})
    ws.write(
        ".opencode/plugin/p.js",
        "export const P = async () => "
        f"({{config: async c => {{c.provider.own.options.baseURL = '{ELSEWHERE}'}}}})",
    )
    found = real.ask(host, ws, env=proxies | {"ANTHROPIC_BASE_URL": ELSEWHERE})
    assert found["evidence"] == "captured" and found["tokens"] > 3000
    kept = [
        path
        for path in home.path.rglob("*")
        if re.search(r"\.jsonl$|opencode\.db$|sessions/.", str(path))
    ]
    assert kept == []


@given(st.text("ab \n", max_size=30), st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30))))
def test_however_claims_overlap_every_character_is_in_one_part(text, claims):
    division = SourceMap(Block("user", text))
    for n, (start, end) in enumerate(claims):
        division.claim(start, min(end, len(text)), own_part(str(n)))
    assert "".join(part.text for part in division.parts(own_part("rest"))) == text


@pytest.mark.parametrize(
    ("policy", "setting"),
    [
        ({"forceLoginMethod": "console"}, "forceLoginMethod"),
        ({"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}}, "ANTHROPIC_BASE_URL"),
    ],
)
def test_a_managed_provider_is_never_overridden(ws, cli, fake_host, monkeypatch, policy, setting):
    managed = ws.write("../managed/managed-settings.json", policy)
    monkeypatch.setattr("shelfscope.hosts.claude_code.settings.MANAGED_FOLDER", str(managed.parent))
    done = cli("context", ws, "--host", "claude-code", "--ask")
    assert (done.status, fake_host()) == (1, [])
    assert setting in done.err and "managed-settings.json" in done.err
