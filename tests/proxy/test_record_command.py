import json
import os
import signal
import subprocess
import sys

import pytest

from shelfscope.prompts.response import ProviderError, Tokens, reply
from tests.helpers import SHELFSCOPE, process
from tests.proxy.provider import KEY, Recorder, pointed_at, post, question, scripted
from tests.runs.recorded import Tape

AGENT = """\
import sys, time
from pydantic_ai import Agent

agent = Agent("anthropic:claude-sonnet-4-5", instructions=f'''You weigh clay for a pottery.
Clock: {time.time_ns()}''')


@agent.tool_plain
def weigh(item: str) -> str:
    "Weighs one item on the workshop's scales."
    return "2 kg"


print(agent.run_sync(sys.argv[1]).output)
"""


def record(ws, *args, url=None, **env):
    variables = {**os.environ, **(pointed_at(url) if url else {}), **env}
    return process("record", *args, cwd=ws, env=variables)


def python(code):
    return "--", sys.executable, "-c", code


def weigh_then_answer(received):
    if received.request.blocks[-1].role == "tool":
        return reply("It weighs 2 kg.", (), Tokens(60, 5))
    return reply("", [("weigh", {"item": "clay"})], Tokens(40, 9))


def test_a_pydantic_ai_agent_is_recorded_blamed_and_replayed(ws, cli):
    ws.write("agent.py", AGENT)
    command = "--", sys.executable, "agent.py", "Weigh the clay."
    with scripted(weigh_then_answer) as url:
        done = record(ws, *command, url=url, ANTHROPIC_API_KEY=KEY)
    assert (done.status, done.out) == (0, "It weighs 2 kg.\n")
    (run,) = cli("runs", ws, "--json").json
    assert f"shelfscope show {run['run'][:8]}" in done.err
    parts = cli("show", run["run"], ws, "--turn", 1, "--json").json["parts"]
    assert [(part["name"], part["line"]) for part in parts[:3]] == [
        ("weigh", 9),
        ("agent.py", 4),
        ("generated at run time", None),
    ]

    replay = "--replay", run["run"][:8]
    unmasked = record(ws, *replay, *command)
    assert unmasked.status == 1 and "+/system" in unmasked.err and "Clock: " in unmasked.err
    masked = record(ws, *replay, "--mask", r"Clock: \d+", *command)
    assert (masked.status, masked.out) == (0, "It weighs 2 kg.\n")
    early = record(ws, *replay, *python("pass"))
    assert early.status == 1 and "never sent turn 0" in early.err
    usage = {row["name"]: row["calls"] for row in cli("runs", ws, "--usage", "--json").json}
    assert usage.get("weigh", 1) == 1
    assert [r["answered_by"] for r in cli("runs", ws, "--json").json] == ["provider"]


def test_the_stand_in_forwards_nothing_and_hides_the_keys(ws):
    seen = []
    code = (
        "import openai, os; print(os.environ['OPENAI_API_KEY'], os.environ['GROQ_API_KEY']);"
        "print(openai.OpenAI().responses.create(model='m', input='Hi').output_text)"
    )
    with scripted(seen=seen) as url:
        done = record(
            ws, "--stand-in", *python(code), url=url, OPENAI_API_KEY=KEY, GROQ_API_KEY=KEY
        )
    assert seen == [] and KEY not in done.out and "stand-in" in done.out
    assert "1 turn, answered by the stand-in" in done.err


def test_the_exit_status_and_the_streams_are_the_commands(ws, cli):
    done = process("record", *python("print(input()); exit(7)"), cwd=ws, input=b"typed\n")
    assert (done.status, done.out) == (7, "typed\n")
    assert "nothing was recorded" in done.err and "base URL in its code" in done.err
    assert record(ws, "--", "no-such-program").status == 127
    assert record(ws, *python("import os; os.kill(os.getpid(), 9)")).status == 137
    assert cli("runs", ws, "--json").json == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_command(ws, number):
    code = (
        f"import os, signal, time; signal.signal({number:d}, lambda *a: os._exit(5))\n"
        "print(flush=True)\nfor _ in range(900): time.sleep(0.1)"
    )
    with subprocess.Popen(
        [*SHELFSCOPE, "record", *python(code)],
        cwd=ws,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as running:
        running.stdout.readline()
        running.send_signal(number)
        assert running.wait(60) == 5


def test_a_gateway_in_dotenv_stays_the_upstream(ws):
    seen = []
    code = "import openai; openai.OpenAI(api_key='k').responses.create(model='m', input='Hi')"
    with scripted(seen=seen) as url:
        ws.write(".env", f"OPENAI_BASE_URL={url}/gateway/v1\n")
        assert "OPENAI_BASE_URL in .env" in record(ws, *python(code)).err
    assert [received.path for received in seen] == ["/gateway/v1/responses"]


def test_what_cannot_work_is_refused_before_the_command_starts(ws):
    ws.write("old.jsonl", "kept\n")
    started = "--", "touch", "started"
    assert "exists already" in record(ws, "--out", "old.jsonl", *started).err
    assert "OPENAI_BASE_URL is not an http" in record(ws, *started, OPENAI_BASE_URL="here:1").err
    assert "Bedrock" in record(ws, "--", "claude", CLAUDE_CODE_USE_BEDROCK="1").err
    assert "put -- before" in record(ws, "python", "agent.py").err
    assert os.listdir(ws) == ["old.jsonl"] and (ws / "old.jsonl").read_text() == "kept\n"


def test_delete_removes_a_whole_recording_but_none_that_is_kept_elsewhere(ws, cli, tmp_path):
    with scripted() as url:
        for flags, texts in (
            ((), ("One", "Two")),
            (("--out", tmp_path / "kept.jsonl"), ("Three",)),
        ):
            with Recorder(ws, url, *flags) as recorder:
                for text in texts:
                    post(f"{recorder.anthropic}/v1/messages", question(text))
    ids = {run["about"]: run["run"] for run in cli("runs", ws, "--json").json}
    assert "Delete the file yourself" in cli("runs", "--delete", ids["Three"]).err
    done = cli("runs", "--delete", ids["One"][:8])
    assert done.status == 0 and ids["One"] in done.err and ids["Two"] in done.err
    assert [run["about"] for run in cli("runs", ws, "--json").json] == ["Three"]
    assert cli("runs", tmp_path / "bin", "--json").json == []


def test_a_replay_skips_failed_attempts_ignores_run_ids_and_is_no_use(ws, cli):
    tape = Tape(ws, "../good.jsonl")
    chat = tape.chat("Weigh it.")
    chat.body["metadata"] = {"user_id": "first"}
    body = json.loads(json.dumps(chat.body)) | {"metadata": {"user_id": "second"}}
    chat.turn(error=ProviderError(529, "overloaded_error", "Busy")).turn("", [("weigh", {})])
    kept = "--out", ws / "replayed.jsonl"
    with Recorder(ws, "http://127.0.0.1:1", "--replay", tape.path, *kept) as recorder:
        assert post(f"{recorder.anthropic}/v1/messages", body)[0] == 200
    assert recorder.process.returncode == 0
    assert [run["cost"] == 0 for run in cli("runs", ws, "--json").json] == [True, False]
    assert cli("runs", ws, "--usage", "--json").json[0]["calls"] == 1
