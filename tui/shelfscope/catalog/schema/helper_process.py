"""Bounds a schema's patterns in time. The one module of `core` that starts a process.

A match cannot be interrupted. So a schema that has patterns is judged in a helper process, which
can die. The helper starts on first use and ends when its input closes.
"""

import atexit
import contextlib
import json
import subprocess
import sys
import threading

from shelfscope.catalog.schema.validation import BrokenSchema

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]);"
    "from shelfscope.catalog.schema.pattern_engine import serve; serve()"
)
# What the helper's watchdog writes as it ends a match that has run out of time.
_WATCHDOG = b"Timeout ("
_lock = threading.Lock()
_helper: "subprocess.Popen[bytes] | None" = None


class HelperFailed(Exception):
    """The helper did not start, or died for a reason that is not the schema's."""


def judge(schema: str, args: object) -> list[str]:
    """The ways in which `args` does not fit. Raises BrokenSchema or HelperFailed."""
    request = json.dumps([schema, args]).encode() + b"\n"
    with _lock:
        try:
            reply = _exchange(request)
        except HelperFailed:
            # It may have been killed while it was idle, and judging twice does no harm.
            reply = _exchange(request)
    if isinstance(reply, str):
        raise BrokenSchema(reply)
    return reply


def _exchange(request: bytes) -> list[str] | str:
    global _helper
    try:
        _helper = _helper or subprocess.Popen(
            [sys.executable, "-I", "-c", _START, json.dumps(sys.path, default=str)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert _helper.stdin and _helper.stdout
        _helper.stdin.write(request)
        _helper.stdin.flush()
        line = _helper.stdout.readline()
        if line.startswith(_WATCHDOG):
            raise BrokenSchema("a pattern in it ran for more than a second")
        reply: list[str] | str = json.loads(line)
    except OSError as error:
        _stop()
        raise HelperFailed(error.strerror) from None
    except ValueError:
        _stop()
        raise HelperFailed("it ended without an answer") from None
    except BaseException:
        # Whatever cut this exchange short, its reply must not answer the next one.
        _stop()
        raise
    return reply


@atexit.register
def _stop() -> None:
    global _helper
    if _helper is not None:
        with contextlib.suppress(OSError), _helper:
            _helper.kill()
        _helper = None
