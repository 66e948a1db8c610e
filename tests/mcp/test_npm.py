"""Against servers and a client from npm. .ci/run installs them, and says where."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.helpers import RUN, SHELFSCOPE

PREFIX = os.environ.get("SHELFSCOPE_TEST_NPM")
pytestmark = pytest.mark.skipif(not PREFIX, reason="SHELFSCOPE_TEST_NPM is not set: see .ci/run")


@pytest.fixture
def served(ws, tmp_path):
    programs = f"{PREFIX}/node_modules/.bin/mcp-server"
    servers = {
        "every": {"command": f"{programs}-everything"},
        "fs": {"command": f"{programs}-filesystem", "args": [str(tmp_path)]},
    }
    ws.write(".mcp.json", {"mcpServers": servers})
    return ws


def test_the_reference_servers_load_cleanly_and_a_replay_does_not_write_again(
    served, cli, tmp_path
):
    assert cli("check", served, "--connect", "--provider", "mcp").status == 0
    file = tmp_path / "written.txt"
    args = (
        "call",
        "fs_write_file " + json.dumps({"path": str(file), "content": "x"}),
        served,
        "--connect",
        "--run",
        RUN,
        "--seq",
        0,
        "--json",
    )
    assert (cli(*args).json["outcome"], file.read_text()) == ("granted", "x")
    file.unlink()
    assert (cli(*args).json["outcome"], file.exists()) == ("duplicate", False)


def test_the_typescript_client_drives_serve(served):
    command = [
        "node",
        Path(__file__).with_name("host.mjs"),
        PREFIX,
        *SHELFSCOPE,
        "serve",
        "--connect",
        served,
    ]
    seen = json.loads(
        subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout
    )
    assert "- every_echo: " in seen["instructions"]
    assert seen["tools"] == ["call", "describe", "read"]
    assert seen["echo"]["content"] == [{"type": "text", "text": "Echo: hi"}]
    assert "image" in [block["type"] for block in seen["image"]["content"]]
    assert seen["misfit"]["isError"] and "message" in seen["misfit"]["content"][0]["text"]
