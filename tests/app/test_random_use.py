"""Seeded keys, clicks and resizes through a real terminal, in bursts."""

import os
import random
import signal
import time
from importlib.util import find_spec

import pytest

from tests.app.terminal import on_a_terminal

# Nothing here quits, starts a program or agrees to one.
KEYS = [
    *"123456123456omdhpKlvgfxzuDwtBbik+-0/?> ",
    *("\t", "\r", "\x10", "\x12", "\x0e", "\x1b[27u", "\x1b[27u", "\x1b[27u"),
    *(f"\x1b[{end}" for end in ("A", "B", "C", "D", "H", "F", "5~", "6~")),
]
SIZES = [(80, 24), (140, 40), (112, 30), (40, 10), (4, 20), (1, 1), (20, 3), (2, 30)]
SEEDS = range(*map(int, os.environ.get("SHELFSCOPE_TEST_SEEDS", "0 2").split()))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_burst_of_input_ends_the_app(sample, tmp_path, monkeypatch, seed):
    chance, log = random.Random(seed), tmp_path / "log"
    monkeypatch.setenv("EDITOR", "true")
    with on_a_terminal(tmp_path, sample, "--log", log, cwd=tmp_path) as terminal:
        terminal.sees("last edit: none yet")
        for _ in range(400):
            kind = chance.random()
            if kind < 0.8:
                terminal.type(chance.choice(KEYS))
            elif kind < 0.94:
                # The last rows hold the key hints, one of which quits.
                terminal.click(chance.randint(1, 70), chance.choice([1, 2, *range(4, 20)]))
            else:
                terminal.resize(*chance.choice(SIZES))
            if chance.random() < 0.3:
                time.sleep(0.06)
            terminal.read()
        terminal.resize(100, 30)
        terminal.process.send_signal(signal.SIGTERM)
        status = terminal.exit_status()
    assert "Traceback" not in log.read_text(), log.read_text()
    assert status in (0, 143, -signal.SIGALRM)


def test_the_palette_takes_two_clicks_at_once_and_the_console_fits_any_width(ws, tmp_path):
    with on_a_terminal(tmp_path, ws) as terminal:
        terminal.sees("last edit: none yet")
        terminal.type("\x10")
        terminal.sees("Search for a command")
        terminal.type("\x1b[<0;5;29M\x1b[<0;5;29m" * 2 + "\x1b[27u")
        terminal.until(lambda: "Search for a command" not in terminal.screen)
        terminal.type("4")
        terminal.sees("call or message")
        for columns in (4, 3, 2, 1, 100):
            terminal.written = b""
            terminal.resize(columns, 30)
            terminal.until(lambda: terminal.written)
        terminal.sees("call or message")
        assert terminal.process.poll() is None


@pytest.mark.parametrize("key", ["\x03", "\x1c"])
@pytest.mark.parametrize("module", ["shelfscope.app.main", "textual.drivers.linux_driver"])
def test_an_interrupt_while_it_starts_leaves_the_terminal_as_it_was(ws, tmp_path, key, module):
    with on_a_terminal(tmp_path, ws, held_at=find_spec(module).cached) as terminal:
        terminal.until((tmp_path / "hold.reached").exists)
        terminal.type(key)
        assert terminal.exit_status() in (130, -signal.SIGQUIT)
        assert b"shelfscope/" not in terminal.written
        assert terminal.modes == terminal.usual_modes
        assert terminal.written.rfind(b"\x1b[?1049l") >= terminal.written.rfind(b"\x1b[?1049h")
