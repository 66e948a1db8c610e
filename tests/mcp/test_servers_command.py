import shutil
import sys

import pytest

from tests.helpers import WIRE_SERVER


def declared(command, *args):
    return {"mcpServers": {"kiln": {"command": command, "args": list(map(str, args))}}}


def test_each_hosts_declaration_of_a_label_is_tried(ws, cli):
    ws.write(".mcp.json", declared(sys.executable, WIRE_SERVER, ws.acts_file))
    ws.write(".gemini/settings.json", declared(sys.executable, "typo.py"))
    done = cli("servers", ws, "--connect", "--json")
    assert {row["source"]: row["state"] for row in done.json} == {
        str(ws / ".mcp.json"): "connected",
        str(ws / ".gemini/settings.json"): "failed",
    }
    assert done.status == 1 and "typo.py" in done.err
    assert "No server is declared for codex" in cli("servers", ws, "--host", "codex").err


def test_a_node_servers_error_is_named_and_not_just_its_footer(ws, cli):
    if not shutil.which("node"):
        pytest.skip("Node.js is not installed")
    ws.write(".mcp.json", declared("node", "nope.js"))
    assert "Error: Cannot find module" in cli("servers", ws, "--connect").err


def test_an_untrusted_projects_server_names_the_setting(ws, cli):
    ws.write(".codex/config.toml", '[mcp_servers.kiln]\ncommand = "kiln"\n')
    (row,) = cli("servers", ws, "--host", "codex", "--json").json
    assert "trust_level" in row["reason"] and "~/.codex/config.toml" in row["reason"]
