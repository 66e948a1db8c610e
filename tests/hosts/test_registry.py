import re
import subprocess
import sys

import pytest

import shelfscope.hosts
from tests.helpers import ROOT, Folder, jsonl


@pytest.fixture
def toy(request, tmp_path, monkeypatch):
    name = getattr(request, "param", "toy")
    Folder(tmp_path / "hosts").write(
        f"{name}/__init__.py", (ROOT / "tests/hosts/toy_host.py").read_text()
    )
    monkeypatch.setattr(
        shelfscope.hosts, "__path__", [*shelfscope.hosts.__path__, str(tmp_path / "hosts")]
    )
    yield name
    del sys.modules[f"shelfscope.hosts.{name}"]


def test_a_host_is_added_by_one_file_and_no_other_edit(toy, ws, cli):
    ws.skill(".toy/seeds")
    ws.skill(".claude/skills/other")
    ws.write("diary.jsonl", jsonl({"toy_call": "read"}))
    rows = cli("hosts", ws, "--json").json["skills"]
    assert [(row["toy"]["status"], row["claude-code"]["note"]) for row in rows] == [
        ("left out", ""),
        ("name only", "Claude Code does not read .toy"),
    ]
    assert cli("context", ws, "--host", "toy", "--json").json["bytes"] == len("seeds")
    assert [(run["source"], run["calls"]) for run in cli("runs", ws, "--json").json] == [("toy", 1)]


@pytest.mark.parametrize("toy", ["toy", "cursor"], indirect=True)
def test_a_new_host_is_asked_for_its_servers_even_if_another_program_had_its_name(
    toy, ws, home, cli
):
    home.write(".toy/helpers.json", {"helpers": {"kiln": {"command": "k"}}})
    home.write(".cursor/mcp.json", {"mcpServers": {"wheel": {"command": "w"}}})
    assert [row["label"] for row in cli("servers", ws, "--host", toy, "--json").json] == ["kiln"]


@pytest.mark.parametrize("toy", ["a_toy"], indirect=True)
def test_a_new_hosts_files_are_found_in_a_project_and_mcp_json_keeps_its_priority(toy, ws):
    ws.write(".toy/helpers.json", {"helpers": {"kiln": {"command": "k"}, "oven": {"command": "o"}}})
    ws.write(".mcp.json", {"mcpServers": {"kiln": {"command": "first"}}})
    diary = ws.write("old/diary-1.json", {"toy_call": "read"})
    plan = ws.load().plan
    assert {label: s.command for label, s in plan.servers.items()} == {"kiln": "first", "oven": "o"}
    assert plan.run_files == (str(diary),)


def test_loading_a_workspace_imports_no_more_of_a_host_than_its_file_names(ws):
    ws.skill("s")
    script = "import shelfscope, sys; shelfscope.load(sys.argv[1]); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script, ws], text=True).split()
    assert "shelfscope.hosts.codex" in imported
    assert [
        name for name in imported if re.match(r"shelfscope\.hosts\.(\w+\.|protocol)", name)
    ] == []


def test_the_code_that_reads_and_checks_files_names_no_host():
    package = ROOT / "tui/shelfscope"
    files = [*package.glob("sources/**/*.py"), *package.glob("analysis/checks/*.py")]
    host = re.compile(r"claude[ _-](code|plugin)|\.claude|codex|gemini.cli|\.gemini|opencode", re.I)
    assert [file.name for file in files if host.search(file.read_text())] == []
