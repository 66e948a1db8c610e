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


def test_a_servers_error_is_redacted(ws, cli, monkeypatch):
    monkeypatch.setenv("KILN_TOKEN", "glaze-secret-1234")
    ws.server(more='env = { TOKEN = "${KILN_TOKEN}" }')
    done = cli("call", 't_error {"say": "bad glaze-secret-1234"}', ws, "--connect", "--json")
    assert "bad ‹hidden›" in str(done.json["error"]) and "glaze-secret" not in str(
        done.json["error"]
    )


@pytest.mark.parametrize(
    ("tool_filter", "names"),
    [
        ({"includeTools": ["act", "fail"]}, {"act", "fail"}),
        ({"includeTools": ["act", "fail"], "excludeTools": ["fail"]}, {"act"}),
    ],
)
def test_a_tool_filter_decides_which_tools_are_listed(ws, cli, tool_filter, names):
    servers = declared(sys.executable, WIRE_SERVER, ws.acts_file)
    servers["mcpServers"]["kiln"] |= tool_filter
    ws.write(".gemini/settings.json", servers)
    rows = cli("list", ws, "--connect", "--json").json
    assert {row["name"] for row in rows} - {"describe", "read", "call"} == {
        f"kiln_{name}" for name in names
    }
