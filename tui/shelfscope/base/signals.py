"""Handles the signals that would end the process, at a point where it is safe to stop."""

import asyncio
import contextlib
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

_T = TypeVar("_T")
_ENDING = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_POLL_SECONDS = 0.1


def ending_signals() -> list[int]:
    """Under nohup SIGHUP is ignored. It is then left out, so that it stays ignored."""
    numbers = [getattr(signal, name) for name in _ENDING if hasattr(signal, name)]
    return [n for n in numbers if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN]


@contextlib.contextmanager
def handling_signals(handle: Callable[[int], object]) -> Iterator[None]:
    """While it is open, the signals that would end this process go to `handle`.

    Only the main thread gets signals, so on any other this does nothing.
    """
    numbers = ending_signals() if threading.current_thread() is threading.main_thread() else []
    before = [signal.signal(number, lambda number, frame: handle(number)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


def run_async(work: Coroutine[Any, Any, _T]) -> _T:
    """Like `asyncio.run`, but a signal cancels `work`, and takes effect once that has cleaned up.

    A handler that raises inside the event loop can leave a task half changed, and the loop then
    hangs. Only a second Ctrl-C takes that risk. After a signal, this raises KeyboardInterrupt.
    """
    received: list[int] = []

    def remember(number: int) -> None:
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)

    async def until_signalled() -> _T:
        task = asyncio.create_task(work)
        # It polls, because a signal that comes just before an endless wait does not end the wait.
        while True:
            await asyncio.wait([task], timeout=_POLL_SECONDS)
            if task.done() or received:
                task.cancel()
                return await task

    try:
        with handling_signals(remember):
            return asyncio.run(until_signalled())
    finally:
        if received:
            signal.raise_signal(received[0])
            raise KeyboardInterrupt
