"""Why a turn ended, and what went wrong with a conversation's history."""

import json

import pytest

from shelfscope.analysis.runs import timeline
from shelfscope.analysis.runs.diagnoses import diagnoses
from shelfscope.analysis.runs.report import run_report
from shelfscope.analysis.runs.steps import Step
from shelfscope.hosts.claude_code.transcript import Transcript
from shelfscope.hosts.codex.rollout import Rollout
from shelfscope.hosts.gemini_cli.chat import Chat
from shelfscope.prompts.prices import Prices
from shelfscope.prompts.response import Tokens, reply
from shelfscope.prompts.wire import FORMATS, write_response
from shelfscope.runs.formats import reader_for
from shelfscope.runs.library import Families
from shelfscope.runs.model import EventKind

SYSTEM = {"role": "system", "content": "You run the kiln desk. Answer in German."}
TOOLS = [{"type": "function", "function": {"name": "weigh", "parameters": {"type": "object"}}}]
QUESTIONS = ["When does the kiln open?", "What does a firing cost?", "May I bring a dog?"]
ANSWERS = ["At eight.", "Four euros.", "On a lead."]


def user(text):
    return {"role": "user", "content": text}


def said(text):
    return {"role": "assistant", "content": text}


def called(*ids):
    function = {"name": "weigh", "arguments": "{}"}
    return {"role": "assistant", "tool_calls": [{"id": n, "function": function} for n in ids]}


def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


U1, U2, U3 = map(user, QUESTIONS)
A1, A2, A3 = map(said, ANSWERS)


def chat(messages, answer, reason="stop", **more):
    usage = {"prompt_tokens": 200, "completion_tokens": 10}
    response = {"choices": [{"message": answer, "finish_reason": reason}], "usage": usage}
    return {"request": {"model": "gpt-4o", "messages": messages, **more}, "response": response}


def responses(number, items, **more):
    output = [{"type": "message", **said([{"type": "output_text", "text": ANSWERS[number]}])}]
    response = {"id": f"r{number}", "status": "completed", "output": output}
    return {"request": {"model": "gpt-4o", "input": items, **more}, "response": response}


@pytest.fixture
def runs_of(tmp_path):
    def runs_of(*records):
        path = tmp_path / "log.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        reader = reader_for([str(path)], [Chat, Rollout, Transcript])
        reader.follow(str(path), lambda more: None)
        return reader.runs()

    return runs_of


def said_of(run, *codes):
    codes = codes or ("cut-off", "blocked", "system-lost", "history-repeated")
    return [(found.code, found.message) for found in diagnoses(run, {}) if found.code in codes]


def verdict_of(run, kind):
    return [line for line in run_report(run, Families([]), Prices()).verdict if line.kind == kind]


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    ("path", "reason", "code"),
    [
        ("/v1/messages", "max_tokens", "cut-off"),
        ("/v1/messages", "model_context_window_exceeded", "cut-off"),
        ("/v1/messages", "refusal", "blocked"),
        ("/v1/messages", "pause_turn", None),
        ("/v1/chat/completions", "length", "cut-off"),
        ("/v1/chat/completions", "content_filter", "blocked"),
        ("/v1/responses", "max_output_tokens", "cut-off"),
        ("/v1/responses", "completed", None),
        ("/v1beta/models/gemini-2.5-pro:generateContent", "MAX_TOKENS", "cut-off"),
        ("/v1beta/models/gemini-2.5-pro:generateContent", "MALFORMED_FUNCTION_CALL", "blocked"),
    ],
)
def test_a_turn_has_the_providers_stop_reason(runs_of, path, reason, code, is_streamed):
    wire = next(wire for wire in FORMATS.values() if wire.matches_path(path))
    answer = reply("Once upon", tokens=Tokens(9, 5))._replace(stop_reason=reason)
    body = write_response(wire, answer, is_streamed)[1].decode()
    key = "contents" if "gemini" in path else "input" if "responses" in path else "messages"
    asked = {"role": "user", "parts": [{"text": "Hi"}]} if key == "contents" else U1
    (run,) = runs_of({"url": path, "request": {"model": "m", key: [asked]}, "response": body})
    step = Step(run, next(event for event in run.events if event.kind is EventKind.TURN))
    assert run.turns[0].stop_reason == reason
    assert reason in timeline.step_text(run, step.event)
    assert [found for found, _ in said_of(run)] == ([code] if code else [])
    assert step.is_problem(None) == bool(code)


