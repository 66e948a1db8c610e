"""Exits cleanly on a signal, so that the terminal is restored and the demo's copy is removed."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import Iterator
from typing import Any

from textual.app import App

_EXIT_TIMEOUT_SECONDS = 5


def exit_on_signals(app: App[Any]) -> None:
    """Handle the signals that end a program, with the shell's usual exit status.

    Ctrl-C and Ctrl-\\ are signals until Textual has taken over the terminal, and keys after that.
    """

    def handle(number: int, frame: object) -> None:
        if sys.platform != "win32":
            # Textual can hang on a terminal that has closed. SIGALRM then ends the process.
            signal.alarm(_EXIT_TIMEOUT_SECONDS)
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            sys.exit(128 + number)
        loop.call_soon_threadsafe(lambda: app.exit(return_code=128 + number))

    for name in ("SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), handle)


@contextlib.contextmanager
def leaving_keys_to_a_child() -> Iterator[None]:
    """While another program has the terminal, its Ctrl-C does not end the app."""
    before = signal.signal(signal.SIGINT, lambda number, frame: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
