"""The `[redact]` table of shelfscope.toml."""

import os
import re

from shelfscope.sources.formats.toml_text import Table, read_toml
from shelfscope.sources.price_settings import config_above


def redact_patterns(table: Table) -> list[re.Pattern[str]]:
    """The table's patterns, compiled. Raises a ConfigError that names a bad one's line."""
    table.only("patterns")
    patterns = []
    for number, written in enumerate(table.strings("patterns") or (), 1):
        try:
            if "\b" in written:
                raise re.error(r"in double quotes, TOML reads \b as a backspace")
            patterns.append(re.compile(written))
        except (re.error, OverflowError) as error:
            message = f"pattern {number} of [redact] is not a regular expression: {error}"
            fix = "Correct it, and write it in single quotes so that its backslashes are kept."
            forms = (written, written.replace("\\", "\\\\").replace("\b", "\\b"))
            start = max(table.text.find(f"{q}{f}{q}", table.start) for f in forms for q in "'\"")
            if start < 0:
                raise table.error("patterns", message, fix) from None
            raise table._replace(start=start).error("", message, fix) from None
    return patterns


def patterns_for(*folders: str) -> list[re.Pattern[str]]:
    """The patterns of the shelfscope.toml in or above each folder. Raises a ConfigError."""
    files = dict.fromkeys(config_above(os.path.abspath(folder)) for folder in folders)
    tables = [read_toml(file).table("redact") for file in files if file]
    return [pattern for table in tables for pattern in redact_patterns(table)]
