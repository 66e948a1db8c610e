"""The `[redact]` table of shelfscope.toml."""

import os
import re

from shelfscope.sources.formats.toml_text import Table, read_toml
from shelfscope.sources.pattern_settings import compiled_patterns
from shelfscope.sources.price_settings import config_above


def redact_patterns(table: Table) -> list[re.Pattern[str]]:
    """The table's patterns, compiled. Raises a ConfigError that names a bad one's line."""
    table.only("patterns")
    return compiled_patterns(table, "patterns")


def patterns_for(*folders: str) -> list[re.Pattern[str]]:
    """The patterns of the shelfscope.toml in or above each folder. Raises a ConfigError."""
    files = dict.fromkeys(config_above(os.path.abspath(folder)) for folder in folders)
    tables = [read_toml(file).table("redact") for file in files if file]
    return [pattern for table in tables for pattern in redact_patterns(table)]
