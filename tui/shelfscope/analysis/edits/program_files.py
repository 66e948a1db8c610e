"""Finds a command's script, the local modules that it imports, and the data files that they name.

It reads the files and runs none of them.
"""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence

from shelfscope.analysis.edits.old_sources import read_source
from shelfscope.base.findings import Unreadable
from shelfscope.sources.plan import is_within

_MOST_FILES = 60
_MOST_BYTES = 300_000
_LARGEST_DATA_FILE = 64_000
_SCRIPTS = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".jsx", ".tsx")
CODE = (".py", *_SCRIPTS)
_PYTHON_IMPORT = re.compile(
    r"(?m)^[ \t]*(?:from +(?P<package>[\w.]+) +)?import +(?P<names>\([^)]*\)|[^\n#;]+)"
)
_SCRIPT_IMPORT = re.compile(r"""(?:from|import|require)\s*\(?\s*["'](\.{1,2}/[^"'\n]+)["']""")
_DATA_NAME = re.compile(
    r"""(?i)["']([\w./ -]{1,200}\.(?:md|txt|j2|jinja2?|hbs|prompt|ya?ml|toml|json))["']"""
)
# Templates are often named without the folder that their loader is given.
_TEMPLATE_FOLDERS = ("prompts", "templates")


def program_files(command: Sequence[str], folder: str) -> list[str]:
    """The program's files within `folder`, nearest to its script first, up to a bound."""
    scripts = [path for path in _named_by(command, folder) if os.path.isfile(path)]
    roots = [folder, os.path.join(folder, "src"), *map(os.path.dirname, scripts)]
    waiting = deque(scripts)
    found: list[str] = []
    seen: set[str] = set()
    room = _MOST_BYTES
    while waiting and len(found) < _MOST_FILES:
        path = os.path.normpath(waiting.popleft())
        if path in seen or not is_within(path, folder):
            continue
        seen.add(path)
        try:
            text = read_source(path)
        except Unreadable:
            continue
        limit = room if path.endswith(CODE) else min(room, _LARGEST_DATA_FILE)
        if text is not None and len(text) <= limit:
            found.append(path)
            room -= len(text)
            waiting += _used_by(path, text, roots)
    return found


def _named_by(command: Sequence[str], folder: str) -> Iterator[str]:
    """The files that a command's words may stand for, as in `-m shop.agent` or `web:app`."""
    for before, word in zip(["", *command], command, strict=False):
        if word.endswith(CODE):
            yield os.path.join(folder, word)
        elif before == "-m" or re.fullmatch(r"[\w.]+:\w+", word):
            module = word.partition(":")[0]
            for root in (folder, os.path.join(folder, "src")):
                yield from _module_files(root, f"{module}.__main__")


def _module_files(root: str, module: str) -> Iterator[str]:
    """The files that importing a dotted name from `root` could run."""
    path = root
    for name in filter(None, module.split(".")):
        path = os.path.join(path, name)
        yield f"{path}.py"
        yield os.path.join(path, "__init__.py")


def _used_by(path: str, text: str, roots: Sequence[str]) -> Iterator[str]:
    """The paths that a file may import or read. Most do not exist."""
    here = os.path.dirname(path)
    if path.endswith(".py"):
        yield from _python_imports(text, here, roots)
    elif path.endswith(_SCRIPTS):
        for name in _SCRIPT_IMPORT.findall(text):
            # TypeScript imports its own files by the names that they have once compiled.
            stem = os.path.join(here, re.sub(r"\.[cm]?[jt]sx?$", "", name))
            yield from (stem + end + suffix for end in ("", "/index") for suffix in _SCRIPTS)
    for name in _DATA_NAME.findall(text):
        for base in dict.fromkeys((here, *roots)):
            yield from (os.path.join(base, inner, name) for inner in ("", *_TEMPLATE_FOLDERS))


def _python_imports(text: str, here: str, roots: Sequence[str]) -> Iterator[str]:
    for found in _PYTHON_IMPORT.finditer(text):
        package = found["package"] or ""
        dots = len(package) - len(package.lstrip("."))
        bases = [os.path.join(here, *[".."] * (dots - 1))] if dots else roots
        for name in re.findall(r"[\w.]+", re.sub(r"\bas +\w+", "", found["names"])):
            for base in bases:
                yield from _module_files(base, f"{package}.{name}")
