"""Recognises the places in a request where a damaged line of a recording lost some text."""

from shelfscope.prompts.wire.content import GAP_TEXT
from shelfscope.runs.model import RecordedRequest


def has_gaps(recorded: RecordedRequest | None) -> bool:
    """Whether the request was recorded whole, and some of its text or tools were then lost."""
    return bool(recorded and recorded.stored and recorded.missing)


def holds_gap(text: str) -> bool:
    """Whether this is the text of a gap's block, or a longer text that has lost a piece."""
    return GAP_TEXT in text
