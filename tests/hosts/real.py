"""Runs the hosts that .ci/run installed, with a scratch home, a clean environment, no network."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, SHELFSCOPE, Done

HOSTS = ("claude-code", "codex", "gemini-cli", "opencode")
NPM = os.environ.get("SHELFSCOPE_TEST_NPM", "")
needs_hosts = pytest.mark.skipif(not NPM, reason="SHELFSCOPE_TEST_NPM is not set: see .ci/run")
_PROGRAMS = {
    "claude": "@anthropic-ai/claude-code-linux-*/claude",
    "codex": "@openai/codex-linux-*/vendor/*/bin/codex",
    "gemini": "@google/gemini-cli/bundle/gemini.js",
    "opencode": "opencode-linux-*/bin/opencode",
}


def install(folder):
    """Puts the hosts into `folder`, which is on a scratch PATH."""
    for name, pattern in _PROGRAMS.items():
        program = min(Path(NPM, "node_modules").glob(pattern), key=lambda path: len(str(path)))
        link = Path(folder, name)
        if not link.exists():
            link.write_text(f'#!/bin/sh\nexec {"node " * (name == "gemini")}{program} "$@"\n')
            link.chmod(0o755)


def ccusage():
    program = next(Path(NPM, "node_modules").glob("@ccusage/ccusage-*/bin/ccusage"))
    program.chmod(0o755)
    return str(program)


def isolated(*command):
    return [
        "unshare",
        "-rn",
        sys.executable,
        str(Path(__file__).with_name("isolated.py")),
        *map(str, command),
    ]


def environment(**more):
    install(os.environ["PATH"])
    kept = ("HOME", "PATH", "SHELFSCOPE_STORE", "PYTHONPATH")
    return {name: os.environ[name] for name in kept if name in os.environ} | more


def run(*command, env=None):
    done = subprocess.run(
        isolated(*command), env=environment(**env or {}), capture_output=True, timeout=180, cwd=ROOT
    )
    return Done(done.returncode, done.stdout.decode(), done.stderr.decode())


def shelfscope(*args, env=None):
    return run(*SHELFSCOPE, *args, env=env)


def ask(host, folder, *flags, env=None):
    done = shelfscope("context", folder, "--host", host, "--ask", "--json", *flags, env=env)
    assert done.status == 0, done.err
    return done.json


def declare_server(host, ws, home, label, *args):
    """A stdio server, in the file and the form that `host` reads."""
    args = list(map(str, args))
    if host == "codex":
        old = (
            (home / ".codex/config.toml").read_text()
            if (home / ".codex/config.toml").exists()
            else ""
        )
        row = (
            f"[mcp_servers.{label}]\ncommand = {json.dumps(sys.executable)}\nargs "
            f"= {json.dumps(args)}\n"
        )
        return home.write(".codex/config.toml", old + row)
    name, key, entry = ".mcp.json", "mcpServers", {"command": sys.executable, "args": args}
    if host == "gemini-cli":
        name = ".gemini/settings.json"
    elif host == "opencode":
        name, key, entry = (
            "opencode.json",
            "mcp",
            {"type": "local", "command": [sys.executable, *args]},
        )
    values = json.loads((ws / name).read_text()) if (ws / name).exists() else {}
    values.setdefault(key, {})[label] = entry
    return ws.write(name, values)
