"""Helpers for background work."""

import asyncio
from collections.abc import Callable

from textual.worker import Worker, WorkerState

from shelfscope.base.errors import AxError
from shelfscope.base.log import log

# The group of workers that run until the app exits. One that fails is started again.
RESTARTED = "restarted"


def report_failure(event: Worker.StateChanged) -> None:
    """Show a failed worker's error. Every `@work` sets `exit_on_error=False` to get here."""
    worker, error = event.worker, event.worker.error
    if event.state is not WorkerState.ERROR:
        return
    log.error("%s failed", worker.name, exc_info=error)
    message = str(error)
    if not isinstance(error, AxError):
        task = worker.name.strip("_").replace("_", " ")
        message = f"shelfscope failed to {task}: {error!r}. `--log FILE` records the details."
    worker.node.app.notify(message, severity="error")
    if worker.group == RESTARTED:
        worker.node.set_timer(1, getattr(worker.node, worker.name))


async def run_in_thread(loop: Callable[[], None], stop: Callable[[], None]) -> None:
    """Run `loop` in a thread. A thread cannot be cancelled, so cancelling calls `stop`."""
    try:
        await asyncio.to_thread(loop)
    except asyncio.CancelledError:
        stop()
        raise
