"""Which version of sprawling a city's own files show."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence

from shelfscope.base.files import MIB, SKILL_LIMIT, open_regular, read_bytes
from shelfscope.base.findings import Finding, Severity, Unreadable
from shelfscope.base.jsontext import dig, records_of, text_of
from shelfscope.catalog.namespaces import NAMESPACED
from shelfscope.sources.config import under_rules
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.formats.toml_text import Table
from shelfscope.sources.plan import Plan

_NEW_KEYS = {"tool_result": ("rendered", "shown_bytes"), "prompt_assembled": ("tools",)}
_TELLING = re.compile(rb'"(rendered|shown_bytes|prompt_assembled)"')
_TAIL = 2 * MIB


def _sign_in(segment: str) -> str | None:
    """What, near the end of a ledger's segment, only 0.0.13 writes."""
    with contextlib.suppress(Unreadable, OSError), open_regular(segment) as file:
        file.seek(max(os.fstat(file.fileno()).st_size - _TAIL, 0))
        residents = set()
        for line in filter(_TELLING.search, file.read(_TAIL).split(b"\n")):
            with contextlib.suppress(ValueError, RecursionError):
                record = json.loads(line)
                kind, data = text_of(dig(record, "kind")), dig(record, "data")
                for key in _NEW_KEYS.get(kind, ()):
                    if dig(data, key) is not None:
                        return f"its ledger has `{kind}.{key}`"
                residents |= {
                    text_of(s.get("hash"))
                    for s in records_of(dig(data, "segments"))
                    if s.get("slot") == "resident"
                }
        for name in filter(re.compile("[0-9a-f]{64}").fullmatch, residents):
            stored = os.path.join(
                os.path.dirname(os.path.dirname(segment)), "cas", "b3", name[:2], name
            )
            if os.path.exists(stored) and b"one line per namespace" in read_bytes(
                stored, SKILL_LIMIT
            ):
                return "a recorded Resident segment lists namespaces"
    return None


def _exposures(catalog: Table, key: str) -> dict[str, str]:
    table = catalog.table(key)
    return {name: table.choice(name, ("core", "dormant", "off"), "") for name in table.values}


def _newer_signs(tables: Sequence[Table]) -> Iterator[tuple[str, int, str]]:
    """The file, the line and a description of each sign of a release after our newest rules."""
    for table in tables:
        if type(table.values.get("format")) is int and table.values["format"] > 1:
            yield table.file, table.line_of("format"), f"it has `format = {table.values['format']}`"
        if dig(table.values, "catalog", "skills") is not None:
            yield table.file, table.line_of("catalog"), "it has a [catalog.skills] table"


def with_its_rules(
    cache: FileCache,
    plan: Plan,
    tables: Sequence[Table],
    ledger: Sequence[str],
    shelves: Sequence[str],
) -> Plan:
    """`tables` are the city's TOML files, the strongest first. Raises a ConfigError."""
    signs = [
        (t.file, t.line_of("catalog"), "it has a [catalog] table")
        for t in tables
        if "catalog" in t.values
    ]
    indexes = [os.path.join(s, "INDEX.toml") for s in shelves if cache.holds(s, "INDEX.toml")]
    plan = plan.adding(unread_shelves=indexes)
    newer = [(file, 1, "it has a shelf index, which is not read") for file in indexes]
    newer += _newer_signs(tables)
    for file, line, sign in newer[: max(len(indexes), 1)]:
        message = f"{sign}, so its sprawling is newer than {NAMESPACED}, and its Catalog may differ"
        fix = "Compare with a recorded run: `shelfscope replay RUN`."
        plan = plan.adding(
            findings=[Finding(Severity.WARNING, "newer-city", file, line, message, fix)]
        )
    signs += newer
    if not signs:
        signs = [(file, 1, seen) for file in ledger if (seen := cache.read(_sign_in, file))]
    if not signs:
        return plan
    file, line, sign = signs[0]
    fix = "To choose others, set `rules` under [catalog] in shelfscope.toml."
    note = Finding(
        Severity.NOTE,
        "city-rules",
        file,
        line,
        f"the city is of sprawling {NAMESPACED} or later: {sign}",
        fix,
    )
    catalogs = [table.table("catalog") for table in tables]
    exposures = tuple((_exposures(c, "tools"), _exposures(c, "namespaces")) for c in catalogs)
    return under_rules(plan._replace(exposures=exposures), NAMESPACED).adding(findings=[note])