def test_a_cut_inside_a_call_names_the_call_and_the_limit(runs_of):
    cut = called("c1")
    cut["tool_calls"][0]["function"]["arguments"] = '{"what": "cl'
    (run,) = runs_of(chat([U1], A1), chat([U1, A1, U2], cut, "length", max_tokens=2000))
    (line,) = verdict_of(run, "stop")
    assert line.text == (
        "The answer at turn 1 was cut off at length (2,000), inside the call to weigh, "
        "so its arguments are incomplete"
    )
    assert (line.turn, line.call, line.tokens) == (1, 0, 210)


def test_a_refusal_under_an_ordinary_stop_reason_is_blocked(runs_of):
    (run,) = runs_of(chat([U1], {"role": "assistant", "refusal": "I cannot help."}))
    assert run.turns[0].stop_reason == "stop"
    assert said_of(run) == [("blocked", "the answer at turn 0 was refused by the model")]


def test_a_probe_for_one_token_is_no_alarm(runs_of):
    (run,) = runs_of(chat([user("quota")], said("I"), "length", max_tokens=1))
    assert said_of(run) == []


def test_a_transcript_takes_the_stop_reason_from_an_answers_last_line(runs_of):
    def line(uuid, reason):
        message = {"id": "m1", "model": "m", "content": "Once", "stop_reason": reason}
        return {"type": "assistant", "sessionId": "s", "uuid": uuid, "message": message}

    (run,) = runs_of(line("a", None), line("b", "max_tokens"))
    assert [turn.stop_reason for turn in run.turns] == ["max_tokens"]


