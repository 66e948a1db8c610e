"""A recording remembers its sources, so that later edits can be told and applied."""

import json
import os
import time
from pathlib import Path

import msgspec
import pytest

from shelfscope.analysis.edits import tracer
from shelfscope.analysis.edits.edited_turn import edited_turn
from shelfscope.analysis.edits.old_sources import sources_of_run
from shelfscope.analysis.edits.program_files import program_files
from shelfscope.analysis.edits.remember_sources import RememberSources, stored_command
from shelfscope.base.redaction import HIDDEN
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.request import Block, Request
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.sources.file_cache import FileCache
from tests.runs.recorded import Tape, read

RULES = (
    "You are the assistant of a pottery shop.\n"
    "If an order is damaged, close it out within 30 days.\n"
    "Never promise a date for a delivery.\n"
)
FIXED = RULES.replace("close it out", "replace it")
AGENT = '''import helpers
UNSENT = "The glaze is made of moonlight and salt."
def weigh():
    """Weigh a pot on the scales of the shop."""
    return helpers.grams(open("rules.md"))
'''
WEIGH = {
    "name": "weigh",
    "description": "Weigh a pot on the scales of the shop.",
    "input_schema": {"type": "object"},
}
COMMAND = ["python", "agent.py"]


def env(folder):
    return HostEnvironment(str(folder), FileCache())


@pytest.fixture
def shop(tmp_path):
    return make_shop(tmp_path)


