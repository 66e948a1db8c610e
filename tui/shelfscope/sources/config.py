"""shelfscope.toml."""

import os
from dataclasses import replace

from shelfscope.core.catalog import RANKINGS, Settings
from shelfscope.core.index import more_line
from shelfscope.core.modes import Mode
from shelfscope.core.search.ranking import MOST_HITS
from shelfscope.core.text import size
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.findings import Finding
from shelfscope.sources.plan import (
    ManifestFile,
    Plan,
    Probe,
    ReadingRoom,
    Shelf,
    is_within,
    written_path,
)
from shelfscope.sources.scan import glob, is_pattern, scan
from shelfscope.sources.serverlist import ROW_KEYS, add_server, server_spec
from shelfscope.sources.tomltext import Table

CONFIG_FILE = "shelfscope.toml"
DEFAULT_WITHIN = 3


def least_ceiling(settings: Settings) -> int:
    return size(settings.index_header) + 1 + size(more_line(1))


def apply_config(cache: FileCache, plan: Plan, config: Table) -> None:
    folder = os.path.dirname(config.file)
    config.only("reading_room", "catalog", "hosts", "shelf", "manifest", "mcp", "mode", "probe")
    if (names := config.strings("reading_room")) is not None:
        plan.reading_room = ReadingRoom(names, config.file, config.line_of("reading_room"))
    _catalog(plan, config.table("catalog"))
    hosts = config.table("hosts")
    hosts.only("context_window")
    plan.context_window = hosts.number("context_window", 0) or plan.context_window
    for row in config.rows("shelf"):
        row.only("path", "carried")
        path = os.path.normpath(os.path.join(folder, written_path(row.string("path"))))
        carried = bool(row.get("carried", bool)) or not is_within(path, folder)
        plan.shelves.append(Shelf(path, "packages and files", carried, (row.file, row.line)))
    for row in config.rows("manifest"):
        _manifest(cache, plan, row, folder)
    for row in config.rows("mcp"):
        row.only(*ROW_KEYS)
        add_server(plan, server_spec(row, row.string("label"), folder))
    modes = config.table("mode")
    for name in modes.values:
        plan.modes[name] = _mode(name, modes.table(name), plan.modes.get(name))
    for row in config.rows("probe"):
        row.only("ask", "expect", "within")
        within = row.number("within", DEFAULT_WITHIN)
        if within > MOST_HITS:
            message = f"`within` is over {MOST_HITS}, the most that `describe` lists"
            raise row.error("within", message, f"Make it {MOST_HITS} or less.")
        plan.probes.append(
            Probe(row.string("ask"), row.string("expect"), within, row.file, row.line)
        )


def _line(table: Table, key: str, default: str | None) -> str:
    """A text that takes one line of the Resident segment."""
    text = table.string(key, default).strip("\n")
    if "\n" in text:
        raise table.error(key, f"`{key}` has several lines", "Write it on one line.")
    return text


def _catalog(plan: Plan, table: Table) -> None:
    table.only("ceiling", "hint_bytes", "ranking", "disclosure", "header", "index_header", "dev")
    dev = table.table("dev")
    dev.only("disclosure", "text")
    old = plan.settings
    new = replace(
        old,
        hint_bytes=table.number("hint_bytes", old.hint_bytes),
        ranking=table.choice("ranking", RANKINGS, old.ranking),
        header=table.string("header", old.header).rstrip("\n"),
        index_header=table.string("index_header", old.index_header).rstrip("\n"),
        dev_disclosure=_line(dev, "disclosure", old.dev_disclosure),
        dev_text=dev.string("text", old.dev_text),
    )
    plan.settings = replace(new, ceiling=table.number("ceiling", old.ceiling, least_ceiling(new)))
    choices = ("front-matter", "first-line")
    plan.by_first_line = (
        table.choice("disclosure", choices, choices[plan.by_first_line]) == choices[1]
    )


def _mode(name: str, table: Table, built_in: Mode | None) -> Mode:
    table.only("disclosure", "text", "core")
    if not name.strip() or not name.isprintable():
        raise table.error("", "a mode's name is blank or holds a control character", "Rename it.")
    base = built_in or Mode(name, f"The {name} mode.", "", ("call", "describe", "read"))
    disclosure, core = _line(table, "disclosure", base.disclosure), table.strings("core")
    text = table.string("text", base.text or disclosure)
    return Mode(name, disclosure, text, base.core if core is None else core)


def _manifest(cache: FileCache, plan: Plan, row: Table, folder: str) -> None:
    row.only("path", "label")
    pattern, label = written_path(row.string("path")), row.string("label", "") or None
    if os.path.isabs(pattern):
        folder, pattern = os.path.split(pattern)
        while is_pattern(folder) and not os.path.isdir(folder):
            folder, step = os.path.split(folder)
            pattern = f"{step}/{pattern}"
    found = []
    for path in glob(cache, folder, pattern):
        if cache.listing(path):
            found += [ManifestFile(f, label, False) for f, _ in sorted(cache.walk(scan, path).data)]
            plan.roots.append(path)
        else:
            found.append(ManifestFile(path, label, not is_pattern(pattern)))
            plan.roots.append(os.path.dirname(path))
    if not found:
        message = f"no file matches the manifest path {row.string('path')!r}"
        fix = f"Correct `path`; it is relative to the folder of {os.path.basename(row.file)}."
        plan.findings.append(Finding("error", "missing-manifest", row.file, row.line, message, fix))
    plan.manifests += found
