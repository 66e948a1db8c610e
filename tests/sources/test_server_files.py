"""Each program's way of declaring a server, as a PATH and inside a project."""

import asyncio

import pytest

from shelfscope.mcp.launch import prepare

SECRET = "hunter22"
FILES = {
    ".mcp.json": '{"mcpServers": {"kiln": {"command": "/bin/sh", "env": {"K": "${V}"}}}}',
    ".cursor/mcp.json": (
        '{"mcpServers": {"kiln": {"command": "/bin/sh", "env": {"K": "${env:V}"}}}}'
    ),
    ".vscode/mcp.json": (
        '// mine\n{"servers": {"kiln": {"command": "/bin/sh", '
        '"envFile": "${workspaceFolder}/.env",}}}'
    ),
    ".github/mcp.json": (
        '{"mcpServers": {"kiln": {"type": "local", "command": "/bin/sh", '
        '"env": {"K": "${V}"}, "tools": ["*"]}}}'
    ),
    ".gemini/settings.json": '{"mcpServers": {"kiln": {"command": "/bin/sh", "env": {"K": "$V"}}}}',
    "opencode.json": (
        '{"mcp": {"kiln": {"type": "local", "command": ["/bin/sh"], '
        '"environment": {"K": "{file:key}"}}}}'
    ),
    ".codex/config.toml": '[mcp_servers.kiln]\ncommand = "/bin/sh"\nenv_vars = ["K"]',
}


@pytest.mark.parametrize("name", FILES)
def test_a_programs_file_gives_its_server_and_no_secret_is_printed(ws, cli, monkeypatch, name):
    for variable in "VK":
        monkeypatch.setenv(variable, SECRET)
    ws.write(".env", f"K={SECRET}\n")
    ws.write("key", SECRET + "\n")
    file = ws.write(name, FILES[name])
    for path in (ws, file):
        done = cli("servers", path, "--json")
        assert [(r["label"], r["source"], r["state"]) for r in done.json] == [
            ("kiln", str(file), "not connected")
        ]
        assert (done.err, SECRET in done.out) == ("", False)
    assert asyncio.run(prepare(ws.load().plan.servers["kiln"])).env == {"K": SECRET}


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (".codex/config.toml", '[mcp.servers.kiln]\ncommand = "k"', "reads `mcp_servers`"),
        (".github/mcp.json", {"servers": {"kiln": {"command": "k"}}}, "reads `mcpServers`"),
        (".mcp.json", {"mcpServers": {"kiln": {"command": "k", "environment": {}}}}, "ignores"),
        (".mcp.json", {"mcpServers": {"kiln": {"url": "http://127.0.0.1"}}}, "drops it"),
        (
            ".mcp.json",
            {"mcpServers": {"kiln": {"command": "k", "env": {"A": "${env:A}"}}}},
            "fill in",
        ),
        (".claude/.mcp.json", {"mcpServers": {"kiln": {"command": "k"}}}, "project's root"),
    ],
)
def test_a_declaration_that_its_host_misreads_is_a_warning(ws, cli, name, content, said):
    ws.write(name, content)
    (finding,) = cli("check", ws, "--json").json
    assert (finding["severity"], said in finding["message"], "kiln" in finding["message"]) == (
        "warning",
        True,
        True,
    )


def test_a_plugins_file_needs_no_wrapper_and_a_users_file_is_read_by_name(ws, home, cli):
    ws.write(".claude-plugin/plugin.json", {"name": "p"})
    ws.write(".mcp.json", {"kiln": {"command": "${CLAUDE_PLUGIN_ROOT}/k"}})
    assert (ws.load().plan.servers["kiln"].command, ws.load().findings) == (str(ws / "k"), ())
    home.write(".cursor/mcp.json", {"mcpServers": {"wheel": {"command": "w", "disabled": True}}})
    assert [
        (r["label"], r["state"]) for r in cli("servers", ws, "--host", "cursor", "--json").json
    ] == [("wheel", "disabled")]
