"""A replay passes only if the agent was checked against all that it names."""

import json
import os
import sys
from pathlib import Path

import psutil
import pytest
from aiohttp import web

from shelfscope.prompts.response import Tokens, reply
from shelfscope.prompts.wire import format_of, write_response
from tests.helpers import process
from tests.proxy.provider import Recorder, post, question, serving
from tests.runs.recorded import Tape, read

NOWHERE = "http://127.0.0.1:1"
EMBED = {"model": "text-embedding-3-small", "input": "clay"}


def replayed(ws, name, *bodies):
    """Send these turns to a replay, and give its exit status and what it said."""
    with Recorder(ws, NOWHERE, "--replay", name) as recorder:
        for body in bodies:
            post(f"{recorder.anthropic}/v1/messages", body)
    return recorder.process.returncode, recorder.err


def conversation(tape, *texts, **more):
    """Record what the user and the model say by turns, and give the requests."""
    messages, bodies = [], []
    for asked, answered in zip(texts[::2], texts[1::2], strict=True):
        messages.append({"role": "user", "content": asked})
        bodies.append(question(messages=list(messages), **more))
        tape.add(bodies[-1], reply(answered))
        messages.append({"role": "assistant", "content": answered})
    return bodies


def test_a_file_means_all_its_runs_and_a_run_only_itself(ws):
    tape = Tape(ws)
    first = conversation(tape, "Hi", "Hello.", "Weigh it.", "2 kg.")
    second = conversation(tape, "Hi", "Good day.", "Fire it.", "Done.")
    run = read(tape.path)[1].id
    assert replayed(ws, tape.path, *first, *second)[0] == 0
    status, said = replayed(ws, tape.path, *first)
    assert status == 1 and f"never sent turn 0 of the 2 turns of {run[:8]}" in said
    with Recorder(ws, NOWHERE, "--replay", run) as recorder:
        assert b"Good day." in post(f"{recorder.anthropic}/v1/messages", second[0])[2]
        post(f"{recorder.anthropic}/v1/messages", second[1])
    assert recorder.process.returncode == 0 and "tokens were spent" not in recorder.err


def test_a_run_includes_its_sub_agent_but_not_a_hosts_title(ws):
    tape, task = Tape(ws), "Weigh every bag of clay."
    chat = tape.chat("Take stock of the shed.").turn("", [("weigh", {"task": task})], host="codex")
    sub_agent = conversation(tape, task, "All the bags weigh 40 kg.", system="You weigh.")
    title = question("A title for: Take stock of the shed.", system="You write titles.")
    tape.add(title, reply("Stock"), host="codex")
    main, _, side = read(tape.path)
    assert side.is_side_request
    opening = chat.body | {"messages": chat.body["messages"][:1]}
    assert replayed(ws, main.id, opening)[0] == 1
    assert replayed(ws, main.id, opening, *sub_agent)[0] == 0


def test_a_fork_is_reached_through_the_turns_that_it_shares(ws):
    tape = Tape(ws)
    first = conversation(tape, "Hi", "Hello.", "Weigh it.", "2 kg.")
    rewound = json.loads(json.dumps(first[1]).replace("Weigh", "Fire"))
    tape.add(rewound, reply("Done."))
    fork = read(tape.path)[1]
    assert fork.is_fork and replayed(ws, fork.id, first[0], rewound)[0] == 0
    assert replayed(ws, tape.path, *first)[0] == 1


@pytest.mark.parametrize("line", [2, 3])
def test_a_damaged_recording_is_blamed_and_not_the_agent(ws, line):
    tape = Tape(ws)
    conversation(tape, "Hi", "Hello.", "Weigh it.", "2 kg.", "Fire it.", "Done.")
    lines = Path(tape.path).read_text().splitlines()
    lines[line] = lines[line][:80]
    Path(tape.path).write_text("\n".join(lines))
    done = process("record", "--replay", tape.path, "--", sys.executable, "-c", "print(1)", cwd=ws)
    assert done.status == 1 and f"recording is damaged at run.jsonl:{line + 1}" in done.err
    assert "The agent" not in done.err and not done.out


async def provider(http):
    body = await http.read()
    if http.path.endswith("/embeddings"):
        return web.json_response({"model": EMBED["model"], "usage": {"prompt_tokens": 50_000_000}})
    if http.path.endswith("/compact"):
        return web.json_response({"usage": {"input_tokens": 7, "output_tokens": 3}})
    if http.path.endswith("/messages"):
        answer = reply("Done.", (), Tokens(0, 100_000))
        kind, data = write_response(format_of(json.loads(body), http.path), answer, False)
        return web.Response(body=data, content_type=kind)
    return web.Response(body=b"\xff" + http.path.encode())


