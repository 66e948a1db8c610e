"""Runs the user's command on the user's terminal, as if shelfscope were not there."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence

from shelfscope.base.signals import handling_signals

_FROM_KEYBOARD = ("SIGINT", "SIGQUIT", "SIGBREAK")
_SECONDS_TO_END = 3


def _is_in_foreground() -> bool:
    """If so, the terminal sends a key's signal to the command itself."""
    if sys.platform == "win32":
        return True
    with contextlib.suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


class ChildProcess:
    """A command that shares this process's terminal and process group."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, command: Sequence[str], env: Mapping[str, str]) -> int:
        """Its exit status, or 128 plus the signal that ended it. Raises OSError."""
        early: list[int] = []

        def pass_on(number: int) -> None:
            if self._process is None:
                early.append(number)
            elif signal.Signals(number).name not in _FROM_KEYBOARD or not _is_in_foreground():
                self._process.send_signal(number)

        with handling_signals(pass_on):
            self._process = subprocess.Popen(command, env=env, close_fds=False)
            for number in early:
                self._process.send_signal(number)
            # A signal that comes just before an endless wait would never reach its handler.
            while (status := self._process.poll()) is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(0.2)
        return status if status >= 0 else 128 - status

    def end(self) -> None:
        """Asks it to end, and soon insists. Any thread may call this."""
        if self._process:
            self._process.terminate()
            timer = threading.Timer(_SECONDS_TO_END, self._process.kill)
            timer.daemon = True
            timer.start()
