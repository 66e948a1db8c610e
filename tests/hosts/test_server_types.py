"""A server whose settings have the wrong type, in each host's file."""

import sys

import pytest
import tomli_w

from tests.helpers import WIRE_SERVER
from tests.hosts import real

STOPS, DROPS = "does not start", "cannot use it"
# The host, the settings that spoil a good server, the key at fault, and what the host does.
CASES = [
    ("opencode", {"command": "./notes"}, "command", STOPS),
    ("opencode", {"command": "./notes", "enabled": True}, "command", DROPS),
    ("opencode", {"environment": {"PORT": 1}}, "environment", STOPS),
    ("opencode", {"type": "stdio"}, "type", STOPS),
    ("codex", {"command": ["python", "notes.py"]}, "command", STOPS),
    ("codex", {"command": ["python"], "enabled": False}, "command", STOPS),
    ("codex", {"enabled": "false"}, "enabled", STOPS),
    ("codex", {"enabled_tools": "find"}, "enabled_tools", STOPS),
    ("codex", {"startup_timeout_sec": "5"}, "startup_timeout_sec", STOPS),
    ("claude-code", {"command": ["python", "notes.py"]}, "command", DROPS),
    ("claude-code", {"args": ["--port", 1]}, "args", DROPS),
    ("claude-code", {"env": {"PORT": 1}}, "env", DROPS),
    ("gemini-cli", {"command": ["python", "notes.py"]}, "command", DROPS),
]


def declare(host, ws, home, changes):
    server = {"command": sys.executable, "args": [str(WIRE_SERVER), str(ws.acts_file)]}
    if host == "codex":
        table = {"mcp_servers": {"notes": server | {"startup_timeout_sec": 20} | changes}}
        return home.write(".codex/config.toml", tomli_w.dumps(table))
    if host == "opencode":
        server = {"type": "local", "command": [server["command"], *server["args"]]}
        return ws.write("opencode.json", {"mcp": {"notes": server | changes}})
    file = ".mcp.json" if host == "claude-code" else ".gemini/settings.json"
    return ws.write(file, {"mcpServers": {"notes": server | changes}})


@pytest.mark.parametrize("host, changes, key, effect", CASES)
def test_a_wrong_type_is_one_error_and_nothing_connects(ws, home, cli, host, changes, key, effect):
    declare(host, ws, home, {})
    assert "bad-server" not in cli("check", ws, "--host", host).out
    file = declare(host, ws, home, changes)
    done = cli("check", ws, "--host", host)
    (line,) = [line for line in done.out.splitlines() if "bad-server" in line]
    assert done.status == 1 and file.name in line and f"`{key}`" in line and effect in line
    done = cli("servers", ws, "--host", host, "--connect")
    assert done.status == 1 and "connected" not in done.out


def test_what_a_host_accepts_is_no_error(ws, home, cli):
    declare("gemini-cli", ws, home, {"args": ["--port", 1]})
    ws.write("opencode.json", {"mcp": {"old": {"enabled": False}}})
    for host in ("gemini-cli", "opencode"):
        assert "bad-server" not in cli("check", ws, "--host", host).out
    ws.write(".codex/config.toml", '[mcp_servers.untrusted]\ncommand = ["x"]\n')
    assert STOPS not in cli("context", ws, "--host", "codex").err


@real.needs_hosts
@pytest.mark.parametrize("host, changes, key, effect", CASES)
def test_the_real_host_does_what_the_error_says(ws, home, host, changes, key, effect):
    declare(host, ws, home, changes)
    done = real.shelfscope("context", ws, "--host", host, "--ask", "--json")
    if effect == STOPS:
        assert "without sending a request" in done.err and "notes" in done.err
    else:
        assert not [part for part in done.json["parts"] if part["owner"] == "server notes"]
