"""Turns, tokens, cache breaks and diagnoses, on records that are written here."""

import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelfscope.analysis.runs.replay import replay
from shelfscope.hosts import registry
from shelfscope.runs.formats import Group
from shelfscope.runs.library.groups import ReadingRules, read_once
from tests.helpers import RUN, jsonl

FORK = "bbbbbbbb-0000-4000-8000-000000000002"


def line(kind, n, message, seconds=None, **more):
    seconds = n if seconds is None else seconds
    stamp = f"2026-01-05T10:{seconds // 60:02d}:{seconds % 60:02d}Z"
    return {
        "type": kind,
        "uuid": f"u{n}",
        "sessionId": RUN,
        "timestamp": stamp,
        "message": message,
    } | more


def turn(n, read=0, write=0, calls=(), model="m", **more):
    usage = {
        "input_tokens": 3,
        "output_tokens": 5,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write,
    }
    blocks = [
        {"type": "tool_use", "id": id_, "name": name, "input": args} for id_, name, args in calls
    ]
    message = {"id": f"m{n}", "model": model, "content": blocks or "Fine.", "usage": usage}
    return line("assistant", n, message, requestId=f"r{n}", **more)


def result(n, call_id, text="ok", is_error=False):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": is_error}
    return line("user", n, {"content": [block]})


def said(n, text, **more):
    return line("user", n, {"content": text}, **more)


COMPACTED = line("system", 9, None, subtype="compact_boundary")


@pytest.mark.parametrize(
    ("between", "last", "cause"),
    [
        ([], {}, "unknown"),
        ([], {"seconds": 1000}, "expired"),
        ([], {"model": "other"}, "model"),
        ([COMPACTED], {}, "compaction"),
    ],
)
def test_a_cache_break_has_its_tokens_and_its_cause(ws, cli, between, last, cause):
    records = [turn(1, 0, 40_000), turn(2, 40_000, 500), *between, turn(3, 0, 41_000, **last)]
    turns = cli("show", ws.write("run.jsonl", jsonl(*records)), "--json").json["turns"]
    first, second, broken = (turn["cache_break"] for turn in turns)
    assert (first, second, broken["tokens"], broken["cause"]) == (None, None, 40_500, cause)


def test_each_call_has_its_outcome_and_size_and_each_fault_its_line(ws, cli):
    records = [
        result(1, "lost"),
        turn(2, calls=[(id_, "Bash", {"command": "make"}) for id_ in "abcde"]),
        result(3, "a", "x" * 4000),
        result(4, "b", "no", True),
        result(5, "c", "no", True),
        result(6, "d", "The user doesn't want to proceed.", True),
        turn(7, calls=[("running", "Bash", {})]),
    ]
    shown = cli("show", ws.write("run.jsonl", jsonl(*records)), "--json").json
    calls = shown["turns"][0]["calls"]
    assert [call["outcome"] for call in calls] == [
        "ok",
        "failed",
        "failed",
        "refused",
        "unanswered",
    ]
    assert calls[0]["bytes"] == 4000
    assert {(f["code"], f["line"]) for f in shown["findings"]} == {
        ("orphan-result", 1),
        ("unanswered-call", 2),
        ("repeated-failure", 2),
    }


@pytest.mark.parametrize("mark", [{}, {"forkedFrom": {"sessionId": RUN}}])
def test_a_request_counts_once_whatever_copied_it(ws, cli, mark):
    first = [turn(1, 0, 100, [("a", "Read", {})]), result(2, "a")]
    os.utime(ws.write(f"{RUN}.jsonl", jsonl(*first, *first)), (1, 1))
    copied = [record | mark | {"sessionId": FORK} for record in first]
    ws.write(f"{FORK}.jsonl", jsonl(*copied, turn(3, 100, 7, sessionId=FORK)))
    runs = {run["run"]: run for run in cli("runs", ws, "--json").json}
    assert [(runs[r]["turns"], runs[r]["calls"], runs[r]["parent"]) for r in (RUN, FORK)] == [
        (1, 1, None),
        (1, 0, RUN),
    ]
    assert sum(run["tokens"]["cache_write"] for run in runs.values()) == 107


def test_a_hosts_runs_are_found_for_this_folder_and_joined_with_the_bill(ws, home, cli):
    for name in ("deploy", "review", "idle"):
        ws.skill(f".claude/skills/{name}")
    here = re.sub("[^A-Za-z0-9]", "-", os.fspath(ws))
    read = ("a", "Bash", {"command": "cat .claude/skills/review/SKILL.md"})
    records = [
        said(1, "<command-name>/deploy</command-name>", cwd=os.fspath(ws)),
        turn(2, calls=[read]),
    ]
    home.write(f".claude/projects/{here}/{RUN}.jsonl", jsonl(*records))
    other = turn(5, calls=[("b", "Skill", {"skill": "idle"})], sessionId=FORK, cwd="/elsewhere")
    home.write(f".claude/projects/-elsewhere/{FORK}.jsonl", jsonl(other))
    assert [run["about"] for run in cli("runs", ws, "--json").json] == ["the deploy command"]
    assert len(cli("runs", ws, "--everywhere", "--json").json) == 2
    rows = cli("runs", ws, "--host", "claude-code", "--usage", "--json").json
    used = {row["name"]: row["calls"] for row in rows}
    assert [used[name] for name in ("deploy", "review", "idle", "Bash")] == [1, 1, 0, 1]


