"""An export holds one run, with nothing of another conversation, and reads back as that run."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from shelfscope.analysis.edits.edited_turn import edited_turn
from shelfscope.analysis.export import export_run
from shelfscope.analysis.runs.turn_context import TurnContexts
from shelfscope.base.errors import AxError
from shelfscope.base.redaction import HIDDEN
from shelfscope.cli.main import main
from shelfscope.prompts.response import reply
from shelfscope.runs.exchange import Exchange
from shelfscope.runs.library import RunLibrary, Scope
from shelfscope.runs.model import RunContents
from tests.runs.recorded import Tape, read
from tests.runs.test_remembered_sources import FIXED, RULES, WEIGH, env, make_shop, record

KEY = "sk-ant-api03-" + "Zq8xK2mP7vLw4Rt9" * 5
TASK = "Look up the glaze for the blue mug"


def exported(run, folder, **more):
    export_run(run, str(folder / "out.jsonl"), str(folder), **more)
    return read(folder / "out.jsonl")


def all_text(runs):
    stored = [run.exchange_at(turn) for run in runs for turn in run.turns]
    stored += runs[0].contents.other_exchanges()
    return b"".join(each.raw_request() + each.raw_response() for each in stored).decode()


def embed(tape, text):
    tape.clock += 1000
    exchange = Exchange(time_ms=tape.clock, path="/v1/embeddings", status=200)
    tape.writer.add(exchange, json.dumps({"model": "e", "input": text}).encode(), b"{}")


@pytest.fixture
def shop(tmp_path):
    tape = Tape(tmp_path)
    embed(tape, "Ada's teapot leaks")
    tape.chat("Ada's teapot leaks").turn("Sorry, Ada.")
    embed(tape, "Ada's private profile")
    embed(tape, "Bo's mug broke")
    chat = tape.chat("Bo's mug broke").turn(calls=[("weigh", {"task": TASK})])
    tape.chat(TASK, system="You research.").turn("It is a cobalt glaze.")
    embed(tape, "a query that the tool made up")
    chat.results(f"It is a cobalt glaze. {KEY}").turn("A new mug is coming.")
    return Path(tape.path)


def test_it_holds_the_run_its_sub_agent_and_its_own_embeddings(shop, tmp_path):
    _, run, child = read(shop)
    copies = exported(run, tmp_path)
    assert [(r.id, r.parent, len(r.turns)) for r in copies] == [
        (run.id, None, 2),
        (child.id, run.id, 1),
    ]
    others = [each.body().value["input"] for each in copies[0].contents.other_exchanges()]
    assert others == ["Bo's mug broke", "a query that the tool made up"]
    assert "Ada" not in all_text(copies)
    assert str(tmp_path) not in (tmp_path / "out.jsonl").read_text()


def test_it_is_scrubbed_unless_asked_not_to(shop, tmp_path):
    run = read(shop)[1]
    assert KEY not in all_text(exported(run, tmp_path))
    assert KEY in all_text(exported(run, tmp_path, is_redacted=False))


def test_it_is_listed_once_and_the_original_is_kept(shop, tmp_path):
    exported(read(shop)[1], tmp_path)
    for name in ("a.jsonl", "z.jsonl"):
        files = [str(shop), str(shutil.copy(tmp_path / "out.jsonl", tmp_path / name))]
        assert [run.file for run in RunLibrary().listing(Scope(files=files))] == [str(shop)] * 3


def test_only_an_earlier_export_is_written_over(shop, tmp_path):
    run = read(shop)[1]
    other = Path(shutil.copy(shop, tmp_path / "other.jsonl"))
    copy = exported(run, tmp_path)[0]
    for source, target in ((run, other), (run, shop), (copy, Path(copy.file))):
        before = target.read_bytes()
        with pytest.raises(AxError):
            export_run(source, str(target), str(tmp_path))
        assert target.read_bytes() == before


def test_a_fork_keeps_its_id_and_the_turns_that_led_to_it(tmp_path):
    tape = Tape(tmp_path)
    chat = tape.chat("Hello").turn("First answer")
    shared = list(chat.body["messages"])
    chat.say("Abandoned question").turn("Second answer").say("More").turn("Third answer")
    chat.body["messages"] = shared
    chat.say("Better question").turn("Better answer")
    parent, fork = read(tape.path)
    (copy,) = exported(fork, tmp_path)
    assert (copy.id, copy.parent, copy.forked_at, len(copy.turns)) == (fork.id, parent.id, 1, 1)
    assert len(copy.contents.other_exchanges()) == 1
    assert "Abandoned" not in all_text([copy])
    assert [run.id for run in exported(parent, tmp_path)] == [parent.id]


def test_a_turn_of_a_chain_keeps_what_the_provider_held(tmp_path):
    tape, previous = Tape(tmp_path), {}
    for words in ("one", "two", "three"):
        answer = tape.add({"model": "m", "input": words} | previous, reply("ok"), "/v1/responses")
        previous = {"previous_response_id": answer.id}
    (copy,) = exported(read(tape.path)[0], tmp_path, turn=1)
    (recorded,) = copy.requests(copy.turns)
    assert [block.text for block in recorded.request.blocks] == ["one", "ok", "two"]
    assert "three" not in all_text([copy])


@pytest.mark.parametrize("has_response", [True, False])
def test_a_log_keeps_its_id_and_its_steps(tmp_path, has_response):
    said = [("user", "Hi"), ("assistant", "Hello"), ("user", "Bye")]
    record = {"request": {"model": "m", "messages": [{"role": r, "content": c} for r, c in said]}}
    if has_response:
        choice = {"message": {"role": "assistant", "content": "Goodbye"}, "finish_reason": "stop"}
        record["response"] = {"choices": [choice]}
    (tmp_path / "log.jsonl").write_text(json.dumps(record) + "\n")
    (run,) = read(tmp_path / "log.jsonl")
    (copy,) = exported(run, tmp_path)
    assert copy.id == "log"
    assert [(e.kind, e.text) for e in copy.events] == [(e.kind, e.text) for e in run.events]
    assert len(RunLibrary().listing(Scope(files=[run.file, copy.file]))) == 1


def test_a_recording_of_format_1(tmp_path):
    run = read(Path(__file__).parents[1] / "data" / "recording-v1.jsonl")[0]
    copy = exported(run, tmp_path)[0]
    assert (copy.id, copy.tokens, len(copy.calls)) == (run.id, run.tokens, len(run.calls))


def test_a_scrubbed_export_takes_edits_in_another_clone(tmp_path):
    project = make_shop(tmp_path)

    def talk(tape):
        tape.chat("My mug broke", f"Key: {KEY}\n{RULES}", [WEIGH]).turn("Sorry.")

    (run,) = record(project, talk)
    export_run(run, str(project / "bug.jsonl"), str(project))
    clone = shutil.copytree(project, tmp_path / "clone")
    (clone / "rules.md").write_text(FIXED)
    (copy,) = read(project / "bug.jsonl")
    edited = edited_turn(copy, 0, env(clone), with_git=False)
    assert edited.is_remembered and edited.command is None
    assert edited.body["system"] == f"Key: {HIDDEN}\n{FIXED}"
    (context,) = TurnContexts(copy, env(clone)).whole([0])
    traced = [part.text for part in context.parts if part.source == str(clone / "rules.md")]
    assert "".join(traced).strip() == RULES.strip()


def test_the_command_prints_nothing_and_refuses_a_transcript(shop, tmp_path, capsys):
    out = tmp_path / "out.jsonl"
    assert main(["show", str(shop), "--export", str(out)]) == 0
    assert capsys.readouterr().out == "" and len(read(out)) == 2
    without_exchanges = dataclasses.replace(read(shop)[0], contents=RunContents())
    with pytest.raises(AxError, match="does not hold the requests"):
        exported(without_exchanges, tmp_path)