def test_a_rollout_takes_the_stop_reason_from_its_error(runs_of):
    message = "stream disconnected: Incomplete response returned, reason: max_output_tokens"
    (run,) = runs_of(
        {"type": "response_item", "payload": {"type": "message", **said("Once")}},
        {"type": "event_msg", "payload": {"type": "error", "message": message}},
    )
    assert [turn.stop_reason for turn in run.turns] == ["max_output_tokens"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_gemini_chat_takes_the_stop_reason_from_its_notice(runs_of, order):
    notice = {"id": "n", "type": "info", "content": "Response truncated due to token limits."}
    (run,) = runs_of(
        {"sessionId": "s", "projectHash": "h"},
        {"id": "a", "type": "gemini", "content": "Hello."},
        {"id": "u", "type": "user", "content": "A story, please."},
        *[notice, {"id": "b", "type": "gemini", "content": "Once"}][::order],
    )
    assert [turn.stop_reason for turn in run.turns] == ["", "MAX_TOKENS"]


@pytest.mark.parametrize(("window", "dropped"), [([U2, A2, U3], 2), ([A2, U3], 3)])
def test_a_system_prompt_that_is_trimmed_away_is_lost(runs_of, window, dropped):
    (run,) = runs_of(chat([SYSTEM, U1], A1), chat([SYSTEM, U1, A1, U2], A2), chat(window, A3))
    text = f"turn 2 has no system prompt: it went at turn 2, with the first {dropped} messages"
    assert said_of(run) == [("system-lost", text)]
    assert [line.turn for line in verdict_of(run, "history")] == [2]


@pytest.mark.parametrize("link", ["previous_response_id", "conversation"])
def test_instructions_are_lost_unless_they_are_sent_again(runs_of, link):
    def second_turn(first_input, **first):
        held = {"conversation": "c"} if link == "conversation" else {}
        opening = responses(0, first_input, **first, **held)
        (run,) = runs_of(opening, responses(1, [U2], **held or {link: "r0"}))
        return said_of(run)

    text = f"turn 1 has no system prompt: `instructions` are not carried over by `{link}`"
    assert second_turn([U1], instructions="Be brief.") == [("system-lost", text)]
    assert second_turn([SYSTEM, U1]) == []


@pytest.mark.parametrize(
    "second",
    [
        chat([{"role": "system", "content": "You do refunds."}, U1, A1, U2], A2),
        chat([U1, A1, U2], A2, tools=TOOLS),
        chat([U1, A1, user("Summarise the conversation so far.")], A2),
        chat([U1, A1, SYSTEM, U2], A2),
        chat([U1, A1, U2], A2, model="o3"),
    ],
    ids=["another prompt", "other tools", "a summary", "moved", "another model"],
)
def test_a_deliberate_change_of_system_prompt_is_no_alarm(runs_of, second):
    (run,) = runs_of(chat([SYSTEM, U1], A1), second)
    assert said_of(run) == []


def test_an_agent_without_the_tools_may_take_a_new_task_but_not_a_result(runs_of):
    (handed_over,) = runs_of(chat([SYSTEM, U1], A1, tools=TOOLS), chat([U1, A1, U2], A2))
    assert said_of(handed_over) == []
    follow_up = chat([U1, called("c1"), result("c1", "4 kg")], A1)
    (run,) = runs_of(chat([SYSTEM, U1], called("c1"), tools=TOOLS), follow_up)
    assert [code for code, _ in said_of(run)] == ["system-lost"]


@pytest.mark.parametrize("has_responses", [True, False])
def test_a_history_that_is_doubled_is_one_run_with_one_finding(runs_of, has_responses):
    records = [
        chat([U1], A1),
        chat([U1, A1, U1, A1, U2], A2),
        chat([U1, A1, U2, A2, U1, A1, U2, A2, U3], A3),
    ]
    (run,) = runs_of(*(each if has_responses else each["request"] for each in records))
    ((code, text),) = said_of(run)
    assert code == "history-repeated"
    assert text.startswith("the history is sent twice in turns 1 and 2")
    assert [event.text for event in run.events if event.kind is EventKind.USER] == QUESTIONS


def test_one_request_that_starts_over_repeats_its_history(runs_of):
    (run,) = runs_of(chat([U1, A1, U2, A2, U1, A1, U2, A2, U3], A3))
    assert [code for code, _ in said_of(run)] == ["history-repeated"]


@pytest.mark.parametrize("link", ["previous_response_id", "conversation"])
@pytest.mark.parametrize(
    ("second", "repeats"),
    [([U1, A1, U2], True), ([U1, U2], True), ([A1, U2], True), ([U2], False), ([U1], False)],
)
def test_what_the_provider_holds_is_repeated_if_it_is_sent(runs_of, link, second, repeats):
    held = {"conversation": {"id": "c"}} if link == "conversation" else {}
    (run,) = runs_of(responses(0, [U1], **held), responses(1, second, **held or {link: "r0"}))
    assert [f"`{link}`" in text for _, text in said_of(run)] == ([True] if repeats else [])


def test_a_result_that_a_held_call_waits_for_is_no_repeat(runs_of):
    output = {"type": "function_call_output", "call_id": "call_0", "output": "4 kg"}
    records = [responses(n, [output if n else U1], conversation="c") for n in range(3)]
    for record in records:
        call = {"type": "function_call", "call_id": "call_0", "name": "weigh", "arguments": "{}"}
        record["response"]["output"] = [call]
    (run,) = runs_of(*records)
    assert said_of(run) == []


def test_each_conversation_id_is_one_run(runs_of):
    runs = runs_of(*(responses(n // 2, [U1], conversation="ab"[n % 2]) for n in range(4)))
    assert [len(run.turns) for run in runs] == [2, 2]


@pytest.mark.parametrize("has_responses", [True, False])
def test_a_user_and_a_model_who_repeat_themselves_are_no_alarm(runs_of, has_responses):
    records = [chat([U1, A1] * n + [U1], A1) for n in range(5)]
    (run,) = runs_of(*(each if has_responses else each["request"] for each in records))
    assert said_of(run) == []


def test_a_loop_on_a_server_that_reuses_a_call_id_is_no_alarm(runs_of):
    step = [called("call_0"), result("call_0", "4 kg"), said("OK"), user("Go on.")]
    (run,) = runs_of(*(chat([U1, *step * n], called("call_0")) for n in range(4)))
    assert (said_of(run), run.second_results) == ([], ())
    assert [call.answered for call in run.calls] == [True, True, True, False]


@pytest.mark.parametrize("opening", [U1, user("Edited.")])
def test_a_result_before_a_message_that_the_framework_inserted_is_found(runs_of, opening):
    history = [opening, called("c1"), result("c1", "see file 1"), said("OK"), U2]
    (run,) = runs_of(chat([U1], called("c1")), chat(history, A2))
    assert run.details(run.calls)[0].answer == "see file 1"


@pytest.mark.parametrize("between", [[], [called("c1")], [user("Go on.")]])
def test_a_call_with_two_results_is_exposed_and_is_no_orphan(runs_of, between):
    history = [U1, called("c1"), result("c1", "order 1"), *between, result("c1", "order 2")]
    (run,) = runs_of(chat([U1], called("c1")), chat(history, A1))
    assert run.second_results == ((0, 2, "order 1", "order 2"),)
    assert said_of(run, "orphan-result", "history-repeated") == []


def test_a_result_is_found_though_the_client_rewrote_its_calls_id(runs_of):
    (run,) = runs_of(chat([U1], called("c1")), chat([U1, called("x"), result("x", "4 kg")], A1))
    assert [detail.answer for detail in run.details(run.calls)] == ["4 kg"]


@pytest.mark.parametrize(
    ("second", "count"), [("kg " * 100, 0), ("lb " * 900, 1)], ids=["cut", "new"]
)
def test_a_retry_has_a_second_result_unless_it_shortens_the_first(runs_of, second, count):
    failed = chat([U1, called("c1"), result("c1", "kg " * 900)], None)
    failed["response"] = {"status": 400, "body": {"error": {"message": "Too long."}}}
    retry = chat([U1, called("c1"), result("c1", second)], A1)
    (run,) = runs_of(chat([U1], called("c1")), failed, retry)
    assert len(run.second_results) == count


def test_a_result_in_pieces_is_one_result(runs_of):
    pieces = [{"type": "text", "text": text} for text in ("4 kg", "dry")]
    (run,) = runs_of(chat([U1], called("c1")), chat([U1, called("c1"), result("c1", pieces)], A1))
    assert (run.second_results, run.details(run.calls)[0].answer) == ((), "4 kg\ndry")


def test_a_request_for_a_title_is_a_side_request_of_the_run_beside_it(runs_of):
    title = [{"role": "system", "content": "Give this chat a short title."}, user("On kilns.")]
    first, second, side = runs_of(
        chat([SYSTEM, U1], A1, tools=TOOLS), chat([SYSTEM, U2], A2, tools=TOOLS), chat(title, A3)
    )
    assert (side.is_side_request, side.parent, first.parent) == (True, second.id, None)


def test_each_text_that_a_host_adds_has_a_name(runs_of):
    added = [
        "Contents of /pots/CLAUDE.md (project instructions):\n\nFire slowly.",
        "The following skills are available for use:\n\n- glaze",
        "Today is Monday.",
    ]
    texts = [f"<system-reminder>\n{text}\n</system-reminder>\n" for text in added]
    texts.append(f"<system-reminder>{'Be careful. ' * 40}</system-reminder>Fire it.")
    (run,) = runs_of(chat([user([{"type": "text", "text": text} for text in texts])], A1))
    assert [(event.kind, timeline.step_text(run, event)) for event in run.events[:4]] == [
        ("context", "CLAUDE.md"),
        ("context", "the list of skills"),
        ("context", "system reminder: Today is Monday."),
        ("user", "Fire it."),
    ]


@pytest.mark.parametrize(
    ("requests", "turns"),
    [
        ([[U1, U1], [U1, U1, A1, U2, U2], [U1, U1, A1, U2, U2, A2, U3, U3]], [0, 1, 2]),
        ([[U1, U1], [U1, A1, U2, U2], [U1, A1, U2, A2, U3, U3]], [0, 1, 2]),
        ([[U1], [U1, A1, U2, U2], [U1, A1, U2, U2, A2, U3, U3]], [2]),
        ([[U1], [U1, A1, U2, U2], [U1, A1, U2, U2, A2, U3]], []),
    ],
)
def test_messages_that_a_client_adds_twice_are_a_repeat(runs_of, requests, turns):
    answers = (A1, A2, A3)
    runs = runs_of(*(chat([SYSTEM, *m], a) for m, a in zip(requests, answers, strict=True)))
    every_turn = [turn for run in runs for turn in run.turns]
    assert [n for n, turn in enumerate(every_turn) if turn.repeated_size] == turns
    assert ["twice in a row" in text for _, text in said_of(runs[0])] == [True] * bool(turns)


def test_a_message_that_is_sent_again_after_an_error_is_no_repeat(runs_of):
    failed = chat([U1], A1) | {"response": {"error": {"message": "Busy."}}}
    runs = runs_of(failed, chat([U1, U1], A1), chat([U1, U1, A1, U2], A2))
    assert not any(map(said_of, runs))


@pytest.mark.parametrize(
    ("written", "is_repeat"),
    [
        (lambda past: "\n".join(f"{m['role']}: {m['content']}" for m in past), True),
        (json.dumps, True),
        (lambda past: " ".join(m["content"] for m in past[::2]), False),
        (lambda past: f"Time {len(past)}. Examples: {[U1, A1, U2, A2]}", False),
    ],
)
def test_a_transcript_in_the_system_prompt_is_a_repeat(runs_of, written, is_repeat):
    talk = [U1, A1, U2, A2, U3, A3]
    systems = {n: SYSTEM | {"content": f"Be brief. {written(talk[:n])}"} for n in (0, 2, 4)}
    (run,) = runs_of(*(chat([s, *talk[: n + 1]], talk[n + 1]) for n, s in systems.items()))
    expected = "turns 1 and 2: the system prompt has a copy of the messages"
    assert [expected in text for _, text in said_of(run)] == [True] * is_repeat
