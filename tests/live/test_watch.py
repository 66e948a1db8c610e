import contextlib
import os
import shutil
import sys
import tempfile
import threading
import time

import pytest
import watchfiles
from hypothesis import given, settings
from hypothesis import strategies as st

from shelfscope import load
from shelfscope.live.workspace import BuildResult, LiveWorkspace
from shelfscope.sources.skills import reader as skills
from shelfscope.sources.snapshot import Options
from tests.helpers import Folder, eventually, tool


class ServerListing:
    def __init__(self, ws):
        self.ws, self.built = ws, BuildResult()
        self.crashes = []
        self.workspace = LiveWorkspace((str(ws),), Options(), None)

    def follow(self):
        try:
            for built in self.workspace.rebuilds():
                self.built = built
        except Exception as error:
            self.crashes.append(error)

    def catches_up(self):
        fresh = load(self.ws)
        eventually(lambda: self.crashes or (self.built.snapshot == fresh and not self.built.broken))
        assert not self.crashes
        return self.built.snapshot.catalog.render() == fresh.catalog.render()


@contextlib.contextmanager
def watching(ws):
    live = ServerListing(ws)
    threading.Thread(target=live.follow).start()
    try:
        assert live.catches_up()
        yield live
    finally:
        live.workspace.close()


def atomic_save(ws, name, text):
    ws.write(f"{name}.tmp", text).replace(ws / name)


def remake(ws):
    shutil.rmtree(ws)
    ws.path.mkdir()


names, texts = st.sampled_from("abc"), st.sampled_from(["One", "Two", "x: y", ""])
EDITS = {
    "skill": lambda ws, name, text: ws.skill(f"shelf/{name}", text),
    "atomic": lambda ws, name, text: atomic_save(ws, f"shelf/{name}/SKILL.md", f"# {text}"),
    "manifest": lambda ws, name, text: ws.write(f"tools/{name}.json", [tool(name, text)]),
    "delete": lambda ws, name, text: shutil.rmtree(ws / f"shelf/{name}"),
    "unlink": lambda ws, name, text: (ws / f"tools/{name}.json").unlink(),
    "rename": lambda ws, name, text: (ws / f"shelf/{name}").rename(ws / "shelf/c"),
    "move": lambda ws, name, text: (ws / "shelf").rename(ws / name),
    "link": lambda ws, name, text: (ws / f"link-{name}").symlink_to(f"shelf/{name}"),
    "config": lambda ws, name, text: ws.config(
        f"reading_room = ['{name}']\n[[shelf]]\npath = 'shelf'"
    ),
    "remake": lambda ws, name, text: remake(ws),
}


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.sampled_from(list(EDITS)), names, texts, st.booleans()),
        min_size=3,
        max_size=10,
    )
)
def test_after_any_edits_the_live_snapshot_equals_a_fresh_load(edits):
    with tempfile.TemporaryDirectory() as scratch, watching(Folder(f"{scratch}/ws")) as live:
        for edit, name, text, wait in edits:
            with contextlib.suppress(OSError):
                EDITS[edit](live.ws, name, text)
            assert not wait or live.catches_up()
        assert live.catches_up()


def test_only_the_changed_file_is_read_again(ws, monkeypatch):
    for n in range(20):
        ws.skill(f"s{n}")
    # A file that is read in the instant of its writing is read once more, to be sure of it.
    time.sleep(0.05)
    with watching(ws) as live:
        read, real = [], skills.read_bytes
        monkeypatch.setattr(
            skills, "read_bytes", lambda path, limit: read.append(path) or real(path, limit)
        )
        atomic_save(ws, "s7/SKILL.md", "# Changed")
        eventually(lambda: live.built.change)
        assert set(read) == {str(ws / "s7/SKILL.md")}


def test_it_survives_a_checkout_of_hundreds_of_files(ws):
    ws.git("init")
    for version in range(2):
        for n in range(version * 100, version * 100 + 300):
            ws.skill(f"s{n}", f"Version {version}")
        ws.git("add", ".")
        ws.git("commit", "-m", "x")
    with watching(ws) as live:
        ws.git("checkout", "HEAD~")
        assert live.catches_up()
        assert len(live.built.snapshot.catalog.skill_pins()) == 300


def test_it_sees_late_shelves_new_links_and_edits_behind_them(ws, tmp_path):
    far = Folder(tmp_path / "far")
    ws.config(f"[[shelf]]\npath = '{tmp_path}/not/yet'\n[[shelf]]\npath = '.'")
    with watching(ws) as live:
        (ws / "file").mkdir()
        for step in (
            lambda: Folder(tmp_path / "not/yet").skill("late"),
            lambda: (ws / "folder").symlink_to(far / "folder"),
            lambda: far.skill("folder"),
            lambda: (ws / "file/SKILL.md").symlink_to(far.skill("file")),
            lambda: atomic_save(far, "file/SKILL.md", "# Edited"),
            lambda: far.skill("folder", "Edited"),
        ):
            step()
            assert live.catches_up()
        assert live.built.snapshot.catalog.render().count("Edited") == 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_it_survives_a_name_that_is_not_utf8(ws):
    with watching(ws) as live:
        ws.write(os.fsdecode(b"caf\xe9/SKILL.md"), "# Coffee")
        assert live.catches_up()
        ws.skill("after")
        assert live.catches_up()
        assert [f.code for f in live.built.snapshot.findings] == ["bad-name"]


def test_past_the_inotify_limit_it_polls_and_says_so(ws, monkeypatch):
    def exhausted(*args, **options):
        raise OSError("OS file watch limit reached. about []")

    monkeypatch.setattr(watchfiles, "watch", exhausted)
    with watching(ws) as live:
        ws.skill("new")
        assert live.catches_up()
        assert "inotify" in eventually(lambda: live.built.degraded)


def test_on_a_drive_that_raises_no_events_it_still_sees_every_edit(ws, monkeypatch):
    def deaf(*folders, stop_event, **options):
        while not stop_event.wait(0.05):
            yield set()

    monkeypatch.setattr(watchfiles, "watch", deaf)
    for n in range(200):
        ws.skill(f"s{n}")
    with watching(ws) as live:
        for name in ("s199", "s0", "new", "s100"):
            ws.skill(name, "Edited")
            assert live.catches_up()


def test_mending_the_syntax_of_the_configuration_is_noticed_by_itself(ws):
    ws.config("")
    with watching(ws) as live:
        for line in (1, 2):
            ws.config("\n" * (line - 1) + "x = =")
            eventually(lambda at=f"toml:{line}": at in str(live.built.broken))
        ws.config("[catalog]\nceiling = 2000")
        assert live.catches_up()


def test_a_broken_configuration_keeps_the_last_good_snapshot(ws):
    ws.skill("s")
    with watching(ws) as live:
        atomic_save(ws, "shelfscope.toml", "[catalog")
        eventually(lambda: live.built.broken)
        assert "skill s" in live.built.snapshot.catalog.render()
        ws.skill("meanwhile")
        ws.config("")
        assert live.catches_up()
