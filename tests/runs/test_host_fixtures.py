"""The same two-turn run in each host's format, from tests/data/runs. No host is needed."""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest

from tests.helpers import jsonl

FIXTURES = Path(__file__).parents[1] / "data/runs"
HOSTS = ["claude-code", "codex", "gemini-cli", "opencode"]


@pytest.fixture
def record(host, tmp_path):
    if host != "opencode":
        return FIXTURES / f"{host}.jsonl"
    with contextlib.closing(sqlite3.connect(tmp_path / "opencode.db")) as db:
        db.executescript((FIXTURES / "opencode.sql").read_text())
    return tmp_path / "opencode.db"


@pytest.mark.parametrize("host", HOSTS)
def test_output_tokens_include_reasoning_and_input_excludes_the_cache(host, record, cli):
    (run,) = cli("runs", record, "--json").json
    assert (run["source"], run["about"], run["turns"]) == (host, "Fire the bowls.", 2)
    assert run["tokens"] == {"input": 150, "output": 37, "cache_read": 100, "cache_write": 0}
    assert cli("show", record, "--json").json["tokens"] == run["tokens"]


@pytest.mark.parametrize("host", HOSTS)
def test_the_timeline_has_reasoning_outcomes_and_the_error(record, cli):
    first, _ = cli("show", record, "--json").json["turns"]
    assert [call["outcome"] for call in first["calls"]] == ["ok", "failed"]
    assert first["calls"][0]["bytes"] == len("Stir well.")
    shown = cli("show", record).out
    for text in ("The glaze comes first.", "The kiln is cold.", "The kiln did not start."):
        assert text in shown


@pytest.mark.parametrize("host", HOSTS)
def test_each_hosts_way_of_opening_a_skill_is_a_use(record, ws, cli):
    ws.skill("mix-glaze")
    ws.skill("trim-foot")
    used = {row["name"]: row["calls"] for row in cli("runs", ws, record, "--usage", "--json").json}
    assert (used["mix-glaze"], used["trim-foot"]) == (1, 0)


@pytest.mark.parametrize("host", ["claude-code", "codex", "gemini-cli"])
def test_show_turn_gives_the_conversation_up_to_that_turn(host, record, cli):
    contexts = [cli("show", record, "--turn", n, "--json").json for n in (0, 1)]
    assert [(c["host"], c["evidence"]) for c in contexts] == [(host, "recorded")] * 2
    first, second = ("".join(part["text"] for part in c["parts"]) for c in contexts)
    assert ("Fire the bowls." in first, "Stir well." in first) == (True, False)
    assert ("Stir well." in second, "did not start" in second) == (True, False)
    assert ("You run a pottery." in second) == (host != "gemini-cli")
    done = cli("show", record, "--turn", 1)
    assert (done.status, "recorded" in done.out) == (0, True)


@pytest.mark.parametrize("host", ["opencode"])
def test_show_turn_says_when_the_host_records_no_request(record, cli):
    done = cli("show", record, "--turn", 0)
    assert (done.status, "--ask" in done.err) == (1, True)


def test_a_call_is_checked_against_the_schema_that_its_turn_had(cli):
    (finding,) = cli("show", FIXTURES / "claude-code.jsonl", "--json").json["findings"]
    assert (finding["code"], finding["line"]) == ("misfit-arguments", 7)
    assert "mcp__kiln__fire" in finding["message"] and "integer" in finding["message"]


def test_a_field_of_the_wrong_type_loses_nothing_else_in_its_line(ws, cli):
    lines = [json.loads(line) for line in (FIXTURES / "claude-code.jsonl").read_text().splitlines()]
    clean = cli("show", ws.write("run.jsonl", jsonl(*lines)), "--json").json
    for line in lines:
        line["subtype"] = 7
        if line["type"] == "assistant":
            line["message"]["content"].insert(0, "stray")
    assert cli("show", ws.write("run.jsonl", jsonl(*lines)), "--json").json == clean


def test_a_trace_may_use_any_hosts_skill_tool(ws, cli):
    values = {
        "operation.name": "execute_tool",
        "tool.name": "Skill",
        "tool.call.arguments": '{"skill": "mix-glaze"}',
    }
    pairs = [{"key": f"gen_ai.{key}", "value": {"stringValue": v}} for key, v in values.items()]
    spans = [{"traceId": "t", "spanId": "s", "attributes": pairs}]
    trace = ws.write("trace.json", {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    ws.skill("mix-glaze")
    used = {row["name"]: row["calls"] for row in cli("runs", ws, trace, "--usage", "--json").json}
    assert used["mix-glaze"] == 1
