"""A fork answers the earlier turns from a recording, and is live from its turn on."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from shelfscope.analysis.builders.prompt_diff import compare_runs
from shelfscope.analysis.changes.parting import with_parting
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.response import ProviderError, Tokens, reply
from shelfscope.sources.file_cache import FileCache
from tests.helpers import SHELFSCOPE, process
from tests.hosts import real
from tests.proxy.provider import KEY, Recorder, pointed_at, post, question, scripted
from tests.proxy.test_hosts import COMMANDS, beside_a_provider, project  # noqa: F401
from tests.runs.recorded import Tape, read

AGENT = [sys.executable, Path(__file__).with_name("forked_agent.py")]
KEYS = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), KEY)
TASK = "Weigh every bag of clay."


def record(ws, answers, *args):
    """Run `record` against a provider that gives `answers`. Gives the requests that it got too."""
    seen, answers = [], iter(answers)
    with scripted(lambda received: next(answers), seen) as url:
        done = process("record", *args, cwd=ws, env=os.environ | KEYS | pointed_at(url))
    assert done.status == 0, done.err
    return done, seen


def forked(ws, point, *bodies, flags=()):
    """Send these to a fork. Gives what it said, and who answered each."""
    out = ws / f"fork{len(list(Path(ws).glob('fork*')))}.jsonl"
    with (
        scripted() as url,
        Recorder(ws, url, "--fork", point, "--yes", "--out", out, *flags) as fork,
    ):
        answers = [post(f"{fork.anthropic}/v1/messages", body)[2] for body in bodies]
    return fork.err, ["live" if b"Done." in answer else "replay" for answer in answers]


def bodies_in(tape):
    turns = [(turn.request, run.exchange_at(turn)) for run in read(tape.path) for turn in run.turns]
    return [json.loads(stored.raw_request()) for _, stored in sorted(turns)]


def edited(bodies, old, new):
    return json.loads(json.dumps(bodies).replace(old, new))


@pytest.fixture
def tape(ws):
    """A run of four turns."""
    tape = Tape(ws)
    chat = tape.chat("Take stock of the shed.")
    for bag in (1, 2, 3):
        chat.turn("", [("weigh", {"bag": bag})]).results(f"{bag} kg")
    chat.turn("It is 6 kg.")
    return tape


@pytest.mark.parametrize(
    ("wire", "recorded_as", "forked_as"),
    [
        *((wire, how, how) for wire in ("anthropic", "chat", "gemini") for how in ("", "stream")),
        ("responses", "", ""),
        ("held-prompt", "stream", "stream"),
        ("anthropic", "", "stream"),
    ],
)
def test_an_sdk_is_forked_after_an_edit(ws, cli, wire, recorded_as, forked_as):
    call = reply("", [("weigh", {})], Tokens(1000, 10))
    answers = [call, call, reply("Wrong.", (), Tokens(1000, 10))]
    record(ws, answers, "--out", "a.jsonl", "--", *AGENT, wire, "Be rude.", recorded_as)
    flags = ("--fork", "a.jsonl@2", "--yes", "--out", "b.jsonl")
    answers = [reply("Right.", (), Tokens(700, 7))]
    done, (live,) = record(ws, answers, *flags, "--", *AGENT, wire, "Be kind.", forked_as)
    assert done.out == "Right.\n" and (ws / "weighed").read_text() == "xxxx"
    assert "2 from the recording at no cost and 1 live, 700 tokens in and 7 out" in done.err
    assert live.request.blocks[0].text.startswith("Be kind.")
    assert bool(live.request.previous_response_id) == (wire == "responses")
    assert len(live.request.blocks) == (2 if wire == "responses" else 6)
    (original,), (fork,) = read(ws / "a.jsonl"), read(ws / "b.jsonl")
    assert (fork.parent, fork.forked_at) == (original.id, 2)
    turns = cli("show", ws / "b.jsonl", "--json").json["turns"]
    assert [turn["answered_by"] for turn in turns] == ["replay", "replay", "provider"]
    assert [bool(turn["cost"]) for turn in turns] == [False, False, True]
    rows = {row["run"]: row for row in cli("runs", ws, "--json").json}
    assert rows[fork.id]["cost"] == pytest.approx(turns[2]["cost"])
    found = compare_runs(("a", "b"), (original, fork), HostEnvironment(str(ws), FileCache()))
    found = with_parting(found, original, fork)
    assert found.facts["parting"] == {"turn": 2, "what": "answer", "old": "Wrong.", "new": "Right."}
    for words in ("[-rude-]{+kind+}", "[-Wrong-]{+Right+}", "part at turn 2"):
        assert words in found.text()


def test_an_early_departure_is_named_and_the_fork_stays_live(ws, tape):
    bodies = bodies_in(tape)
    changed = edited(bodies, "1 kg", "9 kg")
    said, answerers = forked(ws, f"{tape.path}@3", *changed[:2], bodies[2])
    assert answerers == ["replay", "live", "live"]
    assert "at turn 1, so it went live there" in said
    pointer = "/messages/2/content/0/content"
    assert f"-{pointer}: 1 kg\n+{pointer}: 9 kg" in said, said
    said, answerers = forked(ws, f"{tape.path}@3", *changed, flags=["--mask", r"\d kg"])
    assert answerers == ["replay"] * 3 + ["live"] and "departed" not in said


def test_a_new_result_in_the_forks_own_turn_is_no_departure_and_a_fork_can_be_forked(ws, tape):
    bodies = edited(bodies_in(tape), "2 kg", "9 kg")
    said, answerers = forked(ws, f"{tape.path}@2", *bodies[:3])
    assert answerers == ["replay", "replay", "live"] and "went live at turn 2." in said
    (first,) = read(ws / "fork0.jsonl")
    assert forked(ws, f"{first.id[:8]}@1", *bodies[:2])[1] == ["replay", "live"]
    assert read(ws / "fork1.jsonl")[0].parent == first.id
    assert "ended before it reached turn 2" in forked(ws, f"{tape.path}@2", bodies[0])[0]


def test_sub_agents_and_side_requests_are_answered_and_their_calls_listed(ws):
    tape, asked = Tape(ws), "Take stock of the shed."
    main = tape.chat(asked).turn("", [("weigh", {"task": TASK})])
    tape.add(question(asked, system="Write titles."), reply("Stock"))
    helper = tape.chat(TASK, "You lift.", ["lift"]).turn("", [("lift", {"bag": 1})])
    helper.results("ok").turn("All the bags weigh 40 kg.")
    main.results("All the bags weigh 40 kg.").turn("", [("weigh", {"late": True})])
    first, title, *helping, last = edited(bodies_in(tape), "You ", "Now you ")
    unknown = question(asked, system="Is this safe?") | {"messages": [*title["messages"]] * 2}
    point = f"{read(tape.path)[0].id}@1"
    said, answerers = forked(ws, point, unknown, first, *helping, last, title)
    assert answerers == ["live", "replay", "replay", "replay", "live", "replay"]
    assert "2 calls again" in said and "turn 0 of sub-agent" in said and '"late"' not in said


def test_agents_with_one_task_get_their_own_answers(ws):
    tape = Tape(ws)
    for trade in ("glazes", "kilns"):
        tape.add(question(TASK, system=f"You know {trade}."), reply(f"About {trade}."))
    tape.add(question("Sum up."), reply("So."))
    with scripted() as url, Recorder(ws, url, "--fork", f"{read(tape.path)[2].id}@0") as fork:
        body = question(TASK, system="You know kilns well.")
        assert b"About kilns." in post(f"{fork.anthropic}/v1/messages", body)[2]


def test_reminders_and_the_order_of_results_may_change_and_a_failed_try_is_kept(ws):
    tape = Tape(ws)
    chat = tape.chat("<system-reminder>\nOld rule.\n</system-reminder>\nTake stock.")
    chat.turn(error=ProviderError(529, "overloaded_error", "Busy."))
    chat.turn("", [("weigh", {"bag": 1}), ("weigh", {"bag": 2})]).results("1 kg", "2 kg")
    chat.turn("3 kg.").say("Sure?").turn("Yes.")
    bodies = edited(bodies_in(tape), "Old rule.", "New rule.")
    bodies[2]["messages"][2]["content"].reverse()
    assert forked(ws, f"{tape.path}@3", *bodies)[1] == ["replay"] * 3 + ["live"]


@pytest.mark.parametrize(("typed", "status"), [(None, 2), (b"\n", 2), (b"y\n", 0)])
def test_nothing_starts_until_the_user_agrees(ws, tape, typed, status):
    command = [*SHELFSCOPE, "record", "--fork", f"{tape.path}@1", "--"]
    command += [sys.executable, "-c", "open('started', 'w')"]
    ours, theirs = pty.openpty()
    os.write(ours, typed or b"y\n")
    stdin = theirs if typed else subprocess.DEVNULL
    with scripted() as url:
        env = os.environ | pointed_at(url)
        done = subprocess.run(command, cwd=ws, env=env, stdin=stdin, stderr=theirs, timeout=120)
    assert (done.returncode, (ws / "started").exists()) == (status, status == 0)
    assert b'turn 0: weigh {"bag"' in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


def test_what_cannot_be_forked_is_refused_with_its_cause(ws, cli, tape):
    lines = Path(tape.path).read_text().splitlines(keepends=True)
    ws.write("damaged.jsonl", "".join([*lines[:2], "{oops\n", *lines[3:]]))
    ws.write("log.jsonl", json.dumps(question()) + "\n" + json.dumps(question("Bye.")) + "\n")
    for point, cause in (
        (tape.path, "names no turn"),
        (f"{tape.path}@-1", "names no turn"),
        (f"{tape.path}@4", "has 4 turns, so there is no turn 4"),
        ("abcdef12@1", "no run has an id"),
        (f"{ws}/log.jsonl@0", "is not a recording"),
        (f"{ws}/damaged.jsonl@1", "damaged.jsonl:3"),
    ):
        done = cli("record", "--fork", point, "--yes", "--", sys.executable, "-c", "")
        assert done.status != 0 and cause in done.err


@real.needs_hosts
def test_claude_code_is_forked_after_an_edit_of_its_instructions(project):  # noqa: F811
    def run(*flags):
        command = [*SHELFSCOPE, "record", *flags, "--", *COMMANDS["claude-code"]]
        done = beside_a_provider("claude-code", project, *command)
        assert done.status == 0 and "Finished-reading." in done.out, done.err
        return done

    run("--out", "a.jsonl")
    project.write("CLAUDE.md", "Never open a hot kiln.\n")
    done = run("--fork", "a.jsonl@1", "--yes", "--out", "b.jsonl")
    assert "went live at turn 1." in done.err and "turn 0: Read" in done.err
    (fork,) = [run for run in read(project / "b.jsonl") if run.is_fork]
    assert [turn.answered_by for turn in fork.turns] == ["replay", "provider"]
    assert b"Never open a hot kiln." in fork.exchange_at(fork.turns[1]).raw_request()
