"""Where a host would be started, and reading the files that it would read there."""

import os
import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple, cast

from shelfscope.base.files import MANIFEST_LIMIT, read_bytes
from shelfscope.base.findings import Finding, Unreadable, from_os, shown
from shelfscope.base.jsontext import Record
from shelfscope.hosts.decoding import as_utf8, settings_as_read
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.formats.settings_file import Config, read_config, with_added
from shelfscope.sources.plan import is_within

_DEEPEST = 12
_MOST_FOLDERS = 20_000

_IN_A_HOSTS_FOLDER = re.compile(r"[/\\]\.[^/\\]+[/\\]skills?([/\\]|$)")


def project_of(path: str) -> str:
    """The folder in which a host would be started to read what is at `path`."""
    return _IN_A_HOSTS_FOLDER.split(path)[0] or os.sep


class FoundFile(NamedTuple):
    """A file below a root. `steps` are the folders between; `real` has every link resolved."""

    path: str
    real: str
    steps: tuple[str, ...]
    name: str
    is_link: bool = False

    @property
    def folder(self) -> str:
        """The name of the folder that holds it."""
        return from_os(self.parent.rpartition(os.sep)[2])

    @property
    def parent(self) -> str:
        """That folder's path."""
        return self.path.rpartition(os.sep)[0] or os.sep

    @property
    def is_in_dot_folder(self) -> bool:
        return any(step.startswith(".") for step in self.steps)


def _walk(cache: FileCache, root: str) -> tuple[FoundFile, ...]:
    found = []
    above: frozenset[tuple[int, int]] = frozenset()
    stack = [(root, os.path.realpath(root), cast(tuple[str, ...], ()), above)]
    for _ in range(_MOST_FOLDERS):
        if not stack:
            break
        folder, real, steps, above = stack.pop()
        listing = cache.listing(folder)
        if listing is None or listing.identity in above or len(steps) > _DEEPEST:
            continue
        for name in listing.files:
            if name.lower().endswith((".md", ".toml", ".md.txt", ".markdown")):
                path = folder + os.sep + name
                target = cache.links.get(path)
                found.append(
                    FoundFile(path, target or real + os.sep + name, steps, name, bool(target))
                )
        for name in reversed(listing.folders):
            if name != ".git":
                path = folder + os.sep + name
                target = cache.links.get(path) or real + os.sep + name
                stack.append((path, target, (*steps, name), above | {listing.identity}))
    return tuple(found)


def _real_path(cache: FileCache, path: str) -> str:
    """Like `os.path.realpath`, but each folder is resolved once for all that lies in it."""
    folder, name = os.path.split(path)
    if not name or os.path.islink(path):
        return os.path.realpath(path)
    return os.path.join(cache.walk(_real_path, folder), name)


def _bytes_or_none(path: str) -> bytes | None:
    try:
        return read_bytes(path, MANIFEST_LIMIT)
    except Unreadable:
        return None


