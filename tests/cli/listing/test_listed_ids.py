"""Any id that a listing prints works in the other commands, with no more flags."""

import re
import sys

import pytest

from shelfscope.runs.library.names import short_ids
from tests.helpers import RUN, Folder, jsonl
from tests.proxy.provider import KEY, scripted
from tests.runs.recorded import Tape
from tests.runs.test_show import said, turn


@pytest.fixture(autouse=True)
def in_the_workspace(ws, monkeypatch):
    monkeypatch.chdir(ws)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def elsewhere(tmp_path):
    return Folder(tmp_path / "elsewhere")


def printed_names(done):
    return re.findall(r"^(?!RUN )\S+", done.out, re.MULTILINE)


def log(folder, name, message):
    body = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": message}]}
    folder.write(name, jsonl(body))


def test_a_hosts_run_and_its_sub_agent_are_found_in_another_folder(home, cli):
    folder = ".claude/projects/-other"
    home.write(f"{folder}/{RUN}.jsonl", jsonl(said(1, "Tidy up.", cwd="/other"), turn(2)))
    child = jsonl(said(3, "Search it.", cwd="/other"), turn(4))
    home.write(f"{folder}/{RUN}/subagents/agent-a1b2c3d4e5.jsonl", child)
    assert cli("runs", "--json").json == []
    names = printed_names(cli("runs", "--everywhere", "--all"))
    assert [cli("show", n, "--json").json["about"] for n in names] == ["Tidy up.", "Search it."]
    assert cli("diff", *names, "--json").json["changed"]
    assert cli("replay", names[0]).status == 0


@pytest.mark.parametrize("flags", [[], ["--grep", "mug"]])
def test_a_run_of_a_listed_path_works_in_every_command(elsewhere, cli, monkeypatch, flags):
    Tape(elsewhere).chat("My mug broke.").turn("", [("weigh", {})]).results("2 kg").turn("Done.")
    (name,) = printed_names(cli("runs", elsewhere, *flags))
    # A later listing of another folder does not make it unknown.
    log(Folder(elsewhere.path.parent / "third"), "log.jsonl", "Hello.")
    assert printed_names(cli("runs", "../third")) == ["log"]
    assert cli("show", name, "--json").json["about"] == "My mug broke."
    assert cli("diff", f"{name}@0", f"{name}@1", "--json").json["changed"]
    assert cli("replay", name).status == 0
    seen = []
    with scripted(seen=seen) as url:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        cli("try", "--again", f"{name}@0", "--samples", "1")
        assert "My mug broke." in str(seen[0].body)
        idle = "--", sys.executable, "-c", "print('started')"
        assert "started" in cli("record", "--replay", name, *idle).out
        assert "started" in cli("record", "--fork", f"{name}@0", *idle).out


def test_runs_that_share_an_id_get_names_that_tell_them_apart(elsewhere, cli):
    messages = {"a/mon/log.jsonl": "One.", "b/mon/log.jsonl": "Two.", "b/tue/log.jsonl": "Three."}
    for file, message in messages.items():
        log(elsewhere, file, message)
    names = sorted(printed_names(cli("runs", elsewhere)))
    assert names == ["a/mon/log", "b/mon/log", "b/tue/log"]
    assert sorted(row["name"] for row in cli("runs", elsewhere, "--json").json) == names
    assert [cli("show", name, "--json").json["about"] for name in names] == [*messages.values()]
    assert "[-One-]{+Three+}" in cli("diff", names[0], names[2]).out
    assert "3 runs have this id" in cli("show", "log").err


def test_a_whole_name_elsewhere_comes_before_the_start_of_one_here(ws, elsewhere, cli):
    log(ws, "log-old.jsonl", "Here.")
    log(elsewhere, "log.jsonl", "There.")
    assert cli("show", "log", "--json").json["about"] == "Here."
    cli("runs", elsewhere)
    assert cli("show", "log", "--json").json["about"] == "There."


def test_a_short_id_is_the_start_of_no_other():
    ids = ["aaaaaaaa-0000-4001", "aaaaaaaa-0000-4002", "bbbbbbbb-0000-4000", RUN, "test_refund"]
    assert list(map(short_ids(ids).get, ids)) == [*ids[:2], "bbbbbbbb", RUN[:13], ids[4]]


def test_every_real_run_opens_by_its_printed_name(data, cli):
    rows = cli("runs", data / "runs", "--json").json
    names = printed_names(cli("runs", data / "runs", "--all"))
    assert len(names) == len(rows) > 100
    for name in names[::6]:
        (row,) = [r for r in rows if r["name"] == name] or [
            r for r in rows if r["name"].startswith(name)
        ]
        shown = cli("show", name, "--json").json
        assert (shown["run"], len(shown["turns"])) == (row["run"], row["turns"])
        assert set(row["problems"]) <= {finding["code"] for finding in shown["findings"]}


def test_a_side_request_is_paid_by_the_run_of_its_own_file(elsewhere, cli):
    chat = Tape(elsewhere).chat("Go.").turn("Done.")
    asked = {"role": "user", "content": "A question about tides."}
    title = {"model": "claude-sonnet-4-5", "system": "Give this chat a title.", "messages": [asked]}
    usage = {"input_tokens": 100_000, "output_tokens": 0}
    answer = {"type": "message", "content": [{"type": "text", "text": "Ok."}], "usage": usage}
    main = chat.body | {"messages": [asked]}
    pairs = [{"request": body, "response": answer} for body in (main, title)]
    for day in ("mon", "tue"):
        elsewhere.write(f"logs/{day}/log.jsonl", jsonl(*pairs))
    assert cli("runs", elsewhere / "logs").out.count("$0.60") == 2
    assert cli("show", "mon/log", "--json").json["total"]["cost"] == pytest.approx(0.6)
