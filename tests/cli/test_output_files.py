"""A flag that writes a file replaces only a file of ours, and all at once."""

import json
import os
import stat

import pytest

from shelfscope.base.errors import AxError
from shelfscope.base.files import OutputKind, write_output
from tests.helpers import process
from tests.runs.recorded import Tape

WRITERS = {
    "show": ["show", "run.jsonl", "--html"],
    "turn": ["show", "run.jsonl@0", "--html"],
    "context": ["context", "--html"],
    "diff": ["diff", ".", ".", "--html"],
    "baseline": ["check", "--write-baseline"],
}
each_writer = pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
FOREIGN = {
    "CLAUDE.md": "Keep the kiln shut.\n",
    "index.html": "<!doctype html>\n<title>shelfscope</title>\n<p>Our notes on it.",
    "scan.json": '{"version": 2, "findings": [{"rule": "x"}]}',
    "package.json": '{"version": 2, "findings": [], "name": "x"}',
    "app.log": "2026-01-05 10:00:00,000 INFO main: started\n",
}


@pytest.fixture(autouse=True)
def project(ws, monkeypatch):
    ws.skill("skills/mix", "Mix a glaze.", "See [it](gone.md).\n")
    Tape(ws).chat("Go.").turn("Done.")
    monkeypatch.chdir(ws)


@pytest.mark.parametrize("command", [*WRITERS.values(), ["render", "--log"]])
def test_a_file_that_is_not_ours_is_left_alone(ws, cli, command):
    for name, text in FOREIGN.items():
        ws.write(name, text)
    (ws / "link").symlink_to("CLAUDE.md")
    for name in (*FOREIGN, "run.jsonl", "link"):
        before = (ws / name).read_bytes()
        done = cli(*command, name)
        assert (done.status, done.out, (ws / name).read_bytes()) == (2, "", before)
        assert f"{name} exists" in done.err and "new file" in done.err


@each_writer
def test_an_empty_file_and_then_our_own_is_replaced_through_a_link(ws, cli, command):
    target = ws.write("../target", "")
    (ws / "link").symlink_to(target)
    for _ in range(2):
        inode = target.stat().st_ino
        assert cli(*command, "link").status == 0
        assert target.stat().st_size and target.stat().st_ino != inode
    assert (ws / "link").is_symlink()


def test_one_kind_of_ours_does_not_replace_another(cli):
    assert cli("context", "--html", "page").status == 0
    assert cli("check", "--write-baseline", "page").status == 2
    assert cli("render", "--log", "page").status == 2


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("skills", "names a folder"),
        ("new/", "names a folder"),
        ("no/file", "does not exist"),
        ("dangling", "leads nowhere"),
        ("locked", "read-only"),
    ],
)
def test_a_refusal_comes_before_any_work(ws, cli, path, reason):
    (ws / "dangling").symlink_to("nowhere")
    ws.write("locked", "").chmod(0o444)
    misnamed = ws.write("skills/zip/skill.md", "---\nname: zip\ndescription: Zip.\n---\n")
    done = cli("check", "--fix", "--write-baseline", path)
    assert (done.status, reason in done.err, misnamed.exists()) == (2, True, True)
    assert reason in cli("show", "no-such-run", "--html", path).err


def test_two_flags_cannot_share_a_file(ws, cli):
    assert "both name it" in cli("context", "--html", "out", "--log", "./out").err
    assert not (ws / "out").exists()


def test_our_log_is_appended_to(ws):
    assert [process("render", "--log", "debug.log").status for _ in range(2)] == [0, 0]
    assert (ws / "debug.log").read_text().count("on Python") == 2


def test_standard_output_and_a_pipe_are_written_to_and_not_replaced(ws, cli):
    assert cli("context", "--html", "/dev/stdout").out.startswith("<!doctype html>")
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert cli("check", "--write-baseline", "pipe").status == 0
        assert json.loads(reader.read())["findings"]
    assert (ws / "pipe").is_fifo()


@pytest.mark.parametrize(
    "text",
    [
        '{"findings": [{"file": "a", "code": "b", "message": "c"}], "version": 1}',
        '{\n  "version": 2,\n  "findings": [\n<<<<<<< HEAD\n',
    ],
)
def test_an_old_or_conflicted_baseline_is_written_again(ws, cli, text):
    file = ws.write("baseline.json", text)
    assert cli("check", "--write-baseline", file).status == 0
    assert json.loads(file.read_text())["version"] == 2


def test_a_version_1_baseline_says_that_growth_was_not_checked(ws, cli):
    ws.skill("skills/long", "Mix a glaze. " * 200)
    ws.write("old.json", {"version": 1, "findings": []})
    cli("check", "--write-baseline", "new.json")
    assert "has grown" in cli("check", "--baseline", "old.json").err
    assert "has grown" not in cli("check", "--baseline", "new.json").err


def test_a_new_page_is_private_and_survives_a_failed_write(ws, cli, monkeypatch):
    cli("context", "--html", "page.html")
    before, names = (ws / "page.html").read_bytes(), os.listdir()
    assert stat.S_IMODE((ws / "page.html").stat().st_mode) == 0o600

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    assert cli("show", "run.jsonl", "--html", "page.html").status == 2
    assert ((ws / "page.html").read_bytes(), os.listdir()) == (before, names)


def test_a_file_that_appears_during_the_work_is_not_replaced(ws):
    file = ws.write("late", "Mine.")
    with pytest.raises(AxError, match="is not a page"):
        write_output(str(file), b"new", OutputKind("page", lambda path: False))
    assert file.read_text() == "Mine."