def busy_agent(recorder, boundary=b"one", embed=EMBED, file="a"):
    upload = b"--%s\r\n\r\n\xfe glaze\r\n--%s--\r\n" % (boundary, boundary)
    requests = [
        (f"{recorder.anthropic}/v1/messages", question(model="claude-haiku-4-5")),
        (f"{recorder.openai}/responses/compact", {"model": "m1", "input": []}),
        (f"{recorder.openai}/files", upload),
        (f"{recorder.openai}/embeddings", embed),
        (f"{recorder.openai}/files/{file}/cancel", file and b""),
    ]
    return [post(url, body)[::2] for url, body in requests if file or "/cancel" not in url]


def test_requests_that_are_no_turn_are_recorded_counted_and_replayed(ws, cli):
    ws.write("shelfscope.toml", f'[prices."{EMBED["model"]}"]\ninput = 0.02\noutput = 0\n')
    with serving(provider) as url, Recorder(ws, url, "--out", "a.rec") as recorder:
        answers = busy_agent(recorder)
    assert "1 turn and 4 other requests, 50,000,007 tokens in and 100,003 out" in recorder.err
    assert (
        "$1.50 at list prices; no findings" in recorder.err
        and "In the total: POST /embeddings" in recorder.err
    )
    assert "or a price: POST /responses/compact, POST /files," in recorder.err
    listed = cli("runs", ws / "a.rec", "--json")
    assert ([run["turns"] for run in listed.json], listed.err) == ([1], "")

    with Recorder(ws, NOWHERE, "--replay", "a.rec") as recorder:
        assert busy_agent(recorder, boundary=b"two") == answers
    assert recorder.process.returncode == 0
    for change, expected in (
        ({"file": "b"}, "sent a POST /files/b/cancel that the recording does not hold"),
        ({"file": ""}, "never sent the recording's POST /files/a/cancel"),
        ({"file": "", "embed": EMBED | {"input": "sand"}}, "+/input: sand"),
    ):
        with Recorder(ws, NOWHERE, "--replay", "a.rec") as recorder:
            busy_agent(recorder, **change)
        assert recorder.process.returncode == 1 and expected in recorder.err


def test_a_stand_in_that_is_asked_for_no_turn_fails_and_names_what_came(ws):
    with Recorder(ws, NOWHERE, "--stand-in") as recorder:
        assert post(f"{recorder.openai}/embeddings", EMBED)[0] == 200
    assert recorder.process.returncode == 1 and "POST /embeddings" in recorder.err
    assert process("record", "--stand-in", "--", sys.executable, "-c", "", cwd=ws).status == 1


STUBBORN_AGENT = """\
import contextlib, os, signal, time, urllib.request
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(os.getpid(), flush=True)
os.close(1), os.close(2)
with contextlib.suppress(OSError):
    urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", b"not JSON")
time.sleep(30)
"""


@pytest.mark.skipif(os.name == "nt", reason="it needs a POSIX shell")
def test_a_replay_that_differs_ends_the_whole_tree(ws):
    tape = Tape(ws)
    conversation(tape, "Hi", "Hello.")
    ws.write("agent.py", STUBBORN_AGENT)
    ws.write("run.sh", f"'{sys.executable}' agent.py\necho > went-on\n")
    done = process("record", "--replay", tape.path, "--", "/bin/sh", "run.sh", cwd=ws)
    assert done.status == 1 and "not JSON" in done.err and not (ws / "went-on").exists()
    pid = int(done.out)
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("name", ["a.rec", "a", "a.json", "a.md", "tools.json"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_named_recording_is_read_whatever_its_name(ws, cli, name, encoding):
    tape = Tape(ws)
    conversation(tape, "Hi", "Hello.", "Weigh it.", "2 kg.")
    (ws / name).write_text(Path(tape.path).read_text(), encoding)
    assert [run["turns"] for run in cli("runs", ws / name, "--json").json] == [2]
    assert cli("diff", f"{ws / name}@0", f"{ws / name}@1").status == 0


@pytest.mark.parametrize("flags", [(), ("--no-redact",)])
def test_out_hides_secrets_and_says_so_and_still_replays(ws, flags):
    secret = "ghp_" + "q7Lw2Zr9Xc4Vb8Nm1Ks5Jd3Hf6Gt0Py2Ua8E"
    body = question(f"My file says\n{secret}")
    with Recorder(ws, NOWHERE, "--stand-in", "--out", "a.jsonl", *flags) as recorder:
        post(f"{recorder.anthropic}/v1/messages", body)
    is_kept = bool(flags)
    assert (secret in (ws / "a.jsonl").read_text()) is is_kept
    assert ("1 secret hidden" in recorder.err) is not is_kept
    assert replayed(ws, "a.jsonl", body)[0] == 0
