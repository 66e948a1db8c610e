import json
import os
from pathlib import Path
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from shelfscope.prompts.response import ProviderError, Tokens, reply
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.pieces import PieceReader, PieceWriter
from shelfscope.runs.recordings.writer import RecordingWriter
from tests.helpers import ROOT
from tests.runs.recorded import Tape

WEIGH = [("weigh", {"item": "clay"})]
CHUNKS = st.sampled_from([b'"', rb"\n\n", b"x" * 300, b"\xff", "é".encode(), b"\0", b"y" * 255])


def shape(cli, tape):
    """Each run's title, turns and parent's title, oldest first."""
    runs = cli("runs", tape.path, "--json").json[::-1]
    titles = {run["run"]: run["about"] for run in runs}
    return [(run["about"], run["turns"], titles.get(run["parent"])) for run in runs]


@given(st.lists(st.lists(CHUNKS, max_size=60).map(b"".join), max_size=6))
def test_any_bodies_come_back_byte_for_byte(bodies):
    writer, reader = PieceWriter(), PieceReader()
    for body in bodies:
        first = writer.next_id
        root, new = writer.add(body)
        reader.add(first, json.loads(json.dumps(new)))
        assert reader.body(root) == body


def test_repeated_content_is_stored_once_even_behind_a_changing_clock(ws):
    tape = Tape(ws)
    chat = tape.chat("Begin.")
    for n in range(100):
        chat.body["system"] = f"Time: {n}\n\n" + "".join(
            f"Rule {k}. " * 40 + "\n\n" for k in range(50)
        )
        chat.turn("", WEIGH).results(f"{n} " * 1000)
    assert os.path.getsize(tape.path) < 1.8 * len(json.dumps(chat.body))


def test_a_few_lines_cannot_expand_without_limit():
    reader = PieceReader()
    reader.add(0, ["", *([n, n] for n in range(80)), [81]])
    assert reader.body(80) is None and reader.body(81) is None and reader.body(3) == b""


def test_parallel_conversations_retries_and_an_edited_system_prompt(ws, cli):
    tape = Tape(ws)
    one, two, twin = tape.chat("Weigh it."), tape.chat("Glaze it."), tape.chat("Weigh it.")
    for chat in (one, two, twin):
        chat.turn("", WEIGH).results("2 kg")
    two.turn(error=ProviderError(529, "overloaded_error", "Overloaded")).turn("Glazed.")
    one.body["system"] = "You are another potter."
    one.turn("Two kilos.").say("Thanks.").turn("Welcome.")
    twin.turn("About two.")
    assert shape(cli, tape) == [
        ("Weigh it.", 3, None),
        ("Glaze it.", 3, None),
        ("Weigh it.", 2, None),
    ]


def test_sub_agents_titles_and_compactions(ws, cli):
    tape, task = Tape(ws), "Find the glaze recipes in the shed."
    tape.chat("Name this chat: Plan the firing.", "You write titles.", ()).turn("Firing")
    main = tape.chat("Plan the firing.").turn("", [("task", {"prompt": task})])
    tape.chat(task, "You search.", ("look",)).turn("", [("look", {})]).results("3").turn("Three.")
    summary = "We found three recipes, and chose the celadon."
    main.results("Three.").turn("Good.").say("Summarise our work.").turn(summary)
    main.body["messages"] = [{"role": "user", "content": f"So far: {summary}"}]
    main.turn("Going on.")
    assert shape(cli, tape) == [
        ("side request: Name this chat: Plan the firing.", 1, "Plan the firing."),
        ("Plan the firing.", 4, None),
        (task, 2, "Plan the firing."),
    ]
    assert "compaction" in cli("show", tape.path).out


def test_a_chain_of_response_ids_is_one_run_with_its_whole_prompt(ws, cli):
    tape, previous = Tape(ws), None
    for n in range(3):
        body = {"model": "m", "instructions": f"Rules {n}", "input": f"Q{n}"}
        body["previous_response_id"] = previous
        previous = tape.add(body, reply(f"A{n}"), "/v1/responses").id
    assert shape(cli, tape) == [("Q0", 3, None)]
    parts = cli("show", f"{tape.path}@2", "--json").json["parts"]
    assert [part["text"] for part in parts] == ["Rules 2", "Q0", "A0", "Q1", "A1", "Q2"]
    assert json.loads(cli("show", f"{tape.path}@2", "--raw").out) == body


def test_a_cut_or_damaged_recording_keeps_its_other_turns(ws, cli):
    tape = Tape(ws)
    for n in range(4):
        tape.chat(f"Question {n}").turn("Yes.")
    lines = Path(tape.path).read_bytes().splitlines(keepends=True)
    lines[2] = lines[2].replace(b'"response":"', b'"response":"AAAA')
    ws.write("run.jsonl", b"".join(lines)[:-40])
    done = cli("runs", tape.path, "--json")
    assert [run["about"] for run in done.json] == ["Question 2", "Question 0"]
    assert "run.jsonl:3" in done.err and "damaged" in done.err
    ws.write("run.jsonl", b"".join(lines).replace(b'recording":1', b'recording":2'))
    assert "newer than this shelfscope" in cli("runs", tape.path).err


