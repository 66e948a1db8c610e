"""The `[runs]` table of shelfscope.toml."""

import os
import re

from shelfscope.sources.formats.toml_text import Table, read_toml
from shelfscope.sources.pattern_settings import compiled_patterns, pattern_error
from shelfscope.sources.price_settings import config_above

# A project's own forms of a failed result.
FailedPatterns = tuple[re.Pattern[str], ...]


def failed_patterns(table: Table) -> FailedPatterns:
    """The table's patterns, compiled. Raises a ConfigError that names a bad one's line."""
    table.only("failed")
    patterns = compiled_patterns(table, "failed")
    for number, pattern in enumerate(patterns, 1):
        if pattern.search("") and pattern.search("any text"):
            message = f"pattern {number} of [runs] matches every result"
            fix = "Make it require some text, as '^DECLINED' does. Look for a stray | or *."
            raise pattern_error(table, "failed", pattern.pattern, message, fix)
    return tuple(patterns)


def failed_patterns_for(*paths: str) -> FailedPatterns:
    """Those of the first path that is, or has above it, a configuration. Raises a ConfigError."""
    for path in map(os.path.abspath, paths):
        if file := path if path.endswith(".toml") else config_above(path):
            return failed_patterns(read_toml(file).table("runs"))
    return ()
