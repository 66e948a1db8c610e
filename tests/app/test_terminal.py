import signal
import sys
import termios
import tty

import pytest

from tests.app.driver import opening
from tests.app.terminal import on_a_terminal


def test_with_no_path_the_first_screen_is_already_the_hosts(ws, tmp_path):
    ws.skill(".claude/skills/review", "Checks a change.")
    with on_a_terminal(tmp_path, cwd=ws) as terminal:
        terminal.sees("what Claude Code tells its model", "- review: Checks a change.")
        terminal.sees("[Claude Code", "a ask")
        assert b"sent each turn" not in terminal.written


@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        ("j", "╭─ skill second "),
        ("\x1b[B", "╭─ skill second "),
        ("/seco\r", "Catalog: 1 of 5"),
        ("j3", "╭─ skill second "),
        ("3second", 'by the path "second"'),
        ("o", "[Claude Code"),
        ("?", "Tab moves the focus"),
    ],
)
def test_keys_that_arrive_together_are_not_echoed_and_take_effect(ws, tmp_path, keys, shown):
    ws.skill("first")
    ws.skill("second")
    with on_a_terminal(tmp_path, ws) as terminal:
        terminal.sees("last edit: none yet")
        assert not terminal.modes[tty.LFLAG] & termios.ECHO
        terminal.type(keys)
        terminal.sees(shown)


def test_pasted_text_is_not_taken_for_keys(ws, tmp_path):
    with on_a_terminal(tmp_path, ws) as terminal:
        terminal.sees("last edit: none yet")
        assert b"\x1b[?2004h" in terminal.written
        terminal.type("\x1b[200~quit\x1b[201~?")
        terminal.sees("Tab moves the focus")


@pytest.mark.parametrize("keys", ["q", "q2/", "2q", "oq"])
def test_quitting_at_once_is_clean(ws, tmp_path, keys):
    with on_a_terminal(tmp_path, ws) as terminal:
        terminal.sees("last edit: none yet")
        terminal.type(keys)
        assert terminal.exit_status() == 0 and terminal.is_as_it_was()
        assert b"Traceback" not in terminal.written


def test_a_hang_up_ends_the_app_even_if_leaving_is_stuck(ws, tmp_path):
    slow = ws.skill("review")
    with on_a_terminal(tmp_path, ws, held_at=slow) as terminal:
        terminal.sees("reading…")
        terminal.process.send_signal(signal.SIGHUP)
        assert terminal.exit_status() == -signal.SIGALRM


def test_sigterm_restores_the_terminal(ws, tmp_path):
    with on_a_terminal(tmp_path, ws) as terminal:
        terminal.sees("last edit: none yet")
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.exit_status() == 143 and terminal.is_as_it_was()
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
def test_the_app_opens_on_a_tiny_terminal_or_a_broken_configuration(ws, tmp_path, size):
    ws.config("[catalog" if size[0] > 20 else "")
    with on_a_terminal(tmp_path, ws, size=size) as terminal:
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
