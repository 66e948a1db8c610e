"""Another program's settings file. What is wrong in it is a finding, and costs only itself."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from shelfscope.base import files
from shelfscope.base.encoding import SAVE_AS_UTF8, decode, first_line_not_utf8
from shelfscope.base.findings import Finding, Unreadable
from shelfscope.base.jsontext import Record, dig, record_of, strings_of
from shelfscope.sources.formats.toml_text import parse_toml


class Config(NamedTuple):
    """The values of a JSON or TOML file. A missing or broken file has none.

    `problem` says why we could not read it, and `misread` why a host could not although we can.
    """

    file: str
    values: Record
    text: str = ""
    problem: Finding | None = None
    misread: Finding | None = None

    def __repr__(self) -> str:
        # Its values may be secrets.
        return f"<Config {self.file}>"

    def get(self, *path: str) -> Any:
        return dig(self.values, *path)

    def table(self, *path: str) -> Record:
        return record_of(self.get(*path))

    def strings(self, *path: str) -> tuple[str, ...]:
        return strings_of(self.get(*path))

    def line_of(self, *path: str) -> int:
        """The line of the last of these keys, each looked for after the one before."""
        at = 0
        for key in path:
            pattern = rf"""(?<![\w-]){re.escape(key)}["']?\s*[:=.\]]"""
            found = re.compile(pattern).search(self.text, at)
            if found:
                at = found.end() - 1
        return files.line_at(self.text, at)


def parse_config(file: str, text: str, comments: bool = False) -> Config:
    """With `comments`, JSON may hold comments and trailing commas. Raises Unreadable."""
    if file.lower().endswith(".toml"):
        return Config(file, parse_toml(text), text)
    if not text.strip():
        return Config(file, {})
    if comments and re.search(r"(^|\s)//|/\*|,\s*[\]}]|[,{\[]//", text):
        import json5

        try:
            value = json5.loads(text)
        except (ValueError, RecursionError) as error:
            place = re.search(r":(\d+) ", str(error))
            line = int(place[1]) if place else 1
            fix = files.syntax_fix(text, line, "JSON with comments")
            raise Unreadable("bad-json", "it is not valid JSON", fix, line) from None
    else:
        value = files.parse_json(text)[0]
    if not isinstance(value, dict):
        raise Unreadable("bad-json", "it is not a JSON object", "Put its keys inside { and }.")
    return Config(file, value, text)


def read_config(file: str, comments: bool = False) -> Config:
    """A settings file in any encoding. If it cannot be read, the result has a `problem`."""
    if not os.path.lexists(file):
        return Config(file, {})
    try:
        data = files.read_bytes(file, files.MANIFEST_LIMIT)
        config = parse_config(file, decode(data), comments)
    except Unreadable as error:
        return Config(file, {}, problem=error.at(file))
    if line := first_line_not_utf8(data):
        misread = Unreadable("not-utf8", "it is not UTF-8 text", SAVE_AS_UTF8, line)
        return config._replace(misread=misread.at(file))
    return config


def merged(configs: Iterable[Config]) -> Config:
    """Tables are merged at every depth. For anything else, the later file wins."""

    def merge(weaker: Record, stronger: Record) -> Record:
        both = {
            key
            for key in stronger
            if isinstance(weaker.get(key), dict) and isinstance(stronger[key], dict)
        }
        return weaker | stronger | {key: merge(weaker[key], stronger[key]) for key in both}

    values: Record = {}
    for config in configs:
        values = merge(values, config.values)
    return Config("", values)


def with_added(values: Any, added: Any) -> Any:
    """As a user would add settings to one file: tables are merged, and lists are extended."""
    if isinstance(values, dict) and isinstance(added, dict):
        return values | {key: with_added(values.get(key), added[key]) for key in added}
    return values + added if isinstance(values, list) and isinstance(added, list) else added


def last_with(configs: Sequence[Config], *path: str) -> Config | None:
    """The strongest file that sets `path`."""
    return next((config for config in reversed(configs) if config.get(*path) is not None), None)
