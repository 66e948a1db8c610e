import contextlib
import json
import resource
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from shelfscope.calls import database
from tests.helpers import ROOT, RUN, SAMPLE, SHELFSCOPE, eventually, process, tool


def act(ws, line="t_act"):
    return ["call", line, str(ws), "--connect", "--run", RUN, "--seq", "0", "--json"]


def race(args):
    racers = [subprocess.Popen([*SHELFSCOPE, *args], stdout=subprocess.PIPE) for _ in range(16)]
    return [json.loads(racer.communicate()[0]) for racer in racers]


def test_sixteen_processes_racing_for_one_key_act_exactly_once(ws):
    ws.server(more="connect_timeout_ms = 120_000")
    outcomes = [result["outcome"] for result in race(act(ws))]
    assert (outcomes.count("granted"), len(ws.acts)) == (1, 1)
    assert set(outcomes) <= {"granted", "duplicate", "unknown"}


def test_sixteen_processes_each_get_a_position_of_their_own(ws):
    results = race(["call", 'read {"path": "dev"}', str(ws), "--run", RUN, "--json"])
    assert sorted((r["seq"], r["outcome"]) for r in results) == [(n, "granted") for n in range(16)]


@pytest.mark.parametrize(
    ("stage", "outcome", "acts"),
    [
        ("before record", "granted", 1),
        ("after record", "unknown", 0),
        ("before settle", "unknown", 1),
        ("after settle", "duplicate", 1),
    ],
)
def test_a_kill_at_any_stage_never_acts_twice_or_loses_an_answer(ws, cli, stage, outcome, acts):
    ws.server()
    killed = subprocess.run(
        [sys.executable, Path(__file__).with_name("crashing.py"), stage, *act(ws)],
        capture_output=True,
    )
    assert (killed.returncode, killed.stdout) == (-9, b"")
    result = cli(*act(ws)).json
    assert (result["outcome"], len(ws.acts)) == (outcome, acts)
    assert ("answer" in result) == (outcome != "unknown")


def test_a_kill_while_the_tool_runs_is_unknown_and_says_why(ws, cli):
    ws.server()
    args = act(ws, 't_act {"until": "never"}')
    with subprocess.Popen([*SHELFSCOPE, *args]) as ours:
        eventually(lambda: ws.acts)
        ours.kill()
    done = cli(*args)
    assert (done.status, done.json["error"]["code"], len(ws.acts)) == (
        1,
        "E_TOOL_OUTCOME_UNKNOWN",
        1,
    )
    assert "process died" in done.json["error"]["subject"]


def test_nothing_acts_if_the_store_is_locked_unwritable_or_full(ws, cli, store_path, monkeypatch):
    def refusal(done):
        assert (done.status, done.json["outcome"], ws.acts) == (1, "refused", [])
        return done.json["error"]["subject"]

    ws.server()
    cli("call", "status", SAMPLE)
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
    with contextlib.closing(sqlite3.connect(store_path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "locked" in refusal(cli(*act(ws)))
    big = act(ws, "t_act " + json.dumps({"text": "x" * 100_000}))
    assert "cannot" in refusal(
        process(*big, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536)))
    )
    monkeypatch.setenv("SHELFSCOPE_STORE", str(store_path / "below-a-file"))
    assert "cannot be written" in refusal(cli(*act(ws)))


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


@pytest.mark.parametrize(
    ("harm", "says"),
    [
        (lambda path: sql(path, "PRAGMA user_version = 3"), "newer"),
        (lambda path: sql(path, "PRAGMA application_id = 7"), "not a run store"),
        (lambda path: path.write_bytes(b"not a database" * 99), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:8192] + b"\xff" * 28672), "damaged"),
    ],
)
def test_a_newer_or_damaged_store_is_refused_and_untouched(cli, store_path, harm, says):
    cli("call", "status", SAMPLE)
    harm(store_path)
    before = store_path.read_bytes()
    assert says in cli("call", "status", SAMPLE, "--json").json["error"]["subject"]
    listed = cli("runs", SAMPLE, "--json")
    assert (says in listed.err, listed.json[-1]["source"]) == (True, "sprawling")
    assert store_path.read_bytes() == before


def test_the_store_is_private_made_only_to_write_and_keeps_each_new_prompt(cli, sample, store_path):
    cli("runs", sample)
    assert not store_path.parent.exists()
    for ceiling in (1024, 1024, 2048):
        cli("call", "status", sample, "--run", RUN, "--ceiling", ceiling)
    assert (store_path.stat().st_mode & 0o777, store_path.parent.stat().st_mode & 0o777) == (
        0o600,
        0o700,
    )
    assert sql(store_path, "SELECT 0 + seq, resident FROM prompts") == [
        (0, cli("render", sample).out),
        (2, cli("render", sample, "--ceiling", 2048).out),
    ]


def test_a_stored_run_is_held_against_today_and_can_be_deleted(cli, sample):
    cli("call", "git_log", sample, "--run", RUN, "--mode", "chat")
    assert cli("replay", RUN[:8], sample, "--json").json["resident_diff"] == ""
    sample.edit("tools/git.json", "List recent", "List new")
    assert "[-recent-]{+new+}" in cli("replay", RUN, sample).out
    assert cli("runs", "--delete", RUN[:8]).status == 0
    assert RUN not in cli("runs", sample).out


@pytest.mark.parametrize("version", [1, 2])
def test_a_store_of_each_format_version_opens_whole(cli, store_path, version):
    store_path.parent.mkdir()
    shutil.copyfile(ROOT / f"tests/data/store-v{version}.sqlite3", store_path)
    result = cli("replay", RUN, SAMPLE, "--json").json
    assert [(c["seq"], c["name"], c["answered"], c["failed"]) for c in result["calls"]] == [
        (0, "read", True, False),
        (1, "nope", True, False),
        (2, "read", True, True),
        (3, "status", False, False),
    ]
    assert result["pins"] == [{"name": "seeds", "today": "gone"}]
    again = cli("call", 'read {"path": "seeds"}', SAMPLE, "--run", RUN, "--seq", 0, "--json").json
    assert (again["outcome"], "Sorts seeds." in again["answer"]["text"]) == ("duplicate", True)
    assert (
        cli("call", "status", SAMPLE, "--run", RUN, "--seq", 3, "--json").json["outcome"]
        == "unknown"
    )
    assert cli("call", "status", SAMPLE, "--run", RUN, "--json").json["seq"] == 4


@pytest.mark.parametrize("little", ["", " ", "0", RUN[:7]])
def test_deleting_needs_an_unmistakable_id(cli, sample, little):
    cli("call", "status", sample, "--run", RUN)
    assert cli("runs", "--delete", little).status == 1
    assert RUN in cli("runs", sample).out


def test_usage_leaves_out_the_runs_of_other_workspaces(cli, sample, ws):
    ws.write("tools.json", [tool("status")])
    for workspace in (ws, sample, sample):
        cli("call", "status", workspace)
    used = {row["name"]: row["calls"] for row in cli("runs", ws, "--usage", "--json").json}
    assert used["status"] == 1
