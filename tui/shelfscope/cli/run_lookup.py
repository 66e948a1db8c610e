"""Turns a command's arguments into a Scope, and says what the RunLibrary has to tell the user."""

import contextlib
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence

from shelfscope.base.errors import AxError, invalid
from shelfscope.base.own_folders import in_state
from shelfscope.cli import output
from shelfscope.hosts import registry
from shelfscope.runs.library import NamedRun, RunLibrary, Scope, split_turn
from shelfscope.runs.library.listed_paths import listed_paths
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.formats.toml_text import ConfigError
from shelfscope.sources.workspace import existing, read_workspace

_MAX_PROBLEMS = 10


def folder_of(paths: Sequence[str]) -> str:
    """The project's folder: the first folder among the PATHs, or else the current one."""
    folders = [path for path in existing(paths) if os.path.isdir(path)]
    return os.path.realpath(folders[0] if folders else os.getcwd())


def scope_of(
    paths: Sequence[str], host: str | None, everywhere: bool = False, building: str | None = None
) -> Scope:
    """Where to look for runs, given the PATHs, --host, --everywhere and --building."""
    named = existing(paths)
    has_folder = any(os.path.isdir(path) for path in named)
    only_host = None if host == "all" else host
    if only_host:
        hosts = [only_host]
        # A folder then only says where the host ran.
        files: Sequence[str] = [path for path in named if os.path.isfile(path)]
    else:
        hosts = list(registry.names()) if host or everywhere or has_folder else []
        plan = read_workspace(FileCache(), named, registry.host_files(), building).plan
        files = plan.listed_run_files
    return Scope(
        folder=folder_of(paths),
        files=files,
        named=named,
        hosts=hosts,
        everywhere=everywhere,
        with_recordings=has_folder,
        # The store is left out if only recorded files, or one host's runs, were asked about.
        with_store=not only_host and not set(named) <= set(files),
        only_host=only_host,
    )


def find_run(library: RunLibrary, name: str, args: Namespace) -> NamedRun:
    """The run that `RUN` or `RUN@N` names.

    It is looked for where the command's arguments say, and then wherever else `runs` finds runs.
    """
    if os.path.isfile(split_turn(name)[0]):
        # Searching the folder for other files of runs would be wasted.
        scope = Scope()
    else:
        scope = scope_of(args.paths, args.host, args.everywhere, args.building)
    try:
        found = library.resolve(
            name, scope._replace(with_store=True, named=()), _wider_scopes(scope)
        )
    except AxError:
        # The run may be in a file that could not be read.
        _say_problems(library)
        raise
    if found.notice:
        output.say(found.notice)
    return found


def _wider_scopes(first: Scope) -> Iterator[Scope]:
    """Every agent's runs in all folders, and then the PATHs that were last listed."""
    everywhere = first._replace(
        hosts=list(registry.names()), everywhere=True, with_recordings=True, only_host=None
    )
    yield everywhere._replace(named=())
    for paths in [["."], *listed_paths()]:
        # A folder whose settings have broken since must not hide the others.
        with contextlib.suppress(AxError, ConfigError):
            yield scope_of(paths, None)


def find_newest_run(library: RunLibrary, args: Namespace) -> NamedRun:
    """The folder's newest run, of any agent unless --host names one."""
    scope = scope_of(args.paths, args.host, args.everywhere, args.building)
    found = library.newest(scope)
    _say_problems(library)
    if found is None:
        raise invalid("show the newest run", "this folder has none", search_hint(scope))
    if found.notice:
        output.say(found.notice)
    return found


def place_of(scope: Scope) -> str:
    """Where the scope's runs were looked for, such as "of codex in all folders"."""
    if scope.everywhere:
        place = "in all folders"
    else:
        named = [path for path in scope.named if os.path.realpath(path) != os.getcwd()]
        place = f"in {', '.join(map(output.here, named))}" if named else "in this folder"
    return f"of {scope.only_host} {place}" if scope.only_host else place


def places_searched(scope: Scope) -> str:
    """A sentence that names the kinds of places that the scope covers."""
    places = [] if scope.only_host else [f"the files of {output.here(p)}" for p in scope.named[:3]]
    if scope.with_recordings or scope.with_store:
        places.append(f"shelfscope's own records ({output.here(in_state())})")
    if scope.hosts:
        places.append(f"the transcripts of {', '.join(scope.hosts)}")
    return f"It looked in: {'; '.join(places)}."


def search_hint(scope: Scope) -> str:
    """What to try when no run was found."""
    if scope.everywhere:
        return "If they are kept elsewhere, give that folder as a PATH."
    return "Try --everywhere, or record one: `shelfscope record -- python agent.py`."


def _say_problems(library: RunLibrary) -> None:
    for problem in library.problems[:_MAX_PROBLEMS]:
        output.say_finding(problem)