def test_the_index_can_be_deleted_or_damaged(ws, home, cli):
    ws.write("run.jsonl", jsonl(said(0, "word " * 60_000), turn(1, 5, 6)))
    before = cli("runs", ws, "--json").json
    (index,) = (home / ".cache").rglob("*.sqlite3")
    assert cli("runs", ws, "--json").json == before
    index.write_bytes(b"junk" * 2000)
    assert cli("runs", ws, "--json").json == before


def test_a_turn_that_the_record_does_not_hold_says_so(ws, cli):
    done = cli("show", ws.write("run.jsonl", jsonl(turn(1))), "--turn", 0)
    assert (done.status, "record" in done.err) == (1, True)


def test_telemetry_spans_are_a_run(ws, cli):
    def span(n, **attributes):
        pairs = [
            {
                "key": "gen_ai." + key.replace("__", "."),
                "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)},
            }
            for key, value in attributes.items()
        ]
        return {
            "traceId": "ab" * 16,
            "spanId": f"{n:016x}",
            "startTimeUnixNano": str(n * 10**9),
            "endTimeUnixNano": str(n * 10**9 + 1),
            "attributes": pairs,
        }

    spans = [
        span(
            1,
            operation__name="chat",
            usage__input_tokens=100,
            usage__output_tokens=9,
            usage__cache_read__input_tokens=60,
        ),
        span(2, operation__name="execute_tool", tool__name="fire") | {"status": {"code": 2}},
    ]
    file = ws.write("trace.json", {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    shown = cli("show", file, "--json").json
    assert shown["tokens"] == {"input": 40, "output": 9, "cache_read": 60, "cache_write": 0}
    assert [(c["name"], c["outcome"]) for c in shown["turns"][0]["calls"]] == [("fire", "failed")]


def test_a_bad_line_is_named_and_a_count_may_be_spelled_otherwise(ws, cli):
    text = jsonl(turn(1, read=7.0, write="8"))
    shown = cli("show", ws.write("run.jsonl", text + "{,}\n"), "--json").json
    assert (shown["tokens"]["cache_read"], shown["tokens"]["cache_write"]) == (7, 8)
    assert [(f["code"], f["line"]) for f in shown["findings"]] == [("bad-line", 2)]


@given(st.lists(st.integers(0, 19), max_size=25))
@settings(max_examples=60)
def test_a_summary_is_the_same_with_and_without_the_timeline(ws, picks):
    lines = [
        turn(1, 5, 6, [("a", "Skill", {"skill": "mix"}), ("b", "Bash", {})]),
        turn(1, 5, 6) | {"uuid": "again"},
        turn(2, -1, 7.0),
        turn(3, 1, 1, forkedFrom={"sessionId": FORK}),
        turn(4, 2, 2, model="<synthetic>"),
        result(5, "a"),
        result(6, "b", "no", True),
        result(7, "lost"),
        said(9, "More"),
        said(8, "<command-name>/mix</command-name>"),
        turn(10, 1, 1, [("c", "Bash", {"command": "cat glaze/SKILL.md"}), ("lost", "Read", 7)]),
        turn(11, 1, 1, [("b", "Edit", {})], requestSessionId=FORK),
        turn(12, 9, 9, sessionId=FORK),
        result(13, "c", "The user doesn't want to proceed", True),
        {"type": "file-history-snapshot"},
        {"type": "custom-title", "customTitle": "Named", "sessionId": RUN},
        {"type": "attachment", "attachment": {"type": "todo_reminder"}},
        {"type": "attachment", "attachment": {"type": "hook_success"}},
        {"type": "assistant", "message": {"content": "No id", "usage": {"output_tokens": 4}}},
        [],
    ]
    file = str(ws.write("run.jsonl", jsonl(said(0, "Go", cwd="/w"), *(lines[n] for n in picks))))
    formats = registry.run_formats()
    assert read_once(file, [file], ReadingRules(formats)) == Group(file, formats).read([file])


@pytest.mark.parametrize("start", ["", jsonl(said(0, "Go", cwd="/w"))])
def test_a_huge_file_with_no_line_end_is_refused_without_reading_it_all(ws, cli, start):
    file = ws.write("run.jsonl", start)
    os.truncate(file, 2**40)
    done = cli("runs", file, "--json")
    assert (len(done.json), "too-large" in done.err) == (bool(start), True)


def test_a_replay_that_gives_way_goes_on_where_it_stopped(ws):
    calls = [(f"c{n}", "Read", {"n": n % 7}) for n in range(600)]
    file = str(ws.write("run.jsonl", jsonl(turn(1, calls=calls))))
    group, snapshot, so_far = Group(file, registry.run_formats()), ws.load(), []
    group.read([file])

    def give_way():
        if so_far:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        replay(group.runs[0], snapshot, give_way, so_far)
    assert 0 < len(so_far) < 600
    assert replay(group.runs[0], snapshot, so_far=so_far) == replay(group.runs[0], snapshot)