class HostEnvironment(NamedTuple):
    """A folder, an environment and a command line.

    `loose` are skill files in no host's folder, to be judged as if they were the project's.
    All reading goes through `cache`, so that whatever a prediction rests on is watched.
    """

    folder: str
    cache: FileCache
    variables: Mapping[str, str] = os.environ
    model: str | None = None
    args: tuple[str, ...] = ()
    window: int | None = None
    loose: tuple[FoundFile, ...] = ()
    # The installed release of the host, if it is known.
    release: str | None = None
    # For an older copy of a project: the start of its paths, and what stands there in the original.
    copy_of: tuple[str, str] = ("", "")
    # If this is a list, `config` adds the error of each file that does not parse.
    broken: list[Finding] | None = None
    # For a plan of cuts, by file: settings to read as if added, and bytes to read in its place.
    added_settings: Mapping[str, Record] = MappingProxyType({})
    replaced_files: Mapping[str, bytes] = MappingProxyType({})

    def __repr__(self) -> str:
        # The environment may hold secrets.
        return f"<HostEnvironment {self.folder}>"

    def afresh(self) -> "HostEnvironment":
        """With a cache of its own, for another thread or a later look."""
        return self._replace(cache=FileCache())

    @property
    def home(self) -> str:
        return os.path.abspath(self.variables.get("HOME") or os.path.expanduser("~"))

    def path(self, written: str, base: str = "") -> str:
        """A path from a settings file: absolute, from `~`, or from `base` or the folder."""
        if written == "~" or written.startswith("~/"):
            written = self.home + written[1:]
        return os.path.normpath(os.path.join(base or self.folder, written))

    def moved_by(self, variable: str, default: str) -> str:
        return self.path(self.variables.get(variable) or default)

    def shown(self, path: str) -> str:
        """From the folder or from `~`, whichever it lies in."""
        if is_within(path, self.folder) and self.folder != self.home:
            return shown(path, self.folder)
        if is_within(path, self.home):
            return os.path.join("~", shown(path, self.home))
        return from_os(path)

    def option(self, *names: str) -> list[str]:
        """Each value that the command line gives to one of these options."""
        values = []
        for word, following in zip(self.args, (*self.args[1:], ""), strict=False):
            name, equals, value = word.partition("=")
            if name in names:
                values.append(value if equals else following)
            elif word[:2] in names:
                values.append(word[2:])
        return values

    def chosen_model(self, *defaults: object) -> str:
        choices = [*self.option("--model", "-m")[-1:], self.model, *defaults]
        return next((choice for choice in choices if choice and isinstance(choice, str)), "")

    def real_path(self, path: str) -> str:
        return self.cache.walk(_real_path, path)

    def exists(self, path: str) -> bool:
        return self.cache.read(os.path.exists, path)

    def folders_in(self, path: str) -> list[str]:
        listing = self.cache.listing(path)
        return [os.path.join(path, name) for name in listing.folders] if listing else []

    def files_in(self, path: str, *endings: str) -> list[str]:
        listing = self.cache.listing(path)
        return (
            [os.path.join(path, n) for n in listing.files if n.endswith(endings)] if listing else []
        )

    def walk(self, root: str) -> tuple[FoundFile, ...]:
        """The Markdown and TOML files below `root`, through links."""
        return self.cache.walk(_walk, root)

    def config(self, *path: str, comments: bool = False) -> Config:
        config = settings_as_read(self.cache.read(read_config, os.path.join(*path), comments))
        if config.problem and self.broken is not None:
            self.broken.append(config.problem)
        if config.file in self.added_settings:
            return config._replace(
                values=with_added(config.values, self.added_settings[config.file])
            )
        return config

    def known_as(self, path: str) -> str:
        """The path by which the user's settings know it, such as for trust."""
        copy, original = self.copy_of
        return original + path.removeprefix(copy) if copy and is_within(path, copy) else path

    def is_older_than(self, release: str) -> bool:
        """False if the installed release is not known."""
        numbers = (
            list(map(int, re.findall(r"\d+", text))) for text in (self.release or "", release)
        )
        return bool(self.release) and next(numbers) < next(numbers)

    def data(self, path: str) -> bytes | None:
        if path in self.replaced_files:
            return self.replaced_files[path]
        return self.cache.read(_bytes_or_none, path)

    def text(self, path: str) -> str:
        """As hosts read a file: UTF-8 with bad bytes replaced. A missing file is empty."""
        return as_utf8(self.data(path) or b"")

    def upward(self, *, past_git: bool = False) -> list[str]:
        """The folder and those above it, nearest first, as far as the top of its repository."""
        folders = [self.folder]
        while os.path.dirname(folders[-1]) != folders[-1]:
            if not past_git and self.exists(os.path.join(folders[-1], ".git")):
                break
            folders.append(os.path.dirname(folders[-1]))
        return folders

    def repository(self) -> list[str]:
        """Like `upward`, but outside a repository only the folder itself."""
        folders = self.upward()
        return folders if self.exists(os.path.join(folders[-1], ".git")) else folders[:1]
