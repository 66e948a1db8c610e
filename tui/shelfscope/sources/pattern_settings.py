"""A list of regular expressions in shelfscope.toml."""

import re

from shelfscope.sources.formats.toml_text import ConfigError, Table


def compiled_patterns(table: Table, key: str, flags: int = 0) -> list[re.Pattern[str]]:
    """The patterns under `key`, compiled. Raises a ConfigError that names a bad one's line."""
    patterns = []
    for number, written in enumerate(table.strings(key) or (), 1):
        try:
            if "\b" in written:
                raise re.error(r"in double quotes, TOML reads \b as a backspace")
            patterns.append(re.compile(written, flags))
        except (re.error, OverflowError) as error:
            message = f"pattern {number} of [{table.name}] is not a regular expression: {error}"
            fix = "Correct it, and write it in single quotes so that its backslashes are kept."
            raise pattern_error(table, key, written, message, fix) from None
    return patterns


def pattern_error(table: Table, key: str, written: str, message: str, fix: str) -> ConfigError:
    """An error at the line of the pattern `written`, or else at that of its list."""
    forms = (written, written.replace("\\", "\\\\").replace("\b", "\\b"))
    start = max(table.text.find(f"{q}{f}{q}", table.start) for f in forms for q in "'\"")
    if start < 0:
        return table.error(key, message, fix)
    return table._replace(start=start).error("", message, fix)
