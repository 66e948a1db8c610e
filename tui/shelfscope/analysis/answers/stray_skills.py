"""Skills in a folder that a host does not read, and the folder that was probably meant."""

import glob
import os
from collections.abc import Iterable, Sequence

from shelfscope.base.errors import nearest
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.sources.entries import Cause

# Where a folder of skills is looked for, below the project and below the home folder.
_IN_PROJECT, _IN_HOME = ("*", "*/*", "*/*/*", "*/*/.*/*"), (".*", ".*/*", ".config/*/*")
_SKILL_FILE = "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"
# Folders of programs that are not among the hosts.
_OTHER_READERS = {".github/skills": "Copilot CLI", "~/.copilot/skills": "Copilot CLI"}
# How alike two folders' paths must be, from 0 to 100, for one to be a slip for the other.
_LIKENESS = 72


def _matching(folder: str, pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(folder), pattern), include_hidden=True))


def skill_files_at(path: str) -> list[str]:
    """The skills that a path names: a skill's file, its folder, or a folder of skills."""
    folder, name = os.path.split(path)
    if os.path.isfile(path):
        is_flat = name.endswith(".md") and "skill" in os.path.basename(folder).lower()
        return [path] if is_flat or name.lower() == "skill.md" else []
    files = _matching(path, _SKILL_FILE)
    if not files and "skill" in name.lower():
        return _matching(path, f"*/{_SKILL_FILE}")
    return files


def find_stray_skills(name: str, host_env: HostEnvironment) -> list[str]:
    """The files of skills with this name or path, wherever near the hosts' folders they lie."""
    for path in (host_env.path(name), host_env.path(name, os.getcwd())):
        if files := skill_files_at(path):
            return files
    if not name.strip(".") or os.sep in name:
        return []
    places: list[tuple[str, Sequence[str]]] = [(host_env.home, _IN_HOME)]
    if host_env.folder != host_env.home:
        places.insert(0, (host_env.folder, _IN_PROJECT))
    for base, patterns in places:
        for pattern in patterns:
            own = f"{pattern}/{glob.escape(name)}"
            paths = (*_matching(base, own), *_matching(base, f"{own}.md"))
            if files := [file for path in paths for file in skill_files_at(path)]:
                return files
    return []


def name_and_folder(file: str) -> tuple[str, str]:
    """The name of the skill in this file, and the folder of skills that holds it."""
    folder, name = os.path.split(file)
    if name.lower() == "skill.md":
        return os.path.basename(folder), os.path.dirname(folder)
    return name.removesuffix(".md"), folder


def _readers_by_folder(host_env: HostEnvironment) -> dict[str, list[str]]:
    """The titles of the programs that read each folder of skills, by its path as it is shown."""
    readers = {folder: [title] for folder, title in _OTHER_READERS.items()}
    for host in map(registry.host, registry.names()):
        roots = [*host.skill_roots(host_env), host_env.path(host.skills_folder)]
        for root in dict.fromkeys(map(host_env.shown, roots)):
            readers.setdefault(root, []).append(host.title)
    return readers


def _who_reads(titles: Sequence[str]) -> str:
    if len(titles) == 1:
        return f"{titles[0]} reads"
    return f"{', '.join(titles[:-1])} and {titles[-1]} read"


def _meant(folder: str, known: Iterable[str]) -> str | None:
    """The known folder that `folder` is nearly, in the same home folder or project."""
    alike = [each for each in known if each.startswith("~") == folder.startswith("~")]
    own = folder.split(os.sep)[: 1 + folder.startswith("~")]
    # A slip inside one host's own folder was meant for that host.
    siblings = [each for each in alike if each.split(os.sep)[:-1] == own]
    found = nearest(folder, siblings, cutoff=0) or nearest(folder, alike, cutoff=_LIKENESS)
    return next(iter(found), None)


def why_unread(file: str, host_name: str, host_env: HostEnvironment) -> Cause:
    """Why a host does not find the skill in `file`: who reads its folder, and which was meant."""
    host, readers = registry.host(host_name), _readers_by_folder(host_env)
    name, root = name_and_folder(file)
    folder = host_env.shown(root)
    reason = f"{host.title} does not read {host_env.shown(file)}"
    link = f"Link it into {host.skills_folder}."
    if folder in readers and host.title not in readers[folder]:
        return Cause(f"{reason}. Only {_who_reads(readers[folder])} {folder}", link)
    for known, titles in readers.items():
        if folder.endswith(os.sep + known):
            start = folder.removesuffix(os.sep + known)
            return Cause(f"{reason}. {_who_reads(titles)} it when started in {start}", link)
    meant = _meant(folder, readers.keys() - _OTHER_READERS.keys())
    if meant is None or folder in readers:
        return Cause(reason, link)
    reason += (
        f". None of the hosts reads {folder}: you may have meant {meant}, "
        f"which {_who_reads(readers[meant])}"
    )
    target = meant if host.title in readers[meant] else host.skills_folder
    return Cause(reason, f"Move it to {target}/{name}/SKILL.md.")
