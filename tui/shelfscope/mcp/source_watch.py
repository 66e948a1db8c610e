"""Watches a server's source files, so that saving one can restart it."""

import os
from collections.abc import AsyncIterator
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Any

from shelfscope.sources.plan import ServerSpec, is_within
from shelfscope.sources.servers.config_rows import VARIABLE

_LANGUAGE_SUFFIXES = (
    (".py",),
    (".js", ".mjs", ".cjs", ".ts", ".mts"),
    (".rb",),
    (".go",),
    (".php",),
    (".sh",),
)
_DEPENDENCY_FOLDERS = {"node_modules", "site-packages", ".venv", "venv"}


def patterns(spec: ServerSpec) -> list[str]:
    """The glob patterns of the server's source files.

    They come from `watch`. By default they match the script or module that the server runs, and
    the files of the same language in and below its folder.
    """
    if spec.watch is not None:
        paths = [
            os.path.normpath(os.path.join(spec.cwd, os.path.expanduser(p))) for p in spec.watch
        ]
        return [
            os.path.join(p, "*") if os.path.isdir(p) else p.replace(f"**{os.sep}", "*")
            for p in paths
        ]
    words = [
        VARIABLE.sub(lambda found: os.environ.get(found[1]) or found[2] or "", word)
        for word in (spec.command, *spec.args)
    ]
    folders = [
        spec.cwd,
        *(
            os.path.join(spec.cwd, after)
            for flag, after in pairwise(words)
            if flag == "--directory"
        ),
    ]
    for flag, module in pairwise(list(words)):
        if flag == "-m":
            name = module.replace(".", os.sep)
            words += [
                os.path.join(top, end)
                for top in ("", "src")
                for end in (f"{name}.py", f"{name}/__main__.py")
            ]
    found = []
    for n, word in enumerate(words):
        for path in (
            os.path.normpath(os.path.join(folder, os.path.expanduser(word))) for folder in folders
        ):
            if os.path.isfile(path) and _DEPENDENCY_FOLDERS.isdisjoint(path.split(os.sep)):
                suffixes = next((group for group in _LANGUAGE_SUFFIXES if path.endswith(group)), ())
                found += [os.path.join(os.path.dirname(path), f"*{suffix}") for suffix in suffixes]
                found += [path] * (n == 0 and is_within(path, spec.cwd))
    return found


def _existing_folder(pattern: str) -> str:
    folder = os.path.dirname(pattern)
    while not os.path.isdir(folder) and os.path.dirname(folder) != folder:
        folder = os.path.dirname(folder)
    return folder


async def saved_files(spec: ServerSpec) -> AsyncIterator[str]:
    """Yield one changed file for each save. Returns at once if there is nothing to watch."""
    from watchfiles import DefaultFilter, awatch

    wanted, default_filter = (
        patterns(spec),
        DefaultFilter(ignore_dirs=["__pycache__", ".git", *_DEPENDENCY_FOLDERS]),
    )
    folders = set(map(_existing_folder, wanted))
    if not folders:
        return

    def is_source(change: Any, path: str) -> bool:
        is_named = path in wanted or any(fnmatchcase(path, pattern) for pattern in wanted)
        return (
            is_named
            and (spec.watch is not None or default_filter(change, path))
            and "__pycache__" not in path
        )

    # A script may lie directly in the home folder, which is too large to watch recursively.
    is_recursive = not any(is_within(os.path.expanduser("~"), folder) for folder in folders)
    async for changes in awatch(
        *folders, watch_filter=is_source, step=20, debounce=200, recursive=is_recursive
    ):
        yield min(path for _, path in changes)
