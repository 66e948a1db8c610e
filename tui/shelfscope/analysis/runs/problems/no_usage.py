"""Streamed responses that report no usage, so that a run's tokens and cost leave them out."""

from collections.abc import Iterable

from shelfscope.base.findings import Finding, Severity
from shelfscope.base.jsontext import dig
from shelfscope.base.text import count
from shelfscope.prompts.response import Tokens
from shelfscope.prompts.wire import FORMATS, format_of
from shelfscope.runs.model import Run, Turn

_ASK_FOR_USAGE = (
    'Send stream_options={"include_usage": true}. A changed base URL turns that off in LangChain '
    "(set stream_usage=True), the Agents SDK (set ModelSettings(include_usage=True)) and LiteLLM."
)
_SERVER_GIVES_NONE = (
    "The server sent no usage, and no setting of the request would add it. Check any gateway in "
    "between, or turn streaming off."
)


def estimates(run: Run) -> dict[int, Tokens]:
    """Our estimate for each turn that reported no usage, by the turn's number."""
    return {
        number: turn.billing.estimate
        for number, turn in enumerate(run.turns)
        if turn.billing and turn.billing.estimate
    }


def findings(run: Run) -> Iterable[Finding]:
    """One finding for all of a run's turns that have no usage."""
    estimated = estimates(run)
    if not estimated:
        return
    first, total = run.turns[min(estimated)], Tokens.total(estimated.values())
    message = (
        f"{count(len(estimated), 'streamed turn')} reported no usage, so the totals leave out an "
        f"estimated {total.sent:,} tokens in and {total.output:,} out"
    )
    yield Finding(Severity.WARNING, "no-usage", run.file, first.line, message, _fix(run, first))


def _fix(run: Run, turn: Turn) -> str:
    stored = run.exchange_at(turn)
    body = stored.body() if stored else None
    if stored and body:
        # Only Chat Completions has to be asked.
        is_chat = format_of(body.value, stored.exchange.path) is FORMATS["openai"]
        if not is_chat or dig(body.value, "stream_options", "include_usage"):
            return _SERVER_GIVES_NONE
    return _ASK_FOR_USAGE
