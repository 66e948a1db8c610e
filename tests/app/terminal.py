"""The real program on a pseudo-terminal, with an emulator's view of its screen."""

import contextlib
import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios

import pyte

from tests.helpers import eventually

# The program, made to wait before it opens one file.
_HELD_BACK = """
import os, sys, time
hold, step = sys.argv.pop(1), sys.argv.pop(1)
def wait(event, args):
    while event == "open" and args[0] == step and os.path.exists(hold):
        open(f'{hold}.reached', 'w').close()
        time.sleep(0.01)
sys.addaudithook(wait)
from shelfscope.__main__ import run
run()
"""


class Terminal:
    def __init__(self, master, slave, size, hold):
        self._master, self._slave, self._hold = master, slave, hold
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self.written, self.process = b"", None
        self.usual_modes = self.modes

    @property
    def modes(self):
        return termios.tcgetattr(self._slave)

    @property
    def screen(self):
        return "\n".join(self._screen.display)

    def read(self):
        while select.select([self._master], [], [], 0)[0]:
            data = os.read(self._master, 1 << 16)
            self.written += data
            self._stream.feed(data)

    def until(self, holds):
        try:
            eventually(lambda: self.read() or holds())
        except AssertionError:
            raise AssertionError(f"it never happened:\n{self.screen}") from None

    def sees(self, *texts):
        self.until(lambda: all(text in self.screen for text in texts))

    def type(self, keys):
        os.write(self._master, keys.encode())

    def resize(self, columns, rows):
        self._screen.resize(rows, columns)
        fcntl.ioctl(self._slave, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def click(self, column, row):
        self.type(f"\x1b[<0;{column};{row}M\x1b[<0;{column};{row}m")

    def let_go(self):
        self._hold.unlink()

    def exit_status(self):
        self.until(lambda: self.process.poll() is not None)
        self.read()
        return self.process.returncode

    def is_as_it_was(self):
        def ends_with(on, off):
            return self.written.rfind(on) >= self.written.rfind(off)

        return (
            self.modes == self.usual_modes
            and ends_with(b"\x1b[?1049l", b"\x1b[?1049h")
            and ends_with(b"\x1b[?25h", b"\x1b[?25l")
            and ends_with(b"\x1b[?7h", b"\x1b[?7l")
            and not select.select([self._slave], [], [], 0)[0]
        )


@contextlib.contextmanager
def on_a_terminal(scratch, *args, size=(120, 30), held_at="", **options):
    """The program waits for `let_go` before it opens the file `held_at`."""
    hold = scratch / "hold"
    hold.touch()
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
    terminal = Terminal(master, slave, size, hold)
    env = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "LINES")}
    with subprocess.Popen(
        [sys.executable, "-c", _HELD_BACK, hold, held_at, *args],
        stdin=slave,
        stdout=slave,
        stderr=slave,
        env=env | {"TERM": "xterm-256color"},
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        **options,
    ) as terminal.process:
        try:
            yield terminal
        finally:
            terminal.process.kill()
            os.close(master)
            os.close(slave)
