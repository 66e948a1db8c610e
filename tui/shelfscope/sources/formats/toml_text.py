"""TOML tables that check their own keys and know their lines."""

import os
import re
from typing import Any, NamedTuple, TypeVar

from shelfscope.base import files
from shelfscope.base.encoding import decode
from shelfscope.base.errors import E_CONFIG, AxError, nearest
from shelfscope.base.findings import Finding, Severity, Unreadable, shown

_T = TypeVar("_T")
_KINDS: dict[type, str] = {
    str: "text in quotes",
    int: "a whole number without quotes",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


class ConfigError(AxError):
    """The workspace cannot be opened as it is configured."""

    def __init__(self, finding: Finding) -> None:
        where = f"{shown(finding.file, os.getcwd())}:{finding.line}"
        super().__init__(E_CONFIG, "open the workspace", f"{where}: {finding.message}", finding.fix)
        self.finding = finding


class Table(NamedTuple):
    """Messages name keys and never values, because a value may be a secret."""

    values: dict[str, Any]
    file: str
    text: str
    name: str = ""
    start: int = 0

    def __repr__(self) -> str:
        return f"<Table {self.name} of {self.file}>"

    @property
    def line(self) -> int:
        return files.line_at(self.text, self.start)

    def _find(self, key: str) -> int:
        """Where `key` is written, as an assignment or in a header. tomllib keeps no positions."""
        word = rf"""["']?(?<![\w-]){re.escape(key)}(?![\w-])["']?[ \t]*"""
        header = rf"^[ \t]*\[+[^\]\n=]*?{word}[.\]]"
        pattern = re.compile(rf"{header}|^[^#\n]*?{word}[=.:]", re.MULTILINE)
        found = pattern.search(self.text, self.start)
        return found.start() if found else self.start

    def line_of(self, key: str) -> int:
        return files.line_at(self.text, self._find(key))

    def error(self, key: str, message: str, fix: str) -> ConfigError:
        line = self.line_of(key) if key else self.line
        return ConfigError(Finding(Severity.ERROR, "bad-config", self.file, line, message, fix))

    def only(self, *known: str) -> None:
        for key in self.values:
            if key not in known:
                where = f" in [{self.name}]" if self.name else ""
                close = nearest(key, known, cutoff=0)[0]
                fix = f"The nearest known key is `{close}`. Known here: {', '.join(known)}."
                if key == "reading_room":
                    fix = "Move it above the first [table]: below one, TOML puts it in that table."
                raise self.error(key, f"unknown key `{key}`{where}", fix)

    def get(self, key: str, kind: type[_T]) -> _T | None:
        value = self.values.get(key)
        if value is not None and type(value) is not kind:
            raise self.error(key, f"`{key}` has the wrong type", f"Write it as {_KINDS[kind]}.")
        return value

    def string(self, key: str, default: str | None = None) -> str:
        """Required, unless there is a default."""
        value = self.get(key, str)
        if value is None and default is not None:
            return default
        if value is None or not value.strip() or "\0" in value:
            message = f"`{key}` is missing or blank in [{self.name}]"
            raise self.error("" if value is None else key, message, f'Write `{key} = "…"`.')
        return value

    def number(self, key: str, default: int, least: int = 1) -> int:
        value = self.get(key, int)
        if value is not None and value < least:
            raise self.error(key, f"`{key}` is too small", f"Make it {least} or more.")
        return default if value is None else value

    def choice(self, key: str, choices: tuple[str, ...], default: str) -> str:
        value = self.string(key, default)
        if value not in choices:
            raise self.error(key, f"`{key}` is not a known value", f"Use {' or '.join(choices)}.")
        return value

    def strings(self, key: str) -> tuple[str, ...] | None:
        value = self.get(key, list)
        if value is not None and not all(isinstance(item, str) for item in value):
            raise self.error(key, f"`{key}` holds something that is not text", "Quote each item.")
        return None if value is None else tuple(value)

    def table(self, key: str) -> "Table":
        name = f"{self.name}.{key}" if self.name else key
        return Table(self.get(key, dict) or {}, self.file, self.text, name, self._find(key))

    def rows(self, key: str) -> "list[Table]":
        value = self.values.get(key, [])
        if not isinstance(value, list) or not all(isinstance(row, dict) for row in value):
            message = f"`{key}` is not a list of tables"
            raise self.error(key, message, f"Start each one with [[{key}]], in double brackets.")
        header = re.compile(rf"^[ \t]*\[\[[ \t]*{key}[ \t]*\]\]", re.MULTILINE)
        starts = [found.start() for found in header.finditer(self.text)]
        if len(starts) != len(value):
            starts = [self._find(key)] * len(value)
        return [
            Table(row, self.file, self.text, f"[{key}]", start)
            for row, start in zip(value, starts, strict=True)
        ]


def parse_toml(text: str) -> dict[str, Any]:
    """Raises Unreadable."""
    import tomllib

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise files.too_deep() from None
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = int(place[1]) if place else text.count("\n") + 1
        fix = files.syntax_fix(text, line, "TOML")
        raise Unreadable("bad-config", f"it is not valid TOML: {error}", fix, line) from None


def read_toml(file: str) -> Table:
    """The file's top-level table. Raises a ConfigError."""
    try:
        text = decode(files.read_bytes(file, files.SKILL_LIMIT))
        return Table(parse_toml(text), file, text)
    except Unreadable as error:
        raise ConfigError(error.at(file)) from None
