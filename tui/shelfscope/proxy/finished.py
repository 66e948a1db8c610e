"""What is kept of a flow once its response has ended."""

from shelfscope.prompts.response import Response
from shelfscope.proxy.credentials import credentials_of
from shelfscope.proxy.flow import Flow, HttpResponse
from shelfscope.runs.bodies import decoded
from shelfscope.runs.exchange import response_of
from shelfscope.runs.recordings.scrubbing import without_values
from shelfscope.runs.recordings.writer import SentExchange

# The request's headers that are known to hold no credential.
_KEPT_HEADERS = (
    "user-agent", "anthropic-version", "anthropic-beta", "openai-beta",
    "x-claude-code-session-id", "session-id", "session_id", "x-session-affinity",
)  # fmt: skip


def exchange_of(flow: Flow) -> tuple[SentExchange, bytes]:
    """The flow as a recording holds it, and the body of its response."""
    request = flow.request
    response = flow.response or HttpResponse(status=0)
    broken = flow.broken
    try:
        body = decoded(bytes(response.body), response.header("content-encoding"))
    except ValueError as error:
        body = b""
        broken = f"the response could not be kept: {error}"
    exchange = SentExchange(
        id=flow.id,
        time_ms=flow.time_ms,
        method=request.method,
        upstream=flow.upstream,
        answered_by=flow.answered_by or "",
        path=request.path,
        headers={name: request.header(name) for name in _KEPT_HEADERS if request.header(name)},
        host=flow.host,
        status=response.status,
        content_type=response.header("content-type"),
        first_byte_ms=flow.first_byte_ms,
        duration_ms=flow.duration_ms,
        broken=broken,
        tried=flow.tried,
        credentials=credentials_of(flow),
    )
    # An error may quote a bad key, and is shown as well as stored.
    return exchange, without_values(body, exchange.credentials)


def answer_of(flow: Flow) -> Response:
    """What the model answered to a turn. If the flow broke, its `error` says how."""
    exchange, body = exchange_of(flow)
    return response_of(exchange, flow.request.wire, body)
