"""The terminal, from the first picture until Textual takes it. Not for Windows."""

import sys

assert sys.platform != "win32"

import os
import select
import termios
import tty
from typing import Self

from rich.console import Console
from rich.control import Control
from rich.segment import Segment, Segments

from shelfscope.app.opening.blocks import Block

ALTERNATE_SCREEN = "\x1b[?1049h"
# With the cursor hidden, no wrapping at the edge, and pasted text marked so that it is not keys.
_ENTER = ALTERNATE_SCREEN + "\x1b[?25l\x1b[?7l\x1b[?2004h"
_LEAVE = "\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"


class HeldTerminal:
    """Keys wait unseen for the app, but ctrl+c ends the program. Leaving puts all back."""

    def __init__(self) -> None:
        # Textual draws on stderr too.
        self.console = Console(stderr=True, force_terminal=True)
        self.usual_modes = termios.tcgetattr(sys.stdin)
        self.is_handed_over = False

    def __enter__(self) -> Self:
        modes = termios.tcgetattr(sys.stdin)
        modes[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN)
        modes[tty.IFLAG] &= ~(termios.ICRNL | termios.IXON)
        modes[tty.CC][termios.VMIN] = 1
        # ctrl+z would leave the shell on the alternate screen.
        modes[tty.CC][termios.VSUSP] = os.fpathconf(sys.stdin.fileno(), "PC_VDISABLE")
        termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)
        self._write(_ENTER)
        return self

    def __exit__(self, *_: object) -> None:
        if not self.is_handed_over:
            self._write(_LEAVE)
            # What was typed for the app must not reach the shell.
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, self.usual_modes)

    def has_a_key(self) -> bool:
        return bool(select.select([sys.stdin], [], [], 0)[0])

    def show(self, lines: Block) -> None:
        parts: list[Segment] = []
        for y, line in enumerate(lines):
            parts += [Control.move_to(0, y).segment, *line]
        self.console.print(Segments(parts), crop=False, end="")

    def _write(self, codes: str) -> None:
        sys.stderr.write(codes)
        sys.stderr.flush()
