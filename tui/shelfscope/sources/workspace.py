"""PATHs to a Workspace: everything that was found and read, before anything is admitted."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from shelfscope.core.errors import E_CONFIG, AxError
from shelfscope.sources import cities
from shelfscope.sources.config import CONFIG_FILE, apply_config
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.findings import Finding
from shelfscope.sources.manifests import Manifest, read_manifest
from shelfscope.sources.plan import ManifestFile, Plan, Shelf
from shelfscope.sources.scan import names_tools, scan
from shelfscope.sources.serverlist import MCP_JSON, add_server, read_mcp_json
from shelfscope.sources.skills import SKILL_FILE, SkillDoc, near_miss, read_skill, refused_skill
from shelfscope.sources.tomltext import read_toml


@dataclass(frozen=True)
class Workspace:
    """`shelves` run from the weakest to the strongest, each in the byte order of its paths."""

    plan: Plan
    shelves: tuple[tuple[SkillDoc, ...], ...]
    manifests: tuple[tuple[ManifestFile, Manifest], ...]


def existing(paths: Sequence[str | os.PathLike[str]]) -> tuple[str, ...]:
    """The PATHs as absolute paths; `.` if there are none."""
    found = tuple(os.path.abspath(os.path.expanduser(path)) for path in paths or ["."])
    for path in found:
        if not os.path.lexists(path):
            recovery = "Give a folder, a shelfscope.toml, a manifest or a skill file."
            raise AxError(E_CONFIG, "open the workspace", f"{path} does not exist", recovery)
    return found


def read_workspace(
    cache: FileCache, paths: Sequence[str], building: str | None = None
) -> Workspace:
    """Raises an AxError if the configuration is broken."""
    plan = Plan(paths[0] if cache.listing(paths[0]) else os.path.dirname(paths[0]))
    for path in paths:
        _add_path(cache, plan, path, building)
    if building is not None and plan.building is None:
        recovery = "Leave --building out, or open a folder that holds .sprawling/."
        raise AxError(E_CONFIG, "choose a building", "this is not a sprawling city", recovery)

    # A file that two shelves share counts once, on the later.
    taken: set[str] = set()
    shelves = []
    for shelf in reversed(plan.shelves):
        docs = []
        for file, is_skill in _shelf_files(cache, plan, shelf):
            if file not in taken:
                taken.add(file)
                args = (plan.root, shelf.carried, plan.by_first_line)
                docs.append(
                    cache.read(read_skill, file, *args)
                    if is_skill
                    else refused_skill(near_miss(file))
                )
        shelves.append(tuple(docs))

    wanted: dict[tuple[str, str | None], ManifestFile] = {}
    for manifest in plan.manifests:
        wanted.setdefault(manifest[:2], manifest)
    manifests = [(file, cache.read(read_manifest, *file)) for file in wanted.values()]
    return Workspace(plan, tuple(reversed(shelves)), tuple(manifests))


def _add_path(cache: FileCache, plan: Plan, path: str, building: str | None) -> None:
    folder, name = os.path.split(path)
    if cache.listing(path):
        config = os.path.join(path, CONFIG_FILE) if cache.holds(path, CONFIG_FILE) else None
        _add_folder(cache, plan, path, config, building)
        return
    plan.roots.append(folder)
    if not os.path.lexists(path):
        fix = "Put it back: it is still watched."
        plan.findings.append(Finding("error", "missing-path", path, 1, "it is gone", fix))
    elif name.lower().endswith(".toml"):
        _add_folder(cache, plan, folder, path, building)
    elif name.lower().endswith((".md", ".markdown")):
        plan.shelves.append(Shelf(path, "one file"))
        if name != SKILL_FILE and name.lower() == SKILL_FILE.lower():
            plan.findings.append(near_miss(path))
    elif name.lower().endswith(".jsonl"):
        plan.run_files.append(path)
    elif name == MCP_JSON:
        _add_mcp_json(cache, plan, path)
    else:
        plan.manifests.append(ManifestFile(path))


def _add_folder(
    cache: FileCache, plan: Plan, folder: str, config_file: str | None, building: str | None
) -> None:
    is_city = cache.holds(folder, cities.MARK)
    if is_city:
        city, name = os.path.split(folder)
        # A building has the mark too, but only a building has rules.
        if cache.holds(os.path.join(folder, cities.MARK), "RULES.toml") and cache.holds(
            city, cities.MARK
        ):
            cities.apply_city(cache, plan, city, building or name)
            plan.roots.append(city)
            plan.root = city if plan.root == folder else plan.root
        else:
            cities.apply_city(cache, plan, folder, building)
    plan.roots.append(folder)
    declared: dict[str, object] = {}
    if config_file:
        config = cache.read(read_toml, config_file)
        apply_config(cache, plan, config)
        declared = config.values
    if cache.holds(folder, MCP_JSON):
        _add_mcp_json(cache, plan, os.path.join(folder, MCP_JSON))
    if is_city:
        return
    if not declared.get("shelf"):
        plan.shelves.append(Shelf(folder))
    # A workspace that names its shelves and manifests is not scanned: it may be a huge repository.
    scanned = not (declared.get("shelf") and declared.get("manifest"))
    found = cache.walk(scan, folder if scanned else os.path.join(folder, "runs"))
    plan.run_files += found.runs
    if not declared.get("manifest"):
        plan.findings += found.findings
        plan.manifests += [
            ManifestFile(file, None, names_tools(file))
            for file, in_tools in sorted(found.data)
            if (in_tools or names_tools(file)) and os.path.basename(file) != MCP_JSON
        ]


def _add_mcp_json(cache: FileCache, plan: Plan, file: str) -> None:
    for found in cache.read(read_mcp_json, file, os.path.dirname(file)):
        if isinstance(found, Finding):
            plan.findings.append(found)
        else:
            add_server(plan, found)


def _shelf_files(cache: FileCache, plan: Plan, shelf: Shelf) -> Iterator[tuple[str, bool]]:
    """Each file of the shelf, and whether it is a skill rather than a near miss."""
    if shelf.holds == "one file":
        yield shelf.path, True
        return
    plan.roots.append(shelf.path)
    if shelf.declared and not cache.listing(shelf.path):
        message = f"there is no folder at {shelf.path}"
        fix = "Make the folder (it is watched), or correct the path."
        plan.findings.append(Finding("warning", "missing-shelf", *shelf.declared, message, fix))
    found = cache.walk(scan, shelf.path)
    plan.findings += found.findings
    loose = found.loose if shelf.holds == "packages and files" else []
    yield from ((file, True) for file in sorted([*found.skills, *loose]))
    yield from ((file, False) for file in sorted(found.near_misses))
