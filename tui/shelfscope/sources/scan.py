"""Finding the skills, manifests and recorded runs below a folder."""

import contextlib
import json
import os
import re
from collections import deque
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from shelfscope.base.encoding import to_text
from shelfscope.base.files import MIB, dangling, open_regular
from shelfscope.base.findings import Finding, Severity, Unreadable, as_prefix
from shelfscope.sources.cassette_files import is_cassette, starts_as_cassette
from shelfscope.sources.file_cache import FileCache, Listing
from shelfscope.sources.host_files import HostFiles
from shelfscope.sources.langfuse_files import is_langfuse_export
from shelfscope.sources.plan import is_within
from shelfscope.sources.skills.reader import SKILL_FILE
from shelfscope.sources.tools.manifests import SUFFIXES, YAML_SUFFIXES

FOLDER_LIMIT = 200_000
_SKIPPED = {".git", "node_modules", ".venv", "__pycache__"}
_NEAR_MISSES = {"skill.md", "skill.md.txt", "skill.markdown"}

_TRACE_NAME = re.compile(r"(trace|span|otel|otlp|request|langfuse).*\.json$")
_CASSETTE_OR_EXPORT_PATH = re.compile("(?i)cassette|vcr|langfuse|trace|observation")
_COMPRESSED_YAML = (".yaml.gz", ".yml.gz")
_COMPRESSED_OR_DATABASE = (b"\x28\xb5\x2f\xfd", b"SQLite format 3\0")
# A line of a recording, a transcript or a ledger has all the keys of one of these sets.
_RUN_LINE_KEYS = (
    {"shelfscope_recording"},
    {"pieces", "request"},
    {"type", "sessionId"},
    {"type", "leafUuid"},
    {"type", "parentUuid"},
    {"type", "payload"},
    {"prev", "seq", "kind"},
)
_EXAMINED_LINES = 50


class Scan(NamedTuple):
    """The files below a folder. All but `skills` and `near_misses` are outside any skill's folder.

    `loose` holds the Markdown files. `data` holds the JSON and YAML files, each with whether it is
    under a folder named `tools`. `runs` holds the files whose names suggest a run of any program.
    """

    skills: list[str]
    near_misses: list[str]
    loose: list[str]
    data: list[tuple[str, bool]]
    runs: list[str]
    databases: list[str]
    findings: list[Finding]


def run_files_below(cache: FileCache, root: str, hosts: tuple[HostFiles, ...]) -> list[str]:
    """The files below a folder that may hold runs, by their names or else by their starts."""
    found = cache.walk(scan, root)
    data = [file for file, _ in found.data]
    patterns = [pattern for host in hosts for pattern in host.run_files]
    of_hosts = [
        file
        for file in (*data, *found.databases)
        if any(fnmatchcase(os.path.basename(file).lower(), p) for p in patterns)
    ]
    by_start = [file for file in data if _is_cassette_or_export(file, root)]
    return list(dict.fromkeys([*found.runs, *of_hosts, *by_start]))


def _is_cassette_or_export(file: str, root: str) -> bool:
    """A project may have a great many JSON files, so only likely ones are opened."""
    if file.lower().endswith(YAML_SUFFIXES):
        return is_cassette(file)
    below_parent = file.removeprefix(os.path.dirname(root))
    if os.path.dirname(file) == root or _CASSETTE_OR_EXPORT_PATH.search(below_parent):
        return is_cassette(file) or is_langfuse_export(file)
    return False


def is_a_record(file: str, hosts: Sequence[HostFiles]) -> bool:
    """Whether a file that the user named holds recorded runs, whatever its name is."""
    if file.lower().endswith((".jsonl", ".ndjson", ".zst", ".db")):
        return True
    try:
        with open_regular(file) as opened:
            start = opened.read(MIB)
    except (Unreadable, OSError):
        return False
    if start.startswith(_COMPRESSED_OR_DATABASE):
        return True
    text = to_text(start).lstrip()
    if file.lower().endswith((".md", ".markdown", ".toml")) and not text.startswith("{"):
        # Prose may quote a line of a run.
        return False
    if starts_as_cassette(start) or is_langfuse_export(file):
        return True
    keys = "|".join(
        [
            "resource(Spans|Logs)",
            "shelfscope_recording",
            *(re.escape(host.run_key) for host in hosts if host.run_key),
        ]
    )
    if re.search(rf'"({keys})"\s*:', text[:4096]):
        return True
    return any(map(_is_a_line_of_a_run, text.split("\n", _EXAMINED_LINES)[:_EXAMINED_LINES]))


