import sys

import pytest

import shelfscope.hosts
from tests.helpers import ROOT, Folder, jsonl


@pytest.fixture
def toy(tmp_path, monkeypatch):
    Folder(tmp_path / "hosts").write(
        "toy/__init__.py", (ROOT / "tests/hosts/toy_host.py").read_text()
    )
    monkeypatch.setattr(
        shelfscope.hosts, "__path__", [*shelfscope.hosts.__path__, str(tmp_path / "hosts")]
    )
    yield
    del sys.modules["shelfscope.hosts.toy"]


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
