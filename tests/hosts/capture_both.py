"""Prints a host's raw request, and the contexts that are predicted and captured for one start."""

import json
import sys

from shelfscope.hosts.capture import capture
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import predict, predicted_context
from shelfscope.hosts.reading import captured_context
from shelfscope.sources.file_cache import FileCache

name, place = sys.argv[1], HostEnvironment(sys.argv[2], FileCache(), args=tuple(sys.argv[3:]))
seen = predict(name, place)
captured = capture(name, place)
contexts = {
    "predicted": predicted_context(name, seen),
    "captured": captured_context(name, captured, seen),
}
print(
    json.dumps(
        {
            "raw": json.loads(captured.raw),
            **{key: context.to_json() for key, context in contexts.items()},
        }
    )
)
