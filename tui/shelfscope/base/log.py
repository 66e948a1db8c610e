"""The debug log. It goes nowhere unless `--log FILE`, or a program that imports us, asks for it."""

import logging
import traceback

from shelfscope.base.redaction import Redactor


def _scrub(record: logging.LogRecord) -> bool:
    """Hide the secrets in a record's message and traceback, before any handler gets it."""
    redact = Redactor()
    record.msg = redact(record.getMessage())
    record.args = ()
    if record.exc_info:
        record.exc_text = redact("".join(traceback.format_exception(*record.exc_info)).rstrip())
        record.exc_info = None
    return True


log = logging.getLogger("shelfscope")
log.addHandler(logging.NullHandler())
log.addFilter(_scrub)