def _is_a_line_of_a_run(line: str) -> bool:
    if line.startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            keys = json.loads(line).keys()
            return any(wanted <= keys for wanted in _RUN_LINE_KEYS)
    return False


def names_tools(file: str) -> bool:
    """Whether the file's name alone makes it a manifest."""
    base = os.path.basename(file).lower()
    return base == "tools.json" or base.endswith(".tools.json")


def _is_virtualenv(listing: Listing) -> bool:
    return "pyvenv.cfg" in listing.files or "conda-meta" in listing.folders


def scan(cache: FileCache, root: str) -> Scan:
    """Visit each folder once. Links are followed last, so a folder is listed by its real path."""
    found = Scan([], [], [], [], [], [], [])
    entered: set[tuple[int, int]] = set()
    queue = deque([(root, False, os.path.basename(root) == "tools")])
    later: deque[tuple[str, bool, bool]] = deque()
    while queue or later:
        folder, in_package, in_tools = (queue or later).popleft()
        listing = cache.listing(folder)
        if listing is None or (folder != root and _is_virtualenv(listing)):
            continue
        if len(entered) >= FOLDER_LIMIT:
            message = f"the scan stopped here, after {FOLDER_LIMIT:,} folders"
            fix = "Open a smaller folder, or name your shelves in shelfscope.toml."
            found.findings.append(Finding(Severity.ERROR, "scan-limit", folder, 1, message, fix))
            break
        prefix = as_prefix(folder)
        if SKILL_FILE in listing.files or SKILL_FILE in listing.folders:
            found.skills.append(prefix + SKILL_FILE)
            in_package = True
        if listing.identity in entered:
            continue
        entered.add(listing.identity)
        if listing.files != (SKILL_FILE,):
            _classify_files(found, prefix, listing, in_package, in_tools)
        if listing.error:
            message = f"the folder cannot be read: {listing.error}"
            fix = "Check the folder's permissions."
            found.findings.append(Finding(Severity.ERROR, "unreadable", folder, 1, message, fix))
        for name in listing.folders:
            if name in _SKIPPED:
                continue
            child = (prefix + name, in_package, in_tools or name == "tools")
            if name not in listing.links:
                queue.append(child)
            elif not _points_to_ancestor(prefix + name):
                later.append(child)
    return found


def _points_to_ancestor(link: str) -> bool:
    return is_within(os.path.realpath(os.path.dirname(link)), os.path.realpath(link))


def _classify_files(
    found: Scan, prefix: str, listing: Listing, in_package: bool, in_tools: bool
) -> None:
    for name in listing.files:
        lower, path = name.lower(), prefix + name
        # Editors keep locks as dangling `.#name` links, and macOS keeps metadata as `._name`.
        if name == SKILL_FILE or name.startswith((".#", "._")):
            continue
        if lower in _NEAR_MISSES:
            found.near_misses.append(path)
        elif lower.endswith(SUFFIXES) and not in_package:
            found.data.append((path, in_tools))
            if _TRACE_NAME.search(lower):
                found.runs.append(path)
        elif name in listing.dangling:
            found.findings.append(
                Finding(Severity.WARNING, "dangling-link", path, 1, *dangling(path))
            )
        elif lower.endswith((".jsonl", ".jsonl.zst", *_COMPRESSED_YAML)) and not in_package:
            found.runs.append(path)
        elif lower.endswith(".db") and not in_package:
            found.databases.append(path)
        elif lower.endswith(".md") and not in_package and not lower.startswith("readme"):
            found.loose.append(path)


def is_pattern(path: str) -> bool:
    """Whether a shell would expand `path`."""
    return any(mark in path for mark in "*?[")


def glob(cache: FileCache, folder: str, pattern: str) -> list[str]:
    """The paths that match a shell pattern, through `cache` so that they are watched."""
    step, _, rest = pattern.partition("/")
    if step == "**":
        return [
            file
            for file, _ in sorted(cache.walk(scan, folder).data)
            if fnmatchcase("/" + os.path.relpath(file, folder), "*/" + (rest or "*"))
        ]
    if step in ("", ".", ".."):
        folder = os.path.normpath(os.path.join(folder, step))
        return glob(cache, folder, rest) if rest else [folder]
    listing = cache.listing(folder)
    names = sorted((*listing.folders, *listing.files)) if listing else []
    paths = [
        os.path.join(folder, name)
        for name in names
        if name == step
        or (fnmatchcase(name, step) and name.startswith(".") == step.startswith("."))
    ]
    return [found for path in paths for found in glob(cache, path, rest)] if rest else paths
