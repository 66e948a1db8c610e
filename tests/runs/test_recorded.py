import json
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfscope import IdemKey, load
from shelfscope.analysis.runs.locations import open_library
from shelfscope.analysis.runs.replay import replay
from shelfscope.runs.ledger import Ledger
from tests.helpers import RUN, SAMPLE, called, jsonl, ledger

SEGMENT = f"ledger-{0:020d}.jsonl"
OTHER = "0198f6a2-7c4a-7bbb-9d1e-00000000040b"
EVENTS = [
    ("checkpoint", {}, str(UUID(int=0))),
    called("a", "git_log", {}),
    (*called("a", "status", {}), OTHER),
    ("tool_result", {"tool_use_id": "a", "error": {"code": "E"}}),
    ("novel_kind", {}),
    called("b", "call", {"name": "mail_send"}),
    called("c", "git_log", {"since": "secret:redacted/1"}),
    called("d", "git_log", {}),
]


def use(call_id, name, args, **more):
    block = {"type": "tool_use", "id": call_id, "name": name, "input": args}
    return {"type": "assistant", "sessionId": RUN, "message": {"content": [block]}, **more}


def result(call_id, failed=False, **more):
    block = {
        "type": "tool_result",
        "tool_use_id": call_id,
        "content": "\x1b[1mok",
        "is_error": failed,
    }
    return {"type": "user", "sessionId": RUN, "message": {"content": [block]}, **more}


def test_a_citys_ledger_is_found_across_segments_with_keys_by_the_calls_index(ws, cli):
    lines = ledger(*EVENTS).splitlines(keepends=True)
    ws.write(f".sprawling/ledger/{SEGMENT}", b"".join(lines[:3]))
    ws.write(f".sprawling/ledger/ledger-{3:020d}.jsonl", b"".join(lines[3:]) + b'{"v": 2, "torn')
    runs = {run["run"]: run for run in cli("runs", ws, "--json").json}
    assert {run: (about["calls"], about["verified"]) for run, about in runs.items()} == {
        RUN: (4, True),
        OTHER: (1, True),
    }
    assert runs[RUN]["passed_over"] == {"checkpoint": 1, "novel_kind": 1}
    calls = cli("replay", RUN, ws, SAMPLE / "shelfscope.toml", "--json").json["calls"]
    keys = [str(IdemKey.derive(UUID(RUN), seq, b"git_log{}")) for seq in (0, 3)]
    assert [(c["key"], c["answered"], c["failed"], c["today"], c["repeats"]) for c in calls] == [
        (keys[0], True, True, "fits", None),
        (None, False, False, "misfit", None),
        (None, False, False, "fits", None),
        (keys[1], False, False, "fits", 0),
    ]
    assert cli("replay", RUN[:8], ws).status == 1


@pytest.mark.parametrize(
    ("harm", "line"),
    [
        (lambda lines: [lines[0], lines[1].replace(b"git_log", b"git_l0g"), *lines[2:]], 3),
        (lambda lines: lines[:2] + lines[3:], 3),
        (lambda lines: lines[1:], 1),
        (lambda lines: [*lines[:4], b"garbage\n", *lines[5:]], 5),
        (lambda lines: [line.replace(b"\n", b"\r\n") for line in lines], 2),
    ],
)
def test_the_first_broken_line_is_named_and_the_rest_still_shows(ws, cli, harm, line):
    ws.write(SEGMENT, b"".join(harm(ledger(*EVENTS).splitlines(keepends=True))))
    done = cli("replay", RUN, ws, "--json")
    assert (done.status, len(done.json["calls"]), done.err.count("broken-chain")) == (1, 4, 1)
    assert f"{SEGMENT}:{line}: error broken-chain" in done.err


@pytest.mark.parametrize("depth", [200, 1200, 5000])
def test_recorded_values_of_any_depth_are_cut_or_reported_and_never_fit(ws, cli, depth):
    records = jsonl(
        use("a", "git_log", {}),
        use("b", "call", {"name": "git_log", "args": {"extra": "DEEP"}}),
        result("a"),
    )
    deep = "[" * depth + "]" * depth
    file = ws.write("t.jsonl", records.replace('"DEEP"', deep).replace('"\\u001b[1mok"', deep))
    done = cli("replay", file, SAMPLE, "--json")
    first, *rest = done.json["calls"]
    assert (done.status, first["today"]) == (0, "fits")
    # How deep a line can be parsed at all depends on the version of Python.
    if depth > 200 and not rest:
        assert done.err.count("bad-line") == 2
    else:
        assert [(c["today"], c["key"], "nests" in c["reason"]) for c in rest] == [
            ("misfit", None, True)
        ]


