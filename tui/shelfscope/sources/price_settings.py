"""The `[prices]` table of shelfscope.toml."""

import os
from collections.abc import Mapping

from shelfscope.sources.file_names import CONFIG_FILE
from shelfscope.sources.formats.toml_text import Table, read_toml

_KEYS = ("input", "output", "cache_read", "cache_write")
# For each model, dollars for a million tokens, by the keys above.
PriceSettings = Mapping[str, Mapping[str, float]]


def price_settings(table: Table, model: str = "") -> dict[str, dict[str, float]]:
    """TOML reads `[prices.gpt-5.5]` as a table inside a table, so such names are joined again."""
    found: dict[str, dict[str, float]] = {}
    for key, value in table.values.items():
        if isinstance(value, dict):
            found |= price_settings(table.table(key), f"{model}.{key}" if model else key)
        elif not model:
            raise table.error(key, f"`{key}` is under no model", "Put it under [prices.MODEL].")
        elif key not in _KEYS:
            table._replace(values={key: value}).only(*_KEYS)
        elif type(value) not in (int, float) or not 0 <= value < 1e9:
            fix = (
                "Write dollars for a million tokens, as a number with no quotes or $, such as 2.5."
            )
            raise table.error(key, f"`{key}` is not a price", fix)
        else:
            found.setdefault(model.lower(), {})[key] = float(value)
    return found


def config_above(folder: str) -> str | None:
    """The nearest shelfscope.toml, in `folder` or above it in its repository."""
    while not os.path.isfile(file := os.path.join(folder, CONFIG_FILE)):
        if os.path.exists(os.path.join(folder, ".git")) or os.path.dirname(folder) == folder:
            return None
        folder = os.path.dirname(folder)
    return file


def prices_for(*paths: str) -> PriceSettings:
    """Those of the first path that is, or has above it, a configuration. Raises a ConfigError."""
    for path in map(os.path.abspath, paths):
        if file := path if path.endswith(".toml") else config_above(path):
            return price_settings(read_toml(file).table("prices"))
    return {}
