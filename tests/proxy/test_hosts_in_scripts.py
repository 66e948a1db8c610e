"""A host is recorded or refused, also when a script starts it, and a scrubbed file replays."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from shelfscope.base.errors import AxError
from tests.proxy.test_destinations import routed

KEY = "sk-ant-api03-" + "q7Zk2Lm9Xw4Rt8Vb1Nc6Hy3Jd5Fg0Ps"
# Like Claude Code, it lets `--settings` beat its settings file, and that beat the environment.
CLAUDE = """import json, os, sys, urllib.request
env = dict(os.environ)
files = [".claude/settings.json", *(sys.argv[2:3] if sys.argv[1] == "--settings" else [])]
for file in filter(os.path.exists, files):
    env |= json.load(open(file))["env"]
body = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": sys.argv[-1]}]}
urllib.request.urlopen(env["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode())
"""
ANSWER = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Done."}]}


@pytest.fixture
def provider(ws):
    """Puts a fake `claude` on PATH. Gives a provider's address, and the paths asked of it."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            asked.append(self.path)
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(ANSWER).encode())

    program = Path(os.environ["PATH"], "claude")
    program.write_text(f'#!/bin/sh\nexec {sys.executable} {ws.write("fake.py", CLAUDE)} "$@"\n')
    program.chmod(0o755)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def record(ws, url, *args):
    command = [sys.executable, "-m", "shelfscope", "record", *args]
    env = {**os.environ, "ANTHROPIC_BASE_URL": f"{url}/exported"}
    return subprocess.run(command, cwd=ws, env=env, capture_output=True, text=True, check=False)


def test_each_start_is_recorded_and_goes_where_it_would_have_gone(ws, provider):
    url, asked = provider
    ws.write("sub/.claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": f"{url}/settings"}})
    lines = ["claude one", f"ANTHROPIC_BASE_URL={url}/script claude two", "cd sub", "claude 'a b'"]
    ws.write("run.sh", "\n".join(lines))
    done = record(ws, url, "--out", "a.jsonl", "--", "sh", "run.sh")
    assert "recorded 3 turns" in done.stderr and f"{url}/settings (" in done.stderr
    assert asked == [f"/{place}/v1/messages" for place in ("exported", "script", "settings")]
    assert record(ws, url, "--replay", "a.jsonl", "--", "sh", "run.sh").returncode == 0
    assert len(asked) == 3


@pytest.mark.parametrize("name", ["ANTHROPIC_UNIX_SOCKET", "HTTPS_PROXY"])
def test_a_start_that_cannot_be_carried_is_refused(ws, provider, name):
    url, asked = provider
    ws.write(".claude/settings.json", {"env": {name: url}})
    done = record(ws, url, "--", "sh", "-c", "claude one")
    assert (done.returncode, asked) == (2, []) and name in done.stderr


def test_a_scrubbed_file_replays_and_still_notices_a_change(ws, provider):
    url, asked = provider
    agent = ["--", sys.executable, "fake.py"]
    secrets = f"Use {KEY}\nDB_PASS=correct horse battery\n"
    assert record(ws, url, "--out", "a.jsonl", *agent, f"{secrets}Go.").returncode == 0
    stored = (ws / "a.jsonl").read_text()
    assert "Go." in stored and KEY not in stored and "battery" not in stored
    assert record(ws, url, "--replay", "a.jsonl", *agent, f"{secrets}Go.").returncode == 0
    assert record(ws, url, "--replay", "a.jsonl", *agent, f"{secrets}Stop.").returncode == 1
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("line", "is_refused"),
    [
        ("npx -y @openai/codex exec hi", True),
        ('cat a | A=b "$HOME/bin/claude" -p', True),
        ("out=$(npx gemini -p hi)", True),
        ("timeout 9 codex exec hi", False),
        ("cd src/codex # then; bin/codex", False),
        ("FOLDER=src/codex", False),
        ("./codex.sh", False),
    ],
)
def test_a_host_that_no_shim_would_catch_is_refused(ws, line, is_refused):
    files = {"run": f"#!/bin/bash\n{line}\n", ".claude/settings.json": {"env": {"A": "b"}}}
    if is_refused:
        with pytest.raises(AxError, match="a script starts it"):
            routed(ws, ["./run"], files)
    else:
        assert routed(ws, ["./run"], files)[0].args == ["./run"]


def test_the_variables_are_enough_for_claude_code_with_no_env_in_its_settings(ws):
    assert "ANTHROPIC_BASE_URL" in routed(ws, ["sh", "-c", "/opt/claude -p hi"])[0].env


OWN_ADDRESS = {"generateContentConfig": {"httpOptions": {"baseUrl": "https://one.test"}}}


@pytest.mark.parametrize(
    ("program", "file", "text", "words"),
    [
        ("codex", "../etc/managed_config.toml", 'model_provider = "a"', "sets model_provider"),
        ("codex", "../etc/requirements.toml", 'openai_base_url = "a"', "sets openai_base_url"),
        ("opencode", "../etc/opencode.json", {"provider": {}}, "sets provider"),
        ("claude", ".claude/settings.json", {"env": {"ANTHROPIC_UNIX_SOCKET": "a"}}, "UNIX_SOCKET"),
        (
            "gemini",
            "../home/.gemini/settings.json",
            {"modelConfigs": {"overrides": [{"modelConfig": OWN_ADDRESS}]}},
            "modelConfigs",
        ),
    ],
)
def test_settings_that_beat_ours_are_refused(ws, monkeypatch, program, file, text, words):
    managed = str(Path(ws).parent / "etc")
    monkeypatch.setattr("shelfscope.hosts.codex.settings.SYSTEM_FOLDER", managed)
    env = {"OPENCODE_TEST_MANAGED_CONFIG_DIR": managed}
    assert routed(ws, [program], {}, env)[0].args[0] == program
    with pytest.raises(AxError, match=words):
        routed(ws, [program], {file: text}, env)
