"""Commands that write leave links, owners and scratch folders as they should be."""

import os
import subprocess

import pytest

from tests.helpers import SHELFSCOPE, Folder

MARKED = "\ufeff---\nname: {}\ndescription: Does a thing.\n---\n"


def marked(ws, name, file="SKILL.md"):
    return ws.write(f"skills/{name}/{file}", MARKED.format(name))


def is_fixed(file):
    return file.read_bytes().startswith(b"---")


def test_a_repair_that_would_do_harm_is_skipped_and_the_others_are_made(ws, cli):
    linked, hard, read_only = marked(ws, "a", "skill.md"), marked(ws, "b"), marked(ws, "c")
    (ws / "guide.md").symlink_to("skills/a/skill.md")
    os.link(hard, ws / "copy.txt")
    read_only.chmod(0o444)
    plain = marked(ws, "d", "skill.md")
    err = cli("check", ws, "--fix").err
    assert all(why in err for why in ("break the link", "another hard link", "read-only"))
    assert (ws / "guide.md").exists() and is_fixed(linked) and is_fixed(plain.with_name("SKILL.md"))
    assert not is_fixed(hard) and not is_fixed(read_only)


def test_one_folder_that_cannot_be_written_stops_no_other_repair(ws, cli, monkeypatch):
    locked, other, replace = marked(ws, "a"), marked(ws, "b"), os.replace

    def refuse(source, target):
        if target == str(locked):
            raise PermissionError(13, "Permission denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", refuse)
    assert "Permission denied" in cli("check", ws, "--fix").err
    assert is_fixed(other) and os.listdir(locked.parent) == ["SKILL.md"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write another user's file")
def test_the_owner_and_the_mode_are_kept(ws, cli):
    file = marked(ws, "a")
    os.chown(file, 1234, 1234)
    os.utime(file, (5, 5))
    file.chmod(0o600)
    cli("check", ws, "--fix")
    now = file.stat()
    assert is_fixed(file) and (now.st_uid, now.st_mode & 0o777) == (1234, 0o600)
    assert now.st_mtime > 5


@pytest.mark.parametrize("was_a_link", [False, True])
def test_a_folder_that_was_a_file_or_a_link_has_an_empty_old_side(ws, tmp_path, cli, was_a_link):
    outside = Folder(tmp_path / "outside")
    (ws / "w").symlink_to(outside) if was_a_link else ws.write("w", "text")
    for command in ("init", "add .", "commit -m first"):
        ws.git(*command.split())
    (ws / "w").unlink()
    ws.skill("w/skills/new")
    found = cli("diff", "--git", "HEAD", ws / "w/skills", "--json").json
    assert [(row["name"], row["old"]) for row in found["standings"]] == [("new", None)]
    assert os.listdir(outside) == []


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")
def test_a_full_disk_under_the_output_is_named(ws):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*SHELFSCOPE, "render", ws], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode and b"No space left" in done.stderr and b"Traceback" not in done.stderr
