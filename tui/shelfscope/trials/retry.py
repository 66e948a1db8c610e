"""The Retry addon, which waits for a busy provider, and stops a trial at any other error."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime

from shelfscope.base.errors import E_TOOL_UNAVAILABLE, AxError
from shelfscope.base.redaction import Redactor
from shelfscope.base.text import clip
from shelfscope.proxy.finished import answer_of
from shelfscope.proxy.flow import Flow
from shelfscope.proxy.session import Addon
from shelfscope.runs.threads.thread import error_text

_BUSY = (429, 503, 529)
_MOST_TRIES = 4
_LONGEST_WAIT = 60
_FIXES = {
    401: "The key was refused. Check it, and that it is for this address.",
    403: "The key may not use this model.",
    404: "Check the model's name, the format and the base URL.",
    429: "This is a rate limit or a used-up quota. Try again later.",
}


class Retry(Addon):
    """Holds each turn's response for up to `timeout` seconds, and lets only a good one through.

    When the provider asks for a wait, every flow waits, and `say` is told.
    """

    def __init__(self, timeout: float, say: Callable[[str], None]) -> None:
        self._timeout = timeout
        self._say = say
        self._not_before = 0.0

    async def request(self, flow: Flow) -> None:
        if flow.request.is_turn:
            flow.is_held = True
            flow.timeout = self._timeout
            await asyncio.sleep(self._not_before - time.monotonic())

    async def response(self, flow: Flow) -> None:
        if not (flow.request.is_turn and flow.answered_by):
            return
        error = answer_of(flow).error
        if error is None:
            return
        model = flow.request.prompt.model or ""
        wait = _seconds_to_wait(flow)
        if error.status in _BUSY and flow.tries < _MOST_TRIES and wait <= _LONGEST_WAIT:
            flow.is_retried = True
            self._not_before = max(self._not_before, time.monotonic() + wait)
            self._say(f"{model} answered {error.status}. Waiting {wait:.0f} s.")
            return
        fix = _FIXES.get(error.status, "No sample was counted for it. Try again.")
        if wait > _LONGEST_WAIT:
            fix += f" It asks for a wait of {wait:,.0f} s."
        cause = Redactor()(clip(error_text(error), 600))
        raise AxError(E_TOOL_UNAVAILABLE, f"ask {model}", cause, fix)


def _seconds_to_wait(flow: Flow) -> float:
    """What `retry-after` asks for, as seconds or as a date. Without it, each try waits longer."""
    asked = flow.response.header("retry-after") if flow.response else ""
    with contextlib.suppress(ValueError):
        return max(float(asked), 0)
    with contextlib.suppress(ValueError, TypeError):
        return max(parsedate_to_datetime(asked).timestamp() - time.time(), 0)
    return 0.5 * flow.tries
