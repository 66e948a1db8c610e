"""Finds the `.env` files that a command may load, and the base URLs that it would take from them.

A loader fills in only what is not set. Once we set a base URL, the file's is never used, so we
have to know beforehand which one it would have been.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from io import StringIO
from typing import NamedTuple

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.hosts.decoding import without_mark
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.routing.addresses import KEYS_FOR, URL_FAMILIES

_USUAL_NAMES = (".env", ".env.local", ".env.development", ".env.development.local")
_SCRIPT_ENDINGS = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh")
_NOT_THE_PROJECTS = ("node_modules", "venv", "site-packages", "__pycache__")
_DEPTH_BELOW = 3
_MOST_FOLDERS = 2_000
_COMMENT = re.compile(r"^[ \t]*(#|//).*", re.MULTILINE)
_FILE_NAME = re.compile(r"(?<![\w./~-])[\w./~-]{0,200}\.env\b[\w.-]*")
_LOAD_CALL = re.compile(r"\bload_dotenv\(((?:find_dotenv\(\))?[^)]*)\)")
_PLAIN_ARGUMENTS = re.compile(r"(find_dotenv\(\)|(override|verbose)\s*=\s*(True|False)|[\s,])*")


class EnvFiles(NamedTuple):
    """What the `.env` files around a command set, by their paths, nearest first."""

    found: dict[str, dict[str, str]]
    # The file that the command's own `load_dotenv()` finds, if it plainly has such a call.
    loaded: str | None
    # Whether that call lets the file beat the environment.
    overrides: bool
    # The command line and the text of the scripts that it names.
    code: str


def dotenv_variables(host_env: HostEnvironment, file: str) -> dict[str, str]:
    """What a `.env` file sets. A missing file sets nothing."""
    from dotenv import dotenv_values

    text = without_mark(host_env.text(file))
    return {name: value for name, value in dotenv_values(stream=StringIO(text)).items() if value}


def env_files(command: Sequence[str], host_env: HostEnvironment) -> EnvFiles:
    """Look beside the command's scripts, in its folder, above both, and in the folders below."""
    scripts = list(_scripts(command, host_env))
    code = _COMMENT.sub("", "\n".join([" ".join(command), *map(host_env.text, scripts)]))
    starts = list(dict.fromkeys([*map(os.path.dirname, scripts), host_env.folder]))
    named = [host_env.path(name, start) for name in _FILE_NAME.findall(code) for start in starts]
    given = host_env._replace(args=tuple(command)).option("--env-file", "--env-file-if-exists")
    paths = [*map(host_env.path, given), *named]
    for start in starts:
        paths += _nearest(host_env, start, (".env",)) + _nearest(host_env, start, _USUAL_NAMES)
    if command:
        paths += _below(host_env)
    found = {path: dotenv_variables(host_env, path) for path in paths if os.path.isfile(path)}

    calls = _LOAD_CALL.findall(code)
    loaded = None
    if calls and all(map(_PLAIN_ARGUMENTS.fullmatch, calls)) and len(scripts) < 2 and not given:
        loaded = next(iter(_nearest(host_env, starts[0], (".env",))), None)
    overrides = any(re.search(r"override\s*=\s*True", call) for call in calls)
    return EnvFiles(found, loaded, overrides, code)


def _scripts(command: Sequence[str], host_env: HostEnvironment) -> Iterator[str]:
    """The source files that a command names, also as `-m app.main` or `app.main:api`."""
    for word in command:
        module = word.partition(":")[0].replace(".", os.sep)
        for written in (word, f"{module}.py", os.path.join(module, "__main__.py")):
            path = host_env.path(written)
            if path.endswith(_SCRIPT_ENDINGS) and os.path.isfile(path):
                yield path
                break


def _nearest(host_env: HostEnvironment, start: str, names: Sequence[str]) -> list[str]:
    """The files with these names in the first folder that has any, from `start` upward."""
    for folder in host_env._replace(folder=start).upward(past_git=True):
        paths = [os.path.join(folder, name) for name in names]
        if files := list(filter(os.path.isfile, paths)):
            return files
    return []


def _below(host_env: HostEnvironment) -> list[str]:
    """The files in subfolders, which a module that we do not read may load."""
    files: list[str] = []
    level = [host_env.folder]
    for _ in range(_DEPTH_BELOW):
        level = [
            folder
            for parent in level
            for folder in host_env.folders_in(parent)
            if not os.path.basename(folder).startswith((".", *_NOT_THE_PROJECTS))
        ][:_MOST_FOLDERS]
        files += [os.path.join(folder, name) for folder in level for name in _USUAL_NAMES]
    return files


def urls_in_files(files: EnvFiles, host_env: HostEnvironment, must_be_sure: bool) -> dict[str, str]:
    """Each base URL variable that the command would take from a file, with that file's path.

    If `must_be_sure`, raises an AxError where the request might have gone to either of two places.
    """
    exported, taken = host_env.variables, {}
    for family in URL_FAMILIES:
        if files.loaded:
            for name in filter(files.found[files.loaded].get, family):
                if files.overrides or not exported.get(name):
                    taken[name] = files.loaded
            continue
        setters = [path for path, values in files.found.items() if _url_in(values, family)]
        if not setters:
            continue
        if must_be_sure:
            _refuse_doubt(files, host_env, family, setters[0])
        for name in filter(files.found[setters[0]].get, family):
            if not exported.get(name):
                taken[name] = setters[0]
    return taken


def _url_in(variables: Mapping[str, str], family: Sequence[str]) -> str:
    return next((variables[name].rstrip("/") for name in family if variables.get(name)), "")


def _refuse_doubt(
    files: EnvFiles, host_env: HostEnvironment, family: Sequence[str], first: str
) -> None:
    """Raise an AxError if anything suggests another address than the one in the file `first`.

    A key with no address beside it suggests the provider's default.
    """
    values = files.found[first]
    name = next(filter(values.get, family))
    if host_env.variables.get(name) or host_env.variables.get(family[0]):
        return
    keys = KEYS_FOR.get(family[0], ())
    others = {host_env.shown(path): other for path, other in files.found.items()}
    is_near = first in _nearest(host_env, host_env.folder, _USUAL_NAMES)
    if not (is_near and re.search(r"dotenv|--env-file", files.code)):
        # Nothing shows that the command loads the file, so it may use the exported key alone.
        others["the environment"] = dict(host_env.variables)
    for place, other in others.items():
        url = _url_in(other, family)
        if url and url != _url_in(values, family):
            rival = f"{place} sets another"
        elif not url and any(other.get(key) not in (None, "", values.get(key)) for key in keys):
            rival = f"{place} has a key with no address"
        else:
            continue
        why = f"{host_env.shown(first)} sets {name}, but {rival}"
        recovery = f"Nothing was started. Export {name} with the address that the command uses."
        raise AxError(E_CONFIG, "tell where the command's requests go", why, recovery)
