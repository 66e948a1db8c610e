"""Finds the spans that describe one request, such as a framework's and an SDK's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from shelfscope.prompts.request import BlockKind
from shelfscope.prompts.wire.content import read_message
from shelfscope.runs.traces.conventions import content_of, kind_of, model_of, response_id, tokens_of
from shelfscope.runs.traces.otlp import Span

# A span is compared with so many of the requests that started before it.
_COMPARED = 32
# Spans that have only their times to compare must share this much of the longer one.
_LEAST_OVERLAP = 0.8


def requests_once(spans: Sequence[Span]) -> list[Span]:
    """One span for each request, with the attributes of all the spans that describe it."""
    models = [span for span in spans if kind_of(span) == "model"]
    models.sort(key=lambda span: (span.start_ms, len(list(span.ancestors()))))
    inside = defaultdict(list)
    for span in models:
        for above in _around(span):
            inside[above].append(span)
    kept: list[Span] = []
    scopes: dict[Span, set[str]] = {}
    for span in models:
        # A span around several requests only sums them up.
        if _are_several_requests(inside[span]):
            continue
        same = (
            other for other in kept[-_COMPARED:] if _is_same_request(other, span, scopes[other])
        )
        first = next(same, None)
        if first is None:
            kept.append(span)
            scopes[span] = {span.scope}
        else:
            first.attributes = span.attributes | first.attributes
            first.events = first.events or span.events
            scopes[first].add(span.scope)
    return kept


def _around(span: Span) -> Iterator[Span]:
    """The spans around a span, as far as a tool, whose requests are its own."""
    return takewhile(lambda above: kind_of(above) != "tool", span.ancestors())


def _are_several_requests(spans: Sequence[Span]) -> bool:
    return any(not _is_same_request(one, other, {one.scope}) for one, other in pairwise(spans))


def _is_same_request(one: Span, other: Span, scopes: set[str]) -> bool:
    """`one` started first, and `scopes` are the instrumentations known to describe it."""
    overlap = min(one.end_ms, other.end_ms) - other.start_ms
    if overlap < 0:
        return False
    if response_id(one) and response_id(other):
        return response_id(one) == response_id(other)
    if one in _around(other):
        return True
    # An instrumentation describes a request once, so its second span is a second request.
    if other.scope in scopes:
        return False
    if any(tokens_of(one)) and any(tokens_of(other)):
        return tokens_of(one) == tokens_of(other)
    if model_of(one) not in model_of(other) and model_of(other) not in model_of(one):
        return False
    if _newest_text(one) and _newest_text(other):
        return overlap > 0 and _newest_text(one) == _newest_text(other)
    longer = max(one.end_ms - one.start_ms, other.end_ms - other.start_ms)
    return overlap >= _LEAST_OVERLAP * longer


def _newest_text(span: Span) -> str:
    """The last thing that the request tells the model, which every convention writes alike."""
    messages = content_of(span).messages
    last = messages[-1] if isinstance(messages, list) and messages else messages
    blocks = read_message(last, "user", "")
    texts = [b.text for b in blocks if b.kind in (BlockKind.TEXT, BlockKind.TOOL_RESULT)]
    return texts[-1] if texts else ""