def test_a_copy_of_a_recording_is_counted_once(ws, cli):
    tape = Tape(ws)
    tape.chat("Weigh it.").turn("Done.")
    ws.write("copy.jsonl", Path(tape.path).read_bytes())
    assert len(cli("runs", ws, "--json").json) == 1


def test_a_transcript_with_more_turns_than_its_recording_is_the_one_listed(ws, cli):
    session = "11111111-2222-3333-4444-555555555555"
    facts = {"host": "claude-code", "headers": {"x-claude-code-session-id": session}}
    tape = Tape(ws)
    tape.chat("Weigh it.").turn("Done.", **facts)
    lines = []
    for n, source in enumerate(("recording", "claude-code")):
        message = {"id": f"m{n}", "content": [], "usage": {"input_tokens": 5}}
        lines.append(
            {"type": "assistant", "sessionId": session, "uuid": str(n), "message": message}
        )
        ws.write(f"{session}.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
        assert [run["source"] for run in cli("runs", ws, "--json").json] == [source]


def test_version_1_opens_whole(cli):
    file = ROOT / "tests/data/recording-v1.jsonl"
    run = cli("show", file, "--json").json
    assert (run["about"], run["tokens"]["input"], len(run["turns"])) == (
        "Weigh the clay, café.",
        250,
        2,
    )
    assert (run["turns"][1]["first_byte_ms"], run["turns"][0]["calls"][0]["outcome"]) == (200, "ok")
    assert json.loads(cli("show", f"{file}@1", "--raw").out)["system"] == "Be exact. " * 60


def test_a_cache_break_names_the_line_that_caused_it(ws, cli):
    ws.write(
        "agent.py", '\nSYSTEM = (\n "You are a careful triage bot.\\n"\n    f"Time: {now}\\n"\n)\n'
    )
    tape = Tape(ws)
    chat = tape.chat("Go.", "You are a careful triage bot.\nTime: 12:00\n")
    chat.turn("One.", tokens=Tokens(5, 5, 0, 4000)).say("More.")
    chat.body["system"] = chat.body["system"].replace("12:00", "12:01")
    chat.turn("Two.", tokens=Tokens(5, 5, 0, 4100))
    broken = cli("show", tape.path, "--json").json["turns"][1]["cache_break"]
    assert (broken["cause"], broken["source"]) == ("system", "agent.py:4")


def test_a_partial_request_is_not_scaled_to_the_providers_count(ws, cli):
    tape, body = Tape(ws), {"model": "m", "input": "Hi.", "previous_response_id": "elsewhere"}
    tape.add(body, reply("Yes.", (), Tokens(5000, 1)), "/v1/responses")
    assert cli("show", f"{tape.path}@0", "--json").json["tokens"] == 1


def test_a_turn_after_a_failed_write_is_whole_and_an_empty_file_becomes_private(ws, cli):
    ws.write("run.jsonl", "").chmod(0o644)
    tape = Tape(ws)
    chat = tape.chat("Weigh it.").turn("One.").say("x" * 2000)
    with patch("os.write", side_effect=OSError(28, "No space left on device")):
        chat.turn("Two.")
    chat.say("More.").turn("Three.")
    assert "x" * 2000 in cli("show", f"{tape.path}@1", "--raw").out
    assert os.stat(tape.path).st_mode & 0o777 == 0o600


def test_a_sub_agents_id_does_not_delete_its_recording(ws, cli):
    tape, task = Tape(ws, "../unused.jsonl"), "Find the glaze recipes."
    tape.writer = RecordingWriter(str(ws), "agent.py", Answerer.PROVIDER)
    tape.chat("Plan.").turn("", [("task", {"prompt": task})])
    tape.chat(task, "You search.").turn("Three.")
    child, parent = (run["run"] for run in cli("runs", ws, "--json").json)
    assert parent in cli("runs", "--delete", child).err and os.path.exists(tape.writer.path)


def test_show_with_no_run_gives_the_newest_that_a_provider_answered(ws, cli, monkeypatch):
    monkeypatch.chdir(ws)
    assert "this folder has none" in cli("show").err
    (ws / "runs").mkdir()
    for n, answerer in enumerate((Answerer.PROVIDER, Answerer.PROVIDER, Answerer.STAND_IN)):
        tape = Tape(ws, f"runs/{n}.jsonl", answerer)
        tape.clock += n * 60_000
        tape.chat(f"Question {n}").turn("Yes.")
    assert cli("show", "--json").json["about"] == "Question 1"
    assert "Question 1" in cli("show", "--turn", 0, "--text").out and cli("show", "").status == 1
