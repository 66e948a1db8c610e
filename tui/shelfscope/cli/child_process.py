"""Runs the user's command on the user's terminal, as if shelfscope were not there."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence

import psutil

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
        # Once `end` is called, the processes that were asked to end, and when they have to have.
        self._ending: list[psutil.Process] = []
        self._deadline: float | None = None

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
            while (status := self._process.poll()) is None or self._still_ending():
                if self._deadline is None:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        self._process.wait(0.2)
                elif time.monotonic() < self._deadline:
                    time.sleep(0.02)
                else:
                    self._kill()
                    status = self._process.wait()
                    break
        return status if status >= 0 else 128 - status

    def end(self) -> None:
        """Send SIGTERM to the command and all its descendants. Any thread may call this.

        `run` then waits for them all, and sends SIGKILL to any that are left after 3 seconds.
        """
        if self._process is None or self._process.returncode is not None:
            return
        self._deadline = time.monotonic() + _SECONDS_TO_END
        with contextlib.suppress(psutil.Error):
            self._ending = _with_descendants(psutil.Process(self._process.pid))
        for process in self._ending:
            with contextlib.suppress(psutil.Error):
                process.terminate()

    def _still_ending(self) -> list[psutil.Process]:
        return [process for process in self._ending if _is_alive(process)]

    def _kill(self) -> None:
        """Kill what is left, with whatever it has started since it was asked to end."""
        for survivor in self._still_ending():
            for process in _with_descendants(survivor):
                with contextlib.suppress(psutil.Error):
                    process.kill()


def _with_descendants(process: psutil.Process) -> list[psutil.Process]:
    """Parents come first, so that a shell is ended before it can start its next command."""
    try:
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return [process]


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
