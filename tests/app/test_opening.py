import signal
import sys
import termios
import tty

import pyte
import pytest

from tests.app.driver import opening
from tests.app.terminal import on_a_terminal


def test_the_content_comes_before_textual_and_is_never_wiped(ws, tmp_path):
    ws.skill("review", "Checks a change.")
    with on_a_terminal(tmp_path, ws) as terminal:
        terminal.sees("- skill review: Checks a change", "last edit: none yet")
        picture_end = len(terminal.written)
        terminal.let_go()
        terminal.sees("1 Resident", "C copy")
        screen = pyte.Screen(120, 30)
        stream = pyte.ByteStream(screen)
        stream.feed(terminal.written[:picture_end])
        for at in range(picture_end, len(terminal.written), 1000):
            stream.feed(terminal.written[at : at + 1000])
            assert any("- skill review: Checks a change" in line for line in screen.display)
        assert terminal.written.count(b"\x1b[?1049h") == 1
        terminal.type("q")
        assert terminal.exit_status() == 0 and terminal.is_as_it_was()


def test_with_no_path_the_first_screen_is_already_the_hosts(ws, tmp_path):
    ws.skill(".claude/skills/review", "Checks a change.")
    with on_a_terminal(tmp_path, cwd=ws) as terminal:
        terminal.sees("what Claude Code tells its model", "- review: Checks a change.")
        terminal.let_go()
        terminal.sees("[Claude Code", "a ask")
        assert b"sent each turn" not in terminal.written


@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        ("j", "╭─ skill second "),
        ("\x1b[B", "╭─ skill second "),
        ("/seco\r", "Catalog 1 of 5"),
        ("j3", "╭─ skill second "),
        ("3second", 'by the path "second"'),
        ("o", "[Claude Code"),
        ("?", "Tab moves the focus"),
    ],
)
def test_keys_typed_at_the_picture_are_not_echoed_and_take_effect(ws, tmp_path, keys, shown):
    ws.skill("first")
    ws.skill("second")
    with on_a_terminal(tmp_path, ws) as terminal:
        terminal.sees("last edit: none yet")
        assert not terminal.modes[tty.LFLAG] & termios.ECHO
        terminal.type(keys)
        terminal.let_go()
        terminal.sees(shown)


@pytest.mark.parametrize("size", [(80, 24), (120, 30)])
@pytest.mark.parametrize(
    ("early", "late", "shown"),
    [
        ("/sec", "ond x", "Catalog 0 of 5"),
        ("/second\r", "\x1b", "Catalog 5"),
        ("3sec", "ond", 'by the path "second"'),
    ],
)
def test_typing_begun_at_the_picture_goes_on_in_the_app(ws, tmp_path, size, early, late, shown):
    ws.skill("first")
    ws.skill("second")
    with on_a_terminal(tmp_path, ws, size=size) as terminal:
        terminal.sees("last edit: none yet")
        terminal.type(early)
        terminal.let_go()
        terminal.sees("[Catalog", " sec")
        terminal.type(late)
        terminal.sees(shown, "second")
        assert "[Catalog" in terminal.screen


def test_text_pasted_at_the_picture_is_not_taken_for_keys(ws, tmp_path):
    with on_a_terminal(tmp_path, ws) as terminal:
        terminal.sees("last edit: none yet")
        assert b"\x1b[?2004h" in terminal.written
        terminal.type("\x1b[200~quit\x1b[201~?")
        terminal.let_go()
        terminal.sees("Tab moves the focus")


@pytest.mark.parametrize("keys", ["q", "q2/", "2q", "oq"])
def test_quitting_at_once_is_clean(ws, tmp_path, keys):
    with on_a_terminal(tmp_path, ws) as terminal:
        terminal.sees("last edit: none yet")
        terminal.type(keys)
        terminal.let_go()
        assert terminal.exit_status() == 0 and terminal.is_as_it_was()
        assert b"Traceback" not in terminal.written


def test_a_hang_up_ends_the_app_even_if_leaving_is_stuck(ws, tmp_path):
    slow = ws.skill("review")
    with on_a_terminal(tmp_path, ws, held_at=slow) as terminal:
        terminal.sees("reading…")
        terminal.process.send_signal(signal.SIGHUP)
        assert terminal.exit_status() == -signal.SIGALRM


def test_a_save_made_under_the_picture_is_seen(ws, tmp_path):
    ws.skill("review", "Before.")
    with on_a_terminal(tmp_path, ws) as terminal:
        terminal.sees("- skill review: Before")
        ws.skill("review", "After all.")
        terminal.let_go()
        terminal.sees("- skill review: After all")


@pytest.mark.parametrize(("way", "status"), [("ctrl+c", 130), ("SIGTERM", 143)])
def test_leaving_at_the_picture_restores_the_terminal(ws, tmp_path, way, status):
    with on_a_terminal(tmp_path, ws) as terminal:
        terminal.sees("last edit: none yet")
        terminal.type("for the app\r\x1a")
        if way == "ctrl+c":
            terminal.type("\x03")
        else:
            terminal.process.send_signal(signal.SIGTERM)
        assert terminal.exit_status() == status and terminal.is_as_it_was()
        assert b"Traceback" not in terminal.written


def test_an_option_that_cannot_be_met_is_told_on_the_usual_screen(ws, tmp_path):
    with on_a_terminal(tmp_path, ws, "--mode", "nope") as terminal:
        assert terminal.exit_status() == 2 and terminal.is_as_it_was()
        assert b"nope" in terminal.written.rpartition(b"\x1b[?1049l")[2]


def test_the_editor_gets_the_terminals_usual_modes(ws, tmp_path, monkeypatch):
    ws.skill("review")
    editor = tmp_path / "editor.py"
    editor.write_text("input('editing')")
    monkeypatch.setenv("EDITOR", f"{sys.executable} {editor}")
    with on_a_terminal(tmp_path, ws) as terminal:
        terminal.let_go()
        terminal.sees("e edit")
        terminal.type("e")
        terminal.sees("editing")
        assert terminal.is_as_it_was()
        terminal.type("\n")
        terminal.until(lambda: terminal.written.count(b"\x1b[?1049h") == 2)


def test_a_key_is_answered_while_a_slow_folder_is_still_read(ws, tmp_path):
    ws.skill(".claude/skills/review", "Checks a change.")
    slow = ws / ".claude/skills/review/SKILL.md"
    with on_a_terminal(tmp_path, cwd=ws, held_at=slow) as terminal:
        terminal.sees("reading…")
        terminal.type("?")
        terminal.sees("Tab moves the focus")
        terminal.type("q")
        terminal.let_go()
        terminal.sees("[Claude Code", "- review: Checks a change.")


@pytest.mark.parametrize("size", [(20, 5), (120, 30)])
def test_where_there_is_no_picture_the_app_still_opens(ws, tmp_path, size):
    ws.config("[catalog" if size[0] > 20 else "")
    with on_a_terminal(tmp_path, ws, size=size) as terminal:
        terminal.let_go()
        terminal.sees("bad configuration" if size[0] > 20 else "watching", "q quit")


async def test_a_first_reading_that_fails_is_told_and_the_next_save_is_read(ws, monkeypatch):
    ws.skill("review")
    with monkeypatch.context() as patch:
        patch.setattr("shelfscope.live.workspace.assemble", lambda *_: 1 / 0)
        async with opening(ws) as ui:
            await ui.sees("shelfscope failed to read the files")
            patch.undo()
            ws.skill("review", "After the fault.")
            await ui.sees("- skill review: After the fault")
