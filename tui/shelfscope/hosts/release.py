"""Finds a host's installed release without starting it."""

import contextlib
import os
import re
import shutil

from shelfscope.base.files import open_regular
from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import text_of
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Host
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.formats.settings_file import read_config

_VERSION = r"\d{1,9}\.\d{1,9}\.\d{1,9}"
_BYTES_READ = 65_536


def installed_release(name: str, host_env: HostEnvironment) -> str | None:
    """From its package's files, or else from its newest run."""
    variables = tuple(host_env.variables.items())
    return host_env.cache.walk(_release, name, host_env.folder, variables)


def _release(
    cache: FileCache, name: str, folder: str, variables: tuple[tuple[str, str], ...]
) -> str | None:
    host, host_env = registry.host(name), HostEnvironment(folder, cache, dict(variables))
    program = host.program and shutil.which(host.program, path=host_env.variables.get("PATH", ""))
    return (program and _of_program(host, program)) or _of_newest_run(host, host_env)


def _part_of(file: str, at_end: bool = False) -> str:
    with contextlib.suppress(Unreadable, OSError), open_regular(file) as opened:
        opened.seek(max(os.path.getsize(file) - _BYTES_READ, 0) if at_end else 0)
        return opened.read(_BYTES_READ).decode(errors="replace")
    return ""


def _of_program(host: Host, program: str) -> str | None:
    """Package managers start the real program through a link or a small script."""
    real, start = os.path.realpath(program), _part_of(program)
    named = re.findall(r"""(/[^\s"']*node_modules/[^\s"']+)""", start) if start[:2] == "#!" else []
    for path in (real, *named):
        for folder in (os.path.normpath(path + "/.." * up) for up in range(1, 7)):
            manifest = read_config(os.path.join(folder, "package.json"))
            if host.npm_package and text_of(manifest.get("name")).startswith(host.npm_package):
                return next(iter(re.findall(_VERSION, text_of(manifest.get("version")))), None)
    # Native installers and Homebrew name a folder or the program for its release.
    found = re.search(
        rf"{re.escape(host.program)}[\w-]*/(?:versions/|.*releases/)?({_VERSION})", real
    )
    return found[1] if found else None


def _of_newest_run(host: Host, host_env: HostEnvironment) -> str | None:
    files = host.run_files(host_env, True) if host.release_key else ()
    with contextlib.suppress(OSError, ValueError):
        newest = max(files, key=os.path.getmtime)
        text = _part_of(newest) + _part_of(newest, at_end=True)
        found = re.findall(rf'"{host.release_key}": ?"({_VERSION})', text)
        return found[-1] if found else None
    return None
