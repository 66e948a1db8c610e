"""Recognises an export from Langfuse by its start."""

import re

from shelfscope.base.encoding import to_text
from shelfscope.base.files import MIB, open_regular
from shelfscope.base.findings import Unreadable

# A trace's own input and output come before its observations, and may be long.
_START_BYTES = MIB
_OBSERVATION = re.compile(
    r'"(parentObservationId|parent_observation_id|htmlPath)"\s*:|"type"\s*:\s*"GENERATION"'
)
_TRACE_OR_TIME = re.compile(r'"(traceId|trace_id|startTime|start_time|observations)"\s*:')


def is_langfuse_export(file: str) -> bool:
    """Whether a file holds Langfuse's traces or observations as JSON."""
    try:
        with open_regular(file) as opened:
            text = to_text(opened.read(_START_BYTES)).lstrip()
    except (Unreadable, OSError):
        return False
    is_json = text.startswith(("{", "["))
    return is_json and bool(_OBSERVATION.search(text) and _TRACE_OR_TIME.search(text))
