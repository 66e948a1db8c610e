"""The helper process's side: jsonschema with ECMA-262 patterns and a time limit.

This is the one place that touches jsonschema's private modules, and it does so only in the helper.
The public `validators.extend` is not enough, for two reasons that the tests hold:

- `unevaluatedProperties` matches `patternProperties` with `re` inside a private function, which no
  keyword replaces.
- A subschema that names a `$schema`, such as the root behind `{"$ref": "#"}`, is handed to the
  stock validator of that dialect, which has `re` again.
"""

import faulthandler
import json
import sys
import time
from collections.abc import Iterator
from typing import Any

from shelfscope.catalog.schema.validation import BrokenSchema, failures
from shelfscope.catalog.schema.validity import ecma

SECONDS = 1.0


class _Engine:
    """Stands in for `re`."""

    left = SECONDS

    def search(self, pattern: str, text: str) -> bool:
        # This watchdog is a C thread, so it fires while the match holds the interpreter.
        faulthandler.dump_traceback_later(max(self.left, 0.001), exit=True, file=sys.stdout)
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
    """Answer each line of `[schema, args]` with a list of misfits, or with how it is broken."""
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
