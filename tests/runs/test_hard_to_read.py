"""Records that are compressed, locked, damaged or not yet written."""

import contextlib
import shutil
import sqlite3
import sys

from shelfscope.hosts.codex.rollout_folder import started_in
from shelfscope.hosts.gemini_cli.start import _mirror
from tests.helpers import jsonl

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEADER = {"type": "session_meta", "payload": {"id": "one", "cwd": "/shop", "cli_version": "1"}}
TABLES = """
CREATE TABLE session (id, parent_id, directory, title, time_created, time_updated);
CREATE TABLE message (id, session_id, time_created, time_updated, data);
CREATE TABLE part (id, message_id, session_id, time_updated, data);
INSERT INTO session VALUES
  ('good', NULL, '/shop', 'Fine', 1, 1),
  (NULL, NULL, '/shop', '', 1, 1), ('b', x'ff', '', '', 1, 1);
"""


def header(ws):
    return ws.write("header.txt", jsonl(HEADER)).read_bytes()


def test_lines_are_counted_through_blank_ones(ws, cli):
    file = ws.write("r.jsonl.zst", zstd.compress(header(ws) + b"\n \r\n" * 500_000 + b" oops\n"))
    assert "r.jsonl.zst:1000002: warning bad-line" in cli("runs", file).err


def test_a_file_that_expands_without_end_is_cut_and_its_start_is_kept(ws, cli):
    file = ws.write("r.jsonl.zst", zstd.compress(header(ws) + b"\n" * 100_000_000))
    done = cli("runs", file, "--json")
    assert "over 200 times its size" in done.err and [row["run"] for row in done.json] == ["one"]


def test_a_rollout_that_was_empty_is_looked_at_again(ws):
    file = str(ws.write("rollout-1.jsonl", ""))
    assert started_in(file) is None
    ws.write("rollout-1.jsonl", header(ws))
    assert started_in(file) == "/shop"


def test_opencodes_bad_rows_and_a_lock_are_named(ws, cli):
    with contextlib.closing(sqlite3.connect(ws / "opencode.db")) as db:
        db.executescript(TABLES)
        done = cli("runs", ws / "opencode.db", "--json")
        assert [row["run"] for row in done.json] == ["good"] and done.err.count("not text") == 2
        db.execute("BEGIN EXCLUSIVE")
        assert "another program has locked it" in cli("runs", ws / "opencode.db").err


def test_an_unreadable_file_in_geminis_home_is_skipped_and_named(ws, tmp_path, monkeypatch):
    secret, copy = ws.write("theirs.json", "{}"), shutil.copyfile
    ws.write("mine.json", "{}")

    def refuse(source, target):
        if source == str(secret):
            raise PermissionError
        copy(source, target)

    monkeypatch.setattr(shutil, "copyfile", refuse)
    (note,) = _mirror(str(ws), str(tmp_path / "copy"), ())
    assert str(secret) in note and (tmp_path / "copy/mine.json").exists()
