"""A program on a pseudo-terminal of 140 by 40."""

import contextlib
import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from pathlib import Path


class Terminal:
    def __init__(self, master: int, process: "subprocess.Popen[bytes]") -> None:
        self.master, self.process, self.pid = master, process, process.pid
        self._unsearched = b""

    def until(self, text: str, seconds: float = 60) -> float:
        """Milliseconds until `text` is drawn."""
        started, seen = time.perf_counter(), self._unsearched
        while text.encode() not in seen:
            if time.perf_counter() - started > seconds:
                sys.exit(f"{text!r} was never drawn")
            if select.select([self.master], [], [], 1)[0]:
                seen = seen[-100:] + os.read(self.master, 1 << 16)
        self._unsearched = seen.partition(text.encode())[2]
        return (time.perf_counter() - started) * 1000

    def until_quiet(self) -> float:
        """Milliseconds until the last drawing that a quarter of a second of quiet follows."""
        started = last = time.perf_counter()
        while select.select([self.master], [], [], 0.25)[0]:
            os.read(self.master, 1 << 16)
            last = time.perf_counter()
        return (last - started) * 1000

    def rest(self, seconds: float) -> None:
        end, self._unsearched = time.perf_counter() + seconds, b""
        while (left := end - time.perf_counter()) > 0:
            if select.select([self.master], [], [], left)[0]:
                os.read(self.master, 1 << 16)

    def type(self, keys: str) -> None:
        self._unsearched = b""
        os.write(self.master, keys.encode())

    def exit_status(self) -> int:
        self.rest(2)
        return self.process.wait(30)

    def cpu_percent(self, seconds: float) -> float:
        def ticks() -> int:
            return sum(map(int, Path(f"/proc/{self.pid}/stat").read_text().split()[13:15]))

        before = ticks()
        self.rest(seconds)
        return (ticks() - before) / os.sysconf("SC_CLK_TCK") / seconds * 100

    def megabytes(self, key: str) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{key}:")[2].split()[0]) / 1024


@contextlib.contextmanager
def running(*command: str) -> Iterator[Terminal]:
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 140, 0, 0))
    env = os.environ | {"TERM": "xterm-256color", "COLUMNS": "140", "LINES": "40"}
    with subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=env) as process:
        try:
            yield Terminal(master, process)
        finally:
            process.kill()
            os.close(master)
            os.close(slave)
