import copy
import json
import os
from pathlib import Path
from unittest.mock import patch

from shelfscope.prompts.response import ProviderError, Tokens, reply
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from tests.runs.recorded import Tape, read

WEIGH = [("weigh", {"item": "clay"})]


def shape(cli, tape):
    """Each run's title, turns and parent's title, oldest first."""
    runs = cli("runs", tape.path, "--json").json[::-1]
    titles = {run["run"]: run["about"] for run in runs}
    return [(run["about"], run["turns"], titles.get(run["parent"])) for run in runs]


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


def test_a_rewound_conversation_is_a_fork_and_the_original_keeps_its_results(ws, cli):
    tape = Tape(ws)
    chat = tape.chat("Weigh it.").turn("", WEIGH).results("2 kg")
    rewound = copy.deepcopy(chat.body)
    chat.turn("", WEIGH).results("3 kg").turn("Five.")
    rewound["messages"][-1]["content"][0]["content"] = "9 kg"
    chat.body = rewound
    chat.turn("", WEIGH).results("1 kg").turn("Ten.")
    original, fork = read(tape.path)
    assert [detail.answer for detail in original.details(original.calls)] == ["2 kg", "3 kg"]
    assert (fork.parent, fork.is_fork, fork.forked_at) == (original.id, True, 1)
    assert (len(original.turns), len(fork.turns)) == (3, 2)


def test_a_response_that_is_continued_twice_starts_a_fork(ws):
    tape = Tape(ws)
    first = tape.add({"model": "m", "input": "Q"}, reply("A"), "/v1/responses").id
    for text in ("Left", "Right"):
        body = {"model": "m", "input": text, "previous_response_id": first}
        tape.add(body, reply("Yes."), "/v1/responses")
    original, fork = read(tape.path)
    assert (len(original.turns), fork.parent, fork.forked_at) == (2, original.id, 1)
    assert [b.text for b in fork.requests(fork.turns)[0].request.blocks] == ["Q", "A", "Right"]


def test_two_chains_of_response_ids_keep_their_own_histories(ws):
    tape = Tape(ws)
    for name in "AB":
        first = tape.add({"model": "m", "input": name}, reply("Yes."), "/v1/responses").id
        body = {"model": "m", "input": "More.", "previous_response_id": first}
        tape.add(body, reply("Done."), "/v1/responses")
    histories = [run.requests(run.turns)[1].request.blocks for run in read(tape.path)]
    assert [[block.text for block in blocks] for blocks in histories] == [
        ["A", "Yes.", "More."],
        ["B", "Yes.", "More."],
    ]


def test_a_rewind_is_no_compaction_although_the_last_answer_quotes_the_question(ws):
    tape, question = Tape(ws), "How much does the blue teapot weigh?"
    chat = tape.chat(question).turn("", WEIGH).results("2 kg")
    rewound = copy.deepcopy(chat.body)
    chat.turn("", WEIGH).results("2 kg").turn(f"{question}\nTwo kilos.")
    chat.body = rewound
    chat.turn("About two.")
    assert [run.is_fork for run in read(tape.path)] == [False, True]


def test_clearing_old_results_or_trimming_the_history_is_no_fork(ws):
    tape = Tape(ws)
    chat = tape.chat("Weigh it.")
    for n in range(8):
        chat.turn("", WEIGH).results(f"{n} kg")
        if n == 3:
            chat.body["messages"][2]["content"][0]["content"] = "[cleared]"
        if n == 5:
            del chat.body["messages"][1:7]
    (run,) = read(tape.path)
    assert len(run.turns) == 8


def test_a_hosts_question_on_top_of_its_conversation_is_no_rewind(ws):
    tape = Tape(ws)
    chat = tape.chat("Weigh it.").turn("Two kilos.", host="claude-code")
    before = copy.deepcopy(chat.body)
    chat.say("Suggest what the user may type next.").turn("glaze it", host="claude-code")
    chat.body = before
    chat.say("Now fire it.").turn("Fired.", host="claude-code")
    assert [len(run.turns) for run in read(tape.path)] == [3]


def test_a_conversation_whose_answer_is_a_calls_result_is_its_sub_agent(ws):
    tape, answer = Tape(ws), "There are three recipes in the shed."
    main = tape.chat("Plan the firing.").turn("", [("research", {"topic": 7})])
    tape.chat("Look into topic seven.", "You search.", ("look",)).turn(answer)
    main.results(answer).turn("Good.")
    parent, child = read(tape.path)
    assert (child.parent, child.parent_call) == (parent.id, parent.calls[0].id)


def test_a_log_is_threaded_as_its_recording_is(ws, cli):
    tape = Tape(ws)
    chats = [tape.chat("Sort the mail."), tape.chat("Bake a loaf.", "You bake.", ("knead",))]
    for n in range(3):
        for chat in chats:
            chat.turn("", WEIGH).results(f"{n} kg")
    stored = [each.stored for run in read(tape.path) for each in run.requests(run.turns)]
    stored.sort(key=lambda each: each.exchange.time_ms)
    pairs = [{"request": s.body().value, "response": json.loads(s.raw_response())} for s in stored]
    for records in (pairs, [pair["request"] for pair in pairs]):
        log = ws.write("log.jsonl", "".join(json.dumps(record) + "\n" for record in records))
        runs = [(run.id, run.about, len(run.turns)) for run in read(log)]
        assert runs == [("log", "Sort the mail.", 3), ("log-2", "Bake a loaf.", 3)]


def test_a_task_that_starts_like_a_side_requests_title_is_still_a_sub_agent(ws):
    tape, task = Tape(ws), "side request: find the glaze recipes."
    tape.chat("Plan.").turn("", [("task", {"prompt": task})])
    tape.chat(task, "You search.").turn("Three.")
    tape.chat("Name this chat: Plan.", "You write titles.", ()).turn("Firing")
    assert [run.is_side_request for run in read(tape.path)] == [False, False, True]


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
