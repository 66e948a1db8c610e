"""The Retry addon, which waits for a busy provider, and stops a trial at any other error."""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime

from shelfscope.base.errors import E_TOOL_UNAVAILABLE, AxError
from shelfscope.base.redaction import Redactor
from shelfscope.base.text import clip
from shelfscope.prompts.response import ProviderError
from shelfscope.proxy.finished import answer_of, exchange_of
from shelfscope.proxy.flow import Flow
from shelfscope.proxy.session import Addon
from shelfscope.runs.threads.thread import error_text
from shelfscope.trials.samples import ERRORS_OF_ONE_SAMPLE

_PASSING_STATUSES = (408, 429, 500, 502, 503, 504, 529)
# An error inside a stream comes with the status 200, so only its code says that it may pass.
_PASSING_CODES = (
    "overloaded_error", "api_error", "rate_limit_error", "timeout_error", "server_error",
    "server_is_overloaded", "rate_limit_exceeded", "UNAVAILABLE", "INTERNAL", "RESOURCE_EXHAUSTED",
    *map(str, _PASSING_STATUSES),
)  # fmt: skip
# Gemini asks for a wait in the error's details, and not in a header.
_RETRY_DELAY = re.compile(rb'"retryDelay"\s*:\s*"(\d+(?:\.\d+)?)s"')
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
        if error is None or error.code in ERRORS_OF_ONE_SAMPLE:
            return
        model = flow.request.prompt.model or ""
        wait = _seconds_to_wait(flow)
        if _may_pass(error) and flow.tries < _MOST_TRIES and wait <= _LONGEST_WAIT:
            flow.is_retried = True
            self._not_before = max(self._not_before, time.monotonic() + wait)
            answered = error.status if error.status >= 400 else error.code
            self._say(f"{model} answered {answered}. Waiting {wait:.0f} s.")
            return
        fix = _FIXES.get(error.status, "No sample was counted for it. Try again.")
        if wait > _LONGEST_WAIT:
            fix += f" It asks for a wait of {wait:,.0f} s."
        cause = Redactor()(clip(error_text(error), 600))
        raise AxError(E_TOOL_UNAVAILABLE, f"ask {model}", cause, fix)


def _may_pass(error: ProviderError) -> bool:
    """Whether the same request may succeed a little later."""
    if error.status >= 400:
        return error.status in _PASSING_STATUSES
    return error.code in _PASSING_CODES


def _seconds_to_wait(flow: Flow) -> float:
    """The wait that the provider asks for. If it asks for none, each try waits longer."""
    _, body = exchange_of(flow)
    if delay := _RETRY_DELAY.search(body):
        return float(delay[1])
    asked = flow.response.header("retry-after") if flow.response else ""
    with contextlib.suppress(ValueError):
        return max(float(asked), 0)
    with contextlib.suppress(ValueError, TypeError):
        return max(parsedate_to_datetime(asked).timestamp() - time.time(), 0)
    return 0.5 * flow.tries