def make_shop(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    (folder / "rules.md").write_text(RULES)
    (folder / "agent.py").write_text(AGENT)
    (folder / "helpers.py").write_text("def grams(pot):\n    return 1\n")
    return folder


def record(folder, talk=None, is_redacted=False):
    """Record what `talk` says through a tape, or else one turn. Return the runs."""
    tape = Tape(folder)
    if is_redacted:
        tape.writer = RecordingWriter(str(folder), "agent.py", Answerer.PROVIDER, tape.path)
    tape.clock = time.time() * 1000
    with tape.writer, RememberSources(tape.writer, env(folder), COMMAND):
        if talk:
            talk(tape)
        else:
            tape.chat("My mug broke", RULES + "Time: 12:00:01", [WEIGH]).turn("Sorry.")
    return read(tape.path)


@pytest.mark.parametrize("is_redacted", [False, True])
def test_edits_are_applied_with_no_git_and_no_search(shop, monkeypatch, is_redacted):
    (run,) = record(shop, is_redacted=is_redacted)
    assert edited_turn(run, 0, env(shop)).edits == []
    (shop / "rules.md").write_text(FIXED)
    (shop / "helpers.py").write_text("def grams(pot):\n    return 2\n")
    monkeypatch.setattr(os, "scandir", None)
    found = edited_turn(run, 0, env(shop))
    monkeypatch.undo()
    assert found.body["system"] == FIXED + "Time: 12:00:01"
    assert [e[:3] for e in found.edits] == [("helpers.py", 2, False), ("rules.md", 2, True)]
    assert found.command == COMMAND
    assert found.fork_command.endswith("@0 -- python agent.py")
    assert found.note == "The recording remembers what its sources were."


def test_a_moved_project_still_has_its_edits(shop, tmp_path):
    record(shop)
    moved = shop.rename(tmp_path / "moved")
    (moved / "rules.md").write_text(FIXED)
    (run,) = read(moved / "run.jsonl")
    assert [e[:3] for e in edited_turn(run, 0, env(moved)).edits] == [("rules.md", 2, True)]


def test_a_shared_recording_has_no_secret_and_no_text_that_was_not_sent(shop):
    key = "sk-ant-api03-" + "Zq8xWv3Lp0" * 9
    system = f"{RULES}The key of the shop is {key} and no other.\n"
    (shop / "rules.md").write_text(system)
    (run,) = record(shop, lambda tape: tape.chat("Hi", system, [WEIGH]).turn("Hi"), True)
    written = Path(run.file).read_text()
    assert "helpers.py" in written
    assert not [word for word in (key, "moonlight", "grams") if word in written]


def test_the_command_is_kept_without_secrets():
    command = ["agent", "--api-key", "q8Zx7Lp0Wv3a", "--user", "7", "tok-3141592653", "-c", "x()"]
    variables = {"SHOP_TOKEN": "tok-3141592653"}
    kept = ["agent", "--api-key", HIDDEN, "--user", "7", HIDDEN, "-c"]
    assert stored_command(command, variables, is_shared=False) == [*kept, "x()"]
    assert stored_command(command, variables, is_shared=True) == [*kept, HIDDEN]


@pytest.mark.parametrize("damage", [lambda line: line[:40], lambda line: '{"sources":{"texts":7}}'])
def test_a_damaged_sources_line_costs_no_turn(shop, damage):
    path = Path(record(shop)[0].file)
    lines = path.read_text().splitlines()
    path.write_text("".join((damage(x) if '"traces"' in x else x) + "\n" for x in lines))
    (run,) = read(path)
    assert (len(run.turns), run.is_partial) == (1, False)
    assert "does not remember" in edited_turn(run, 0, env(shop), with_git=False).note


def test_an_export_has_only_its_own_runs_sources(shop):
    other = "You sell kilns to potters in the north of the country.\n"
    (shop / "kilns.md").write_text(other)

    def talk(tape):
        tape.chat("My mug broke", RULES).turn("Sorry.")
        tape.chat("How hot is it?", other).turn("Hot.")
        tape.chat("The glaze is made of moonlight and salt.", other).turn("Is it?")

    first, *_ = record(shop, talk)
    assert "moonlight" in json.dumps(first.sources_at(first.turns[0]).texts)
    line = msgspec.json.encode(sources_of_run(first)).decode()
    assert "close it out" in line
    assert "kilns" not in line and "moonlight" not in line


def traced(shop, monkeypatch):
    """A tracer, and a function that gives it a system prompt and returns what it learns."""
    own, searches = tracer.Tracer(env(shop), COMMAND, time.time() * 1000), []
    search = tracer.trace_request
    monkeypatch.setattr(tracer, "trace_request", lambda *a: searches.append(a) or search(*a))

    def send(system):
        own.add(Request((Block("system", system),)), "", time.time() * 1000 + 50)
        while own.has_work:
            own.trace_some()
        return own.take_new()

    return send, searches


def test_a_clock_and_an_id_cost_no_search_and_no_line(shop, monkeypatch):
    send, searches = traced(shop, monkeypatch)
    lines = [send(f"Time: 12:{n}, id a{n}f-bc\n{RULES}") for n in range(50)]
    assert len(searches) == 1
    assert {msgspec.json.encode(line) for line in lines[1:]} == {b"{}"}


def test_a_file_that_is_edited_gets_a_version_once_the_agent_sends_it(shop, monkeypatch):
    send, _ = traced(shop, monkeypatch)
    send(f"Time: 1\n{RULES}")
    (shop / "rules.md").write_text(RULES.replace("30", "60"))
    os.utime(shop / "rules.md", (1, 1))
    assert not send(f"Time: 2\n{RULES}").traces
    (trace,) = send(f"Time: 3\n{RULES}".replace("30", "60")).traces
    assert trace.since_ms > 0


def test_each_turn_has_the_version_of_its_time(shop):
    longer = RULES.replace("30", "60")

    def talk(tape):
        chat = tape.chat("My mug broke", RULES).turn("Sorry.")
        deadline = time.monotonic() + 30
        while '"traces"' not in Path(tape.path).read_text() and time.monotonic() < deadline:
            time.sleep(0.02)
        (shop / "rules.md").write_text(longer)
        chat.body["system"] = longer
        chat.say("And now?").turn("Sorry.")

    (run,) = record(shop, talk)
    before, after = (edited_turn(run, turn, env(shop)) for turn in (0, 1))
    assert (before.body["system"], len(before.edits), after.edits) == (longer, 1, [])


def test_a_file_that_the_program_writes_is_no_edit(shop):
    (shop / "agent.py").write_text(AGENT + 'open("state.json", "w")\n')
    (shop / "state.json").write_text("{}")

    def talk(tape):
        tape.chat("My mug broke", RULES).turn("Sorry.")
        os.utime(shop / "state.json", (time.time() + 1,) * 2)

    (run,) = record(shop, talk)
    (shop / "state.json").write_text('{"turns": 1}')
    assert edited_turn(run, 0, env(shop)).edits == []


def test_a_programs_files_are_found_through_its_imports(tmp_path):
    files = {
        "shop/__main__.py": "import os\nfrom . import tools\n",
        "shop/tools.py": "from shop.db import (\n    orders as o,\n)\nload('system.j2')\n",
        "shop/db/orders.py": "",
        "prompts/system.j2": "Hello",
        "web.ts": "import { x } from './lib/x.js'\n",
        "lib/x.ts": "",
        "unused.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    paths = [str(tmp_path / name) for name in files]
    assert program_files(["python", "-m", "shop"], str(tmp_path)) == paths[:4]
    assert program_files(["npx", "tsx", "web.ts"], str(tmp_path)) == paths[4:6]