def test_a_transcript_pairs_by_id_and_maps_mcp_names(ws, cli):
    text = jsonl(
        {"type": "summary", "leafUuid": "x"},
        result("early"),
        use("early", "Bash", {}),
        use("a", "mcp__mail__send", {"to": "x"}, timestamp="2026-01-01T00:00:01Z"),
        use("b", "mcp__tracker__issue_search", {"query": "x"}, timestamp="2026-01-01T00:00:02Z"),
        result("b", timestamp="2026-01-01T00:00:02.5Z"),
        result("a", True, timestamp="2026-01-01T00:00:00Z"),
        use("c", "mcp__shelfscope__call", {"name": "git_log"}),
        use("d", "mcp__files__read", {}),
        use("e", "Skill", {"skill": "team:triage"}),
    )
    file = ws.write(
        "t.jsonl",
        "\ufeff"
        + text.replace("\n", "\r\n", 3).replace('{"type": "user"', 'oops\n{"type": "user"', 1)
        + '{"type": "us',
    )
    done = cli("replay", file, SAMPLE, "--json")
    assert [
        (c["answered"], c["failed"], c["today"], c["duration_ms"]) for c in done.json["calls"]
    ] == [
        (True, False, "own", None),
        (True, True, "misfit", None),
        (True, False, "fits", 500),
        (False, False, "fits", None),
        (False, False, "absent", None),
        (False, False, "own", None),
    ]
    assert (done.status, done.err.count("bad-line"), "t.jsonl:2:" in done.err) == (0, 1, True)
    used = {row["name"]: row for row in cli("runs", SAMPLE, file, "--usage", "--json").json}
    assert (
        used["triage"]["calls"],
        used["mail_send"]["calls"],
        used["git_blame"]["calls"],
        used["git_blame"]["bytes"],
    ) == (1, 3, 0, 45)


def test_a_folder_gives_a_run_a_file_newest_first_and_passes_over_other_files(ws, cli):
    def item(**payload):
        return {"type": "response_item", "payload": payload}

    ws.write("a.jsonl", jsonl(use("a", "Bash", {}, timestamp="2026-01-01T00:00:00Z")))
    ws.write("sub/agent-1.jsonl", jsonl(use("a", "Bash", {}, timestamp="2026-01-03T00:00:00Z")))
    rollout = ws.write(
        "rollout.jsonl",
        jsonl(
            {"type": "session_meta", "timestamp": "2026-01-02T00:00:00Z", "payload": {"id": OTHER}},
            item(
                type="function_call",
                call_id="1",
                namespace="mcp__git__",
                name="log",
                arguments='{"limit": 2}',
            ),
            item(type="function_call", call_id="2", name="git_log", arguments='{"limit": '),
            item(type="custom_tool_call", call_id="3", name="apply_patch", input="***"),
            item(type="custom_tool_call_output", call_id="3", output="ok"),
        ).rstrip(),
    )
    ws.write("empty.jsonl", "")
    other = ws.write("other.jsonl", jsonl({"ask": "x"}))
    done = cli("runs", ws, "--json")
    assert ([(r["run"], r["calls"]) for r in done.json], done.err) == (
        [("agent-1", 1), (OTHER, 3), (RUN, 1)],
        "",
    )
    assert [
        (c["today"], c["answered"]) for c in cli("replay", rollout, SAMPLE, "--json").json["calls"]
    ] == [("fits", False), ("misfit", False), ("own", True)]
    assert "not-a-run" in cli("runs", other).err
    assert cli("replay", other, ws).status == 1


@pytest.mark.parametrize(
    "whole",
    [
        ledger(*EVENTS[1:2], *EVENTS[3:]),
        jsonl(use("a", "x", {}), result("a"), use("b", "y", {})).encode(),
    ],
)
@given(cuts=st.lists(st.integers(0, 1500), max_size=4))
def test_a_growing_file_reads_as_the_finished_one_does(ws, whole, cuts):
    def state(library, file):
        (run,) = library.open_files([file])
        return run.calls, run.details(run.calls), run.problems

    followed = open_library()
    for cut in [*sorted(cuts), len(whole)]:
        file = str(ws.write("run.jsonl", whole[:cut]))
        followed.open_files([file])
    assert state(followed, file) == state(open_library(), file)


