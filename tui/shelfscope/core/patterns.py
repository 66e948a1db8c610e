"""Bounds a schema's patterns in time. The one module of `core` that has a clock and a process.

A match cannot be interrupted, and jsonschema has no hook for its regex engine. So a schema that has
patterns is judged in a helper process, where the engine can be swapped and the process can die.
The helper starts on first use and ends when its input closes.
"""

import atexit
import contextlib
import faulthandler
import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from shelfscope.core.schemas import ecma

SECONDS = 1.0
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]);"
    "from shelfscope.core.patterns import serve; serve()"
)

_lock = threading.Lock()
_helper: "subprocess.Popen[bytes] | None" = None


def judge(schema: str, args: object) -> list[str] | str:
    """The ways in which `args` does not fit, or one string that says how the schema is broken."""
    global _helper
    with _lock:
        if _helper is None or _helper.poll() is not None:
            _stop()
            _helper = subprocess.Popen(
                [sys.executable, "-I", "-c", _START, json.dumps(sys.path, default=str)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        assert _helper.stdin and _helper.stdout
        try:
            _helper.stdin.write(json.dumps([schema, args]).encode() + b"\n")
            _helper.stdin.flush()
            reply: list[str] | str = json.loads(_helper.stdout.readline())
        except BaseException as error:
            # Whatever cut this exchange short, its reply must not answer the next one.
            _stop()
            if not isinstance(error, OSError | ValueError):
                raise
            return "a pattern in it ran for more than a second"
        return reply


@atexit.register
def _stop() -> None:
    global _helper
    if _helper is not None:
        with contextlib.suppress(OSError), _helper:
            _helper.kill()
        _helper = None


class _Engine:
    """Stands in for `re` inside the helper's jsonschema."""

    left = SECONDS

    def search(self, pattern: str, text: str) -> bool:
        # This watchdog is a C thread, so it fires while the match holds the interpreter.
        faulthandler.dump_traceback_later(max(self.left, 0.001), exit=True)
        try:
            matching = time.monotonic()
            found = ecma(pattern).find(text) is not None
            self.left -= time.monotonic() - matching
            return found
        finally:
            faulthandler.cancel_dump_traceback_later()

    def additional(self, instance: dict[str, Any], schema: dict[str, Any]) -> Iterator[str]:
        # jsonschema joins the patterns with "|", which would force them into one syntax.
        for key in instance:
            if key not in schema.get("properties", {}) and not any(
                self.search(pattern, key) for pattern in schema.get("patternProperties", {})
            ):
                yield key


def serve() -> None:
    """The helper's loop: a line of `[schema, args]` in, a line of `judge`'s result out."""
    from shelfscope.core.fit import BrokenSchema, failures

    engine = _Engine()
    for module in ("_keywords", "_legacy_keywords", "_utils"):
        vars(sys.modules[f"jsonschema.{module}"]).update(
            re=engine, find_additional_properties=engine.additional
        )
    for line in sys.stdin.buffer:
        engine.left = SECONDS
        try:
            reply: list[str] | str = failures(*json.loads(line))
        except BrokenSchema as error:
            reply = str(error)
        print(json.dumps(reply), flush=True)