odd = st.recursive(
    st.none()
    | st.integers()
    | st.floats()
    | st.sampled_from(["tool_use", "function_call", "\ud800", "x"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(
                ["type", "content", "name", "id", "args", "skills", "input", "arguments"]
            ),
            inner,
        )
    ),
    max_leaves=8,
)


@given(odd, odd)
def test_odd_values_in_known_lines_never_raise(ws, a, b):
    ws.write("claude.jsonl", jsonl(use(a, b, a), {"type": "user", "message": a, "timestamp": b}))
    ws.write(
        "codex.jsonl",
        jsonl({"type": "session_meta", "payload": a}, {"type": "response_item", "payload": b}),
    )
    ws.write(
        SEGMENT, ledger(("run_started", a), called(a, "status", b), ("tool_result", b), (a, b))
    )
    snapshot = load(ws)
    runs = open_library().open_files(snapshot.plan.run_files)
    assert len([json.dumps(replay(run, snapshot).to_json()) for run in runs]) == 3


def test_the_samples_run_shows_changed_pins_a_misfit_and_an_index_diff(cli):
    found = cli("replay", "019e", SAMPLE, "--json").json
    assert [pin["name"] for pin in found["pins"] if pin["today"] != "same"] == [
        "changelog",
        "release-notes",
    ]
    assert [call["today"] for call in found["calls"]].count("misfit") == 1
    assert "[-Update the changelog-]" in found["resident_diff"]
    assert "mode:" not in found["resident_diff"]


def test_the_real_recordings_open(data, cli):
    done = cli("runs", data / "runs", "--json")
    calls = {run["file"].rpartition("/runs/")[2]: run["calls"] for run in done.json}
    assert (
        calls[f"sprawling/{SEGMENT}"],
        calls["claude-code/recorded/claude_session.jsonl"],
        calls["codex/recorded/codex_session.jsonl"],
    ) == (2, 4, 5)
    transcripts = [file for file in (data / "runs").rglob("*.jsonl") if "traces" not in file.parts]
    assert {str(file.relative_to(data / "runs")) for file in transcripts} <= calls.keys()
    assert all(cli("replay", r["run"], r["file"], SAMPLE).status == 0 for r in done.json)


def test_a_run_that_was_handed_out_stays_as_it_was_while_its_file_grows(ws):
    library = open_library()
    (before,) = library.open_files([str(ws.write("t.jsonl", jsonl(use("a", "x", {}))))])
    (after,) = library.open_files(
        [str(ws.write("t.jsonl", jsonl(use("a", "x", {}), result("a"), use("b", "x", {}))))]
    )
    assert [[call.answered for call in run.calls] for run in (before, after)] == [
        [False],
        [True, False],
    ]


def test_a_ledger_whose_hashes_hold_but_whose_seq_skips_is_broken(ws, cli):
    ws.write(SEGMENT, ledger(*EVENTS[1:2] * 2).replace(b'"seq": 1', b'"seq": 2'))
    assert "line 2: its `seq` is not 1" in cli("replay", RUN, ws).err


def test_a_stored_prompt_that_does_not_have_its_hash_is_not_trusted(sample, cli):
    (blob,) = (sample / "runs/cas").glob("*/*/*")
    blob.write_text(blob.read_text() + "- skill forged\n")
    assert cli("replay", "019e", sample, "--json").json["resident_diff"] is None


def test_a_failing_reader_costs_only_its_own_file(ws, cli, monkeypatch):
    ws.write(SEGMENT, ledger(*EVENTS[1:2]))
    ws.write("t.jsonl", jsonl(use("a", "x", {})))
    monkeypatch.setattr(Ledger, "take", lambda *args: 1 / 0)
    done = cli("runs", ws, "--json")
    assert ([run["source"] for run in done.json], "reader-failed" in done.err) == (
        ["claude-code"],
        True,
    )


def test_a_checkpoint_of_codex_is_not_shown_as_a_message(data, cli):
    text = cli("show", f"{data}/runs/codex/recorded/codex_session.jsonl@0", "--text").out
    assert "add myapp directory" in text and "ghost_snapshot" not in text
